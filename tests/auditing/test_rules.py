"""Audits of a user's rules and files, and of the group `variables`."""

import random
from collections import Counter
from itertools import combinations
from zlib import crc32

import pytest

from nested_models import InputError
from nested_models.auditing.trials import choose
from nested_models.tasks import REBINDING, FileTask, Input, Rule
from tests.auditing.asking import drawn, judged, signs

SMALL = {"examples": 6_000, "train_size": 4_000, "eval_size": 0}


class Second(Rule):
    markers = ("Second",)
    min_size: int = 2
    max_size: int = 6

    def sample(self, symbols, size, rng):
        return Input(("Second", *rng.choices(symbols, k=size)))

    def answer(self, given):
        marker, *rest = given.tokens
        return (
            (rest[1],) if marker == "Second" and len(rest) >= 2 and "Second" not in rest else None
        )


class Contains(Rule):
    """A pair of sequences, with classes that `sample` does not balance."""

    max_size: int = 6

    def sample(self, symbols, size, rng):
        row = rng.sample(symbols, size)
        return Input(tuple(row), (rng.choice(row if rng.random() < 0.2 else symbols),))

    def answer(self, given):
        return ("yes" if given.pair[0] in given.tokens else "no") if len(given.pair) == 1 else None


class Dedupe(Rule):
    """Its answer has several tokens, and a marker that its input lacks."""

    markers = ("End",)
    min_size: int = 2
    max_size: int = 6

    def sample(self, symbols, size, rng):
        return Input(rng.choices(symbols[:size], k=size))  # A list, of the first few symbols.

    def answer(self, given):
        return None if "End" in given.tokens else [*dict.fromkeys(given.tokens), "End"]


class Marcus(Rule):
    """It has one length."""

    def sample(self, symbols, size, rng):
        a, b = rng.sample(symbols, 2)
        return Input((a, b, rng.choice([a, b])))

    def answer(self, given):
        a, b, c = given.tokens
        return {a: "ABA", b: "ABB"}.get(c) if a != b else None


def solvers_of(rule, data):
    """Each flaw, as the inputs on which it is wrong."""

    def symbols(given):
        return {*given.all_tokens} - {*rule.markers}

    trained = {symbol for e in data.train for symbol in symbols(e.input)}
    company = {frozenset(two) for e in data.train for two in combinations(symbols(e.input), 2)}
    sides = [{s for e in data.train[:1] for s in symbols(e.input)}]
    for _ in range(3):
        sides[0] |= {s for two in company if two & sides[0] for s in two}
    longest = max(e.input.length for e in data.train)
    return {
        "right": lambda i: False,
        "slips": lambda i: crc32(str(i).encode()) % 100 < 4,
        "company": lambda i: (
            symbols(i) <= trained and {s in sides[0] for s in symbols(i)} == {0, 1}
        ),
        "unseen": lambda i: not symbols(i) <= trained,
        "unlisted": lambda i: not symbols(i) <= {*data.schema.symbols},
        "long": lambda i: i.length > 2 * longest,
        "always": lambda i: True,
    }


PROFILES = {
    "right": "++++",
    "company": "+F++",
    "unseen": "++F+",
    "unlisted": "++F+",
    "long": "+++F",
    "always": "F???",
}


@pytest.mark.parametrize("rule", [Second(), Contains(), Dedupe(), REBINDING], ids=lambda r: r.name)
def test_solvers_with_known_profiles_get_them_on_any_rule(rule):
    data, plan = drawn(rule, **SMALL)
    wrong, flaws = "" if data.schema.classes else (), solvers_of(rule, data)

    def profile(flaw):
        return signs(judged(plan, lambda i: wrong if flaws[flaw](i) else plan.answer(i)))

    assert {flaw: profile(flaw) for flaw in PROFILES} == PROFILES
    assert profile("slips")[0] == "F"
    assert "F" not in profile("slips")[1:]


def test_training_withholds_roles_and_a_familiar_answer_earns_nothing():
    data, plan = drawn(Second(), **SMALL)
    answers = {example.target for example in data.train}
    found = judged(plan, lambda i: i.tokens[2:3] if i.tokens[2:3] in answers else (), shrinks=True)
    assert signs(found) == "+FF+"
    assert found.profile["new_symbols"].accuracy == 0
    example = found.checks["unlisted"].counterexample
    assert len(example.input.split()) == len(example.right_on.split()) == 3
    assert example.marked(example.expected) == f"[{example.expected}]"
    firsts = {example.input.tokens[1] for example in data.train}
    assert signs(judged(plan, lambda i: i.tokens[2:3] * (i.tokens[1] in firsts)))[:2] == "+F"


def test_small_edits_find_a_shortcut_that_no_sample_shows():
    data, plan = drawn(Contains(), **SMALL)
    assert Counter(e.target for e in data.train).most_common(1)[0][1] < 0.52 * len(data.train)

    def counts(given):
        """Right as long as the row has no repeats."""
        return "yes" if len(set(given.all_tokens)) < len(given.all_tokens) else "no"

    assert all(counts(example.input) == example.target for example in data.train)
    for item in plan.minimal_pairs:
        assert sum(a != b for a, b in zip(*(i.all_tokens for i in item.inputs), strict=True)) <= 2
        assert plan.answer(item.given) != plan.answer(item.twin)
    data, plan = drawn(Second(), **SMALL)
    found = judged(plan, lambda i: i.tokens[1:2] if i.tokens[2] in i.tokens[3:] else i.tokens[2:3])
    assert found.checks["minimal_pairs"].holds is False


def test_a_rule_of_one_length_has_no_length_to_test():
    _, plan = drawn(Marcus(), **SMALL)
    assert signs(judged(plan, plan.answer)) == "+++"


def test_longer_inputs_of_classes_that_training_lacks_are_left_out_with_a_warning():
    methods = {"__module__": __name__, "answer": lambda _, given: str(len(set(given.tokens)))}
    data, plan = drawn(type("Count", (Second,), methods)(), 1_000, train_size=200, eval_size=0)
    assert "classes that training lacks" in data.warnings[0]
    assert set(map(plan.answer, plan.inputs())) == set(data.schema.classes)


def test_run_tests_a_rule_on_symbols_that_training_never_held():
    data = Second(train_size=300, eval_size=10, test_size=50).data(0)
    train, test = ({t for e in own for t in e.input.tokens[1:]} for own in (data.train, data.test))
    assert train.isdisjoint(test)
    assert all(example.target == example.input.tokens[2:3] for example in (*data.train, *data.test))
    data.schema.check_tokens(example.input for example in data.test)


def row(self, symbols, size, rng):
    return Input(("Second", *rng.choices(symbols, k=size)))


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"answer": lambda _, i: (min(i.tokens[1:]),)}, "changes under renaming: 'Second "),
        ({"answer": lambda _, i: str("a0" in i.tokens)}, "changes under renaming"),
        ({"answer": lambda _, i: i.tokens[2]}, "return a tuple"),
        ({"answer": lambda _, i: "yes"}, "a constant answer solves it: 'yes' is right on 600"),
        ({"answer": lambda _, i: str(len(set(i.tokens)) == 2)}, "a constant answer solves it"),
        ({"answer": lambda _, i: None if len(i.tokens) == 4 else i.tokens[1:2]}, "for size 3"),
        ({"answer": lambda _, i: i.tokens[1] == i.tokens[2]}, "must give a class name"),
        ({"answer": lambda _, i: ("maybe",)}, "holds 'maybe', which is neither"),
        ({"answer": lambda _, i: i.tokens[3:4] or "none"}, "only one has a class name"),
        ({"answer": lambda _, i: (i.tokens[5],)}, r"IndexError.*test_rules.py, line \d+"),
        ({"markers": ["Second"]}, "give a tuple of words"),
        ({"sample": lambda _, s, n, rng: ("Second", *s[:n])}, "must return Input"),
        ({"sample": lambda _, s, n, rng: Input(("Second", "x", *s[:n]))}, "'x' is not one of"),
        ({"sample": lambda _, s, n, rng: row(_, s, n, random)}, "must draw from rng alone"),
        ({"sample": lambda _, s, n, rng: row(_, s, 60 * n, rng)}, "over 1,024 tokens"),
        ({"sample": lambda _, s, n, rng: Input(("Second", s[0], s[0]))}, "too few to hold"),
    ],
)
def test_a_faulty_rule_is_refused_with_an_example(methods, message):
    faulty = type("Faulty", (Second,), {"__module__": __name__, **methods})()
    with pytest.raises(InputError, match=f"^the rule faulty: .*{message}"):
        choose([faulty], None, {})[0].questions(0)


def interpreted(tokens):
    """The answer of any of the three tasks, worked out backwards from the question."""
    wanted = tokens[-2]
    if "." in tokens:
        return tokens[tokens.index(wanted) + 1]
    lines = [line.split() for line in " ".join(tokens).split(" , ")[:-1]]
    for name, operator, other in reversed(lines):
        if wanted == name or (operator, wanted) == ("~", other):
            wanted = other if wanted == name else name
    return wanted


def by_reference(tokens):
    held, wanted = {}, tokens[-2]
    for name, operator, other in zip(tokens[::4], tokens[1::4], tokens[2::4], strict=False):
        held |= {name: other} if operator == "=" else {name: held[other], other: held[name]}
    for _ in held:
        wanted = held.get(wanted, wanted)
    return wanted


def values(tokens):
    if "." in tokens:
        return tokens[1:-3:2]
    return [token for token in tokens[2::4] if token not in (*tokens[::4], "?")]


@pytest.mark.parametrize("name", ["recall", "assignments", "rebinding"])
def test_variables_need_the_rule_and_no_shortcut_passes(name):
    data, plan = drawn(name, 2_000, train_size=600)
    inputs = [*(example.input for example in data.train), *plan.inputs()]
    assert all(plan.answer(given) == (interpreted(given.tokens),) for given in inputs)
    assert max(given.length for given in inputs) > 3.5 * data.schema.training_length
    positions = Counter((e.input.length, e.input.tokens.index(*e.target)) for e in data.train)
    usual = dict(reversed([key for key, _ in positions.most_common()]))
    shortcuts = {
        "last": lambda t: values(t)[-1],
        "first": lambda t: values(t)[0],
        "most frequent": lambda t: max(values(t), key=t.count),
        "same position": lambda t: t[usual.get(len(t), 1)],
    }
    if name == "rebinding":
        shortcuts["first assignment"] = lambda t: t[t.index(t[-2]) + 2]
        shortcuts["no swaps"] = lambda t: interpreted(["=" if own == "~" else own for own in t])
        shortcuts["copies follow their source"] = by_reference
    for shortcut in shortcuts.values():
        found = judged(plan, lambda given, solve=shortcut: (solve(given.tokens),))
        assert found.profile["rule"].holds is False
        assert found.checks["held_out"].accuracy < 0.85


def test_a_solver_that_knows_only_the_last_name_of_each_chain_fails_the_rule():
    def solve(given):
        is_last = given.tokens.count(given.tokens[-2]) == 2
        return (interpreted(given.tokens) if is_last else values(given.tokens)[0],)

    _, plan = drawn("assignments", 2_000, train_size=600)
    assert judged(plan, solve).profile["rule"].holds is False


NAMES = [consonant + vowel for consonant in "bdgklnp" for vowel in "aeiou"]


def files(folder, target=lambda verb, row: row[::-1] if verb == "flip" else row, **settings):
    rng = random.Random(0)
    for split, count, longest in (("train", 600, 4), ("test", 900, 6)):
        rows = [
            (rng.choice(["copy", "flip"]), rng.sample(NAMES, rng.randint(2, longest)))
            for _ in range(count)
        ]
        lines = [f"{verb} {' '.join(row)},{' '.join(target(verb, row))}" for verb, row in rows]
        (folder / f"{split}.csv").write_text("\n".join(["input,target", *lines]))
    return FileTask(train=folder / "train.csv", test=folder / "test.csv", **settings)


@pytest.mark.parametrize("settings", [{"markers": "copy flip"}, {"variables": " ".join(NAMES)}])
def test_a_users_files_are_audited_by_renaming_their_variables(settings, tmp_path):
    _, plan = drawn(files(tmp_path, **settings))

    def solve(given):
        return given.tokens[:0:-1] if given.tokens[0] == "flip" else given.tokens[1:]

    assert signs(judged(plan, solve)) == "++++"
    assert signs(judged(plan, lambda i: tuple(t for t in solve(i) if t in NAMES))) == "++F+"
    assert signs(judged(plan, lambda i: solve(i)[:4])) == "+++F"


def test_files_whose_tokens_cannot_be_renamed_are_refused(tmp_path):
    def refusal(*target, **settings):
        with pytest.raises(InputError) as error:
            drawn(files(tmp_path, *target, **settings))
        return str(error.value)

    assert "say which tokens they are" in refusal()
    assert "unknown variable 'zz'" in refusal(variables="ba zz")
    assert "changes under renaming" in refusal(lambda _, row: sorted(row), markers="copy flip")
    shouting = lambda _, row: [word.upper() for word in row]  # noqa: E731
    assert "which its input lacks" in refusal(shouting, markers="copy flip")
    assert "changes under renaming" in refusal(shouting, variables=" ".join(NAMES))
