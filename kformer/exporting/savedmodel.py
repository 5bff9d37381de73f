"""The translator as one TensorFlow graph, text in and text out, with no XLA and no Python in it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from kformer.decoding.beam_search import length_penalty
from kformer.decoding.decode import DecodingTask
from kformer.exporting.folding import fold
from kformer.exporting.graph_restoring import write_rows
from kformer.exporting.graph_search import in_groups, search_rows, without_repeats
from kformer.exporting.graph_text import GraphText
from kformer.protection.glossary import Glossary
from kformer.storage.model_folder import Stored

_OUTPUTS = ("translation", "score", "truncated", "confidence", "unknown")


def write_savedmodel(stored: Stored, path: Path, glossary: Glossary | None = None) -> None:
    text_ops = GraphText(
        stored.tokenizer, stored.decoding, stored.model.config.position_limit, glossary
    )
    stored = fold(stored)
    token_texts = tf.constant(stored.tokenizer.texts)

    @_traced(_strings("text"), tf.TensorSpec((), tf.int32))
    def best(text: tf.Tensor, n: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The `_OUTPUTS`, each `[batch, n]`. This is traced once, for all the signatures that search."""
        rows, count = text_ops.sources(text), tf.size(text)
        task = DecodingTask(stored.model, stored.tokenizer, stored.decoding, n_best=n)
        found, places = search_rows(
            task, rows, may_have_marks=stored.decoding.protect or bool(glossary)
        )
        score = tf.math.unsorted_segment_sum(found.score, rows.row, count)
        at_limit = tf.math.unsorted_segment_sum(
            tf.cast(found.at_limit, tf.float32), rows.row, count
        )
        unknown = tf.maximum(
            tf.math.unsorted_segment_max(found.unknown, rows.row, count), 0
        )  # a row may have no part
        part = rows.marks.owner
        mark = tf.range(tf.size(part, tf.int64)) - tf.searchsorted(part, part, out_type=tf.int64)

        def write(rank: tf.Tensor, done: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            tokens = tf.gather(token_texts, found.ids[:, rank])
            own = tf.stack([part * tf.cast(n, tf.int64) + tf.cast(rank, tf.int64), mark], 1)
            texts = write_rows(
                rows,
                tokens,
                tf.stack([tf.gather_nd(x, own) for x in places]),
                stored.decoding.protect,
            )
            return rank + 1, tf.where(tf.equal(tf.range(n), rank), texts[:, None], done)

        texts = tf.while_loop(lambda rank, _: rank < n, write, (0, tf.fill([count, n], "")))[1]
        lengths = (
            tf.math.count_nonzero(found.ids, axis=2) + tf.cast(rows.is_searched, tf.int64)[:, None]
        )  # with END
        of_parts = (
            found.score * length_penalty(lengths, stored.decoding.length_penalty),
            tf.cast(lengths, tf.float32),
        )
        log_prob, length = (tf.math.unsorted_segment_sum(x, rows.row, count) for x in of_parts)
        confidence = tf.exp(log_prob / tf.maximum(length, 1)) * (1 - unknown)
        return texts, score, rows.truncated[:, None] | (at_limit > 0), confidence, unknown > 0

    @_traced(_strings("text"))
    def translate(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: x[:, 0] for name, x in zip(_OUTPUTS[:3], best(text, 1), strict=False)}

    @_traced(_strings("text"))
    def with_confidence(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: x[:, 0] for name, x in zip(_OUTPUTS[:4], best(text, 1), strict=False)}

    @_traced(_strings("text"))
    def checked(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: x[:, 0] for name, x in zip(_OUTPUTS, best(text, 1), strict=True)}

    @_traced(_strings("text"))
    def n_best(text: tf.Tensor) -> dict[str, tf.Tensor]:
        beam = stored.decoding.beam_size
        distinct = without_repeats(*best(text, beam)[:3])
        columns = (tf.ensure_shape(column, (None, beam)) for column in distinct)
        return dict(zip(_OUTPUTS[:3], columns, strict=False))

    @_traced(_strings("source"), _strings("target"))
    def score(source: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        sources, targets, truncated = text_ops.pairs(source, target)
        run = DecodingTask(stored.model, stored.tokenizer, stored.decoding).score
        nothing = tf.zeros([sources.values.nrows()])
        scores = in_groups(
            stored.model, run, nothing, nothing == 0, [sources.values, targets.values]
        )
        return {"score": tf.reduce_sum(sources.with_values(scores), axis=1), "truncated": truncated}

    # Only what hangs from the module is restored by the server's C++ loader. Keras's own tracking would
    # also bring each layer's traced functions, so hang just the variables and the tokenizer's tables.
    module = tf.Module()
    module.weights = [weight.value for weight in stored.model.weights]
    module.tokenizer = text_ops.resources
    level = tf.get_logger().level
    tf.get_logger().setLevel("WARNING")  # or a notebook is told of the temporary folder
    try:
        signatures = {
            "serving_default": translate,
            "with_confidence": with_confidence,
            "checked": checked,
            "n_best": n_best,
            "score": score,
        }
        tf.saved_model.save(module, str(path), signatures)
    except tf.errors.OpError as error:
        raise OSError(error.message) from error
    finally:
        tf.get_logger().setLevel(level)


def _traced(*signature: Any) -> Callable[..., Any]:
    return tf.function(input_signature=signature, autograph=False)


def _strings(name: str) -> tf.TensorSpec:
    return tf.TensorSpec([None], tf.string, name=name)
