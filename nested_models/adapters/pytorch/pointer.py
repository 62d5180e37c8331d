"""The read-out of `models/baselines/pointer.py`, which describes it, in PyTorch."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from nested_models.models.baselines import POINTER_REACH, POINTER_TIE_BREAK
from nested_models.vocabulary import PAD, START, STOP, Sizes

_WINDOW = 2 * POINTER_REACH + 1


class Pointer(nn.Module):
    def __init__(self, sizes: Sizes, width: int) -> None:
        super().__init__()
        self.vocabulary, self.steps = sizes.vocabulary, sizes.steps
        self.locations = float(not sizes.fixed_positions)
        self.keys, self.ends = nn.Linear(width, width), nn.Linear(2 * _WINDOW, width)
        self.summary, self.current = nn.Linear(2 * width, width), nn.Linear(width, width)
        self.query, self.moves = nn.Linear(width, 2 * width), nn.Linear(_WINDOW + 2, width)
        self.score = nn.Linear(width, 1)
        for layer in (self.ends, self.moves):
            nn.init.normal_(layer.weight)

    def forward(self, prefix: Any, vectors: Any, source: Any) -> Any:
        """The log-probability of each id after each token of a prefix."""
        pointed = torch.stack(list(self._walk(prefix.unbind(1), vectors, source)), dim=1)
        return self._log_probabilities(pointed, source)

    def greedy(self, vectors: Any, source: Any) -> Any:
        """The likeliest id at each step, until every row has stopped."""
        ids, stopped = [source[:, 0]], torch.zeros_like(source[:, 0], dtype=torch.bool)
        for pointed in self._walk(ids, vectors, source):
            ids.append(self._log_probabilities(pointed[:, None], source)[:, 0].argmax(-1))
            if (stopped := stopped | (ids[-1] == STOP)).all() or len(ids) > self.steps:
                break
        return torch.stack(ids[1:], dim=1)

    def _walk(self, tokens: Any, vectors: Any, source: Any) -> Iterator[Any]:
        """The distribution over positions after each token. `tokens` may grow meanwhile."""
        vectors, width = nn.functional.layer_norm(vectors, vectors.shape[-1:]), vectors.shape[-1]
        is_token, positions = source != PAD, torch.arange(source.shape[1], device=source.device)
        is_last = positions == is_token.sum(1, keepdim=True) - 1
        largest = vectors.where(is_token[..., None], -torch.inf).amax(1)
        summary = self.summary(torch.cat([largest, (is_last[..., None] * vectors).sum(1)], -1))
        ends = torch.cat([_around((source == end).float()) for end in (START, STOP)], dim=-1)
        keys = self.keys(vectors) + self.locations * self.ends(ends)
        bias = torch.where(is_token & (source != START), -POINTER_TIE_BREAK * positions, -1e9)

        pointed, visits = torch.zeros_like(bias), torch.zeros_like(bias)
        for token in tokens:
            belief = (pointed + 1e-12) * (source == token[:, None])
            belief = belief / belief.sum(1, keepdim=True).clamp(min=1e-12)
            visits = visits + belief
            current = self.current((belief[:, None] @ vectors)[:, 0])
            added, matched = self.query((summary + current).relu()).chunk(2, dim=-1)
            moves = torch.cat([_around(belief), torch.stack([belief.cumsum(1), visits], -1)], -1)
            logits = self.score((keys + added[:, None] + self.locations * self.moves(moves)).relu())
            logits = logits + vectors @ matched[..., None] * width**-0.5
            yield (pointed := (logits[..., 0] + bias).softmax(-1))

    def _log_probabilities(self, pointed: Any, source: Any) -> Any:
        return (pointed @ nn.functional.one_hot(source, self.vocabulary).float() + 1e-20).log()


def _around(values: Any) -> Any:
    """[batch, length] to [batch, length, window]: the values near each position."""
    return nn.functional.pad(values, (POINTER_REACH, POINTER_REACH)).unfold(1, _WINDOW, 1)
