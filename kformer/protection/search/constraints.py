"""Constrained beam search: a translation may end only when it holds each of its phrases.

The usual beam is kept, and a few more hypotheses beside it: those that have paid the least for
getting further with the phrases. This follows dynamic beam allocation (Post and Vilar, 2018).
"""

from typing import Any

import numpy as np
from keras import ops
from keras.tree import map_structure

from kformer.backend import Tensor
from kformer.backend.indexing import take_all, take_each, take_rows
from kformer.config import END, IMPOSSIBLE, PAD, UNKNOWN
from kformer.decoding.beam_search import State, continued
from kformer.decoding.translation_search import TranslationSearch, note_unknown, with_first_notes
from kformer.protection.search.phrases import Follower, Phrases
from kformer.protection.search.tables import (
    DIGIT,
    LETTER,
    OTHER,
    Marks,
    best_place,
    places_of,
    tables_of,
)
from kformer.text.tokenizer import Tokenizer

EXTRA_BEAM = 3
"""The hypotheses that are kept for their progress, and not for their probability."""

MISSING = 1e4
"""What a translation that ends at its limit loses for each token of a phrase that it lacks."""

_TOKEN_WORTH = 4.0  # the log-probability that one token of progress makes up for
_REPEAT = 1e3  # what a hypothesis is marked down by for a span too many, or out of turn
_CERTAIN = 1e6  # a worth that no score reaches
_MOST_OFFERS = 8  # of its likeliest tokens, from each hypothesis


class ConstrainedSearch(TranslationSearch):
    """A search with a wider beam and no margin, in which each hypothesis has the note `progress`.

    Only the first of its rules, which keeps the text proper, binds the tokens of a phrase.
    """

    def __init__(self, tokenizer: Tokenizer, source: Tensor, marks: Marks, *settings: Any) -> None:
        super().__init__(*settings)
        self._follower = Follower(tokenizer, source, marks)
        self._vocab = len(tokenizer)

        # Two rows for each class of token that a phrase may end with: END allowed, and END not.
        first_class = tables_of(tokenizer).first
        is_end = np.arange(self._vocab) == END
        banned = []
        for kind in (OTHER, LETTER, DIGIT):
            would_join = (first_class == kind) & (kind != OTHER)
            banned += [would_join, would_join | is_end]
        self._allowed = ops.convert_to_tensor(~np.array(banned))

    @property
    def beam(self) -> int:
        """The number of hypotheses for each sentence."""
        return self.config.beam_size + EXTRA_BEAM

    def start(self, first: int, limit: Tensor, steps: Tensor) -> State:
        """Return the state before the first step, in which no phrase has begun."""
        state = super().start(first, limit, steps)
        return with_first_notes(state, {"progress": self._follower.start(self.beam)})

    def choose(self, state: State, log_probs: Tensor, time: Tensor) -> State:
        """Keep each sentence's likeliest continuations, and those furthest with its phrases."""
        state = note_unknown(state, log_probs[:, :, UNKNOWN], ops.max(log_probs, axis=2))
        phrases = take_all(self._follower.phrases, state.sentence)
        progress = state.live.notes["progress"]
        scores, tokens = self._offers(state, phrases, log_probs, time)  # [batch, beam, offers]
        after, done, repeats = self._follower.advance(phrases, progress, state.last, tokens, time)

        offers = tokens.shape[2]

        def pooled(x: Tensor) -> Tensor:
            """Put all of a sentence's offers on one axis: `[batch, beam * offers, ...]`."""
            return ops.reshape(x, (ops.shape(x)[0], self.beam * offers, *ops.shape(x)[3:]))

        scores = pooled(scores)
        marked_down = ops.where(pooled(repeats), scores - _REPEAT, scores)
        kept, is_used = _allocate(marked_down, pooled(done), self.beam)
        score = ops.where(is_used, take_each(scores, kept), IMPOSSIBLE)
        state = continued(state, kept // offers, take_each(pooled(tokens), kept), score, time)

        progress = map_structure(lambda x: take_each(pooled(x), kept), after)
        notes = state.live.notes | {"progress": progress}
        return state._replace(live=state.live._replace(notes=notes))

    def _offers(
        self, state: State, phrases: Phrases, log_probs: Tensor, time: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the scores and tokens that each hypothesis offers, `[batch, beam, offers]`.

        Those are its likeliest tokens, and one that gets on with a phrase.
        """
        progress = state.live.notes["progress"]
        missing = phrases.missing(progress)  # [batch, beam]
        proper_text, *other_rules = self.rules
        log_probs = proper_text(log_probs, state, time)[:, :, : self._vocab]  # it may be padded

        # END waits for the phrases, and nothing is joined to the word that a phrase ends with.
        must_go_on = (missing > 0) & (time < state.limit)
        open_class = self._follower.open_class(progress, state.last, time)
        allowed = take_rows(self._allowed, 2 * open_class + ops.cast(must_go_on, "int32"))
        free = ops.where(allowed, log_probs, IMPOSSIBLE)
        for rule in other_rules:
            free = rule(free, state, time)
        scores, tokens = ops.top_k(free, max(2, min(self.config.beam_size, _MOST_OFFERS)))
        tokens = ops.cast(tokens, "int32")

        score, token = self._next_of_a_phrase(state, phrases, log_probs)  # [batch, beam, 1]
        is_same = ops.equal(tokens, token) & (scores > IMPOSSIBLE / 2)
        score = ops.where(ops.any(is_same, axis=2, keepdims=True), IMPOSSIBLE, score)
        scores = ops.concatenate([scores, score], axis=2)
        tokens = ops.concatenate([tokens, token], axis=2)

        cost_of_ending = MISSING * ops.cast(missing, "float32")[:, :, None]
        scores = state.live.score[:, :, None] + scores
        return scores - ops.where(ops.equal(tokens, END), cost_of_ending, 0.0), tokens

    def _next_of_a_phrase(
        self, state: State, phrases: Phrases, log_probs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the log-probability and id of the best token that gets on with a phrase."""
        words = self._follower.words
        progress = state.live.notes["progress"]
        wanted = phrases.wanted(progress)  # [batch, beam, marks]
        matched = ops.where(wanted, progress.matched, -1)
        is_furthest = wanted & ops.equal(matched, ops.max(matched, axis=2, keepdims=True))

        # A token's twin is the same text with or without a space before it.
        next_token = phrases.next_tokens(progress)
        tokens = ops.concatenate([next_token, take_rows(words.twin, next_token)], axis=2)
        is_furthest = ops.concatenate([is_furthest, is_furthest], axis=2)
        has_begun = ops.concatenate([matched, matched], axis=2) > 0
        fits = is_furthest & (has_begun | ~words.joined(state.last[:, :, None], tokens))
        tokens = ops.where(fits, tokens, PAD)  # which is never allowed

        by_hypothesis = ops.reshape(log_probs, (-1, self._vocab))
        scores = take_each(by_hypothesis, ops.reshape(tokens, (-1, ops.shape(tokens)[2])))
        scores = ops.reshape(scores, ops.shape(tokens))
        is_best = ops.equal(places_of(scores), best_place(scores, True)[:, :, None])
        token = ops.sum(ops.where(is_best, tokens, 0), axis=2, keepdims=True)
        return ops.max(scores, axis=2, keepdims=True), token


def _allocate(scores: Tensor, done: Tensor, beam: int) -> tuple[Tensor, Tensor]:
    """Return which of `[batch, offers]` to keep, and whether each place in the beam is used.

    `done` counts the tokens of phrases that each offer has. The offer that is furthest always
    stays, so a sentence's phrases are met after as many steps as they have tokens.
    """
    is_possible = scores > IMPOSSIBLE / 2
    done = ops.where(is_possible, done, -1)
    likeliest, _ = ops.top_k(scores, beam - EXTRA_BEAM)
    is_likely = scores >= likeliest[:, -1:]

    # An offer is beaten by another that is as far with the phrases, and more probable.
    is_as_far = done[:, None] >= done[:, :, None]  # [batch, offers, offers]
    is_beaten = ops.any(is_as_far & (scores[:, None] > scores[:, :, None]), axis=2)
    is_furthest = ops.equal(done, ops.max(done, axis=1, keepdims=True)) & ~is_beaten

    worth = ops.where(is_beaten, IMPOSSIBLE, scores + _TOKEN_WORTH * ops.cast(done, "float32"))
    worth = ops.where(is_likely, _CERTAIN, worth)
    worth = ops.where(is_furthest, 2 * _CERTAIN, worth)
    worth, kept = ops.top_k(ops.where(is_possible, worth, IMPOSSIBLE), beam)
    return ops.cast(kept, "int32"), worth > IMPOSSIBLE / 2
