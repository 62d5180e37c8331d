import json

import pytest

from nested_models import InputError
from nested_models.models import BERT, MODELS, OL_IL, OL_IL_EMBED, ROBERTA, InnerLSTM
from nested_models.runs.trial import Trial
from nested_models.settings import describe, rebuild
from nested_models.settings.sources import import_file
from nested_models.tasks import COPY_DETECTION, FC, NF, TASKS, NovelFiller


def trial_id(model=OL_IL, task=NF, seed=0, backend="tensorflow"):
    return Trial(model, task, seed, backend).id


def test_all_that_decides_a_result_changes_the_id():
    ids = [
        trial_id(),
        trial_id(seed=1),
        trial_id(backend="jax"),
        trial_id(task=FC),
        trial_id(task=NF.replace(withheld=1)),
        trial_id(OL_IL.replace(epochs=1)),
        trial_id(OL_IL.replace({"outer.epochs": 1})),
        trial_id(OL_IL_EMBED),
        trial_id(BERT),
        trial_id(ROBERTA),
    ]
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize(
    ("family", "changed"), [(InnerLSTM, {"ol_il"}), (NovelFiller, {"ol_il", "bert"})]
)
def test_a_raised_version_changes_the_ids_of_its_family_alone(family, changed, monkeypatch):
    def ids():
        on_nf = {model.name: trial_id(model) for model in (OL_IL, BERT)}
        return on_nf | {"on fc": trial_id(BERT, FC)}

    before = ids()
    monkeypatch.setattr(family, "version", family.version + 1)
    assert {name for name, now in ids().items() if now != before[name]} == changed


def test_a_changed_default_changes_the_id(monkeypatch):
    """So that a release which changes one cannot be given the scores of the earlier one."""
    before = trial_id(task=NovelFiller())
    monkeypatch.setattr(NovelFiller.model_fields["withheld"], "default", 3)
    assert trial_id(task=NF.replace(withheld=3)) != before


def test_names_and_spellings_do_not():
    assert trial_id(OL_IL.replace(name="mine", label="Mine", units="300")) == trial_id()
    mixes = {trial_id(task=COPY_DETECTION.replace(mix=mix)) for mix in (0, "0", 0.0, "0.00")}
    assert mixes == {trial_id(task=COPY_DETECTION)}


def test_a_file_counts_by_its_contents(tmp_path):
    for name, text in (("a", "one"), ("b", "one"), ("c", "two")):
        (tmp_path / name).write_text(text)
    a, b, c = (trial_id(task=NF.replace(filler_words=tmp_path / name)) for name in "abc")
    assert a == b != c


def test_a_file_that_changes_under_a_run_is_noticed(tmp_path):
    (file := tmp_path / "words").write_text("one")
    task = NF.replace(filler_words=file)
    file.write_text("two")
    with pytest.raises(InputError, match="has changed"):
        task.data(0)


def test_a_users_class_counts_by_its_source(tmp_path):
    source = "from nested_models.models import Bert\nclass Mine(Bert):\n    pass\n"
    ids = []
    for text in (source, source + "# edited\n"):
        (tmp_path / "mine.py").write_text(text)
        ids.append(trial_id(import_file(tmp_path / "mine.py").Mine()))
    assert ids[0] != ids[1]


@pytest.mark.parametrize("name", [*MODELS, *TASKS])
def test_settings_survive_json(name):
    part = (MODELS | TASKS)[name]
    assert rebuild(json.loads(json.dumps(describe(part)))) == part


def test_a_users_class_may_have_a_setting_called_version_or_a_revision(tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "from nested_models.models import Bert\n"
        "class Mine(Bert):\n    version: int\n    revision = 2\n"
    )
    mine = import_file(file).Mine
    assert trial_id(mine(version=3)) != trial_id(mine(version=4))
    with pytest.raises(InputError, match="needs the setting 'version'"):
        mine()
