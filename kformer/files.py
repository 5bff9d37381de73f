"""Writing so that an interruption or a full disk leaves the old content, or the new, and never half of either."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from kformer.messages import KformerError

STAGING = ".partial-"


@contextlib.contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """A temporary folder in `parent`, to fill and then `publish`. It is removed afterwards, whatever happens."""
    stage = parent / f"{STAGING}{uuid.uuid4().hex}"
    try:
        with explaining_write_errors(parent):
            stage.mkdir(parents=True)
            yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def publish(staged: Path, destination: Path) -> None:
    """Rename a file or folder into place, once its bytes are on the disk."""
    for file in [staged] if staged.is_file() else filter(Path.is_file, staged.rglob("*")):
        with file.open("rb+") as handle:
            os.fsync(handle.fileno())
    staged.replace(destination)


@contextlib.contextmanager
def explaining_write_errors(place: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else " ".join(str(error).split())
        raise KformerError(
            f"Cannot write to {place}: {cause}; what was saved before is intact, so free some space or choose "
            "another folder."
        ) from error
