"""`kformer.export`: a new numbered version in the folder that TF Serving watches."""

import os
import subprocess
import sys
from pathlib import Path

import keras

from kformer import folder
from kformer.backend.startup import quiet
from kformer.files import publish, staging
from kformer.messages import KformerError


def export(model: str | os.PathLike[str], directory: str | os.PathLike[str]) -> Path:
    """Write the model folder `model` as a SavedModel in `directory/<next number>`, and give that path.

    TF Serving loads a numbered folder as soon as it appears and never loads it again, so the folder gets its
    number only when it is complete.
    """
    if keras.backend.backend() != "tensorflow":
        return _export_in_child(model, directory)
    stored, directory = folder.read(model), Path(directory)
    with staging(directory) as stage:
        with quiet():
            from kformer.serving.savedmodel import write_savedmodel  # slow to import, and needs TensorFlow

            write_savedmodel(stored, stage / "new")
        while True:
            numbers = [int(path.name) for path in directory.iterdir() if path.name.isdecimal()]
            version = directory / str(max(numbers, default=0) + 1)
            try:
                publish(stage / "new", version)
                return version
            except OSError:
                if not version.exists():  # otherwise another export has just taken the number
                    raise


def _export_in_child(model: str | os.PathLike[str], directory: str | os.PathLike[str]) -> Path:
    """A process has one Keras backend for life, and a SavedModel needs TensorFlow's."""
    command = [sys.executable, "-P", "-m", "kformer", "export", "--", os.fspath(model), os.fspath(directory)]
    child = subprocess.run(command, capture_output=True, text=True)
    if child.returncode:
        raise KformerError(child.stderr.strip().removeprefix("error: ") or "The export's process was killed.")
    return Path(child.stdout.splitlines()[-1])
