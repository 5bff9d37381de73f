"""The steps for a sentence that has spans. Each takes its source, and the four tables of `Marks`.

The plain search comes first, since it mostly keeps the phrases by itself. Where `keeps_phrases`
finds that it has not, `search_with_phrases` translates again. Then `place_marks` says where the
phrases stand and where the tags go.
"""

from typing import NamedTuple

from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import count, take_all
from kformer.config import END, MAX_TOKENS, PAD
from kformer.decoding.beam_search import length_penalty
from kformer.decoding.decode import DecodingTask, Found
from kformer.protection.search import tags
from kformer.protection.search.constraints import MISSING, ConstrainedSearch
from kformer.protection.search.phrases import Follower
from kformer.protection.search.tables import Marks, Words, best_place, places_of
from kformer.text.markers import PHRASES, TAGS

_MARK_TABLES = len(Marks._fields)
_OUTWEIGHS_ATTENTION = 1e4


class Places(NamedTuple):
    """Where the marks go, each as `[batch, marks]`. One that found no place goes after the text."""

    begin: Tensor  # the tokens that a mark replaces, which for a tag are none
    end: Tensor
    order: Tensor  # sorts the marks from left to right


def keeps_phrases(task: DecodingTask, source: Tensor, *tables: Tensor) -> Tensor:
    """Return whether each translation, the last of the `tables`, has its phrases: `[batch]`."""
    source, marks = _trimmed(task, source, tables)
    target = _without_end(tables[_MARK_TABLES])
    _, is_allowed = Follower(task.tokenizer, source, marks).follow(target)
    return is_allowed & (count(target > PAD) <= _limit(task, source, marks))


def search_with_phrases(task: DecodingTask, source: Tensor, *tables: Tensor) -> Found:
    """Return the `n_best` translations that hold the phrases. Any draws come after the `tables`."""
    source, marks = _trimmed(task, source, tables)
    draws = tables[_MARK_TABLES] if task.sampling else None
    rules = task.rules(draws)
    search = ConstrainedSearch(task.tokenizer, source, marks, task.config, rules, task.n_best)
    limit = _limit(task, source, marks)
    found = Found(*(table[:, : task.n_best] for table in task.find(search, source, limit)))

    # What a translation lost for its missing phrases has ranked it, and is now given back.
    sentence = ops.repeat(places_of(limit), task.n_best)
    follower = Follower(task.tokenizer, *take_all((source, marks), sentence))
    progress, _ = follower.follow(ops.reshape(found.ids, (-1, ops.shape(found.ids)[2])))
    missing = ops.reshape(follower.phrases.missing(progress), ops.shape(found.score))
    penalty = length_penalty(limit + 1, task.config.length_penalty)[:, None]
    return found._replace(score=found.score + MISSING * ops.cast(missing, "float32") / penalty)


def place_marks(
    task: DecodingTask, source: Tensor, *tables: Tensor, has_tags: bool | None = None
) -> Places:
    """Return where the marks go in each translation, which is the last of the `tables`.

    Tags cost a pass through the model. Unless `has_tags` says whether there are any, the graph
    looks.
    """
    source, marks = _trimmed(task, source, tables)
    target = _without_end(tables[_MARK_TABLES])
    if not task.fixed_shapes:
        target = target[:, : ops.max(count(target > PAD)) + 1]
    target = task.within_positions(target)
    progress, _ = Follower(task.tokenizer, source, marks).follow(target)
    end = progress.end[:, 0]  # [batch, marks]; 0 for a mark that is no phrase, or is missing
    is_met = end > 0
    begin = ops.where(is_met, progress.begin[:, 0], 0)
    tokens = ops.shape(target)[1]

    def with_tags() -> Tensor:
        return _line_with_tags(task, source, target, marks, begin, end)

    def without_tags() -> Tensor:
        return tags.untagged(count(target > PAD), tokens, marks)

    # Each slot of a line holds a token's place, or `tokens` more than a tag's.
    if has_tags is None:
        line = ops.cond(ops.any(marks.are(TAGS)), with_tags, without_tags)  # [batch, slots]
    elif has_tags:
        line = with_tags()
    else:
        line = without_tags()
    own_item = ops.where(is_met, begin, tokens + places_of(end))  # [batch, marks]
    is_own_slot = ops.equal(line[:, None], own_item[:, :, None])  # [batch, marks, slots]
    after_the_line = ops.shape(line)[1] + places_of(end)
    order = ops.where(ops.any(is_own_slot, axis=2), best_place(is_own_slot, True), after_the_line)

    is_token = (line >= 0) & (line < tokens)
    tokens_before = count(is_token[:, None] & (places_of(line) < order[:, :, None]))
    return Places(tokens_before, ops.where(is_met, end, tokens_before), order)


def _line_with_tags(
    task: DecodingTask, source: Tensor, target: Tensor, marks: Marks, begin: Tensor, end: Tensor
) -> Tensor:
    """Return a translation's tokens with its tags between them, given where its phrases stand."""
    is_met = end > 0
    gap = ops.arange(ops.shape(target)[1] + 1, dtype="int32")[:, None]  # before each token
    in_phrase = (gap >= begin[:, None]) & (gap < end[:, None])  # [batch, target + 1, marks]
    at_an_edge = ops.equal(gap, begin[:, None]) | ops.equal(gap, end[:, None])

    # A tag may stand at the start, at a phrase's edge, or between two words outside any phrase.
    before = ops.pad(target, [(0, 0), (1, 0)])
    after = ops.pad(target, [(0, 0), (0, 1)])
    is_inside = Words.of(task.tokenizer).joined(before, after) | ops.any(in_phrase, axis=2)
    may_cut = ops.equal(gap[:, 0], 0) | ops.any(is_met[:, None] & at_an_edge, axis=2) | ~is_inside

    attention = _attention_to_words(task, task.within_positions(source), target)
    alignment = _alignment(attention, marks, is_met, in_phrase[:, :-1])
    return tags.insert_tags(tags.Target(alignment, count(target > PAD), may_cut, end), marks)


def _trimmed(
    task: DecodingTask, source: Tensor, tables: tuple[Tensor, ...]
) -> tuple[Tensor, Marks]:
    """Return the source without needless padding, and its marks.

    All tables are padded to one width, which a flood of tags can make far more than a source needs.
    """
    marks = Marks(*tables[:_MARK_TABLES])
    if task.fixed_shapes:
        width = MAX_TOKENS + len(task.tokenizer.prefix) + 1
    else:
        width = ops.max(count(source > PAD))
    start = ops.where(marks.are(PHRASES + TAGS), marks.start, 0)
    return source[:, :width], marks._replace(start=start)


def _without_end(target: Tensor) -> Tensor:
    return ops.where(ops.equal(target, END), PAD, target)


def _limit(task: DecodingTask, source: Tensor, marks: Marks) -> Tensor:
    """Return each translation's length limit. A glossary's term counts as one source token."""
    limit = task.limit(source)
    cost = ops.sum(ops.where(marks.are(PHRASES), marks.cost, 0), axis=1)
    return ops.maximum(limit - cost, ops.minimum(limit, 1))


def _attention_to_words(task: DecodingTask, source: Tensor, target: Tensor) -> Tensor:
    """Return how much each token attended to each word of the source, `[batch, target, source]`.

    It is the sum over the heads of the later half of the blocks, which align best.
    """
    maps = task.attention_maps(task.model.encode(source), target)
    later = maps[len(maps) // 2 :]
    weights = sum(ops.sum(ops.cast(of_block, "float32"), axis=1) for of_block in later)

    last_word = count(source > PAD)[:, None] - 2  # before END
    last_token = count(target > PAD)[:, None] - 1
    is_word = (places_of(source) >= len(task.tokenizer.prefix)) & (places_of(source) <= last_word)

    # A full stop attends to no word in particular, so it is matched with the source's.
    is_last_token = ops.equal(places_of(target), last_token)[:, :, None]
    is_last_word = ops.equal(places_of(source), last_word)[:, None]
    is_same = ops.equal(target[:, :, None], source[:, None])
    weights = ops.where(is_last_token & is_last_word & is_same, _OUTWEIGHS_ATTENTION, weights)
    return ops.where(is_word[:, None] & (target > PAD)[:, :, None], weights, 0.0)


def _alignment(weights: Tensor, marks: Marks, is_met: Tensor, in_phrase: Tensor) -> Tensor:
    """Return which words of the source each token translates, as shares that add up to 1.

    A phrase needs no attention for that: it stands for its own range of the source.
    """
    column = places_of(weights)
    in_range = (column >= marks.start[:, :, None]) & (column < marks.end[:, :, None])
    ranges = is_met[:, :, None] & in_range  # [batch, marks, source]
    of_phrases = ops.cast(in_phrase, "float32") @ ops.cast(ranges, "float32")
    weights = ops.where(ops.any(ranges, axis=1, keepdims=True), 0.0, weights)
    weights = ops.where(ops.any(in_phrase, axis=2, keepdims=True), of_phrases, weights)
    return weights / ops.maximum(ops.sum(weights, axis=2, keepdims=True), 1e-20)
