"""A checkpoint's weights by name, from safetensors or from PyTorch's own format. No code in a file is ever run."""

from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from kformer.importing.pickles import read_pickle
from kformer.importing.source import Source
from kformer.support.messages import KformerError

Tensors = dict[str, np.ndarray]


class _Index(BaseModel):
    weight_map: dict[str, str]


def read_tensors(source: Source) -> Tensors:
    """A large checkpoint comes in several files, which an index lists."""
    for name, read in (
        ("model.safetensors", _read_safetensors),
        ("pytorch_model.bin", _read_pickle),
    ):
        if path := source.find(name):
            return read(path)
        if source.find(index := f"{name}.index.json"):
            files = sorted(
                {Path(file).name for file in source.read(index, _Index).weight_map.values()}
            )
            return {
                key: tensor for file in files for key, tensor in read(source.path(file)).items()
            }
    raise source.lacking("neither model.safetensors nor pytorch_model.bin")


def _read_safetensors(path: Path) -> Tensors:
    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, TypeError, AttributeError):
        raise _damaged(path) from None


def _read_pickle(path: Path) -> Tensors:
    try:
        return read_pickle(path)
    except Exception:  # a broken pickle can raise nearly anything
        raise _damaged(path) from None


def _damaged(path: Path) -> KformerError:
    return KformerError(
        f"{path} is damaged, or holds something other than weights; download it again (in a Git clone, `git lfs pull`)."
    )
