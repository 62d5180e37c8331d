"""Turns the tasks that a user names into the tasks of an audit's trials."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from nested_models.auditing.counterexamples import MOST_TRIED
from nested_models.auditing.questions import FIT, AuditData, Plan, sample_of
from nested_models.auditing.stories import judge_for
from nested_models.auditing.verdicts import in_a_line
from nested_models.errors import InputError, unknown
from nested_models.runs.experiment import variants
from nested_models.tasks import COPY_REVERSE, GROUPS, TASKS
from nested_models.tasks.base import Data, Evaluation, Task
from nested_models.tasks.examples import Example, Input, Predict
from nested_models.tasks.questions import Auditable, Questions
from nested_models.tasks.rule import BaseRule
from nested_models.tasks.rule_questions import RuleQuestions

EXAMPLES, MAX_EXAMPLES = 20_000, 400_000
MAX_SYMBOLS = 5_120
_OTHER_CHECKS = 4
"""The number of checks that `rule` and `length` have."""
_SAMPLE = 500
"""A plan of this size shows how long the inputs are."""
AUDITED = {task.name: task for group in GROUPS.values() for task in group}
"""The built-in tasks that an audit takes, by name."""


class AuditTask(Task):
    """Trains on a task's audit data, and questions the model until its profile is settled."""

    task_suite = "audit"
    main_part = "original"

    original: Auditable
    examples: int = Field(EXAMPLES, ge=1, le=MAX_EXAMPLES)
    """The most predictions that a trial asks for, apart from those that shrink failures."""
    longer: bool = True
    """Whether longer inputs are asked. The audit turns it off for a model that refuses them."""

    def questions(self, seed: int) -> Questions:
        return self.original.questions(f"audit {seed}")

    def generate(self, rng: np.random.Generator) -> AuditData:
        return self.data(int(rng.integers(2**31)))

    def outline(self, seed: int) -> AuditData:
        questions, name = self.questions(seed), f"audit {seed}"
        return AuditData(
            questions.schema if self.longer else questions.short_schema or questions.schema,
            train=(sample := sample_of(questions, name)),
            test=sample,
            warnings=questions.warnings,
            until_fitted=questions.has_own_eval,
            questions=questions,
            seed=name,
            examples=self.examples,
            asks_longer=self.longer,
        )

    def data(self, seed: int) -> AuditData:
        data = self.outline(seed)
        train, evaluation = data.questions.training()
        return replace(data, train=train, eval=evaluation, test=data.test or train[:1])

    def evaluate_predictor(self, predict: Predict, data: Data, seed: int) -> Evaluation:
        assert isinstance(data, AuditData)
        judge, questions = judge_for(Plan(data), predict), data.questions
        found = judge.findings()
        asked = [Example(i, questions.answer(i), questions.withheld(i)) for i in judge.answers]
        answers = list(judge.answers.values())
        accuracies = {
            f"{name}_accuracy": own.accuracy
            for name, own in (found.checks | found.profile).items()
            if own.accuracy is not None
        }
        fit = accuracies.pop(f"{FIT}_accuracy", None)
        scores = {} if fit is None else {"train": {"accuracy": fit}}
        scores["test"] = self.score([Example(*e[:2]) for e in asked], answers) | accuracies
        findings = found.model_dump() | {"summary": in_a_line(found.profile)}
        return Evaluation(scores, asked, answers, findings)

    def most_asked(self, data: Data) -> tuple[int, Sequence[Input]]:
        assert isinstance(data, AuditData)
        shrinking = (len(data.questions.checks) + _OTHER_CHECKS) * MOST_TRIED
        return self.examples + shrinking, Plan(replace(data, examples=_SAMPLE)).inputs()

    def chance(self, data: Data) -> float:
        assert isinstance(data, AuditData)
        return float(np.mean([data.questions.chance(example.input) for example in data.test]))


class SizedAudit(AuditTask):
    """The audit of a rule, at the trained lengths, with a chosen number of training symbols."""

    task_suite = "sized"

    original: BaseRule
    training_symbols: int = Field(80, ge=2, le=MAX_SYMBOLS, multiple_of=2)
    """Half of them are in each vocabulary. They are five-letter words, as are the new symbols."""
    longer: bool = False

    def questions(self, seed: int) -> Questions:
        return RuleQuestions(self.original, f"audit {seed}", self.training_symbols)


SIZED_COPY_REVERSE = SizedAudit(
    name=COPY_REVERSE.name, label=COPY_REVERSE.label, original=AUDITED[COPY_REVERSE.name]
)


def choose(
    named: Sequence[str | Task], examples: int | None, settings: Mapping[str, Any]
) -> list[AuditTask]:
    """These tasks and groups, with these `task.` settings, each of which must have an effect."""
    if isinstance(named, str | Task) or not named:
        raise InputError(f"tasks={named!r}: give a list of at least one name or task")
    tasks = list(dict.fromkeys(task for own in named for task in _tasks(own)))
    if twice := [name for name, count in Counter(task.name for task in tasks).items() if count > 1]:
        raise InputError(f"two tasks of this audit are called {twice[0]}; give each its own name")
    known = {f"task.{key}" for task in (*tasks, *TASKS.values()) for key in task.flat()}
    changed, unused = [], dict(settings)
    for task in tasks:
        keys = {f"task.{key}" for key in task.flat().keys() - task.unused_in_audit} & {*settings}
        [own] = variants("task", [task], {key: [settings[key]] for key in keys})
        unused = {key: value for key, value in unused.items() if key not in keys}
        size = {} if examples is None else {"examples": examples}
        wrapped = AuditTask(name=task.name, label=task.label, original=own, **size)
        changed.append(wrapped.taken_from(task.named_in))
    for key, value in unused.items():
        if key not in known:
            raise unknown("setting", key, sorted(known))
        raise InputError(f"{key}={value} has no effect on the tasks of this audit; leave it out")
    return changed


def _tasks(named: Any) -> Sequence[Any]:
    """A built-in task takes the settings that it has in an audit."""
    if isinstance(named, str):
        if named not in GROUPS | AUDITED:
            raise unknown("task of the audit", named, [*GROUPS, *AUDITED])
        return GROUPS.get(named) or [AUDITED[named]]
    if isinstance(named, type):
        raise InputError(f"tasks takes instances: give {named.__name__}(), and not the class")
    if not isinstance(named, Auditable):
        raise InputError(
            f"{getattr(named, 'name', repr(named))} cannot be audited, since it has no rule; write "
            "it as a Rule, as `nested-models new rule` shows, or give its files with --train"
        )
    return [AUDITED.get(named.name, named) if named == TASKS.get(named.name) else named]
