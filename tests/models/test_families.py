"""What holds for every family in `models/`, which these tests find by themselves."""

import subprocess
import sys
from pathlib import Path

import pytest

from nested_models import models

ROOT = Path(__file__).parents[2]


def test_every_preset_of_a_family_is_registered():
    for file in (ROOT / "nested_models/models").glob("*/__init__.py"):
        family = sys.modules[f"nested_models.models.{file.parent.name}"]
        for preset in vars(family).values():
            assert not isinstance(preset, models.Model) or models.MODELS[preset.name] is preset


FIRST_IMPORT = """
import keras
import nested_models.models.relational.predictor
import nested_models.networks

names = ("Lexicon", "Mamba", "RewardedMemory", "VectorModel", "PointerNetwork", "Adapter")
print(all(keras.saving.get_registered_object(f"nested_models>{name}") for name in names))
"""


@pytest.mark.slow
def test_the_layers_of_all_families_are_known_to_keras_whichever_is_imported_first():
    assert subprocess.check_output([sys.executable, "-c", FIRST_IMPORT], text=True) == "True\n"
