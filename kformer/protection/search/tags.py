"""Putting tags into a finished translation, around the tokens that attended to what they enclosed in the source.

Tags are inserted one by one, outer ones first. Each pair goes inside its parent and between the tags that are already
there, so the nesting is the source's whatever the attention says. For `<i>red <b>dog</b></i>`, the line
`ein roter Hund` becomes `ein <i> roter Hund </i>`, and `<b>` may then take only the gaps that `<i>` owns.
"""

from typing import NamedTuple

from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import count, take_each
from kformer.protection.search.tables import Marks, best_place, places_of
from kformer.text.markers import CLOSE, OPEN, ORDERED, TAGS

_ENOUGH = 0.5  # a token belongs to a range of the source that has this share of its attention
_NOTHING, _TOP = -1, -1


class Target(NamedTuple):
    attention: Tensor  # [batch, target, source]; rows add up to 1, or to 0 for padding
    length: Tensor  # [batch]
    may_cut: Tensor  # [batch, target + 1]: whether a tag may stand before a token
    end: Tensor  # [batch, marks]: where each phrase ends, or 0


class _Line(NamedTuple):
    """The tokens of a translation, with the tags so far between them."""

    item: Tensor  # [batch, slots]: a token's place, or `target` more than a mark's
    owner: Tensor  # [batch, slots]: the innermost pair around the gap before each slot
    partner: Tensor  # [batch, marks]: the closing tag of each opening one that has been placed
    floor: Tensor  # [batch, 1]: the first gap after every tag whose partner is in another sentence


def untagged(length: Tensor, tokens: Tensor, marks: Marks) -> Tensor:
    """The `item` of a line with no tags yet."""
    slot = ops.arange(tokens + ops.shape(marks.kind)[1] + 1, dtype="int32")
    return ops.where(slot < length[:, None], slot, _NOTHING)


def insert_tags(target: Target, marks: Marks) -> Tensor:
    """The `item` of the finished line."""
    tokens, index, is_tag = ops.shape(target.attention)[1], places_of(marks.kind), marks.are(TAGS)
    depth = ops.cumsum(
        ops.cast(marks.are(OPEN), "int32") - ops.cast(marks.are(CLOSE), "int32"), axis=1
    )
    # A tag stays behind a placeholder that keeps its order. If that is missing, both are added at the end.
    is_tag = is_tag & ops.equal(
        ops.cumsum(ops.cast(marks.are(ORDERED) & ops.equal(target.end, 0), "int32"), axis=1), 0
    )

    def insert(k: Tensor, line: _Line) -> tuple[Tensor, _Line]:
        def own(x: Tensor) -> Tensor:
            return ops.take(x, k, axis=1)[:, None]

        closes = is_tag & (index > k) & (depth < own(depth)) & own(marks.are(OPEN))
        is_pair, partner = ops.any(closes, axis=1, keepdims=True), best_place(closes, True)[:, None]
        is_new = own(is_tag) & ~ops.any(ops.equal(line.partner, k), axis=1, keepdims=True)
        parent = ops.max(ops.where(line.partner > k, index, _TOP), axis=1, keepdims=True)
        is_split = (
            is_new & ~is_pair & own(marks.are(OPEN + CLOSE))
        )  # no other tag may pass such a one
        after_tags = ops.max(
            ops.where(line.item >= tokens, places_of(line.item) + 1, 0), axis=1, keepdims=True
        )
        gaps = _Gaps(
            line._replace(floor=ops.where(is_split, after_tags, line.floor)), target, parent
        )
        point = gaps.point(own(marks.start), *_between_placeholders(target, marks, k))
        begin, end = gaps.around(own(marks.start), take_each(marks.end, partner), point)
        nowhere = ops.shape(line.item)[1]
        begin, end = (
            ops.where(is_new, ops.where(is_pair, begin, point), nowhere),
            ops.where(is_pair, end + 1, nowhere),
        )
        item = _inserted(_inserted(line.item, begin, tokens + k), end, tokens + partner)
        owner = _inserted(_inserted(line.owner, begin, parent), end, k)
        owner = ops.where(is_pair & (places_of(owner) > begin) & (places_of(owner) < end), k, owner)
        partners = ops.where(is_pair & ops.equal(index, k), partner, line.partner)
        return k + 1, _Line(item, owner, partners, ops.where(is_split, begin + 1, line.floor))

    item, last = untagged(target.length, tokens, marks), ops.max(ops.where(is_tag, index, -1))
    line = _Line(
        item,
        ops.full_like(item, _TOP),
        ops.full_like(marks.kind, _NOTHING),
        0 * target.length[:, None],
    )
    return ops.while_loop(
        lambda k, _: k <= last, insert, (ops.convert_to_tensor(0, "int32"), line)
    )[1].item


class _Gaps:
    """The places before each slot of a line, where a child of `parent` may go."""

    def __init__(self, line: _Line, target: Target, parent: Tensor) -> None:
        tokens, self._attention = ops.shape(target.attention)[1], target.attention
        self._gap, is_tag = places_of(line.item), line.item >= tokens
        is_token, is_inside = (
            (line.item >= 0) & ~is_tag,
            ops.equal(line.owner, parent) & (self._gap >= line.floor),
        )
        self._token, self._run = (
            _before(is_token),
            _before(is_tag),
        )  # a run is a stretch with no tag in it
        is_in_line = self._gap <= count(line.item >= 0)[:, None]
        self._allowed = is_inside & is_in_line & take_each(target.may_cut, self._token)
        self._holds_token = is_inside & is_token
        is_single = (
            is_tag & is_inside & ops.equal(ops.roll(line.owner, -1, axis=1), parent)
        )  # the same owner on both sides
        self._after_singles = self._gap > ops.max(
            ops.where(is_single, self._gap, -1), axis=1, keepdims=True
        )

    def point(self, start: Tensor, earliest: Tensor, latest: Tensor) -> Tensor:
        """The gap that best divides the tokens as `start` divides the source. Single tags keep their order."""
        gain = self._gain_before(0 * start, start, 0.5) + 1e-5 * ops.cast(self._run, "float32")
        gain = ops.where((self._token >= earliest) & (self._token <= latest), gain, gain - 1e4)
        return best_place(gain, self._allowed & self._after_singles)[:, None]

    def around(self, start: Tensor, end: Tensor, point: Tensor) -> tuple[Tensor, Tensor]:
        """The token that attends most to a range of the source, and as many beside it as add to that."""
        gain = self._gain_before(start, end, _ENOUGH)
        anchor = best_place(ops.roll(gain, -1, axis=1) - gain, self._holds_token)[:, None]
        allowed = self._allowed & ops.equal(self._run, take_each(self._run, anchor))
        edges = (
            best_place(-gain, allowed & (self._gap <= anchor)),
            best_place(gain, allowed & (self._gap > anchor)),
        )
        is_empty = (end <= start) | ~ops.any(self._holds_token, axis=1, keepdims=True)
        return ops.where(is_empty, point, edges[0][:, None]), ops.where(
            is_empty, point, edges[1][:, None]
        )

    def _gain_before(self, start: Tensor, end: Tensor, enough: float) -> Tensor:
        """For each gap, by how much the tokens before it attend to a range of the source more than `enough`."""
        column = places_of(self._attention)
        in_range = ops.cast((column >= start) & (column < end), "float32")
        gain = ops.sum(self._attention * (in_range[:, None] - enough), axis=2)
        gain = (
            ops.round(gain * 256) / 256
        )  # so that sums are exact, and no batch's rounding errors break a tie
        return take_each(ops.pad(ops.cumsum(gain, axis=1), [(0, 0), (1, 0)]), self._token)


def _between_placeholders(target: Target, marks: Marks, k: Tensor) -> tuple[Tensor, Tensor]:
    """The first and last token before which tag `k` has the same plain placeholders behind it as in the source."""
    index, is_met = places_of(marks.kind), marks.are(ORDERED) & (target.end > 0)
    earliest = ops.max(ops.where(is_met & (index < k), target.end, 0), axis=1, keepdims=True)
    begin = ops.where(
        is_met & (index > k), target.end - (marks.end - marks.start), target.length[:, None]
    )
    return earliest, ops.min(begin, axis=1, keepdims=True)


def _before(x: Tensor) -> Tensor:
    return ops.cumsum(ops.cast(x, "int32"), axis=1) - ops.cast(x, "int32")


def _inserted(table: Tensor, at: Tensor, value: Tensor) -> Tensor:
    slot = places_of(table)
    return ops.where(
        slot < at, table, ops.where(ops.equal(slot, at), value, ops.roll(table, 1, axis=1))
    )
