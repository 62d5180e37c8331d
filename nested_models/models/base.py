"""What a model is, what it becomes once trained, and the checks and caveats that families share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, get_args

from pydantic import Field

from nested_models.errors import InputError
from nested_models.models.footprint import Footprint, Load
from nested_models.settings import Named
from nested_models.settings.description import is_ours
from nested_models.tasks.base import Answer, Input, Schema, TrainingData, Undeclared
from nested_models.training.context import Context

Width = Annotated[int, Field(ge=1, le=4_096)]
Layers = Annotated[int, Field(ge=1, le=48)]
Heads = Annotated[int, Field(ge=1, le=64)]
FeedForward = Annotated[int, Field(ge=1, le=16_384)]
Mixer = Callable[[int, bool], Any]
"""`mixer(width, causal)` gives a Keras layer, which is called with vectors, [batch, length, width],
and their padding mask. It returns vectors of that shape."""

LONGEST = 500
"""The most tokens in a sequence that is longer than its task's. Memory grows with the square."""
NO_DECODER = "a classification task needs no decoder"
MUTE = "without a pointer it cannot name an anonymous symbol, so it fails by design"
Invariance = Literal["learned", "from the data", "partly built in", "built in", "not stated"]
INVARIANCES = get_args(Invariance)
MARKERS = "which tokens are markers"
ROLES = "each word's role, and the role asked for"


class BuiltIn(NamedTuple):
    """What a model need not learn. Tables of models show it, and no id covers it."""

    invariance: Invariance
    """Where its indifference to a renaming of the symbols comes from, if it has any."""
    told: tuple[str, ...] = ()
    """What it is told, beyond the tokens."""
    how: str = ""


class Predictor(ABC):
    """A trained model. It is handed inputs only, so no target can leak into a score."""

    answers_in_text: ClassVar[bool] = False
    """Whether its answers are parsed from text, which may hold none."""

    is_causal = False
    """Whether one stack reads the input and goes on to write, so that it has no encoder."""

    @abstractmethod
    def predict(self, inputs: Sequence[Input]) -> list[Answer]:
        """One answer for each input, in order."""

    def doubts(self, inputs: Sequence[Input]) -> list[str]:
        """Why the answers to a user's own inputs could mislead, one line each."""
        return []

    def notes_on(self, inputs: Sequence[Input]) -> list[str]:
        """What a reader of its score on these test inputs should know, one line each."""
        return []

    def by_template(self) -> dict[str, "Predictor"]:
        """If it is prompted: itself, and the same model under the other standard templates."""
        return {}

    def keras_models(self) -> dict[str, Any]:
        """The Keras models that it predicts with, by name."""
        return {}

    def parameter_count(self) -> int | None:
        """How many numbers training or pretraining has set, if that is known."""
        return None

    def vocabularies(self) -> dict[str, list[str]]:
        """By the name of each Keras model that reads ids: the token or letter of each id."""
        return {}

    def word_vectors(self, words: Sequence[str]) -> Any:
        """A row for each word, or None if words have no vectors of their own."""
        return None

    def encoder_tokens(self, given: Input) -> list[str]:
        """What stands at each position of its encoder."""
        return list(given.tokens)

    def output_ids(self, given: Input, words: Sequence[str]) -> list[int] | None:
        """The index of each word's logit as the answer's start, or None if words have no logits."""
        return None

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write into an empty folder what `Model.load` needs, beyond the settings and schema."""


class Model(Named):
    """Settings that, given training data and a seed, yield a `Predictor`."""

    uses_keras: ClassVar[bool] = True
    """False spares workers the import."""

    reads_images: ClassVar[bool] = False
    """Whether, given `Schema.images`, it sees those and not which symbol each is."""

    longest_input: ClassVar[int] = 0
    """The most tokens in a sequence, for a model that reads longer ones than its task has."""

    @property
    def built_in(self) -> BuiltIn:
        """A class may give it in one line, as `built_in: ClassVar = BuiltIn("learned")`."""
        return BuiltIn("not stated")

    @property
    def audit_examples(self) -> int | None:
        """The audit's default `examples`, for a model whose answers are slow or cost money."""
        return None

    @property
    def reads_text(self) -> bool:
        """Whether it reads and writes natural language, so that it is audited in English."""
        return False

    @property
    def worker_mb(self) -> int:
        """The memory that a trial needs, if that is known to be more than is usual."""
        return 0

    def check(self, schema: Schema) -> None:
        """Raise `InputError`, with the reason, if this model cannot serve such a task."""

    def unused_settings(self, schema: Schema) -> dict[str, str]:
        """The settings that have no effect on such a task, each with the reason."""
        return {}

    def footprint(self, load: Load) -> Footprint:
        """A low estimate of the memory that training takes. An unknown network counts as none."""
        return Footprint()

    def caveats(self, data: TrainingData) -> list[str]:
        """What a reader of this model's scores on this task should know, one line each."""
        return []

    @abstractmethod
    def fit(self, data: TrainingData, seed: int, context: Context) -> Predictor:
        """Train from nothing, every stage included."""

    @abstractmethod
    def load(self, folder: Path, schema: Schema) -> Predictor:
        """The predictor that `Predictor.save` wrote."""


def check_task(model: Model, schema: Schema) -> None:
    """The model's own check. One that reads tokens must not be scored as if it had seen images."""
    if schema.images and not model.reads_images:
        raise InputError("it reads no images, as esbn, transformer and lstm do; unset task.images")
    if schema.images and schema.unlisted:
        raise InputError("the task announces unlisted symbols, and has no images of them")
    if schema.cue and not model.reads_text and is_ours(type(model).fit):
        raise InputError("this task is for a language model, such as hf:NAME or openai:NAME")
    model.check(schema)


def unused(reason: str, *settings: str, when: object = True) -> dict[str, str]:
    """Entries for `Model.unused_settings`, or none unless `when` holds."""
    return dict.fromkeys(settings, reason) if when else {}


def unused_decoder(schema: Schema) -> dict[str, str]:
    """Those entries for a model in which only the decoder is a Transformer."""
    return unused(NO_DECODER, "layers", "heads", "feed_forward", "dropout", when=schema.classes)


def require_targets_in_input(schema: Schema) -> None:
    """The check for a model that points, or that cannot tell absent symbols apart."""
    if schema.kind == "sequence" and not schema.targets_in_input:
        raise InputError(
            "it can only answer with tokens of its input, and this task's targets hold others"
        )


def require_markers(schema: Schema) -> None:
    """The check for a model to which all tokens look alike, unless they are markers."""
    if isinstance(schema.markers, Undeclared):
        raise InputError(
            "it tells tokens apart only if they are markers, and the task does not declare its "
            'markers. Name the tokens that have a fixed meaning, as in --set "task.markers=copy '
            'flip", or give --set task.markers=none. A task in Python passes markers= to Data.of'
        )


def require_roles(schema: Schema, stripes: int | None = None) -> None:
    """The check for a model that is told the roles, and may need a stripe for each."""
    if not schema.roles:
        raise InputError("it stores and queries roles, and this task has none")
    if stripes is not None and schema.roles > stripes:
        raise InputError(f"{schema.roles} roles need as many stripes; raise model.stripes")


def partial_pass(recipe: Any, data: TrainingData) -> list[str]:
    """The caveat for training that ends before it has met every example."""
    if recipe.epoch_size and (shown := recipe.epochs * recipe.epoch_size) < len(data.train):
        met = f"{shown:,} of {len(data.train):,}"
        return [f"training meets {met} examples (model.epochs × model.epoch_size)"]
    return []


def unseen_outputs(data: TrainingData) -> list[str]:
    """The caveat for a model that has an output unit for each word.

    The test set is out of sight. Where answers repeat words of their input, any new word may be
    asked for; elsewhere only those that the evaluation set asks for are known to be.
    """
    if data.schema.classes:
        return []
    unseen, repeats_input = set(data.schema.symbols), False
    for example in data.train:
        given = {*example.input.tokens, *(example.input.pair or ())}
        unseen -= given.union(example.target)
        repeats_input |= not given.isdisjoint(example.target)
    if not repeats_input:
        unseen &= {token for example in data.eval for token in example.target}
    if not (count := len(unseen)):
        return []
    return [f"a word is one token, so the output layer never trained on {count} withheld words"]


class LazyModules:
    """The modules of a package, each imported when it is first used.

    A family's settings reach Keras only through this, so that quick commands never import it.
    """

    def __init__(self, package: str) -> None:
        self._package = package

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return import_module(f"{self._package}.{name}")


def whole_heads(settings: Any) -> Any:
    """The validator for settings whose attention heads share the width between them."""
    if settings.width % settings.heads:
        raise ValueError(f"width={settings.width} is not a multiple of heads={settings.heads}")
    return settings
