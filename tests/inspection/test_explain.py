"""`explain`, from a model or a trial to its page."""

import re
from html import unescape
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from nested_models import InputError, explain, load
from nested_models.auditing.trials import choose
from nested_models.explaining.material import Material, Pair
from nested_models.inspection.stories import Story
from nested_models.models import GPT, Prompted
from nested_models.tasks import ASSIGNMENTS, RECALL

STARTER = Path(__file__).parents[2] / "examples" / "own_torch_decoder.py"


def material(name, **settings):
    [task] = choose([name], None, {f"task.{key}": value for key, value in settings.items()})
    trial = SimpleNamespace(task=task, schema=task.questions(0).schema, seed=0, name=name)
    return Material(trial), task


def filled(template, asked):
    words = (tuple(own[: template.facts]) for own in (template.entities, template.attributes))
    return template.write(story := Story(*words, asked)), story.attributes[asked]


@pytest.mark.parametrize(("name", "facts"), [("recall", 5), ("assignments", 2), ("rebinding", 3)])
def test_the_rule_agrees_with_every_story_and_pair_that_is_drawn_from_it(name, facts):
    own, task = material(name)
    template, rule = own.template(facts), task.original
    assert template.facts == facts
    asked = [filled(template, number) for number in range(facts)]
    asked += [(text, word) for pair in own.pairs[:50] for text, word in (pair[::2], pair[1::2])]
    for text, word in asked:
        assert rule.answer(SimpleNamespace(tokens=tuple(text.split()))) == (word,)
    assert all(pair.foil in pair.prompt.split() for pair in own.pairs)


def test_a_chain_is_traced_from_its_first_name():
    rest = "c = a , d = b , e = c , f = d , e ?"
    pair = Pair(f"a = v , b = w , {rest}", "", " v", " w")
    found = material("assignments")[0].at_the_source(pair)
    assert found.counterfactual == f"b = v , a = w , {rest}"


def test_a_template_in_english_follows_what_happens_in_its_story():
    attributes, chains = (material(name)[0].template(2).text for name in ("attributes", "chains"))
    assert attributes.startswith(
        "{entity1} has the {attribute1}. {entity2} has the {attribute2}. Q"
    )
    owners = dict(re.findall(r"(\S+) has (?:the|what) (\S+?)(?: has)?\.", chains))
    for number in (1, 2):
        word = f"{{entity{number}}}"
        while word in owners:
            word = owners[word]
        assert word == f"{{attribute{number}}}"


@pytest.mark.slow
@pytest.mark.usefixtures("no_workers")
def test_a_model_that_learns_recall_is_explained_and_its_trial_is_reused(cli, tmp_path):
    small = "model.epochs=1 model.learning_rate=0.005 task.train_size=8000 task.pairs=4"
    flags = [f"--set={setting}" for setting in small.split()]
    status, output, errors = cli("explain", STARTER, *flags, "--out", tmp_path)
    assert status == 0, errors
    assert output.index("should take about") < output.index("recall, heads")
    folder = tmp_path / "reports" / "explain_my_decoder"
    page, table = (folder / "explain.html").read_text(), pd.read_csv(folder / "recall_heads.csv")
    assert page.count("<img") == len(list(folder.glob("recall_*.csv"))) == 4
    assert "The first layer to carry the answer itself is stack.layers." in page

    found = explain(load("my_decoder/audit/recall/0", tmp_path), tmp_path, say=print)
    assert list(found.findings["recall"]["heads"].table["effect"]) == pytest.approx(table["effect"])


@pytest.mark.slow
def test_a_language_model_that_cannot_do_the_task_is_given_no_mechanism(cli, tmp_path):
    from tests.adapters import tiny

    folder = tiny.save(tmp_path / "<b>", "gpt2", num_hidden_layers=1)
    status, _, errors = cli("explain", f"hf:{folder}", "--out", tmp_path)
    assert status == 0, errors
    [page] = (file.read_text() for file in tmp_path.glob("reports/explain_*/explain.html"))
    assert "<b>" not in page
    summaries = re.findall(r"</h3>\n<p>(.*)</p>", unescape(page))
    assert ["no mechanism is claimed" in text.lower() for text in summaries] == [True] * 4


@pytest.mark.parametrize("task", [RECALL.replace(length=16), ASSIGNMENTS], ids=lambda t: t.name)
def test_a_trial_of_run_is_asked_in_its_own_symbols(task, finished):
    trial = finished(GPT.replace(epochs=0, layers=1), task.replace(train_size=300, test_size=4))
    own = Material(trial)
    text, answer = filled(own.template(2), 1)
    assert re.search(rf"{text.split()[-2]} (= )?\S+", text)
    assert answer[0] == "v"
    assert all(pair.answer[0] == pair.foil[0] == "v" for pair in own.pairs)
    [prompt, counterfactual, answer, foil] = own.pairs[0]
    assert counterfactual.split().index(foil) == prompt.split().index(answer)


def test_what_cannot_be_explained_is_refused_before_anything_runs(classifier, cli, tmp_path):
    def never(prompts):
        raise AssertionError

    for subject, options, message in [
        (Prompted(complete=never), {}, "gives only its replies"),
        (GPT, {"tasks": ["attributes"]}, "gpt refuses attributes"),
        (classifier, {}, "no minimal pairs"),
        (classifier, {"tasks": ["recall"]}, "is a trial"),
        ("gpt", {}, "takes an instance of Model"),
    ]:
        with pytest.raises(InputError, match=message):
            explain(subject, tmp_path, **options)
    assert "did you mean 'relational'" in cli("explain", "relationl", "--out", tmp_path)[2]
