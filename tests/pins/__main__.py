"""Pins what has no pin yet. It refuses to pin other values under an id that has one.

python -m tests.pins {audits,curves,data,defaults} [CASE ...]
"""

import json
import os
import sys
from argparse import ArgumentParser

from tests.pins import audits, curves, data, defaults, record
from tests.settings import test_identity

KINDS = {"audits": audits, "curves": curves, "data": data, "defaults": defaults}

parser = ArgumentParser(description=__doc__)
parser.add_argument("kind", choices=KINDS)
parser.add_argument("cases", nargs="*", help="all of them by default")
arguments = parser.parse_args()
kind = KINDS[arguments.kind]
if unknown := set(arguments.cases) - set(kind.CASES):
    parser.error(f"unknown case {min(unknown)!r}")

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
on_jax = os.environ["KERAS_BACKEND"] == "jax"
for case in arguments.cases or (curves.ON_JAX if on_jax and kind is curves else kind.CASES):
    try:
        record.add(kind.FILE, kind.pin(case))
    except AssertionError as refusal:
        sys.exit(str(refusal))

if kind is defaults and not arguments.cases and not on_jax:
    current = test_identity.current()
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in current.items())
    test_identity.PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
