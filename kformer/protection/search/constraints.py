"""Constrained beam search: a translation may end only when it holds each of its sentence's phrases.

A phrase is a range of the source's own tokens: a placeholder, a number, or a glossary's term in place of the words
that it translates. The usual beam is kept, and a few more hypotheses beside it: those that have paid the least for
getting further with the phrases. This follows dynamic beam allocation (Post and Vilar, 2018).
"""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.kernels import count, take_all, take_each, take_rows
from kformer.backend.top_k import IMPOSSIBLE, as_bans, best_tokens
from kformer.config import END, PAD
from kformer.decoding.beam_search import BeamSearch, Extend, Found, Live, length_penalty
from kformer.protection.search.tables import (
    DIGIT,
    LETTER,
    OTHER,
    Amounts,
    Marks,
    Words,
    best_place,
    places_of,
    tables_of,
)
from kformer.text.markers import ORDERED, PHRASES, TERM
from kformer.text.tokenizer import Tokenizer

EXTRA_BEAM = 3
"""The hypotheses that are kept for their progress, and not for their probability."""

MISSING = 1e4
"""What a translation that reaches its length limit loses for each token of a phrase that it lacks."""

_TOKEN_WORTH = 4.0  # the log-probability that one token of progress makes up for
_REPEAT = 1e3  # what a hypothesis is marked down by for a span too many, or out of turn
_CERTAIN = 1e6  # a worth that no score reaches
_MOST_CHILDREN = 8


class Progress(NamedTuple):
    """The first three are `[batch, beam, marks]`."""

    matched: Tensor  # how many of a phrase's first tokens the hypothesis ends with
    begin: Tensor  # where the phrase stands in the hypothesis
    end: Tensor  # or 0, if it is not there yet
    number: Tensor  # [batch, beam, 2]: the number that the hypothesis ends with, and where that begins


class _Sentences(NamedTuple):
    source: Tensor  # [batch, source]
    start: Tensor  # [batch, 1, marks]
    length: Tensor  # 0 for a mark that is no phrase
    turn: Tensor  # the place among the phrases that keep their order, or -1
    is_span: Tensor  # a term may come more than once
    number: Tensor  # see `Amounts`


class ConstrainedSearch(BeamSearch):
    """Its beam is `EXTRA_BEAM` wider, and each hypothesis has its `Progress`. Rules do not bind a phrase."""

    def __init__(self, tokenizer: Tokenizer, source: Tensor, marks: Marks, *settings: Any) -> None:
        super().__init__(*settings)
        self._words, self._amounts = Words.of(tokenizer), Amounts(tokenizer)
        self.length = ops.where(marks.are(PHRASES), ops.maximum(marks.end - marks.start, 0), 0)
        ordered = marks.are(ORDERED) & (self.length > 0)
        turn = ops.where(ordered, ops.cumsum(ops.cast(ordered, "int32"), axis=1) - 1, -1)
        is_span = marks.are(PHRASES) & ~marks.are(TERM)
        tables = (marks.start, self.length, turn, is_span, self._amounts.of_marks(source, marks))
        self._sentences = _Sentences(source, *(table[:, None] for table in tables))

        first, is_end = tables_of(tokenizer).first, np.arange(len(tokenizer)) == END
        glued = [(first == kind) & (kind != OTHER) for kind in (OTHER, LETTER, DIGIT)]
        bans = np.array([row for glue in glued for row in (glue, glue | is_end)])  # for each class, END free and not
        self._bans = as_bans(~bans)

    def start(self, context: Any, first: int, limit: Tensor, steps: Tensor, beam: int) -> Live:
        live = super().start(context, first, limit, steps, beam + EXTRA_BEAM)
        nothing = ops.zeros_like(self.length)[:, None] + ops.zeros((beam + EXTRA_BEAM, 1), "int32")
        progress = Progress(nothing, nothing, nothing, ops.tile(nothing[:, :, :1], (1, 1, 2)))
        return live._replace(extra=progress, best=live.best._replace(extra=progress))

    def run(self, extend: Extend, context: Any, cache: Any, first: int, limit: Tensor) -> Found:
        """The `n_best` only. What a translation lost for its missing phrases has ranked it, and is given back."""
        found = keras.tree.map_structure(
            lambda x: x[:, : self.n_best], super().run(extend, context, cache, first, limit)
        )
        lost = MISSING * ops.cast(_missing(found.extra, self.length[:, None]), "float32")
        end = ops.where(found.score[:, :, None] > IMPOSSIBLE / 2, found.extra.end, 0)
        score = found.score + lost / length_penalty(limit + 1, self.config.length_penalty)[:, None]
        return found._replace(score=score, extra=found.extra._replace(end=end))

    def choose(self, live: Live, logits: Tensor, time: Tensor) -> Live:
        logits = self.bans(live, time).added_to(logits[..., : self._bans.shape[1]])  # the head may be padded
        _, beam, vocab = logits.shape
        own = take_all(self._sentences, live.row)
        progress, missing = live.extra, _missing(live.extra, own.length)
        in_turn = own.turn <= count((own.turn >= 0) & (progress.end > 0))[:, :, None]
        wanted = (own.length > 0) & ops.equal(progress.end, 0) & in_turn  # [batch, beam, marks]
        next_token = take_each(own.source, own.start + progress.matched)

        # Each hypothesis offers its likeliest tokens, and one that gets on with a phrase.
        children = max(2, min(beam - EXTRA_BEAM, _MOST_CHILDREN))
        free = ops.reshape(self._allowed(live, logits, time, missing), (-1, 1, vocab))
        likeliest = best_tokens(free, children, ops.zeros_like(free[:, :, 0]))
        scores, _, tokens = (ops.reshape(x, (-1, beam, children)) for x in likeliest)
        score, token = self._forced(live, logits, wanted, next_token)
        is_offered = ops.any(ops.equal(tokens, token) & (scores > IMPOSSIBLE / 2), axis=2, keepdims=True)
        scores = ops.concatenate([scores, ops.where(is_offered, IMPOSSIBLE, score)], axis=2)
        tokens = ops.concatenate([tokens, token], axis=2)  # [batch, beam, offers]
        lacking = ops.where(ops.equal(tokens, END), MISSING * ops.cast(missing, "float32")[:, :, None], 0.0)
        scores = live.log_prob[:, :, None] + scores - lacking

        after, done, repeats = self._advance(own, live, wanted, next_token, tokens, time)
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

    def _allowed(self, live: Live, logits: Tensor, time: Tensor, missing: Tensor) -> Tensor:
        """END waits for the phrases, and nothing is joined to the word or number that a phrase ends with."""
        has_just_ended = ops.any(ops.equal(live.extra.end, ops.maximum(time, 1)), axis=2)
        case = ops.where(has_just_ended, take_rows(self._words.last, live.last), OTHER)
        must_go_on = (missing > 0) & (time < live.limit)
        logits = logits + take_rows(self._bans, 2 * case + ops.cast(must_go_on, "int32"))
        for rule in self.rules:
            logits = rule(logits, live, time)
        return logits

    def _forced(self, live: Live, logits: Tensor, wanted: Tensor, next_token: Tensor) -> tuple[Tensor, Tensor]:
        """The logit and id of the best token that continues a phrase, or else begins one."""
        matched = ops.where(wanted, live.extra.matched, -1)
        is_furthest = wanted & ops.equal(matched, ops.max(matched, axis=2, keepdims=True))
        tokens = ops.concatenate([next_token, take_rows(self._words.twin, next_token)], axis=2)
        is_furthest, matched = (ops.concatenate([x, x], axis=2) for x in (is_furthest, matched))
        fits = is_furthest & ((matched > 0) | ~self._words.joined(live.last[:, :, None], tokens))
        _, beam, vocab = logits.shape
        tokens = ops.reshape(ops.where(fits, tokens, PAD), (-1, ops.shape(tokens)[2]))  # PAD is never allowed
        scores = take_each(ops.reshape(logits, (-1, vocab)), tokens)
        best = best_place(scores, True)
        return tuple(ops.reshape(take_each(x, best), (-1, beam, 1)) for x in (scores, tokens))

    def _advance(
        self, own: _Sentences, live: Live, wanted: Tensor, next_token: Tensor, tokens: Tensor, time: Tensor
    ) -> tuple[Progress, Tensor, Tensor]:
        """After each of `tokens`: the progress, the phrases' tokens that are done, and whether a span is one too many.

        For the phrase `▁48 17`, the token `▁48` makes `matched` 1. Then `17` completes it, which sets `end`, and any
        other token puts `matched` back to 0.
        """
        words, first_token = self._words, take_each(own.source, own.start)
        cores = (take_rows(words.core, ids) for ids in (next_token, first_token))
        tables = (x[:, :, None] for x in (own.length, own.is_span, own.number, wanted, *live.extra[:3], *cores))
        length, is_span, number, wanted, matched, begin, end, next_core, first_core = tables  # with an axis of offers
        core = take_rows(words.core, tokens)[..., None]
        may_begin = ~words.joined(live.last[:, :, None], tokens)[..., None]
        begins = ops.cast(may_begin & ops.equal(core, first_core) & (length > 0), "int32")
        matched = ops.where((matched > 0) & ops.equal(core, next_core), matched + 1, begins)
        is_whole = ops.equal(matched, length) & (length > 0)

        value, since, grew = (x[..., None] for x in self._amounts.after(live.extra.number, tokens, time))
        is_rewritten = grew & ops.equal(value, number) & (since >= ops.max(end, axis=3, keepdims=True))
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


def _missing(progress: Progress, length: Tensor) -> Tensor:
    """The tokens of the phrases that each hypothesis lacks, `[batch, beam]`."""
    return ops.sum(ops.where(progress.end > 0, 0, length), axis=-1)


def _allocate(scores: Tensor, done: Tensor, beam: int) -> tuple[Tensor, Tensor]:
    """Which of `[batch, offers]` to keep, and whether each place in the beam is used.

    The offer that is furthest always stays, so a sentence's phrases are met after as many steps as they have tokens.
    """
    is_possible = scores > IMPOSSIBLE / 2
    done = ops.where(is_possible, done, -1)
    is_likely = scores >= ops.top_k(scores, beam - EXTRA_BEAM)[0][:, -1:]
    is_beaten = ops.any((done[:, None] >= done[:, :, None]) & (scores[:, None] > scores[:, :, None]), axis=2)
    is_furthest = ops.equal(done, ops.max(done, axis=1, keepdims=True)) & ~is_beaten
    worth = ops.where(is_beaten, IMPOSSIBLE, scores + _TOKEN_WORTH * ops.cast(done, "float32"))
    worth = ops.where(is_furthest, 2 * _CERTAIN, ops.where(is_likely, _CERTAIN, worth))
    worth, kept = ops.top_k(ops.where(is_possible, worth, IMPOSSIBLE), beam)
    return ops.cast(kept, "int32"), worth > IMPOSSIBLE / 2
