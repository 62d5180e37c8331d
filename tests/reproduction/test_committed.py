"""The repository's own figures/ and generated pages."""

import pytest

from nested_models.analysis.published import to_files
from nested_models.runs.trial import Result
from reproduction import claims
from reproduction.merging import committed
from reproduction.verdicts import Claim, tally
from reproduction.writing import pages

MERGE = "run `python -m reproduction merge`"


@pytest.fixture(scope="module")
def studies(checkout):
    return {study.name: study for study in checkout.studies()}


def test_the_pages_agree_with_the_csv_files_and_show_every_experiment(checkout, studies):
    expected = pages(checkout, list(studies.values()))
    for page, text in expected.items():
        assert page.read_text(encoding="utf-8") == text, "run `python -m reproduction pages`"
    manual = "".join(expected.values())
    assert [n for n in studies if studies[n].results and f"figures/{n}/" not in manual] == []


def test_every_committed_trial_is_still_in_its_experiment(checkout, studies):
    assert {folder.name for folder in checkout.folders()} <= studies.keys()
    assert not {name: study.strays for name, study in studies.items() if study.strays}, MERGE


def test_each_folder_has_all_its_committed_trials_under_their_present_names(checkout, studies):
    pool = committed(checkout)
    for study in studies.values():
        if results := [Result(t, pool[t.id]) for t in study.planned if t.id in pool]:
            for name, contents in to_files(results, study.planned).items():
                assert (checkout.figures / study.name / name).read_bytes() == contents, MERGE


def test_the_second_papers_own_numbers_pass_the_rules_for_its_claims():
    """Otherwise a rule would ask for more than the paper claims."""
    for claim in (own for own in claims.VOCABULARY_SPLIT if isinstance(own, Claim)):
        for value in (measure.published() for measure in claim.measures):
            low, high = claim.rule.bounds(value)
            assert low - 1e-9 <= value <= high + 1e-9, claim.text


def test_the_readme_counts_the_verdicts(checkout, studies):
    readme = " ".join((checkout.root / "README.md").read_text(encoding="utf-8").split())
    for paper in (claims.ROLE_FILLER, claims.VOCABULARY_SPLIT):
        assert tally(paper, studies.get) in readme
