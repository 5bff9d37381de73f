"""Checking a new SavedModel against Python with sample requests, before a server can see it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from kformer.exporting.warm_up import Request
from kformer.protection.glossary import Glossary
from kformer.storage.model_folder import Stored
from kformer.support.messages import KformerError
from kformer.text.tokenizer import SPACE, Tokenizer
from kformer.translator import Translation, translator_of

_TOLERANCE = 1e-3  # of a score, both relative and absolute
_ADVICE = "try the versions of TensorFlow and Keras in constraints.txt"


def sample_texts(tokenizer: Tokenizer, glossary: Glossary | None = None) -> list[str]:
    """Return a few texts in the model's own words, with a tag, a placeholder and any term."""
    word_starts = [token for token in tokenizer.pieces if token.startswith(SPACE)]
    words = [token[1:] for token in word_starts if token != SPACE]
    if not words:
        words = ["a"]
    term = next(iter(glossary.terms)).lower() if glossary else ""
    return [
        " ".join(words[:3]),
        " ".join(words[3:12]) + "。" + words[0],
        "",
        "🙂 </s>",
        f"{words[0]} <b>{term or words[-1]}</b> %s",
    ]


def sample_requests(tokenizer: Tokenizer, glossary: Glossary | None = None) -> dict[str, Request]:
    """Return a request for each signature."""
    texts = sample_texts(tokenizer, glossary)
    return {
        "serving_default": {"text": texts},
        "with_confidence": {"text": texts[:1]},
        "checked": {"text": texts[:1]},
        "n_best": {"text": texts[:1]},
        "score": {"source": texts, "target": texts},
    }


def check(
    stored: Stored, path: Path, requests: dict[str, Request], glossary: Glossary | None = None
) -> None:
    """Reload the export at `path`, and refuse it unless it answers as Python does.

    Every request is run, since one that fails would fail the server's load.
    """
    saved = tf.saved_model.load(str(path))

    def ask(signature: str) -> dict[str, tf.Tensor]:
        inputs = {name: tf.constant(texts) for name, texts in requests[signature].items()}
        return saved.signatures[signature](**inputs)

    texts = requests["serving_default"]["text"]
    answer = ask("serving_default")
    with unoptimised():
        ask("with_confidence")
        ask("checked")
        ask("n_best")
        scores = ask("score")["score"].numpy().tolist()
        translator = translator_of(stored)
        expected_translations = translator.search(texts, glossary=glossary)
        expected_scores = translator.score(texts, texts, glossary=glossary)
    check_scores(scores, expected_scores)
    rows = zip(texts, answer["translation"], answer["score"], expected_translations, strict=True)
    for text, translation, score, expected in rows:
        check_translation(text, translation.numpy().decode(), float(score), expected)


def check_scores(scores: list[float], expected: list[float]) -> None:
    """Refuse an export that scores given pairs otherwise than Python."""
    if not np.allclose(scores, expected, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise KformerError(
            "The export's logits are not the model's: it scores some pairs "
            f"{np.round(scores, 4).tolist()} and Python {np.round(expected, 4).tolist()}, "
            f"so it was discarded; {_ADVICE}."
        )


def check_translation(text: str, translation: str, score: float, expected: Translation) -> None:
    """Refuse an export whose search finds another translation than Python's, or another score."""
    is_score_close = np.isclose(score, expected.score, rtol=_TOLERANCE, atol=_TOLERANCE)
    if translation != expected.translation or not is_score_close:
        raise KformerError(
            f"The export translates {text!r} as {translation!r} and Python as "
            f"{expected.translation!r}, scored {score:.4f} and {expected.score:.4f}, "
            f"so it was discarded; {_ADVICE}."
        )


@contextlib.contextmanager
def unoptimised() -> Iterator[None]:
    """Turn off TensorFlow's graph optimiser meanwhile.

    It takes many seconds for each signature, which a single call does not repay.
    """
    before = tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer", False)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": before})
