"""The classifier, decoder or pointer that follows a PyTorch encoder, and their predictor."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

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
    tensors,
    weights_of,
)
from nested_models.errors import InputError
from nested_models.models.base import Predictor
from nested_models.models.layout import TokenLayout
from nested_models.models.token_model import STDDEV
from nested_models.tasks.base import Answer, Input
from nested_models.training.batches import Examples
from nested_models.vocabulary import PAD, START, STOP, Sizes

WEIGHTS = "weights.safetensors"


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
