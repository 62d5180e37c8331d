"""The folder that holds finished trials. `docs/store.md` gives its format."""

import errno
import json
import re
import shutil
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from time import monotonic, process_time, strftime
from typing import Any, NamedTuple
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np

from nested_models.errors import InputError, TrainingError
from nested_models.runs.disk import cannot_write, lack_of_room, writing
from nested_models.runs.folders import (
    damage,
    discard,
    draft_name,
    exists,
    is_abandoned,
    locked,
    move,
    publishing,
    replacing,
    write_json,
)
from nested_models.runs.record import Record
from nested_models.settings import digest
from nested_models.training.context import Context, State

FORMAT = 1
_PROGRESS_SECONDS = 0.5

Say = Callable[[str], None]


class Progress(NamedTuple):
    stage: str
    done: float
    """The share of the stage."""
    device: str
    is_shared: bool = False
    """Whether the stage makes a part that later trials will find ready."""


class Store:
    """Any number of processes may share one, on one machine or over a shared file system."""

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser()
        self._check_format()

    @property
    def exists(self) -> bool:
        return (self.root / "store.json").is_file()

    def require(self) -> "Store":
        """This store, which must be there already."""
        if not self.exists:
            raise InputError(f"{self.root}: no store here; run an experiment first, or give --out")
        return self

    def prepare(self) -> None:
        """Make the store if it is new, and make sure that it can be written."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with TemporaryFile(dir=self.root, buffering=0) as probe:
                probe.write(b"\0")
        except OSError as error:
            raise InputError(f"{self.root}: cannot write a store here: {error.strerror}") from None
        if not self.exists:
            write_json(self.root / "store.json", {"format": FORMAT})

    def trial_folder(self, trial_id: str) -> Path:
        return self.root / "trials" / trial_id

    def report_folder(self, experiment: str) -> Path:
        if (reports := self.root / "reports").is_file():
            raise cannot_write(reports, errno.ENOTDIR)
        return reports / experiment

    def report_name(self, kind: str, *names: str) -> str:
        """A name for a report's folder, as `audit_hf_gpt2`, that no other names are given."""
        plain = re.sub(r"[^\w.-]", "_", "_".join([kind, *names]))
        plain, owner = plain.encode()[:150].decode(errors="ignore"), digest(kind, *names)
        # The first to ask keeps the plain name. Some file systems ignore letter case.
        claim = self.report_folder(".names") / plain.casefold()
        if not claim.exists():
            write_json(claim, owner)
        return plain if json.loads(claim.read_bytes()) == owner else f"{plain}-{owner[:8]}"

    def checkpoint_folder(self, trial_id: str) -> Path:
        return self.root / "checkpoints" / trial_id

    def progress_file(self, trial_id: str) -> Path:
        return self.root / "running" / f"{trial_id}.json"

    def failure_file(self, trial_id: str) -> Path:
        return self.root / "failures" / f"{trial_id}.json"

    def trial_ids(self) -> list[str]:
        """Whatever else a file manager or a user has put among the trials is passed over."""
        names = (path.name for path in (self.root / "trials").glob("*") if path.is_dir())
        return sorted(name for name in names if re.fullmatch("[0-9a-f]{16}", name))

    def record(self, trial_id: str, warn: Say | None = None) -> Record | None:
        """The record of a trial that is finished and whole. `warn` hears of a damaged one."""
        folder = self.trial_folder(trial_id)
        if not exists(folder):
            return None
        if not (fault := damage(folder)):
            return read_record(folder)
        if warn:
            warn(f"{folder} is damaged: {fault}. `run` sets it aside and trains it again")
        return None

    def records(self, warn: Say | None = None) -> Iterator[Record]:
        """The records of all the trials that are finished and whole."""
        return filter(None, (self.record(trial_id, warn) for trial_id in self.trial_ids()))

    def set_aside(self, folder: Path) -> None:
        """Move a trial, a pretrained part or answers to `superseded/`, where nothing looks."""
        when = f"{strftime('%Y-%m-%d_%H%M%S')}_{uuid4().hex[:6]}"
        target = self.root / "superseded" / when / folder.parent.name / folder.name
        with writing(target.parent), suppress(FileNotFoundError):  # Another run may be first.
            if folder.exists():
                target.parent.mkdir(parents=True)
                move(folder, target)

    def progress(self, trial_ids: Container[str]) -> Iterator[tuple[str, Progress]]:
        """The progress of each of these trials that has reported any."""
        for file in (self.root / "running").glob("*.json"):
            if file.stem in trial_ids:
                with suppress(OSError, ValueError, TypeError):
                    yield file.stem, Progress(*json.loads(file.read_bytes()))

    def lock(self, name: str, wait: bool = True) -> AbstractContextManager[bool]:
        """False if another process is known to be at work on this name."""
        return locked(self.root / "locks" / f"{name}.lock", wait)

    @contextmanager
    def drafting(self, folder: Path) -> Iterator[Path]:
        """A draft that becomes `folder`, unless another process finishes that first."""
        draft = self.root / "drafts" / draft_name(folder.name)
        with publishing(draft, folder, self.root / "damaged"):
            yield draft

    def clear_drafts(self) -> int | None:
        """Remove the drafts of dead workers. If one ran out of room, give that system error."""
        code = None
        for draft in list((self.root / "drafts").glob("*")):
            if is_abandoned(draft.name):
                with suppress(FileNotFoundError):  # Another run is clearing it too.
                    code = code or lack_of_room(draft)
                shutil.rmtree(draft, ignore_errors=True)
        return code

    def clear_unfinished(self, trial_id: str) -> None:
        """Remove what only mattered until the trial finished."""
        shutil.rmtree(self.checkpoint_folder(trial_id), ignore_errors=True)
        discard(self.failure_file(trial_id))
        discard(self.progress_file(trial_id))

    def _check_format(self) -> None:
        file = self.root / "store.json"
        try:
            version = json.loads(file.read_bytes())["format"]
            is_newer = version > FORMAT
        except FileNotFoundError:
            return
        except NotADirectoryError:
            raise InputError(f"{self.root}: not a folder") from None
        except OSError as error:
            raise InputError(f"{file}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f'{file} is damaged; it should read {{"format": {FORMAT}}}') from None
        if is_newer:
            raise InputError(
                f"{self.root} has store format {version}, from a newer nested-models; this one "
                f"reads format {FORMAT}. Upgrade, or give another --out"
            )


def read_record(folder: Path) -> Record:
    """Pydantic's own JSON parser would refuse a path that is not valid UTF-8."""
    return Record.model_validate(json.loads((folder / "trial.json").read_bytes()))


def shared_name(kind: str, key: str, owner: str) -> str:
    """The folder of a pretrained part or of answers, within the store."""
    return f"{kind}/{digest(key, owner) if owner else key}"


def _seconds_in(file: Path) -> dict[str, float]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError):
        return {}


class StoreContext(Context):
    def __init__(
        self,
        store: Store,
        trial_id: str,
        checkpoint_seconds: float,
        device: str = "CPU",
        owner: str = "",
    ) -> None:
        """`owner` is `Trial.owner`. Only trials of one owner share answers and pretrained parts."""
        super().__init__()
        self.store, self.trial_id, self.checkpoint_seconds = store, trial_id, checkpoint_seconds
        self.root, self._device = store.root, device
        self._checkpointed, self._reported = monotonic(), 0.0
        self._is_shared, self._owner = False, owner
        self.shared: list[str] = []
        """The folders that it has asked for on behalf of `owner`."""
        self.cpu_of_parts: dict[str, float] = {}
        """The CPU seconds that its pretrained parts took, whichever trial made them."""
        self._cpu_file = store.checkpoint_folder(trial_id) / "cpu_seconds.json"
        self._spent, self._part, self._clock = _seconds_in(self._cpu_file), trial_id, process_time()

    def cpu_spent(self) -> dict[str, float]:
        """The CPU seconds so far, under the trial's id and the name of each part that it made."""
        before, self._clock = self._clock, process_time()
        self._spent[self._part] = round(self._spent.get(self._part, 0) + self._clock - before, 3)
        return dict(self._spent)

    @property
    def device(self) -> str:
        """What the model says in `facts["device"]`, or else what was known beforehand."""
        return str(self.facts.get("device", self._device))

    def answers(self, key: str) -> Path:
        return self._owned("answers", key)

    def lock(self, name: str) -> AbstractContextManager[object]:
        return self.store.lock(name)

    def pretrained(self, key: str, train: Callable[[Path], None], is_builtin: bool = False) -> Path:
        """The first trial to ask trains the part, while the others wait for it.

        Where the lock does not reach them they train it too, and all use the first to be finished.
        """
        folder = self.root / "pretrained" / key if is_builtin else self._owned("pretrained", key)
        timing = self.root / "timings" / f"{folder.name}.json"
        self._enter("pretrained part", is_shared=True)
        with self.store.lock(f"pretrained-{folder.name}"):
            if not exists(folder) or damage(folder, thorough=True):
                with self.store.drafting(folder) as draft:
                    self.cpu_spent()
                    self._part = folder.name
                    train(draft)
                    write_json(timing, {folder.name: self.cpu_spent()[folder.name]})
                    self._part = self.trial_id
        self.cpu_of_parts |= _seconds_in(timing)
        self._enter("starting", is_shared=False)
        return folder

    def _owned(self, kind: str, key: str) -> Path:
        self.shared.append(shared_name(kind, key, self._owner))
        return self.root / self.shared[-1]

    def _enter(self, stage: str, is_shared: bool) -> None:
        self._is_shared, self._reported = is_shared, 0.0
        self.progress(stage, 0)

    def progress(self, stage: str, done: float) -> None:
        if monotonic() - self._reported >= _PROGRESS_SECONDS:
            far = Progress(stage, done, self.device, self._is_shared)
            write_json(self.store.progress_file(self.trial_id), far)
            self._reported = monotonic()

    def checkpoint(self, stage: str, state: Callable[[], State]) -> None:
        if monotonic() - self._checkpointed >= self.checkpoint_seconds:
            arrays: dict[str, Any] = state()
            if any(np.asarray(array).dtype.hasobject for array in arrays.values()):
                raise TrainingError(f"{stage}: a checkpoint holds arrays of numbers, not objects")
            with replacing(self._checkpoint_file(stage)) as scratch:
                np.savez(scratch, **arrays)
            write_json(self._cpu_file, self.cpu_spent())
            self._checkpointed = monotonic()

    def resume(self, stage: str) -> State | None:
        """A damaged checkpoint is passed over: the stage starts again, and ends the same."""
        try:
            with self._checkpoint_file(stage).open("rb") as file:
                state = dict(np.load(file, allow_pickle=False))
        except (OSError, ValueError, EOFError, BadZipFile):
            return None
        self.facts[f"{stage}_resumed"] = 1
        return state

    def _checkpoint_file(self, stage: str) -> Path:
        return self.store.checkpoint_folder(self.trial_id) / f"{stage}.npz"
