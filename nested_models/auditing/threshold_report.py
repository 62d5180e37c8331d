"""Shows a search for the fewest training symbols: its figure and its CSV file."""

from collections.abc import Mapping
from math import nan
from pathlib import Path

import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from nested_models.analysis import frame
from nested_models.analysis.plots import canvas, text
from nested_models.auditing.leaderboard_plot import MARKS
from nested_models.auditing.verdicts import BINDS, DOES_NOT_BIND, INCONCLUSIVE, UNFITTED
from nested_models.runs import outputs
from nested_models.runs.record import Record
from nested_models.tasks.questions import NEW_SYMBOLS, RECOMBINATION, RULE

_MARKS = {BINDS: "holds", INCONCLUSIVE: "open", DOES_NOT_BIND: "fails", UNFITTED: UNFITTED}
_SCORES = [f"{ability}_accuracy" for ability in (RULE, RECOMBINATION, NEW_SYMBOLS)]
_KEY = "A line joins the trials of one seed. A trial that was at chance is drawn at 0."


def write(
    folder: Path,
    subject: str,
    answer: str,
    interval: tuple[int, int] | None,
    trials: Mapping[tuple[int, int], tuple[str, Record]],
) -> list[Path]:
    """`trials` has each outcome and record, by seed and number of symbols."""
    table = pd.DataFrame(
        {"seed": seed, "training_symbols": count, "outcome": outcome, "trial": record.id}
        | {"train_accuracy": record.scores["train"]["accuracy"]}
        | {name: record.scores["test"].get(name, nan) for name in _SCORES}
        for (seed, count), (outcome, record) in sorted(trials.items())
    )
    with canvas.styled():
        axes = (figure := canvas.canvas(5, 2.8)).subplots()
        xs, ys = table["training_symbols"], table[_SCORES[-1]].fillna(0)
        for rows in table.groupby("seed").groups.values():
            axes.plot(xs[rows], ys[rows], color=canvas.ink(0.35), lw=0.7)
        legend: canvas.Legend = []
        for outcome, mark in _MARKS.items():
            axes.plot(xs[rows := table["outcome"] == outcome], ys[rows], **MARKS[mark])
            legend.append((outcome, Line2D([], [], **MARKS[mark])))
        if interval:
            axes.axvspan(*interval, color=canvas.ink(0.12), lw=0, zorder=0)
            legend.append(("Threshold", Patch(color=canvas.ink(0.12))))
        axes.set(xscale="log", xlabel="Training symbols (log scale)", ylim=(-0.04, 1.04))
        axes.set(title=text.wrapped(subject, 4.4, text.points()), ylabel="Accuracy on new symbols")
        ticks = [int(xs.min()) * 2**n for n in range(int(xs.max() // xs.min()).bit_length())]
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.minorticks_off()
        files = canvas.finish(figure, legend, [answer, _KEY]).files("threshold")
    files |= frame.encoded({"threshold.csv": frame.to_csv(table)})
    return outputs.publish(files, folder, "threshold")
