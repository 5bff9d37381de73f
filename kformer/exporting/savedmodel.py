"""The translator as one TensorFlow graph, text in and text out, with no XLA and no Python in it."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from kformer.config import END
from kformer.decoding.beam_search import Found, length_penalty
from kformer.decoding.decode import DecodingTask
from kformer.decoding.length_batches import group_tokens
from kformer.exporting.executor import apart, on_one_thread
from kformer.exporting.folding import fold
from kformer.exporting.graph_restoring import write_rows
from kformer.exporting.graph_text import GraphText, Rows
from kformer.model_folder import Stored
from kformer.protection.glossary import Glossary
from kformer.protection.search.decode import Places, translate_marked

_OUTPUTS = ("translation", "score", "truncated", "confidence")
_AT_ONCE = 64  # groups of a request that may be queued; each runs only when a thread is free


def write_savedmodel(stored: Stored, path: Path, glossary: Glossary | None = None) -> None:
    text_ops = GraphText(stored.tokenizer, stored.decoding, stored.model.config.position_limit, glossary)
    stored = fold(stored)
    token_texts = tf.constant(stored.tokenizer.texts)

    @_traced(_strings("text"), tf.TensorSpec((), tf.int32))
    def best(text: tf.Tensor, n: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The `_OUTPUTS`, each `[batch, n]`. This is traced once, for all the signatures that search."""
        rows, count = text_ops.sources(text), tf.size(text)
        found = _search(stored, rows, n, has_marks=stored.decoding.protect or bool(glossary))
        score, at_limit = (tf.math.unsorted_segment_sum(tf.cast(x, tf.float32), rows.row, count) for x in found[1:3])
        part = rows.marks.owner
        mark = tf.range(tf.size(part, tf.int64)) - tf.searchsorted(part, part, out_type=tf.int64)
        places = tf.gather_nd(tf.transpose(found.extra, (1, 3, 2, 0)), tf.stack([part, mark], 1))

        def write(rank: tf.Tensor, done: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            tokens = tf.gather(token_texts, found.ids[:, rank])
            texts = write_rows(rows, tokens, tf.transpose(places[:, rank]), stored.decoding.protect)
            return rank + 1, tf.where(tf.equal(tf.range(n), rank), texts[:, None], done)

        texts = tf.while_loop(lambda rank, _: rank < n, write, (0, tf.fill([count, n], "")))[1]
        lengths = tf.math.count_nonzero(found.ids, axis=2) + tf.cast(rows.is_searched, tf.int64)[:, None]  # with END
        of_parts = found.score * length_penalty(lengths, stored.decoding.length_penalty), tf.cast(lengths, tf.float32)
        log_prob, length = (tf.math.unsorted_segment_sum(x, rows.row, count) for x in of_parts)
        return texts, score, rows.truncated[:, None] | (at_limit > 0), tf.exp(log_prob / tf.maximum(length, 1))

    @_traced(_strings("text"))
    def translate(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: x[:, 0] for name, x in zip(_OUTPUTS[:3], best(text, 1), strict=False)}

    @_traced(_strings("text"))
    def with_confidence(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return {name: x[:, 0] for name, x in zip(_OUTPUTS, best(text, 1), strict=True)}

    @_traced(_strings("text"))
    def n_best(text: tf.Tensor) -> dict[str, tf.Tensor]:
        columns = (tf.ensure_shape(x, (None, stored.decoding.beam_size)) for x in best(text, stored.decoding.beam_size))
        return dict(zip(_OUTPUTS[:3], columns, strict=False))

    @_traced(_strings("source"), _strings("target"))
    def score(source: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        sources, targets, truncated = text_ops.pairs(source, target)
        run = DecodingTask(stored.model, stored.tokenizer, stored.decoding).score
        nothing = tf.zeros([sources.values.nrows()])
        scores = _in_groups(stored, run, nothing, tf.ones_like(nothing, tf.bool), [sources.values, targets.values])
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


def _search(stored: Stored, rows: Rows, n: tf.Tensor, has_marks: bool) -> Found:
    """The `n` best translations of every part. One that is copied has no ids."""
    count, config, marks = rows.ids.nrows(), stored.decoding, rows.marks
    kind = tf.strings.unicode_decode(marks.kind, "UTF-8").values
    tables = [
        tf.RaggedTensor.from_value_rowids(tf.cast(column, tf.int32), marks.owner, count, validate=False)
        for column in (kind, marks.start, marks.end, marks.cost)
    ]
    longest, most = (tf.cast(tf.maximum(tf.reduce_max(x.row_lengths()), 0), tf.int32) for x in (rows.ids, tables[0]))
    shape = [tf.cast(count, tf.int32), n]
    ids, places = (tf.zeros([*shape, width + 1], tf.int32) for width in (longest + config.extra_length, most))
    nothing = Found(ids, tf.zeros(shape), tf.zeros(shape, tf.bool))
    task, is_plain = (
        DecodingTask(stored.model, stored.tokenizer, config, n_best=n),
        tf.equal(tables[0].row_lengths(), 0),
    )

    def plain(source: tf.Tensor) -> Found:
        return tf.nest.map_structure(lambda x, like: _widened(x[:, :n], like), task.translate(source), nothing)

    # A user's own attention may hold anything, so it keeps the usual executor.
    search = plain if stored.model.config.has_own_attention else on_one_thread(plain)
    found = _in_groups(stored, search, nothing, is_plain, [rows.ids], config.beam_size)
    unplaced = nothing._replace(extra=Places(places, places, places))
    if not has_marks:
        return found._replace(extra=unplaced.extra)

    def marked(*sides: tf.Tensor) -> Found:
        return tf.nest.map_structure(_widened, translate_marked(task, *sides), unplaced)

    wanted = rows.is_searched & ~is_plain
    in_groups = (_in_groups, stored, marked, unplaced, wanted, [rows.ids, *tables], config.beam_size)
    others = tf.cond(tf.reduce_any(wanted), lambda: apart(*in_groups), lambda: unplaced)
    # Neither waits for the other. Each has left zeros in the other's rows.
    return Found(found.ids + others.ids, found.score + others.score, found.at_limit | others.at_limit, others.extra)


def _widened(x: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    return tf.pad(x, [[0, 0], [0, 0], [0, tf.shape(like)[2] - tf.shape(x)[2]]]) if like.shape.rank == 3 else x


def _in_groups(
    stored: Stored,
    function: Callable[..., Any],
    empty: Any,
    wanted: tf.Tensor,
    sides: list[tf.RaggedTensor],
    beam: int = 1,
) -> Any:
    """`run_in_groups` as a loop in the graph, which fills in the `wanted` rows of `empty`."""
    lengths = tf.cast(functools.reduce(tf.maximum, [side.row_lengths() for side in sides]), tf.int32)
    lengths = tf.where(wanted, lengths, -1)
    rows, tokens = tf.reduce_sum(tf.cast(wanted, tf.int32)), group_tokens(tf.reduce_sum(lengths + 1), beam)
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)[:rows]
    ended = [tf.concat([side, tf.fill([tf.size(lengths), 1], END)], axis=1) for side in sides]

    def next_group(done: tf.Tensor, results: Any) -> tuple[tf.Tensor, Any]:
        members = order[done : done + tf.maximum(1, tokens // (lengths[order[done]] + 1))]
        new = function(*(tf.gather(side, members).to_tensor() for side in ended))
        results = tf.nest.map_structure(lambda a, b: tf.tensor_scatter_nd_update(a, members[:, None], b), results, new)
        return done + tf.size(members), results

    # A loop that reads variables runs its iterations in turn. With the weights read beforehand, groups overlap.
    with keras.StatelessScope([(weight, tf.identity(weight.value)) for weight in stored.model.weights]):
        return tf.while_loop(lambda done, _: done < rows, next_group, (0, empty), parallel_iterations=_AT_ONCE)[1]
