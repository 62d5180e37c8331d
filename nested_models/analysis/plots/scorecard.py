"""Models by tasks, as a grid of scores coloured by their distance from chance."""

from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Rectangle
from numpy import linspace

from nested_models.analysis import captions, metrics
from nested_models.analysis.figures import NothingToShowError, Scorecard
from nested_models.analysis.grid import Grid
from nested_models.analysis.plots import canvas, text
from nested_models.analysis.plots.canvas import GREY, INK, TEXT, Picture

_MAX_MODELS = 24
_MAX_TASKS = 16
_COLUMN, _ROW = 0.88, 0.38
"""Inches."""
_SHADES = ListedColormap(colormaps["RdBu"](linspace(0.1, 0.9, 255)))


def draw_scorecard(plot: Scorecard, grid: Grid) -> Picture:
    scores = {c: s for c in grid.on(plot.tasks) if (s := c.sample(plot.split, plot.metric))}
    if not scores:
        raise NothingToShowError(f"no finished trial has {plot.metric} on the {plot.split} set")
    models = list(dict.fromkeys(cell.model for cell in scores))
    tasks = list(dict.fromkeys(cell.task for cell in scores))
    canvas.at_most(_MAX_MODELS, len(models), "models")
    canvas.at_most(_MAX_TASKS, len(tasks), "tasks")
    levels = {c.task: level for c in scores if (level := c.chance(plot.metric)) is not None}
    seeds = max(map(len, scores.values()))

    names = [text.wrapped(model.label, 2.2, TEXT) for model in models]
    heads = [text.wrapped(f"{t.title}\n{t.details}".strip(), _COLUMN, TEXT) for t in tasks]
    row_height = max(_ROW, 0.14 * max(name.count("\n") + 1 for name in names))
    figure = canvas.canvas(
        _COLUMN * len(tasks) + max(text.width(name, TEXT) for name in names) + 0.3,
        row_height * (len(models) + 0.6) + 0.14 * max(head.count("\n") for head in heads) + 0.85,
    )
    axes = figure.subplots()
    for cell, sample in scores.items():
        x, y = tasks.index(cell.task), models.index(cell.model)
        distance = _distance(sample.mean, levels[cell.task]) if cell.task in levels else 0.0
        shade = _SHADES((distance + 1) / 2)
        axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=shade, ec="white", lw=1.5))
        small = [f"± {sample.half_width(plot.interval):.2f}"] * (len(sample) > 1)
        small += [f"[{len(sample)}]"] * (len(sample) < seeds)
        style = {"ha": "center", "va": "center", "color": "white" if abs(distance) > 0.72 else INK}
        axes.text(x, y - 0.14 * bool(small), f"{sample.mean:.2f}", style, size=9)
        axes.text(x, y + 0.24, " ".join(small), style, size=6.5)
    for task, level in levels.items():
        label = "< 0.01" if level < 0.01 else f"{level:.2f}"
        axes.text(tasks.index(task), len(models) - 0.2, label, ha="center", va="center", color=GREY)

    axes.set(xlim=(-0.5, len(tasks) - 0.5), ylim=(len(models) + 0.1, -0.5), frame_on=False)
    axes.set_xticks(range(len(tasks)), heads)
    axes.set_yticks([*range(len(models)), len(models) - 0.2], [*names, "Chance" * bool(levels)])
    axes.get_yticklabels()[-1].set_color(GREY)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    key = figure.colorbar(
        ScalarMappable(Normalize(-1, 1), _SHADES),
        cax=axes.inset_axes(
            (
                0.3,
                -0.17 / (row_height * (len(models) + 0.6)),
                0.4,
                0.08 / (row_height * (len(models) + 0.6)),
            )
        ),
        orientation="horizontal",
        label=metrics.axis_title(plot.split, [plot.metric]),
    )
    key.set_ticks([-1, 0, 1], labels=["0", "chance", "1"])

    more = ["A sequence counts only if all of it is right", captions.chance(scores, [plot.metric])]
    if len(scores) < len(models) * len(tasks):
        more.append("An empty place stands for a cell with no score")
    if any(len(sample) < seeds for sample in scores.values()):
        more.append(f"[n] counts the seeds of a cell that has fewer than {seeds}")
    said = captions.caption(grid, list(scores), scores.values(), plot.interval, more)
    return canvas.finish(figure, {}, said)


def _distance(score: float, chance: float) -> float:
    """0 at chance and 1 when perfect. Where guessing is hopeless, a score of 0 is at chance."""
    return (score - chance) / max(
        1 - chance if score > chance else chance, 0.5 * (score <= chance), 1e-9
    )
