"""A user's PyTorch encoder: building it, checking it and training it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from nested_models.adapters.pytorch.heads import HeadPredictor, WithHead, WithPointer
from nested_models.adapters.pytorch.training import (
    Tensors,
    dense,
    deterministic,
    device,
    reseed,
    tensors,
    train,
    weights_of,
)
from nested_models.errors import InputError, one_line
from nested_models.models.baselines import POINTER_FILE
from nested_models.models.baselines.padding import WEIGHT_NOISE, sufficient_length
from nested_models.models.layout import TokenLayout
from nested_models.tasks.base import Schema, TrainingData
from nested_models.training.batches import Examples
from nested_models.training.context import Context
from nested_models.training.recipe import Recipe
from nested_models.vocabulary import PAD, START, Sizes

_BATCH_NORM = nn.modules.batchnorm._BatchNorm
_ROWS = 3
"""The size of the batch on which a user's encoder is first called."""


def module_from(build: Callable[[int, int], Any], vocabulary: int, length: int) -> tuple[Any, str]:
    """What a user's `build` gives, and that call as text."""
    origin = f"{build.__name__}({vocabulary}, {length})"
    if not isinstance(module := build(vocabulary, length), nn.Module):
        raise InputError(f"{origin} must return a torch.nn.Module, not a {type(module).__name__}")
    return module, origin


class OwnEncoder(nn.Module):
    """The module that a user's `build` gives. It gets ids that are padded to `length`."""

    def __init__(self, build: Callable[[int, int], Any], sizes: Sizes) -> None:
        super().__init__()
        module, origin = module_from(build, sizes.vocabulary, sizes.length)
        self.module, self.length = module, sizes.length
        self.to(device()).eval()
        *positions, self.width = _output_shape(module, sizes.length, origin)
        self.is_aligned = positions == [sizes.length]
        """Whether each vector belongs to one token, which is not so after pooling or a stride."""
        for layer in module.modules():
            if isinstance(layer, _BATCH_NORM):
                layer.register_forward_pre_hook(_use_running_statistics_for_one)

    def forward(self, batch: Tensors) -> tuple[Any, Any]:
        ids = nn.functional.pad(batch["source"], (0, self.length - batch["source"].shape[1]))
        if (vectors := self.module(ids)).ndim == 2:
            vectors = vectors[:, None]
        if not self.is_aligned:
            return vectors, torch.ones_like(ids[:, : vectors.shape[1]], dtype=torch.bool)
        # A packed sequence comes back only as long as the longest input of its batch.
        return vectors, ids[:, : vectors.shape[1]] != PAD


def _use_running_statistics_for_one(layer: Any, arguments: tuple[Any, ...]) -> None:
    """One value for each channel has no variance. The next step of training undoes this."""
    if arguments and arguments[0].numel() == layer.num_features:
        layer.eval()


def _output_shape(module: Any, length: int, origin: str) -> tuple[int, ...]:
    """The shape of one example's output. The call also builds the encoder's lazy layers."""
    try:
        with torch.no_grad():
            output = module(torch.full((_ROWS, length), START, device=device()))
    except Exception as error:
        raise InputError(
            f"the encoder from {origin} cannot read token ids of shape [batch, {length}]: "
            + one_line(error)
        ) from error
    if not torch.is_tensor(output):
        found = f"a {type(output).__name__}"
    elif output.ndim not in (2, 3) or len(output) != _ROWS or output[0, ..., 0].numel() > length:
        found = f"shape {list(output.shape)} for a batch of {_ROWS}"
    elif not output.is_floating_point():
        found = f"values of type {output.dtype}"
    else:
        return tuple(output.shape[1:])
    raise InputError(
        f"the encoder from {origin} must give floats of shape [batch, up to {length}, width] or "
        f"[batch, width], but gives {found}"
    )


class OwnEncoderPredictor(HeadPredictor):
    """A user's encoder. Its seed is saved, so that it loads with the same random constants."""

    def __init__(self, network: Callable[[Sizes], WithHead], schema: Schema, seed: int) -> None:
        self._network, self._seed, layout = network, seed, TokenLayout(schema)
        reseed(seed)
        super().__init__(network(layout.sizes), layout)

    @classmethod
    def load(cls, network: Callable[[Sizes], WithHead], schema: Schema, folder: Path) -> Self:
        predictor = cls(network, schema, int((folder / "seed.txt").read_text()))
        predictor.restore(folder)
        return predictor

    @property
    def points(self) -> bool:
        return isinstance(self.network, WithPointer)

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.points:
            (folder / POINTER_FILE).touch()
        (folder / "seed.txt").write_text(str(self._seed))

    def train(
        self, data: TrainingData, recipe: Recipe, seed: int, context: Context, **options: Any
    ) -> Self:
        examples, evaluation = (self.layout.examples(own) for own in (data.train, data.eval))
        self._require_sound(tensors(next(examples.in_order(8, fill=False))))
        if not self.is_causal:  # A causal model never gets more padding than its batch needs.
            self.network.encoder.length = self._sufficient_length([examples, evaluation])
        train(self.network, examples, evaluation, recipe.for_data(data), seed, context, **options)
        if not self.is_causal:  # Predictions get all the padding.
            self.network.encoder.length = self.layout.length
        return self

    @torch.no_grad()
    def _sufficient_length(self, splits: list[Examples]) -> int:
        """In training, batch statistics would cover the padding too."""
        has_statistics = any(isinstance(own, _BATCH_NORM) for own in self.network.modules())
        if has_statistics or self.layout.training_length == self.layout.length:
            return self.layout.length
        twin = type(self)(self._network, self.layout.schema, self._seed).network
        for weight in twin.parameters():
            if weight.requires_grad and weight.layout == torch.strided:
                weight += WEIGHT_NOISE * torch.randn_like(weight)

        def encode(source: np.ndarray, length: int) -> np.ndarray:
            twin.encoder.length = length
            vectors = twin.memory(tensors({"source": source}))[0].cpu()
            return np.asarray(vectors[:, : source.shape[1]] if twin.encoder.is_aligned else vectors)

        return sufficient_length(encode, splits, self.layout.length)

    def _require_sound(self, batch: Tensors) -> None:
        """Build it twice more from its seed. Those must agree, and must keep examples apart."""
        twins = [type(self)(self._network, self.layout.schema, self._seed).network for _ in "ab"]
        theirs = {_address(weight) for weight in twins[1].parameters() if weight.requires_grad}
        for name, weight in twins[0].module.named_parameters():
            if weight.numel() and _address(weight) in theirs:
                raise InputError(
                    f"build returns the same {name} at every call, so each trial would go on "
                    "training the last one's weights; make or load every layer inside build"
                )
        first, second = (self._results(twin, batch) for twin in twins)
        if not all(map(_agree, first, second)):
            raise InputError(
                "two networks built from one seed differ, so no result could be repeated; draw "
                "from the global generator of PyTorch or NumPy, not from one of your own"
            )
        # The last example is exchanged, and the random draws are the same.
        other = {name: torch.cat([ids[:-1], ids[:1]]) for name, ids in batch.items()}
        if not _agree(*(self._output(twins[0].eval(), own)[:-1] for own in (batch, other))):
            raise InputError(
                "the module's output for one example depends on the others in its batch; ids come "
                "as [batch, length], so give recurrent and attention layers batch_first=True"
            )

    def _results(self, network: WithHead, batch: Tensors) -> list[Any]:
        outputs = [self._output(network.train(training), batch) for training in (True, False)]
        return [*weights_of(network).values(), *outputs]

    def _output(self, network: WithHead, batch: Tensors) -> Any:
        reseed(self._seed)
        with deterministic(), torch.no_grad():
            return network(batch)


def _address(weight: Any) -> int:
    """A sparse tensor has no single place in memory."""
    return int(weight.data_ptr()) if weight.layout == torch.strided else id(weight)


def _agree(one: Any, other: Any) -> bool:
    one, other = (own if own.is_complex() else own.float() for own in (dense(one), dense(other)))
    return one.shape == other.shape and torch.allclose(one, other, atol=1e-5, equal_nan=True)
