"""Claiming a run's folder, so that no second run writes to it and nothing in it is overwritten."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from kformer.storage.description import FILES
from kformer.support.files import STAGING, discard, explaining_write_errors, finish_replacing
from kformer.support.messages import KformerError, warn
from kformer.training.run import checkpoints, log

_LOCK = ".lock"


@contextlib.contextmanager
def claim(run: Path, resume: bool) -> Iterator[None]:
    """Hold the folder for this process. The system releases the lock however the process ends."""
    with explaining_write_errors(run):
        existed = run.exists()
        if existed and not run.is_dir():
            raise KformerError(f"{run} is a file; give --out a folder.")
        run.mkdir(parents=True, exist_ok=True)
        lock_file = (run / _LOCK).open("a")
    with lock_file:
        _lock(lock_file, run)
        finish_replacing(run)
        _refuse_to_overwrite(run, resume)
        _discard_unfinished_writes(run)
        try:
            yield
        finally:
            if not existed and _holds_only_lock(run):  # it never got as far as training
                discard(run)


def _lock(lock_file: IO[str], run: Path) -> None:
    """Lock the file, or refuse if another run has locked it."""
    try:
        fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise KformerError(
            f"Another run is using {run}; wait for it to end, or choose another --out."
        ) from None
    except OSError:
        warn(f"the file system of {run} has no locks, so make sure that only one run uses it")


def _refuse_to_overwrite(run: Path, resume: bool) -> None:
    """Refuse a folder in which training would replace a run, a model or a file of the user's."""
    has_checkpoints = bool(checkpoints.steps(run))
    if has_checkpoints and not resume:
        raise KformerError(
            f"{run} already holds a run; add --resume to continue it, or choose another --out."
        )
    if not has_checkpoints and any((run / name).exists() for name in FILES):
        raise KformerError(
            f"{run} already holds a model, with no checkpoint to resume; choose another --out, "
            f"and add --from {run} to train that model further."
        )
    foreign = log.foreign_file(run, has_checkpoints)
    if foreign:
        raise KformerError(
            f"Training would overwrite {foreign}, which is not this run's; move it, or choose "
            "another --out."
        )


def _discard_unfinished_writes(run: Path) -> None:
    """Delete the staging folders that a killed run has left behind."""
    for folder in (run, run / checkpoints.CHECKPOINTS):
        for leftover in list(folder.glob(f"{STAGING}*")):
            discard(leftover)


def _holds_only_lock(run: Path) -> bool:
    return [path.name for path in run.glob("*")] == [_LOCK]
