"""Saving and loading weights: a full disk, and the caller's random state."""

import subprocess
import sys

import keras
import pytest

from nested_models.models import (
    TRANSFORMER,
)
from tests.models.own_layers import NOISES, TASK, fit
from tests.pins.curves import tiny


def test_loading_leaves_the_callers_random_generators_alone(tmp_path):
    model, data = tiny(TRANSFORMER, epochs=0), TASK.data(0)
    fit(model, TASK)[0].save(tmp_path)

    def draws(between):
        keras.utils.set_random_seed(5)
        keras.random.normal(())
        between()
        sources = [draw for name, draw in NOISES.items() if "random" in name]
        return [float(draw()) for draw in (*sources, lambda: keras.random.normal(()))]

    assert draws(lambda: model.load(tmp_path, data.schema)) == draws(lambda: None)


SAVE_TOO_MUCH = """
import errno, resource, sys
from pathlib import Path
from nested_models import models, tasks

predictor = models.TRANSFORMER.replace(epochs=0).fit(
    tasks.SG.data(0).for_training(), 0, models.Context()
)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    predictor.save(Path(sys.argv[1]))
except OSError as error:
    print(errno.errorcode[error.errno])
"""


@pytest.mark.slow
def test_weights_that_do_not_fit_on_the_disk_raise_an_os_error(tmp_path):
    pytest.importorskip("resource")
    command = [sys.executable, "-c", SAVE_TOO_MUCH, tmp_path]
    assert subprocess.check_output(command, text=True) == "EFBIG\n"
