"""From the findings of seeds to a verdict, and from two audits to their comparison."""

import json
from pathlib import Path

import pytest

from nested_models import compare
from nested_models.auditing.findings import Ability, Findings, TrialFindings
from nested_models.auditing.page import profile_table
from nested_models.auditing.trials import choose
from nested_models.auditing.verdicts import conclude
from tests.auditing.asking import drawn, judged
from tests.auditing.solvers import CD, right, slips, solver

NOTHING = {"settings": {}, "refused": {}, "errors": {}, "warnings": []}
KINDS = {
    "b": {},
    "t": {"length": False},
    "r": {"length": None},
    "i": {"rule": False},
    "?": {"new_symbols": None, "length": False},
    "n": {"rule": False, "recombination": False, "new_symbols": None},
}


def concluded(seeds, name="model", accuracies=None):
    holding = dict.fromkeys(["rule", "recombination", "new_symbols", "length"], True)
    results = {}
    for seed, kind in enumerate(seeds):
        failing = accuracies[seed] if accuracies else 0.5
        profile = {
            ability: Ability(holds=holds, accuracy=1 if holds else failing, examples=200)
            for ability, holds in (holding | KINDS[kind]).items()
        }
        results[CD, seed] = TrialFindings(profile=profile, checks={})
    return conclude(name, choose([CD], None, {}), range(len(seeds)), results, **NOTHING)


@pytest.mark.parametrize(
    ("seeds", "verdict", "kind"),
    [
        ("bbn", "binds (2 of 3", "b"),
        ("bn", "does not bind (1 of 2", "n"),
        ("bt", "binds at trained lengths (1 of 2", "t"),
        ("r", "binds at trained lengths (1 of 1", "r"),
        ("bti", "inconclusive (1 of 3", "i"),
        ("??n", "inconclusive (2 of 3", "?"),
    ],
)
def test_the_verdict_is_that_of_most_seeds_and_the_profile_is_theirs(seeds, verdict, kind):
    found = concluded(seeds)
    assert found.answer.startswith(f"Verdict: {verdict} seeds)")
    assert {name: own.holds for name, own in found.profile.items() if not own.holds} == KINDS[kind]
    if seeds == "bbn":
        assert found.tasks[CD].verdict == "depends on the seed"
        assert profile_table(found).rows[0][1] == "passes (2 of 3), fails to generalise (1 of 3)"


def test_two_audits_are_compared_by_ability(tmp_path, cli):
    accuracies = [0.50, 0.56, 0.53]
    for name, seeds in (("a", "bbb"), ("b", "ttt")):
        (folder := tmp_path / "reports" / f"audit_{name}").mkdir(parents=True)
        (folder / "audit.json").write_text(concluded(seeds, name, accuracies).to_json())
    found = compare("a", str(folder), tmp_path).table.set_index("metric")
    assert found["difference"].tolist() == pytest.approx([0, 0, 0, 0.47])
    assert found.loc["length", "high"] - 0.47 == pytest.approx(4.303 * 0.03 / 3**0.5, rel=0.001)
    status, printed, _ = cli("compare", "audit_a", folder / "audit.json", "--out", tmp_path)
    assert (status, "They differ in length, on copy_detection (+0.470)." in printed) == (0, True)


@pytest.mark.parametrize(
    ("accuracy", "said"),
    [(0.98, "still makes errors on the rule"), (0.9, "has not learned the rule")],
)
def test_a_model_that_is_nearly_right_is_not_said_to_have_learned_nothing(accuracy, said):
    assert f"model {said} ({accuracy:.3f})" in concluded("i", accuracies=[accuracy]).answer


@pytest.mark.parametrize(
    ("examples", "rate", "said", "state"),
    [(300, 0.05, "may or may not have learned", "in doubt"), (2_000, 0, "has learned", "holds")],
)
def test_a_rule_is_not_called_learned_on_too_few_answers(examples, rate, said, state):
    data, plan = drawn(CD, examples)
    results = {(CD, 0): judged(plan, solver(data, slips(rate)))}
    found = conclude("It", choose([CD], examples, {}), [0], results, **NOTHING)
    assert f"It {said} the rule" in found.answer
    assert ("raise --examples (rule)" in found.answer) == (state == "in doubt")
    assert profile_table(found).rows[0][2].startswith(state)


def test_a_fault_of_the_rule_alone_differs_in_the_rule_alone(tmp_path):
    data, plan = drawn(CD)
    for name, answer in (("right", right), ("slipping", slips(0.04))):
        results = {(CD, 0): judged(plan, solver(data, answer))}
        found = conclude(name, choose([CD], None, {}), [0], results, **NOTHING)
        (tmp_path / f"{name}.json").write_text(found.to_json())
    table = compare(tmp_path / "right.json", tmp_path / "slipping.json", tmp_path / "runs").table
    assert table["metric"][table["p_corrected"] < 0.05].tolist() == ["rule"]
    assert table["difference"].tolist() == pytest.approx([0.04, 0, 0, 0], abs=0.015)


def test_an_audit_of_the_last_release_opens(tmp_path, cli):
    file = (
        Path(__file__).parents[1]
        / "fixtures/store_0.2.0_audit/reports/audit_transformer/audit.json"
    )
    before = json.loads(file.read_text())
    after = json.loads(Findings.model_validate(before).to_json())

    def keeps(old, new):
        if not isinstance(old, dict):
            return old == new
        return all(key in new and keeps(value, new[key]) for key, value in old.items())

    assert keeps(before, after)
    assert (
        "has no profile; audit the model again" in cli("compare", file, file, "--out", tmp_path)[2]
    )
