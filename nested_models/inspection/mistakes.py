"""What a model got wrong on the test set, and what it said instead."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from nested_models.analysis.plots import canvas
from nested_models.analysis.plots.canvas import Picture
from nested_models.inspection import drawing, trials
from nested_models.inspection.finding import Finding
from nested_models.inspection.trials import Said
from nested_models.runs.trained import Trained

_MOST_TARGETS = 30
_OTHER, _NOTHING = "(another word)", "(no word)"


def errors(trial: Trained) -> Finding:
    """A row for each wrong class, or wrong, missing or surplus word. The plot counts all."""
    answers = list(trials.answers(trial))
    table = pd.DataFrame(
        [said for said in answers if said.answer != said.target], columns=Said._fields
    )
    return Finding(table, lambda: _draw(answers, trial))


def _draw(answers: Sequence[Said], trial: Trained) -> Picture:
    missed: Counter[str | None] = Counter()
    for said in answers:
        missed[said.target] += said.answer != said.target
    shown = {target for target, _ in missed.most_common(_MOST_TARGETS)}
    words = {*trial.schema.classes, *filter(None, shown)}
    if len(trial.schema.symbols) <= _MOST_TARGETS and not trial.schema.classes:
        words |= set(trial.schema.symbols)

    def column(answer: str | None) -> str:
        return _NOTHING if answer is None else answer if answer in words else _OTHER

    counted = pd.DataFrame(
        (said.withheld, said.target or _NOTHING, column(said.answer))
        for said in answers
        if said.target in shown
    )
    counts = pd.crosstab([counted[0], counted[1]], counted[2])
    targets = [target for _, target in counts.index if target != _NOTHING]
    order = [
        *targets,
        *sorted(words & set(counts)),
        *[c for c in (_OTHER, _NOTHING) if c in counts],
    ]
    counts = counts.reindex(columns=list(dict.fromkeys(order)), fill_value=0)
    canvas.at_most(3 * _MOST_TARGETS, counts.shape[1], "columns")

    rows = [target + " *" * withheld for withheld, target in counts.index]
    columns, numbers = list(counts), counts.to_numpy()
    cell = 0.08 * len(str(numbers.max())) + 0.12
    upright = drawing.inches(columns) > max(cell, 3.5 / len(columns))
    figure = canvas.canvas(
        cell * len(columns) + drawing.inches(rows) + 0.4,
        max(0.21 * len(rows), 0.9) + 0.5 + upright * drawing.inches(columns),
    )
    axes = figure.subplots()
    cells = np.where(numbers > 0, numbers.astype(str), "").tolist()
    drawing.shade(axes, numbers / numbers.sum(1, keepdims=True), rows, columns, cells, upright)
    axes.set(xlabel="Answer", ylabel="Target")
    caption = [f"{trials.name(trial)}: answers on the test set, shaded by their share of a row."]
    if any(withheld for withheld, _ in counts.index):
        caption.append("* Withheld from this role in training.")
    if len(missed) > len(shown):
        caption.append(f"Of {len(missed):,} targets, the {len(shown)} most often missed are shown.")
    return canvas.finish(figure, [], caption)
