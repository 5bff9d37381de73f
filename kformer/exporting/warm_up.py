"""The requests that TF Serving replays as it loads a version, so that no client waits for that.

They are protocol buffers, written out by hand: the package that defines these messages would
replace Colab's TensorFlow or protobuf.
"""

from pathlib import Path

import tensorflow as tf

Request = dict[str, list[str]]
"""The texts for each input of a signature."""

WARM_UP = "assets.extra/tf_serving_warmup_requests"

_LENGTH_DELIMITED = 2  # the wire type of strings and of messages


def write_warm_up(path: Path, requests: dict[str, Request]) -> None:
    """Write each signature's request into the SavedModel at `path`, as a `PredictionLog` record."""
    (path / WARM_UP).parent.mkdir()
    try:
        with tf.io.TFRecordWriter(str(path / WARM_UP)) as writer:
            for signature, request in requests.items():
                writer.write(_prediction_log(signature, request))
    except tf.errors.OpError as error:
        raise OSError(error.message) from error


def _prediction_log(signature: str, request: Request) -> bytes:
    """Return the `PredictionLog` message for one request."""
    model_spec = _field(3, signature.encode())  # ModelSpec.signature_name
    predict_request = _field(1, model_spec)  # PredictRequest.model_spec
    for name, texts in request.items():
        tensor = tf.make_tensor_proto(texts, tf.string).SerializeToString()
        entry = _field(1, name.encode()) + _field(2, tensor)  # a map's key and value
        predict_request += _field(2, entry)  # PredictRequest.inputs
    predict_log = _field(1, predict_request)  # PredictLog.request
    return _field(6, predict_log)  # PredictionLog.predict_log


def _field(number: int, content: bytes) -> bytes:
    """Return a length-delimited field of a protocol buffer."""
    key = number << 3 | _LENGTH_DELIMITED
    return _varint(key) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    """Return a number in groups of seven bits, lowest first. The eighth says that more follow."""
    groups = []
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*groups, number])
