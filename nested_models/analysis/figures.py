"""What an experiment can ask its report to show. These only describe; `report` draws."""

import re
from typing import Literal

from pydantic import Field, field_validator

from nested_models.settings import Settings

Split = Literal["train", "eval", "test"]
Interval = Literal["t", "1.96se"]
"""A 95% t interval of the mean over seeds, or ± 1.96 standard errors."""


class NothingToShowError(Exception):
    """These results cannot fill a figure. The report gives the reason, and goes on."""


class Plot(Settings):
    """What every plot has."""

    name: str
    """The stem of its PNG and PDF files."""
    tasks: tuple[str, ...] = ()
    """The names of the tasks to show. By default, all that have the scores."""
    interval: Interval = "t"

    @field_validator("name")
    @classmethod
    def _file_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,49}", name):
            raise ValueError(f"figure name {name!r}: use up to 50 letters, digits, _, . and -")
        return name


class Bars(Plot):
    """A panel a metric, tasks along x and a bar a model, with each seed's point."""

    name: str = "accuracy"
    metrics: tuple[str, ...] = ()
    """By default, each task's headline metric."""
    split: Split = "test"
    published: bool = False
    chance: bool = False


class Curves(Plot):
    """Scores against a setting, with a panel a task and a line a model."""

    name: str = "curves"
    x: str = "task.mix"
    """A dotted key, or `length` for the scores by the length of an example."""
    scale: Literal["auto", "linear", "log"] = "auto"
    """`auto` spaces a few values evenly, and more than eight to scale."""
    metrics: tuple[str, ...] = ()
    """By default, each task's headline metric; by length, accuracy."""
    splits: tuple[Split, ...] = Field(default=("eval", "test"), min_length=1)
    published: bool = False
    chance: bool = True

    @field_validator("x")
    @classmethod
    def _setting_or_length(cls, x: str) -> str:
        if x != "length" and not x.startswith(("model.", "task.")):
            raise ValueError(f"x={x}: give a setting, such as task.mix or model.size, or length")
        return x


class Scorecard(Plot):
    """Models by tasks, each score coloured by how far it is from chance."""

    name: str = "scorecard"
    metric: Literal["accuracy", "unseen_accuracy"] = "accuracy"
    """Of a class or a whole sequence, since that is what the chance level measures."""
    split: Split = "test"
