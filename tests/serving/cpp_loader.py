"""Run a SavedModel through TensorFlow's C++ loader and session, as TF Serving does.

It runs in whichever Python starts it. It takes the folder as an argument, and a JSON list of
`[signature, {input: [base64, ...]}]` on standard input.
"""

import base64
import ctypes
import json
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the operations that the server has built in)
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef

LIBRARY = ctypes.CDLL(str(Path(tf.__file__).with_name("libtensorflow_cc.so.2")))
STRING_SIZE = 24  # of a TF_TString


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


def call(name, *arguments, gives=c_void_p):
    function = getattr(LIBRARY, f"TF_{name}")
    function.restype = gives
    result = function(*arguments)
    return c_void_p(result) if gives is c_void_p else result


def checked(name, *arguments):
    status = call("NewStatus")
    result = call(name, *arguments, status)
    if call("GetCode", status, gives=c_int):
        sys.exit(call("Message", status, gives=c_char_p).decode())
    return result


def strings_of(tensor, count):
    return [c_void_p(call("TensorData", tensor).value + STRING_SIZE * i) for i in range(count)]


def to_tensor(texts):
    shape, size = (c_int64 * 1)(len(texts)), c_size_t(STRING_SIZE * len(texts))
    tensor = call("AllocateTensor", tf.string.as_datatype_enum, shape, 1, size)
    for place, text in zip(strings_of(tensor, len(texts)), texts, strict=True):
        call("StringInit", place)
        call("StringCopy", place, text, c_size_t(len(text)))
    return tensor


def from_tensor(tensor):
    shape = [
        call("Dim", tensor, i, gives=c_int64) for i in range(call("NumDims", tensor, gives=c_int))
    ]
    dtype = tf.as_dtype(call("TensorType", tensor, gives=c_int))
    if dtype == tf.string:
        places = strings_of(tensor, int(np.prod(shape)))
        texts = [
            ctypes.string_at(call("StringGetDataPointer", p), call("StringGetSize", p, gives=c_int))
            for p in places
        ]
        return np.array([text.decode() for text in texts], object).reshape(shape).tolist()
    content = ctypes.string_at(
        call("TensorData", tensor), call("TensorByteSize", tensor, gives=c_int)
    )
    return np.frombuffer(content, dtype.as_numpy_dtype).reshape(shape).tolist()


def ends(infos):
    names = [info.name.split(":") for info in infos]
    return (Output * len(names))(
        *(Output(call("GraphOperationByName", graph, n.encode()), int(i)) for n, i in names)
    )


graph, buffer, tags = (
    call("NewGraph"),
    call("NewBuffer", gives=POINTER(Buffer)),
    (c_char_p * 1)(b"serve"),
)
options = call("NewSessionOptions")
session = checked(
    "LoadSessionFromSavedModel", options, None, sys.argv[1].encode(), tags, 1, graph, buffer
)
signatures = MetaGraphDef.FromString(
    ctypes.string_at(buffer.contents.data, buffer.contents.length)
).signature_def

answers = []
for name, request in json.load(sys.stdin):
    outputs = dict(signatures[name].outputs)
    fed = (c_void_p * len(request))(
        *(to_tensor(list(map(base64.b64decode, column))) for column in request.values())
    )
    got = (c_void_p * len(outputs))()
    inputs = ends([signatures[name].inputs[key] for key in request])
    checked(
        "SessionRun",
        session,
        None,
        inputs,
        fed,
        len(fed),
        ends(outputs.values()),
        byref(got),
        len(got),
        None,
        0,
        None,
    )
    answers.append(
        {key: from_tensor(c_void_p(tensor)) for key, tensor in zip(outputs, got, strict=True)}
    )
json.dump({"version": tf.__version__, "answers": answers}, sys.stdout)
