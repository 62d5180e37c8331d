"""A short learning curve of each preset, and of each path through a network that presets miss."""

from contextlib import suppress
from functools import cache
from unittest.mock import patch

from nested_models import InputError, models, tasks
from nested_models.training.devices import backend_name

TINY = {
    "epochs": 2,
    "pretrain_epochs": 2,
    "epoch_size": 40,  # The last batch is a short one.
    "batch_size": 16,
    "learning_rate": 0.01,
    "buckets": 1,
    "size": "tiny",
    "layers": 1,
    "units": 8,
    "width": 16,
    "heads": 2,
    "episodes": 300,
    "cycles": 1,
    "resets": 2,
    "reset_steps": 2,
    "outer.epochs": 2,
    "outer.epoch_size": 120,
    "outer.units": 8,
    "outer.width": 12,
    "outer.min_accuracy": 0,
}
FEW = {"train_size": 64, "eval_size": 32, "test_size": 32, "max_length": 4}
PICTURED = {"symbols": 10, "withheld": 5, "train_size": 64, "test_size": 32, "images": "glyphs"}
TASKS = {
    "sentences": tasks.NF,
    "pairs": tasks.COPY_DETECTION.replace(FEW),
    "tokens": tasks.COPY_REVERSE.replace(FEW),
    "long": tasks.COPY_REVERSE.replace(FEW, max_length=18, eval_size=0),
    "queries": tasks.FC.replace(form="query"),
    "blanks": tasks.RECALL.replace(symbols=16, pairs=2, length=10, train_size=64, test_size=32),
    "images": tasks.IDENTITY_RULES.replace(PICTURED),
}


def tiny(preset, changes=None, **settings):
    for key, value in TINY.items():
        with suppress(InputError):  # It has no such setting.
            preset = preset.replace({key: value})
    return preset.replace(changes, **settings)


def tasks_of(model):
    try:
        model.check(TASKS["pairs"].data(0).schema)
    except InputError:
        return ["tokens" if isinstance(model, models.Primitives | models.Lexical) else "sentences"]
    return ["pairs", "tokens"]


def task_for(model, name):
    """BERT's cases are large enough for training to hold every token, but for `sentences`."""
    is_enlarged = isinstance(model, models.Bert) and name != "sentences"
    return TASKS[name].replace(train_size=900) if is_enlarged else TASKS[name]


def embedding(vocabulary_size, length):
    import keras

    return keras.layers.Embedding(vocabulary_size, 8)


DEEP = {"layers": 2, "dropout": 0.2}
SWITCHES = {"symbols": "random", "first_places": True, "identity": True, "states": 4}
VARIANTS = {
    *("places_beside", "places_instead", "state_markers", "identity_attention", "lexinvariant"),
    *("ol_il_embed", "ot_il", "ot_ind", "roberta", "wm", "wmo"),
    *("relational_learned", "ol_ir", "ol_looped", "mamba", "deltanet"),
}
"""Other presets cover their parts. These meet one task, and the others meet two where they can."""
PRESETS = {
    f"{name}-{task}": (tiny(preset), task_for(preset, task))
    for name, preset in models.MODELS.items()
    for task in tasks_of(preset)[: 1 if name in VARIANTS else None]
}
CASES = PRESETS | {
    case: (model, task_for(model, case.partition("-")[2]))
    for case, model in {
        "ol_il-tokens": tiny(models.OL_IL),
        "every_switch-tokens": tiny(models.BINDER, SWITCHES, pointer=False, positions="relative"),
        "deep_pointer-tokens": tiny(models.BINDER, DEEP, identity=True, positions="relative"),
        "deep_transformer-tokens": tiny(models.TRANSFORMER, DEEP, weight_decay=1),
        "deep_bert-tokens": tiny(models.BERT, DEEP),
        "deep_roberta-pairs": tiny(models.ROBERTA, DEEP),
        "deep_ol_ip-tokens": tiny(models.OL_IP, layers=2),
        "lstm_dropout-tokens": tiny(
            models.LSTM, dropout=0.2, weight_decay=1, decayed_weights="all"
        ),
        "learned_codes-tokens": tiny(models.ESBN, codes="learned", dropout=0.2),
        "own_encoder-tokens": tiny(models.KerasEncoder(build=embedding)),
        "buckets-long": tiny(models.TRANSFORMER, buckets=2, epoch_size=None),
        # Narrower than the word vectors, and so narrow that attention works on plain tensors.
        "narrow_ol_it-tokens": tiny(models.OL_IT, width=8, positions="uniform", as_in_paper=True),
        # Wider than the table of words, where attention works on factored vectors.
        "wide_ot_it-sentences": tiny(models.OT_IT, {"outer.width": 48}, width=32),
        **{
            f"{model.name}-sentences": tiny(model, gates="learned")
            for model in (models.WM, models.WMO, models.TWO_LEVEL)
        },
        "fixed_gates-queries": tiny(models.TWO_LEVEL, gates="fixed"),
        "ol_ind-queries": tiny(models.OL_IND),
        "bert-sentences": tiny(models.BERT),
        "two_passes-blanks": tiny(models.LOOPED, passes=2, without=["same_rank"]),
        "gpt-blanks": tiny(models.GPT),
        "inner_mamba-sentences": tiny(
            models.OL_IL.replace(inner=models.InnerDecoderOnly(architecture="mamba"))
        ),
        # Context normalisation magnifies rounding in a unit that hardly varies, and Adam then
        # follows that. So these learn too slowly for it to matter.
        "lstm-images": tiny(models.LSTM, learning_rate=1e-7),
        "esbn-images": tiny(models.ESBN, image_width=8, image_learning_rate=1e-7),
        "reward_gates-queries": tiny(models.TWO_LEVEL, gates="reward"),
    }.items()
}
CONTRACT = [*PRESETS, "ol_il-tokens", "every_switch-tokens"]
"""The cases that the zoo's contract test trains."""
ON_JAX = ("ol_ip-sentences", "transformer-pairs", "srn-sentences")
"""Only the training step is particular to a backend, so a few cases serve."""
FILE, GOLDEN = ("curves-jax", ON_JAX) if backend_name() == "jax" else ("curves", tuple(CASES))
_context = models.Context()
"""One for all cases, so that each outer model is pretrained once."""


def fit(case, seed, context=_context):
    """The trained predictor, and its learning curves."""
    model, task = CASES[case]
    context.history = []
    # These outer models have no bar to pass, and spelling 10,000 words would take most of the time.
    with patch("nested_models.models.nested.frozen_outer.FrozenOuter.misspelled", return_value=[]):
        return model.fit(task.data(0).for_training(), seed, context), context.history


@cache
def fitted(case):
    return fit(case, 0)


def values(case):
    return [[*point, float(f"{value:.8g}")] for *point, value in fitted(case)[1]]
