"""The numbers that a claim is about: a score, or the gap between two, with a value a seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import ne
from typing import Any, Self

from nested_models import InputError
from nested_models.analysis import metrics, papers
from nested_models.analysis.cells import setting_label
from nested_models.analysis.frame import setting_text
from nested_models.analysis.statistics import Sample
from nested_models.models import Model
from nested_models.runs.experiment import variants
from nested_models.runs.trial import Trial
from nested_models.tasks import Task
from reproduction.study import Study


@dataclass(frozen=True)
class Score:
    model: Model
    task: Task
    metric: str
    split: str

    def with_model(self, **changes: Any) -> Self:
        return replace(self, model=self.model.replace(changes))

    def trials(self, study: Study) -> list[Trial]:
        """Those that the experiment plans for it."""
        own = [t for t in study.planned if (t.model, t.task) == (self.model, self.task)]
        if not own:
            raise InputError(f"a claim needs {label(self)}, which {study.name} lacks")
        return own

    def sample(self, study: Study) -> Sample:
        finished = [trial for trial in self.trials(study) if trial.id in study.records]
        scores = {trial.seed: study.records[trial.id].scores for trial in finished}
        return Sample({seed: own[self.split][self.metric] for seed, own in scores.items()})

    def published(self) -> float | None:
        shared, mix = self._setting("shared"), self._setting("mix")
        found = papers.lookup(self.model.name, self.task.name, self.split, self.metric, shared, mix)
        return found.value if found else None

    def words(self) -> list[str]:
        """Its model, task, MIX, shared vocabulary and metric; blank where one does not apply."""
        mix, shared = self._setting("mix"), self._setting("shared")
        return [
            self.model.title,
            self.task.title,
            setting_label("task.mix", mix) if mix else "",
            setting_label("task.shared", shared) if shared else "",
            f"{self.split} {metrics.title(self.metric)}",
        ]

    def _setting(self, key: str) -> str | None:
        value = self.task.flat().get(key)
        return None if value is None else setting_text(value)


@dataclass(frozen=True)
class Gap:
    """The first less the second, seed by seed."""

    first: Score
    second: Score

    def with_model(self, **changes: Any) -> "Gap":
        return Gap(self.first.with_model(**changes), self.second.with_model(**changes))

    def trials(self, study: Study) -> list[Trial]:
        return [*self.first.trials(study), *self.second.trials(study)]

    def sample(self, study: Study) -> Sample:
        return self.first.sample(study) - self.second.sample(study)

    def published(self) -> float | None:
        first, second = self.first.published(), self.second.published()
        return None if first is None or second is None else first - second

    def words(self) -> list[str]:
        pairs = zip(self.first.words(), self.second.words(), strict=True)
        return [a if a == b else f"{a} − {b}" for a, b in pairs]


Measure = Score | Gap


def scores(
    tasks: Sequence[Task],
    models: Sequence[Model],
    shown: Sequence[str],
    splits: Sequence[str] = ("test",),
    **settings: Sequence[float],
) -> list[Score]:
    """Every combination, with the tasks at every value of these settings."""
    varied = variants("task", tasks, {f"task.{key}": values for key, values in settings.items()})
    return [Score(*parts) for parts in product(models, varied, shown, splits)]


def gaps(firsts: Sequence[Score], seconds: Sequence[Score]) -> list[Gap]:
    """Each of the first less each of the second that differs from it in just one respect."""
    pairs = (Gap(first, second) for first, second in product(firsts, seconds))
    found = [gap for gap in pairs if sum(map(ne, gap.first.words(), gap.second.words())) == 1]
    if not found:
        raise InputError("no two of these scores differ in just one respect")
    return found


def label(measure: Measure) -> str:
    """As `OL/IT − OL/IL, FC, test word accuracy`."""
    return ", ".join(filter(None, measure.words()))
