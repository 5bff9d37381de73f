"""Putting tags into a translation, around the tokens that attended to what the tags enclosed.

Tags are inserted one by one, outer ones first. Each pair goes inside its parent and between the
tags that are already there, so the nesting is the source's whatever the attention says. For
`<i>red <b>dog</b></i>`, the line `ein roter Hund` becomes `ein <i> roter Hund </i>`, and `<b>` may
then take only the gaps that `<i>` owns.

A line is a row of *slots*, each with a token, a tag or nothing. A *gap* is the place before a slot.
"""

from typing import NamedTuple

from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import count, take_each
from kformer.protection.search.tables import Marks, best_place, places_of
from kformer.text.markers import CLOSE, OPEN, ORDERED, TAGS

_ENOUGH = 0.5  # a token belongs to a range of the source that has this share of its attention
_NOTHING = -1  # in an empty slot, and as the partner of a mark that has none
_TOP = -1  # the owner of a gap that no pair encloses
_TIE_BREAK = 1e-5  # among equal gaps, a single tag prefers the one with most tags before it
_OUT_OF_ORDER = 1e4  # what a gap loses for being on the wrong side of a placeholder
_GAIN_STEPS = 256  # gains are rounded to multiples of one over this


class Target(NamedTuple):
    """A batch of finished translations, which have no tags yet."""

    attention: Tensor  # [batch, target, source]; rows add up to 1, or to 0 for padding
    length: Tensor  # [batch]
    may_cut: Tensor  # [batch, target + 1]: whether a tag may stand before a token
    end: Tensor  # [batch, marks]: where each phrase ends, or 0


class _Line(NamedTuple):
    """The tokens of a translation, with the tags so far between them."""

    item: Tensor  # [batch, slots]: see `insert_tags`
    owner: Tensor  # [batch, slots]: the innermost pair around the gap before each slot
    partner: Tensor  # [batch, marks]: the closing tag of each opening one that has been placed
    floor: Tensor  # [batch, 1]: the first gap after every tag whose partner is in another sentence


class _Tag(NamedTuple):
    """The mark that is inserted next, in each sentence. Each field is `[batch, 1]`."""

    is_new: Tensor  # whether it is a tag, and was not inserted along with its opening tag
    is_pair: Tensor  # whether it opens a pair that closes in this sentence
    is_split: Tensor  # whether its partner is in another sentence; no other tag may pass such a one
    partner: Tensor  # its closing tag, if it is a pair
    parent: Tensor  # the opening tag of the innermost pair around it, or `_TOP`
    start: Tensor  # the token of the source that it stands before


def untagged(length: Tensor, tokens: Tensor, marks: Marks) -> Tensor:
    """Return the items of lines with no tags yet. `tokens` is the padded length of the target."""
    slot = ops.arange(tokens + ops.shape(marks.kind)[1] + 1, dtype="int32")
    return ops.where(slot < length[:, None], slot, _NOTHING)


def insert_tags(target: Target, marks: Marks) -> Tensor:
    """Return the item in each slot of the finished lines, `[batch, slots]`.

    A token's item is its index. A tag's is its mark's index plus the padded length of the target.
    If that length is 4, `ein <i> roter Hund </i>` is `[0, 4, 1, 2, 5, -1, -1]`.
    """
    tokens = ops.shape(target.attention)[1]
    mark_indices = places_of(marks.kind)
    depth_change = ops.cast(marks.are(OPEN), "int32") - ops.cast(marks.are(CLOSE), "int32")
    depth = ops.cumsum(depth_change, axis=1)  # [batch, marks]: the pairs that are open after each

    # A tag stays behind a placeholder that keeps its order. If that is missing, both are left out
    # here, and added at the end.
    is_missing = marks.are(ORDERED) & ops.equal(target.end, 0)
    missing_so_far = ops.cumsum(ops.cast(is_missing, "int32"), axis=1)
    is_tag = marks.are(TAGS) & ops.equal(missing_so_far, 0)
    last_tag = ops.max(ops.where(is_tag, mark_indices, -1))

    def insert(mark: Tensor, line: _Line) -> tuple[Tensor, _Line]:
        tag = _describe(mark, line, marks, mark_indices, is_tag, depth)
        begin, end = _choose_slots(mark, tag, line, target, marks, tokens)
        return mark + 1, _with_tag(mark, tag, line, begin, end, mark_indices, tokens)

    item = untagged(target.length, tokens, marks)
    line = _Line(
        item=item,
        owner=ops.full_like(item, _TOP),
        partner=ops.full_like(marks.kind, _NOTHING),
        floor=ops.zeros_like(target.length[:, None]),
    )
    first_mark = ops.convert_to_tensor(0, "int32")
    _, line = ops.while_loop(lambda mark, _: mark <= last_tag, insert, (first_mark, line))
    return line.item


def _describe(
    mark: Tensor, line: _Line, marks: Marks, mark_indices: Tensor, is_tag: Tensor, depth: Tensor
) -> _Tag:
    """Return how the mark with this index stands to the other tags of each sentence."""

    def own(table: Tensor) -> Tensor:  # [batch, marks] to [batch, 1]
        return ops.take(table, mark, axis=1)[:, None]

    # An opening tag's partner is the first later tag that leaves fewer pairs open.
    is_later_tag = is_tag & (mark_indices > mark)  # [batch, marks]
    closes = is_later_tag & (depth < own(depth)) & own(marks.are(OPEN))
    is_pair = ops.any(closes, axis=1, keepdims=True)
    is_inserted = ops.any(ops.equal(line.partner, mark), axis=1, keepdims=True)
    is_new = own(is_tag) & ~is_inserted
    encloses = line.partner > mark  # [batch, marks]
    return _Tag(
        is_new=is_new,
        is_pair=is_pair,
        is_split=is_new & ~is_pair & own(marks.are(OPEN + CLOSE)),
        partner=best_place(closes, True)[:, None],
        parent=ops.max(ops.where(encloses, mark_indices, _TOP), axis=1, keepdims=True),
        start=own(marks.start),
    )


def _choose_slots(
    mark: Tensor, tag: _Tag, line: _Line, target: Target, marks: Marks, tokens: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the slots for a tag and its partner, each `[batch, 1]`.

    What is not to be inserted gets a slot beyond the line.
    """
    gap_after_tag = ops.where(line.item >= tokens, places_of(line.item) + 1, 0)  # [batch, slots]
    after_all_tags = ops.max(gap_after_tag, axis=1, keepdims=True)
    floor = ops.where(tag.is_split, after_all_tags, line.floor)
    gaps = _Gaps(line._replace(floor=floor), target, tag.parent)

    earliest, latest = _between_placeholders(target, marks, mark)
    single_gap = gaps.for_single(tag.start, earliest, latest)
    source_end = take_each(marks.end, tag.partner)
    opening_gap, closing_gap = gaps.for_pair(tag.start, source_end, if_empty=single_gap)

    nowhere = ops.shape(line.item)[1]
    begin = ops.where(tag.is_pair, opening_gap, single_gap)
    begin = ops.where(tag.is_new, begin, nowhere)
    end = ops.where(tag.is_pair, closing_gap + 1, nowhere)  # the opening tag moves it on by one
    return begin, end


def _with_tag(
    mark: Tensor,
    tag: _Tag,
    line: _Line,
    begin: Tensor,
    end: Tensor,
    mark_indices: Tensor,
    tokens: Tensor,
) -> _Line:
    """Return the line with a tag in the slot `begin`, and its partner in the slot `end`."""
    item = _inserted(line.item, begin, tokens + mark)
    item = _inserted(item, end, tokens + tag.partner)

    owner = _inserted(line.owner, begin, tag.parent)
    owner = _inserted(owner, end, mark)
    slot = places_of(owner)
    is_enclosed = tag.is_pair & (slot > begin) & (slot < end)
    return _Line(
        item=item,
        owner=ops.where(is_enclosed, mark, owner),
        partner=ops.where(tag.is_pair & ops.equal(mark_indices, mark), tag.partner, line.partner),
        floor=ops.where(tag.is_split, begin + 1, line.floor),
    )


class _Gaps:
    """The gaps of a line in which a child of `parent` may go. Its tables are `[batch, slots]`."""

    def __init__(self, line: _Line, target: Target, parent: Tensor) -> None:
        self._attention = target.attention
        self._gap = places_of(line.item)
        is_tag = line.item >= ops.shape(target.attention)[1]
        is_filled = line.item >= 0
        is_token = is_filled & ~is_tag
        self._tokens_before = _count_before(is_token)
        self._tags_before = _count_before(is_tag)

        is_inside = ops.equal(line.owner, parent) & (self._gap >= line.floor)
        is_in_line = self._gap <= count(is_filled)[:, None]
        self._allowed = is_inside & is_in_line & take_each(target.may_cut, self._tokens_before)
        self._holds_token = is_inside & is_token

        # A single tag has the same owner on both sides.
        next_owner = _of_next_slot(line.owner)
        is_single = is_tag & is_inside & ops.equal(next_owner, parent)
        last_single = ops.max(ops.where(is_single, self._gap, -1), axis=1, keepdims=True)
        self._after_singles = self._gap > last_single

    def for_single(self, start: Tensor, earliest: Tensor, latest: Tensor) -> Tensor:
        """Return the gap that best divides the tokens as `start` divides the source, `[batch, 1]`.

        Single tags keep their order. If it can, the gap has from `earliest` to `latest` tokens
        before it.
        """
        gain = self._gain_before(ops.zeros_like(start), start)
        gain = gain + _TIE_BREAK * ops.cast(self._tags_before, "float32")
        is_in_order = (self._tokens_before >= earliest) & (self._tokens_before <= latest)
        gain = ops.where(is_in_order, gain, gain - _OUT_OF_ORDER)
        return best_place(gain, self._allowed & self._after_singles)[:, None]

    def for_pair(self, start: Tensor, end: Tensor, if_empty: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gaps around the tokens that translate a range of the source.

        Those are the token that attends most to the range, and as many beside it as add to the
        gain, with no tag among them. If four tokens gain -0.4, 0.3, 0.5 and -0.2, the five gaps
        have the sums 0, -0.4, -0.1, 0.4 and 0.2. The pair opens at the lowest sum before the third
        token and closes at the highest after it, so it encloses the second and the third.
        """
        gain = self._gain_before(start, end)  # [batch, slots]
        own_gain = _of_next_slot(gain) - gain
        anchor = best_place(own_gain, self._holds_token)[:, None]  # [batch, 1]
        no_tag_between = ops.equal(self._tags_before, take_each(self._tags_before, anchor))
        allowed = self._allowed & no_tag_between
        opening = best_place(-gain, allowed & (self._gap <= anchor))[:, None]
        closing = best_place(gain, allowed & (self._gap > anchor))[:, None]

        is_empty = (end <= start) | ~ops.any(self._holds_token, axis=1, keepdims=True)
        return ops.where(is_empty, if_empty, opening), ops.where(is_empty, if_empty, closing)

    def _gain_before(self, start: Tensor, end: Tensor) -> Tensor:
        """Return, for each gap, the sum of the gains of the tokens before it.

        A token's gain is the share of its attention that a range of the source has, less `_ENOUGH`.
        """
        column = places_of(self._attention)
        in_range = ops.cast((column >= start) & (column < end), "float32")  # [batch, source]
        gain = ops.sum(self._attention * (in_range[:, None] - _ENOUGH), axis=2)  # [batch, target]

        # Rounded, so that sums are exact, and no batch's rounding errors break a tie.
        gain = ops.round(gain * _GAIN_STEPS) / _GAIN_STEPS
        sums = ops.pad(ops.cumsum(gain, axis=1), [(0, 0), (1, 0)])  # [batch, target + 1]
        return take_each(sums, self._tokens_before)


def _between_placeholders(target: Target, marks: Marks, mark: Tensor) -> tuple[Tensor, Tensor]:
    """Return the first and the last token that a tag may stand before, each `[batch, 1]`.

    Between them, it has the same ordered placeholders behind it as in the source.
    """
    mark_indices = places_of(marks.kind)
    is_placed = marks.are(ORDERED) & (target.end > 0)  # [batch, marks]
    begin = target.end - (marks.end - marks.start)
    earlier_ends = ops.where(is_placed & (mark_indices < mark), target.end, 0)
    later_begins = ops.where(is_placed & (mark_indices > mark), begin, target.length[:, None])
    earliest = ops.max(earlier_ends, axis=1, keepdims=True)
    latest = ops.min(later_begins, axis=1, keepdims=True)
    return earliest, latest


def _count_before(mask: Tensor) -> Tensor:
    """Return, for each slot, how many of the slots before it are true."""
    ones = ops.cast(mask, "int32")
    return ops.cumsum(ones, axis=1) - ones


def _of_next_slot(table: Tensor) -> Tensor:
    """Return for each slot the value of the one after it. The last gets the first's."""
    return ops.concatenate([table[:, 1:], table[:, :1]], axis=1)


def _inserted(table: Tensor, at: Tensor, value: Tensor) -> Tensor:
    """Insert a value into each row at a slot. What follows moves on, and the last slot is lost."""
    slot = places_of(table)
    moved_on = ops.concatenate([table[:, -1:], table[:, :-1]], axis=1)
    value_and_rest = ops.where(ops.equal(slot, at), value, moved_on)
    return ops.where(slot < at, table, value_and_rest)
