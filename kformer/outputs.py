"""The files that a user asks for. kformer replaces only what it wrote, or what it was told to replace."""

import contextlib
import itertools
import os
import re
import shutil
import stat
import sys
from pathlib import Path

from xopen import xopen

from kformer.files import StrPath, explaining_write_errors, publish, staging, take_permissions
from kformer.messages import KformerError


class Output:
    """Made before the long work, so that a refusal comes at once. `-` is standard output.

    A file that is already there may be replaced with `overwrite`, or if its start matches `signature`, the pattern
    by which kformer knows its own work. Even so, a change that is saved to it during the work is never replaced.
    """

    def __init__(self, name: StrPath, overwrite: bool, signature: bytes | None = None, hint: str = "") -> None:
        self.name, self._path = os.fspath(name), Path(name)
        self._is_stdout = self.name == "-"
        with explaining_write_errors(self.name):
            self._seen = None if self._is_stdout else _status(self._path)
            if self.name.endswith(("/", "/.")) or (self._seen and stat.S_IFMT(self._seen.st_mode) not in _WRITABLE):
                raise KformerError(f"{self.name} is not a regular file; give the name of a file to write.")
            with contextlib.suppress(OSError):  # such as /dev/stdout
                self._is_stdout |= bool(self._seen and os.path.samestat(self._seen, os.fstat(1)))
            self._is_stream = self._is_stdout or bool(self._seen and not stat.S_ISREG(self._seen.st_mode))
            if not self._is_stream:
                self._check_file(overwrite, signature, hint)

    def __str__(self) -> str:
        return "standard output" if self._is_stdout else self.name

    def has_changed(self) -> bool:
        """Whether someone else has written the file since this was made."""
        with explaining_write_errors(self.name):
            now = None if self._is_stream else _status(self._path)
        return now is not None and (self._seen is None or _version(now) != _version(self._seen))

    def write(self, content: bytes) -> None:
        """In one step, and compressed if the name says so."""
        if self._is_stdout:
            sys.stdout.flush()
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        elif self._is_stream:
            with explaining_write_errors(self.name):
                self._path.write_bytes(content)
        else:
            self._write_file(content)

    def _check_file(self, overwrite: bool, signature: bytes | None, hint: str) -> None:
        if self._seen and self._seen.st_size and not overwrite and not (signature and _starts(self._path, signature)):
            raise KformerError(
                f"{self.name} already exists; {hint}choose another name, or replace it with --overwrite."
            )
        if self._seen and not os.access(self._path, os.W_OK):
            raise KformerError(f"{self.name} is read-only; change its permissions, or choose another name.")
        folder = next(folder for folder in self._path.resolve().parents if os.path.lexists(folder))
        with staging(folder):  # which shows that it can be written
            pass

    def _write_file(self, content: bytes) -> None:
        target = self._path.resolve()  # a link stays a link
        with staging(target.parent) as stage:
            with xopen(new := stage / self._path.name, "wb", threads=0) as file:
                file.write(content)
            has_same_owner = take_permissions(new, target)
            if self.has_changed():
                names = (self._path.with_name(f"kformer-{n}-{self._path.name}") for n in itertools.count(1))
                shutil.move(new, beside := next(name for name in names if not os.path.lexists(name)))
                raise KformerError(
                    f"{self.name} was changed while kformer ran, so it stays; the result is in {beside}."
                )
            if has_same_owner and not (self._seen and self._seen.st_nlink > 1):
                publish(new, target)
            else:  # only the file itself can keep its owner, or its other names
                with target.open("r+b") as old:
                    if hasattr(os, "posix_fallocate"):  # so that a full disk shows before any byte changes
                        os.posix_fallocate(old.fileno(), 0, max(1, new.stat().st_size))
                    old.truncate(old.write(new.read_bytes()))


_WRITABLE = (stat.S_IFREG, stat.S_IFCHR, stat.S_IFIFO)  # files, terminals and pipes


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _starts(path: Path, signature: bytes) -> bool:
    with contextlib.suppress(Exception), xopen(path, "rb", threads=0) as file:  # each decompressor has its own errors
        return bool(re.match(signature, file.read(1024)))
    return False
