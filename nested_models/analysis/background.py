"""What a report takes from the trials and records themselves, beside their scores."""

from collections.abc import Sequence

from nested_models.analysis.cells import Background, setting_label
from nested_models.analysis.finished import Finished
from nested_models.analysis.frame import SHORT_NAMES, setting_text
from nested_models.analysis.grid import Address
from nested_models.models import MODELS
from nested_models.runs.trial import Trial
from nested_models.settings import Named
from nested_models.tasks import TASKS


def address(trial: Trial) -> Address:
    return trial.model.name, trial.task.name, trial.id


def backgrounds(results: Sequence[Finished]) -> dict[Address, Background]:
    known = {}
    for trial, record in results:
        outer = record.facts.get("outer_checksum")
        known[address(trial)] = Background(
            model_title=trial.model.title,
            task_title=trial.task.title,
            chance=record.chance,
            outer=None if outer is None else str(outer),
            model_changes=_changes("model", trial.model, MODELS.get(trial.model.name)),
            task_changes=_changes("task", trial.task, TASKS.get(trial.task.name)),
            caveats=record.notes,
        )
    return known


def progress(planned: Sequence[Trial], results: Sequence[Finished]) -> str:
    """A sentence, if trials are missing. Extra seeds do not make up for them."""
    done = {address(trial) for trial, _ in results}
    finished = sum(address(trial) in done for trial in planned)
    if finished == len(planned):
        return ""
    return f"Unfinished: {finished:,} of the {len(planned):,} planned trials have run"


def _changes(role: str, part: Named, preset: Named | None) -> tuple[str, ...]:
    """How a part differs from the preset of its name, apart from what figures show anyway."""
    if preset is None or part == preset:
        return ()
    if type(part) is not type(preset):
        return (f"class={type(part).__name__}",)
    usual = preset.flat()
    return tuple(
        setting_label(f"{role}.{key}", setting_text(value))
        for key, value in part.flat().items()
        if value != usual.get(key) and f"{role}.{key}" not in SHORT_NAMES
    )
