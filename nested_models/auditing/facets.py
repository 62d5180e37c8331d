"""The facets of an input, by which answers are grouped into cells, and how to name a cell."""

import re
from collections.abc import Callable, Sequence
from typing import Any

Facets = dict[str, Any]
"""Such as `{"length": 7, "position": 3}`. A facet that does not apply is left out."""


def _from_end(number: int) -> str:
    return "the last position" if number == 1 else f"position {number} from the end"


_PHRASES: dict[str, Callable[[Any], str]] = {
    "answer": "where the answer is {}".format,
    "marker": "after {}".format,
    "kind": "with {}".format,
    "gap": "with lengths {} apart".format,
    "longer": "with the {} sequence longer".format,
    "same": "with the same {}".format,
    "from_end": lambda number: f"in {_from_end(number)}",
    "position": "in position {}".format,
    "distance": "at distance {}".format,
    "start": "starting in position {}".format,
    "end_from_end": lambda number: f"ending in {_from_end(number)}",
    "end": "ending in position {}".format,
    "length": "at length {}".format,
    "alike": "with the same {}".format,
    "vocabulary": "with {}".format,
    "decider": "where {} decides".format,
    "repeats": lambda n: "with no repeats" if n == 1 else f"with a symbol {n} times",
    "distinct": lambda n: "with one symbol throughout" if n == 1 else f"with {n} different symbols",
    "run": "with {} equal tokens in a row".format,
    "shape": "with {}".format,
    "spelling": "between symbols whose names {} alike".format,
    "stored": "with the asked role in slot {}".format,
    "order": "with the roles given in the order {}".format,
    "pattern": "with fillers in the pattern {}".format,
    "novel": "with something new in role {}".format,
    "deciding_symbol": "on the symbol {}".format,
    "other_symbol": "against the symbol {}".format,
    "first_symbol": "with {} first".format,
    "last_symbol": "with {} last".format,
    "filler": "with {}".format,
    "holds": "with {} in the input".format,
}
"""Of two facets that explain errors equally well, the earlier one names the cell."""

PLOTTED = {
    "length": "Length",
    "position": "Deciding position",
    "from_end": "From the end",
    "distance": "Distance",
    "repeats": "Most repeats",
    "marker": "Marker",
    "stored": "Slot asked for",
    "pattern": "Repeated fillers",
    "novel": "Role with something new",
}
"""The facets of the page's picture, with their titles."""


def rank(facet: str) -> tuple[int, str]:
    """A facet such as `filler 2` counts as `filler`."""
    return list(_PHRASES).index(facet.split()[0]), facet


def phrase(facets: Sequence[str], cells: Sequence[Sequence[Any]]) -> str:
    """As "in the last position at length 3". Each of the merged cells has a value a facet."""
    parts = [
        " ".join(_PHRASES[f.split()[0]](v) for f, v in zip(facets, values, strict=True))
        for values in cells
    ]
    return ", or ".join(parts if len(parts) <= 3 else [parts[0], "…", parts[-1]])


def title(phrase: str) -> str:
    """The phrase as a name: "last position at length 3"."""
    return re.sub(r"^(in|at|with|on|where) (the )?", "", phrase) or "all inputs"
