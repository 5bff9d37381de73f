"""Constrained beam search: a translation may end only when it holds each of its sentence's phrases.

The usual beam is kept, and a few more hypotheses beside it: those that have paid the least for getting further with
the phrases. This follows dynamic beam allocation (Post and Vilar, 2018).
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.beams import Beams
from kformer.backend.kernels import take_all, take_each, take_rows
from kformer.backend.top_k import IMPOSSIBLE, as_bans, best_tokens
from kformer.config import END, PAD
from kformer.decoding.beam_search import BeamSearch, Live
from kformer.protection.search.phrases import Follower, Phrases, Progress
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
"""What a translation that reaches its length limit loses for each token of a phrase that it lacks."""

_TOKEN_WORTH = 4.0  # the log-probability that one token of progress makes up for
_REPEAT = 1e3  # what a hypothesis is marked down by for a span too many, or out of turn
_CERTAIN = 1e6  # a worth that no score reaches
_MOST_CHILDREN = 8


class ConstrainedSearch(BeamSearch):
    """Its beam is `EXTRA_BEAM` wider, and each hypothesis has its `Progress`. Rules do not bind a phrase."""

    def __init__(self, tokenizer: Tokenizer, source: Tensor, marks: Marks, *settings: Any) -> None:
        super().__init__(*settings)
        self._follower = Follower(tokenizer, source, marks)
        first, is_end = tables_of(tokenizer).first, np.arange(len(tokenizer)) == END
        glued = [(first == kind) & (kind != OTHER) for kind in (OTHER, LETTER, DIGIT)]
        bans = np.array(
            [row for glue in glued for row in (glue, glue | is_end)]
        )  # for each class, END free and not
        self._bans = as_bans(~bans)

    def start(self, context: Any, first: int, limit: Tensor, steps: Tensor, beam: int) -> Live:
        live = super().start(context, first, limit, steps, beam + EXTRA_BEAM)
        return live._replace(extra=self._follower.start(beam + EXTRA_BEAM))

    def choose(self, live: Live, logits: Tensor, beams: Beams, time: Tensor) -> Live:
        logits = self.bans(live, time).added_to(
            logits[:, : self._bans.shape[1]], beams
        )  # the head may be padded
        own, beam = take_all(self._follower.phrases, live.row), live.last.shape[1]
        missing = own.missing(live.extra)

        # Each hypothesis offers its likeliest tokens, and one that gets on with a phrase.
        children = max(2, min(beam - EXTRA_BEAM, _MOST_CHILDREN))
        free = self._allowed(live, logits, beams, time, missing)
        each = Beams(places_of(beams.place)[:, None], places_of(beams.place))
        scores, _, tokens = map(
            beams.to_beams, best_tokens(free, each, children, ops.zeros_like(free[:, :1]))
        )
        score, token = self._forced(own, live, logits, beams)
        is_offered = ops.any(
            ops.equal(tokens, token) & (scores > IMPOSSIBLE / 2), axis=2, keepdims=True
        )
        scores = ops.concatenate([scores, ops.where(is_offered, IMPOSSIBLE, score)], axis=2)
        tokens = ops.concatenate([tokens, token], axis=2)  # [batch, beam, offers]
        lacking = ops.where(
            ops.equal(tokens, END), MISSING * ops.cast(missing, "float32")[:, :, None], 0.0
        )
        scores = live.log_prob[:, :, None] + scores - lacking

        after, done, repeats = self._follower.advance(own, live.extra, live.last, tokens, time)
        offers = beam * (children + 1)
        scores, tokens, done, repeats, after = keras.tree.map_structure(
            lambda x: ops.reshape(x, (ops.shape(x)[0], offers, *ops.shape(x)[3:])),
            (scores, tokens, done, repeats, after),
        )
        kept, is_used = _allocate(ops.where(repeats, scores - _REPEAT, scores), done, beam)
        parent = kept // (children + 1)
        log_prob = ops.where(is_used, take_each(scores, kept), IMPOSSIBLE)
        live = live._replace(extra=Progress(*(take_each(x, kept) for x in after)))
        return live.continued(parent, take_each(tokens, kept), log_prob, time)

    def _allowed(
        self, live: Live, logits: Tensor, beams: Beams, time: Tensor, missing: Tensor
    ) -> Tensor:
        """END waits for the phrases, and nothing is joined to the word or number that a phrase ends with."""
        must_go_on = (missing > 0) & (time < live.limit)
        case = 2 * self._follower.open_class(live.extra, live.last, time) + ops.cast(
            must_go_on, "int32"
        )
        logits = logits + take_rows(self._bans, beams.to_rows(case))
        for rule in self.rules:
            logits = rule(logits, live, beams, time)
        return logits

    def _forced(
        self, own: Phrases, live: Live, logits: Tensor, beams: Beams
    ) -> tuple[Tensor, Tensor]:
        """The logit and id of the best token that continues a phrase, or else begins one."""
        words, wanted, next_token = (
            self._follower.words,
            own.wanted(live.extra),
            own.next_tokens(live.extra),
        )
        matched = ops.where(wanted, live.extra.matched, -1)
        is_furthest = wanted & ops.equal(matched, ops.max(matched, axis=2, keepdims=True))
        tokens = ops.concatenate([next_token, take_rows(words.twin, next_token)], axis=2)
        is_furthest, matched = (ops.concatenate([x, x], axis=2) for x in (is_furthest, matched))
        fits = is_furthest & ((matched > 0) | ~words.joined(live.last[:, :, None], tokens))
        tokens = ops.where(fits, tokens, PAD)  # which is never allowed
        scores = take_rows(
            ops.reshape(logits, (-1,)), beams.row[:, :, None] * logits.shape[1] + tokens
        )
        is_best = ops.equal(places_of(scores), best_place(scores, True)[:, :, None])
        return ops.max(scores, axis=2, keepdims=True), ops.sum(
            ops.where(is_best, tokens, 0), axis=2, keepdims=True
        )


def _allocate(scores: Tensor, done: Tensor, beam: int) -> tuple[Tensor, Tensor]:
    """Which of `[batch, offers]` to keep, and whether each place in the beam is used.

    The offer that is furthest always stays, so a sentence's phrases are met after as many steps as they have tokens.
    """
    is_possible = scores > IMPOSSIBLE / 2
    done = ops.where(is_possible, done, -1)
    is_likely = scores >= ops.top_k(scores, beam - EXTRA_BEAM)[0][:, -1:]
    is_beaten = ops.any(
        (done[:, None] >= done[:, :, None]) & (scores[:, None] > scores[:, :, None]), axis=2
    )
    is_furthest = ops.equal(done, ops.max(done, axis=1, keepdims=True)) & ~is_beaten
    worth = ops.where(is_beaten, IMPOSSIBLE, scores + _TOKEN_WORTH * ops.cast(done, "float32"))
    worth = ops.where(is_furthest, 2 * _CERTAIN, ops.where(is_likely, _CERTAIN, worth))
    worth, kept = ops.top_k(ops.where(is_possible, worth, IMPOSSIBLE), beam)
    return ops.cast(kept, "int32"), worth > IMPOSSIBLE / 2
