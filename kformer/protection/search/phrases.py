"""Following a translation token by token, to see where it has each of its sentence's phrases.

A phrase is a range of the source's own tokens: a placeholder, a number, or a glossary's term in
place of the words that it translates. An *offer* is a token that a hypothesis might take next.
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
    """How far each hypothesis is with each phrase. The first three are `[batch, beam, marks]`."""

    matched: Tensor  # how many of a phrase's first tokens the hypothesis ends with
    begin: Tensor  # where the phrase begins in the hypothesis
    end: Tensor  # where it ends, or 0 if it is not there yet
    number: Tensor  # [batch, beam, 2]: the number that the hypothesis ends with, and its begin


class Phrases(NamedTuple):
    """The phrases of a batch of sentences. All fields but the first are `[batch, 1, marks]`."""

    source: Tensor  # [batch, source]
    start: Tensor  # its first token in the source
    length: Tensor  # 0 for a mark that is no phrase
    turn: Tensor  # the place among the phrases that keep their order, or -1
    is_span: Tensor  # false for a term, which may come more than once
    number: Tensor  # see `Amounts`

    def missing(self, progress: Progress) -> Tensor:
        """Count the tokens of the phrases that each hypothesis lacks, `[batch, beam]`."""
        return ops.sum(ops.where(progress.end > 0, 0, self.length), axis=-1)

    def wanted(self, progress: Progress) -> Tensor:
        """Return whether each phrase is missing and may come next, `[batch, beam, marks]`."""
        turns_taken = count((self.turn >= 0) & (progress.end > 0))  # [batch, beam]
        is_in_turn = self.turn <= turns_taken[:, :, None]
        return (self.length > 0) & ops.equal(progress.end, 0) & is_in_turn

    def next_tokens(self, progress: Progress) -> Tensor:
        """Return the token that would continue or begin each phrase, `[batch, beam, marks]`."""
        return take_each(self.source, self.start + progress.matched)


class Follower:
    """Keeps track of the phrases in the translations of a batch of sentences."""

    def __init__(self, tokenizer: Tokenizer, source: Tensor, marks: Marks) -> None:
        self.words = Words.of(tokenizer)
        self._amounts = Amounts(tokenizer)
        is_phrase = marks.are(PHRASES)  # [batch, marks]
        length = ops.where(is_phrase, ops.maximum(marks.end - marks.start, 0), 0)
        is_ordered = marks.are(ORDERED) & (length > 0)
        ordered_so_far = ops.cumsum(ops.cast(is_ordered, "int32"), axis=1)
        turn = ops.where(is_ordered, ordered_so_far - 1, -1)
        is_span = is_phrase & ~marks.are(TERM)
        self.phrases = Phrases(
            source=source,
            start=marks.start[:, None],
            length=length[:, None],
            turn=turn[:, None],
            is_span=is_span[:, None],
            number=self._amounts.of_marks(source, marks)[:, None],
        )

    def start(self, beam: int) -> Progress:
        """Return the progress of hypotheses that have no tokens yet."""
        zeros = ops.zeros_like(self.phrases.length)  # [batch, 1, marks]
        zeros = zeros + ops.zeros((beam, 1), "int32")  # [batch, beam, marks]
        no_number = ops.tile(zeros[:, :, :1], (1, 1, 2))
        return Progress(matched=zeros, begin=zeros, end=zeros, number=no_number)

    def follow(self, target: Tensor) -> tuple[Progress, Tensor]:
        """Read padded translations, `[batch, target]`, as hypotheses in a beam of one.

        Return the progress at the end of each, and whether the constrained search would allow it.
        """
        longest = ops.max(count(target > PAD))

        def step(time: Tensor, last: Tensor, progress: Progress, is_spoilt: Tensor) -> tuple:
            token = take_rows(target, time, axis=1)[:, None]  # [batch, 1]
            open_class = self.open_class(progress, last, time)
            first_class = take_rows(self.words.first, token)
            is_glued = (open_class > OTHER) & ops.equal(open_class, first_class)

            only_offer = token[:, :, None]
            after, _, is_repeat = self.advance(self.phrases, progress, last, only_offer, time)
            progress = Progress(*(field[:, :, 0] for field in after))
            return time + 1, token, progress, is_spoilt | is_glued | is_repeat[:, :, 0]

        time = ops.convert_to_tensor(0, "int32")
        no_token = ops.zeros_like(target[:, 0, None])  # [batch, 1]
        none_spoilt = no_token > 0
        state = (time, no_token, self.start(1), none_spoilt)
        _, _, progress, is_spoilt = ops.while_loop(lambda time, *_: time < longest, step, state)
        is_allowed = ops.equal(self.phrases.missing(progress), 0) & ~is_spoilt
        return progress, is_allowed[:, 0]

    def open_class(self, progress: Progress, last: Tensor, time: Tensor) -> Tensor:
        """Return the class of the last character if a phrase has just ended, and else `OTHER`.

        If that is a letter or a digit, another of its class would be glued to the phrase.
        """
        has_just_ended = ops.any(ops.equal(progress.end, ops.maximum(time, 1)), axis=2)
        return ops.where(has_just_ended, take_rows(self.words.last, last), OTHER)

    def advance(
        self, own: Phrases, before: Progress, last: Tensor, tokens: Tensor, time: Tensor
    ) -> tuple[Progress, Tensor, Tensor]:
        """Work out what each offer in `tokens`, `[batch, beam, offers]`, would do to the phrases.

        Return the progress, how many of the phrases' tokens are done, and whether the offer
        completes a span that is one too many. Each has an axis of offers after the beam's.

        For the phrase `▁48 17`, the token `▁48` makes `matched` 1. Then `17` completes it, which
        sets `end`, and any other token puts `matched` back to 0.
        """
        # These gain an axis of offers, and broadcast to [batch, beam, offers, marks].
        length = own.length[:, :, None]
        wanted = own.wanted(before)[:, :, None]
        old_end = before.end[:, :, None]
        new_end = time + 1

        matched = self._matched_after(own, before, last, tokens, length)
        is_whole = ops.equal(matched, length) & (length > 0)

        # A number also counts in other tokens than the source's, if no other phrase has them.
        number, number_begin, grew = self._amounts.after(before.number, tokens, time)
        number = number[..., None]
        number_begin = number_begin[..., None]
        is_same_number = grew[..., None] & ops.equal(number, own.number[:, :, None])
        is_rewritten = is_same_number & (number_begin >= ops.max(old_end, axis=3, keepdims=True))
        size = ops.where(is_whole, length, new_end - number_begin)

        # The longest phrase that ends here takes its tokens, also from a shorter one that ended
        # among them.
        wins, taken = _longest((is_whole | is_rewritten) & wanted, size, places_of(length))
        new_begin = new_end - taken
        begin = ops.where(wins, new_begin, before.begin[:, :, None])
        end = ops.where(old_end > new_begin, 0, old_end)
        end = ops.where(wins, new_end, end)
        starts_over = is_whole | (matched < taken) | ((taken > 0) & ~wanted)
        matched = ops.where(starts_over, 0, matched)

        under_way = ops.max(ops.where(wanted, matched, 0), axis=3)  # [batch, beam, offers]
        done = ops.sum(ops.where(end > 0, length, 0), axis=3) + under_way
        completes_span = ops.any(is_whole & own.is_span[:, :, None], axis=3)
        is_repeat = completes_span & ops.equal(taken[..., 0] + under_way, 0)
        progress = Progress(matched, begin, end, ops.concatenate([number, number_begin], axis=3))
        return progress, done, is_repeat

    def _matched_after(
        self, own: Phrases, before: Progress, last: Tensor, tokens: Tensor, length: Tensor
    ) -> Tensor:
        """Count each phrase's tokens that are matched after each offer.

        The result is `[batch, beam, offers, marks]`. Tokens are compared by their cores, and no
        phrase begins inside a word.
        """
        cores = self.words.core
        offered_core = take_rows(cores, tokens)[..., None]  # [batch, beam, offers, 1]
        next_core = take_rows(cores, own.next_tokens(before))[:, :, None]  # [batch, beam, 1, marks]
        first_core = take_rows(cores, take_each(own.source, own.start))[:, :, None]
        matched = before.matched[:, :, None]

        starts_word = ~self.words.joined(last[:, :, None], tokens)[..., None]
        begins = starts_word & ops.equal(offered_core, first_core) & (length > 0)
        continues = (matched > 0) & ops.equal(offered_core, next_core)
        return ops.where(continues, matched + 1, ops.cast(begins, "int32"))


def _longest(ends_here: Tensor, size: Tensor, mark_indices: Tensor) -> tuple[Tensor, Tensor]:
    """Choose the longest of the phrases that end at an offer, or the first of equals.

    Return whether each is the one, `[batch, beam, offers, marks]`, and the size of that one or 0,
    `[batch, beam, offers, 1]`.
    """
    longest_size = ops.max(ops.where(ends_here, size, 0), axis=3, keepdims=True)
    is_longest = ops.equal(mark_indices, best_place(size, ends_here)[..., None])
    return ends_here & is_longest, longest_size
