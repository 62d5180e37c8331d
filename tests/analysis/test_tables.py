import pytest

from nested_models.analysis import PaperTable
from nested_models.analysis.figures import NothingToShowError
from nested_models.analysis.papers import paper_tables
from nested_models.analysis.tables import Table, differences, escape, summary, to_latex
from nested_models.models import BERT, ROBERTA
from nested_models.tasks import COPY_DETECTION, COPY_REVERSE, NF, SG, VOCABULARY_TASKS


def scores(trial):
    """Each metric has a value of its own, so that a mix-up shows."""
    if trial.task.name.endswith("detection"):
        test = {"accuracy": 0.1, "precision": 0.2, "recall": 0.3, "f1": 0.4}
    else:
        test = {"accuracy": 0.5, "word_accuracy": 0.6, "letter_accuracy": 0.7}
        test |= {"withheld_word_accuracy": 0.05} if trial.task.name == "nf" else {}
        test |= {"opposite_rate": 0.15} if trial.task.name == "copy_reverse" else {}
    known = [metric for metric in test if metric != "withheld_word_accuracy"]
    return {"train": dict.fromkeys(known, 1.0), "eval": dict.fromkeys(known, 0.9), "test": test}


def as_dicts(table):
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def test_role_filler_summary(fake):
    def without_eval(trial):
        return scores(trial) | {"eval": {}}

    table = summary(fake.means([fake.Plain()], [SG, NF], without_eval, seeds=1), "")
    assert table.header[3:] == ["Training\nword", "Test\nwithheld", "Test\nword", "Test\nletter"]
    assert table.rows == [
        ["plain", "SG", "1", "1.000", "–", "0.600", "0.700"],
        ["plain", "NF", "1", "1.000", "0.050", "0.600", "0.700"],
    ]
    assert "Each score is of one seed, so none has an interval." in table.notes


def test_a_mixed_summary_leads_with_each_tasks_own_metric(fake):
    means = fake.means([fake.Sized()], [NF, COPY_DETECTION, COPY_REVERSE], scores, seeds=1)
    rows = as_dicts(summary(means, ""))
    assert [(row["Metric"], row["Test"], row["Also on test"]) for row in rows] == [
        ("withheld", "0.050", "word 0.600\nletter 0.700"),
        ("F1", "0.400", "–"),
        ("accuracy", "0.500", "opposite 0.150"),
    ]
    assert [row["Training"] for row in rows] == ["word 1.000", "1.000", "1.000"]
    assert {row["Model"] for row in rows} == {"sized (small)"}


def test_a_seed_without_a_score_is_not_passed_over_in_silence(fake):
    def patchy(trial):
        return {"test": {"bleu": [20, 20, float("nan")][trial.seed]}}

    table = summary(fake.means([fake.Plain()], [fake.Words()], patchy), "")
    assert table.rows == [["plain", "words", "3", "20.000 n=2"]]


@pytest.mark.parametrize(
    ("outer", "said"),
    [
        (lambda t: t.seed, []),
        (lambda t: "x", ["On each task, the seeds of a nested model share one outer model."]),
        (
            lambda t: t.seed if (t.model.name, t.task.name) == ("b", "nf") else "x",
            ["a on SG and NF; b on SG: the seeds share one outer model."],
        ),
    ],
)
def test_the_caption_says_where_seeds_share_an_outer_model(fake, outer, said):
    models = [fake.Plain(name="a"), fake.Plain(name="b")]
    means = fake.means(models, [SG, NF], scores, facts=lambda t: {"outer_checksum": outer(t)})
    assert [note for note in summary(means, "").notes if "outer" in note] == said


def test_differences_are_paired_within_a_task_variant(fake):
    def noisy(trial):
        lead = trial.task.mix if trial.model.name == "a" else 0
        return {"test": {"accuracy": trial.seed / 5 + lead}}

    models = [fake.Plain(name="a"), fake.Plain(name="b")]
    table = differences(fake.means(models, [fake.Split()], noisy, sweep={"task.mix": [0.1, 0.2]}))
    # The gaps are steady, so these are the binomial intervals of 30 and 60 in 300 examples.
    assert table.rows == [
        ["split (MIX=0.1)", "a", "b", "accuracy", "3", "+0.100 [+0.068, +0.140]", "<0.0001"],
        ["split (MIX=0.2)", "a", "b", "accuracy", "3", "+0.200 [+0.156, +0.250]", "<0.0001"],
    ]


def paper_means(fake, tasks=VOCABULARY_TASKS, **sweep):
    models = [model.replace(size="small") for model in (BERT, ROBERTA)]
    return fake.means(models, tasks, scores, 1, {f"task.{key}": v for key, v in sweep.items()})


def test_table_2_is_laid_out_as_published(fake):
    (table,) = paper_tables(PaperTable(number=2), paper_means(fake, mix=[0.1, 0], shared=[0, 10]))
    assert table.groups == [("", 2), ("MIX=0", 2), ("MIX=0.01", 2), ("MIX=0.1", 2), ("MIX=0.5", 2)]
    assert len(table.rows) == 8
    assert table.rows[1] == [
        *("", "TEST", "0.40 (0.00)", "0.40 (0.01)", "– (0.00)", "– (0.04)"),
        *("0.40 (0.77)", "0.40 (0.37)", "– (0.97)", "– (0.98)"),
    ]
    assert table.rows[7][2] == "0.50 (1.00)"
    assert "Unlike in the paper: size=small, not base, for BERT and RoBERTa." in table.notes


def test_tables_4_and_5_hold_every_published_cell(fake):
    means = paper_means(fake, mix=[0, 0.01, 0.1, 0.5], shared=[0, 10, 20])
    four, five_a, five_b = (t for n in (4, 5) for t in paper_tables(PaperTable(number=n), means))
    assert [len(table.rows) for table in (four, five_a, five_b)] == [48, 24, 24]
    assert four.rows[16][:4] == ["", "5/5/20", "0", "BERT (small)"]
    assert four.rows[-1][4:] == [
        *("0.90 (0.76)", "0.20 (0.76)", "0.90 (0.55)", "0.30 (0.55)", "0.90 (0.43)", "0.40 (0.44)")
    ]
    assert five_b.rows[-1][4:] == ["0.90 (1.00)", "0.50 (1.00)"]


def test_a_changed_task_is_named_beside_the_published_value(fake):
    (table,) = paper_tables(
        PaperTable(number=2), paper_means(fake, [COPY_DETECTION], max_length=[5])
    )
    assert "max length=5 for Copy detection" in " ".join(table.notes)


def test_a_papers_table_needs_its_tasks(fake):
    with pytest.raises(NothingToShowError):
        paper_tables(PaperTable(number=4), paper_means(fake, [COPY_REVERSE]))


def test_latex_prints_a_users_text():
    assert escape(r"\input{a}_$5 & 9%--#") == r"\textbackslash{}input\{a\}\_\$5 \& 9\%-{}-\#"
    latex = to_latex(Table("t", "50%", ["a_b", "c", "g#\nd"], [["[x]", "y&", "1±2"]], ["$"]))
    assert r"\caption{50\%. \$}" in latex
    assert r"\multicolumn{2}{c}{} & \multicolumn{1}{c}{g\#} \\" in latex
    assert r"{[}x{]} & y\& & 1$\pm$2 \\" in latex
