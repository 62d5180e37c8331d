from dataclasses import replace

import pytest

from nested_models import Experiment, report
from nested_models.analysis import Bars
from nested_models.models import BERT, OL_IL, OL_IT
from nested_models.tasks import COPY_REVERSE, NF, SG


def page_of(repository, template):
    repository.template.write_text(template)
    assert repository("pages")[0] == 0
    return repository.files()["docs/results.md"].decode().partition("-->\n")[2]


def test_the_csv_files_give_the_same_plot_as_the_store(repository):
    bars = Bars(metrics=("accuracy", "word_accuracy"), published=True, chance=True, formats=["pdf"])
    model = OL_IL.replace(epochs=7)
    experiment = Experiment("first", [model], [SG], seeds=3, figures=[bars], note="A note.")
    scores = dict(zip(experiment.trials(), [0.2, 0.9], strict=False))
    store = repository.store("runs", scores, facts={"outer_checksum": "0012"})
    repository.experiments = [experiment]
    repository("merge", store)
    report(experiment, store)
    for name in ("accuracy.pdf", "accuracy.caption.txt", "results.csv"):
        expected = (store / "reports" / "first" / name).read_bytes()
        assert repository.files()[f"figures/first/{name}"] == expected

    repository.experiments = [replace(experiment, seeds=1, figures=[bars.replace(name="other")])]
    assert "1 trials are no longer in the experiment" in repository("figures")[1]
    kept = {name.rpartition("/")[2] for name in repository.files()}
    assert kept == {
        *("other.pdf", "other.caption.txt"),
        *("results.csv", "trials.csv", "results.md"),
    }


@pytest.mark.usefixtures("no_plots")
def test_a_table_shows_the_whole_grid_and_what_it_lacks(repository):
    repository.experiments = [
        Experiment("first", [OL_IL, OL_IT], [SG, NF], seeds=3, figures=[Bars()])
    ]
    assert "No trial for this table has run" in page_of(repository, '{{ table("first") }}')
    trials = {str(trial): trial for trial in repository.experiments[0].trials()}
    scores = {"ol_il/nf/0": 0.4, "ol_il/nf/1": 0.5, "ol_il/nf/2": 0.6, "ol_it/sg/1": 0.75}
    fields = {"facts": {"outer_checksum": "a"}, "notes": ['mind, "this"', "and that"]}
    repository("merge", repository.store("s", {trials[t]: scores[t] for t in scores}, **fields))

    page = page_of(repository, '{{ table("first", "word_accuracy", published=true) }}')
    assert page.splitlines()[:4] == [
        "| Test word accuracy | SG | NF |",
        "|---|---|---|",
        "| OL/IL | – (0.940±0.020) | 0.500 [0.25–0.75] (0.461±0.038) |",
        "| OL/IT | 0.750 n=1 | – |",
    ]
    caption = " ".join(page.split())
    assert "Unfinished: 4 of the 12 planned trials" in caption
    assert "the seeds of a nested model share one outer model" in caption
    assert 'mind, "this". OL/IL on NF; OL/IT on SG: and that.' in caption
    link = page_of(repository, '{{ see("first") }}').strip()
    assert link.endswith("), 4 of 12 trials in 2.0 CPU minutes")


@pytest.mark.usefixtures("no_plots")
def test_a_table_across_a_setting(repository):
    experiment = Experiment("first", [BERT], [COPY_REVERSE], sweep={"task.mix": [0, 0.1, 0.5]})
    repository.experiments = [experiment]
    scores = dict(zip(experiment.trials()[1:], [0.25, 1.0], strict=True))
    repository("merge", repository.store("runs", scores))
    header, _, row, *_ = page_of(repository, '{{ table("first", across="task.mix") }}').split("\n")
    assert header == "| Test accuracy | MIX=0 | MIX=0.1 | MIX=0.5 |"
    assert row == f"| BERT (small) on {COPY_REVERSE.title} | – | 0.250 | 1.000 |"


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ('table("frist")', "did you mean 'first'"),
        ('table("first", "acuracy")', "first has no test acuracy"),
        ('table("first", across="task.fillers")', "task.fillers is not a setting that varies"),
        ('table("first", tasks=["nf"])', "unknown task of first: 'nf'"),
        ('plot("first", "acuracy")', "unknown plot of first: 'acuracy'"),
        ("tabel()", "'tabel' is undefined"),
    ],
)
def test_a_mistake_in_the_template_is_named(repository, call, complaint):
    repository.experiments = [Experiment("first", [OL_IL], [SG])]
    repository("merge", repository.store("runs", {repository.experiments[0].trials()[0]: 0.5}))
    repository.template.write_text("{{ " + call + " }}")
    status, said = repository("figures")
    assert status == 2
    assert said.startswith(f"error: {repository.template}: ")
    assert complaint in said
