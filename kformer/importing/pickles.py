"""Reading PyTorch's own file format without PyTorch.

The file is a pickle, which here can name nothing but tensors. Each tensor is a view of a storage,
a flat array whose bytes lie outside the pickle.
"""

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

_STORAGE_DTYPES = {
    "Float": np.float32,
    "Half": np.float16,
    "BFloat16": ml_dtypes.bfloat16,
    "Double": np.float64,
    "Long": np.int64,
    "Int": np.int32,
    "Byte": np.uint8,
    "Bool": np.bool_,
}

# What precedes a file in a zip archive. It ends with the lengths of a name and an extra field.
_ZIP_HEADER = struct.Struct("<26xHH")
_STORAGE_LENGTH = struct.Struct("<Q")  # in elements, before each storage of the legacy format

_Storages = dict[str, np.ndarray]  # by key


class _Unpickler(pickle.Unpickler):
    """An unpickler that runs no code from the file.

    A tensor comes out as a tuple: its storage's key, then its offset, shape and strides in
    elements.
    """

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.dtypes: dict[str, np.dtype] = {}  # of each storage

    def find_class(self, module: str, name: str) -> Any:
        """Return a harmless stand-in for a name in the pickle, or raise `KeyError`."""
        storage_type = name.removesuffix("Storage")
        if module == "torch" and storage_type in _STORAGE_DTYPES:
            return storage_type
        # These are made anew, since a pickle can set the attributes of what it is given.
        stand_ins = {
            "collections.OrderedDict": functools.partial(OrderedDict),
            "torch._utils._rebuild_tensor_v2": lambda *arguments: arguments[:4],
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        }
        return stand_ins[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> str:
        """Note the dtype of a storage that the pickle refers to, and return its key."""
        storage_type = pid[1]
        key = pid[2]
        self.dtypes[key] = np.dtype(_STORAGE_DTYPES[storage_type])
        return key


def read_pickle(path: Path) -> dict[str, np.ndarray]:
    """Return the tensors of a PyTorch file by name. A bad file may raise anything.

    The arrays are views of the file, so they take no memory until they are used.
    """
    data = np.memmap(path, np.uint8, "r")
    is_zipped = bytes(data[:2]) == b"PK"
    read = _read_zipped if is_zipped else _read_legacy
    with path.open("rb") as file:
        tensors, storages = read(file, data)

    arrays = {}
    for name, (key, offset, shape, strides) in tensors.items():
        storage = storages[key]
        array = np.ndarray(
            shape,
            storage.dtype,
            buffer=storage,
            offset=offset * storage.itemsize,
            strides=[stride * storage.itemsize for stride in strides],
        )
        # NumPy has checked the bounds, but a stride of 0 could make the array any size.
        if array.size > storage.size:
            raise ValueError(name)
        arrays[str(name)] = array
    return arrays


def _read_zipped(file: IO[bytes], data: np.ndarray) -> tuple[Any, _Storages]:
    """Return the tensors and storages of a file from torch 1.6 or later.

    It is an archive of the pickle and, uncompressed, each storage.
    """
    with zipfile.ZipFile(file) as archive:
        # All the entries are in one folder, which may have any name.
        entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries.values()):
            raise ValueError("compressed")
        unpickler = _Unpickler(archive.open(entries["data.pkl"]))
        tensors = unpickler.load()

    storages = {}
    for key, dtype in unpickler.dtypes.items():
        entry = entries[f"data/{key}"]
        name_length, extra_length = _ZIP_HEADER.unpack_from(data.data, entry.header_offset)
        start = entry.header_offset + _ZIP_HEADER.size + name_length + extra_length
        content = data[start : start + entry.file_size]
        storages[key] = content.view(dtype)
        if entry.CRC not in (0, zlib.crc32(content.data)):  # torch may leave it out
            raise ValueError(key)
    return tensors, storages


def _read_legacy(file: IO[bytes], data: np.ndarray) -> tuple[Any, _Storages]:
    """Return the tensors and storages of a file from before torch 1.6.

    It has three pickles of header, one of the tensors, one of the storages' keys, and then each
    storage after its length.
    """
    for _ in range(3):
        _Unpickler(file).load()
    unpickler = _Unpickler(file)
    tensors = unpickler.load()
    keys = _Unpickler(file).load()

    storages = {}
    position = file.tell()
    for key in keys:
        dtype = unpickler.dtypes[key]
        (length,) = _STORAGE_LENGTH.unpack_from(data.data, position)
        start = position + _STORAGE_LENGTH.size
        position = start + length * dtype.itemsize
        storages[key] = data[start:position].view(dtype)
    return tensors, storages
