"""The ids under which versions 0.1 and 0.2 stored trials, so that those are not trained again.

Such an id left default settings out, and knew nothing of the files that a user's code imports. So
it is trusted only for a model of the package's own, on a task that is ours or all in one file.
"""

import json
from hashlib import sha256
from typing import Any

from nested_models import models, tasks
from nested_models.errors import InputError
from nested_models.runs.trial import Trial
from nested_models.settings import Settings
from nested_models.settings.base import contents
from nested_models.settings.description import has_users_code, identity, is_ours
from nested_models.settings.sources import source_of
from nested_models.tasks.role_filler import RoleFiller

_REVISED = {
    *("InputFile", "ImageFolder", "ParallelFiles", "FileTask", "Recall"),
    *("SameDifferent", "MatchToSample", "DistributionOfThree", "IdentityRules"),
    *("Primitives", "DecoderOnly", "InnerDecoderOnly"),
}
"""The classes whose results were corrected in 0.2. Their ids had a revision of 1, and others 0."""


class FormerAudit(tasks.Task):
    """The settings of a trial that version 0.2's audit stored. Its model and scores still open."""

    task_suite = "audit"

    examples: int = 10_000

    def generate(self, rng: Any) -> tasks.Data:
        raise InputError(
            f"version 0.2 drew the examples of this audit of {self.name}, and this version draws "
            "others; audit the model again"
        )


class VocabularySplitBattery(FormerAudit):
    rule: str
    mix: float = 0.0
    shared: int = 0
    min_length: int = 1
    max_length: int = 10
    train_size: int = 16_000
    eval_size: int = 2_000
    longer: bool = True


class RoleFillerBattery(FormerAudit):
    main_part = "sentences"

    sentences: tasks.Task
    form: str


def former_id(trial: Trial) -> str | None:
    """None if what those versions stored for the trial may differ from what it gives today."""
    model_files, task_files = trial.files
    if has_users_code(trial.model) or model_files.data or task_files.data:
        return None
    if has_users_code(trial.task) and (len(task_files.code) != 1 or task_files.constants):
        return None
    if any(part.version != 1 for part in contents([trial.model, trial.task], Settings)):
        return None
    parts = [_resolved(trial), trial.task, trial.seed, trial.backend]
    if isinstance(trial.model, models.Bert | models.Roberta) and not _holds_every_token(trial.task):
        parts.append(1)  # Before 0.2, masking drew its random tokens from withheld ones too.
    return sha256(json.dumps(_identity(parts), sort_keys=True).encode()).hexdigest()[:16]


def _resolved(trial: Trial) -> Any:
    """The model. A nested one had the paper's defaults on every task, and now has them on some."""
    model, task = trial.model, trial.task
    if not isinstance(model, models.Nested):
        return model
    is_undecided = getattr(model.inner, "as_in_paper", True) is None
    may_have_roles = is_undecided and any(contents(task, RoleFiller))
    has_roles = may_have_roles and bool(task.outline(trial.seed).schema.roles)
    return model.replace(inner=model.inner.resolved(is_papers_task=has_roles))


def _identity(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return list(map(_identity, value))
    if not isinstance(value, Settings):
        return identity(value)
    cls = type(value)
    defaults = {name: field.default for name, field in cls.model_fields.items()}
    if isinstance(value, models.NeuralInner):  # The values of `table_1` were settings then.
        defaults = dict(type(value)().resolved(is_papers_task=True))
        defaults["table_1"] = getattr(value, "table_1", None)
    changed = {
        name: _identity(inner)
        for name, inner in value
        if name not in cls.cosmetic
        and (isinstance(inner, Settings) or inner != cls.former_defaults.get(name, defaults[name]))
    }
    is_revised = any(base.__name__ in _REVISED and is_ours(base) for base in cls.__mro__)
    sources = [] if is_ours(cls) else [source_of(cls).sha256]
    return [cls.__qualname__, int(is_revised), sources, changed]


def _holds_every_token(task: Any) -> bool:
    """Whether 0.2 took it for certain that the task's training set has each of its tokens."""
    if isinstance(task, tasks.VocabularySplit) and is_ours(type(task)):
        v1, v2, shared = task.vocabularies
        return task.train_size >= 60 * (max(len(v1), len(v2)) + len(shared))
    if isinstance(task, tuple(map(type, tasks.ROLE_FILLER_TASKS))):
        own: Any = task
        permitted = {filler for role in range(own.roles) for filler in own.permitted(role)}
        return own.train is None and len(permitted) == own.fillers
    return False
