"""From the profile of each task and seed to one profile, one verdict and one sentence."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from nested_models.auditing.findings import (
    Ability,
    Check,
    Findings,
    Measure,
    Profile,
    Stories,
    TaskFindings,
    TrialFindings,
)
from nested_models.auditing.questions import FIT
from nested_models.errors import listed
from nested_models.tasks import GROUPS
from nested_models.tasks.base import Task
from nested_models.tasks.questions import (
    ABILITIES,
    FITTED,
    LENGTH,
    NEW_SYMBOLS,
    RECOMBINATION,
    RULE,
)

DOES_NOT_BIND, INCONCLUSIVE = "does not bind", "inconclusive"
AT_TRAINED_LENGTHS, BINDS = "binds at trained lengths", "binds"
VERDICTS = (DOES_NOT_BIND, INCONCLUSIVE, AT_TRAINED_LENGTHS, BINDS)
"""From the worst to the best."""

PASSES, UNGENERALISED, UNLEARNED = "passes", "fails to generalise", "fails to learn"
MIXED, REFUSED, NO_RESULT = "depends on the seed", "refused", "no result"
UNFITTED = "did not fit"

WORDS = {False: "fails", None: "open", True: "holds"}
"""From the worst to the best."""
IN_DOUBT = "in doubt"
_CLAUSES = {
    "fails": ("has not learned", "does worse on"),
    "open": ("is not judged on", "is not judged on"),
    IN_DOUBT: ("may or may not have learned", ""),
    "holds": ("has learned", "does as well on"),
}
"""For each state, from the worst to the best: what is said of the rule, and of the others."""
_SUBJECTS = {
    RULE: "the rule",
    RECOMBINATION: "new combinations of familiar symbols",
    NEW_SYMBOLS: "new symbols",
    LENGTH: "longer inputs",
}


def verdict_of(profiles: Iterable[Mapping[str, Measure]]) -> str:
    """The verdict that follows from the profiles of some tasks."""
    found = {(name, own.holds) for profile in profiles for name, own in profile.items()}
    if found & {(RECOMBINATION, False), (NEW_SYMBOLS, False)}:
        return DOES_NOT_BIND
    lacking = {name for name, holds in found if not holds}
    return INCONCLUSIVE if lacking - {LENGTH} else AT_TRAINED_LENGTHS if lacking else BINDS


def of_most(verdicts: Iterable[str]) -> str:
    """The commonest, or the worse one on a tie."""
    return max(VERDICTS, key=Counter(verdicts).__getitem__)


def state_of(ability: Ability) -> str:
    """A rule holds until it is shown to fail, so after too few answers it is only in doubt."""
    return IN_DOUBT if ability.holds and ability.why else WORDS[ability.holds]


def in_a_line(profile: Profile) -> str:
    """Such as "rule holds (1.000), recombination fails (0.512), new_symbols open"."""
    return ", ".join(
        f"{name} {state_of(own)}" + ("" if own.accuracy is None else f" ({own.accuracy:.3f})")
        for name, own in profile.items()
    )


def conclude(
    model: str,
    tasks: Sequence[Task],
    seeds: Sequence[int],
    results: Mapping[tuple[str, int], TrialFindings],
    *,
    settings: Mapping[str, Any],
    warnings: Iterable[str],
    refused: Mapping[str, str] = {},
    errors: Mapping[str, str] = {},
) -> Findings:
    """Judge `results`, by task and seed. `refused` and `errors` say why a task has none.

    The verdict is that of most seeds. The profile is that of those seeds, so the two agree.
    """
    notes, profiles = {**errors, **refused}, {}
    for task in tasks:
        why = "it refuses the task" if task.name in refused else "its trial did not finish"
        missing = dict.fromkeys((RULE, RECOMBINATION, NEW_SYMBOLS), Ability(holds=None, why=why))
        own = {seed: results.get((task.name, seed)) for seed in seeds}
        profiles[task.name] = {seed: r.profile if r else missing for seed, r in own.items()}
    by_seed = {seed: verdict_of(own[seed] for own in profiles.values()) for seed in seeds}
    verdict = of_most(by_seed.values())
    deciding = [seed for seed in seeds if by_seed[seed] == verdict]

    found = {}
    for task in tasks:
        checks = {s: results[task.name, s].checks for s in seeds if (task.name, s) in results}
        without = REFUSED if task.name in refused else NO_RESULT
        words = dict.fromkeys(seeds, without)
        words |= {seed: _task_verdict(profiles[task.name][seed]) for seed in checks}
        stories = [told for s in checks if (told := results[task.name, s].stories)]
        fits = {seed: own[FIT].accuracy for seed, own in checks.items() if FIT in own}
        found[task.name] = TaskFindings(
            fit={seed: accuracy for seed, accuracy in fits.items() if accuracy is not None},
            verdict=words[seeds[0]] if len(set(words.values())) == 1 else MIXED,
            label=task.title,
            seeds=words,
            note=notes.get(task.name),
            stories=Stories.pooled(stories) if stories else None,
            profile=_profile_over_seeds(profiles[task.name], deciding),
            checks={
                name: _check_over_seeds({s: own[name] for s, own in checks.items() if name in own})
                for name in dict.fromkeys(name for own in checks.values() for name in own)
            },
        )
    profile, used = _worst_over_tasks(found), {key: str(value) for key, value in settings.items()}
    head = f"Verdict: {verdict} ({len(deciding)} of {len(by_seed)} seeds)"
    groups = [name for name, own in GROUPS.items() if {t.name for t in own} == found.keys()]
    if groups != ["symbols"]:
        names = listed(t.label if t.label == n else f"{t.label} ({n})" for n, t in found.items())
        tested = f"on the tasks of the group {groups[0]}" if groups else f"only on {names}"
        head += f", tested {tested}"
    if used:
        head += f", with {listed(f'{key}={value}' for key, value in used.items())}"
    return Findings(
        verdict=verdict,
        answer=f"{head}. {_sentences(model, profile, found)}",
        profile=profile,
        model=model,
        seeds=by_seed,
        examples=tasks[0].flat()["examples"],
        settings=used,
        warnings=list(dict.fromkeys(warnings)),
        tasks=found,
    )


def _task_verdict(profile: Profile) -> str:
    if (verdict := verdict_of([profile])) == INCONCLUSIVE:
        return UNLEARNED if profile[RULE].holds is False else NO_RESULT
    return UNGENERALISED if verdict == DOES_NOT_BIND else PASSES


def _rank(ability: Ability) -> tuple[int, float]:
    return list(_CLAUSES).index(state_of(ability)), ability.accuracy or 0


def _profile_over_seeds(profiles: Mapping[int, Profile], deciding: Sequence[int]) -> Profile:
    found = {}
    for name in ABILITIES:
        every = {seed: own[name] for seed, own in profiles.items() if name in own}
        if own := [every[seed] for seed in deciding if seed in every]:
            means = {
                key: fmean(known)
                for key in ("accuracy", "familiar_accuracy")
                if (known := [value for one in own if (value := getattr(one, key)) is not None])
            }
            update: dict[str, Any] = {"examples": sum(one.examples for one in own), **means}
            update["seeds"] = {seed: Measure(**dict(one)) for seed, one in every.items()}
            found[name] = min(own, key=_rank).model_copy(update=update)
    return found


def _worst_over_tasks(tasks: Mapping[str, TaskFindings]) -> Profile:
    found = {}
    for name in ABILITIES:
        own = {task: t.profile[name] for task, t in tasks.items() if name in t.profile}
        if worst := min(own, key=lambda task: _rank(own[task]), default=None):
            found[name] = own[worst].model_copy(update={"task": worst})
        else:
            found[name] = Ability(holds=None, why="no task that it answered tests this")
    return found


def _check_over_seeds(by_seed: Mapping[int, Check]) -> Check:
    """The failed seed with the shortest counterexample describes the failure."""
    checks = list(by_seed.values())
    failed = [seed for seed, check in by_seed.items() if check.holds is False]
    if failed:
        shown = min((by_seed[seed] for seed in failed), key=_counterexample_length)
    else:
        shown = min(checks, key=lambda check: (bool(check.holds), check.accuracy or 0))

    tallies: defaultdict[str, dict[Any, tuple[int, int]]] = defaultdict(dict)
    for facet, cells in (pair for check in checks for pair in check.cells.items()):
        for value, right, count in cells:
            before = tallies[facet].get(value, (0, 0))
            tallies[facet][value] = before[0] + right, before[1] + count
    # Seeds weigh alike, since one that fails is asked fewer questions.
    accuracies = [check.accuracy for check in checks if check.accuracy is not None]
    pooled: dict[str, Any] = {
        key: sum(getattr(check, key) for check in checks)
        for key in ("examples", "unparsed", "unanswered")
    }
    pooled["accuracy"] = fmean(accuracies) if accuracies else None
    pooled["cells"] = {f: [(v, *own[v]) for v in sorted(own)] for f, own in tallies.items()}
    return shown.model_copy(update=pooled | {"failed_seeds": failed})


def _counterexample_length(check: Check) -> int:
    return len(check.counterexample.input.split()) if check.counterexample else 0


def _sentences(model: str, profile: Profile, tasks: Mapping[str, TaskFindings]) -> str:
    """The profile in a sentence to quote, and then why an ability is open or in doubt."""
    clauses, reasons = [], defaultdict(list)
    for name, own in profile.items():
        if own.task is None:
            continue
        tested = [task for task in tasks.values() if name in task.profile]
        alike = [task.label for task in tested if state_of(task.profile[name]) == state_of(own)]
        clause = f"{_CLAUSES[state_of(own)][name != RULE]} {_SUBJECTS[name]}"
        if name == RULE and own.holds is False and (own.accuracy or 0) >= FITTED:
            clause = "still makes errors on the rule"
        if len(alike) < len(tested):
            clause += f" in {len(alike)} of {len(tested)} tasks" if alike[1:] else f" in {alike[0]}"
        if state_of(own) in (WORDS[None], IN_DOUBT):
            where = f"In {tasks[own.task].label}, " if len(tasks) > 1 else "Here "
            reasons[f"{where}{own.why}"].append(name)
        if own.holds is not None:
            figures = f"at worst {own.accuracy:.3f}" if len(alike) > 1 else f"{own.accuracy:.3f}"
            if own.familiar_accuracy is not None:
                figures += f" against {own.familiar_accuracy:.3f}"
            clause += f" ({figures})"
        clauses.append(clause)
    sentence = f"{model} {', '.join(clauses[:-1])}, and {clauses[-1]}."
    return " ".join([sentence, *(f"{why} ({listed(own)})." for why, own in reasons.items())])
