"""A causal model or an encoder-decoder that reads a task as text, and answers in text."""

import re
import sys
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from jinja2 import TemplateError
from torch import nn

from nested_models import hooks
from nested_models.adapters.prompts import TextPredictor, Wording
from nested_models.adapters.pytorch.decoding import Reader, reader_for
from nested_models.adapters.pytorch.hooked import Hooked
from nested_models.adapters.pytorch.loading import context_length, positions, quiet
from nested_models.adapters.pytorch.tokenizing import Ids, framed, pieces, text_of
from nested_models.adapters.pytorch.training import Tensors, deterministic
from nested_models.adapters.replies import END_OF_TEXT
from nested_models.errors import InputError, one_line
from nested_models.models.spares import spares
from nested_models.tasks.base import Answer, Example, Input, Schema
from nested_models.tasks.english.margins import Choice
from nested_models.tasks.examples import unanswered, unparsed
from nested_models.training.batches import Examples, padded

_ALLOWANCE = 32
"""Further tokens for an answer that may hold unlisted words, or a chat model's Markdown."""
_REPLY = 64
"""Further tokens for a reply that may be a whole sentence."""
_TODAY = datetime(2024, 7, 26)
"""The date that every chat template is told. Llama 3's has the same default."""


class LanguageModel(TextPredictor):
    scores_options = True
    """Whether it chooses among classes or candidates by likelihood, and not by its reply."""

    def __init__(
        self, network: Any, tokenizer: Any, wording: Wording, schema: Schema, chat: bool
    ) -> None:
        super().__init__(wording, schema)
        self.network, self.tokenizer = network, tokenizer
        self.is_causal = not network.config.is_encoder_decoder
        has_chat = chat and self.is_causal and tokenizer.chat_template
        self.chat = _undated(tokenizer.get_chat_template()) if has_chat else ""
        """The chat template, if one is used."""
        self._context = context_length(network, tokenizer)
        self._decoder_positions = positions(network, "decoder")
        self.stops = stops_of(network, tokenizer)
        self._opening, self._end = self._around_answers()
        self.stops |= {self._end}
        self.chooses = self.scores_options and bool(schema.classes or schema.cue)
        self.options = self._options() if self.chooses else []
        """The ids of each class."""
        self._room, self.limit = self._answer_lengths()
        """The tokens that a prompt must leave for its answer, and the most that are decoded."""
        self._reader: Reader | None = None

    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.network.parameters())

    def _around_answers(self) -> tuple[Ids, int]:
        """The special tokens before an answer, and the one that ends it."""
        if not self.is_causal and (frame := framed(self.tokenizer, [-1])[0])[-1] != -1:
            return frame[: frame.index(-1)], frame[frame.index(-1) + 1]
        end = self.tokenizer.eos_token_id
        return (), min(self.stops) if end is None else end

    def _answer_lengths(self) -> tuple[int, int]:
        if self.options:
            return (longest := max(map(len, self.options))), longest
        words, count = self.wording.words, self.schema.max_target_length
        tokens = (*self.schema.tokens, *spares(self.schema)) if words else self.schema.tokens
        widths = (len(pieces(self.tokenizer, words.get(t, t))) for t in tokens)
        around = len(self._opening) + 2  # A full stop, and the token that ends the answer.
        longest = max(widths, default=1) * count + around
        if words:
            return longest, longest + (_ALLOWANCE if self.chat else 0)
        return count + around, longest + _ALLOWANCE

    def prompt(self, given: Input) -> str:
        if not self.chat:
            return self.wording.prompt(given)
        messages = [
            {"role": role, "content": text}
            for turn in self.wording.turns(given)
            for role, text in zip(("user", "assistant"), turn, strict=True)
        ]
        return self._chat_text(messages, continue_final_message=True)

    def _chat_text(self, messages: list[dict[str, str]], **ending: bool) -> str:
        options = {"chat_template": self.chat, "tokenize": False, **ending}
        try:
            return str(self.tokenizer.apply_chat_template(messages, **options))
        except (TemplateError, ValueError) as error:
            cause = one_line(error)[:200]
            raise InputError(f"its chat template fails ({cause}); set model.chat=false") from error

    def encode(self, inputs: Sequence[Input]) -> list[Ids]:
        """Each whole prompt. One that leaves no room for its answer is refused."""
        prompts = self._ids([self.prompt(given) for given in inputs])
        self._require_room(max(prompts, key=len), self._room)
        return prompts

    def encoder_tokens(self, given: Input) -> list[str]:
        return [_texts(self.tokenizer)[number] for number in self.encode([self.as_read(given)])[0]]

    def output_ids(self, given: Input, words: Sequence[str]) -> list[int] | None:
        """None if every answer opens with a special token, as BART's do."""
        answers = [own if self.schema.classes else (own,) for own in map(str.strip, words)]
        return None if self._opening else [self._target(answer)[0] for answer in answers]

    def _spare(self, prompt: Ids) -> int:
        """The most tokens that can follow a prompt."""
        if self.is_causal:
            return self._context - len(prompt)
        return self._decoder_positions or sys.maxsize

    def _require_room(self, prompt: Ids, answer: int) -> None:
        if len(prompt) > self._context or answer > self._spare(prompt):
            advice = "; lower model.shots" if self.wording.shots else ""
            raise InputError(
                f"a prompt of {len(prompt):,} tokens leaves no room for its answer: the model's "
                f"context holds {self._context:,}{advice}"
            )

    def answer(self, inputs: Sequence[Input]) -> Sequence[Answer]:
        prompts, [like] = self.encode(inputs), self._ids([self.prompt(Input(()))])
        with quiet(), deterministic(), torch.no_grad():
            reader: Reader = Hooked(self.network)
            if not hooks.active():
                reader = reader_for(self.network, prompts, like, self.limit, self._reader)
                self._reader = reader
            reader.progress = partial(self.context.progress, self.stage)
            if self.chooses:
                return self._choose(reader, inputs, prompts)
            limits = [min(self.limit, self._spare(prompt)) for prompt in prompts]
            decoded = reader.greedy(prompts, limits, self.stops)
        for prompt, ids in zip(prompts, decoded, strict=True):
            # The context, and not the model, may have ended an answer that could still be right.
            is_cut = ids[-1] not in self.stops and len(ids) < self.limit and not self.wording.words
            if is_cut and len(self._text(ids).split()) <= self.schema.max_target_length:
                self._require_room(prompt, len(ids) + 1)
        return self.read(decoded, inputs)

    def _choose(
        self, reader: Reader, inputs: Sequence[Input], prompts: Sequence[Ids]
    ) -> Sequence[Answer]:
        """The likeliest class, or the likeliest of each input's candidates."""
        if classes := self.schema.classes:
            found = reader.likelihoods(prompts, [self.options] * len(prompts))
            return [classes[scores.index(max(scores))] for scores in found]
        names = [given.pair or () for given in inputs]
        ids = {name: self._target((name,))[:-1] for name in set().union(*names)}
        options = [_distinct(own, [ids[name] for name in own]) for own in names]
        for prompt, own in zip(prompts, options, strict=True):
            self._require_room(prompt, max(map(len, own)))
        found = reader.likelihoods(prompts, options)
        return [Choice(dict(zip(*own, strict=True))) for own in zip(names, found, strict=True)]

    def read(self, decoded: Sequence[Ids], inputs: Sequence[Input] = ()) -> list[Answer]:
        """The answer in each continuation. Text that never stops is no answer."""
        texts = list(map(self._text, decoded))
        parsed = zip(self.wording.parse(texts, self.schema, inputs), decoded, texts, strict=True)
        return [
            answer if ids[-1] in self.stops else (unparsed(f"{text.strip()} …"),)
            for answer, ids, text in parsed
        ]

    def _text(self, ids: Ids) -> str:
        """The text up to the stop. A model may have more outputs than its tokenizer has tokens."""
        ids = ids[len(self._opening) :] if ids[: len(self._opening)] == self._opening else ids
        if not _texts(self.tokenizer).keys() >= set(ids):
            return f"the token ids {list(ids)}, of which the tokenizer lacks some"
        last = text_of(self.tokenizer, ids[-1:], skip_special_tokens=True).partition("\n")[0]
        return text_of(self.tokenizer, ids[:-1]) + last

    def examples(self, examples: Sequence[Example]) -> Examples:
        """Arrays for `TextObjective`. Ids are one higher than the tokenizer's, so that 0 pads."""
        prompts = self.encode([example.input for example in examples])
        targets = [self._target(example.target) for example in examples]
        pairs = list(zip(prompts, targets, strict=True))
        for prompt, target in pairs:
            self._require_room(prompt, len(target))
        if self.is_causal:
            prompts = [prompt + target[:-1] for prompt, target in pairs]
            targets = [(-1,) * (len(prompt) - 1) + target for prompt, target in pairs]
        return Examples(
            {
                name: padded([[n + 1 for n in ids] for ids in rows], max(map(len, rows)))
                for name, rows in (("source", prompts), ("target", targets))
            }
        )

    def _ids(self, texts: list[str]) -> list[Ids]:
        tokenizer = self.tokenizer
        if not self.is_causal:
            return [framed(tokenizer, pieces(tokenizer, text))[0] for text in texts]
        rows = tokenizer(texts, add_special_tokens=not self.chat, verbose=False)["input_ids"]
        return [tuple(ids[:-1] if ids[-1] == tokenizer.eos_token_id else ids) for ids in rows]

    def _target(self, answer: Answer) -> Ids:
        """What fine-tuning teaches it to say."""
        ids = pieces(self.tokenizer, text) if (text := self.wording.output(answer)) else ()
        return (*self._opening, *ids, self._end)

    def _options(self) -> list[Ids]:
        """A class is scored without its ending, unless it is the start of another."""
        ended = _distinct(self.schema.classes, list(map(self._target, self.schema.classes)))
        bare = [ids[:-1] for ids in ended]
        if not any(a != b and a == b[: len(a)] for a in bare for b in bare):
            return bare
        if self.wording.shots and not self.chat:
            return [(*ids, *self._ids(["a\n"])[0][-1:]) for ids in bare]
        return ended


class Generating(LanguageModel):
    """It is asked as a server asks: in one message, with its reply read to the end of the turn."""

    scores_options = False

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self.limit += _REPLY
        if self.chat:
            self.stops = stops_of(self.network, self.tokenizer, ends_lines=False)

    def prompt(self, given: Input) -> str:
        message = {"role": "user", "content": (text := self.wording.prompt(given))}
        return self._chat_text([message], add_generation_prompt=True) if self.chat else text

    def read(self, decoded: Sequence[Ids], inputs: Sequence[Input] = ()) -> list[Answer]:
        """A base model never ends its turn, so only a chat model's reply counts as cut off."""
        cut: Answer = unanswered("cut off") if self.schema.classes else (unanswered("cut off"),)
        answers = self.wording.parse(list(map(self._text, decoded)), self.schema, inputs)
        return [
            cut if self.chat and ids[-1] not in self.stops else answer
            for answer, ids in zip(answers, decoded, strict=True)
        ]


class FineTuned(LanguageModel):
    def prompt(self, given: Input) -> str:
        return super().prompt(given) if self.is_causal else self.wording.input(given)

    def choose_start_token(self) -> None:
        """Have an encoder-decoder start its answers as transformers does in training.

        mBART starts from the last token of its target, which names the language.
        """
        if shift := getattr(self.network, "prepare_decoder_input_ids_from_labels", None):
            target, _ = framed(self.tokenizer, pieces(self.tokenizer, "a"))
            start = int(shift(labels=torch.tensor([target]))[0, 0])
            self.network.generation_config.decoder_start_token_id = start

    def read(self, decoded: Sequence[Ids], inputs: Sequence[Input] = ()) -> list[Answer]:
        """Training teaches it to write an empty sequence as a stop alone."""
        answers = zip(decoded, super().read(decoded, inputs), strict=True)
        return [() if ids == self._target(()) else answer for ids, answer in answers]

    def save(self, folder: Path) -> None:
        super().save(folder)
        with quiet():
            self.network.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)


class TextObjective(nn.Module):
    """The cross-entropy of an answer's tokens, and not of its prompt's."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def objective(self, batch: Tensors) -> tuple[Any, Any]:
        source, target = batch["source"], batch["target"]
        inputs = {"input_ids": (source - 1).clamp(min=0), "attention_mask": (source > 0).long()}
        if self.network.config.is_encoder_decoder:
            first = self.network.generation_config.decoder_start_token_id
            start = torch.full_like(target[:, :1], first)
            inputs["decoder_input_ids"] = torch.cat([start, (target[:, :-1] - 1).clamp(min=0)], 1)
        logits = self.network(**inputs, use_cache=False).logits[kept := target > 0]
        return nn.functional.cross_entropy(logits, target[kept] - 1, reduction="sum"), kept.sum()


def _distinct(names: Sequence[str], options: list[Ids]) -> list[Ids]:
    """The ids of these answers, once it is sure that they differ."""
    first: dict[Ids, str] = {}
    for ids, name in zip(options, names, strict=True):
        if first.setdefault(ids, name) != name:
            raise InputError(f"the tokenizer reads the answers {first[ids]} and {name} alike")
    return options


def stops_of(network: Any, tokenizer: Any, ends_lines: bool = True) -> frozenset[int]:
    """The ids that end a text or a turn, and perhaps those that end a line."""
    ends = network.generation_config.eos_token_id
    ends = [*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id]
    ends += (n for n, text in _texts(tokenizer).items() if END_OF_TEXT.match(text))
    ends += (n for n, text in _texts(tokenizer).items() if ends_lines and "\n" in text)
    if not (stops := frozenset(ends) - {None}):
        raise InputError("the tokenizer has no token that ends a line or a text")
    return stops


@lru_cache(maxsize=1)
def _texts(tokenizer: Any) -> dict[int, str]:
    """The text of each id."""
    numbers = sorted(tokenizer.get_vocab().values())
    return dict(zip(numbers, tokenizer.batch_decode([[n] for n in numbers]), strict=True))


def _undated(template: str) -> str:
    """A chat template in which a macro that tells a fixed date hides `strftime_now`."""
    codes = sorted(set(re.findall(r"%-?[aAbBcdDeFHIjmMpSTxXyY]", template)))
    filters = "".join(f"|replace('{code}', '{_TODAY.strftime(code)}')" for code in codes)
    return "{% macro strftime_now(format) %}{{ format" + filters + " }}{% endmacro %}\n" + template
