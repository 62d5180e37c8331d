import csv
import re
import subprocess
import sys
from pathlib import Path

import pytest

from nested_models.cli.catalogue import experiment_files
from nested_models.cli.parser import program_parser
from nested_models.cli.request import requested
from nested_models.runs.trained import Trained

TOYS = Path(__file__).parents[1] / "toys.py"
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu", "did you mean 'run'"),
        ("zzz", "choose from list, run, audit"),
        ("", "required: COMMAND"),
        ("run --hlep", "did you mean '--help'"),
        ("run ol_il --dryrun=1", "did you mean '--dry-run'"),
        ("audit lstm --exprt d", "did you mean '--export'"),
        ("audit --predictions d --eval e.csv", "--eval does not go with --predictions"),
        ("audit --predictions d --columns input=1,target=2", "--columns does not go with"),
        ("run", "give --models and --tasks"),
        ("run figure2", "did you mean 'figure_2'"),
        ("run figure_2 --seed 1", "did you mean '--seeds'"),
        ("run figure_2 --models bert", "unknown model of figure_2"),
        ("run figure_2 --models mine.py", "use `run mine.py --tasks"),
        ("run --models ol_itt --tasks nf", "did you mean 'ol_it'"),
        ("run --models bert --tasks copy_detect", "did you mean 'copy_detection'"),
        ("run ol_il --set model.epoch=4", "did you mean 'model.epochs'"),
        ("run ol_il --set task.mix=0.1", "it is a setting of copy_detection"),
        ("run ol_il --set model.epochs=many", "epochs=many: should be a valid integer"),
        ("run ol_il --set model.epochs", "write KEY=VALUE"),
        ("run ol_il --set task.train_size=600", "only 512 sentences"),
        ("run table_2 --set model.size=smal", "did you mean 'small'"),
        ("run table_2 --set task.mix=0.7", "mix=0.7"),
        ("run ol_il --name ../up", "experiment name '../up': use letters"),
        ("run ol_il --seeds 0", "must name 1 to"),
        ("run ol_il --seeds 5-2", "must name 1 to"),
        ("run figure_2 --seeds 99999", "at most 100,000 trials"),
        ("run ol_il --shard 2/2", "not I/N"),
        ("run ol_il --workers 0", "workers=0"),
        ("run ol_il --dry-run --workers 0", "workers=0"),
        ("run ol_il --dry-run --threads -1", "threads=-1"),
        ("run ol_il --dry-run --timeout 0", "timeout=0"),
        ("run ol_il --timeout nan", "timeout=nan"),
        ("run ol_il --timeout inf", "timeout=inf"),
        ("run ol_il --dry-run --timeout 5 --scheduler file", "only workers of this machine"),
        ("run ol_il --filler-words gone.txt", "gone.txt: No such file"),
        ("run ol_il --train gone.txt", "give both --train and --test"),
        ("run gone.py", "gone.py: No such file"),
        ("run --models ol_il --tasks copy_detection", "ol_il cannot run on copy_detection"),
        ("run nested_pointer --models ol_ip_untrained --set model.epochs=9", "the same as ol_ip"),
        ("list scorecard", "`run scorecard --dry-run`"),
        ("report", "no store here"),
        ("predict ol_il/nf/0 hello", "no store here"),
        ("export ol_il/nf/0", "required: --to"),
        ("export ol_il/nf/0 --to d", "no store here"),
        ("data nf --set task.fillers=10,12 --out d", "exports one task"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(cli, arguments, message):
    status, _, errors = cli(*arguments.split())
    assert status == 2
    assert message in errors
    assert len(errors.splitlines()) == 1
    assert not list(Path().iterdir())


def test_an_error_in_a_users_file_names_its_line(cli):
    Path("mine.py").write_text("x = 1\nx / 0\n")
    assert "mine.py, line 2: ZeroDivisionError" in cli("run", "mine.py")[2]


def test_list_shows_the_settings_of_a_users_file(cli):
    assert "task.max_size" in cli("list", EXAMPLES / "own_rule.py")[1]
    Path("empty.py").touch()
    assert "empty.py: it defines no model and no task" in cli("list", "empty.py")[2]


def test_a_class_that_lacks_a_method_is_named(cli):
    Path("mine.py").write_text("from nested_models.tasks import Task\nclass Mine(Task): ...\n")
    assert "Mine must define generate" in cli("run", "mine.py")[2]


def test_a_model_and_a_task_may_come_from_separate_files():
    flags = f"--models {EXAMPLES}/own_model.py ol_il --tasks {EXAMPLES}/own_task.py"
    assert len(set(grid(flags)[1])) == 2


def grid(arguments):
    experiment, trials = requested(program_parser().parse_args(["run", *arguments.split()]))
    return len(experiment.trials()), [str(trial) for trial in trials]


def test_flags_narrow_what_runs_but_not_what_is_reported():
    narrowed = grid("figure_2 --models OL/IT --tasks NF --seeds 2-3")
    assert narrowed == (240, ["ol_it/nf/2", "ol_it/nf/3"])
    reported, run = grid("table_2 --seeds 1 --set task.mix=0.1")
    assert (reported, len(run)) == (96, 8)


def test_a_key_applies_wherever_it_exists():
    flags = "--models ol_il ol_ind --tasks nf --set model.epochs=1,2"
    assert grid(flags) == (3, ["ol_il/nf/0", "ol_il/nf/0", "ol_ind/nf/0"])


def test_none_clears_a_value_unless_it_is_one():
    flags = "run ol_it --set model.decay=none --set model.clip_norm=none"
    inner = requested(program_parser().parse_args(flags.split()))[1][0].model.inner
    assert (inner.decay, inner.clip_norm) == ("none", None)


def toy_run(cli, toy, *flags, task="nf"):
    Path("mine.py").write_text(f"{TOYS.read_text()}\nmodel = Toy(diary={toy.diary!r})\n")
    return cli("run", "mine.py", "--tasks", task, *flags)


def test_run_report_and_predict(cli, toy, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    status, output, _ = toy_run(cli, toy, "--seeds", 2, "--set", "task.withheld=1,2")
    assert status == 0
    assert re.search(r"toy/nf/1 task.withheld=2: ran for \d+ s on CPU", output)
    results = Path("runs/reports/mine/results.csv")
    first = results.read_text()
    rows = [row for row in csv.DictReader(first.splitlines()) if row["metric"] == "word_accuracy"]
    assert len(rows) == 8
    assert {(r["model"], r["task"], float(r["value"])) for r in rows} == {("toy", "nf", 1)}
    assert {row["task.withheld"] for row in rows} == {"1", "2"}

    results.unlink()
    assert cli("report")[0] == 0
    assert results.read_text() == first

    assert cli("predict", rows[0]["trial"], "tom ate", "[b]figs[/b] fell")[:2] == (
        0,
        "tom ate\n[b]figs[/b] fell\n",
    )
    assert cli("predict", f"runs/trials/{rows[0]['trial']}", "tom", "ate")[1] == "tom ate\n"
    errors = cli("predict", "toy/nf/0", "tom")[2]
    assert "could be 2 trials; give an id" in errors
    assert f"{rows[0]['trial']} is toy/nf/0 task.withheld={rows[0]['task.withheld']}" in errors


@pytest.mark.parametrize(
    ("line", "role", "kept"),
    [
        ("nested_pointer --set model.epochs=9", "model", "ol_ip ol_ind"),
        ("nested_pointer --set model.epochs=0", "model", "ol_ip_untrained ol_ind"),
        ("nested_pointer --set model.noise=0.1", "model", "ol_ip ol_ip_untrained ol_ind"),
        (
            "binder_ablations --set model.equality=true,false",
            "model",
            "binder no_anonymity no_pointer",
        ),
        ("binder --tasks nf nf_query --set task.fillers=12", "task", "nf nf_query"),
    ],
)
def test_a_control_that_set_turns_into_another_model_is_left_out(line, role, kept):
    experiment, trials = requested(program_parser().parse_args(["run", *line.split()]))
    assert list(dict.fromkeys(getattr(trial, role).name for trial in trials)) == kept.split()
    assert len({trial.id for trial in experiment.trials()}) == len(experiment.trials())


@pytest.mark.usefixtures("no_workers")
def test_a_note_names_the_swept_value_that_it_concerns(cli):
    sweeps = ("--set", "model.pretraining=0,1", "--set", "task.fillers=10,12")
    line = ("run", "--models", "jovanovich", "--tasks", "nf", "--set", "model.episodes=0")
    output = " ".join(cli(*line, *sweeps, "--workers", 1)[1].split())
    assert "Jovanovich (pretraining=0) on NF: a word is one token" in output
    assert "Jovanovich (pretraining=1) on NF: the actor was pretrained" in output
    assert "With model.episodes=0." in output


@pytest.mark.usefixtures("no_workers")
def test_predict_says_when_it_reads_a_word_letter_by_letter(cli, toy):
    small = ("--set", "task.train_size=8", "--set", "task.eval_size=0", "--set", "task.test_size=8")
    assert toy_run(cli, toy, *small, task="copy_reverse")[0] == 0
    assert cli("predict", "toy/copy_reverse/0", "Copy c a t")[2] == ""
    assert "as 'Copy c a t'" in cli("predict", "toy/copy_reverse/0", "Copy cat")[2]
    assert "none of this task's markers" in cli("predict", "toy/copy_reverse/0", "c a t")[2]


@pytest.mark.usefixtures("no_workers")
def test_predict_says_when_an_input_is_not_in_the_tasks_form(cli, toy):
    assert toy_run(cli, toy, "--set", "task.form=query")[0] == 0
    assert cli("predict", "toy/nf/0", "Query1 Role2 ate Role1 tom")[2] == ""
    assert "is not in this task's form" in cli("predict", "toy/nf/0", "Query1 tom ate")[2]
    assert "gives it no filler" in cli("predict", "toy/nf/0", "Query1 Role2 ate")[2]


@pytest.mark.usefixtures("no_workers")
def test_export_names_each_file_that_it_wrote(cli, toy, monkeypatch):
    toy_run(cli, toy, "--out", "store")
    monkeypatch.setattr(Trained, "export", lambda _, to: [to / "a", to / "b"])
    done = cli("export", "toy/nf/0", "--to", "models", "--out", "store")
    assert done == (0, "wrote models/a\nwrote models/b\n", "")


@pytest.mark.usefixtures("no_workers")
def test_a_failed_trial_gives_status_1(cli, toy):
    status, _, errors = toy_run(cli, toy, "--seeds", 2, "--set", "model.fault=raise")
    assert status == 1
    assert "toy/nf/1 failed: ZeroDivisionError: on purpose" in errors


@pytest.mark.slow
def test_a_trial_that_hangs_is_stopped_and_the_others_go_on(cli, toy):
    flags = ("--seeds", "1-2", "--set", "model.fault=hang", "--workers", 1, "--timeout", 8)
    status, output, errors = toy_run(cli, toy, *flags)
    assert status == 1
    assert "toy/nf/1 failed: it was stopped after 8 s" in errors
    assert "toy/nf/2: " in output
    [failure] = Path("runs/failures").iterdir()
    assert re.search(r"mine.py\\?\", line \d+ in fit", failure.read_text())


@pytest.mark.usefixtures("no_workers")
def test_a_report_that_cannot_be_written_gives_status_1(cli, toy):
    Path("runs").mkdir()
    Path("runs/reports").touch()
    status, _, errors = toy_run(cli, toy)
    assert status == 1
    assert "cannot write to runs/reports" in errors
    assert len(list(Path("runs/trials").iterdir())) == 1


def test_a_name_replaces_custom_in_the_report_and_for_a_users_files(cli, toy):
    Path("pairs.csv").write_text("input,target\na b,a b\nb c,c b\n")
    files = ("--train", "pairs.csv", "--test", "pairs.csv")
    Path("mine.py").write_text(f"from tests.toys import Toy\nmodel = Toy(diary={toy.diary!r})")
    status, output, _ = cli("run", "mine.py", *files, "--name", "swaps")
    assert status == 0
    assert re.search(r"Summary of swaps\n.*toy +swaps +1 ", output, re.DOTALL)
    assert "--name swaps" in Path("runs/reports/swaps/report.html").read_text()


@pytest.mark.usefixtures("no_workers")
def test_light_commands_never_import_keras(cli, toy):
    toy_run(cli, toy)
    code = """
import sys
from nested_models.cli import command_line
for line in sys.argv[1:]:
    try:
        command_line(line.split())
    except SystemExit as ended:
        assert ended.code == 0, line
    assert not {"keras", "tensorflow", "jax"} & sys.modules.keys(), line
    assert line == "report" or not {"pandas", "matplotlib", "scipy"} & sys.modules.keys(), line
"""
    lines = ["--help", "list", "list ol_it", "run figure_2 --dry-run", "data nf --out d", "report"]
    ended = subprocess.run([sys.executable, "-c", code, *lines], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert "240 trials, 240 to run" in ended.stdout


def test_an_experiment_runs_as_a_script():
    command = [sys.executable, experiment_files()["ol_it"], "--seeds", "1", "--dry-run"]
    assert "4 trials, 4 to run" in subprocess.check_output(command, text=True)
