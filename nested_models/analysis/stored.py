"""Where the frame of scores comes from: a store, the published results, or a user's own rows."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from warnings import warn

import pandas as pd

from nested_models.analysis import frame
from nested_models.analysis.published import Choice, published_beside
from nested_models.errors import InputError
from nested_models.models import MODELS
from nested_models.runs import history
from nested_models.runs.saved import SavedExperiment, saved_names
from nested_models.runs.store import Store
from nested_models.runs.trial import Result, Trial
from nested_models.tasks import TASKS

_NO_STORE = "the scores came without their store, so its chance levels and notes are missing"


def scores_of(
    results: Sequence[Result],
    planned: Sequence[Trial] = (),
    note: str = "",
    with_published: Choice = False,
) -> pd.DataFrame:
    """The frame of an experiment's finished trials, with the notes that its captions need."""
    done = {_address(result.trial): result for result in results}
    published, source = published_beside([trial for trial, _ in done.values()], with_published)
    # Extra seeds do not make up for planned ones that are missing.
    finished = sum(_address(trial) in done for trial in planned)
    progress = f"Unfinished: {finished:,} of the {len(planned):,} planned trials have run"
    notes = [progress * (finished < len(planned)), frame.without_folders(note, results[0].trial)]
    return frame.to_frame([*done.values(), *published], planned, [*notes, source])


def load(out: str | Path, experiment: str | None, with_published: Choice = False) -> pd.DataFrame:
    """One experiment as it last ran, or every trial with a test score but those of audits."""
    store = Store(out).require()
    if experiment is None:
        results, planned, note = _whole(store), [], ""
    else:
        saved = SavedExperiment.load(store, experiment, warn)
        planned, note = saved.trials, saved.experiment.note
        results = [Result(trial, record) for trial in planned if (record := store.record(trial.id))]
    if not results:
        raise InputError(f"{store.root}: no trial of {experiment or 'any run'} is finished")
    return scores_of(results, planned, note, with_published)


def for_user(out: str | Path, experiment: str | None, with_published: Choice) -> pd.DataFrame:
    """The columns of `results.csv`, with numbers as numbers. `attrs` name the store."""
    scores = frame.without_context(load(out, experiment, with_published))
    scores = scores.astype(dict.fromkeys(scores.select_dtypes("category"), str))
    for key in scores.columns[len(frame.REQUIRED) :]:
        scores[key] = scores[key].mask(scores[key] == "")
        given = scores[key].mask(scores[key] == "None")  # A default that depends on the task.
        with suppress(ValueError):
            scores[key] = scores[key] if key.endswith(".identity") else given.astype(float)
    root = str(Store(out).root.absolute())
    scores.attrs = {"out": root, "experiment": experiment, "with_published": with_published}
    return scores


def from_user(given: pd.DataFrame, keep: str = "") -> pd.DataFrame:
    """Some rows of what `for_user` returned, with their context.

    Labels leave out the settings that no longer vary among these rows, other than `keep`.
    """
    if not isinstance(given, pd.DataFrame):
        raise InputError(f"scores must be a DataFrame from results(), not {type(given).__name__}")
    if missing := [column for column in frame.REQUIRED if column not in given]:
        raise InputError(f"the scores have no column {missing[0]!r}; results() gives it")
    if given["value"].isna().all():
        raise InputError("the scores have no rows")
    scores = given.filter(regex=rf"^({'|'.join(frame.COLUMNS)})$|^(model|task)\.").copy()
    for key in scores.columns.drop(["seed", "value"]):
        scores[key] = ["" if pd.isna(v) else frame.setting_text(v) for v in scores[key].tolist()]
    for key in [column for column in scores if "." in column and column != keep]:
        if scores.groupby(key.partition(".")[0])[key].nunique().max() == 1:
            del scores[key]
    keys = ["model", "task", "trial", "split"]
    bare = scores[keys].drop_duplicates()
    context = bare.assign(
        model_settings=[MODELS.get(name) for name in bare["model"]],
        task_settings=[TASKS.get(name) for name in bare["task"]],
        chance=float("nan"),
        examples=0,
        test_set=bare["trial"],
        outer="",
        caveats=[(_NO_STORE,)] * len(bare),
    )
    notes = ()
    if out := given.attrs.get("out"):
        known = load(out, given.attrs["experiment"], given.attrs["with_published"])
        context = pd.concat([known[context.columns], context]).drop_duplicates(keys)
        notes = known["notes"].iloc[0]
    return scores.merge(context, how="left", on=keys).assign(notes=[notes] * len(scores))


def _address(trial: Trial) -> tuple[str, str, str]:
    """An experiment may have one trial under two names."""
    return trial.model.name, trial.task.name, trial.id


def _whole(store: Store) -> list[Result]:
    """The current trials, under the names that experiments give them or else that they ran with."""
    records = {r.id: r for r in store.records(warn) if "test" in r.scores and not r.suite}
    trials: dict[tuple[str, ...], Trial] = {}
    notes = defaultdict(list)
    for name in saved_names(store):
        saved = SavedExperiment.load(store, name)
        for trial in (trial for trial in saved.trials if trial.id in records):
            trials[_address(trial)] = trial
            notes[_address(trial)].append(saved.experiment.note)
    others = [records[key] for key in records.keys() - {trial.id for trial in trials.values()}]
    others.sort(key=lambda record: (record.address.rpartition("/")[0], record.seed, record.id))
    named = [*trials.values(), *map(history.trial_of, others)]

    results = {}
    for trial, record in history.current([Result(t, records[t.id]) for t in named], store, warn):
        outdated = "trained by an earlier version of the code" * history.is_outdated(record)
        caveats = [*record.notes, *filter(None, [*notes[_address(trial)], outdated])]
        # A model without Keras gives the same trial under every backend, so one of them is kept.
        files = tuple(own.checksum for own in trial.files)
        key = trial.model, trial.task, trial.seed, files, frame.backend_of(trial, record)
        results[key] = Result(trial, record.model_copy(update={"notes": caveats}))
    return list(results.values())
