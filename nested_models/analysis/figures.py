"""What an experiment can ask its report to show. These only describe; `report` draws."""

import re
from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field, field_validator

from nested_models.errors import unknown
from nested_models.settings import Settings

Split = Literal["train", "eval", "test"]
Interval = Literal["sd", "t", "1.96se", "distribution-free", "korn-graubard"]
"""`sd` describes the spread of the seeds. The others are intervals of their mean."""
PairedInterval = Literal["t", "distribution-free", "sign-flip"]
Format = Literal["png", "pdf", "svg"]


class NothingToShowError(Exception):
    """These results cannot fill a figure. The report gives the reason, and goes on."""


class Plot(Settings):
    """What every plot has."""

    name: str
    """The stem of its files."""
    tasks: tuple[str, ...] = ()
    """The names of the tasks to show, in order. By default, all that have the scores."""
    models: tuple[str, ...] = ()
    """Likewise, of the models."""
    interval: Interval = "sd"
    width: float | None = Field(default=None, ge=1.5, le=40)
    """In inches, as printed. By default, what its contents need."""
    height: float | None = Field(default=None, ge=1, le=40)
    title: str = ""
    xlabel: str | None = None
    ylabel: str | None = None
    labels: tuple[tuple[str, str], ...] = ()
    """What to call models and tasks, given as `{"ol_il": "Nested LSTM"}`."""
    colors: tuple[tuple[str, str], ...] = ()
    """matplotlib's colours for models, given as `{"ol_il": "black"}`."""
    legend: bool = True
    formats: tuple[Format, ...] = Field(default=("png", "pdf"), min_length=1)
    """Of the files that a report writes."""

    def check_names(self, models: Collection[str], tasks: Collection[str]) -> None:
        """Refuse a name that is none of these."""
        for setting, names, known in (
            ("models", self.models, models),
            ("tasks", self.tasks, tasks),
            ("labels", dict(self.labels), [*models, *tasks]),
            ("colors", dict(self.colors), models),
        ):
            if stray := [name for name in names if name not in known]:
                raise unknown(f"name in the {setting} of figure {self.name}:", stray[0], known)

    @field_validator("labels", "colors", mode="before")
    @classmethod
    def _pairs(cls, given: Any) -> Any:
        return tuple(given.items()) if isinstance(given, Mapping) else given

    @field_validator("colors")
    @classmethod
    def _real_colours(cls, pairs: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
        for name, colour in pairs:
            from matplotlib.colors import is_color_like

            if not is_color_like(colour):
                raise ValueError(f"colors: {colour!r}, for {name}, is no colour of matplotlib's")
        return pairs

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
    metric: Literal["accuracy", "unseen_accuracy"] | None = None
    """Of a class or a whole sequence, since that is what the chance level measures. By default
    accuracy, or on a task that withholds words, the accuracy on those."""
    split: Split = "test"


class Heatmap(Plot):
    """A test score over two settings, with a panel a model. Cells that did not fit are marked."""

    name: str = "heatmap"
    x: str
    """A dotted key, such as `task.train_size`."""
    y: str = "task.mix"
    metric: str = "accuracy"
    chance: ClassVar[bool] = False


class PaperTable(Settings):
    """A table of Gröndahl and Asokan (2022), with the published value beside ours."""

    number: Literal[2, 4, 5]

    @property
    def name(self) -> str:
        """The stem of its LaTeX file."""
        return f"table_{self.number}"
