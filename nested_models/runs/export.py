"""Writes a trained model as `.keras` files, which open without its trial."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from nested_models.errors import InputError, one_line
from nested_models.models.base import Predictor
from nested_models.runs.folders import replacing, write_json
from nested_models.tasks.base import Schema


def export(predictor: Predictor, schema: Schema, name: str, folder: Path) -> list[Path]:
    """Nothing is written unless every file loads again, in safe mode."""
    if not (models := predictor.keras_models()):
        raise InputError(f"{name} holds no Keras model to export")
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise InputError(f"{folder}: not a folder")
    import keras

    with TemporaryDirectory() as scratch:
        drafts = {part: Path(scratch, f"{part}.keras") for part in models}
        for part, draft in drafts.items():
            try:
                models[part].save(draft)
                keras.saving.load_model(draft)
            except (TypeError, ValueError, NotImplementedError) as error:
                raise InputError(
                    f"{name}: Keras cannot save and load its layers ({one_line(error)[:300]}). Use "
                    "no Lambda, and give each class of your own a get_config and the decorator "
                    "keras.saving.register_keras_serializable()"
                ) from error
        for draft in drafts.values():
            with replacing(folder / draft.name) as file:
                shutil.copyfile(draft, file)
    vocabulary = predictor.vocabularies() | {"classes": list(schema.classes)}
    write_json(folder / "vocabulary.json", vocabulary)
    return [*(folder / draft.name for draft in drafts.values()), folder / "vocabulary.json"]
