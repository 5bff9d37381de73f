"""The search in the graph, for groups of sentences of similar length.

It takes the steps of `protection/search/decode.py` in order.
"""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from kformer.config import END, IMPOSSIBLE
from kformer.decoding.decode import DecodingTask, Found
from kformer.engine.length_batches import group_tokens
from kformer.exporting.executor import apart, on_one_thread
from kformer.exporting.graph_text import Rows
from kformer.model import Transformer
from kformer.protection.search.decode import Places, keeps_phrases, place_marks, search_with_phrases

_AT_ONCE = 64  # groups of a request that may be queued; each runs only when a thread is free


def search_rows(task: DecodingTask, rows: Rows, may_have_marks: bool) -> tuple[Found, Places]:
    """Return the `n_best` translations of every part, and where their marks go.

    The places are `[parts * n_best, marks]`. The translations of a copied part have no ids.
    """
    part_count = tf.cast(rows.ids.nrows(), tf.int32)
    tables = _mark_tables(rows)
    found = _search_plainly(task, rows, part_count)
    nowhere = tf.zeros([part_count * task.n_best, _longest(tables[0]) + 1], tf.int32)
    no_places = Places(begin=nowhere, end=nowhere, order=nowhere)
    if not may_have_marks:
        return found, no_places

    has_marks = rows.is_searched & (tables[0].row_lengths() > 0)  # [parts]

    def with_marks() -> tuple[Found, Places]:
        return _keep_marks(task, [rows.ids, *tables], has_marks, part_count, found, no_places)

    return tf.cond(tf.reduce_any(has_marks), lambda: apart(with_marks), lambda: (found, no_places))


def _mark_tables(rows: Rows) -> list[tf.RaggedTensor]:
    """Return the kinds, starts, ends and costs of the marks, each as `[parts, (marks)]`."""
    marks = rows.marks
    kind = tf.strings.unicode_decode(marks.kind, "UTF-8").values

    def by_part(field: tf.Tensor) -> tf.RaggedTensor:
        values = tf.cast(field, tf.int32)
        return tf.RaggedTensor.from_value_rowids(
            values, marks.owner, rows.ids.nrows(), validate=False
        )

    return [by_part(field) for field in (kind, marks.start, marks.end, marks.cost)]


def _longest(table: tf.RaggedTensor) -> tf.Tensor:
    """Return the length of the longest row, or 0 if there is no row."""
    return tf.cast(tf.maximum(tf.reduce_max(table.row_lengths()), 0), tf.int32)


def _search_plainly(task: DecodingTask, rows: Rows, part_count: tf.Tensor) -> Found:
    """Translate the parts that are not copied, with no regard for their marks."""
    n_best = task.n_best
    longest_target = _longest(rows.ids) + task.config.extra_length + 1
    blank = Found(
        ids=tf.zeros([part_count, n_best, longest_target], tf.int32),
        score=tf.zeros([part_count, n_best]),
        at_limit=tf.zeros([part_count, n_best], tf.bool),
        unknown=tf.zeros([part_count, n_best]),
    )

    def translate(source: tf.Tensor) -> Found:
        return Found(*(field[:, :n_best] for field in task.translate(source)))

    # A user's own part may hold anything, so it keeps the usual executor.
    search = translate if task.model.config.own_parts else on_one_thread(translate)
    return in_groups(task.model, search, blank, rows.is_searched, [rows.ids], task.config.beam_size)


def _keep_marks(
    task: DecodingTask,
    sources: list[tf.RaggedTensor],
    has_marks: tf.Tensor,
    part_count: tf.Tensor,
    found: Found,
    no_places: Places,
) -> tuple[Found, Places]:
    """Translate a part again if one of its translations lost a phrase, and then place all marks.

    `sources` holds the ids of the parts, and the four tables of their marks.
    """
    n_best = task.n_best
    translation_count = part_count * n_best
    part = tf.repeat(tf.range(part_count), n_best)  # [parts * n_best]
    is_checked = tf.gather(has_marks, part)
    repeated_sources = [tf.gather(side, part) for side in sources]
    longest_target = tf.shape(found.ids)[2]

    def run(step: Any, results: Any, wanted: tf.Tensor, sides: list[tf.RaggedTensor]) -> Any:
        step = functools.partial(step, task)
        return in_groups(task.model, step, results, wanted, sides, task.config.beam_size)

    def beside_sources(found: Found) -> list[tf.RaggedTensor]:
        padded = tf.reshape(found.ids, [translation_count, longest_target])
        targets = tf.RaggedTensor.from_tensor(padded, tf.math.count_nonzero(padded, axis=1))
        return [*repeated_sources, targets]

    all_kept = tf.ones([translation_count], tf.bool)
    is_kept = run(keeps_phrases, all_kept, is_checked, beside_sources(found))  # [parts * n_best]
    lost_phrase = ~tf.reduce_all(tf.reshape(is_kept, [part_count, n_best]), axis=1)  # [parts]
    found = run(search_with_phrases, found, lost_phrase, sources)
    places = run(place_marks, no_places, is_checked, beside_sources(found))
    return found, places


def without_repeats(
    texts: tf.Tensor, score: tf.Tensor, truncated: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Keep the first translation with each text, and leave the row's last places empty instead.

    All are `[batch, beam]`. An empty place scores `IMPOSSIBLE`, like one that the search did not
    fill.
    """
    is_equal = tf.equal(texts[:, :, None], texts[:, None, :])  # [batch, beam, beam]
    rank = tf.range(tf.shape(texts)[1])
    is_earlier = rank[None, :] < rank[:, None]  # [beam, beam]
    is_repeat = tf.reduce_any(is_equal & is_earlier, axis=2)  # [batch, beam]
    repeats_last = tf.argsort(tf.cast(is_repeat, tf.int32), axis=1, stable=True)
    texts = tf.gather(tf.where(is_repeat, "", texts), repeats_last, batch_dims=1)
    score = tf.gather(tf.where(is_repeat, IMPOSSIBLE, score), repeats_last, batch_dims=1)
    truncated = tf.gather(truncated & ~is_repeat, repeats_last, batch_dims=1)
    return texts, score, truncated


def in_groups(
    model: Transformer,
    function: Callable[..., Any],
    results: Any,
    wanted: tf.Tensor,
    sides: list[tf.RaggedTensor],
    beam: int = 1,
) -> Any:
    """Return `results` with its `wanted` rows replaced by what the function gives for them.

    This is `run_in_groups` as a loop in the graph. The function is called on groups of rows of
    similar length, longest first. It takes those rows of each of the `sides`, with END and padding.
    """
    lengths = functools.reduce(tf.maximum, [side.row_lengths() for side in sides])  # [rows]
    lengths = tf.where(wanted, tf.cast(lengths, tf.int32), -1)  # -1 sorts last, and adds no tokens
    wanted_count = tf.reduce_sum(tf.cast(wanted, tf.int32))
    tokens_per_group = group_tokens(tf.reduce_sum(lengths + 1), beam)
    longest_first = tf.argsort(lengths, direction="DESCENDING", stable=True)[:wanted_count]
    ends = tf.fill([tf.size(lengths), 1], END)
    sides = [tf.concat([side, ends], axis=1) for side in sides]

    def has_more(done: tf.Tensor, _: Any) -> tf.Tensor:
        return done < wanted_count

    def next_group(done: tf.Tensor, results: Any) -> tuple[tf.Tensor, Any]:
        width = lengths[longest_first[done]] + 1  # with END
        group_size = tf.maximum(1, tokens_per_group // width)
        members = longest_first[done : done + group_size]
        padded_sides = [tf.gather(side, members).to_tensor() for side in sides]
        new = function(*padded_sides)
        results = tf.nest.map_structure(functools.partial(_replace_rows, members), results, new)
        return done + tf.size(members), results

    # A loop that reads variables runs its iterations in turn. With the weights read beforehand,
    # groups overlap.
    weights = [(weight, tf.identity(weight.value)) for weight in model.weights]
    with keras.StatelessScope(weights):
        _, results = tf.while_loop(has_more, next_group, (0, results), parallel_iterations=_AT_ONCE)
    return results


def _replace_rows(members: tf.Tensor, table: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
    """Return the table with `new` in the rows of the members, padded to the table's width."""
    rank = table.shape.rank
    if rank > 1:
        shortfall = tf.shape(table)[-1] - tf.shape(new)[-1]
        new = tf.pad(new, [[0, 0]] * (rank - 1) + [[0, shortfall]])
    return tf.tensor_scatter_nd_update(table, members[:, None], new)
