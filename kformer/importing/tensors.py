"""Reading a checkpoint's weights, from safetensors or from PyTorch's own format.

No code in a file is ever run.
"""

from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from kformer.importing.pickles import read_pickle
from kformer.importing.source import Source
from kformer.support.messages import KformerError

Tensors = dict[str, np.ndarray]


class _Index(BaseModel):
    """The index of a checkpoint that comes in several files."""

    weight_map: dict[str, str]  # the file that holds each tensor


def read_tensors(source: Source) -> Tensors:
    """Return the checkpoint's tensors by name, from one file or from those that an index lists."""
    readers = {"model.safetensors": _read_safetensors, "pytorch_model.bin": _read_pickle}
    for name, read in readers.items():
        tensors_path = source.find(name)
        if tensors_path:
            return read(tensors_path)
        index_name = f"{name}.index.json"
        if source.find(index_name):
            tensors: Tensors = {}
            for shard in _shards(source, index_name):
                tensors |= read(source.path(shard))
            return tensors
    raise source.lacking("neither model.safetensors nor pytorch_model.bin")


def _shards(source: Source, index_name: str) -> list[str]:
    """Return the names of the files that an index lists, without any folder."""
    index = source.read(index_name, _Index)
    return sorted({Path(file).name for file in index.weight_map.values()})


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
        f"{path} is damaged, or holds something other than weights; "
        "download it again (in a Git clone, `git lfs pull`)."
    )
