"""A network made from a seed, with its compiled code, its batches, its decoding and its files."""

import io
import json
import re
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from math import prod
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import keras
import numpy as np
from keras import ops

from nested_models import hooks
from nested_models.errors import InputError
from nested_models.layers.base import mark_built, without_cudnn
from nested_models.training import backend
from nested_models.training.batches import Batch, Examples
from nested_models.training.global_state import default_precision, drawing_from, seeded
from nested_models.training.migration import load_former_weights
from nested_models.vocabulary import MASK, PAD, START, STOP

_WEIGHTS, _ABOUT = "network.weights.h5", "network.json"
_KEPT = 12
_HEADING = re.compile(r"Exception encountered when calling (.+?)\.?\n")
_BOLD = re.compile(r"\x1b\[1m((?:(?!\x1b\[1m).)*?)\x1b\[0m", re.DOTALL)
_NODE = re.compile(r"\{\{function_node .*?\}\}")
_LONGEST = 600
_compiled: OrderedDict[Hashable, Any] = OrderedDict()
T = TypeVar("T")


class Blueprint(NamedTuple):
    """`settings.method(sizes)` makes the Keras model, with all its weights."""

    settings: Hashable
    sizes: Hashable
    prefix: str = ""
    """Of the names of its activations."""
    method: str = "network"

    @property
    def has_users_layers(self) -> bool:
        """Whether the settings are of a user's class, or hold a function such as a mixer.

        Such layers may mix the rows of a batch, or keep state that is in no variable. So their
        network gets no filler rows, shares no compiled code, and is checked before it trains.
        """
        is_ours = type(self.settings).__module__.startswith("nested_models.models.")
        return not is_ours or any(map(callable, vars(self.settings).values()))


class CompiledNetwork:
    """Those of one blueprint share compiled code, so only a sweep's first seed pays for it."""

    def __init__(self, blueprint: Blueprint, seed: int) -> None:
        self.blueprint, self.seed, is_ours = blueprint, seed, not blueprint.has_users_layers
        with seeded(seed), default_precision(), _explained():
            made = getattr(blueprint.settings, blueprint.method)(blueprint.sizes)
            self.model = without_cudnn(mark_built(made))
            self.model.seed_generator = None if is_ours else keras.random.SeedGenerator()
        self.model.is_sealed, self.fills_batches, self._is_open = is_ours, is_ours, False
        self.model.spare_ids = getattr(blueprint.sizes, "spare", 0)
        self._sharing_key = None if is_ours else object()

    @classmethod
    def of(cls, blueprint: Blueprint, start: int | Path) -> Self:
        """A new one from a seed, or what `store` wrote, whose seed rebuilds any constants."""
        if isinstance(start, int):
            return cls(blueprint, start)
        if (about := start / _ABOUT).exists():
            self = cls(blueprint, json.loads(about.read_bytes())["seed"])
            self.model.load_weights(start / _WEIGHTS)
        else:  # Version 0.1.0, which scored every network with filler.
            (self := cls(blueprint, 0)).fills_batches = True
            load_former_weights(self.model, start / _WEIGHTS)
        return self

    def store(self, folder: Path) -> None:
        self.model.save_weights(weights := _WeightsInMemory())
        (folder / _WEIGHTS).write_bytes(weights.getvalue())
        (folder / _ABOUT).write_text(json.dumps({"seed": self.seed}), encoding="utf-8")

    def parameter_count(self) -> int:
        """Of its trainable weights. A weight that two layers share counts once."""
        return sum(prod(weight.shape) for weight in self.model.trainable_weights)

    def opened(self) -> keras.Model:
        """The model, for a user to change. Compiled code would miss that, so none is used again."""
        self._is_open, self.model.is_sealed = True, False
        return self.model

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds each call, so that nothing in Keras's global state decides its result."""
        with default_precision(), drawing_from(self.model.seed_generator), _explained():
            yield

    def run(self, method: str, *arguments: Any) -> Any:
        """Call a method of the model, such as `"decoder.step"`."""
        own = attrgetter(method)(self.model)
        if self.has_own_call and method != "call":
            raise InputError(
                "the parts of a nested model encode and decode apart, so their own call is not "
                "used; replace encoder.call or decoder.call instead"
            )
        with self.running():
            if not self._is_eager:
                function = self.shared(method, lambda: backend.compiled(self.model, own))
                return function([variable.value for variable in self.model.variables], *arguments)
            hooks.name_layers(self.model, self.blueprint.prefix)
            with keras.StatelessScope(initialize_variables=False):
                return own(*keras.tree.map_structure(_as_tensor, arguments))

    def batches(self, examples: Examples, repeats: bool = True) -> Iterator[Batch]:
        """The examples in order, for inference. There are few sizes, since each is compiled.

        A user's network gets no filler. With `repeats`, examples come again to fill its last batch.
        """
        size = len(examples) if hooks.active() else 16 if len(examples) <= 16 else 128
        if repeats and not self.fills_batches and len(examples) % size:
            rows = np.arange(len(examples) + -len(examples) % size) % len(examples)
            arrays = {name: array[rows] for name, array in examples.arrays.items()}
            examples = Examples(arrays, examples.constants)
        return examples.in_order(size, self.fills_batches)

    def map(self, function: Callable[[Batch], Any], examples: Examples) -> np.ndarray:
        """A function's rows for all the examples, computed in batches."""
        parts = [np.asarray(function(batch)) for batch in self.batches(examples)]
        return np.concatenate(parts)[: len(examples)]

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something compiled that all networks of this blueprint share. Only a few are kept."""
        key = (self.blueprint, self._sharing_key, key)
        _compiled[key] = kept = _compiled.pop(key) if key in _compiled else make()
        while len(_compiled) > _KEPT:
            _compiled.popitem(last=False)
        return kept

    def free_run(
        self,
        memory: Any,
        first: np.ndarray,
        steps: int,
        choose: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    ) -> np.ndarray:
        """Decode by feeding the decoder its own choices: [batch, steps, …].

        `choose` turns outputs into the next inputs, and says which rows have stopped. Decoding ends
        when all have; the later steps are then zeros. Uncompiled, each step reads the whole prefix
        anew, so that hooks see every step at once.
        """
        hooks.stop_if_complete()
        chosen = np.zeros((len(first), steps, *first.shape[1:]), first.dtype)
        previous, stopped = first, np.zeros(len(first), bool)
        if not self._is_eager:
            fixed, state = self.run("decoder.begin", memory, chosen.copy())
        for position in range(steps):
            if self._is_eager:
                prefix = np.concatenate([first[:, None], chosen[:, :-1]], axis=1)
                is_whole = self.has_own_call and isinstance(memory, dict)
                step = (
                    ("call", memory | {"prefix": prefix})
                    if is_whole
                    else ("decode", prefix, memory)
                )
                outputs = self.run(*step)[:, position]
            else:
                outputs, state = self.run(
                    "decoder.step", previous, np.array(position, np.int32), fixed, state
                )
            previous, stops = choose(np.asarray(outputs).astype(np.float32))
            chosen[:, position] = previous
            if (stopped := stopped | stops).all():
                break
        return chosen

    def greedy(self, memory: Any, rows: int, steps: int, unsayable: Any = False) -> np.ndarray:
        """The likeliest token id at each step: [rows, steps]. `unsayable` masks the logits."""

        def likeliest(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            logits[:, [PAD, START, MASK]] = logits[unsayable] = -np.inf
            ids = logits.argmax(axis=-1).astype(np.int32)
            return ids, ids == STOP

        return self.free_run(memory, np.full(rows, START, np.int32), steps, likeliest)

    @property
    def has_own_call(self) -> bool:
        """Whether a user has replaced the model's `call`. A batch then stands in for its memory."""
        return "call" in vars(self.model)

    @property
    def _is_eager(self) -> bool:
        return self._is_open or self.has_own_call or hooks.active()


class _WeightsInMemory(io.BytesIO):
    """HDF5 crashes the process if a write to disk fails, where Python raises `OSError`."""

    def __str__(self) -> str:
        """Keras picks the format by this name."""
        return _WEIGHTS


def _as_tensor(value: Any) -> Any:
    return None if value is None else ops.convert_to_tensor(value)


def cause(error: Exception) -> str:
    """One line: the innermost layer that Keras names, and the error itself."""
    text = str(error)
    layers, messages = _HEADING.findall(text), _BOLD.findall(text)
    message = " ".join(_NODE.sub("", messages[-1] if messages else text).split())
    if len(message) > _LONGEST:
        message = f"{message[: _LONGEST // 2]} … {message[-_LONGEST // 2 :]}"
    return f"{type(error).__name__}{f' in {layers[-1]}' if layers else ''}: {message}"


@contextmanager
def _explained() -> Iterator[None]:
    """Keras and TensorFlow bury the cause of an error under headings, and this brings it out."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the network raised {cause(error)}") from error
