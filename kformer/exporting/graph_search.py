"""The steps of `protection/search/decode.py` in order, in the graph, for groups of sentences of similar length."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from kformer.config import END
from kformer.decoding.beam_search import IMPOSSIBLE
from kformer.decoding.decode import DecodingTask, Found
from kformer.engine.length_batches import group_tokens
from kformer.exporting.executor import apart, on_one_thread
from kformer.exporting.graph_text import Rows
from kformer.model import Transformer
from kformer.protection.search.decode import Places, keeps_phrases, place_marks, search_with_phrases

_AT_ONCE = 64  # groups of a request that may be queued; each runs only when a thread is free


def search_rows(task: DecodingTask, rows: Rows, may_have_marks: bool) -> tuple[Found, Places]:
    """The `n_best` translations of every part, with `Places` of `[parts * n_best, marks]`. A copied part has no ids."""
    count, n, marks, beam = (
        tf.cast(rows.ids.nrows(), tf.int32),
        task.n_best,
        rows.marks,
        task.config.beam_size,
    )
    kind = tf.strings.unicode_decode(marks.kind, "UTF-8").values
    tables = [
        tf.RaggedTensor.from_value_rowids(
            tf.cast(column, tf.int32), marks.owner, rows.ids.nrows(), validate=False
        )
        for column in (kind, marks.start, marks.end, marks.cost)
    ]
    longest, most = (
        tf.cast(tf.maximum(tf.reduce_max(x.row_lengths()), 0), tf.int32)
        for x in (rows.ids, tables[0])
    )
    ids = tf.zeros([count, n, longest + task.config.extra_length + 1], tf.int32)
    found = Found(ids, tf.zeros([count, n]), tf.zeros([count, n], tf.bool), tf.zeros([count, n]))
    places = Places(*[tf.zeros([count * n, most + 1], tf.int32)] * 3)

    def plain(source: tf.Tensor) -> Found:
        return Found(*(x[:, :n] for x in task.translate(source)))

    # A user's own attention may hold anything, so it keeps the usual executor.
    search = plain if task.model.config.has_own_attention else on_one_thread(plain)
    found = in_groups(task.model, search, found, rows.is_searched, [rows.ids], beam)
    if not may_have_marks:
        return found, places

    def each(
        step: Callable[..., Any], results: Any, wanted: tf.Tensor, sides: list[tf.RaggedTensor]
    ) -> Any:
        return in_groups(task.model, functools.partial(step, task), results, wanted, sides, beam)

    def translations(found: Found) -> tuple[tf.Tensor, list[tf.RaggedTensor]]:
        """A row for each, and whether it has marks."""
        part, target = (
            tf.repeat(tf.range(count), n),
            tf.reshape(found.ids, [count * n, tf.shape(ids)[2]]),
        )
        target = tf.RaggedTensor.from_tensor(target, tf.math.count_nonzero(target, axis=1))
        return tf.gather(is_marked, part), [
            *(tf.gather(side, part) for side in (rows.ids, *tables)),
            target,
        ]

    def with_marks() -> tuple[Found, Places]:
        is_kept = each(keeps_phrases, tf.ones([count * n], tf.bool), *translations(found))
        again = ~tf.reduce_all(tf.reshape(is_kept, [count, n]), axis=1)
        whole = each(search_with_phrases, found, again, [rows.ids, *tables])
        return whole, each(place_marks, places, *translations(whole))

    is_marked = rows.is_searched & (tables[0].row_lengths() > 0)
    return tf.cond(tf.reduce_any(is_marked), lambda: apart(with_marks), lambda: (found, places))


def without_repeats(
    texts: tf.Tensor, score: tf.Tensor, truncated: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Keep the first translation with each text, and leave the row's last places empty instead.

    All are `[batch, beam]`. An empty place scores `IMPOSSIBLE`, as one that the search did not fill.
    """
    is_equal = tf.equal(texts[:, :, None], texts[:, None, :])  # [batch, beam, beam]
    rank = tf.range(tf.shape(texts)[1])
    is_repeat = tf.reduce_any(is_equal & (rank[None, :] < rank[:, None]), axis=2)
    order = tf.argsort(tf.cast(is_repeat, tf.int32), axis=1, stable=True)
    texts = tf.gather(tf.where(is_repeat, "", texts), order, batch_dims=1)
    score = tf.gather(tf.where(is_repeat, IMPOSSIBLE, score), order, batch_dims=1)
    truncated = tf.gather(truncated & ~is_repeat, order, batch_dims=1)
    return texts, score, truncated


def in_groups(
    model: Transformer,
    function: Callable[..., Any],
    results: Any,
    wanted: tf.Tensor,
    sides: list[tf.RaggedTensor],
    beam: int = 1,
) -> Any:
    """`run_in_groups` as a loop in the graph, which replaces the `wanted` rows of `results`."""
    lengths = tf.cast(
        functools.reduce(tf.maximum, [side.row_lengths() for side in sides]), tf.int32
    )
    lengths = tf.where(wanted, lengths, -1)
    rows, tokens = (
        tf.reduce_sum(tf.cast(wanted, tf.int32)),
        group_tokens(tf.reduce_sum(lengths + 1), beam),
    )
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)[:rows]
    ended = [tf.concat([side, tf.fill([tf.size(lengths), 1], END)], axis=1) for side in sides]

    def next_group(done: tf.Tensor, results: Any) -> tuple[tf.Tensor, Any]:
        members = order[done : done + tf.maximum(1, tokens // (lengths[order[done]] + 1))]
        new = function(*(tf.gather(side, members).to_tensor() for side in ended))
        return done + tf.size(members), tf.nest.map_structure(
            functools.partial(_replaced, members), results, new
        )

    # A loop that reads variables runs its iterations in turn. With the weights read beforehand, groups overlap.
    with keras.StatelessScope([(weight, tf.identity(weight.value)) for weight in model.weights]):
        return tf.while_loop(
            lambda done, _: done < rows, next_group, (0, results), parallel_iterations=_AT_ONCE
        )[1]


def _replaced(members: tf.Tensor, table: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
    if (rank := table.shape.rank) > 1:
        new = tf.pad(new, [[0, 0]] * (rank - 1) + [[0, tf.shape(table)[-1] - tf.shape(new)[-1]]])
    return tf.tensor_scatter_nd_update(table, members[:, None], new)
