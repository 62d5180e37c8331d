"""Whole trials beside the same work written with stock Keras, each on one core."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from queue import SimpleQueue

from nested_models.cli.terminal import say, show_table
from nested_models.models import MODELS, Nested
from nested_models.training.devices import environment, usable_cores


def against_stock(options: Namespace) -> None:
    cases = list(product(options.backends, options.models))
    for backend, name in cases:
        if isinstance(MODELS[name], Nested):
            _pretrain_outer(backend, name, options.out)
    cores: SimpleQueue[int] = SimpleQueue()
    for core in usable_cores()[: options.parallel]:
        cores.put(core)

    def measure(side: str, backend: str, name: str) -> dict[str, float]:
        variables = environment(backend, threads=1)
        if side == "stock":
            del variables["TF_ENABLE_ONEDNN_OPTS"]
        command = [sys.executable, "-m", "benchmarks.one_trial", side, name, str(options.share)]
        core = cores.get()
        pin = ["taskset", "-c", str(core)] if sys.platform == "linux" else []
        ended = subprocess.run(
            [*pin, *command, options.out],
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        cores.put(core)
        if ended.returncode:
            raise RuntimeError(ended.stderr)
        return json.loads(ended.stdout.splitlines()[-1])

    with ThreadPoolExecutor(options.parallel) as pool:
        sides = [
            [pool.submit(measure, side, *case) for side in ("ours", "stock")] for case in cases
        ]
    rows = []
    for (backend, name), futures in zip(cases, sides, strict=True):
        ours, stock = (future.result() for future in futures)
        forms = {"seconds": ".0f", "mb": ".0f", "loss": ".2g", "accuracy": ".3f"}
        both = [f"{ours[key]:{form}} / {stock[key]:{form}}" for key, form in forms.items()]
        rows.append([name, backend, f"{stock['seconds'] / ours['seconds']:.1f}", *both])
    header = ("model", "backend", "times as fast", "seconds", "peak MB", "last loss", "accuracy")
    show_table("A whole trial: ours / stock", header, rows)
    if options.share < 1:
        say(
            f"{options.share:.0%} of the steps, and of the baseline's decoding, were run; the rest "
            "count at the median pace. Loss and accuracy are those after that share."
        )


def _pretrain_outer(backend: str, name: str, store: str) -> None:
    flags = ["--models", name, "--tasks", "sg", "--set", "model.epochs=0", "--out", store]
    command = [sys.executable, "-m", "nested_models", "run", *flags]
    variables = os.environ | {"KERAS_BACKEND": backend}
    subprocess.run(command, env=variables, check=True, stdout=subprocess.DEVNULL)
