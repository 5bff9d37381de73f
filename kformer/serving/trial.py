"""Trying a new SavedModel before a server can see it, and leaving the same requests for the server's warm-up."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from kformer.folder import Stored
from kformer.messages import KformerError
from kformer.text.tokenizer import SPACE, Tokenizer
from kformer.translator import translator_of

WARM_UP = "assets.extra/tf_serving_warmup_requests"

Request = dict[str, list[str]]


def trial_requests(tokenizer: Tokenizer) -> dict[str, Request]:
    """One for each signature, in the model's own words."""
    words = [piece[1:] for piece in tokenizer.pieces if piece.startswith(SPACE) and piece[1:]] or ["a"]
    texts = [" ".join(words[:3]), " ".join(words[3:12]) + "。" + words[0], "", "🙂 </s>"]
    return {
        "serving_default": {"text": texts},
        "n_best": {"text": texts[:1]},
        "score": dict.fromkeys(("source", "target"), texts),
    }


def check(stored: Stored, path: Path, requests: dict[str, Request]) -> None:
    """Reload the export, run every request, since one that fails would fail the server's load, and compare."""
    saved = tf.saved_model.load(str(path))
    answers = {
        name: saved.signatures[name](**{key: tf.constant(texts) for key, texts in request.items()})
        for name, request in requests.items()
    }
    texts, answer = requests["serving_default"]["text"], answers["serving_default"]
    rows = zip(texts, translator_of(stored).search(texts), answer["translation"].numpy(), answer["score"], strict=True)
    for text, expected, translation, score in rows:
        if translation.decode() != expected.translation or not np.isclose(score, expected.score, 1e-3, 1e-3):
            raise KformerError(
                f"The export translates {text!r} as {translation.decode()!r} and Python as {expected.translation!r}, "
                f"scored {float(score):.4f} and {expected.score:.4f}, so it was discarded; try the versions of "
                "TensorFlow and Keras in constraints.txt."
            )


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
