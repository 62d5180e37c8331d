"""The examples of one file, and the choice between classes and sequences."""

from collections.abc import Sequence
from reprlib import repr as brief

from nested_models.errors import InputError
from nested_models.tasks.base import MAX_LENGTH, Example, Input, Kind
from nested_models.tasks.files.records import ExampleRecord, Records, as_answer, validate
from nested_models.tasks.files.text import Text

_FEW_CLASSES = 20
_WORDS_IN_A_CLASS = 4


class ExampleFile:
    """Examples as a file gives them, with their lines. A target is text until its kind is known."""

    def __init__(self, text: Text, form: str, records: Records, kind: Kind | None = None) -> None:
        """`form` is the format in words, and `kind` is what it says of the targets, if anything."""
        self.path, self.form, self.kind = text.path, form, kind
        self.labelled = False
        self.warnings: list[str] = []
        self.lines = [line for line, _ in records]
        self.found: list[Example] = []
        self.markers: dict[str, None] = {}
        if not records:
            raise InputError(f"{text.path}: there are no examples under the header")
        for line, r in validate(ExampleRecord, text, records):
            if not r.input or r.pair == () or r.target == "":
                part = "input" if not r.input else "pair" if r.pair == () else "target"
                raise text.error(line, f"the {part} is empty")
            if max(len(r.input), len(r.pair or ()), len(as_answer(r.target))) > MAX_LENGTH:
                raise text.error(line, f"more tokens than the limit of {MAX_LENGTH:,}")
            if self.found and bool(r.pair) != bool(self.found[0].input.pair):
                cause = f"either every example has a pair or none has; compare line {self.lines[0]}"
                raise text.error(line, cause)
            given = Input(r.input, r.pair)
            self.found.append(Example(given, r.target, r.withheld, r.opposite, r.seen, r.length))
            self.markers |= dict.fromkeys(r.markers)

    def examples(self, kind: Kind) -> list[Example]:
        return [example._replace(target=as_answer(example.target, kind)) for example in self.found]

    def overlap(self, earlier: "ExampleFile") -> list[str]:
        """A warning that says how many inputs are in another file too, if any are."""
        known = {example.input for example in earlier.found}
        lines = [line for line, e in zip(self.lines, self.found, strict=True) if e.input in known]
        share = f"{len(lines):,} of {len(self.found):,} inputs ({len(lines) / len(self.found):.1%})"
        start = f"{self.path}: {share} overlap with {earlier.path}"
        return [f"{start}, the first on line {line}" for line in lines[:1]]


def choose_kind(files: Sequence[ExampleFile]) -> tuple[Kind, list[str]]:
    """Whether these files hold classes or sequences, with a warning if that is a guess."""
    if stated := [file.kind for file in files if file.kind]:
        return stated[0], []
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
    return "sequence", [f"{start} a sequence; if wrong, set task.kind=classification"] * labelled
