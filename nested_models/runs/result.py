"""A trial together with what came of it: all that a report is drawn from."""

from typing import NamedTuple

from nested_models.runs.record import Record
from nested_models.runs.trial import Trial


class Result(NamedTuple):
    """The trial carries the names that its experiment uses, which the record may not."""

    trial: Trial
    record: Record
