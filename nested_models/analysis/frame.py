"""The one frame of scores: a row for each trial, split and metric.

Its first columns are those of `results.csv`. The `CONTEXT` columns follow, with what captions and
intervals need to know about each row's trial.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from nested_models.runs.record import Record
from nested_models.runs.trial import Result, Trial
from nested_models.settings import InputFile, Named, digest

SHORT_NAMES = {"task.mix": "mix", "task.shared": "shared", "model.size": "size"}
"""The settings that always have a column, and its name."""
REQUIRED = ("model", "task", "seed", "split", "metric", "value", "trial")
COLUMNS = (*REQUIRED, *SHORT_NAMES.values())
CONTEXT = (
    "model_settings",  # The model itself, and the task.
    "task_settings",
    "chance",  # The accuracy of guessing.
    "examples",  # How many the split held, or 0 if that is not known.
    "test_set",  # What tells its test examples from those of other seeds.
    "outer",  # The checksum of a nested model's outer part.
    "caveats",  # The trial's warnings about its data and its model.
    "notes",  # What every caption must say, which is the same in all rows.
)

_FORMULA = re.compile(r"\s*[=+\-@']|[\t\r]")
_NUMBER = re.compile(r"-\d+(\.\d+)?(e[+-]\d+)?")
_FOLDERS = re.compile(r"""(?<![^\s(=,'"])(?:/(?:[^\s/]+/)+|[A-Za-z]:\\(?:[^\s\\]+\\)*)(?=\w)""")
"""The folders at the start of an absolute path."""


def to_frame(
    results: Sequence[Result], planned: Sequence[Trial] = (), notes: Iterable[str] = ()
) -> pd.DataFrame:
    """Every score, with the settings that tell its trial from others of the same names.

    A setting that varies among the `planned` trials has a column even before it varies in the
    results, so that an unfinished sweep says which of its points are done.
    """
    trials = [*(trial for trial, _ in results), *planned]
    models = _columns("model", [trial.model for trial in trials])
    tasks = _columns("task", [trial.task for trial in trials])
    texts = [
        models[id(trial.model)] | tasks[id(trial.task)] | {"trial": trial.id}
        for trial, _ in results
    ]
    if len({*(backends := [backend_of(*result) for result in results])} - {""}) > 1:
        texts = [own | {"model.backend": name} for own, name in zip(texts, backends, strict=True)]
    varying = sorted({key for own in texts for key in own} - {*COLUMNS})
    keys = ["model", "task", "trial", *SHORT_NAMES.values(), *varying]
    names = {key: pd.Categorical([own.get(key, "") for own in texts]) for key in keys}
    notes = tuple(filter(None, notes))
    context = pd.DataFrame(
        {
            "seed": trial.seed,
            "model_settings": trial.model,
            "task_settings": trial.task,
            "chance": record.chance,
            "test_set": examples_key(trial, record),
            "outer": str(record.facts.get("outer_checksum", "")),
            "caveats": tuple(without_folders(note, trial) for note in record.caveats),
            "notes": notes,
        }
        for trial, record in results
    )
    scores = pd.DataFrame(
        [
            (row, split, metric, float(value), record.examples.get(split, 0))
            for row, (_, record) in enumerate(results)
            for split, own in record.scores.items()
            for metric, value in own.items()
        ],
        columns=["row", "split", "metric", "value", "examples"],
    )
    return scores.join(pd.DataFrame(names).join(context), on="row")[[*COLUMNS, *varying, *CONTEXT]]


def backend_of(trial: Trial, record: Record) -> str:
    """The Keras backend that a trial ran on, or nothing if it used no Keras.

    The record must agree, because a stored model of a user's is rebuilt without its own class.
    """
    return trial.backend if trial.model.uses_keras and "keras" in record.versions else ""


def examples_key(trial: Trial, record: Record) -> str:
    """Equal for seeds that share test examples. A file's are shared, even if seeds vary them."""
    reads_files = any(isinstance(value, InputFile) for value in trial.task.flat().values())
    return "files" if reads_files else record.test_checksum or trial.id


def without_folders(text: str, trial: Trial) -> str:
    """A caption goes into a paper, so a file keeps only what tells it from the trial's others."""
    if "/" not in text and "\\" not in text:
        return text
    for part in (trial.task, trial.model):
        folders = [file.path.parent for file in part.flat().values() if isinstance(file, InputFile)]
        if folders:
            with suppress(ValueError):  # They may be on two drives.
                shared = re.escape(os.path.commonpath(folders) + os.sep)
                text = re.sub(rf"(?<!\w){shared}", "", text)
    return _FOLDERS.sub("", text)


def to_csv(frame: pd.DataFrame) -> str:
    """The frame as CSV. Text that a spreadsheet would run as a formula starts with `'`."""
    texts = frame.select_dtypes(exclude="number").columns
    safe = {column: frame[column].astype("category").map(_escape_formula) for column in texts}
    # The writer quotes a carriage return only if lines end with one.
    returns = any("\r" in text for column in safe.values() for text in column.unique())
    return frame.assign(**safe).to_csv(index=False, lineterminator="\r\n" if returns else "\n")


def without_context(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns of `results.csv`."""
    return frame.drop(columns=list(CONTEXT))


def setting_texts(role: str, part: Named) -> dict[str, str]:
    """All settings of a model or task, by dotted key."""
    return {f"{role}.{key}": setting_text(value) for key, value in part.flat().items()}


def setting_text(value: Any) -> str:
    """A setting's value, much as one would type it."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(setting_text, value))}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return printable(str(getattr(value, "__qualname__", value)))


def printable(text: str) -> str:
    """pandas cannot hold the name of a file that is not valid UTF-8, so such bytes are escaped."""
    return text.encode(errors="backslashreplace").decode()


def encoded(texts: Mapping[str, str]) -> dict[str, bytes]:
    """The contents of text files, by name."""
    return {name: printable(text).encode() for name, text in texts.items()}


def _columns(role: str, parts: Sequence[Named]) -> dict[int, dict[str, str]]:
    """By the `id` of each model or task: its name, and the settings that vary under one name."""
    distinct = {id(part): part for part in parts}
    flat = {at: {role: printable(p.name)} | setting_texts(role, p) for at, p in distinct.items()}
    last = {own[role]: own for own in flat.values()}
    shown = {key for own in flat.values() for key, _ in own.items() ^ last[own[role]].items()}
    rows: dict[int, dict[str, str]] = {at: {} for at in flat}
    for at, own in flat.items():
        for key, text in own.items():
            if key == role or key in shown or (key in SHORT_NAMES and text != "None"):
                rows[at][SHORT_NAMES.get(key, key)] = text
    # Two classes, or two files of one name, can differ though their settings read alike.
    variants = {(frozenset(rows[at].items()), digest(part)) for at, part in distinct.items()}
    alike = {dict(row)[role] for row, count in Counter(r for r, _ in variants).items() if count > 1}
    for at in (at for at, row in rows.items() if row[role] in alike):
        rows[at][f"{role}.identity"] = digest(distinct[at])
    return rows


def _escape_formula(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
