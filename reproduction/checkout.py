"""Which experiments are published, and where their files are."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock

from nested_models import Experiment, InputError
from nested_models.analysis.published import read_records
from nested_models.cli import catalogue
from nested_models.errors import unknown
from nested_models.runs.folders import replacing, writing
from reproduction.outside_data import on_authors_glyphs
from reproduction.study import Study

PUBLISHED = [
    "figure_2",
    "table_2",
    "table_2_lower_rate",
    "figure_2_checks",
    "outer_decay",
    "untrained_gates",
    "across_papers",
    "shared_vocabulary",
    "model_size",
    "learning_rate",
    "unshifted",
    "pretrained_t5",
    "pretrained_bert",
    "relational",
    "relational_learned",
    "length_100",
    "relational_ablations",
    "looped_ablations",
    "nested_relational",
    "binder",
    "scorecard",
    "binder_ablations",
    "nested_pointer",
    "kriete",
    "kriete_seeds",
    "rival_rates",
    "rival_samples",
    "rival_symbols",
    "esbn",
    "esbn_five_images",
    "esbn_images",
    "architectures",
    "curriculum",
    "flag_weight",
    "inner_defaults",
    "diversity",
    "training_symbols",
    "length",
    "translation",
    "translation_longer",
]
"""Scripts in `experiments/`, in the order in which they are computed."""
AUDITS = "audits"
"""The one folder in `figures/` that is not an experiment's."""


@dataclass(frozen=True)
class Checkout:
    root: Path
    experiments: Sequence[Experiment]

    @classmethod
    def here(cls) -> Self:
        """The copy of the repository that holds this file."""
        return cls(Path(__file__).resolve().parent.parent, [*map(_experiment, PUBLISHED)])

    @property
    def figures(self) -> Path:
        return self.root / "figures"

    @property
    def templates(self) -> Path:
        return self.root / "reproduction" / "pages"

    def folders(self) -> list[Path]:
        """Every experiment's folder in `figures/`, whether or not it is still published."""
        return sorted(path for path in self.figures.glob("[!.]*/") if path.name != AUDITS)

    def studies(self, names: Sequence[str] = ()) -> list[Study]:
        """These experiments, or all, each with what its own folder holds now."""
        known = {experiment.name: experiment for experiment in self.experiments}
        for name in names:
            if name not in known:
                raise unknown("published experiment", name, known)
        chosen = dict.fromkeys(names or known)
        return [Study(known[name], read_records(self.figures / name)) for name in chosen]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Writers take turns, so that none undoes another's merge."""
        with writing(self.figures):
            self.figures.mkdir(exist_ok=True)
            with FileLock(self.figures / ".lock"):
                yield

    def fill(self, name: str, files: Mapping[str, bytes], instead_of: Sequence[str]) -> None:
        """Write an experiment's files, and remove any others that match these patterns."""
        folder = self.figures / name
        for file, contents in files.items():
            write(folder / file, contents)
        for path in [path for pattern in instead_of for path in folder.glob(pattern)]:
            if path.name not in files:
                path.unlink()
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def write(path: Path, contents: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(contents)


def _experiment(name: str) -> Experiment:
    script = catalogue.script(name)
    if (experiment := catalogue.experiment_in(script)) is None or experiment.name != name:
        raise InputError(f"{script.__file__}: it defines no experiment named {name!r}")
    return on_authors_glyphs(experiment)
