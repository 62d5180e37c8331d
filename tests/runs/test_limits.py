"""Settings that are each in range, but too large together, are refused with the estimate."""

import psutil
import pytest

from nested_models import InputError
from nested_models.cli import catalogue
from nested_models.models import BERT, MODELS, ROBERTA
from nested_models.models.footprint import Load
from nested_models.runs import limits
from nested_models.runs.limits import check, check_size
from nested_models.runs.trial import Trial
from nested_models.tasks import COPY_DETECTION, COPY_REVERSE, NF, SAME_DIFFERENT, TASKS
from nested_models.tasks.sampler import Sampler

DEEP = {"width": 4_096, "layers": 48}
MANY_WORDS = NF.replace(fillers=10_000, train_size=60_000)
LONG = COPY_REVERSE.replace(max_length=1_024)


@pytest.fixture(autouse=True)
def laptop(monkeypatch):
    memory = psutil.virtual_memory()._replace(total=8 * 10**9)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)


@pytest.mark.parametrize(
    ("name", "settings", "task"),
    [
        ("transformer", DEEP, COPY_DETECTION),
        ("bert", DEEP, NF),
        ("binder", DEEP, SAME_DIFFERENT),
        ("ol_ip", DEEP, NF),
        ("transformer", {"batch_size": 16_000}, LONG),
        ("lstm", {"width": 4_096, "batch_size": 16_000}, LONG),
        ("esbn", {"key_width": 4_096}, LONG),
        ("ol_it", {"width": 4_096, "heads": 64}, NF),
        ("ot_ind", {"outer.width": 4_096, "outer.heads": 64}, NF),
        ("wmo", {"stripes": 64}, MANY_WORDS),
        ("jovanovich", {"hrr_length": 65_536}, MANY_WORDS),
    ],
)
def test_a_model_is_refused_before_any_data_is_drawn(name, settings, task, monkeypatch):
    monkeypatch.setattr(type(task), "generate", lambda *_: pytest.fail("data was drawn"))
    with pytest.raises(InputError, match=rf"{name} cannot run on .* at least [\d,]+ GB"):
        list(check([Trial(MODELS[name].replace(settings), task, 0)]))


def test_what_only_the_data_shows_is_refused_too():
    task = COPY_DETECTION.replace(test_max_length=300, train_size=2, eval_size=0, test_size=100)
    with pytest.raises(InputError, match="and this machine has 8 GB"):
        list(
            check(
                [Trial(MODELS["transformer"].replace(heads=64, layers=48, epoch_size=99), task, 0)]
            )
        )


@pytest.mark.parametrize(
    ("name", "settings", "estimate"),
    [
        ("nf", {"fillers": 1_000, "roles": 12, "train_size": 200_000}, "2,401,200 tokens"),
        ("sg", {"roles": 12, "train_size": 9_900, "form": "query"}, "3,000,000 tokens"),
        ("fc", {"fillers": 1_000, "train_size": 9_980, "test_size": 10_000}, "5,010,000 draws"),
        ("sa", {"fillers": 3_000, "train_size": 20_000, "test_size": 9_000}, "9,020,000 draws"),
    ],
)
def test_a_task_is_refused_before_its_sentences_are_drawn(name, settings, estimate, monkeypatch):
    monkeypatch.setattr(Sampler, "add", lambda *_, **__: pytest.fail("a sentence was drawn"))
    task = TASKS[name].replace(settings)  # The settings are valid, so a stored trial still opens.
    with pytest.raises(InputError, match=estimate):
        task.data(0)


def test_the_estimate_for_bert_base_is_its_published_size():
    weights = BERT.replace(size="base").footprint(Load(30_522, 512, 0, 1_000)).weights
    assert weights == pytest.approx(110e6, rel=0.02)


def test_published_models_and_the_papers_size_have_room_to_spare():
    experiments = map(catalogue.experiment_in, map(catalogue.script, catalogue.experiment_files()))
    trials = [trial for experiment in filter(None, experiments) for trial in experiment.trials()]
    published = {trial.model for trial in trials} | set(MODELS.values())
    beyond_any_task = Load(tokens=2_000, length=100, steps=50, examples=20_000, letters=8)
    for model in (*published, BERT.replace(size="base"), ROBERTA.replace(size="base")):
        check_size(model, beyond_any_task)
        assert model.footprint(beyond_any_task).bytes < limits.ALWAYS_ALLOWED_BYTES
