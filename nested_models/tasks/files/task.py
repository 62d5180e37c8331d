"""A task whose examples come from a user's files."""

import os.path
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from reprlib import repr as brief
from typing import Any, NamedTuple

import numpy as np
from pydantic import field_validator

from nested_models.errors import InputError, listed, unknown
from nested_models.settings import InputFile
from nested_models.tasks.base import UNDECLARED, Data, Schema, Task, Undeclared
from nested_models.tasks.examples import Answer, Example, Kind, Tokens, as_answer, folded
from nested_models.tasks.files.documents import check_size, read_document
from nested_models.tasks.files.examples import ExampleFile, parse_columns, read_file, read_parallel
from nested_models.tasks.questions import Auditable
from nested_models.tasks.renaming import ExampleQuestions

_SOURCE = re.compile(r"(?<![a-z0-9])(src|source)(?![a-z0-9])", re.IGNORECASE)
_TARGETS = {"src": ("tgt", "trg"), "source": ("target",)}
_FEW_CLASSES = 20
_WORDS_IN_A_CLASS = 4
_exists = os.path.isfile  # Unlike `Path.is_file`, it is false for a name that is too long.


class ParallelFiles(InputFile):
    """A file of sources, with its file of targets. The contents of both decide a result."""

    targets: InputFile


class FileTask(Auditable):
    """Classification or sequence examples from tables, JSON, SCAN, COGS or parallel files.

        FileTask(train="train.csv", test="test.csv")
        FileTask(train="train.en,train.de", test="test.en,test.de")

    Every seed gets the same examples, in the order of the files.
    """

    name: str = "custom"
    train: InputFile
    test: InputFile
    eval: InputFile | None = None
    kind: Kind | None = None
    """Whether a target is a class name or a sequence of tokens. Read off the files if not set."""
    markers: Tokens = UNDECLARED
    """Tokens with a fixed meaning, such as `Copy`, or `none`. Files from `data` name their own."""
    variables: Tokens | None = None
    """Instead of `markers`: the tokens that are interchangeable. All others are markers."""
    columns: str | None = None
    """Which columns to read, by name or by number from 1, as `input=lemma,target=2`."""

    @field_validator("train", "test", "eval", mode="before")
    @classmethod
    def _locate(cls, value: Any) -> Any:
        return locate(value) if isinstance(value, str | Path) else value

    @field_validator("markers", "variables", mode="wrap")
    @classmethod
    def _split(cls, value: Any, validate: Callable[[Any], Tokens]) -> Tokens:
        if isinstance(value, str):
            value = () if value in ("none", "None") else value.split()
        return value if isinstance(value, Undeclared) else validate(value)

    @field_validator("columns")
    @classmethod
    def _spell_one_way(cls, value: str | None) -> str | None:
        return None if value is None else ",".join(map("=".join, parse_columns(value).items()))

    def generate(self, rng: np.random.Generator) -> Data:
        given = {"train": self.train, "eval": self.eval, "test": self.test}
        files = {split: read_examples(file, self.columns) for split, file in given.items() if file}
        every = list(files.values())
        if len(shapes := {bool(file.found[0].input.pair): file.path for file in every}) > 1:
            raise InputError(f"the inputs of {shapes[True]} are pairs, unlike {shapes[False]}")
        targets = read_targets(every, self.kind)
        splits = dict(zip(files, targets.examples, strict=True))
        warnings = targets.warnings + [warning for file in every for warning in file.warnings]
        for later, earlier in (("test", "train"), ("eval", "train"), ("test", "eval")):
            if later in files and earlier in files:
                warnings += files[later].overlap(files[earlier])
        if (scorer := files["test"].scored_by) and type(self).score is Task.score:
            warnings.append(f"{self.test} gets the usual scores, and not those of {scorer!r}")
        warnings += _unseen_in_training(splits["train"], splits["test"])
        data = Data.of(**splits, warnings=warnings, markers=self._markers(every))
        if self.variables is not None:
            data = replace(data, schema=self._with_variables(data.schema))
        return replace(data, schema=_without_test_targets(data))

    def questions(self, seed: str) -> ExampleQuestions:
        data = self.data(0)
        if isinstance(data.schema.markers, Undeclared):
            raise InputError(
                f"{self.train}: an audit renames variables, so say which tokens they are, as in "
                '--set "task.variables=ann bob cy", or which are not, as in --set '
                '"task.markers=copy flip" or --set task.markers=none'
            )
        return ExampleQuestions(data, str(self.train))

    def _with_variables(self, schema: Schema) -> Schema:
        variables = set(self.variables or ())
        if self.markers or not variables:
            raise InputError("give either task.markers or task.variables, with at least one token")
        if missing := variables - set(schema.tokens):
            raise unknown("variable", min(missing), schema.tokens)
        markers = tuple(token for token in schema.tokens if token not in variables)
        return replace(schema, markers=markers, symbols=tuple(sorted(variables)))

    def _markers(self, files: Sequence[ExampleFile]) -> Tokens:
        stated = [marker for file in files for marker in file.markers]
        if self.markers:
            known = {*stated, *(t for file in files for e in file.found for t in e.input.tokens)}
            if missing := set(self.markers) - known:
                raise unknown("marker", min(missing), sorted(known))
        return tuple(dict.fromkeys(self.markers or stated)) or self.markers


def _without_test_targets(data: Data) -> Schema:
    """A model may know the inputs of the test set, but of its targets only the greatest length."""
    taught = Schema.of([*data.train, *data.eval], markers=data.schema.markers)
    known = {*taught.symbols, *(t for e in data.test for t in e.input.all_tokens)}
    symbols = tuple(symbol for symbol in data.schema.symbols if symbol in known)
    return replace(
        data.schema,
        symbols=symbols,
        classes=taught.classes,
        targets_in_input=taught.targets_in_input,
        fixed_positions=taught.fixed_positions,
    )


def _unseen_in_training(train: Sequence[Example], test: Sequence[Example]) -> Iterator[str]:
    """Warn of test targets that training lacks: often a misspelt label, or the wrong file."""
    if isinstance(test[0].target, str):
        if new := {e.target for e in test} - {e.target for e in train}:
            yield (
                f"{len(new):,} of the test set's classes, such as {min(new)!r}, are not in "
                "the training set; if targets are tokens and not classes, set task.kind=sequence"
            )
        return
    taught, asked = ({token for e in split for token in e.target} for split in (train, test))
    given = {token for e in test for token in e.input.all_tokens}
    if taught.isdisjoint(asked) and not asked <= given:
        yield (
            f"the test set's targets, such as {min(asked)!r}, share no token with the training "
            "set's; check that the files belong to one task"
        )


def locate(given: str | Path) -> InputFile:
    """What a user means by `data.csv`, `SOURCE,TARGET`, or `train.src` beside `train.tgt`."""
    name = str(given)
    # A folder's name may hold commas too, so try each.
    cuts = [(Path(name[: m.start()]), Path(name[m.end() :])) for m in re.finditer(", *", name)]
    pairs = [(source, target) for source, target in cuts if _exists(source) and not _exists(name)]
    source, target = pairs[0] if pairs else (Path(name), None)
    file = InputFile.at(check_size(source))
    target = target or _partner(source)
    return ParallelFiles(**dict(file), targets=InputFile.at(check_size(target))) if target else file


def _partner(source: Path) -> Path | None:
    """The file beside this one whose name has `tgt` for `src`, or `target` for `source`."""
    candidates = [
        source.with_name(source.name[: word.start()] + case(other) + source.name[word.end() :])
        for word in _SOURCE.finditer(source.name)
        for other in _TARGETS[word[0].lower()]
        for case in (str.lower, str.upper, str.title)
    ]
    partner = next(filter(_exists, candidates), None)
    if partner is None and _SOURCE.fullmatch(source.suffix[1:]):
        wanted = source.with_suffix("." + _TARGETS[source.suffix[1:].lower()][0])
        raise InputError(f"{source}: there is no {wanted.name} beside it; name both: SOURCE,TARGET")
    return partner


def read_examples(file: InputFile, columns: str | None) -> ExampleFile:
    doc = read_document(file.unchanged())
    if isinstance(file, ParallelFiles):
        return read_parallel(doc, read_document(file.targets.unchanged()))
    return read_file(doc, columns)


class Targets(NamedTuple):
    """How the targets of some files are read."""

    examples: list[list[Example]]
    """The examples of each file."""
    spellings: dict[Answer, Answer]
    """The usual spelling of each class that some examples write otherwise."""
    warnings: list[str]


def read_targets(files: Sequence[ExampleFile], kind: Kind | None = None) -> Targets:
    """The targets as classes or as sequences. Of several files, the last is the test set."""
    stated = {file.kind: file.path for file in files if file.kind}
    if len(stated) > 1 and not kind:
        raise InputError(
            f"{stated['classification']} holds class names, but {stated['sequence']} holds "
            "sequences; set task.kind to read both one way"
        )
    known = kind or next(iter(stated), None)
    kind, guesses = (known, []) if known else _guess_kind(files[:-1] or files)
    splits = [[e._replace(target=as_answer(e.target, kind)) for e in file.found] for file in files]
    usual, merged = _one_spelling(splits, is_stated=bool(known))
    for examples in splits if usual else ():
        examples[:] = (e._replace(target=usual.get(e.target, e.target)) for e in examples)
    return Targets(splits, usual, guesses + merged)


def _guess_kind(files: Sequence[ExampleFile]) -> tuple[Kind, list[str]]:
    """Whether these files hold classes or sequences, with a warning if that is in doubt."""
    examples = {example for file in files for example in file.found}
    targets = {example.target for example in examples}
    if not all(isinstance(target, str) for target in targets):
        return "sequence", []
    if (longest := max(len(as_answer(target)) for target in targets)) == 1:
        return "classification", []
    if all(set(as_answer(example.target)) <= set(example.input.tokens) for example in examples):
        return "sequence", []
    labelled = all(file.labelled for file in files)
    few = len(targets) <= _FEW_CLASSES and longest <= _WORDS_IN_A_CLASS
    recurring = 2 * len(targets) <= len(examples)
    start = next(
        f"{file.path}, line {line}: {brief(example.target)} is read as"
        for file in files
        for line, example in zip(file.lines, file.found, strict=True)
        if " " in example.target
    )
    if labelled + few + recurring >= 2:
        return "classification", [f"{start} one class name; if wrong, set task.kind=sequence"]
    doubt = f"{start} a sequence; if wrong, set task.kind=classification"
    return "sequence", [doubt] if labelled else []


def _one_spelling(
    splits: Sequence[Sequence[Example]], is_stated: bool
) -> tuple[dict[Answer, Answer], list[str]]:
    """For a class written as `Yes` and `yes.`, its commonest spelling in training, and a warning.

    Classes stay apart if the user has stated them as classes, or if case may be what tells them
    apart: they are single letters, words of the input, or too many to be labels.
    """
    if not isinstance(splits[0][0].target, str):
        return {}, []
    counts = [Counter(str(example.target) for example in split) for split in splits]
    usual, odd = dict[str, str](), dict[Answer, Answer]()
    for name, _ in (entry for own in counts for entry in own.most_common()):
        if usual.setdefault(folded(name), name) != name:
            odd[name] = usual[folded(name)]
    if not odd:
        return {}, []
    pairs = listed((f"{name!r} beside {other!r}" for name, other in odd.items()), 3)
    start = f"some classes differ only in letter case or a final full stop: {pairs}"
    are_letters = all(len(name) == 1 and name.isalpha() for name in counts[0])
    are_copied = all(folded(str(e.target)) in map(folded, e.input.tokens) for e in splits[0])
    are_many = len(counts[0]) > max(_FEW_CLASSES, len(splits[0]) / 2)
    if is_stated or are_letters or are_copied or are_many:
        return {}, [f"{start}. They count as different classes; if they are not, spell them alike"]
    hint = "to keep them apart, set task.kind=classification"
    return odd, [f"{start}. Each counts as the commoner spelling; {hint}"]
