"""The cause of an error in a layer, which Keras and TensorFlow bury under headings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from nested_models.errors import InputError

_HEADING = re.compile(r"Exception encountered when calling (.+?)\.?\n")
_BOLD = re.compile(r"\x1b\[1m((?:(?!\x1b\[1m).)*?)\x1b\[0m", re.DOTALL)
_NODE = re.compile(r"\{\{function_node .*?\}\}")
_LONGEST = 600


def cause(error: Exception) -> str:
    """One line: the innermost layer that Keras names, and the error itself."""
    text = str(error)
    layers, messages = _HEADING.findall(text), _BOLD.findall(text)
    message = " ".join(_NODE.sub("", messages[-1] if messages else text).split())
    if len(message) > _LONGEST:
        message = f"{message[: _LONGEST // 2]} … {message[-_LONGEST // 2 :]}"
    return f"{type(error).__name__}{f' in {layers[-1]}' if layers else ''}: {message}"


@contextmanager
def explained(is_custom: bool = True) -> Iterator[None]:
    """An error in a user's network becomes an `InputError` that gives its cause."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or not is_custom:
            raise
        raise InputError(f"the network raised {cause(error)}") from error
