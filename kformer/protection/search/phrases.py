"""Following a translation token by token, to see where it has each of its sentence's phrases.

A phrase is a range of the source's own tokens: a placeholder, a number, or a glossary's term in place of the words
that it translates.
"""

from typing import NamedTuple

from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import count, take_each, take_rows
from kformer.config import PAD
from kformer.protection.search.tables import OTHER, Amounts, Marks, Words, best_place, places_of
from kformer.text.markers import ORDERED, PHRASES, TERM
from kformer.text.tokenizer import Tokenizer


class Progress(NamedTuple):
    """The first three are `[batch, beam, marks]`."""

    matched: Tensor  # how many of a phrase's first tokens the hypothesis ends with
    begin: Tensor  # where the phrase stands in the hypothesis
    end: Tensor  # or 0, if it is not there yet
    number: (
        Tensor  # [batch, beam, 2]: the number that the hypothesis ends with, and where that begins
    )


class Phrases(NamedTuple):
    source: Tensor  # [batch, source]
    start: Tensor  # [batch, 1, marks]
    length: Tensor  # 0 for a mark that is no phrase
    turn: Tensor  # the place among the phrases that keep their order, or -1
    is_span: Tensor  # a term may come more than once
    number: Tensor  # see `Amounts`

    def missing(self, progress: Progress) -> Tensor:
        """The tokens of the phrases that each hypothesis lacks, `[batch, beam]`."""
        return ops.sum(ops.where(progress.end > 0, 0, self.length), axis=-1)

    def wanted(self, progress: Progress) -> Tensor:
        """Those that are missing, and whose turn it is: `[batch, beam, marks]`."""
        in_turn = self.turn <= count((self.turn >= 0) & (progress.end > 0))[:, :, None]
        return (self.length > 0) & ops.equal(progress.end, 0) & in_turn

    def next_tokens(self, progress: Progress) -> Tensor:
        return take_each(self.source, self.start + progress.matched)


class Follower:
    def __init__(self, tokenizer: Tokenizer, source: Tensor, marks: Marks) -> None:
        self.words, self._amounts = Words.of(tokenizer), Amounts(tokenizer)
        length = ops.where(marks.are(PHRASES), ops.maximum(marks.end - marks.start, 0), 0)
        ordered = marks.are(ORDERED) & (length > 0)
        turn = ops.where(ordered, ops.cumsum(ops.cast(ordered, "int32"), axis=1) - 1, -1)
        is_span = marks.are(PHRASES) & ~marks.are(TERM)
        tables = (marks.start, length, turn, is_span, self._amounts.of_marks(source, marks))
        self.phrases = Phrases(source, *(table[:, None] for table in tables))

    def start(self, beam: int) -> Progress:
        nothing = ops.zeros_like(self.phrases.length) + ops.zeros((beam, 1), "int32")
        return Progress(nothing, nothing, nothing, ops.tile(nothing[:, :, :1], (1, 1, 2)))

    def follow(self, target: Tensor) -> tuple[Progress, Tensor]:
        """At the end of each padded `target`: its progress, and whether the constrained search would allow it."""

        def step(time: Tensor, last: Tensor, progress: Progress, is_spoilt: Tensor) -> tuple:
            token, open_class = (
                take_rows(target, time, axis=1)[:, None],
                self.open_class(progress, last, time),
            )
            is_glued = (open_class > OTHER) & ops.equal(
                open_class, take_rows(self.words.first, token)
            )
            after, _, is_repeat = self.advance(
                self.phrases, progress, last, token[:, :, None], time
            )
            return (
                time + 1,
                token,
                Progress(*(x[:, :, 0] for x in after)),
                is_spoilt | is_glued | is_repeat[:, :, 0],
            )

        last, steps = 0 * target[:, 0, None], ops.max(count(target > PAD))
        state = (ops.convert_to_tensor(0, "int32"), last, self.start(1), last > 0)
        *_, progress, is_spoilt = ops.while_loop(lambda time, *_: time < steps, step, state)
        return progress, (ops.equal(self.phrases.missing(progress), 0) & ~is_spoilt)[:, 0]

    def open_class(self, progress: Progress, last: Tensor, time: Tensor) -> Tensor:
        """If a phrase has just ended with a letter or a digit, that class: another would be glued to it."""
        has_just_ended = ops.any(ops.equal(progress.end, ops.maximum(time, 1)), axis=2)
        return ops.where(has_just_ended, take_rows(self.words.last, last), OTHER)

    def advance(
        self, own: Phrases, before: Progress, last: Tensor, tokens: Tensor, time: Tensor
    ) -> tuple[Progress, Tensor, Tensor]:
        """After each of `tokens`: the progress, the phrases' tokens that are done, and whether a span is one too many.

        For the phrase `▁48 17`, the token `▁48` makes `matched` 1. Then `17` completes it, which sets `end`, and any
        other token puts `matched` back to 0.
        """
        words, wanted = self.words, own.wanted(before)
        cores = (
            take_rows(words.core, ids)
            for ids in (own.next_tokens(before), take_each(own.source, own.start))
        )
        tables = (
            x[:, :, None]
            for x in (own.length, own.is_span, own.number, wanted, *before[:3], *cores)
        )
        length, is_span, number, wanted, matched, begin, end, next_core, first_core = (
            tables  # with an axis of offers
        )
        core = take_rows(words.core, tokens)[..., None]
        may_begin = ~words.joined(last[:, :, None], tokens)[..., None]
        begins = ops.cast(may_begin & ops.equal(core, first_core) & (length > 0), "int32")
        matched = ops.where((matched > 0) & ops.equal(core, next_core), matched + 1, begins)
        is_whole = ops.equal(matched, length) & (length > 0)

        value, since, grew = (
            x[..., None] for x in self._amounts.after(before.number, tokens, time)
        )
        is_rewritten = (
            grew & ops.equal(value, number) & (since >= ops.max(end, axis=3, keepdims=True))
        )
        size = ops.where(is_whole, length, time + 1 - since)

        # The longest phrase that ends here takes its tokens, also from a shorter one that ended among them.
        wins = (is_whole | is_rewritten) & wanted
        taken = ops.max(ops.where(wins, size, 0), axis=3, keepdims=True)
        wins = wins & ops.equal(places_of(length), best_place(size, wins)[..., None])
        begin = ops.where(wins, time + 1 - taken, begin)
        end = ops.where(wins, time + 1, ops.where(end > time + 1 - taken, 0, end))
        matched = ops.where(is_whole | (matched < taken) | ((taken > 0) & ~wanted), 0, matched)
        under_way = ops.max(ops.where(wanted, matched, 0), axis=3)
        is_repeat = ops.any(is_whole & is_span, axis=3) & ops.equal(taken[..., 0] + under_way, 0)
        progress = Progress(matched, begin, end, ops.concatenate([value, since], axis=3))
        return progress, ops.sum(ops.where(end > 0, length, 0), axis=3) + under_way, is_repeat
