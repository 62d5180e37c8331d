"""The lexicon, the classes and the variables of `lexical`, on a small language."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from nested_models import Experiment, run
from nested_models.models import LEXICAL, Context
from nested_models.models.lexical.lexicon import induce, translations
from nested_models.models.lexical.variables import UNKNOWN, Variables
from nested_models.tasks import Data, Example, FileTask, Input
from tests.pins import curves

VERBS = {"walk": "WALK", "run": "RUN", "look": "LOOK"}
SIDES = {"left": "LEFT", "right": "RIGHT"}


def pairs(*texts):
    return [tuple(tuple(side.split()) for side in text.split(">")) for text in texts]


def commands(verbs):
    for verb, action in verbs.items():
        yield from (f"{verb} > {action}", f"{verb} twice > {action} {action}")
        for side, turn in SIDES.items():
            yield f"{verb} {side} > {turn} {action}"
        yield f"{verb} around left > {f'LEFT {action} ' * 2}"


TRAIN = pairs(*commands(VERBS), "jump > JUMP")
TEST = pairs(*commands({"jump": "JUMP"}))[1:] + pairs("run around right > RIGHT RUN RIGHT RUN")


def test_a_word_that_only_keeps_another_company_has_no_translation():
    assert translations(TRAIN) == VERBS | SIDES | {"jump": "JUMP"}


def test_a_word_that_was_met_once_joins_its_class():
    assert induce(TRAIN) == [SIDES, VERBS | {"jump": "JUMP"}]


def test_verbs_part_if_they_give_their_subject_different_roles_and_nouns_do_not():
    roles = {"ate": "agent", "sang": "agent", "melted": "theme", "broke": "theme"}
    nouns = [f"noun{n}" for n in range(8)]
    sentences = [
        *(
            f"{n} {v} > {n.upper()} {role} {v.upper()}"
            for n, (v, role) in product(nouns, roles.items())
        ),
        *(f"{n} {v} it > {v.upper()} {n.upper()}" for n, v in product(nouns[:2], roles)),
    ]
    found = {frozenset(own) for own in induce(pairs(*sentences))}
    assert found == set(map(frozenset, [nouns, ["ate", "sang"], ["melted", "broke"]]))


def test_inputs_that_differ_by_a_renaming_look_alike_and_get_their_own_translations():
    variables = Variables.induced(TRAIN)
    [(words, answer)] = pairs("walk around left > LEFT WALK LEFT WALK")
    other, target = ("jump", "around", "right"), variables.target(answer, words)
    assert variables.source(other) == variables.source(words)
    assert variables.translated(target, other) == ("RIGHT", "JUMP", "RIGHT", "JUMP")
    assert variables.source(("fly", "twice")).tokens == (UNKNOWN, "twice")


def test_the_encoder_cannot_tell_a_repeated_word_from_two_words_and_the_pointer_can():
    variables = Variables.induced(TRAIN)
    same, different = variables.source(("walk", "walk")), variables.source(("walk", "run"))
    assert same.tokens == different.tokens
    assert [len({*own.pair}) for own in (same, different)] == [1, 2]


def fitted(model, spell=str):
    train, test = (
        [Example(Input(tuple(map(spell, a))), tuple(map(spell, b))) for a, b in own]
        for own in (TRAIN, TEST)
    )
    predictor = model.fit(Data.of(train, test).for_training(), 0, context := Context())
    return predictor, test, context.history


def test_respelling_every_word_changes_neither_training_nor_answers(uncompiled):
    def spell(token):
        return "".join(chr(300 - ord(letter)) for letter in token)  # It reverses their order.

    model = curves.tiny(LEXICAL, epochs=1, epoch_size=16)
    (first, test, curve), (second, other, other_curve) = fitted(model), fitted(model, spell)
    assert np.array_equal([point[-1] for point in curve], [point[-1] for point in other_curve])
    answers = first.predict([example.input for example in test])
    assert any(answers)
    respelled = [tuple(map(spell, answer)) for answer in answers]
    assert second.predict([example.input for example in other]) == respelled


@pytest.mark.slow
def test_it_uses_a_word_wherever_its_class_stands_and_says_what_training_held():
    predictor, test, _ = fitted(LEXICAL.replace(epochs=1, epoch_size=6_400, layers=1, width=32))
    inputs = [example.input for example in test]
    assert predictor.predict(inputs) == [example.target for example in test]
    [note] = predictor.notes_on([*inputs, Input(("run", "left", "twice"))])
    assert note.endswith("training holds 5 of the 6 test inputs")


@pytest.mark.slow
def test_the_report_shows_the_classes_and_how_many_test_inputs_training_held(tmp_path, no_workers):
    for name, own in {"train": TRAIN, "test": TEST}.items():
        lines = (f"IN: {' '.join(source)} OUT: {' '.join(target)}\n" for source, target in own)
        (tmp_path / f"{name}.txt").write_text("".join(lines))
    task = FileTask(train=tmp_path / "train.txt", test=tmp_path / "test.txt")
    page, *_ = run(
        Experiment("mine", [LEXICAL.replace(epochs=0, layers=1)], [task]), tmp_path
    ).report.files
    assert "left → LEFT" in page.read_text()
    assert "training holds 5 of the 5 test inputs" in page.read_text()
    words = pd.read_csv(page.with_name("lexicon.csv")).set_index("word")
    assert words["translation"].to_dict() == VERBS | SIDES | {"jump": "JUMP"}
    assert words["class"]["jump"] == words["class"]["run"] != words["class"]["left"]
