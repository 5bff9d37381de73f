"""Turning a float32 `.tflite` file into one whose matrices are int8.

Each row of a matrix gets its own scale, and the interpreter quantises each input vector as it runs.
The converter can do that too, but it stores a tied embedding twice, the second time with a single
scale, and it also rounds the search's own tables.
"""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from kformer.config import ModelConfig

_OPERATOR = schema.BuiltinOperator
_HIGHEST = 127
# The first versions of these operations that take int8 weights with a scale for each row.
_FULLY_CONNECTED_VERSION = 12
_EMBEDDING_LOOKUP_VERSION = 4


class _SharedScales(schema.QuantizationParametersT):
    """A matrix's scales, which are written once however many signatures use the matrix."""

    _offset: int | None = None

    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self._offset is None:
            self._offset = super().Pack(builder)
        return self._offset


def quantise(model: Any, config: ModelConfig) -> None:
    """Change the weights of the dense layers and the embeddings to int8, in a file's `model`."""
    quantiser = _Quantiser(model, config)
    for graph in model.subgraphs:
        for operator in graph.operators or ():
            quantiser.visit(graph, operator)
    quantiser.drop_unused_floats()


def _rounded(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix in int8, and what to multiply each row by to get it back."""
    largest = np.abs(matrix).max(axis=1)
    scales = np.where(largest > 0, largest / _HIGHEST, 1).astype(np.float32)
    return np.round(matrix / scales[:, None]).astype(np.int8), scales


class _Quantiser:
    """Gives operations int8 weights. Equal matrices share one buffer."""

    def __init__(self, model: Any, config: ModelConfig) -> None:
        self._model = model
        self._config = config
        self._done: dict[int, tuple[int, _SharedScales]] = {}  # by the float32 buffer's number
        self._dense = self._new_code(_OPERATOR.FULLY_CONNECTED, _FULLY_CONNECTED_VERSION)
        self._look_up = self._new_code(_OPERATOR.EMBEDDING_LOOKUP, _EMBEDDING_LOOKUP_VERSION)

    def visit(self, graph: Any, operator: Any) -> None:
        """Quantise the weights of an operation, if it is a dense layer or an embedding."""
        kind = self._model.operatorCodes[operator.opcodeIndex].builtinCode
        inputs = list(operator.inputs if operator.inputs is not None else ())
        if kind == _OPERATOR.FULLY_CONNECTED and self._is_matrix(graph.tensors[inputs[1]]):
            inputs[1] = self._int8_tensor(graph, inputs[1])
            operator.opcodeIndex = self._dense
            operator.inputs = inputs
            operator.builtinOptions.asymmetricQuantizeInputs = True
        elif kind == _OPERATOR.GATHER and self._is_embedding(graph, operator):
            table, ids = inputs
            operator.opcodeIndex = self._look_up
            operator.inputs = [ids, self._int8_tensor(graph, table)]
            operator.builtinOptionsType = schema.BuiltinOptions.NONE
            operator.builtinOptions = None

    def drop_unused_floats(self) -> None:
        """Empty the float32 matrices that no operation reads any longer."""
        still_read = set()
        for graph in self._model.subgraphs:
            places = list(graph.outputs)
            for operator in graph.operators or ():
                places += list(operator.inputs if operator.inputs is not None else ())
            still_read |= {graph.tensors[place].buffer for place in places if place >= 0}
        unused = self._done.keys() - still_read
        for number in unused:
            self._model.buffers[number] = schema.BufferT()
        for graph in self._model.subgraphs:
            for tensor in graph.tensors:
                if tensor.buffer in unused:
                    tensor.shape = [0]

    def _is_matrix(self, tensor: Any) -> bool:
        is_constant = self._model.buffers[tensor.buffer].data is not None
        return is_constant and tensor.type == schema.TensorType.FLOAT32 and len(tensor.shape) == 2

    def _is_embedding(self, graph: Any, operator: Any) -> bool:
        table, ids = (graph.tensors[place] for place in operator.inputs)
        if not self._is_matrix(table) or operator.builtinOptions.axis != 0:
            return False
        is_vocabulary = tuple(table.shape) == (self._config.vocab_size, self._config.d_model)
        return is_vocabulary and ids.type == schema.TensorType.INT32 and len(ids.shape) == 1

    def _int8_tensor(self, graph: Any, place: int) -> int:
        """Add to a graph the int8 form of one of its tensors, and return its place."""
        floats = graph.tensors[place]
        if floats.buffer not in self._done:
            self._done[floats.buffer] = self._int8_buffer(floats)
        tensor = schema.TensorT()
        tensor.shape = floats.shape
        tensor.type = schema.TensorType.INT8
        tensor.buffer, tensor.quantization = self._done[floats.buffer]
        graph.tensors.append(tensor)
        return len(graph.tensors) - 1

    def _int8_buffer(self, floats: Any) -> tuple[int, _SharedScales]:
        """Add a buffer with a matrix in int8, and return its number and the scales."""
        matrix = np.frombuffer(self._model.buffers[floats.buffer].data, np.float32)
        values, scales = _rounded(matrix.reshape(floats.shape))
        buffer = schema.BufferT()
        buffer.data = values.reshape(-1).view(np.uint8)
        self._model.buffers.append(buffer)

        parameters = _SharedScales()
        parameters.scale = scales
        parameters.zeroPoint = np.zeros(len(scales), np.int64)
        return len(self._model.buffers) - 1, parameters

    def _new_code(self, kind: int, version: int) -> int:
        code = schema.OperatorCodeT()
        code.builtinCode = kind
        code.deprecatedBuiltinCode = kind
        code.version = version
        self._model.operatorCodes.append(code)
        return len(self._model.operatorCodes) - 1
