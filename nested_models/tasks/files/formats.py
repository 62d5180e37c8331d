"""A file of examples, in the format that its contents show. Its extension does not matter."""

import re
from itertools import islice

from nested_models.errors import InputError
from nested_models.settings import InputFile
from nested_models.tasks.base import Example, Input
from nested_models.tasks.files.jsonl import read_jsonl
from nested_models.tasks.files.parallel import ParallelFiles, read_parallel
from nested_models.tasks.files.rows import MAX_TITLE_ROWS
from nested_models.tasks.files.sheet import Sheet, split_tokens
from nested_models.tasks.files.tables import describe_top, read_cogs, read_table
from nested_models.tasks.files.text import Text, fault, read_text

_IN, _OUT = re.compile(r'"?IN:', re.IGNORECASE), re.compile(r"\sOUT:", re.IGNORECASE)


def read_sheet(file: InputFile) -> Sheet:
    """The examples of a file, or of a pair of files."""
    text = read_text(file.unchanged())
    sheet = recognise(file, text)
    if sheet is None:
        raise no_header(text)
    return sheet


def recognise(file: InputFile, text: Text) -> Sheet | None:
    """The examples of a file whose text is at hand; None if it is in no format for examples."""
    if not any(text.filled()):
        raise InputError(f"{text.path}: the file is empty")
    if isinstance(file, ParallelFiles):
        return read_parallel(text, read_text(file.targets.unchanged()))
    sheet = read_jsonl(text) or read_table(text) or _read_scan(text) or read_cogs(text)
    if sheet and not sheet.found:
        raise InputError(f"{text.path}: there are no examples under the header")
    return sheet


def no_header(text: Text) -> InputError:
    """The error for a file in no format for examples."""
    line, cells = describe_top(text)
    cause = "expected a header that names the columns 'input' and 'target' (or 'label')"
    return fault(text.path, line, f"{cause}, or JSON Lines, SCAN or COGS; found {cells}")


def _read_scan(text: Text) -> Sheet | None:
    """Lines of `IN: … OUT: …`, if the file has them. What stands above the first is a title."""
    if not any(_IN.match(line) for _, line in islice(text.filled(), MAX_TITLE_ROWS)):
        return None
    sheet = Sheet(text.path, "SCAN", "sequence")
    for number, line in text.filled():
        start, middle = _IN.match(line), _OUT.search(line)
        if start and middle:
            command = line[start.end() : middle.start()]
            actions = line[middle.end() :].removesuffix('"' * line.startswith('"'))
            if not actions.strip() or _OUT.search(actions):
                raise fault(text.path, number, "expected one 'OUT:', and tokens after it")
            sheet.add(number, Example(Input(split_tokens(command)), split_tokens(actions)))
        elif start or middle or sheet.found:
            raise fault(text.path, number, "expected a line of the form 'IN: … OUT: …'")
    return sheet
