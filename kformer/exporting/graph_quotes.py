"""Escaping quotation marks as the source did: `kformer.protection.quotes` in graph operations."""

from collections.abc import Iterable

import tensorflow as tf

from kformer.exporting.graph_strings import Pieces, matches
from kformer.protection import quotes

_MODELS = ["", *quotes.DOUBLE_ESCAPES, *quotes.SINGLE_ESCAPES]


def escaping_tables(escapes: tf.Tensor, prose: tf.Tensor) -> tf.Tensor:
    """Return how each row's translation writes each of `quotes.SIGNS`, `[batch, signs]`.

    `escapes` holds those that each row's `prose` had, joined.
    """
    double = _first(quotes.DOUBLE_ESCAPES, escapes)  # [batch]
    single = _first(quotes.SINGLE_ESCAPES, escapes)
    double = tf.where(matches(prose, quotes.HAS_DOUBLE), double, single)
    return tf.concat([_written(quotes.DOUBLE, double), _written(quotes.SINGLE, single)], axis=1)


def escape(texts: tf.Tensor, tables: tf.Tensor) -> tf.Tensor:
    """Return each text with its signs written as in its table, which is `[texts, signs]`."""
    pieces = Pieces.at(f"[{quotes.SIGNS}]", texts)
    sign = _index(pieces.of_matches(pieces.text), list(quotes.SIGNS))  # [matches]
    places = tf.stack([pieces.of_matches(pieces.owner), sign], axis=1)
    return pieces.joined_with_matches(tf.gather_nd(tables, places))


def _first(wanted: Iterable[str], escapes: tf.Tensor) -> tf.Tensor:
    """Return the first of each row's escapes that is `wanted`, or an empty string."""
    any_wanted = "|".join(wanted).replace("\\", r"\\")
    return tf.strings.regex_replace(escapes, f"^(?:.*?({any_wanted}))?.*", r"\1")


def _written(family: str, models: tf.Tensor) -> tf.Tensor:
    """Return the family's signs in the manner of each model, `[models, signs]`."""
    table = [[quotes.written_like(model, sign) for sign in family] for model in _MODELS]
    return tf.gather(table, _index(models, _MODELS))


def _index(texts: tf.Tensor, choices: list[str]) -> tf.Tensor:
    """Return the place of each text among the choices."""
    is_choice = tf.equal(texts[:, None], choices)  # [texts, choices]
    return tf.argmax(tf.cast(is_choice, tf.int32), axis=1)
