"""The requests that TF Serving replays as it loads a version."""

from pathlib import Path

import tensorflow as tf

from kformer.exporting.verify import Request

WARM_UP = "assets.extra/tf_serving_warmup_requests"


def write_warm_up(path: Path, requests: dict[str, Request]) -> None:
    """TF Serving replays these `PredictionLog` records as it loads a version, so that no client waits for that."""
    (path / WARM_UP).parent.mkdir()
    try:
        with tf.io.TFRecordWriter(str(path / WARM_UP)) as writer:
            for signature, request in requests.items():
                writer.write(_prediction_log(signature, request))
    except tf.errors.OpError as error:
        raise OSError(error.message) from error


def _prediction_log(signature: str, request: Request) -> bytes:
    """Written out, as the package that defines these messages would replace Colab's TensorFlow or protobuf."""
    model_spec = _field(1, _field(3, signature.encode()))
    inputs = (
        _field(2, _field(1, name.encode()) + _field(2, tf.make_tensor_proto(texts, tf.string).SerializeToString()))
        for name, texts in request.items()
    )
    return _field(6, _field(1, model_spec + b"".join(inputs)))  # predict_log.request


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited field of a protocol buffer."""
    size, head = len(content), [number << 3 | 2]
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + content
