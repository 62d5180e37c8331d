"""One model on one task with one seed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nested_models.models.base import Model
from nested_models.runs.record import address
from nested_models.settings import describe, digest, rebuild
from nested_models.tasks.base import Task
from nested_models.training.devices import backend_name


@dataclass(frozen=True)
class Trial:
    model: Model
    task: Task
    seed: int
    backend: str = field(default_factory=backend_name)

    @cached_property
    def id(self) -> str:
        """A hash of all that decides the result."""
        revision = self.model.revision_on(self.task)
        return digest(self.model, self.task, self.seed, self.backend, *filter(None, [revision]))

    def known_as(self, stored_id: str) -> "Trial":
        """This trial under the id that it was stored with, which a later revision would change."""
        vars(self)["id"] = stored_id
        return self

    def settings(self) -> dict[str, Any]:
        """Every setting by its key on the command line, such as `model.epochs`."""
        return {
            f"{role}.{key}": value
            for role, part in (("model", self.model), ("task", self.task))
            for key, value in part.flat().items()
        }

    def describe(self) -> dict[str, Any]:
        """JSON from which another process rebuilds the trial."""
        parts = {"model": describe(self.model), "task": describe(self.task)}
        return parts | {"seed": self.seed, "backend": self.backend}

    @classmethod
    def rebuild(cls, description: dict[str, Any]) -> "Trial":
        model, task = rebuild(description["model"]), rebuild(description["task"])
        return cls(model, task, description["seed"], description["backend"])

    def __str__(self) -> str:
        return address(self.model.name, self.task.task_suite, self.task.name, self.seed)


def distinct_names(trials: Sequence[Trial]) -> dict[str, str]:
    """By id: each trial's name, with the settings that tell it from others of that name."""
    cells = {(trial.model, trial.task): trial for trial in trials}
    settings = {c: {k: str(v) for k, v in t.settings().items()} for c, t in cells.items()}
    values = {(m.name, t.name, *item) for (m, t), own in settings.items() for item in own.items()}
    varying = {key for (*_, key), count in Counter(v[:3] for v in values).items() if count > 1}
    suffixes = {
        cell: "".join(f" {key}={value}" for key, value in own.items() if key in varying)
        for cell, own in settings.items()
    }
    return {trial.id: f"{trial}{suffixes[trial.model, trial.task]}" for trial in trials}
