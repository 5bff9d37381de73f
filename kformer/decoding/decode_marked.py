"""Translating sentences that have spans: search with their phrases, and then place their tags."""

from collections.abc import Callable
from typing import NamedTuple

import keras
from keras import ops

from kformer.config import MAX_PIECES, PAD, DecodingConfig, Sampling
from kformer.decoding import logit_rules, tags
from kformer.decoding.beam_search import IMPOSSIBLE, Choice, length_penalty, take_all
from kformer.decoding.constraints import EXTRA_BEAM, MISSING, Phrases
from kformer.decoding.decode import attention_maps, chosen_rules, length_limit, search, within_positions
from kformer.decoding.mark_tables import Marks, best_place, count, places_of
from kformer.decoding.words import Words
from kformer.layers.base import Tensor
from kformer.layers.stacks import Context
from kformer.model import Transformer
from kformer.text.markers import PHRASES, TAGS
from kformer.text.tokenizer import Tokenizer


class Placed(NamedTuple):
    """`Decoded`, and where the marks go. One that found no place goes after the last token."""

    ids: Tensor  # [batch, n_best, target]
    score: Tensor  # [batch, n_best]
    at_limit: Tensor
    begin: Tensor  # [batch, n_best, marks]: the tokens that a mark replaces, which for a tag are none
    end: Tensor
    order: Tensor  # sorts the marks from left to right


def decode_marked(
    model: Transformer,
    tokenizer: Tokenizer,
    config: DecodingConfig,
    source: Tensor,
    *tables: Tensor,
    sampling: Sampling | None = None,
    n_best: Tensor = 1,
    fixed_shapes: bool = False,
) -> Placed:
    """`decode`, with the four tables of `Marks` before any draws."""
    marks, beam = Marks(*tables[:4]), config.beam_size + EXTRA_BEAM
    # The tables are padded to one width, which a flood of tags can make far more than any source needs.
    source = source[:, : MAX_PIECES + len(tokenizer.prefix) + 1 if fixed_shapes else ops.max(count(source > PAD))]
    steps = source.shape[1] + config.extra_length if fixed_shapes else None
    (source,), limit = within_positions(model, source), length_limit(model, tokenizer, config, source)
    cost = ops.sum(ops.where(marks.are(PHRASES), marks.cost, 0), axis=1)
    limit = ops.maximum(limit - cost, ops.minimum(limit, 1))  # a term counts as one token of its source
    marks = marks._replace(start=ops.where(marks.are(PHRASES + TAGS), marks.start, 0))

    phrases = Phrases(tokenizer, source, marks, chosen_rules(config, sampling, *tables[4:]))
    rules, choice = [logit_rules.ProperText(tokenizer, len(tokenizer))], Choice(phrases.choose, phrases.start(beam))
    context = model.encode(source)
    best = search(model, tokenizer, config, context, rules, limit, beam, n_best, steps, choice)
    ids, score, progress = keras.tree.map_structure(lambda x: x[:, :n_best], best)
    is_found, missing = score > IMPOSSIBLE / 2, phrases.missing(progress, phrases.length[:, None])
    score += MISSING * ops.cast(missing, "float32") / length_penalty(limit + 1, config.length_penalty)[:, None]
    ids, end = (ops.where(is_found[:, :, None], x, 0) for x in (ids, progress.end))

    rows = ops.repeat(places_of(limit), n_best)
    target, begin, end = (ops.reshape(x, (-1, ops.shape(x)[2])) for x in (ids, progress.begin, end))
    target = target if fixed_shapes else target[:, : ops.max(count(target > PAD)) + 1]
    (target,), marks = within_positions(model, target), take_all(marks, rows)

    def attention() -> Tensor:
        return _attention_to_words(model, tokenizer, take_all(source, rows), take_all(context, rows), target)

    places = _places(tokenizer, attention, target, marks, begin, end)
    places = tuple(ops.reshape(x, ops.shape(progress.end)) for x in places)
    return Placed(ids, score, count(ids > PAD) >= ops.maximum(limit, 1)[:, None], *places)


def _places(
    tokenizer: Tokenizer, attention: Callable[[], Tensor], target: Tensor, marks: Marks, begin: Tensor, end: Tensor
) -> tuple[Tensor, ...]:
    """`Placed`'s begin, end and order. The attention costs a pass through the decoder, which only tags need."""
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


def _attention_to_words(
    model: Transformer, tokenizer: Tokenizer, source: Tensor, context: Context, target: Tensor
) -> Tensor:
    """`[batch, target, source]`, summed over the heads of the later half of the blocks, which align best."""
    maps = attention_maps(model, context, target)
    weights = sum(ops.sum(ops.cast(x, "float32"), axis=1) for x in maps[len(maps) // 2 :])
    last_word, last_token = count(source > PAD)[:, None] - 2, count(target > PAD)[:, None] - 1
    is_word = (places_of(source) >= len(tokenizer.prefix)) & (places_of(source) <= last_word)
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
