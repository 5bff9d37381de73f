"""What keeps a run's folder whole: no second run writes to it, and a signal waits until it is saved."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from kformer.storage.description import FILES
from kformer.support.files import STAGING, discard, explaining_write_errors, finish_replacing
from kformer.support.messages import KformerError, warn
from kformer.training.run import checkpoints, log


@contextlib.contextmanager
def claim(run: Path, resume: bool) -> Iterator[None]:
    """Hold the folder for this process. The system releases the lock however the process ends."""
    with explaining_write_errors(run):
        if (existed := run.exists()) and not run.is_dir():
            raise KformerError(f"{run} is a file; give --out a folder.")
        run.mkdir(parents=True, exist_ok=True)
        lock = (run / ".lock").open("a")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise KformerError(
                f"Another run is using {run}; wait for it to end, or choose another --out."
            ) from None
        except OSError:
            warn(f"the file system of {run} has no locks, so make sure that only one run uses it")
        finish_replacing(run)
        _refuse_to_overwrite(run, resume)
        for leftover in (
            *run.glob(f"{STAGING}*"),
            *run.glob(f"{checkpoints.CHECKPOINTS}/{STAGING}*"),
        ):
            discard(leftover)
        try:
            yield
        finally:
            if not existed and [path.name for path in run.glob("*")] == [
                ".lock"
            ]:  # it never got as far as training
                discard(run)


def _refuse_to_overwrite(run: Path, resume: bool) -> None:
    if checkpoints.steps(run):
        if not resume:
            raise KformerError(
                f"{run} already holds a run; add --resume to continue it, or choose another --out."
            )
    elif any((run / name).exists() for name in FILES):
        raise KformerError(
            f"{run} already holds a model, with no checkpoint to resume; choose another --out, "
            f"and add --from {run} to train that model further."
        )
    if path := log.foreign_file(run, has_checkpoints=bool(checkpoints.steps(run))):
        raise KformerError(
            f"Training would overwrite {path}, which is not this run's; move it, or choose another --out."
        )
