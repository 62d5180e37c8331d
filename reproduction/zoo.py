"""The tables of `docs/zoo.md`, read off the presets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from nested_models import InputError
from nested_models.analysis.tables import Table
from nested_models.models import MODELS, BindingTransformer, Model, Nested
from nested_models.models.base import INVARIANCES
from nested_models.models.bert import SIZES
from nested_models.tasks.base import Schema
from reproduction import markdown

_SHAPE = ("architecture", "layers", "units", "width", "embedding", "feed_forward")
_TRANSLATION = Schema("sequence", tuple("abcd"), (), max_input_length=3, max_target_length=3)
_SEQUENCE = replace(_TRANSLATION, targets_in_input=True)
_CLASSIFICATION = replace(_TRANSLATION, kind="classification", classes=("True", "False"))


def presets() -> str:
    """A row for the presets that are told the same and have the same built in."""
    alike = defaultdict(list)
    for model in sorted(MODELS.values(), key=lambda m: INVARIANCES.index(m.built_in.invariance)):
        invariance, told, how = model.built_in
        source = f"{invariance}: {how}" if how else invariance
        alike[source, "; ".join(told) or "nothing", _tasks(model)].append(model.name)
    rows = [[_names(names), *row] for row, names in alike.items()]
    return _table(["Presets", "Invariance", "Told, beyond the tokens", "Tasks"], rows)


def nested() -> str:
    rows = [
        [_names([model.name]), _part(model.outer), _part(model.inner.resolved(True))]
        for model in MODELS.values()
        if isinstance(model, Nested)
    ]
    return _table(["Preset", "Outer", "Inner"], rows)


def summaries(*names: str) -> str:
    return _table(["Preset", "What it is"], [[_names([n]), MODELS[n].summary] for n in names])


def bert_sizes() -> str:
    fields = ("layers", "width", "heads", "feed_forward", "dropout", "learning_rate", "batch_size")
    rows = [[_names([name]), *(f"{getattr(s, f):g}" for f in fields)] for name, s in SIZES.items()]
    return _table([_names([name]) for name in ("model.size", *fields)], rows)


def having(**settings: Any) -> str:
    """The binding Transformers with these settings."""
    family = (model for model in MODELS.values() if isinstance(model, BindingTransformer))
    return _names(m.name for m in family if all(getattr(m, k) == v for k, v in settings.items()))


def _tasks(model: Model) -> str:
    if not _accepts(model, _SEQUENCE):
        return "role-filler"
    kinds = "all" if _accepts(model, _CLASSIFICATION) else "sequence"
    return kinds if _accepts(model, _TRANSLATION) else f"{kinds} †"


def _accepts(model: Model, schema: Schema) -> bool:
    try:
        model.check(schema)
    except InputError:
        return False
    return True


def _part(part: Any) -> str:
    shape = (f"{key}={value}" for key in _SHAPE if (value := part.flat().get(key)))
    return f"`{type(part).__name__}({', '.join(shape)})`"


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return markdown.table(Table("zoo", "Zoo", header, rows))
