"""A PyTorch encoder under the baselines' classifier, or before a decoder or a pointer."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from nested_models import hooks
from nested_models.adapters.pytorch.pointer import Pointer
from nested_models.adapters.pytorch.tracing import tap, traced
from nested_models.adapters.pytorch.training import (
    Tensors,
    assign,
    batches,
    dense,
    deterministic,
    device,
    reseed,
    tensors,
    train,
    weights_of,
)
from nested_models.errors import InputError, one_line
from nested_models.models.base import Predictor
from nested_models.models.baselines import POINTER_FILE
from nested_models.models.baselines.padding import WEIGHT_NOISE, sufficient_length
from nested_models.models.layout import TokenLayout
from nested_models.models.token_model import STDDEV
from nested_models.tasks.base import Answer, Input, Schema, TrainingData
from nested_models.training.batches import Examples
from nested_models.training.context import Context
from nested_models.training.recipe import Recipe
from nested_models.vocabulary import PAD, START, STOP, Sizes

WEIGHTS = "weights.safetensors"
_BATCH_NORM = nn.modules.batchnorm._BatchNorm
_ROWS = 3
"""The size of the batch on which a user's encoder is first called."""


class Decoder(nn.Module):
    """Post-norm blocks with learned positions. Ids, [batch, steps], give logits over ids."""

    def __init__(
        self, sizes: Sizes, width: int, layers: int, heads: int, feed_forward: int, dropout: float
    ) -> None:
        super().__init__()
        self.tokens = nn.Parameter(STDDEV * torch.randn(sizes.vocabulary, width))
        self.positions = nn.Parameter(STDDEV * torch.randn(sizes.steps, width))
        self.blocks = nn.ModuleList(
            nn.TransformerDecoderLayer(
                width, heads, feed_forward, dropout, "gelu", batch_first=True
            )
            for _ in range(layers)
        )
        self.head = nn.Linear(width, sizes.vocabulary)

    def forward(self, prefix: Any, memory: Any, padding_mask: Any) -> Any:
        steps = prefix.shape[1]
        vectors = nn.functional.embedding(prefix, self.tokens) + self.positions[:steps]
        future = torch.ones(steps, steps, dtype=torch.bool, device=prefix.device).triu(1)
        for block in self.blocks:
            vectors = block(vectors, memory, future, memory_key_padding_mask=~padding_mask)
        return self.head(vectors)


class WithHead(nn.Module):
    """A class is read off the mean of the encoder's vectors; a sequence is decoded from them.

    `encoder(batch)` gives vectors, [batch, length, encoder.width], and where they are no padding.
    """

    def __init__(self, encoder: Any, width: int, classes: int, decoder: nn.Module | None) -> None:
        super().__init__()
        self.encoder, self.projection = encoder, nn.Linear(encoder.width, width)
        self.head = nn.Linear(width, classes) if decoder is None else decoder

    @property
    def module(self) -> Any:
        """The user's own, or the pretrained one."""
        return next(self.encoder.children())

    def memory(self, batch: Tensors) -> tuple[Any, Any]:
        vectors, padding_mask = self.encoder(batch)
        vectors = self.projection(vectors.float().where(padding_mask[..., None], 0))
        return tap("encoder.output", vectors), tap("encoder.padding_mask", padding_mask)

    def forward(self, batch: Tensors) -> Any:
        vectors, padding_mask = self.memory(batch)
        if isinstance(self.head, Decoder):
            return self.head(batch["prefix"], vectors, padding_mask)
        shares = padding_mask / padding_mask.sum(1, keepdim=True)
        return self.head((vectors * shares[..., None]).sum(1))

    def objective(self, batch: Tensors) -> tuple[Any, Any]:
        """Classes are numbered from 1, since 0 pads."""
        kept = (target := batch["target"]) != PAD
        labels = target[kept] - (1 if isinstance(self.head, nn.Linear) else 0)
        return nn.functional.cross_entropy(self(batch)[kept], labels, reduction="sum"), kept.sum()

    def greedy(self, batch: Tensors) -> np.ndarray:
        memory, ids = self.memory(batch), torch.full_like(batch["source"][:, :1], START)
        while ids.shape[1] <= len(self.head.positions) and not (ids == STOP).any(1).all():
            ids = torch.cat([ids, self.head(ids, *memory)[:, -1:].argmax(-1)], dim=1)
        return np.asarray(ids[:, 1:].cpu())


class WithPointer(WithHead):
    """Each of the encoder's vectors belongs to a token of the input, at which it can point."""

    def __init__(self, encoder: Any, width: int, sizes: Sizes) -> None:
        super().__init__(encoder, width, 0, Pointer(sizes, width))

    def forward(self, batch: Tensors) -> Any:
        return self.head(batch["prefix"], *self._pointed_at(batch))

    def greedy(self, batch: Tensors) -> np.ndarray:
        return np.asarray(self.head.greedy(*self._pointed_at(batch)).cpu())

    def _pointed_at(self, batch: Tensors) -> tuple[Any, Any]:
        length = int(batch["source"].count_nonzero(1).max())
        return self.memory(batch)[0][:, :length], batch["source"][:, :length]


class HeadPredictor(Predictor):
    """A `WithHead` or `Causal` network, which decodes greedily."""

    def __init__(self, network: Any, layout: TokenLayout) -> None:
        self.network, self.layout = network.to(device()).eval(), layout

    def predict(self, inputs: Sequence[Input]) -> list[Answer]:
        return self.layout.answers(inputs, self._answer)

    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.network.parameters() if weight.requires_grad)

    def output_ids(self, given: Input, words: Sequence[str]) -> list[int]:
        return self.layout.output_ids(given, words)

    def encoder_tokens(self, given: Input) -> list[str]:
        return self.layout.tokens(given)

    def word_vectors(self, words: Sequence[str]) -> np.ndarray | None:
        """From the first embedding that has a row for each id."""
        self.layout.schema.check_tokens([Input(tuple(words))])
        rows = len(self.layout.vocabulary) + len(self.layout.schema.classes) * self.is_causal
        for own in self.network.module.modules():
            if isinstance(own, nn.Embedding) and own.num_embeddings == rows:
                return own.weight[self.layout.vocabulary.ids(words)].float().numpy(force=True)
        return None

    def _answer(self, inputs: Sequence[Input]) -> list[Answer]:
        classes, answers = self.layout.schema.classes, list[Answer]()
        network, arrays = self.network, self.layout.inputs(inputs)
        stacks = {"decoder": getattr(network, "head", None)}
        with deterministic(), torch.no_grad(), traced(network, network.module, stacks):
            for batch in [tensors(arrays)] if hooks.active() else batches(Examples(arrays)):
                if classes:
                    logits = tap("head.output", network(batch))
                    answers += [classes[number] for number in logits.argmax(-1).tolist()]
                else:
                    answers += self.layout.vocabulary.read(self._decode(batch))
        return answers

    def _decode(self, batch: Tensors) -> np.ndarray:
        if hooks.active():
            return self._reread(batch, self.layout.steps)
        return self.network.greedy(batch)

    def _reread(self, batch: Tensors, passes: int) -> np.ndarray:
        """Decode by running the whole network for each step, so that hooks see every step."""
        ids = batch["source"].new_zeros(len(batch["source"]), self.layout.steps + 1)
        ids[:, 0] = START
        for step in range(passes):
            logits = tap("decoder.output", self.network(batch | {"prefix": ids[:, :-1]}))
            if hooks.current().is_brief:
                hooks.stop_unless_answering()
            chosen = self._likeliest(logits, batch)
            ids[:, step + 1] = chosen[:, step]
            if (ids == STOP).any(1).all():
                break
        return np.asarray((chosen if passes == 1 else ids[:, 1:]).cpu())

    def _likeliest(self, logits: Any, batch: Tensors) -> Any:
        return logits.argmax(-1)

    def save(self, folder: Path) -> None:
        save_file(self._weights(), folder / WEIGHTS)

    def _weights(self) -> Tensors:
        """In the forms that safetensors stores: dense, and complex numbers as pairs of reals."""
        weights = {
            name: dense(w).cpu().resolve_conj() for name, w in weights_of(self.network).items()
        }
        reals = {
            name: torch.view_as_real(w) if w.is_complex() else w for name, w in weights.items()
        }
        return {name: weight.contiguous().clone() for name, weight in reals.items()}

    def restore(self, folder: Path) -> None:
        stored, own = load_file(folder / WEIGHTS), self._weights()
        for name in sorted(stored.keys() | own.keys()):
            if name not in stored or name not in own or stored[name].shape != own[name].shape:
                raise InputError(
                    f"{folder / WEIGHTS} does not fit the network as it is built now: they "
                    f"differ in {name}"
                )
        for name, weight in weights_of(self.network).items():
            if weight.is_complex():
                stored[name] = torch.view_as_complex(stored[name])
        assign(self.network, stored)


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
