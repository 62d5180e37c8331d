from dataclasses import replace

from nested_models.settings import InputFile
from nested_models.tasks.images import ImageFolder
from reproduction import computing, outside_data
from reproduction.checkout import Checkout


def test_the_checksum_is_that_of_the_authors_images(shared_data):
    assert ImageFolder.at(shared_data / "glyphs").sha256 == outside_data.GLYPHS.sha256


def test_the_checksums_are_those_of_scan_and_cogs(shared_data):
    [study] = Checkout.here().studies(["translation"])
    for file in (own for task in study.experiment.tasks for own in (task.train, task.test)):
        assert InputFile.at(shared_data.joinpath(*file.path.parts[-2:])).sha256 == file.sha256


def test_without_their_files_the_translation_trials_are_left_out(tmp_path, capsys):
    [study] = Checkout.here().studies(["translation"])
    absent = InputFile(path=tmp_path / "gen.tsv", sha256="")
    tasks = [study.experiment.tasks[0].replace(train=absent, test=absent)]
    study = replace(study, experiment=replace(study.experiment, tasks=tasks))
    assert computing.select([study], [], [], []) == []
    assert f"3 trials are left out, since there is no {absent.path}." in capsys.readouterr().err


def test_without_those_images_their_trials_are_left_out(monkeypatch, tmp_path, capsys):
    absent = outside_data.GLYPHS.replace(path=tmp_path / "glyphs")
    monkeypatch.setattr(outside_data, "GLYPHS", absent)
    studies = Checkout.here().studies(["esbn_five_images", "esbn"])
    assert computing.select(studies, [], [], []) == studies[1].planned
    assert "20 trials are left out" in capsys.readouterr().err
