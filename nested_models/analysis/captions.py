"""The sentences that keep a figure or a table from being misread."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from nested_models.analysis.cells import Cell, setting_label
from nested_models.analysis.figures import Interval
from nested_models.analysis.grid import Grid
from nested_models.analysis.sample import Sample

DASH = "A dash stands for a cell with no score"
FEWER_SEEDS = "[n] counts the seeds of a score that has fewer than the others"

_INTERVALS = {"t": "95% t intervals", "1.96se": "intervals of ± 1.96 standard errors"}


def caption(
    grid: Grid,
    cells: Sequence[Cell],
    samples: Iterable[Sample],
    interval: Interval = "t",
    more: Iterable[str] = (),
) -> list[str]:
    """What anything that shows these samples of these cells must say, around what `more` adds."""
    sentences = [_seeds(samples, interval), _common_settings(cells), _shared_outer(cells)]
    return [_sentence(text) for text in (*sentences, *more, *grid.notes) if text.strip()]


def chance(cells: Iterable[Cell], metrics: Iterable[str]) -> str:
    """What the chance level means for these metrics."""
    text = "Chance is the accuracy of a random guess"
    if not {"precision", "recall", "f1"}.isdisjoint(m.removeprefix("unseen_") for m in metrics):
        text += ", which is also its macro F1 when classes are balanced"
        if all(cell.chance("f1") == 0.5 for cell in cells if cell.headline == "f1"):
            text += "; a constant answer then has F1 0.33"
    return text


def listed(items: Iterable[str], most: int = 8) -> str:
    """As `a, b and c`, each once."""
    names = list(dict.fromkeys(items))
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _sentence(text: str) -> str:
    text = " ".join(text.split())
    return text if text.endswith((".", "?", "!", "。")) else f"{text}."


def _seeds(samples: Iterable[Sample], interval: Interval) -> str:
    counts = {len(sample) for sample in samples if sample} or {1}
    fewest, most = min(counts), max(counts)
    if most == 1:
        return "One seed, so no intervals"
    seeds = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    exception = " (none for one seed)" if fewest == 1 else ""
    return f"Means of {seeds} seeds, with {_INTERVALS[interval]}{exception}"


def _common_settings(cells: Sequence[Cell]) -> str:
    tasks = dict.fromkeys(cell.task for cell in cells)
    common = [setting_label(*pair) for t in tasks for pair in t.settings if pair[0] in t.unspoken]
    if len(common) < len(tasks) * len(set(common)):
        return f"Tasks have {listed(common)}, where that applies"
    return f"Tasks have {listed(common)}" if common else ""


def _shared_outer(cells: Sequence[Cell]) -> str:
    """Intervals then leave out how outer models vary."""
    shares = defaultdict(list)
    for cell in cells:
        outers = {background.outer for background in cell.backgrounds}
        if len(cell.seeds) > 1 and outers != {None}:
            shares[cell.model.title].append((cell.task.title, len(outers) == 1))
    if len(shares) > 1 and all(shared for tasks in shares.values() for _, shared in tasks):
        return "On each task, the seeds of a nested model share one outer model"
    sharing = [
        model
        if all(shared for _, shared in tasks)
        else f"{model} (on {listed(task for task, shared in tasks if shared)})"
        for model, tasks in shares.items()
        if any(shared for _, shared in tasks)
    ]
    each = "each of " if len(sharing) > 1 else ""
    return f"For {each}{listed(sharing)}, the seeds share one outer model" if sharing else ""
