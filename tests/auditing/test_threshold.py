"""The search for the fewest training symbols, on models whose true threshold is known."""

import csv
from pathlib import Path
from random import Random

import pytest

from nested_models import Experiment, InputError, run, threshold
from nested_models.analysis import Heatmap
from nested_models.auditing.threshold import candidates, conclude, most_rounds, next_count
from nested_models.auditing.trials import SIZED_COPY_REVERSE
from nested_models.runs.store import Store
from nested_models.settings.sources import import_file

FILE = Path(__file__).with_name("needy.py")
SMALL = {"task.train_size": 1_000, "task.eval_size": 0}
COUNTS = candidates(20, 1_280)


def searched(needs, fits=10_000):
    outcomes = {}
    while count := next_count(COUNTS, outcomes):
        verdict = "binds" if count >= needs else "does not bind"
        outcomes[count] = verdict if count <= fits else "did not fit"
    return outcomes


def test_any_threshold_is_bracketed_within_a_fifth_in_seven_trials():
    for needs in range(22, 1_281, 2):
        found = conclude("It", {0: (outcomes := searched(needs))})
        assert len(outcomes) <= 7
        assert found.interval[0] <= needs <= found.interval[1] == found.symbols < 1.2 * needs


def test_the_rounds_to_go_are_those_of_the_longest_search():
    assert most_rounds(COUNTS, {}) == max(len(searched(needs)) for needs in range(20, 1_300, 2))
    assert most_rounds(COUNTS, {20: "binds"}) == 0


@pytest.mark.parametrize("spread", [0.05, 0.3, 0.8])
def test_the_interval_covers_the_typical_seeds_threshold(spread):
    rng, covered = Random(0), 0
    for _ in range(300):
        true = rng.uniform(150, 200)
        found = conclude("It", {s: searched(true * 2 ** rng.gauss(0, spread)) for s in range(3)})
        covered += not found.interval or found.interval[0] <= true <= found.interval[1]
        assert not found.interval or spread > 0.05 or found.interval[1] < 3 * found.interval[0]
    assert covered >= 0.93 * 300


@pytest.mark.parametrize(
    ("seeds", "said"),
    [
        ([(5_000,)], "was not found to bind with up to 1,280 training symbols (seed 0)"),
        ([(4,), (4,)], "binds already with 20 training symbols, the fewest that the task allows"),
        ([(80,), (5_000,)], "binds from 80 training symbols (seed 0), and was not found"),
        ([(500, 100)], "With 320 and 1280 symbols, a seed did not fit"),
    ],
)
def test_it_says_why_there_is_no_threshold(seeds, said):
    found = conclude("It", {seed: searched(*own) for seed, own in enumerate(seeds)})
    assert (found.symbols, found.interval) == (None, None)
    assert said in found.answer


def test_training_has_just_so_many_symbols_and_the_new_ones_stay_the_same():
    few, many = (
        SIZED_COPY_REVERSE.replace(training_symbols=count, train_size=1_000).data(0)
        for count in (20, 160)
    )
    for data, count in ((few, 20), (many, 160)):
        copied, reversed_ = (
            {token for e in data.train if e.input.tokens[0] == marker for token in e.target}
            for marker in ("Copy", "Reverse")
        )
        assert len(copied) == len(reversed_) == len(copied | reversed_) / 2 == count / 2
        assert not {*data.questions.unseen, *data.questions.unlisted} & (copied | reversed_)
        assert max(len(set(example.target)) for example in data.train) == 10
    assert few.questions.unseen == many.questions.unseen
    assert few.schema.words == many.schema.words  # So one outer model serves both.


@pytest.mark.slow
def test_a_search_finds_each_seeds_threshold_and_reuses_its_trials(cli, tmp_path):
    options = {"most": 80, "seeds": 2, "settings": SMALL | {"model.needs": 36}, "workers": 1}
    found = threshold(import_file(FILE).model, tmp_path, **options)
    firsts = [min(n for n in own if own[n] == "binds") for own in found.outcomes.values()]
    assert (firsts, found.symbols) == ([40, 48], 44)  # They need 36 and 45.
    rows = list(csv.DictReader(found.files[-1].read_text().splitlines()))
    assert sorted(row["trial"] for row in rows) == Store(tmp_path).trial_ids()
    assert {(row["outcome"], float(row["new_symbols_accuracy"])) for row in rows} == {
        ("binds", 1),
        ("does not bind", 0),
    }
    flags = [f"--set={key}={value}" for key, value in options["settings"].items()]
    status, printed, _ = cli("threshold", FILE, "--most=80", "--seeds=2", "--out", tmp_path, *flags)
    assert (status, len(Store(tmp_path).trial_ids())) == (0, len(rows))
    assert found.answer in printed


@pytest.mark.usefixtures("no_workers")
def test_a_crash_gives_no_threshold(cli, tmp_path):
    flags = [f"--set={key}={value}" for key, value in (SMALL | {"model.needs": 0}).items()]
    status, printed, _ = cli("threshold", FILE, "--most=80", "--seeds=1", "--out", tmp_path, *flags)
    assert status == 1
    assert "Trying 20 training symbols; at most" in printed
    assert "The search is unfinished: RuntimeError: out of ideas" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "nf"}, "nf is not one; .* choose from copy_detection, "),
        ({"task": "variables"}, "takes one rule"),
        ({"most": 10}, "most=10: give an even number from 20"),
        ({"settings": SMALL}, "a third of task.train_size"),
        ({"settings": {"task.shared": 10}}, "task.shared does not go with"),
    ],
)
def test_bad_input_is_refused_before_training(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        threshold(import_file(FILE).model, tmp_path, **options)
    assert not Store(tmp_path).trial_ids()


@pytest.fixture
def mapped(tmp_path, monkeypatch, no_workers):
    """Maps the toy model over numbers of training symbols, and gives the heatmap's axes."""
    pictures = []
    monkeypatch.setattr(
        "nested_models.analysis.report.Drawings.add_picture", lambda *own: pictures.append(own[2])
    )

    def draw(counts, seeds, **settings):
        model = import_file(FILE).model.replace(**settings)
        task = SIZED_COPY_REVERSE.replace(train_size=400, eval_size=0, examples=500)
        figure = Heatmap(x="task.training_symbols", metric="new_symbols_accuracy")
        run(Experiment("map", [model], [task], seeds, {figure.x: counts}, [figure]), tmp_path)
        [axes] = pictures[0].figure.axes
        return axes

    return draw


def test_the_map_marks_the_cells_that_did_not_fit(mapped):
    axes = mapped([40, 20, 80], seeds=1, needs=40, fits=50)
    assert [label.get_text() for label in axes.get_xticklabels()] == ["20", "40", "80"]
    texts = {own.get_position()[0]: own.get_text() for own in axes.texts if own.get_text()}
    assert texts == {0: "0.00", 1: "1.00", 2: "did not fit"}


def test_a_cell_in_which_one_seed_did_not_fit_keeps_the_colour_of_its_score(mapped):
    axes = mapped([20, 40], seeds=2, needs=1, fits=30)
    assert "1 did not fit" in [own.get_text() for own in axes.texts]
    fitted, hatched = (own.get_facecolor() for own in axes.patches if own.get_fill())
    assert hatched == fitted
