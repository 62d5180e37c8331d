"""The pairs and templates on which a trial is explained, in the symbols that it trained on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from nested_models.auditing.trials import AuditTask
from nested_models.errors import InputError
from nested_models.inspection import Template
from nested_models.inspection.trials import data_of
from nested_models.runs.trained import Trained
from nested_models.tasks.english.base import StoryTask
from nested_models.tasks.examples import Answer, Example, Input, rename
from nested_models.tasks.questions import Deck
from nested_models.tasks.rule import BaseRule

_DRAWS = 3_000
_FRAMES = 300
"""So many examples are searched for their bindings."""


class Pair(NamedTuple):
    prompt: str
    counterfactual: str
    answer: str
    foil: str


class Material:
    """An audit's own questions. A trial of `run` has other symbols, so it gets its own examples."""

    def __init__(self, trial: Trained) -> None:
        self.schema, self.task, deck = trial.schema, trial.task, Deck("explain")
        if isinstance(self.task, AuditTask | StoryTask):
            questions = self.task.questions(trial.seed)  # type: ignore[arg-type]
            self.task = getattr(self.task, "original", self.task)
            inputs = list(filter(None, (questions.familiar(deck) for _ in range(_FRAMES))))
            self.examples = list(map(questions.example, inputs))
            self.chance = fmean([*map(questions.chance, inputs)] or [0])
            drawn = filter(None, (questions.minimal_pair(deck) for _ in range(_DRAWS)))
            pairs = [tuple(map(questions.example, pair)) for pair in drawn]
        else:
            data = data_of(trial)
            sample = deck.sample(data.train, min(len(data.train), _DRAWS))
            self.examples, self.chance = sample[:_FRAMES], self.task.chance(data)
            is_equivariant = self.schema.interchangeable and self.schema.targets_in_input
            pairs = list(self._exchanges(sample, deck)) if is_equivariant else []
        # If the foil is not in the prompt, a preference for the answer needs no binding.
        rivals = [own for own in pairs if _start(own[1].target) in own[0].input.all_tokens]
        pairs = [own for own in rivals if _start(own[0].target) in own[1].input.all_tokens] or pairs
        self.pairs = [
            Pair(str(one.input), str(other.input), _start(one.target), _start(other.target))
            for one, other in dict.fromkeys(pairs)
            if _start(one.target) != _start(other.target) and one.target and other.target
        ]
        """Minimal pairs whose answers start differently."""
        if not self.pairs:
            raise InputError(
                f"{trial.name} has no minimal pairs to patch between; explain its model on a task "
                "of the audit, or give inspection.patch_heads your own pairs"
            )

    def _exchanges(self, examples: Sequence[Example], deck: Deck) -> Iterator[tuple[Example, ...]]:
        """Each example, and the same with its first answer exchanged for another possible one."""
        answers = {token for own in examples for token in own.target} - {*self.schema.markers}
        for given, target, *_ in examples:
            foils = sorted(answers.intersection(given.tokens) - {*target[:1]})
            if foils and _start(target) in answers:
                names = {target[0]: (foil := deck.choice(foils)), foil: target[0]}
                other = Example(given.renamed(names), rename(tuple(target), names))
                yield Example(given, target), other

    def at_the_source(self, pair: Pair) -> Pair:
        """The pair with the earliest exchange of two names that makes the foil the right answer.

        In a chain of assignments those are the first names, so a map then shows the whole chain.
        """
        if not isinstance(self.task, BaseRule):
            return pair
        tokens, foil = pair.prompt.split(), pair.foil.strip()
        fixed = {*self.schema.markers, pair.answer.strip(), foil}
        firsts = [tokens.index(name) for name in dict.fromkeys(tokens) if name not in fixed]
        for i, j in combinations(firsts, 2):
            other = list(tokens)
            other[i], other[j] = tokens[j], tokens[i]
            if self.task.answer(Input(tuple(other))) == (foil,):
                return pair._replace(counterfactual=" ".join(other))
        return pair

    def template(self, facts: int) -> Template | None:
        """The longest question with as near to so many facts as there are, with slots for words."""
        if isinstance(self.task, StoryTask):
            return _story_template(self.task, facts)
        found = [(own, bound) for own in self.examples if len(bound := self._bindings(own)) > 1]
        if not found:
            return None
        frame, bound = min(found, key=lambda own: (abs(len(own[1]) - facts), -own[0].input.length))
        # Training may keep two vocabularies apart, and a symbol from the first place or the answer.
        symbols = set(frame.input.tokens) - set(self.schema.markers)
        for example, _ in found * 2:
            if symbols.intersection(example.input.tokens):
                symbols |= set(example.input.tokens) - set(self.schema.markers)
        near = [(example, own) for example, own in found if symbols >= own.keys()]
        entities = {next(iter(own)) for _, own in near}
        attributes = {example.target[0] for example, _ in near}
        either = sorted(entities & attributes)
        entities, attributes = entities - {*either[::2]}, attributes - {*either[1::2]}

        tokens = self._question(frame)
        asked, slots = self._asked(tokens), _slots(bound)
        words = [*rename(tokens[:asked], slots), "{asked}", *tokens[asked + 1 :]]
        return Template(" ".join(words), sorted(entities - {*words}), sorted(attributes - {*words}))

    def _question(self, example: Example) -> tuple[str, ...]:
        """Its tokens, up to its first blank if it has several."""
        tokens, blank = example.input.tokens, self.schema.blank
        return tokens[: tokens.index(blank) + 1] if tokens.count(blank) > 1 else tokens

    def _asked(self, tokens: Sequence[str]) -> int:
        """The position of the last variable."""
        return max((n for n, own in enumerate(tokens) if own not in self.schema.markers), default=0)

    def _bindings(self, example: Example) -> dict[str, str]:
        """What each symbol would be answered with, if it were asked about. Answers are distinct."""
        tokens, answers = example.input.tokens, dict[str, str]()
        if self.schema.classes or example.input.pair:
            return {}
        if len(blanks := [n for n, own in enumerate(tokens) if own == self.schema.blank]) > 1:
            answers = {own: tokens[n - 1] for n, own in zip(blanks, example.target, strict=True)}
        elif isinstance(self.task, BaseRule):
            asked = self._asked(tokens)
            # Of several names for one answer the newest is kept, as training may ask for no other.
            for symbol in dict.fromkeys(t for t in tokens[:asked] if t not in self.schema.markers):
                question = Input((*tokens[:asked], symbol, *tokens[asked + 1 :]))
                if len(answer := self.task.answer(question) or ()) == 1:
                    answers[answer[0]] = symbol
        if answers.keys() & set(answers.values()) or not answers.keys() <= set(tokens):
            return {}
        return {answers[own]: own for own in sorted(answers, key=tokens.index)}


def _story_template(task: StoryTask, facts: int) -> Template | None:
    """A word with spaces or several forms cannot fill a slot, and is left out."""
    for size in range(facts, 3 * facts):
        with suppress(InputError):  # A user's lists may be too short for so many facts.
            for story in task.stories(10, "explain", size, next(iter(task.wordings))):
                same = (q for q in story.bindings if q.kind == story.question.kind)
                asked = {story.bindings[question]: question.words[0] for question in same}
                if len(bound := {asked[w]: w for w in story.candidates if w in asked}) >= facts:
                    fixed = set(story.words) - set(slots := _slots(bound))
                    lists = [getattr(task.language, key) for key in task.lists]
                    entities, attributes = (
                        [w for w in own if w not in fixed and {*w}.isdisjoint("/ ")]
                        for word in next(iter(bound.items()))
                        for own in [next(words for words in lists if word in words)]
                    )
                    text = str(story.renamed(slots).asking("{asked}").input)
                    return Template(text, entities, attributes)
    return None


def _slots(bindings: dict[str, str]) -> dict[str, str]:
    slots: dict[str, str] = {}
    for number, (entity, attribute) in enumerate(bindings.items(), start=1):
        slots |= {entity: f"{{entity{number}}}", attribute: f"{{attribute{number}}}"}
    return slots


def _start(answer: Answer) -> str:
    return answer if isinstance(answer, str) else "".join(answer[:1])
