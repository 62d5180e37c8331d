"""What the battery's tasks share: they ask their own questions, and judge the answers."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from nested_models.auditing.checks import judge
from nested_models.auditing.questions import BatteryData, Domain, draw_data
from nested_models.errors import InputError, TrainingError, one_line
from nested_models.tasks.base import Data, Evaluation, Task
from nested_models.tasks.examples import Answer, Input, Predict

EXAMPLES = 10_000
MAX_EXAMPLES = 200_000


class BatteryTask(Task):
    """Trains on examples that determine the rule, and asks the questions of every check."""

    task_suite = "audit"

    examples: int = Field(EXAMPLES, ge=1, le=MAX_EXAMPLES)
    """The most predictions that a trial takes, shrinking aside."""

    @abstractmethod
    def domain(self, seed: str) -> Domain: ...

    def generate(self, rng: np.random.Generator) -> BatteryData:
        seed = str(rng.integers(2**63))
        return draw_data(self.domain(seed), self.examples, seed)

    def data(self, seed: int) -> BatteryData:
        return self.generate(np.random.default_rng([seed, *b"audit"]))

    def evaluate_predictor(self, predict: Predict, data: Data, seed: int) -> Evaluation:
        """A model may refuse the longer inputs, by raising `InputError`."""
        assert isinstance(data, BatteryData)

        def ask(inputs: Sequence[Input]) -> dict[Input, Answer]:
            return dict(zip(inputs, predict(inputs), strict=True)) if inputs else {}

        longer, refusal = {given for (given,) in data.items.get("longer", ())}, ""
        answers = ask([e.input for e in data.test if e.input not in longer])
        try:
            answers |= ask([e.input for e in data.test if e.input in longer])
        except InputError as reason:
            refusal = str(reason) or "no reason given"
        except Exception as error:
            raise TrainingError(
                f"only on the longer inputs: {one_line(error)}. If the model cannot take them, "
                "raise InputError there, and the other checks will be judged"
            ) from error
        checks = judge(data, answers, predict, refusal)

        asked = [example for example in data.test if example.input in answers]
        given = [answers[example.input] for example in asked]
        by_check = {f"{name}_accuracy": own.accuracy for name, own in checks.items()}
        scores = {
            "train": {"accuracy": by_check.pop("fit_accuracy") or 0.0},
            "test": self.score(asked, given) | {m: v for m, v in by_check.items() if v is not None},
        }
        return Evaluation(scores, asked, given, {n: own.model_dump() for n, own in checks.items()})
