"""Models by tasks, as a grid of scores coloured by their distance from chance."""

from itertools import product

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy import linspace

from nested_models.analysis import captions, metrics
from nested_models.analysis.figures import NothingToShowError, Scorecard
from nested_models.analysis.grid import Grid
from nested_models.analysis.plots import canvas, text
from nested_models.analysis.plots.canvas import GREY, INK, TEXT, Picture

_MAX_MODELS = 24
_MAX_TASKS = 16
_COLUMN, _ROW, _LINE = 0.8, 0.38, 0.14
"""In inches: the least width and height of a cell, and the height of a line of text."""
_SHADES = ScalarMappable(
    Normalize(-1, 1), ListedColormap(colormaps["RdBu"](linspace(0.1, 0.9, 255)))
)


def draw_scorecard(plot: Scorecard, grid: Grid) -> Picture:
    cells = [cell for cell in grid.on(plot.tasks) if cell.sample(plot.split, plot.metric)]
    if not cells:
        raise NothingToShowError(f"no finished trial has {plot.metric} on the {plot.split} set")
    models = list(dict.fromkeys(cell.model for cell in cells))
    tasks = list(dict.fromkeys(cell.task for cell in cells))
    canvas.at_most(_MAX_MODELS, len(models), "models")
    canvas.at_most(_MAX_TASKS, len(tasks), "tasks")
    samples = {(cell.model, cell.task): cell.sample(plot.split, plot.metric) for cell in cells}
    levels = {c.task: level for c in cells if (level := c.chance(plot.metric)) is not None}
    seeds = max(map(len, samples.values()))

    figure, axes = _frame([model.label for model in models], [task.heading for task in tasks], plot)
    for (y, model), (x, task) in product(enumerate(models), enumerate(tasks)):
        if not (sample := samples.get((model, task))):
            axes.text(x, y, "–", ha="center", va="center", color=GREY)
            continue
        small = [f"± {sample.half_width(plot.interval):.2f}"] if len(sample) > 1 else []
        small += [f"[{len(sample)}]"] if len(sample) < seeds else []
        distance = _distance(sample.mean, levels[task]) if task in levels else 0.0
        _draw_cell(axes, x, y, f"{sample.mean:.2f}", " ".join(small), distance)
    for x, task in enumerate(tasks):
        level = levels.get(task)
        label = "–" if level is None else "< 0.01" if level < 0.01 else f"{level:.2f}"
        axes.text(x, len(models) - 0.2, label, ha="center", va="center", color=GREY)

    more = [captions.chance(cells, [plot.metric])]
    if any(cell.headline != "f1" for cell in cells):
        more.append("A sequence counts only if all of it is right")
    if len(cells) < len(models) * len(tasks):
        more.append(captions.DASH)
    if any(len(sample) < seeds for sample in samples.values()):
        more.append(captions.FEWER_SEEDS)
    said = captions.caption(grid, cells, samples.values(), plot.interval, more)
    return canvas.finish(figure, [], said)


def _frame(models: list[str], tasks: list[str], plot: Scorecard) -> tuple[Figure, Axes]:
    """An empty grid with its labels, a last row for the chance level, and a key to its colours."""
    column = max(_COLUMN, text.column_width(tasks, TEXT))
    names = [text.wrapped(model, 2.2, TEXT) for model in models]
    heads = [text.wrapped(task, column, TEXT) for task in tasks]
    height = max(_ROW, _LINE * text.lines(names)) * (len(models) + 0.6)
    width = column * len(tasks) + max(text.width(name, TEXT) for name in names) + 0.2
    figure = canvas.canvas(width, height + _LINE * text.lines(heads) + 0.7)
    axes = figure.subplots()
    axes.set(xlim=(-0.5, len(tasks) - 0.5), ylim=(len(models) + 0.1, -0.5), frame_on=False)
    axes.set_xticks(range(len(tasks)), heads)
    axes.set_yticks([*range(len(models)), len(models) - 0.2], [*names, "Chance"])
    axes.get_yticklabels()[-1].set_color(GREY)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    strip = axes.inset_axes((0.3, -0.17 / height, 0.4, 0.08 / height))
    title = metrics.axis_title(plot.split, [plot.metric])
    key = figure.colorbar(_SHADES, strip, orientation="horizontal", label=title)
    key.set_ticks([-1, 0, 1], labels=["below", "at chance", "perfect"])
    return figure, axes


def _draw_cell(axes: Axes, x: int, y: int, score: str, small: str, distance: float) -> None:
    shade = _SHADES.get_cmap()((distance + 1) / 2)
    axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=shade, ec="white", lw=1.5))
    style = {"ha": "center", "va": "center", "color": "white" if abs(distance) > 0.72 else INK}
    axes.text(x, y - (0.14 if small else 0), score, style, size=9)
    axes.text(x, y + 0.24, small, style, size=6.5)


def _distance(score: float, chance: float) -> float:
    """0 at chance and 1 when perfect. Where guessing is hopeless, a score of 0 is about chance."""
    return (score - chance) / (1 - chance if score > chance else max(chance, 0.5))
