"""The translator as one TensorFlow graph, text in and text out, with no XLA and no Python in it."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from kformer.config import END
from kformer.decoding.decode import Decoded, decode, score_pairs
from kformer.decoding.length_batches import group_tokens
from kformer.exporting.graph_text import GraphText
from kformer.model_folder import Stored

_AT_ONCE = 4  # groups of a request


def write_savedmodel(stored: Stored, path: Path) -> None:
    text_ops = GraphText(stored.tokenizer, stored.decoding, stored.model.config.position_limit)

    @_traced(tf.RaggedTensorSpec((None, None), tf.int32, ragged_rank=1), tf.TensorSpec((), tf.int32))
    def search(parts: tf.RaggedTensor, n: tf.Tensor) -> Decoded:
        """Traced once, for both of the signatures that search."""
        return _search_in_groups(stored, parts, n)

    def best(text: tf.Tensor, n: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        rows, too_long = text_ops.sources(text)
        ids, score, at_limit = (x[:, :n] for x in search(rows.values, n))
        truncated = too_long[:, None] | (_sum_rows(tf.cast(at_limit, tf.float32), rows) > 0)
        return text_ops.translations(ids, rows), _sum_rows(score, rows), truncated

    @_traced(_strings("text"))
    def translate(text: tf.Tensor) -> dict[str, tf.Tensor]:
        translation, score, truncated = (x[:, 0] for x in best(text, 1))
        return {"translation": translation, "score": score, "truncated": truncated}

    @_traced(_strings("text"))
    def n_best(text: tf.Tensor) -> dict[str, tf.Tensor]:
        return dict(zip(("translation", "score", "truncated"), best(text, stored.decoding.beam_size), strict=True))

    @_traced(_strings("source"), _strings("target"))
    def score(source: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
        sources, targets, truncated = text_ops.pairs(source, target)
        run = functools.partial(score_pairs, stored.model, stored.tokenizer, stored.decoding)
        scores = _in_groups(stored, run, tf.zeros([sources.values.nrows()]), sources.values, targets.values)
        return {"score": _sum_rows(scores, sources), "truncated": truncated}

    # Only what hangs from the module is restored by the server's C++ loader. Keras's own tracking would
    # also bring each layer's traced functions, so hang just the variables and the tokenizer's tables.
    module = tf.Module()
    module.weights = [weight.value for weight in stored.model.weights]
    module.tokenizer = text_ops.tokenizer.resources
    level = tf.get_logger().level
    tf.get_logger().setLevel("WARNING")  # or a notebook is told of the temporary folder
    try:
        tf.saved_model.save(module, str(path), {"serving_default": translate, "n_best": n_best, "score": score})
    except tf.errors.OpError as error:
        raise OSError(error.message) from error
    finally:
        tf.get_logger().setLevel(level)


def _traced(*signature: Any) -> Callable[..., Any]:
    return tf.function(input_signature=signature, autograph=False)


def _strings(name: str) -> tf.TensorSpec:
    return tf.TensorSpec([None], tf.string, name=name)


def _sum_rows(of_parts: tf.Tensor, rows: tf.RaggedTensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(of_parts, rows.value_rowids(), rows.nrows())


def _search_in_groups(stored: Stored, parts: tf.RaggedTensor, n: tf.Tensor) -> Decoded:
    longest = tf.maximum(tf.reduce_max(parts.row_lengths()), 0)
    shape = [tf.cast(parts.nrows(), tf.int32), stored.decoding.beam_size]
    width = tf.cast(longest, tf.int32) + stored.decoding.extra_length + 1

    def search(source: tf.Tensor) -> Decoded:
        found = decode(stored.model, stored.tokenizer, stored.decoding, source, n_best=n)
        return found._replace(ids=tf.pad(found.ids, [[0, 0], [0, 0], [0, width - tf.shape(found.ids)[2]]]))

    empty = Decoded(tf.zeros([*shape, width], tf.int32), tf.zeros(shape), tf.zeros(shape, tf.bool))
    return _in_groups(stored, search, empty, parts, beam=stored.decoding.beam_size)


def _in_groups(stored: Stored, function: Callable[..., Any], empty: Any, *sides: tf.RaggedTensor, beam: int = 1) -> Any:
    """`run_in_groups` as a loop in the graph, which fills in `empty`. An empty request runs none."""
    lengths = tf.cast(functools.reduce(tf.maximum, [side.row_lengths() for side in sides]), tf.int32)
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)
    rows, tokens = tf.size(lengths), group_tokens(tf.reduce_sum(lengths + 1), beam)
    ended = [tf.concat([side, tf.fill([rows, 1], END)], axis=1) for side in sides]

    def next_group(done: tf.Tensor, results: Any) -> tuple[tf.Tensor, Any]:
        members = order[done : done + tf.maximum(1, tokens // (lengths[order[done]] + 1))]
        new = function(*(tf.gather(side, members).to_tensor() for side in ended))
        results = tf.nest.map_structure(lambda a, b: tf.tensor_scatter_nd_update(a, members[:, None], b), results, new)
        return done + tf.size(members), results

    # A loop that reads variables runs its iterations in turn. With the weights read beforehand, groups overlap.
    with keras.StatelessScope([(weight, tf.identity(weight.value)) for weight in stored.model.weights]):
        return tf.while_loop(lambda done, _: done < rows, next_group, (0, empty), parallel_iterations=_AT_ONCE)[1]
