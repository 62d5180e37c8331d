"""Which file or two files a user's text names, and sources and targets read line for line."""

import os.path
import re
from pathlib import Path

from nested_models.errors import InputError
from nested_models.settings import InputFile
from nested_models.tasks.files.examples import ExampleFile
from nested_models.tasks.files.text import Text, check_count, check_size

_SOURCE = re.compile(r"(?<![a-z0-9])(src|source)(?![a-z0-9])", re.IGNORECASE)
_TARGETS = {"src": ("tgt", "trg"), "source": ("target",)}
_exists = os.path.isfile  # Unlike `Path.is_file`, it is false for a name that is too long.


class ParallelFiles(InputFile):
    """A file of sources, with its file of targets. The contents of both decide a result."""

    targets: InputFile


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


def read_parallel(sources: Text, targets: Text) -> ExampleFile:
    """Pair the lines of two files. Blank lines are skipped where that cannot shift the pairs."""
    for text in (sources, targets):
        check_count(text.path, re.finditer(r"\S.*", text.content))
    left, right = dict(sources.filled()), dict(targets.filled())
    both_have_gaps = all(len(side) < max(side, default=0) for side in (left, right))
    if len(left) != len(right) or (both_have_gaps and left.keys() != right.keys()):
        line = min(left.keys() ^ right.keys())
        has, lacks = (sources, targets) if line in left else (targets, sources)
        counts = f"{len(left):,} sources, {len(right):,} targets"
        raise has.error(line, f"no line to match it in {lacks.path} ({counts})")
    pairs = zip(left, right.values(), strict=True)
    records = [(line, {"input": left[line], "target": target}) for line, target in pairs]
    return ExampleFile(sources, f"sources, with targets in {targets.path}", records)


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
