"""The files that a user asks for. kformer replaces only what it wrote, or was told to replace."""

import contextlib
import itertools
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from xopen import xopen

from kformer.support.files import (
    StrPath,
    explaining_write_errors,
    locked,
    publish,
    staging,
    take_permissions,
)
from kformer.support.messages import KformerError, warn

_WRITABLE = (stat.S_IFREG, stat.S_IFCHR, stat.S_IFIFO)  # files, terminals and pipes


class Output:
    """A file to write. Make it before the long work, so that a refusal comes at once.

    `-` is standard output. A file that is already there may be replaced with `overwrite`, or if its
    start matches `signature`, the pattern by which kformer knows its own work. Even so, a change
    that is saved to it after this object was made is never replaced. So to add to a file, make
    this first, and read the file afterwards. `hint` is more advice for the refusal to replace one.
    """

    def __init__(
        self, name: StrPath, overwrite: bool, signature: bytes | None = None, hint: str = ""
    ) -> None:
        self.name = os.fspath(name)
        self._path = Path(name)
        with explaining_write_errors(self.name):
            # The file's status when this object last saw it, or `None` if there was no file.
            self._seen = None if self.name == "-" else _status(self._path)
            kind = stat.S_IFMT(self._seen.st_mode) if self._seen else stat.S_IFREG
            if self.name.endswith(("/", "/.")) or kind not in _WRITABLE:
                raise KformerError(
                    f"{self.name} is not a regular file; give the name of a file to write."
                )
            self._is_stdout = self.name == "-" or _is_stdout(self._seen)
            self.is_stream = self._is_stdout or kind != stat.S_IFREG
            if not self.is_stream:
                self._check_file(overwrite, signature, hint)

    def __str__(self) -> str:
        return "standard output" if self._is_stdout else self.name

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs from writing this file, so that it can be read, merged and written.

        The lock is that of the file's folder. Inside it, this thread may write through any
        `Output`.
        """
        if self.is_stream:
            yield
            return
        with explaining_write_errors(self.name):
            folder = self._path.resolve().parent
            folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            yield

    def has_changed(self) -> bool:
        """Return whether someone else has written the file since this last saw it."""
        if self.is_stream:
            return False
        with explaining_write_errors(self.name):
            now = _status(self._path)
        if now is None:
            return False
        return self._seen is None or _version(now) != _version(self._seen)

    def write(self, content: bytes) -> None:
        """Write the content in one step, compressed if the name says so."""
        if self._is_stdout:
            sys.stdout.flush()
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        elif self.is_stream:
            with explaining_write_errors(self.name):
                self._path.write_bytes(content)
        else:
            with self.locked():
                self._write_file(content)

    def _check_file(self, overwrite: bool, signature: bytes | None, hint: str) -> None:
        """Raise a `KformerError` if the file may not be replaced, or cannot be written."""
        has_content = self._seen is not None and self._seen.st_size > 0
        if has_content and not overwrite and not _starts_with(self._path, signature):
            raise KformerError(
                f"{self.name} already exists; "
                f"{hint}choose another name, or replace it with --overwrite."
            )
        if self._seen and not os.access(self._path, os.W_OK):
            raise KformerError(
                f"{self.name} is read-only; change its permissions, or choose another name."
            )
        parents = self._path.resolve().parents
        nearest_existing = next(folder for folder in parents if os.path.lexists(folder))
        with staging(nearest_existing):  # which shows that it can be written
            pass

    def _write_file(self, content: bytes) -> None:
        """Write a new file, and rename it into place.

        Writing into the old file could leave half of each.
        """
        target = self._path.resolve()  # a symbolic link stays a link
        with staging(target.parent) as stage:
            new = stage / self._path.name
            with xopen(new, "wb", threads=0) as file:
                file.write(content)
            take_permissions(new, target)
            if self.has_changed():
                beside = self._free_name()
                shutil.move(new, beside)
                raise KformerError(
                    f"{self.name} was changed while kformer ran, so it stays; "
                    f"the result is in {beside}."
                )
            old = _status(target)
            publish(new, target)
            self._seen = target.stat()
        if old and old.st_nlink > 1:
            warn(f"{self.name} had other hard links, which keep its old content")
        if old and old.st_uid != self._seen.st_uid:
            warn(f"{self.name} belonged to another user, and is now yours")

    def _free_name(self) -> Path:
        """Return an unused name beside the file, such as `kformer-1-de.po`."""
        names = (
            self._path.with_name(f"kformer-{number}-{self._path.name}")
            for number in itertools.count(1)
        )
        return next(name for name in names if not os.path.lexists(name))


def _status(path: Path) -> os.stat_result | None:
    """Return a file's status, or `None` if there is no such file."""
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _is_stdout(status: os.stat_result | None) -> bool:
    """Return whether this is standard output under another name, such as /dev/stdout."""
    try:
        return status is not None and os.path.samestat(status, os.fstat(1))
    except OSError:
        return False


def _version(status: os.stat_result) -> tuple[int, ...]:
    """Return the parts of a file's status that change when it is written or replaced."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _starts_with(path: Path, signature: bytes | None) -> bool:
    """Return whether a file's start, decompressed if need be, matches the pattern `signature`."""
    if signature is None:
        return False
    try:
        with xopen(path, "rb", threads=0) as file:
            return bool(re.match(signature, file.read(1024)))
    except Exception:  # each decompressor has its own errors
        return False
