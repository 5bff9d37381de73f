"""Translating sentences that have spans: search with their phrases, and then place their tags."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from kformer.backend import Tensor
from kformer.backend.kernels import count, take_all
from kformer.config import MAX_TOKENS, PAD
from kformer.decoding.beam_search import Found
from kformer.decoding.decode import DecodingTask
from kformer.layers.stacks import Context
from kformer.protection.search import tags
from kformer.protection.search.constraints import ConstrainedSearch
from kformer.protection.search.tables import Marks, Words, best_place, places_of
from kformer.text.markers import PHRASES, TAGS
from kformer.text.tokenizer import Tokenizer


class Places(NamedTuple):
    """Where the marks go, each as `[batch, n_best, marks]`. One that found no place goes after the last token."""

    begin: Tensor  # the tokens that a mark replaces, which for a tag are none
    end: Tensor
    order: Tensor  # sorts the marks from left to right


def translate_marked(task: DecodingTask, source: Tensor, *tables: Tensor) -> Found:
    """`task.translate`, with the four tables of `Marks` before any draws. The result's `extra` is its `Places`."""
    marks, tokenizer, (draws,) = Marks(*tables[:4]), task.tokenizer, tables[4:] or [None]
    # The tables are padded to one width, which a flood of tags can make far more than any source needs.
    source = source[:, : MAX_TOKENS + len(tokenizer.prefix) + 1 if task.fixed_shapes else ops.max(count(source > PAD))]
    limit, cost = task.limit(source), ops.sum(ops.where(marks.are(PHRASES), marks.cost, 0), axis=1)
    limit = ops.maximum(limit - cost, ops.minimum(limit, 1))  # a term counts as one token of its source
    marks = marks._replace(start=ops.where(marks.are(PHRASES + TAGS), marks.start, 0))
    search = task.new_search(functools.partial(ConstrainedSearch, tokenizer, source, marks), source, draws)
    context = task.model.encode(source := task.within_positions(source))
    found = task.run(search, context, limit)

    rows = ops.repeat(places_of(limit), task.n_best)
    target, begin, end = (
        ops.reshape(x, (-1, ops.shape(x)[2])) for x in (found.ids, found.extra.begin, found.extra.end)
    )
    target = task.within_positions(target if task.fixed_shapes else target[:, : ops.max(count(target > PAD)) + 1])

    def attention() -> Tensor:
        return _attention_to_words(task, take_all(source, rows), take_all(context, rows), target)

    places = _places(tokenizer, attention, target, take_all(marks, rows), begin, end)
    return found._replace(extra=Places(*(ops.reshape(x, ops.shape(found.extra.end)) for x in places)))


def _places(
    tokenizer: Tokenizer, attention: Callable[[], Tensor], target: Tensor, marks: Marks, begin: Tensor, end: Tensor
) -> tuple[Tensor, ...]:
    """The attention costs a pass through the decoder, which only tags need."""
    length, tokens, is_met = count(target > PAD), ops.shape(target)[1], end > 0
    begin = ops.where(is_met, begin, 0)

    def with_tags() -> Tensor:
        token, before = ops.arange(tokens + 1, dtype="int32")[:, None], ops.pad(target, [(0, 0), (1, 0)])
        in_phrase = (token >= begin[:, None]) & (token < end[:, None])  # [batch, target + 1, marks]
        is_joined = Words.of(tokenizer).joined(before, ops.pad(target, [(0, 0), (0, 1)]))
        may_cut = ops.any(is_met[:, None] & (ops.equal(token, begin[:, None]) | ops.equal(token, end[:, None])), 2)
        may_cut |= ops.equal(token[:, 0], 0) | ~(is_joined | ops.any(in_phrase, axis=2))
        alignment = _alignment(attention(), marks, is_met, in_phrase[:, :-1])
        return tags.insert_tags(tags.Target(alignment, length, may_cut, end), marks)

    item = ops.cond(ops.any(marks.are(TAGS)), with_tags, lambda: tags.untagged(length, tokens, marks))
    is_mine = ops.equal(item[:, None], ops.where(is_met, begin, tokens + places_of(end))[:, :, None])
    order = ops.where(ops.any(is_mine, axis=2), best_place(is_mine, True), ops.shape(item)[1] + places_of(end))
    begin = count(((item >= 0) & (item < tokens))[:, None] & (places_of(item) < order[:, :, None]))
    return begin, ops.where(is_met, end, begin), order


def _attention_to_words(task: DecodingTask, source: Tensor, context: Context, target: Tensor) -> Tensor:
    """`[batch, target, source]`, summed over the heads of the later half of the blocks, which align best."""
    maps = task.attention_maps(context, target)
    weights = sum(ops.sum(ops.cast(x, "float32"), axis=1) for x in maps[len(maps) // 2 :])
    last_word, last_token = count(source > PAD)[:, None] - 2, count(target > PAD)[:, None] - 1
    is_word = (places_of(source) >= len(task.tokenizer.prefix)) & (places_of(source) <= last_word)
    # A full stop attends to no word in particular, so it is matched with the source's.
    are_last = ops.equal(places_of(target), last_token)[:, :, None] & ops.equal(places_of(source), last_word)[:, None]
    weights = ops.where(are_last & ops.equal(target[:, :, None], source[:, None]), 1e4, weights)
    return ops.where(is_word[:, None] & (target > PAD)[:, :, None], weights, 0.0)


def _alignment(weights: Tensor, marks: Marks, is_met: Tensor, in_phrase: Tensor) -> Tensor:
    """Which words of the source each token translates. A phrase needs no guess: it stands for its own range."""
    column = places_of(weights)
    ranges = is_met[:, :, None] & (column >= marks.start[:, :, None]) & (column < marks.end[:, :, None])
    of_phrases = ops.cast(in_phrase, "float32") @ ops.cast(ranges, "float32")
    weights = ops.where(ops.any(ranges, axis=1, keepdims=True), 0.0, weights)
    weights = ops.where(ops.any(in_phrase, axis=2, keepdims=True), of_phrases, weights)
    return weights / ops.maximum(ops.sum(weights, axis=2, keepdims=True), 1e-20)
