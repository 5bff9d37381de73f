"""Sample requests: they check a new SavedModel before a server can see it, and later warm it up."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from kformer.protection.glossary import Glossary
from kformer.storage.model_folder import Stored
from kformer.support.messages import KformerError
from kformer.text.tokenizer import SPACE, Tokenizer
from kformer.translator import translator_of

Request = dict[str, list[str]]
WARM_UP = "assets.extra/tf_serving_warmup_requests"
_ADVICE = "try the versions of TensorFlow and Keras in constraints.txt"


def sample_requests(tokenizer: Tokenizer, glossary: Glossary | None = None) -> dict[str, Request]:
    """One for each signature, in the model's own words."""
    words = [token[1:] for token in tokenizer.pieces if token.startswith(SPACE) and token[1:]] or [
        "a"
    ]
    texts = [" ".join(words[:3]), " ".join(words[3:12]) + "。" + words[0], "", "🙂 </s>"]
    term = next(iter(glossary.terms)).lower() if glossary else ""
    texts += [f"{words[0]} <b>{term or words[-1]}</b> %s"]
    return {
        "serving_default": {"text": texts},
        "with_confidence": {"text": texts[:1]},
        "checked": {"text": texts[:1]},
        "n_best": {"text": texts[:1]},
        "score": dict.fromkeys(("source", "target"), texts),
    }


def check(
    stored: Stored, path: Path, requests: dict[str, Request], glossary: Glossary | None = None
) -> None:
    """Reload the export, run every request, since one that fails would fail the server's load, and compare."""
    saved = tf.saved_model.load(str(path))

    def ask(name: str) -> dict[str, tf.Tensor]:
        return saved.signatures[name](
            **{key: tf.constant(texts) for key, texts in requests[name].items()}
        )

    texts, answer = requests["serving_default"]["text"], ask("serving_default")
    with _unoptimised():
        ask("with_confidence")
        ask("checked")
        ask("n_best")
        scores = ask("score")["score"].numpy()
        translator = translator_of(stored)
        in_python = translator.search(texts, glossary=glossary)
        expected_scores = translator.score(texts, texts, glossary=glossary)
    if not np.allclose(scores, expected_scores, 1e-3, 1e-3):
        raise KformerError(
            f"The export's logits are not the model's: it scores some pairs {scores.round(4).tolist()} and Python "
            f"{np.round(expected_scores, 4).tolist()}, so it was discarded; {_ADVICE}."
        )
    rows = zip(texts, in_python, answer["translation"].numpy(), answer["score"], strict=True)
    for text, expected, translation, score in rows:
        if translation.decode() != expected.translation or not np.isclose(
            score, expected.score, 1e-3, 1e-3
        ):
            raise KformerError(
                f"The export translates {text!r} as {translation.decode()!r} and Python as {expected.translation!r}, "
                f"scored {float(score):.4f} and {expected.score:.4f}, so it was discarded; {_ADVICE}."
            )


@contextlib.contextmanager
def _unoptimised() -> Iterator[None]:
    """TensorFlow's graph optimiser takes many seconds for each signature, which a single call does not repay."""
    before = tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer", False)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": before})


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
        _field(
            2,
            _field(1, name.encode())
            + _field(2, tf.make_tensor_proto(texts, tf.string).SerializeToString()),
        )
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
