"""The commands that train: `run`, `audit`, `threshold` and `tune`."""

import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from nested_models.adapters.prompted import BlackBox
from nested_models.auditing import SEEDS, Audit, audit
from nested_models.auditing.exchange import export, judge_predictions
from nested_models.auditing.threshold import threshold
from nested_models.auditing.trials import AUDITED
from nested_models.cli import catalogue, terminal
from nested_models.cli.request import (
    FILE_FLAGS,
    as_given,
    check_splits,
    file_task,
    published_choice,
    repeating,
    requested,
    sweep_of,
)
from nested_models.cli.terminal import ProgressDisplay
from nested_models.errors import InputError, counted
from nested_models.runs.experiment import Experiment
from nested_models.runs.runner import Failure
from nested_models.runs.store import Store
from nested_models.runs.trial import Trial, distinct_names
from nested_models.runs.workers import dask_executor
from nested_models.sweep import check_start, plan, run
from nested_models.tasks import GROUPS, Task
from nested_models.tuning import tune

_REPORTED_SEEDS = 6
"""Enough for `compare` to find a modest gap, and to show whether some seeds fail."""


def run_command(options: Namespace) -> int:
    if options.scheduler and options.workers is not None:
        raise InputError("--workers is for this machine; with --scheduler, the cluster has its own")
    check_start("run", options.workers, options.threads, options.timeout, bool(options.scheduler))
    experiment, trials = requested(options)
    display = ProgressDisplay(experiment.name)
    if options.dry_run:
        store, among = Store(options.out), experiment.trials()
        _list_trials(trials, plan(trials, store, display, among, options.rerun))
        return 0
    if experiment.note:
        terminal.say(experiment.note)
    with dask_executor(options.scheduler) if options.scheduler else nullcontext() as executor:
        sweep = run(
            experiment,
            options.out,
            workers=options.workers,
            threads=options.threads,
            executor=executor,
            only=trials,
            checkpoint_seconds=options.checkpoint_seconds,
            observer=display,
            command=_command(options, experiment),
            timeout=options.timeout,
            with_published=published_choice(options),
            rerun=options.rerun,
        )
    if sweep.report:
        terminal.show_report(sweep.report)
    if sweep.failures:
        terminal.complain(
            f"{len(sweep.failures)} of {len(trials)} trials failed; the same command retries them. "
            f"Tracebacks are in {sweep.failures[0].file.parent}"
        )
    return 1 if sweep.failures else 0


def _list_trials(trials: Sequence[Trial], pending: Sequence[Trial]) -> None:
    to_run = {trial.id for trial in pending}
    for trial_id, name in distinct_names(trials).items():
        terminal.say(f"{trial_id}  {'to run' if trial_id in to_run else 'done  '}  {name}")
    terminal.say(f"{counted(len(trials), 'trial')}, {len(pending)} to run")
    if any(isinstance(trial.model, BlackBox) for trial in trials if trial.id not in to_run):
        terminal.say(
            "A run first asks a hosted model some stored prompts, to see if it has changed"
        )


def _command(options: Namespace, experiment: Experiment) -> str:
    """What repeats the report anywhere: the flags that decide trials, and not where they ran."""
    if isinstance(named := options.experiment, Experiment):
        words = ["python", sys.argv[0], *as_given(options, "name")]
    else:
        words = ["nested-models", "run", *filter(None, [named]), *as_given(options, "name")]
        if not named or named.endswith(".py"):
            words += as_given(options, "models", "tasks")
    if options.seeds:
        seeds = experiment.seed_list
        seeds = seeds if len(seeds) == seeds[-1] - seeds[0] + 1 else options.seeds
        words += ["--seeds", f"{seeds[0]}-{seeds[-1]}"]
    words += as_given(options, *FILE_FLAGS, "with-published")
    words += as_given(options, "threads") if options.threads > 1 else []
    return repeating(words, options, experiment.models)


def audit_command(options: Namespace) -> int:
    if options.with_published is not None and not options.model:
        raise InputError(
            "--with-published goes with a MODEL, and not with --export or --predictions"
        )
    if options.predictions:
        return _predictions(options)
    check_splits(options)
    tasks = audit_tasks(options.tasks or ()) + (own := file_task(options)) or None
    settings = audit_settings(options, own)
    if options.export:
        _refuse(options, "--export", "estimate_only", "workers", "timeout", "rerun")
        seeds = options.seeds or range(SEEDS)
        for line in export(options.export, seeds, settings, tasks, options.examples):
            terminal.say(line)
        return 0

    words = ["nested-models", "audit", options.model]
    words += as_given(options, "seeds", "tasks", *FILE_FLAGS, "examples", "with-published")
    model = catalogue.one_model(options.model, "an audit")
    found = audit(
        model,
        options.out,
        seeds=options.seeds,
        settings=settings,
        workers=options.workers,
        estimate_only=options.estimate_only,
        say=terminal.say,
        observer=ProgressDisplay(f"audit of {model.name}"),
        command=repeating(words, options, [model]),
        tasks=tasks,
        examples=options.examples,
        timeout=options.timeout,
        rerun=options.rerun,
        with_published=published_choice(options),
    )
    if found.page or not found.failures:  # Empty tables would bury the error.
        _show(found)
    return _status(found.failures)


def threshold_command(options: Namespace) -> int:
    model = catalogue.one_model(options.model, "a search")
    if len(tasks := audit_tasks([options.task])) != 1:
        raise InputError(f"--task {options.task}: give one task, as FILE.py:NAME does")
    found = threshold(
        model,
        options.out,
        task=tasks[0],
        most=options.most,
        seeds=options.seeds,
        settings=audit_settings(options, []),
        workers=options.workers,
        timeout=options.timeout,
        observer=ProgressDisplay(f"threshold of {model.name}"),
    )
    for seed, own in found.outcomes.items():
        terminal.say(f"seed {seed}: " + "; ".join(f"{n:,} {own[n]}" for n in sorted(own)))
    terminal.say(found.answer)
    terminal.show_written(found.files)
    return _status(found.failures)


def _status(failures: Sequence[Failure]) -> int:
    if failures:
        folder = failures[0].file.parent
        terminal.complain(f"the same command retries the failed trials; tracebacks are in {folder}")
    return 1 if failures else 0


def audit_settings(options: Namespace, tasks: Sequence[Task]) -> dict[str, Any]:
    return _one_value_each(sweep_of(options, [], tasks), "an audit", "`run` sweeps")


def _one_value_each(sweep: dict[str, list[Any]], user: str, other: str) -> dict[str, Any]:
    if swept := [key for key, values in sweep.items() if len(values) > 1]:
        raise InputError(f"--set {swept[0]}: {user} takes one value; {other} several")
    return {key: value for key, (value,) in sweep.items()}


def audit_tasks(names: Sequence[str]) -> list[str | Task]:
    """Groups, built-in tasks and the rules in users' files."""
    tasks: list[str | Task] = []
    for name in (own for given in names for own in catalogue.split(given)):
        if ".py" in name:
            tasks += catalogue.find("task", [name])
        elif name.casefold() in GROUPS:
            tasks.append(name.casefold())
        else:
            tasks += catalogue.pick("task of the audit", [name], AUDITED.values(), also=GROUPS)
    return tasks


def _predictions(options: Namespace) -> int:
    others = "tasks train eval test columns examples seeds set estimate_only workers timeout rerun"
    _refuse(options, "--predictions, which judges a whole export", *others.split())
    command = shlex.join(["nested-models", "audit", "--predictions", str(options.predictions)])
    _show(judge_predictions(options.predictions, options.out, command))
    return 0


def _refuse(options: Namespace, mode: str, *flags: str) -> None:
    if given := [flag for flag in flags if getattr(options, flag)]:
        raise InputError(f"--{given[0].replace('_', '-')} does not go with {mode}")


def _show(found: Audit) -> None:
    """The answer comes first, and again last, where a long output leaves the reader."""
    if not (found.table and found.counterexamples and found.profile_table):
        return
    terminal.say()
    terminal.say(found.answer)
    for table in filter(
        None, (found.profile_table, found.capacity_table, found.table, found.leaderboard)
    ):
        terminal.show_with_notes(table)
    previous = None
    for task, check, given, expected, got, pattern, right_on in found.counterexamples.rows:
        if task != previous:
            terminal.say()
            terminal.say(previous := task)
        terminal.say(f"  {check}: {pattern}")
        terminal.say(f"    {given}  ->  expected {expected}, got {got}")
        if right_on:
            terminal.say(f"    {right_on}  ->  right")
    page, findings, *pictures = found.files
    pictures = [file for file in pictures if file.suffix == ".png"]
    beside = f", with {counted(len(pictures), 'picture')} beside it" if pictures else ""
    for line in ("", found.answer, "", f"wrote {page}{beside}", f"wrote {findings}"):
        terminal.say(line)


def tune_command(options: Namespace) -> int:
    """A failed candidate is part of a search, so the status is 0 if any other has a score."""
    check_splits(options)
    model = catalogue.one_model(options.model, "a search")
    if not (tasks := catalogue.find("task", options.tasks or ()) or file_task(options)):
        raise InputError("give --tasks, or --train and --test; `list` shows the tasks")
    settings = _one_value_each(sweep_of(options, [model], tasks), "a search", "--search tries")
    search = _search(options.search)

    data = as_given(options, "tasks", *FILE_FLAGS)
    words = ["nested-models", "tune", options.model, *data]
    words += [word for key, values in search.items() for word in ("--search", f"{key}={values}")]
    words += as_given(options, "budget", "validation", "seeds", "metric")
    found = tune(
        model,
        tasks,
        search,
        options.budget,
        options.out,
        validation=options.validation,
        metric=options.metric,
        seeds=options.seeds,
        settings=settings,
        workers=options.workers,
        timeout=options.timeout,
        observer=ProgressDisplay(f"tuning {model.name}"),
        command=repeating(words, options, [model]),
    )
    if found.failures:
        terminal.warn(
            f"{counted(len(found.failures), 'trial')} failed, and their candidates count as the "
            f"worst. Tracebacks are in {found.failures[0].file.parent}"
        )
    rows = [(key, search[key], str(value)) for key, value in found.best.items()]
    title = f"Best settings, with a validation score of {found.score:.3f}"
    terminal.show_table(title, ("key", "searched", "best"), rows)
    for line in (found.method, "", *(f"wrote {file}" for file in found.files), ""):
        terminal.say(line)

    words = ["nested-models", "run", "--models", options.model, *data]
    words += ["--seeds", str(_REPORTED_SEEDS)]
    words += ["--out", options.out] if options.out != "runs" else []
    chosen = [f"{key}={value}" for key, value in found.best.items()]
    terminal.say("To train with these settings and score the test set:")
    terminal.say(repeating(words, Namespace(set=[*options.set, *chosen]), [model]))
    return 0


def _search(assignments: list[str]) -> dict[str, str]:
    search = {}
    for assignment in assignments:
        key, equals, values = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--search {assignment}: write KEY=LOW..HIGH[:log] or KEY=A,B")
        if (key := re.sub(r"^model\.inner\.", "model.", key)) in search:
            raise InputError(f"--search {key} is given twice")
        search[key] = values
    return search
