"""The numbered versions of an export, and keeping the newest of them loaded."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kformer.serving.rest import Predict, version_number
from kformer.support.files import EXPORT_RECORD
from kformer.support.languages import Languages
from kformer.support.messages import KformerError, say, warn

AT_ONCE = (4, 1, 1)  # the calls that each of the server's queues runs at a time
_POLL_SECONDS = 0.5

_Files = set[tuple[Path, int, int]]  # each with its size and the time of its last change


class Version:
    """One version of an export, loaded and ready to run. Each format has a subclass.

    Loading raises nearly anything if its folder is damaged.
    """

    fullest_signature = "checked"  # the one that tells most about the best translation

    def __init__(self, path: Path) -> None:
        self.name = path.parent.name  # the model's
        self.number = int(path.name)
        self.record = _read_record(path)
        self.languages = Languages(*(self.record.get("languages") or ()))
        self.inputs: dict[str, list[str]] = {}  # their names, for each signature
        self.outputs: dict[str, list[str]] = {}

    def run(self, predict: Predict, queue: int, deadline: float) -> list[dict[str, Any]]:
        """Return each row's outputs, for a call from this `queue` that is of no use after then."""
        raise NotImplementedError

    def metadata(self) -> dict[str, Any]:
        """Return the signatures, in TF Serving's JSON."""
        raise NotImplementedError


def _read_record(path: Path) -> dict[str, Any]:
    """Return what kformer recorded about an export. An older export has no record."""
    try:
        return dict(json.loads((path / EXPORT_RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


class Watcher:
    """Keeps in `version` the newest version in a folder that `load` can open."""

    def __init__(self, directory: Path, load: Callable[[Path], Version]) -> None:
        self._open = load
        self._directory = directory
        self._problems: list[str] = []  # those that the user has not been told yet
        self._served: tuple[Path, _Files] | None = None
        self._damaged: dict[Path, _Files] = {}  # each is tried again if its files change
        first = self._load_newest()
        if not first:
            problem = self._problems[0] if self._problems else f"{directory} has no version"
            raise KformerError(f"{problem}; export the model again.")
        self.version: Version = first

    def watch(self) -> None:
        """Look for a newer version, for ever. A request keeps the version that it began with."""
        while True:
            while self._problems:
                warn(f"{self._problems.pop(0)}; serving version {self.version.number}")
            time.sleep(_POLL_SECONDS)
            new = self._load_newest()
            if new:
                self.version = new
                say(f"now serving version {new.number} of {self._directory.name}")

    def _load_newest(self) -> Version | None:
        """Return the newest version that loads, or `None` if none beats the one being served."""
        for path in _newest_first(self._directory):
            files = _files(path)
            is_tried = (path, files) == self._served or self._damaged.get(path) == files
            if not is_tried:
                version = self._load(path, files)
                if version:
                    return version
            if self._served and path == self._served[0]:
                break
        return None

    def _load(self, path: Path, files: _Files) -> Version | None:
        """Return the version in `path`, or note that it is damaged and return `None`."""
        try:
            version = self._open(path)
        except Exception as error:  # a damaged export can raise nearly anything
            if path not in self._damaged:
                self._problems.append(_describe_damage(path, error))
            self._damaged[path] = files
            return None
        self._served = (path, files)
        self._damaged.pop(path, None)
        return version


def _newest_first(directory: Path) -> list[Path]:
    """Return the folders of the versions in `directory`, the highest number first."""
    numbered = [path for path in directory.glob("*") if version_number(path.name) is not None]
    return sorted(numbered, key=lambda path: int(path.name), reverse=True)


def _describe_damage(path: Path, error: Exception) -> str:
    if isinstance(error, KformerError):
        problem, _, _ = str(error).partition("; ")
        return problem
    one_line = " ".join(str(error).split())
    cause = f"{type(error).__name__}: {one_line:.200}"
    return f"{path} cannot be loaded, and may be damaged or half-written ({cause})"


def _files(version: Path) -> _Files:
    """Return the state of a version's files, or nothing if they change while they are listed."""
    try:
        statuses = {path: path.stat() for path in version.rglob("*") if path.is_file()}
    except OSError:
        return set()
    return {(path, status.st_size, status.st_mtime_ns) for path, status in statuses.items()}
