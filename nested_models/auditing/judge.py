"""Questions one trained model in rounds, for as long as each ability is open, and judges it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from nested_models.auditing import evidence
from nested_models.auditing.cells import SIZES, Cell, suspects, tallies
from nested_models.auditing.counterexamples import pattern, size, smallest
from nested_models.auditing.evidence import DETECTED_LOSS, LEVEL, MISSES, SLIPS, TOLERATED_LOSS
from nested_models.auditing.findings import Ability, Check, TrialFindings, Worst
from nested_models.auditing.questions import (
    COVERED,
    FIT,
    HELD_OUT,
    LONGER,
    MINIMAL_PAIRS,
    Item,
    Plan,
    Stream,
)
from nested_models.errors import InputError, StoreError, TrainingError, one_line
from nested_models.tasks.examples import Answer, Input, Predict, is_unanswered, is_unparsed
from nested_models.tasks.questions import FITTED, LENGTH, NEW_SYMBOLS, RECOMBINATION, RULE

_FIRST_ROUND = 32
_FOR_CHANCE = 256
"""So many familiar questions are asked before a model is said to be at chance."""
_AT_CHANCE = "it is at chance on the familiar questions"
_RAISES = (
    "it raises {} on a new symbol. To accept those, keep a row for each of schema.symbols and "
    "schema.unlisted spare rows, and give each unknown token of an input a spare row of its own"
)


class Tally(NamedTuple):
    """The answered items of a round. In a minimal pair, `wrong` covers both answers."""

    items: list[Item]
    wrong: np.ndarray
    twin_wrong: np.ndarray
    unanswered: Counter[str]
    """For each check, the number of items whose reply was cut off, refused or filtered."""

    def of(self, check: str) -> "Tally":
        rows = [row for row, item in enumerate(self.items) if item.check == check]
        items, unanswered = [self.items[row] for row in rows], {check: self.unanswered[check]}
        return Tally(items, self.wrong[rows], self.twin_wrong[rows], Counter(unanswered))

    @property
    def lost(self) -> np.ndarray:
        return np.asarray(self.wrong & ~self.twin_wrong)

    @property
    def gained(self) -> np.ndarray:
        return np.asarray(self.twin_wrong & ~self.wrong)

    @property
    def counts(self) -> tuple[int, int, int]:
        return int(self.lost.sum()), int(self.gained.sum()), len(self.items)

    def ability(self, holds: bool | None, why: str | None = None) -> Ability:
        """A paired ability, with the figures of these items."""
        if not self.items:
            return Ability(holds=holds, why=why)
        own, twin, count = 1 - self.wrong.mean(), 1 - self.twin_wrong.mean(), len(self.items)
        return Ability(holds=holds, why=why, accuracy=own, familiar_accuracy=twin, examples=count)

    @property
    def silence(self) -> str | None:
        """Why no ability can hold on these items, if too many of them have no answer."""
        count, asked = self.unanswered.total(), self.unanswered.total() + len(self.items)
        reason = f"{count:,} of {asked:,} replies were cut off, refused or filtered"
        reason += " (a hosted model may need a higher model.max_tokens)"
        return reason if count > SLIPS * asked else None


class Finding(NamedTuple):
    """The cell that best accounts for a tally's errors, and whether any cell has too many."""

    cell: Cell
    fails: bool


class Judge:
    def __init__(self, plan: Plan, predict: Predict, shrinks: bool = True) -> None:
        self.plan, self.questions, self._predict = plan, plan.questions, predict
        self.answers: dict[Input, Answer] = {}
        self._wrong: set[Input] = set()
        self._shrinks, self._checks, self._is_steady = shrinks, dict[str, Check](), False
        self._right, self._facets = plan.answer, plan.facets

    def findings(self) -> TrialFindings:
        plan, profile = self.plan, {RULE: self._rule()}
        self._is_steady = bool(profile[RULE].holds)
        is_guessing = self._at_chance(plan.held_out)
        # A model that knows only its training examples is asked those in other symbols.
        has_memorised = is_guessing and plan.fit.most > 0 and not self._at_chance(plan.fit)
        if is_guessing and profile[RULE].holds:
            profile[RULE] = profile[RULE].model_copy(update={"holds": False, "why": None})
        for ability in (RECOMBINATION, NEW_SYMBOLS):
            stream = plan.variants(ability, of_training=has_memorised)
            if ability in self.questions.checks.values():
                is_testable = has_memorised or not is_guessing
                profile[ability] = self._paired(stream) if is_testable else self._untested(ability)
        # A fault of symbols must not count against length too.
        longer = plan.longer([a for a in profile if a != RULE and profile[a].holds])
        if longer.first(1):
            profile[LENGTH] = self._untested(LENGTH) if is_guessing else self._length(longer)
        return TrialFindings(profile=profile, checks=self._checks)

    def _rule(self) -> Ability:
        """Judge `rule`, which holds unless a check or a cell has more errors than slips explain."""
        streams = {HELD_OUT: self.plan.held_out, MINIMAL_PAIRS: self.plan.minimal_pairs}
        fit = self._ask(self.plan.fit.first(self.plan.fit.most))
        for count, level in self._rounds(self.plan.held_out):
            asked = {FIT: fit, **{name: self._ask(s.first(count)) for name, s in streams.items()}}
            asked = {name: own for name, own in asked.items() if own.items or own.unanswered}
            items = (item for own in asked.values() for item in own.items)
            inputs = {given: item.check for item in items for given in item.inputs}
            pooled = self._ask([Item(check, given) for given, check in inputs.items()])
            errors, total = int(pooled.wrong.sum()), len(pooled.items)
            is_clear = evidence.exceeds(errors, total, SLIPS, LEVEL)
            found = {}
            if level or is_clear:
                level = (level or LEVEL) / 4
                found = {name: self._slips(own, level) for name, own in asked.items()}
                overall = self._slips(pooled, level, by_symbol=not is_clear)
            fails = is_clear or (bool(level) and any(f.fails for f in (overall, *found.values())))
            is_right = evidence.exceeds(total - errors, total, 1 - DETECTED_LOSS, MISSES)
            if fails or (level and is_right):
                break

        for name, own in asked.items():
            is_low = name == FIT and own.items and self._accuracy(own) < FITTED
            self._note(name, own, found[name].cell, not (found[name].fails or is_low))
        if fails and all(self._checks[name].holds for name in asked):
            rows = overall.cell.rows[pooled.wrong[overall.cell.rows]]
            [(name, _)] = Counter(pooled.items[row].check for row in rows).most_common(1)
            update = {"holds": False} | self._explained(pooled, overall.cell)
            self._checks[name] = self._checks[name].model_copy(update=update)
        means = [self._accuracy(own) for own in asked.values() if own.items]
        holds = all(self._checks[name].holds for name in asked)
        silence = next(filter(None, (own.silence for own in asked.values())), None)
        doubt = f"{total:,} answers show neither over {SLIPS:.0%} of errors nor under "
        doubt += f"{DETECTED_LOSS:.1%}; raise --examples"
        return Ability(
            holds=None if holds and silence else holds,
            accuracy=fmean(means) if means else None,
            why=(silence or (None if is_right else doubt)) if holds else None,
            examples=total,
        )

    def _paired(self, stream: Stream) -> Ability:
        refusals, holds = dict[str, str](), None
        for count, level in self._rounds(stream):
            items = stream.first(count)
            refusals |= self._refusals([item for item in items if item.check not in refusals])
            tally = self._ask([item for item in items if item.check not in refusals])
            is_clear = evidence.loses(*tally.counts, LEVEL)
            asked = {name: tally.of(name) for name in dict.fromkeys(item.check for item in items)}
            found = {}
            if level or is_clear:
                shared = (level or LEVEL) / max(len(asked), 1)
                found = {name: self._loss(own, shared) for name, own in asked.items()}
            if is_clear or any(own.fails for own in found.values()):
                holds = False
            elif level and evidence.keeps(*tally.counts):
                holds = True
            if holds is not None or (level and self._is_hopeless(tally, stream.most)):
                break

        failing = {name for name, own in found.items() if own.fails}
        if holds is False:
            losses = {name: own.lost.sum() - own.gained.sum() for name, own in asked.items()}
            failing = failing or {max(losses, key=losses.__getitem__)}
        for name, own in asked.items():
            passes = own.items and (holds or evidence.keeps(*own.counts))
            cell = found[name].cell if found else Cell({}, np.arange(len(own.items)))
            self._note(name, own, cell, False if name in failing else True if passes else None)
        self._checks |= {name: Check(holds=None, refused=own) for name, own in refusals.items()}
        why = None if holds is False else next(iter(refusals.values()), tally.silence)
        if holds is None and not why:
            why = f"{len(tally.items):,} pairs of questions do not settle it"
            why += "; raise --examples" if len(items) >= stream.most else ""
        return tally.ability(None if why else holds, why)

    def _length(self, stream: Stream) -> Ability:
        """A model may refuse the longer inputs, by raising `InputError`."""
        try:
            return self._paired(stream)
        except InputError as reason:
            found = refused_longer(str(reason) or "no reason given")
            self._checks |= found.checks
            return found.profile[LENGTH]
        except (TrainingError, StoreError):
            raise
        except Exception as error:
            raise TrainingError(
                f"only on the longer inputs: {one_line(error)}. If the model cannot take them, "
                "raise InputError there, and the other checks will be judged"
            ) from error

    def _untested(self, ability: str) -> Ability:
        checks = [name for name, own in self.questions.checks.items() if own == ability]
        self._checks |= dict.fromkeys(checks or [LONGER], Check(holds=None))
        return Ability(holds=None, why=_AT_CHANCE)

    def _rounds(self, stream: Stream) -> Iterator[tuple[int, float]]:
        """How many items each round reaches, with the level at which it tests cells, or else 0."""
        covered = max(min(self.questions.coverage, int(COVERED * stream.most)), 1)
        early = [covered // part for part in (8, 4, 2) if covered // part >= _FIRST_ROUND]
        late = [covered]
        while late[-1] < stream.most:
            late.append(min(2 * late[-1], stream.most))
        for count in (*early, *late):
            is_last = len(stream.first(count)) < count
            yield count, LEVEL / len(late) if count in late or is_last else 0
            if is_last:
                return

    def _is_hopeless(self, tally: Tally, most: int) -> bool:
        """Whether a model that has failed `rule` is too erratic for the rest to settle anything."""
        lost, gained, pairs = tally.counts
        if self._is_steady or pairs < _FOR_CHANCE // 2:
            return tally.unanswered.total() > SLIPS * most
        scale, even = most / pairs, (lost + gained) / 2
        could_hold = evidence.keeps(min(lost, even) * scale, max(gained, even) * scale, most)
        return not could_hold and not evidence.loses(lost * scale, gained * scale, most, LEVEL)

    def _at_chance(self, stream: Stream) -> bool:
        """Chance is the better of guessing, and of always giving the commonest answer."""
        for count in (_FIRST_ROUND, _FOR_CHANCE // 2, _FOR_CHANCE):
            tally = self._ask(stream.first(count))
            if not (inputs := [item.given for item in tally.items]):
                return stream is not self.plan.fit and self._at_chance(self.plan.fit)
            right = len(inputs) - int(tally.wrong.sum())
            commonest = max(Counter(map(self._right, inputs)).values()) / len(inputs)
            chance = max(commonest, fmean(map(self.questions.chance, inputs)))
            if right >= FITTED * len(inputs) or evidence.beats_chance(right, len(inputs), chance):
                return False
        return True

    def _ask(self, items: Sequence[Item]) -> Tally:
        if new := list(dict.fromkeys(i for t in items for i in t.inputs if i not in self.answers)):
            self.answers |= zip(new, self._predict(new), strict=True)
            self._wrong.update(given for given in new if self.answers[given] != self._right(given))
        kept, unanswered, wrong = [], Counter[str](), []
        for item in items:
            own = [given in self._wrong for given in item.inputs]
            if any(own) and any(is_unanswered(self.answers[given]) for given in item.inputs):
                unanswered[item.check] += 1
                continue
            kept.append(item)
            is_pair = item.twin and item.check != MINIMAL_PAIRS
            wrong.append(own[::-1] if is_pair else [any(own), False])
        table = np.array(wrong, bool).reshape(-1, 2)
        return Tally(kept, table[:, 0], table[:, 1], unanswered)

    def _refusals(self, items: Sequence[Item]) -> dict[str, str]:
        """The checks of new symbols on which the model raises, though not on their twins."""
        found = {}
        for check, ability in self.questions.checks.items():
            own = [item for item in items if item.check == check and ability == NEW_SYMBOLS]
            self._ask([Item(check, item.twin) for item in own if item.twin])
            try:
                self._ask(own)
            except (TrainingError, StoreError, OSError, MemoryError):
                raise
            except Exception as error:
                found[check] = _RAISES.format(one_line(error))
        return found

    def _slips(self, tally: Tally, level: float, by_symbol: bool = False) -> Finding:
        rate = SLIPS * max((len(item.inputs) for item in tally.items), default=1)
        symbols = [{*self.questions.variables(i.given)} for i in tally.items] if by_symbol else ()
        cells, levels = self._cells(tally, level, symbols)
        errors, sizes = _sums(tally.wrong, cells)
        return _worst(cells, evidence.too_many(errors, sizes, rate, levels), errors, sizes, rate)

    def _loss(self, tally: Tally, level: float) -> Finding:
        """Test each cell's loss. If `rule` holds, slips are rare, so a smaller loss is enough."""
        cells, levels = self._cells(tally, level)
        (lost, sizes), (gained, _) = _sums(tally.lost, cells), _sums(tally.gained, cells)
        rate = SLIPS + TOLERATED_LOSS
        if self._is_steady:
            fails = evidence.too_many(lost - gained, sizes, rate, levels)
        else:
            fails = evidence.loses(lost, gained, sizes, levels)
        return _worst(cells, fails, lost - gained, sizes, rate)

    def _cells(
        self, tally: Tally, level: float, symbols: Sequence[set[str]] = ()
    ) -> tuple[list[Cell], np.ndarray]:
        """The cell of all items gets half of the level, and the others share the rest."""
        facets = [self._facets(item.given) for item in tally.items]
        if not self._is_steady and tally.items and tally.items[0].check == LONGER:
            # A long input and its twin differ in structure, whose faults `rule` has counted.
            facets = [{name: own[name] for name in own.keys() & SIZES} for own in facets]
        cells, count = suspects(facets, tally.lost, symbols)
        return cells, np.array([level / 2] + [level / 2 / count] * (len(cells) - 1))

    def _accuracy(self, tally: Tally) -> float:
        """The share of right answers. The two halves of a minimal pair count apart."""
        inputs = [given for item in tally.items for given in item.inputs]
        return fmean(given not in self._wrong for given in inputs)

    def _note(self, name: str, tally: Tally, cell: Cell, holds: bool | None) -> None:
        found: dict[str, Any] = {"holds": holds, "unanswered": tally.unanswered[name]}
        if items := tally.items:
            found |= {"accuracy": 1 - tally.wrong.mean(), "examples": len(items)}
            found["unparsed"] = sum(is_unparsed(self.answers[item.given]) for item in items)
            found["cells"] = tallies([self._facets(item.given) for item in items], tally.wrong)
            found |= self._explained(tally, cell) if holds is False else _described(tally, cell)
        self._checks[name] = Check(**found)

    def _explained(self, tally: Tally, cell: Cell) -> dict[str, Any]:
        failed = [self._failing(tally.items[row]) for row in cell.rows if tally.lost[row]]
        # A long input is best shown in familiar symbols, which cannot be what is at fault.
        plain = [i for i in failed if i.check == LONGER and not self.questions.new_symbols(i.given)]
        start = min(plain or failed, key=lambda item: size(item.given))
        predict = self._predict if self._shrinks else None
        inputs = [item.given for item in failed]
        unit = "pairs" if start.check == MINIMAL_PAIRS and tally.items[0].twin else "inputs"
        unit = f"such {unit}" if len(cell.rows) < len(tally.items) else unit
        share = f"wrong on {tally.wrong[cell.rows].sum():,} of {len(cell.rows):,} {unit}"
        example = smallest(start, self.questions, self.answers, predict, self.plan.trained)
        sentence = f"{pattern(inputs, cell, self.questions, self.answers)}: {share}"
        return _described(tally, cell) | {"counterexample": example, "pattern": sentence}

    def _failing(self, item: Item) -> Item:
        """With a wrong input as `given`, and with a twin only if the model is right on that."""
        wrong = [given for given in item.inputs if given in self._wrong]
        right = [given for given in item.inputs if given not in wrong]
        return Item(item.check, wrong[-1], *right)


def refused_longer(reason: str) -> TrialFindings:
    return TrialFindings(
        profile={LENGTH: Ability(holds=None, why=f"it refuses longer inputs: {reason}")},
        checks={LONGER: Check(holds=False, refused=reason)},
    )


def _sums(values: np.ndarray, cells: Sequence[Cell]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's sum, and its size."""
    sizes = np.array([max(len(cell.rows), 1) for cell in cells])
    return np.array([values[cell.rows].sum() for cell in cells]), sizes


def _worst(
    cells: Sequence[Cell], fails: np.ndarray, errors: np.ndarray, sizes: np.ndarray, rate: float
) -> Finding:
    scores = np.where(fails | ~fails.any(), evidence.surprise(errors, sizes, rate), -1)
    return Finding(cells[int(np.argmax(scores))], bool(fails.any()))


def _described(tally: Tally, cell: Cell) -> dict[str, Worst]:
    accuracy = 1 - tally.wrong[cell.rows].mean()
    return {"worst": Worst(cell=cell.title(), accuracy=accuracy, examples=len(cell.rows))}
