"""A task's examples, written as JSON Lines."""

import json
from pathlib import Path
from typing import Any

from nested_models.errors import InputError
from nested_models.tasks.base import Data, Example


def example_to_json(example: Example) -> dict[str, Any]:
    """Every field of an example that is set, as `data` writes it."""
    fields = example._asdict()
    tokens, pair = fields.pop("input")
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in {"input": tokens, "pair": pair, **fields}.items()
        if value is not None
    }


def write_data(data: Data, folder: Path) -> dict[str, Path]:
    """Write each split to `folder` as JSON Lines, and return the files by split."""
    markers = {"markers": data.schema.markers} if data.schema.markers else {}
    paths = {split: folder / f"{split}.jsonl" for split in data.splits}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for split, path in paths.items():
            partial = path.with_suffix(".partial")
            with partial.open("w", encoding="ascii", newline="\n") as file:
                for example in data.splits[split]:
                    print(json.dumps(example_to_json(example) | markers), file=file)
            partial.replace(path)
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}") from None
    return paths
