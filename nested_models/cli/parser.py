"""The commands and their flags."""

import re
import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn, get_args

from nested_models.analysis.figures import PairedInterval
from nested_models.auditing import SEEDS
from nested_models.auditing.threshold import MOST
from nested_models.auditing.trials import EXAMPLES
from nested_models.cli import commands, files
from nested_models.cli.doctor import doctor_command
from nested_models.cli.explaining import explain_command
from nested_models.cli.running import audit_command, run_command, threshold_command, tune_command
from nested_models.errors import InputError, unknown
from nested_models.runs.experiment import MAX_SEED, MAX_TRIALS, Experiment
from nested_models.tasks import GROUPS
from nested_models.tuning import BUDGET, FIRST_SEED, VALIDATIONS

_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}
_REPEATED: dict[str, Any] = {"action": "append", "default": []}
_DATA = ("--set", "--filler-words", "--train", "--eval", "--test", "--columns")
_WHERE = ("--out", "--workers", "--timeout")


class OneLineParser(ArgumentParser):
    """Its errors are one line, with the nearest valid name."""

    commands: Collection[str] = ()

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def add_subparsers(self, **options: Any) -> Any:
        subparsers = super().add_subparsers(**options)
        self.commands = subparsers.choices  # It fills as commands are added.
        return subparsers

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = sys.argv[1:] if args is None else list(args)
        if self.commands and words and words[0][:1] != "-" and words[0] not in self.commands:
            raise unknown("command", words[0], self.commands)
        options, extra = super().parse_known_args(words, namespace)
        if flags := [word for word in extra if word.startswith("--")]:
            known = ["--help", *re.findall(r"--[a-z-]+", self.format_usage())]
            raise unknown("flag", flags[0].partition("=")[0], known)
        return options, extra


def program_parser() -> ArgumentParser:
    parser = OneLineParser(
        prog="nested-models",
        description="Does a neural network bind variables, or has it memorised its symbols?",
        epilog="Start with: nested-models audit transformer --seeds 1",
    )
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, handler: Callable[[Namespace], int | None], text: str) -> ArgumentParser:
        sub = choices.add_parser(name, help=text, description=text, allow_abbrev=False)
        sub.set_defaults(handler=handler)
        return sub

    sub = command("list", commands.list_, "show the experiments, models and tasks")
    sub.add_argument("name", nargs="?", metavar="NAME", help="a model, task or file: its settings")

    sub = command("run", run_command, "train and score the missing trials, and write the report")
    sub.add_argument("experiment", nargs="?", metavar="EXPERIMENT", help="a name, or FILE.py")
    _add_run_flags(sub)

    sub = command("audit", audit_command, "find out whether a model binds variables")
    _add_audit_flags(sub)

    sub = command(
        "threshold", threshold_command, "find the fewest training symbols with which a model binds"
    )
    sub.add_argument("model", metavar="MODEL", help="a preset, FILE.py or FILE.py:NAME")
    rule = "a built-in rule, or FILE.py; default: copy_reverse"
    sub.add_argument("--task", default="copy_reverse", metavar="T", help=rule)
    most = f"the most training symbols to try; default: {MOST}"
    sub.add_argument("--most", type=int, default=MOST, metavar="N", help=most)
    seeds = "each trains up to seven models; default: 3"
    sub.add_argument("--seeds", type=parse_seeds, default=SEEDS, metavar="N|A-B", help=seeds)
    sub.add_argument("--set", **_REPEATED, metavar="KEY=VALUE", help="change a setting")
    _add_shared(sub, *_WHERE)

    sub = command("explain", explain_command, "find out where and how a model binds")
    _add_explain_flags(sub)

    sub = command("tune", tune_command, "search for a model's settings, without the test set")
    _add_tune_flags(sub)

    sub = command("report", commands.report_, "write reports from the store, without training")
    sub.add_argument("experiment", nargs="?", metavar="EXPERIMENT", help="default: all that ran")
    _add_shared(sub, "--with-published", "--out")

    sub = command("compare", commands.compare_, "test whether two models or two audits differ")
    _add_compare_flags(sub)

    sub = command("predict", commands.predict, "ask a trained model")
    _add_shared(sub, "trial", "--out")
    sub.add_argument("texts", nargs="+", metavar="TEXT", help="'apple mango lemon', or 'a b | b a'")

    sub = command("export", commands.export, "write a trained model as .keras files")
    _add_shared(sub, "trial", "--out")
    sub.add_argument("--to", type=Path, required=True, metavar="DIR", help="where to write them")

    sub = command("new", commands.new, "write a starter file for your own model or task")
    sub.add_argument("kind", metavar="KIND", help=", ".join([*commands.starters(), "wording"]))
    sub.add_argument("file", nargs="?", type=Path, metavar="FILE.py", help="default: my_KIND.py")

    sub = command("data", commands.data, "export a task's examples as JSON Lines")
    sub.add_argument("task", nargs="?", metavar="TASK", help="none for --train and --test")
    sub.add_argument("--seed", type=_seed, default=0, metavar="N")
    _add_shared(sub, *_DATA)
    sub.add_argument("--out", type=Path, required=True, metavar="DIR")

    sub = command("score", commands.score, "score any predictions")
    sub.add_argument("test", type=Path, metavar="TEST.jsonl")
    sub.add_argument("predictions", type=Path, metavar="PREDICTIONS")
    sub.add_argument("--task", metavar="FILE.py[:NAME]", help="a task that has its own `score`")
    sub.add_argument("--set", **_REPEATED, metavar="task.KEY=VALUE", help="for --task")
    _add_shared(sub, "--columns")

    sub = command("check", lambda o: files.check(o.files, o.columns), "show how files are read")
    sub.add_argument("files", type=Path, nargs="+", metavar="FILE")
    _add_shared(sub, "--columns")

    command("doctor", doctor_command, "show what a run would use here, and train for a moment")
    return parser


def script_parser(experiment: Experiment) -> ArgumentParser:
    parser = OneLineParser(
        description=experiment.question.replace("%", "%%") or None, allow_abbrev=False
    )
    parser.set_defaults(handler=run_command, experiment=experiment)
    _add_run_flags(parser)
    return parser


def _add_run_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--models", **_SEVERAL, metavar="M", help="a name, FILE.py, hf:NAME or openai:NAME")
    add("--tasks", **_SEVERAL, metavar="T")
    add("--seeds", type=parse_seeds, metavar="N|A-B", help="3 is 0, 1 and 2; 5-7 is 5, 6 and 7")
    add("--name", metavar="NAME", help="the report's title and folder; default: custom")
    _add_shared(parser, *_DATA, "--pretrain-words", *_WHERE)
    add("--threads", type=int, default=1, metavar="N", help="for each trial; default: 1")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--shard", type=_shard, metavar="I/N", help="run part I of N, counted from 0")
    _add_shared(parser, "--with-published", "--rerun")
    add("--dry-run", action="store_true", help="check and list the trials, but train nothing")
    add("--checkpoint-seconds", type=float, default=30, help=SUPPRESS)


def _add_audit_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    one_of = parser.add_mutually_exclusive_group(required=True).add_argument
    models = "a preset, FILE.py[:NAME], hf:NAME or openai:NAME"
    one_of("model", nargs="?", metavar="MODEL", help=models)
    one_of("--export", type=Path, metavar="DIR", help="write the questions for any program")
    one_of("--predictions", type=Path, metavar="DIR", help="judge the answers to an export")
    tasks = f"tasks, your RULE.py, or groups: {', '.join(GROUPS)}; default: symbols or english"
    add("--tasks", **_SEVERAL, metavar="T", help=tasks)
    add("--train", metavar="FILE", help="your own examples, whose variables --set names")
    _add_shared(parser, "--eval", "--test", "--columns")
    most = f"the most questions for a task and seed; default: {EXAMPLES:,}"
    add("--examples", type=int, metavar="N", help=most)
    add("--estimate-only", action="store_true", help="only say how long it will take")
    usual = f"default: {SEEDS}, or 1 for a language model in English"
    add("--seeds", type=parse_seeds, metavar="N|A-B", help=usual)
    add("--set", **_REPEATED, metavar="KEY=VALUE", help="change a setting")
    rivals = "set it among the published audits: all of them, or these"
    add("--with-published", nargs="*", metavar="M", help=rivals)
    _add_shared(parser, "--rerun", *_WHERE)


def _add_explain_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL_OR_TRIAL", help="a preset, FILE.py or hf:NAME; or a trial")
    tasks = "as for audit; default: attributes for a language model, and else recall"
    add("--tasks", **_SEVERAL, metavar="T", help=tasks)
    add("--set", **_REPEATED, metavar="KEY=VALUE", help="change a setting")
    _add_shared(parser, "--out")


def _add_tune_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a preset, FILE.py or FILE.py:NAME")
    add("--tasks", **_SEVERAL, metavar="T", help="none for --train and --test")
    values = "a range, as model.learning_rate=1e-4..1e-2:log, or choices, as model.layers=1,2,4"
    add("--search", action="append", required=True, metavar="KEY=LOW..HIGH[:log]|A,B", help=values)
    add("--budget", type=int, default=BUDGET, metavar="N", help=f"candidates; default: {BUDGET}")
    kinds = "drawn as training is (the default), or shifted as the test set is"
    add("--validation", choices=VALIDATIONS, default=VALIDATIONS[0], help=kinds)
    add("--metric", metavar="M", help="the score to maximise; default: each task's headline")
    seeds = f"for each candidate, from {FIRST_SEED} up; default: 2"
    add("--seeds", type=_count_or_seeds, default=2, metavar="N|A-B", help=seeds)
    _add_shared(parser, *_DATA, "--pretrain-words", *_WHERE)


def _add_compare_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="a model's name, NAME:KEY=VALUE, or an audit's folder")
    add("b", metavar="B", help="the difference is A less B")
    add("--tasks", **_SEVERAL, metavar="T", help="default: all that both ran")
    add("--metric", metavar="M", help="default: each task's headline metric")
    add("--experiment", metavar="NAME", help="use only its trials; default: the whole store")
    add("--interval", choices=get_args(PairedInterval), default="t", help="and its test")
    add("--with-published", action="store_true", help="A or B may be a model that we ran for you")
    _add_shared(parser, "--out")


def _add_shared(parser: ArgumentParser, *names: str) -> None:
    """Add these of the arguments that several commands have."""
    shared = {}

    def add(name: str, text: str | None = None, **options: Any) -> None:
        shared[name] = {"help": text, **options}

    add("trial", "a folder, an id, or ol_il/nf/0", metavar="TRIAL")
    sweeping = "change a setting, as model.epochs=400, or sweep it, as task.mix=0,0.1"
    add("--set", sweeping, **_REPEATED, metavar="KEY=VALUE[,VALUE…]")
    add("--filler-words", "words from which role-filler tasks draw", metavar="FILE")
    add("--train", "your own examples, or sentences for a role-filler task", metavar="FILE")
    add("--eval", metavar="FILE")
    add("--test", metavar="FILE")
    columns = "which columns of a table to read, by name or by number from 1"
    add("--columns", columns, metavar="input=COL,target=COL[,pair=COL]")
    add("--pretrain-words", "words on which outer models pretrain", metavar="FILE")
    own = "add the package's own scores on the same data: of these models, or of the usual ones"
    add("--with-published", own, nargs="*", metavar="M")
    rerun = "run stored trials again; the earlier ones move to superseded/"
    add("--rerun", rerun, action="store_true")
    add("--out", "the store; default: runs", default="runs", metavar="DIR")
    add("--workers", "processes; default: one a core, or a few a GPU", type=int, metavar="N")
    add("--timeout", "fail a trial that takes longer", type=float, metavar="SECONDS")
    for name in names:
        parser.add_argument(name, **shared[name])


def _seed(text: str) -> int:
    if not text.isdecimal() or len(text) > 10 or int(text) > MAX_SEED:
        raise ArgumentTypeError(f"{text!r} is not a seed from 0 to {MAX_SEED}")
    return int(text)


def parse_seeds(text: str) -> Sequence[int]:
    """The value of `--seeds`: a count, or a range with both its ends."""
    if not (match := re.fullmatch(r"(\d+)(?:-(\d+))?", text)):
        raise ArgumentTypeError(f"{text!r} is neither a count, as 3, nor a range, as 5-7")
    first, last = match.groups()
    seeds = range(_seed(first), _seed(last) + 1) if last else range(_seed(first))
    if not 0 < len(seeds) <= MAX_TRIALS:
        raise ArgumentTypeError(f"{text!r} must name 1 to {MAX_TRIALS:,} seeds")
    return seeds


def _count_or_seeds(text: str) -> int | Sequence[int]:
    seeds = parse_seeds(text)
    return len(seeds) if text.isdecimal() else seeds


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise ArgumentTypeError(f"{text!r} is not I/N with I from 0 to N − 1")
    return int(match[1]), int(match[2])
