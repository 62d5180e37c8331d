"""OL/IL and OT/IT on sentences of three words of five letters, outer model included."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.pytorch.parts import Block, fit, in_batches
from nested_models.models import OuterLSTM
from nested_models.models.nested.outer import corpora_for
from nested_models.tasks import Answer, Data, Input
from nested_models.training.recipe import Recipe
from nested_models.vocabulary import START, STOP, Vocabulary

WORDS, LETTERS = 3, 5
_pretrained: dict[Any, "Outer"] = {}


class Recurrent(nn.Module):
    """The code is the encoder's last state, which starts the decoder."""

    def __init__(self, inputs: int, outputs: int, units: int) -> None:
        super().__init__()
        self.encoder, self.decoder = (
            nn.LSTM(n, units, batch_first=True) for n in (inputs, outputs)
        )
        self.head = nn.Linear(units, outputs)

    def encode(self, x: Tensor) -> Tensor:
        return torch.cat(self.encoder(x)[1], -1)[0]

    def decode(self, prefix: Tensor, code: Tensor) -> Tensor:
        state = tuple(part.contiguous() for part in code[None].chunk(2, -1))
        return self.head(self.decoder(prefix, state)[0])


class Transformer(nn.Module):
    """The code is the encoder's whole output. A vector of several rows is written row by row."""

    def __init__(self, inputs: int, outputs: int, size: Any, length: int, rows: int = 1) -> None:
        super().__init__()
        self.width = width = size.width
        self.read, self.read_prefix = nn.Linear(inputs, width), nn.Linear(outputs, width)
        scale = 1.0 if rows > 1 else 0.03
        self.positions = nn.Parameter(scale * torch.randn(2, length + 1, width))
        self.encoder, self.decoder = Block(size, width), Block(size, width, decoder=True)
        self.head = nn.Linear(width, outputs - inputs if rows > 1 else outputs)
        self.rows = rows > 1 and nn.Sequential(
            nn.Linear(width, rows * width),
            nn.Unflatten(-1, (rows, width)),
            nn.Linear(width, inputs // rows),
            nn.Flatten(-2),
        )

    def encode(self, x: Tensor) -> Tensor:
        return self.encoder(self.read(x) + self.positions[0, :-1]).flatten(1)

    def decode(self, prefix: Tensor, code: Tensor) -> Tensor:
        x = self.read_prefix(prefix) + self.positions[1, : prefix.shape[1]]
        x = self.decoder(x, code.unflatten(1, (-1, self.width)))
        return torch.cat([self.rows(x), self.head(x)], -1) if self.rows else self.head(x)


def generate(network: Any, code: Tensor, first: Tensor, steps: int, choose: Any) -> Tensor:
    prefix = first.expand(len(code), 1, -1)
    for _ in range(steps):
        prefix = torch.cat([prefix, choose(network.decode(prefix, code)[:, -1:])], 1)
    return prefix[:, 1:]


class Outer:
    """Pretrained in rounds until it spells every pretest word, as ours is."""

    def __init__(self, settings: Any, data: Data) -> None:
        self.letters = Vocabulary(data.schema.alphabet)
        self.one_hot = torch.eye(size := len(self.letters))
        self.network = network = (
            Recurrent(size, size, settings.units)
            if isinstance(settings, OuterLSTM)
            else Transformer(size, size, settings, LETTERS)
        )

        def loss_of(ids: Tensor) -> Tensor:
            prefix = self.one_hot[functional.pad(ids, (1, 0), value=START)]
            logits = network.decode(prefix, network.encode(self.one_hot[ids])).flatten(0, 1)
            target = functional.pad(ids, (0, 1), value=STOP).flatten()
            return functional.cross_entropy(logits, target, label_smoothing=smoothing)

        smoothing, (pretrain, pretest) = (
            settings.label_smoothing,
            corpora_for(settings, data.schema),
        )
        for _ in range(settings.rounds):
            fit(network, loss_of, settings, [self._ids(pretrain)])
            if self.decode(self.encode(pretest)) == list(pretest):
                break

    def encode(self, words: Sequence[str]) -> Tensor:
        return in_batches(self.network.encode, self.one_hot[self._ids(words)])

    def decode(self, vectors: Tensor) -> list[str]:
        def spell(code: Tensor) -> Tensor:
            first, steps = self.one_hot[START], LETTERS + 1
            return generate(self.network, code, first, steps, lambda x: self.one_hot[x.argmax(-1)])

        return [
            "".join(w) for w in self.letters.read(in_batches(spell, vectors).argmax(-1).numpy())
        ]

    def _ids(self, words: Sequence[str]) -> Tensor:
        return torch.tensor([self.letters.ids(word) for word in words])


def train(model: Any, data: Data, compiles: bool) -> Callable[[Sequence[Input]], list[Answer]]:
    if model.outer not in _pretrained:
        _pretrained[model.outer] = Outer(model.outer, data)
    outer = _pretrained[model.outer]

    def embed(inputs: Sequence[Input]) -> Tensor:
        words = sorted({word for given in inputs for word in given.tokens})
        rows = torch.tensor([[words.index(word) for word in given.tokens] for given in inputs])
        return outer.encode(words)[rows]

    words = embed([example.input for example in data.train])
    size, first = words.shape[-1], torch.eye(words.shape[-1] + 2)[-2]
    prefix, target = functional.pad(words, (0, 2, 1, 0)), functional.pad(words, (0, 2, 0, 1))
    prefix[:, 0, -2] = target[:, -1, -1] = 1
    inner = model.inner.resolved(is_papers_task=True)
    network = (
        Recurrent(size, size + 2, inner.units)
        if isinstance(model.outer, OuterLSTM)
        else Transformer(size, size + 2, inner, WORDS, rows=LETTERS)
    )

    def loss_of(words: Tensor, prefix: Tensor, target: Tensor) -> Tensor:
        outputs = network.decode(prefix, network.encode(words))
        flags = functional.binary_cross_entropy_with_logits(outputs[..., -2:], target[..., -2:])
        return functional.mse_loss(outputs[..., :-2], target[..., :-2]) + flags

    fit(network, loss_of, Recipe.of(inner), [words, prefix, target], compiles=compiles)

    @torch.no_grad()
    def predict(inputs: Sequence[Input]) -> list[Answer]:
        def feed_back(x: Tensor) -> Tensor:
            return torch.cat([x[..., :-2], 0 * x[..., -1:], x[..., -1:] > 0], -1)

        steps = generate(network, network.encode(embed(inputs)), first, WORDS + 1, feed_back)
        spelled = outer.decode(steps[..., :-2].flatten(0, 1))
        lengths = functional.pad(steps[..., -1], (0, 1), value=1).argmax(-1).tolist()
        return [tuple(spelled[n * (WORDS + 1) :][:length]) for n, length in enumerate(lengths)]

    return predict
