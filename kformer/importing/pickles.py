"""PyTorch's own file format, without PyTorch. It is a pickle, which here can name nothing but tensors."""

import functools
import pickle
import struct
import zipfile
import zlib
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import ml_dtypes
import numpy as np

_STORAGES = {
    "Float": np.float32,
    "Half": np.float16,
    "BFloat16": ml_dtypes.bfloat16,
    "Double": np.float64,
}
_STORAGES |= {"Long": np.int64, "Int": np.int32, "Byte": np.uint8, "Bool": np.bool_}


class _Unpickler(pickle.Unpickler):
    """A tensor comes out as a tuple: its storage's key, then its offset, shape and strides in elements."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.dtypes: dict[str, np.dtype] = {}  # of each storage

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name.removesuffix("Storage") in _STORAGES:
            return name.removesuffix("Storage")
        return {  # made anew, since a pickle can set the attributes of what it is given
            "collections.OrderedDict": functools.partial(OrderedDict),
            "torch._utils._rebuild_tensor_v2": lambda *place: place[:4],
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        }[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> str:
        self.dtypes[pid[2]] = np.dtype(_STORAGES[pid[1]])
        return pid[2]


def read_pickle(path: Path) -> dict[str, np.ndarray]:
    """The arrays are views of the file, so they take no memory until they are used. A bad file may raise anything."""
    data = np.memmap(path, np.uint8, "r")
    with path.open("rb") as file:
        tensors, storages = _zipped(file, data) if bytes(data[:2]) == b"PK" else _legacy(file, data)
    arrays = {}
    for name, (key, offset, shape, strides) in tensors.items():
        size = (storage := storages[key]).itemsize
        arrays[str(name)] = array = np.ndarray(
            shape, storage.dtype, storage, offset * size, [x * size for x in strides]
        )
        if (
            array.size > storage.size
        ):  # NumPy has checked the bounds, but a stride of 0 could make it any size
            raise ValueError(name)
    return arrays


def _zipped(file: IO[bytes], data: np.ndarray) -> tuple[Any, dict[str, np.ndarray]]:
    """Since torch 1.6: an archive of the pickle and, uncompressed, each storage."""
    with zipfile.ZipFile(file) as archive:
        entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries.values()):
            raise ValueError("compressed")
        tensors = (reader := _Unpickler(archive.open(entries["data.pkl"]))).load()
    storages = {}
    for key, dtype in reader.dtypes.items():
        entry = entries[f"data/{key}"]
        start = (
            entry.header_offset
            + 30
            + sum(struct.unpack_from("<HH", data.data, entry.header_offset + 26))
        )
        storages[key] = data[start : start + entry.file_size].view(dtype)
        if entry.CRC not in (
            0,
            zlib.crc32(data[start : start + entry.file_size].data),
        ):  # torch may leave it out
            raise ValueError(key)
    return tensors, storages


def _legacy(file: IO[bytes], data: np.ndarray) -> tuple[Any, dict[str, np.ndarray]]:
    """Three pickles of header, the tensors, the storages' keys, and then each storage after its length."""
    readers = [_Unpickler(file) for _ in range(5)]
    *_, tensors, keys = (reader.load() for reader in readers)
    storages, at = {}, file.tell()
    for key in keys:
        dtype, (count,) = readers[3].dtypes[key], struct.unpack_from("<Q", data.data, at)
        storages[key] = data[at + 8 : (at := at + 8 + count * dtype.itemsize)].view(dtype)
    return tensors, storages
