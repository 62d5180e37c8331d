"""What metrics are called in figures, and which one leads for a task."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

WITHHELD = "withheld_word_accuracy"

_PLAIN = (
    "accuracy precision recall word_accuracy letter_accuracy opposite_rate renaming_consistency "
    "unparsed_rate unanswered_rate margin paired_margin"
)
_TITLES = {metric: metric.replace("_", " ") for metric in _PLAIN.split()} | {
    "f1": "F1",
    WITHHELD: "withheld-word accuracy",
    "rule_accuracy": "accuracy on the rule",
    "held_out_accuracy": "held-out accuracy",
    "new_symbols_accuracy": "accuracy on new symbols",
    "longer_accuracy": "accuracy on longer inputs",
    "seen_share": "share seen in training",
    "template_spread": "spread over templates",
    "wording_spread": "spread over wordings",
    "teacher_forced_accuracy": "teacher-forced accuracy",
    "wrong_source_accuracy": "accuracy with the wrong source",
}
_BREAKDOWN = re.compile(
    r"(.+?)_(length|role|template|wording)_((?<=template_)\w+|(?<=wording_).+|\d+)"
)


def title(metric: str) -> str:
    """A metric within a sentence. A user's own keeps its name."""
    if (base := metric.removeprefix("unseen_")) != metric and base in _TITLES:
        return f"unseen {_TITLES[base]}"
    if (parts := _BREAKDOWN.fullmatch(metric)) and parts[1] in _TITLES:
        return f"{_TITLES[parts[1]]} {'at' if parts[2] == 'length' else 'in'} {parts[2]} {parts[3]}"
    return _TITLES.get(metric, metric)


def split_title(split: str) -> str:
    return "Training" if split == "train" else split.capitalize()


def axis_title(split: str, metrics: Iterable[str]) -> str:
    """As `Test F1 or accuracy`, or with no split, `Accuracy`."""
    words = f"{split_title(split)} {' or '.join(map(title, dict.fromkeys(metrics)))}".strip()
    return words[:1].upper() + words[1:]


def headline(metrics: Sequence[str]) -> str:
    """The one of these that leads: accuracy on withheld words if there are any.

    A model that recalls no withheld word can still get the other words right, so the usual score
    would hide its failure.
    """
    return WITHHELD if WITHHELD in metrics else overall(metrics)


def overall(metrics: Sequence[str], usual: str | None = None) -> str:
    """F1 for classes, the task's `usual` one, word accuracy for roles, else accuracy or any."""
    has_roles = WITHHELD in metrics or "word_accuracy_role_1" in metrics
    preferred = ("f1", usual or ("word_accuracy" if has_roles else "accuracy"), "accuracy")
    return next((m for m in preferred if m in metrics), metrics[0] if metrics else "accuracy")


def is_breakdown(metric: str) -> bool:
    """Whether it scores one length, role, template or wording."""
    return bool(_BREAKDOWN.fullmatch(metric))


def is_custom(metric: str) -> bool:
    """Whether a user's task added it."""
    return metric.removeprefix("unseen_") not in _TITLES and not is_breakdown(metric)


def lengths(names: pd.Series, metric: str) -> pd.Series:
    """For each name, the length at which it scores this metric, as text, or else NaN."""
    return names.astype(str).str.extract(rf"^{re.escape(metric)}_length_(\d+)$", expand=False)
