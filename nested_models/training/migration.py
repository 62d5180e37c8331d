"""Reads the weight files of version 0.1.0, in which each family laid its layers out differently."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import keras

from nested_models import networks as nn
from nested_models.hooks import sublayers
from nested_models.layers.transformer import TransformerBlock

_STACK = {
    "embedding": "layers/stack/tokens embeddings/tokens layers/lexicon layers/letters/embedding "
    "layers/side/projection layers/dense",
    "positions": "layers/stack/positions embeddings/positions layers/side/positions "
    "layers/embedding vars/0",
    "blocks": "layers/stack/transformer/blocks layers/side/transformer/blocks "
    "layers/transformer/blocks",
    "segments": "embeddings/segments",
    "norm": "embeddings/norm",
    "equality": "vars/1 vars/0",
    "state_markers": "layers/state_markers",
    "flags": "flags_in",
    "head": "head .",
}
_RECURRENT = {"embedding": "layers/letters/embedding layers/embedding", "lstm": "layers/lstm ."}
_FORMER_PATHS: dict[type, dict[str, str]] = {
    nn.Classifier: {"encoder": "encoder backbone", "head": "."},
    nn.EncoderDecoder: {},
    nn.VectorModel: {},
    nn.Encoder: _STACK,
    nn.Decoder: _STACK,
    TransformerBlock: {"mixer": "attention", "mixer_norm": "attention_norm"},
    nn.Lexicon: {"firsts": "places"},
    nn.RecurrentEncoder: _RECURRENT,
    nn.RecurrentDecoder: _RECURRENT | {"head": "."},
    nn.LoopedLSTM: {"lstm": "layers/bidirectional ."},
    nn.ClassHead: {"pooler": "layers/dense", "logits": "layers/dense_1 layers/dense"},
    nn.LinearHead: {"logits": "head layers/dense"},
    nn.AttentionHead: {"logits": "layers/dense_2"},
    nn.PointerHead: {"pointer": "layers/pointer"},
    nn.VectorPointerHead: {"flags": "flags_out", "pointer": "layers/pointer"},
    nn.VectorHead: {
        "flags": "flags_out",
        "to_rows": "layers/dense_2",
        "to_columns": "layers/dense_3 layers/dense_2",
    },
}
"""By class and attribute: where that part may have been. Other classes have not changed."""


def load_former_weights(network: keras.Model, file: Path) -> None:
    with h5py.File(file) as stored, TemporaryDirectory() as folder:
        _load(network, stored, Path(folder, "part.weights.h5"))


def _load(layer: keras.Layer, stored: Any, scratch: Path) -> None:
    if (paths := _FORMER_PATHS.get(type(layer))) is None:
        with h5py.File(scratch, "w") as part:
            items = {"vars/0": stored} if isinstance(stored, h5py.Dataset) else stored
            for name, item in items.items():
                part.copy(item, name)
        keras.saving.load_weights(layer, scratch)
        return
    for path, part in sublayers(layer).items():
        name, _, number = path.partition(".")
        if part.weights:
            former = next(stored[own] for own in paths.get(name, name).split() if own in stored)
            block = "transformer_block" + f"_{number}" * (number != "0")
            _load(part, former[block] if number else former, scratch)
