"""Following a folder of versions, so that the newest one that loads is the one served."""

import contextlib
import time
from pathlib import Path

from kformer.messages import KformerError, say, warn
from kformer.serving.rest import version_number
from kformer.serving.version import Version

_POLL_SECONDS = 0.5


class Watcher:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._served: tuple[Path, set] | None = None
        self._damaged: dict[Path, set] = {}  # with their files at the time; they are tried again if those change
        self._unreported: list[str] = []
        if not (first := self._load_newest()):
            raise KformerError(f"{(self._unreported or [f'{directory} has no version'])[0]}; export the model again.")
        self.version: Version = first

    def watch(self) -> None:
        """Runs for ever. A request keeps the version that it began with."""
        while True:
            self._report()
            time.sleep(_POLL_SECONDS)
            if new := self._load_newest():
                self.version = new
                say(f"now serving version {new.number}")

    def _report(self) -> None:
        while self._unreported:
            warn(f"{self._unreported.pop(0)}; serving version {self.version.number}")

    def _load_newest(self) -> Version | None:
        """`None` if there is nothing better than the version being served."""
        numbered = [path for path in self._directory.glob("*") if version_number(path.name) is not None]
        for path in sorted(numbered, key=lambda path: int(path.name), reverse=True):
            files = _files(path)
            if (path, files) == self._served:
                return None
            if self._damaged.get(path) != files and (version := self._load(path, files)):
                return version
            if self._served and path == self._served[0]:  # damaged since it was loaded
                return None
        return None

    def _load(self, path: Path, files: set) -> Version | None:
        try:
            version = Version(path)
        except Exception as error:  # a damaged export can raise nearly anything
            if path not in self._damaged:
                self._unreported.append(
                    f"{path} cannot be loaded: it is damaged or half-written ({type(error).__name__})"
                )
            self._damaged[path] = files
            return None
        self._served = path, files
        self._damaged.pop(path, None)
        return version


def _files(version: Path) -> set:
    with contextlib.suppress(OSError):  # it may be changing
        return {(path, path.stat().st_size, path.stat().st_mtime_ns) for path in version.rglob("*") if path.is_file()}
    return set()
