"""Loads a model that was just saved and questions it, in this process or in a new one."""

import json
import os
import subprocess
import sys
import traceback
from pathlib import Path

from nested_models.errors import TrainingError, one_line
from nested_models.models.base import Model
from nested_models.runs.answers import CheckedPredict
from nested_models.runs.trial import Trial
from nested_models.runs.trial_files import read_schema
from nested_models.settings import describe, rebuild
from nested_models.tasks.base import Answer, Input
from nested_models.training.devices import import_keras

ROUNDS = 3
"""How often a predictor is asked the same inputs, to see whether it samples."""

Rounds = list[list[Answer]]
"""The answers to the same inputs, each time that they were asked."""


def ask_here(model: Model, folder: Path, expected: dict[Input, Answer]) -> Rounds:
    """What the model in a trial's folder answers. It is asked again only after a mismatch."""
    try:
        schema, inputs = read_schema(folder), list(expected)
        predict = CheckedPredict(model.load(folder / "model", schema), schema)
        rounds = [predict(inputs)]
        if rounds[0] != list(expected.values()):
            rounds += [predict(inputs) for _ in range(ROUNDS - 1)]
    except (Exception, SystemExit) as error:
        cause = one_line(error)
        raise TrainingError(f"the saved model does not load and predict: {cause}") from error
    return rounds


def ask_in_new_process(trial: Trial, folder: Path, expected: dict[Input, Answer]) -> Rounds | None:
    """As `ask_here`, without this process's globals, compiled code and hashes of strings.

    None if a second process cannot be had, as when there is no memory for it.
    """
    request = [describe(trial.model), trial.backend, str(folder), list(expected.items())]
    try:
        ended = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            input=json.dumps(request).encode(),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        reply = json.loads(ended.stdout)
    except (OSError, ValueError):
        return None
    if "rounds" in reply:
        return [list(rebuild(answers)) for answers in reply["rounds"]]
    if "out of memory" in reply["error"].lower() or "MemoryError" in reply["error"]:
        return None
    error = TrainingError(f"in a new process, {reply['error']}")
    error.add_note(reply["traceback"])
    raise error


def serve() -> None:
    """The new process: a request on standard input, and a reply on standard output."""
    model, backend, folder, pairs = json.load(sys.stdin)
    with os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)  # What the model prints is no part of the reply.
        if (model := rebuild(model)).uses_keras:
            import_keras(backend, lean=True)
        expected = {Input(*given): answer for given, answer in rebuild(pairs)}
        try:
            json.dump({"rounds": ask_here(model, Path(folder), expected)}, output)
        except TrainingError as error:
            json.dump({"error": str(error), "traceback": traceback.format_exc()}, output)
    os._exit(0)  # A thread of the model's must not keep it alive.
