"""Reading a `.tflite` file into the objects of its schema, and writing them again."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

LARGEST = 1_900_000_000
"""Bytes of weights. A FlatBuffer ends at 2 GiB."""

_ALIGNMENT = 16


class _AlignedBuffer(schema.BufferT):
    """A constant that the interpreter can use where it lies. It would copy another, and warn."""

    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self.data is not None:
            builder.Prep(_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def read(content: bytes) -> Any:
    """Return the model in a file."""
    return flatbuffer_utils.read_model_from_bytearray(content)


def write(model: Any) -> bytes:
    """Return the content of a model's file, without the names that only help to debug it."""
    for number, buffer in enumerate(model.buffers):
        aligned = _AlignedBuffer()
        if buffer.data is not None:
            aligned.data = np.frombuffer(buffer.data, np.uint8)
        model.buffers[number] = aligned
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            tensor.name = None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
