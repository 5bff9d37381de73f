"""Writing so that an interruption or a full disk leaves the old content, or the new, and never half of either."""

import contextlib
import errno
import os
import shutil
import stat
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from kformer.messages import KformerError

StrPath = str | os.PathLike[str]

STAGING, _COMMITTED = ".partial-", ".kformer-new"
EXPORT_RECORD = "assets.extra/kformer.json"  # a SavedModel keeps `assets.extra` for files that TensorFlow ignores
_NOT_ABOUT_SPACE = (errno.EACCES, errno.EEXIST, errno.EISDIR, errno.ENOENT, errno.ENOTDIR, errno.EROFS, errno.ELOOP)


@contextlib.contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """A temporary folder in `parent`, to fill and then `publish`. It is removed afterwards, whatever happens."""
    stage = parent / f"{STAGING}{uuid.uuid4().hex}"
    try:
        with explaining_write_errors(parent):
            stage.mkdir(parents=True)
            yield stage
    finally:
        discard(stage)


def publish(staged: Path, destination: Path) -> None:
    """Rename a file or folder into place, once its bytes are on the disk."""
    for file in [staged] if staged.is_file() else filter(Path.is_file, staged.rglob("*")):
        with file.open("rb") as handle:
            os.fsync(handle.fileno())
    staged.replace(destination)


def take_permissions(new: Path, old: Path) -> bool:
    """Give `new` the owner, group and mode of the file that it will replace, and say whether that was allowed."""
    if not old.exists():
        return True
    status = old.stat()
    with contextlib.suppress(OSError):  # only root may give a file away, and some file systems have no owners
        os.chown(new, status.st_uid, status.st_gid)
    shutil.copystat(old, new)  # with any access control list
    new.touch()
    return (new.stat().st_uid, new.stat().st_gid) == (status.st_uid, status.st_gid)


def replace_together(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Replace several files of a folder as one: whenever this is interrupted, `current` gives all old or all new.

    A single rename commits the new files as a hidden folder. From there they move into place one by one.
    """
    with staging(folder) as stage:
        finish_replacing(folder)
        for name, content in contents.items():
            (stage / name).write_bytes(content)
            take_permissions(stage / name, folder / name)
        try:
            publish(stage, folder / _COMMITTED)
            finish_replacing(folder)
        finally:
            finish_replacing(folder)  # after Ctrl-C; after a kill, the next write does it


def finish_replacing(folder: Path) -> None:
    if (committed := folder / _COMMITTED).is_dir():
        for file in sorted(committed.iterdir()):
            file.replace(folder / file.name)
        committed.rmdir()


def current(folder: Path, name: str) -> Path:
    """Where to read a file that `replace_together` wrote."""
    return waiting if (waiting := folder / _COMMITTED / name).exists() else folder / name


def discard(folder: Path) -> None:
    """Delete a folder. Its files are emptied first, as Google Drive keeps deleted files in a Trash that takes space."""
    with contextlib.suppress(OSError):
        for path in () if folder.is_symlink() else folder.rglob("*"):
            if stat.S_ISREG((info := path.lstat()).st_mode) and info.st_nlink <= 1:  # a link may be the user's backup
                os.truncate(path, 0)
    shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def explaining_write_errors(place: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else " ".join(str(error).split())
        way_out = f"{'' if error.errno in _NOT_ABOUT_SPACE else 'free some space or '}choose another folder"
        way_out = "choose a shorter name" if error.errno == errno.ENAMETOOLONG else way_out
        folder = str(place).partition(f"{os.sep}{STAGING}")[0]  # a staging folder is gone when the user reads this
        raise KformerError(
            f"Cannot write to {folder}: {cause}; what was saved before is intact, so {way_out}."
        ) from error
