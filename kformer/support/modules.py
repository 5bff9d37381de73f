"""Importing the Python modules that a user names, which define the user's own layers."""

import importlib
import importlib.util
import sys
from pathlib import Path

from kformer.support.messages import KformerError


def import_module(given: str) -> None:
    """Run a module, given as a file such as `ideas/mine.py` or by a name such as `ideas.mine`.

    A file's folder is searched for what it imports, as a script's is. A name is looked for in the
    current folder, and then among the installed packages.
    """
    if given.endswith(".py"):
        _import_file(Path(given))
    else:
        _import_name(given)


def _import_file(path: Path) -> None:
    if not path.is_file():
        raise KformerError(f"--module {path} is not a file; check the path.")
    sys.path.insert(0, str(path.absolute().parent))
    found = _file_of(path.stem)
    if not (found and path.samefile(found)):
        raise KformerError(
            f"--module {path} cannot be imported as {path.stem!r}, as that name is taken or has a "
            "dot; rename the file."
        )
    importlib.import_module(path.stem)


def _import_name(name: str) -> None:
    sys.path.insert(0, str(Path.cwd()))
    if not _file_of(name):
        raise KformerError(
            f"There is no module {name!r}; give --module a file that ends in .py, or a name that "
            "`import` would find."
        )
    importlib.import_module(name)


def _file_of(name: str) -> Path | None:
    """Return the file that importing this name would run, if there is one."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    return Path(spec.origin) if spec and spec.has_location and spec.origin else None
