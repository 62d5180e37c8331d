"""PyTorch encoders, sound and faulty."""

import torch
from torch import nn


class Small(nn.Module):
    def __init__(self, vocabulary_size, length, batch_first=True):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, 16)
        self.positions = nn.Parameter(torch.randn(length, 16))
        self.layer = nn.TransformerEncoderLayer(16, 2, 16, 0.05, batch_first=batch_first)
        self.plain_tensor = torch.randn(16)

    def forward(self, ids):
        return self.layer(self.embedding(ids) + self.positions + self.plain_tensor)


def one_vector(vocabulary_size, length):
    return nn.Sequential(nn.Embedding(vocabulary_size, 8), nn.Flatten(), nn.LazyLinear(16))


def time_first(vocabulary_size, length):
    return Small(vocabulary_size, length, batch_first=False)


def with_state(vocabulary_size, length):
    return nn.Sequential(nn.Embedding(vocabulary_size, 8), nn.GRU(8, 8, batch_first=True))


def flat(vocabulary_size, length):
    return nn.Sequential(nn.Embedding(vocabulary_size, 8), nn.Flatten(0))


def of_floats(vocabulary_size, length):
    return nn.Linear(length, 8)


def no_module(vocabulary_size, length):
    return None


_TABLE = nn.Embedding(100, 8)
_GENERATOR = torch.Generator()


def shared(vocabulary_size, length):
    return nn.Sequential(_TABLE)


def own_generator(vocabulary_size, length):
    return nn.Embedding.from_pretrained(torch.randn(vocabulary_size, 8, generator=_GENERATOR))


class Unusual(nn.Module):
    """Complex, sparse and bfloat16 weights, sparse gradients, and a frozen infinity."""

    def __init__(self, vocabulary_size, length):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, 8, sparse=True)
        self.turn = nn.Parameter(torch.randn(8, dtype=torch.cdouble))
        self.mixing = nn.Parameter(torch.randn(8, 8).tril().to_sparse())
        self.gain = nn.Parameter(torch.ones(8, dtype=torch.bfloat16))
        self.floor = nn.Parameter(torch.tensor(-torch.inf), requires_grad=False)
        self.register_buffer("graph", torch.eye(8).to_sparse())

    def forward(self, ids):
        vectors = (self.embedding(ids) * self.turn).real.float().flatten(0, 1).T
        vectors = torch.sparse.mm(self.mixing, self.graph @ vectors).T.reshape(*ids.shape, 8)
        return (vectors * self.gain).maximum(self.floor)


class Packed(nn.Module):
    def __init__(self, vocabulary_size, length):
        super().__init__()
        self.embedding, self.gru = nn.Embedding(vocabulary_size, 8), nn.GRU(8, 8, batch_first=True)
        self.total_length = None

    def forward(self, ids):
        lengths, rnn = ids.count_nonzero(1).cpu(), nn.utils.rnn
        states, _ = self.gru(rnn.pack_padded_sequence(self.embedding(ids), lengths, True, False))
        return rnn.pad_packed_sequence(states, True, total_length=self.total_length)[0]


def packed_to_full_length(vocabulary_size, length):
    module = Packed(vocabulary_size, length)
    module.total_length = length
    return module


def strided(vocabulary_size, length):
    return nn.Sequential(nn.Embedding(vocabulary_size, 8), nn.AvgPool2d((2, 1)))


def normalised(vocabulary_size, length):
    return one_vector(vocabulary_size, length).append(nn.LazyBatchNorm1d())


class Unrepeatable(Small):
    def forward(self, ids):
        torch.zeros(1).put_(torch.tensor([0, 0]), torch.tensor([1.0, 2.0]))
        return super().forward(ids)


class Anonymous(nn.Module):
    """For copying and reversal. It tells the two markers apart, and no symbol from another."""

    def __init__(self, vocabulary_size, length):
        super().__init__()
        self.embedding = nn.Embedding(7, 16)

    def forward(self, ids):
        return self.embedding(ids.clamp(max=6))


class Positions(nn.Module):
    """It sees no token, and only where it stands."""

    def __init__(self, vocabulary_size, length):
        super().__init__()
        self.embedding = nn.Embedding(length, 16)

    def forward(self, ids):
        return self.embedding(torch.arange(ids.shape[1]).expand_as(ids))


class Blank(Positions):
    """It gives the same vector everywhere."""

    def forward(self, ids):
        return self.embedding(torch.zeros_like(ids))


class Recurrent(nn.Module):
    """A whole causal model, whose one cell runs twice."""

    def __init__(self, vocabulary_size, length, bidirectional=False):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, 48)
        self.cell = nn.GRU(48, 48 // (1 + bidirectional), 1, True, True, 0, bidirectional)
        self.head = nn.Linear(48, vocabulary_size)

    def forward(self, ids):
        vectors = self.embedding(ids)
        for _ in range(2):
            vectors = vectors + self.cell(vectors)[0]
        return self.head(vectors)


def two_way(vocabulary_size, length):
    return Recurrent(vocabulary_size, length, bidirectional=True)


class LeaksOnceTrained(Recurrent):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.gain = nn.Parameter(torch.zeros(()))

    def forward(self, ids):
        return (logits := super().forward(ids)) + self.gain * logits.roll(-1, 1)


def no_head(vocabulary_size, length):
    return nn.Embedding(vocabulary_size, 8)


def with_momentum(parameters):
    return torch.optim.SGD(parameters, lr=0.25, momentum=0.5)
