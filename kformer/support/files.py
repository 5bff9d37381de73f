"""Writing so that a kill, a full disk or another run leaves the old content or the new, whole."""

import contextlib
import errno
import fcntl
import os
import re
import shutil
import socket
import stat
import tempfile
import threading
import time
import uuid
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from kformer.support.messages import KformerError, say

StrPath = str | os.PathLike[str]

STAGING = ".partial-"
# A SavedModel keeps `assets.extra` for files that TensorFlow ignores.
EXPORT_RECORD = "assets.extra/kformer.json"

_COMMITTED = ".kformer-new"  # the folder where the files of `replace_together` wait to be moved
_STAGE_NAME = re.compile(rf"{re.escape(STAGING)}kformer-(?P<machine>[0-9a-f]{{8}})-[0-9a-f]{{32}}")
_LONGEST_WRITE = 24 * 60 * 60  # seconds
_PATIENCE = 3  # seconds of waiting for a lock, after which the user is told
_NOT_ABOUT_SPACE = (
    errno.EACCES,
    errno.EPERM,
    errno.EROFS,
    errno.EBUSY,
    errno.EEXIST,
    errno.EISDIR,
    errno.ENOENT,
    errno.ENOTDIR,
    errno.ELOOP,
)


class _Held(threading.local):
    """The folders whose locks this thread holds."""

    def __init__(self) -> None:
        self.folders: set[Path] = set()


_held = _Held()


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep this machine's other processes and threads out of their own `locked(folder)`.

    The lock is on the folder itself, so there is no lock file, and the system releases it however
    the process ends. Where a file system has no locks, the temporary folder's lock stands in.
    A thread may take a lock that it already holds.
    """
    with contextlib.ExitStack() as stack:
        for place in folder.resolve(), Path(tempfile.gettempdir()).resolve():
            if place in _held.folders:
                break
            try:
                stack.enter_context(_flock(place, wait=True))
            except OSError:
                continue
            _held.folders.add(place)
            stack.callback(_held.folders.remove, place)
            break
        yield


@contextlib.contextmanager
def _flock(folder: Path, wait: bool) -> Iterator[None]:
    """Hold the system's lock on a folder. Without `wait`, a taken lock is a `BlockingIOError`."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait:
                raise
            _wait_for_lock(descriptor, folder)
        yield
    finally:
        os.close(descriptor)


def _wait_for_lock(descriptor: int, folder: Path) -> None:
    """Wait until the lock is ours, and tell the user if that takes long."""
    notice = threading.Timer(_PATIENCE, say, [f"waiting for another process to unlock {folder}"])
    notice.start()
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    finally:
        notice.cancel()


@contextlib.contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """Make a temporary folder in `parent`, to fill and then `publish`, and remove it afterwards.

    It is locked while in use. So the next call can tell what a killed process left, and removes it.
    """
    stage = parent / f"{STAGING}kformer-{_this_machine()}-{uuid.uuid4().hex}"
    with explaining_write_errors(parent), contextlib.ExitStack() as stack:
        if not parent.is_dir():
            parent.mkdir(parents=True, exist_ok=True)
        stack.callback(discard, stage)
        with locked(parent):  # so that nobody sees a new stage before it is locked
            for leftover in filter(_is_abandoned, parent.glob(f"{STAGING}*")):
                discard(leftover)
            stage.mkdir()
            with contextlib.suppress(OSError):  # a file system with no locks
                stack.enter_context(_flock(stage, wait=False))
        yield stage


def _this_machine() -> str:
    """Return a short hash of the host's name, which marks the staging folders made here."""
    return f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"


def _is_abandoned(stage: Path) -> bool:
    """Return whether this is a staging folder whose process has ended.

    Another machine's lock does not show here, and some file systems have none. Then age decides.
    """
    name = _STAGE_NAME.fullmatch(stage.name)
    if name is None:
        return False
    try:
        with _flock(stage, wait=False):
            if name["machine"] == _this_machine():
                return True
    except BlockingIOError:
        return False
    except OSError:
        pass
    try:
        return time.time() - stage.stat().st_mtime > _LONGEST_WRITE
    except OSError:
        return False


def publish(staged: Path, destination: Path) -> None:
    """Rename a file or folder into place, once its bytes are on the disk."""
    files = [staged] if staged.is_file() else filter(Path.is_file, staged.rglob("*"))
    for file in files:
        with file.open("rb") as handle:
            os.fsync(handle.fileno())
    staged.replace(destination)


def take_permissions(new: Path, old: Path) -> None:
    """Give `new` the mode of the file that it will replace, and its owner and group if allowed."""
    if not old.exists():
        return
    status = old.stat()
    with contextlib.suppress(OSError):  # for a member of the group
        os.chown(new, -1, status.st_gid)
    with contextlib.suppress(OSError):  # only root may give a file away
        os.chown(new, status.st_uid, -1)
    shutil.copystat(old, new)  # with any access control list
    new.touch()


def replace_together(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Replace several files of a folder as one, so that `current` gives all old or all new.

    A single rename commits the new files as a hidden folder. From there they move one by one.
    """
    with staging(folder) as stage, locked(folder):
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
    """Move into place any files that `replace_together` has committed and not yet moved."""
    committed = folder / _COMMITTED
    if committed.is_dir():
        for file in sorted(committed.iterdir()):
            file.replace(folder / file.name)
        committed.rmdir()


def current(folder: Path, name: str) -> Path:
    """Return where to read a file that `replace_together` wrote, and may not have moved yet."""
    waiting = folder / _COMMITTED / name
    return waiting if waiting.exists() else folder / name


def discard(folder: Path) -> None:
    """Delete a folder.

    Its files are emptied first, as Google Drive keeps deleted files in a Trash that takes space.
    """
    with contextlib.suppress(OSError):
        if not folder.is_symlink():
            _empty_files(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _empty_files(folder: Path) -> None:
    """Cut each file to no bytes, unless it has another link, which may be the user's backup."""
    for path in folder.rglob("*"):
        status = path.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_nlink <= 1:
            os.truncate(path, 0)


@contextlib.contextmanager
def explaining_write_errors(place: StrPath) -> Iterator[None]:
    """Turn an `OSError` into a sentence with its cause and the way out."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else " ".join(str(error).split())
        # Name the parent of a staging folder, which is itself gone when the user reads this.
        folder, _, _ = str(place).partition(f"{os.sep}{STAGING}")
        raise KformerError(
            f"Cannot write to {folder}: {cause}; "
            f"what was saved before is intact, so {_way_out(error)}."
        ) from error


def _way_out(error: OSError) -> str:
    """Return what the user can do about a failed write."""
    if error.errno == errno.ENAMETOOLONG:
        return "choose a shorter name"
    if error.errno in _NOT_ABOUT_SPACE:
        return "choose another folder"
    return "free some space or choose another folder"
