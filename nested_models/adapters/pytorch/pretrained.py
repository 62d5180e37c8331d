"""Prompts, fine-tunes and loads pretrained models."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from torch import nn

from nested_models.adapters.checkpoint import Checkpoint, Kind, kind_of, read_config
from nested_models.adapters.huggingface import HuggingFace
from nested_models.adapters.prompts import BAR, StoryWording, Wording
from nested_models.adapters.pytorch import loading, training
from nested_models.adapters.pytorch.heads import WEIGHTS, Decoder, HeadPredictor, WithHead
from nested_models.adapters.pytorch.language_model import (
    FineTuned,
    Generating,
    LanguageModel,
    TextObjective,
)
from nested_models.adapters.pytorch.tokenizing import altered, draw_words, framed, pieces
from nested_models.adapters.pytorch.training import Tensors
from nested_models.errors import InputError
from nested_models.models.base import Predictor
from nested_models.models.layout import TokenLayout
from nested_models.models.spares import stand_ins
from nested_models.tasks.base import Input, Schema, TrainingData
from nested_models.tasks.examples import rename
from nested_models.training.batches import Batch, padded, subseed
from nested_models.training.context import Context
from nested_models.training.recipe import Recipe

_WIDTH = 128
"""The width of the classifier or decoder that an encoder gets."""
_DECODER = (2, 4, 256, 0.0)
"""That decoder's layers, heads, feed-forward width and dropout."""


def prompt(model: HuggingFace, data: TrainingData, seed: int, context: Context) -> Predictor:
    wording = Wording.of(model, _prepare(model, data.schema, seed, context), data, seed)
    if data.schema.cue and model.adapt != "generate":  # No reply is read, so none is asked for.
        wording = StoryWording({}, cue=data.schema.cue, starts_answer=model.kind == "causal")
    predictor = _prompted(model, wording, data.schema)
    predictor.report_to(context, data.train[-1].input, model.compare_templates)
    return predictor


def fine_tune(model: HuggingFace, data: TrainingData, seed: int, context: Context) -> Predictor:
    wording = Wording(_prepare(model, data.schema, seed, context), model.template)
    if data.schema.cue:
        wording = StoryWording({}, cue=data.schema.cue)
    training.reseed(subseed(seed, "weights"))
    network = loading.network_in(model.checkpoint.folder(), model.kind)
    parts = network, loading.shared_tokenizer(model.checkpoint), wording, data.schema
    options: dict[str, Any] = {"bfloat16": model.precision == "bfloat16"}
    predictor: EncoderPredictor | FineTuned
    if model.kind == "encoder":
        predictor = EncoderPredictor(*parts)
        context.facts |= wording.facts()
        network, encode = predictor.network, predictor.layout.examples
        options["head_rate"] = model.head_learning_rate
    else:
        predictor = FineTuned(*parts, model.chat)
        predictor.choose_start_token()
        predictor.report_to(context, data.train[-1].input, compares_templates=False)
        network, encode = TextObjective(network), predictor.examples
    examples, evaluation = encode(data.train), encode(data.eval) if data.eval else None
    with loading.quiet():
        training.train(network, examples, evaluation, Recipe.of(model), seed, context, **options)
    return predictor


def load(model: HuggingFace, folder: Path, schema: Schema) -> Predictor:
    """The files in the folder show how the model was adapted."""
    wording = Wording.load(folder)
    if not (folder / "config.json").exists():
        return _prompted(model, wording, schema)
    parts = loading.tokenizer_in(folder), wording, schema
    if (folder / WEIGHTS).exists():
        predictor = EncoderPredictor(loading.empty_encoder(folder), *parts)
        predictor.restore(folder)
        return predictor
    has_encoder = kind_of(read_config(folder)) == "encoder-decoder"
    kind: Kind = "encoder-decoder" if has_encoder else "causal"
    return FineTuned(loading.network_in(folder, kind), *parts, model.chat)


def altered_words(checkpoint: Checkpoint, schema: Schema) -> list[str]:
    """The task's words that the model is given as they are, but that its tokenizer alters."""
    tokenizer = loading.shared_tokenizer(checkpoint)
    return [] if draw_words(tokenizer, schema, 0) else altered(tokenizer, schema.tokens)


def _prepare(model: HuggingFace, schema: Schema, seed: int, context: Context) -> dict[str, str]:
    """Check and record the device, and draw the words that stand for symbols."""
    if model.precision == "bfloat16":
        training.require_fast_bfloat16()
    context.facts["device"] = training.device_name()
    tokenizer = loading.shared_tokenizer(model.checkpoint)
    other_text = f"{model.instruction} {model.template} {tokenizer.chat_template or ''}"
    return draw_words(tokenizer, schema, seed, other_text)


def _prompted(model: HuggingFace, wording: Wording, schema: Schema) -> LanguageModel:
    model.checkpoint.folder()  # Changed files are refused, whether or not this worker has the old.
    network = loading.shared_network(model.checkpoint, model.precision)
    tokenizer = loading.shared_tokenizer(model.checkpoint)
    kind = Generating if model.adapt == "generate" else LanguageModel
    return kind(network, tokenizer, wording, schema, model.chat)


class PieceLayout(TokenLayout):
    """Inputs as the tokenizer frames them, with ids one higher than its own, so that 0 pads."""

    def __init__(self, schema: Schema, tokenizer: Any, wording: Wording, most: int) -> None:
        super().__init__(schema)
        self._tokenizer, self._most, self._has_words = tokenizer, most, bool(wording.words)
        self._pieces = cache(lambda token: pieces(tokenizer, wording.output((token,))))
        # GPT-2's tokenizer, for one, puts nothing between the two sequences of a pair. Trials that
        # have words without interchangeable symbols are older, and were trained without a bar.
        frame = framed(tokenizer, [-1], [-2])[0]
        is_older = wording.words and not schema.interchangeable
        needs_bar = frame.index(-2) == frame.index(-1) + 1 and not is_older
        self._bar = pieces(tokenizer, wording.output((BAR,))) if needs_bar else ()

    def inputs(self, inputs: Sequence[Input]) -> Batch:
        rows, segments = [], []
        for given in inputs:
            names = stand_ins(self.schema, given)
            parts = (rename(part, names) if self._has_words else part for part in given if part)
            first, *second = ([n for t in part for n in self._pieces(t)] for part in parts)
            ids, types = framed(self._tokenizer, first, *([*self._bar, *own] for own in second))
            rows.append([number + 1 for number in ids])
            segments.append(types)
        if (length := max(map(len, rows), default=1)) > self._most:
            raise InputError(f"an input has {length:,} tokens, and the model reads {self._most:,}")
        return {"source": padded(rows, length), "segments": padded(segments, length)}

    def tokens(self, given: Input) -> list[str]:
        """A piece that is the whole of one of the input's words goes by that word."""
        whole = {self._pieces(token): token for token in given.all_tokens}
        ids = (self.inputs([given])["source"][0] - 1).tolist()
        return [whole.get((number,)) or self._tokenizer.decode([number]) for number in ids]


class _Encoder(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network, self.width = network, network.config.get_text_config().hidden_size

    def forward(self, batch: Tensors) -> tuple[Any, Any]:
        config, length = self.network.config, int((batch["source"] > 0).sum(1).max())
        padding_mask = (source := batch["source"][:, :length]) > 0
        ids = (source - 1).where(padding_mask, getattr(config, "pad_token_id", None) or 0)
        inputs = {"input_ids": ids, "attention_mask": padding_mask.long()}
        if getattr(config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = batch["segments"][:, :length]
        return self.network(**inputs).last_hidden_state, padding_mask


class EncoderPredictor(HeadPredictor):
    """A pretrained encoder, such as BERT, under a new classifier or before a new decoder."""

    def __init__(self, network: Any, tokenizer: Any, wording: Wording, schema: Schema) -> None:
        self._tokenizer, self._wording = tokenizer, wording
        layout = PieceLayout(schema, tokenizer, wording, loading.context_length(network, tokenizer))
        decoder = None if schema.classes else Decoder(layout.sizes, _WIDTH, *_DECODER)
        super().__init__(WithHead(_Encoder(network), _WIDTH, len(schema.classes), decoder), layout)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self._wording.save(folder)
        self._tokenizer.save_pretrained(folder)
        self.network.encoder.network.config.save_pretrained(folder)
