"""An experiment as the store remembers it, so that it can be reported without its script."""

import json
from pathlib import Path
from typing import NamedTuple

from nested_models.errors import InputError, unknown
from nested_models.runs.experiment import Experiment
from nested_models.runs.folders import write_json
from nested_models.runs.store import Store
from nested_models.runs.trial import Trial
from nested_models.settings import describe, rebuild

_PARTS = ("models", "tasks", "figures")


class SavedExperiment(NamedTuple):
    experiment: Experiment
    trials: list[Trial]
    command: str
    """What runs it again."""

    def save(self, store: Store) -> None:
        experiment = self.experiment
        saved = {part: describe(tuple(getattr(experiment, part))) for part in _PARTS} | {
            "seeds": [int(seed) for seed in experiment.seed_list],
            "sweep": {key: describe(tuple(values)) for key, values in experiment.sweep.items()},
            "question": experiment.question,
            "note": experiment.note,
            "command": self.command,
            "backend": self.trials[0].backend,
            "trials": [trial.id for trial in self.trials],
        }
        write_json(_folder(store) / f"{experiment.name}.json", saved)

    @classmethod
    def load(cls, store: Store, name: str) -> "SavedExperiment":
        """No code of the user's runs, and trials keep the ids that they were stored under."""
        if name not in saved_names(store):
            raise unknown(f"experiment in {store.root}:", name, saved_names(store))
        file = _folder(store) / f"{name}.json"
        try:
            saved = json.loads(file.read_bytes())
            experiment = Experiment(
                name=name,
                **{part: rebuild(saved[part], inert=True) for part in _PARTS},
                seeds=saved["seeds"],
                sweep={key: rebuild(values, inert=True) for key, values in saved["sweep"].items()},
                question=saved["question"],
                note=saved["note"],
            )
            trials = [
                Trial(trial.model, trial.task, trial.seed, saved["backend"]).known_as(stored_id)
                for trial, stored_id in zip(experiment.trials(), saved["trials"], strict=True)
            ]
            return cls(experiment, trials, saved["command"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} cannot be read ({error}); run the experiment again") from None


def saved_names(store: Store) -> list[str]:
    return sorted(file.stem for file in _folder(store).glob("[!.]*.json"))


def _folder(store: Store) -> Path:
    return store.root / "experiments"
