"""The steps for a sentence that has spans. Each takes its source, and the four tables of its `Marks`.

The plain search comes first, since it mostly keeps the phrases by itself. Where `keeps_phrases` finds that it has not,
`search_with_phrases` translates again. Then `place_marks` says where the phrases stand and where the tags go.
"""

import functools
from typing import NamedTuple

from keras import ops

from kformer.backend import Tensor
from kformer.backend.kernels import count, take_all
from kformer.config import END, MAX_TOKENS, PAD
from kformer.decoding.beam_search import Found, length_penalty
from kformer.decoding.decode import DecodingTask
from kformer.protection.search import tags
from kformer.protection.search.constraints import MISSING, ConstrainedSearch
from kformer.protection.search.phrases import Follower
from kformer.protection.search.tables import Marks, Words, best_place, places_of
from kformer.text.markers import PHRASES, TAGS


class Places(NamedTuple):
    """Where the marks go, each as `[batch, marks]`. One that found no place goes after the last token."""

    begin: Tensor  # the tokens that a mark replaces, which for a tag are none
    end: Tensor
    order: Tensor  # sorts the marks from left to right


def keeps_phrases(task: DecodingTask, source: Tensor, *tables: Tensor) -> Tensor:
    """Whether each translation, the last of the `tables`, has every phrase as it should: `[batch]`."""
    (source, marks), target = _trimmed(task, source, tables), _without_end(tables[4])
    _, is_allowed = Follower(task.tokenizer, source, marks).follow(target)
    return is_allowed & (count(target > PAD) <= _limit(task, source, marks))


def search_with_phrases(task: DecodingTask, source: Tensor, *tables: Tensor) -> Found:
    """As `task.translate`, whose draws come last, but only the `n_best`."""
    (source, marks), (draws,) = _trimmed(task, source, tables), tables[4:] or [None]
    search = task.new_search(
        functools.partial(ConstrainedSearch, task.tokenizer, source, marks), source, draws
    )
    limit = _limit(task, source, marks)
    found = task.run(search, task.model.encode(task.within_positions(source)), limit)
    ids, score, at_limit, unknown = (x[:, : task.n_best] for x in found)

    # What a translation lost for its missing phrases has ranked it, and is given back.
    follower = Follower(
        task.tokenizer, *take_all((source, marks), ops.repeat(places_of(limit), task.n_best))
    )
    missing = follower.phrases.missing(
        follower.follow(ops.reshape(ids, (-1, ops.shape(ids)[2])))[0]
    )
    lost = MISSING * ops.cast(ops.reshape(missing, ops.shape(score)), "float32")
    score += lost / length_penalty(limit + 1, task.config.length_penalty)[:, None]
    return Found(ids, score, at_limit, unknown)


def place_marks(
    task: DecodingTask, source: Tensor, *tables: Tensor, may_have_tags: bool = True
) -> Places:
    """In each translation, the last of the `tables`. Tags cost a pass through the model, and its compilation."""
    (source, marks), target = _trimmed(task, source, tables), _without_end(tables[4])
    target = task.within_positions(
        target if task.fixed_shapes else target[:, : ops.max(count(target > PAD)) + 1]
    )
    progress, _ = Follower(task.tokenizer, source, marks).follow(target)
    length, tokens, end = count(target > PAD), ops.shape(target)[1], progress.end[:, 0]
    begin = ops.where(is_met := end > 0, progress.begin[:, 0], 0)

    def with_tags() -> Tensor:
        token, before = (
            ops.arange(tokens + 1, dtype="int32")[:, None],
            ops.pad(target, [(0, 0), (1, 0)]),
        )
        in_phrase = (token >= begin[:, None]) & (token < end[:, None])  # [batch, target + 1, marks]
        is_joined = Words.of(task.tokenizer).joined(before, ops.pad(target, [(0, 0), (0, 1)]))
        may_cut = ops.any(
            is_met[:, None] & (ops.equal(token, begin[:, None]) | ops.equal(token, end[:, None])), 2
        )
        may_cut |= ops.equal(token[:, 0], 0) | ~(is_joined | ops.any(in_phrase, axis=2))
        attention = _attention_to_words(task, task.within_positions(source), target)
        alignment = _alignment(attention, marks, is_met, in_phrase[:, :-1])
        return tags.insert_tags(tags.Target(alignment, length, may_cut, end), marks)

    without = functools.partial(tags.untagged, length, tokens, marks)
    item = ops.cond(ops.any(marks.are(TAGS)), with_tags, without) if may_have_tags else without()
    is_mine = ops.equal(
        item[:, None], ops.where(is_met, begin, tokens + places_of(end))[:, :, None]
    )
    order = ops.where(
        ops.any(is_mine, axis=2), best_place(is_mine, True), ops.shape(item)[1] + places_of(end)
    )
    begin = count(((item >= 0) & (item < tokens))[:, None] & (places_of(item) < order[:, :, None]))
    return Places(begin, ops.where(is_met, end, begin), order)


def _trimmed(
    task: DecodingTask, source: Tensor, tables: tuple[Tensor, ...]
) -> tuple[Tensor, Marks]:
    """The tables are padded to one width, which a flood of tags can make far more than any source needs."""
    marks = Marks(*tables[:4])
    width = (
        MAX_TOKENS + len(task.tokenizer.prefix) + 1
        if task.fixed_shapes
        else ops.max(count(source > PAD))
    )
    return source[:, :width], marks._replace(
        start=ops.where(marks.are(PHRASES + TAGS), marks.start, 0)
    )


def _without_end(target: Tensor) -> Tensor:
    return ops.where(ops.equal(target, END), PAD, target)


def _limit(task: DecodingTask, source: Tensor, marks: Marks) -> Tensor:
    """A term counts as one token of its source."""
    limit, cost = task.limit(source), ops.sum(ops.where(marks.are(PHRASES), marks.cost, 0), axis=1)
    return ops.maximum(limit - cost, ops.minimum(limit, 1))


def _attention_to_words(task: DecodingTask, source: Tensor, target: Tensor) -> Tensor:
    """`[batch, target, source]`, summed over the heads of the later half of the blocks, which align best."""
    maps = task.attention_maps(task.model.encode(source), target)
    weights = sum(ops.sum(ops.cast(x, "float32"), axis=1) for x in maps[len(maps) // 2 :])
    last_word, last_token = count(source > PAD)[:, None] - 2, count(target > PAD)[:, None] - 1
    is_word = (places_of(source) >= len(task.tokenizer.prefix)) & (places_of(source) <= last_word)
    # A full stop attends to no word in particular, so it is matched with the source's.
    are_last = (
        ops.equal(places_of(target), last_token)[:, :, None]
        & ops.equal(places_of(source), last_word)[:, None]
    )
    weights = ops.where(are_last & ops.equal(target[:, :, None], source[:, None]), 1e4, weights)
    return ops.where(is_word[:, None] & (target > PAD)[:, :, None], weights, 0.0)


def _alignment(weights: Tensor, marks: Marks, is_met: Tensor, in_phrase: Tensor) -> Tensor:
    """Which words of the source each token translates. A phrase needs no guess: it stands for its own range."""
    column = places_of(weights)
    ranges = (
        is_met[:, :, None] & (column >= marks.start[:, :, None]) & (column < marks.end[:, :, None])
    )
    of_phrases = ops.cast(in_phrase, "float32") @ ops.cast(ranges, "float32")
    weights = ops.where(ops.any(ranges, axis=1, keepdims=True), 0.0, weights)
    weights = ops.where(ops.any(in_phrase, axis=2, keepdims=True), of_phrases, weights)
    return weights / ops.maximum(ops.sum(weights, axis=2, keepdims=True), 1e-20)
