"""A file of examples, in the format that its contents show. Its extension does not matter."""

import re
from itertools import islice

from nested_models.errors import InputError
from nested_models.settings import InputFile
from nested_models.tasks.base import Kind
from nested_models.tasks.files.columns import no_header, positions
from nested_models.tasks.files.examples import ExampleFile
from nested_models.tasks.files.objects import is_array, is_json, read_json
from nested_models.tasks.files.parallel import ParallelFiles, read_parallel
from nested_models.tasks.files.rows import MAX_TITLE_ROWS, Row
from nested_models.tasks.files.tables import read_cogs, read_table
from nested_models.tasks.files.text import Text, check_count, read_text

_IN, _OUT = re.compile(r'"?IN:', re.IGNORECASE), re.compile(r"\sOUT:", re.IGNORECASE)


def read_examples(file: InputFile, columns: str | None) -> ExampleFile:
    text = read_text(file.unchanged())
    if not (examples := recognise(file, text, columns)):
        raise no_header(text, columns)
    return examples


def recognise(file: InputFile, text: Text, columns: str | None) -> ExampleFile | None:
    """The examples of a file whose text is at hand; None if it is in no format for examples."""
    if not text.content or text.content.isspace():
        raise InputError(f"{text.path}: the file is empty")
    if isinstance(file, ParallelFiles):
        return read_parallel(text, read_text(file.targets.unchanged()))
    if is_json(text):
        return _read_objects(text, columns)
    return read_table(text, columns) or (None if columns else _read_scan(text) or read_cogs(text))


def _read_objects(text: Text, columns: str | None) -> ExampleFile:
    records, target_keys = [], set()
    kind: Kind | None = None
    for line, value in read_json(text):
        if not isinstance(value, dict):
            raise text.error(line, "not a JSON object with the keys 'input' and 'target'")
        keys = list(value)
        chosen = {part: keys[at] for part, at in positions(text, Row(line, keys), columns).items()}
        fields = {**value, "pair": None, **{part: value[key] for part, key in chosen.items()}}
        lengths = {p: len(fields[p]) for p in ("input", "target") if isinstance(fields[p], list)}
        # Whoever writes an input as a list would write a sequence as one, too.
        stated: Kind = "sequence" if "target" in lengths else "classification"
        if lengths and fields["target"] is not None and stated != (kind := kind or stated):
            raise text.error(line, "targets must be all lists, or all class names")
        target_keys.add(chosen["target"])
        records.append((line, fields))
    file = ExampleFile(text, "JSON array" if is_array(text) else "JSON Lines", records, kind)
    file.labelled = "label" in target_keys
    if len(records) == 1 and lengths.get("input", 0) == lengths.get("target", 0) > 1:
        hint = "if its lists are columns, write an object for each row"
        file.warnings.append(f"{text.path}: read as one example; {hint}")
    return file


def _read_scan(text: Text) -> ExampleFile | None:
    """Lines of `IN: … OUT: …`, if the file has them. What stands above the first is a title."""
    if not any(_IN.match(line) for _, line in islice(text.filled(), MAX_TITLE_ROWS)):
        return None
    check_count(text.path, re.finditer("OUT:|out:", text.content))
    records = []
    for number, line in text.filled():
        command, *actions = _OUT.split(line.removesuffix('"' * line.startswith('"')))
        if (start := _IN.match(command)) and len(actions) == 1:
            records.append((number, {"input": command[start.end() :], "target": actions[0]}))
        elif start or actions or records:
            raise text.error(number, "expected a line of the form 'IN: … OUT: …', with one 'OUT:'")
    return ExampleFile(text, "SCAN", records, "sequence")
