"""Beam search (section 6.1), on `keras.ops`. It knows no model, only a function that extends a prefix.

At each step the `beam` most probable continuations of a sentence are chosen. Those that end compete for the
sentence's best translations, and the rest stay live. So a beam of one is greedy search, and a beam that
holds every prefix is exhaustive, given no `lookahead` and no `beam_margin`. No sentence depends on its batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from keras import ops
from keras.tree import map_structure

from kformer.backend import Tensor
from kformer.backend.beams import Beams
from kformer.backend.kernels import count, take_all, take_each, take_rows
from kformer.backend.top_k import IMPOSSIBLE, Bans, best_tokens, highest, log_sum_exp
from kformer.config import END, PAD, UNKNOWN, DecodingConfig

Extend = Callable[[Tensor, Any, Any, Tensor, Beams], tuple[Tensor, Any]]
"""`(ids, context, cache, time, beams) -> (logits, cache)`, with ids of `[rows, 1]`: a row for each live hypothesis."""

Rule = Callable[[Tensor, "Live", Beams, Tensor], Tensor]
"""`(logits, live, beams, time) -> logits`, of `[rows, vocab]`, with what may not come next made `IMPOSSIBLE`."""


class Found(NamedTuple):
    """Each sentence's finished translations, best first. One that was not found is blank, and scores `IMPOSSIBLE`."""

    ids: Tensor  # [batch, beam, target], without END, padded
    score: Tensor  # [batch, beam]: log-probability, END included, over the length penalty
    at_limit: Tensor = ()  # [batch, beam]: whether the length limit ended it; set when the search is over
    unknown: Tensor = ()  # [batch, beam]: as in `Live`


class Live(NamedTuple):
    """The sentences that are still being searched, and their unfinished hypotheses."""

    row: Tensor  # [batch]: where each sentence stood at the start
    limit: Tensor  # [batch, 1]: the most tokens that it may have before END
    context: Any  # tensors of [batch, ...]
    best: Found
    last: Tensor  # [batch, beam]
    ids: Tensor  # [batch, beam, target]
    log_prob: Tensor  # [batch, beam]
    cache_row: (
        Tensor  # [batch, beam]: the row of the key/value cache that each hypothesis continues
    )
    unknown: Tensor  # [batch, beam]: the unknown token's highest probability at a step where it was likeliest, or 0
    extra: Any = ()  # tensors of [batch, beam, n], in which a subclass keeps what else it knows of a hypothesis

    def continued(self, parent: Tensor, token: Tensor, log_prob: Tensor, time: Tensor) -> "Live":
        """The hypotheses that each add a `token` to their `parent` in the beam."""
        written = ops.expand_dims(ops.where(ops.equal(token, END), PAD, token), 2)
        is_now = ops.cast(
            ops.equal(ops.arange(ops.shape(self.ids)[2], dtype="int32"), time), "int32"
        )
        ids = take_each(self.ids, parent) + written * is_now  # onto padding, which is 0
        cache_row = take_each(self.cache_row, parent)
        unknown = take_each(self.unknown, parent)
        return self._replace(
            last=token, ids=ids, log_prob=log_prob, cache_row=cache_row, unknown=unknown
        )

    def is_unfinished(self) -> Tensor:
        """Whether each sentence still has a hypothesis, `[batch]`."""
        return ops.max(self.log_prob, axis=1) > IMPOSSIBLE / 2


def length_penalty(length: Tensor, alpha: float) -> Tensor:
    return ops.power((5.0 + ops.cast(length, "float32")) / 6.0, alpha)


@dataclass
class BeamSearch:
    """Finished sentences leave the batch and the cache grows, unless `fixed_steps`, above every limit, is given.

    Then no shape changes, as XLA demands: the cache starts as masked padding, and each step replaces one slot.
    """

    config: DecodingConfig
    bans: Callable[[Live, Tensor], Bans]
    rules: Sequence[Rule] = ()
    n_best: Tensor = 1  # the search goes on until this many translations are settled
    fixed_steps: int | None = None

    def run(self, extend: Extend, context: Any, cache: Any, first: int, limit: Tensor) -> Found:
        """From the token `first`, after a `cache` with a row for each sentence, to at most `limit` more tokens."""
        steps = self.fixed_steps or ops.max(limit) + 1
        penalties = length_penalty(
            ops.arange(steps, dtype="int32") + 1, self.config.length_penalty
        )  # for each time

        def step(time: Tensor, live: Live, cache: Any) -> tuple[Tensor, Live, Any]:
            beams = Beams.of(live.log_prob > IMPOSSIBLE / 2, fixed_shapes=bool(self.fixed_steps))
            cache, live = (
                take_all(cache, beams.to_rows(live.cache_row)),
                live._replace(cache_row=beams.row),
            )
            logits, cache = extend(
                ops.expand_dims(beams.to_rows(live.last), 1), live.context, cache, time, beams
            )
            logits = ops.reshape(logits, (-1, logits.shape[-1]))  # [rows, vocab]
            # With `log Σ exp` taken off here, and not from every logit, a token scores `log_prob` plus its logit.
            normaliser = log_sum_exp(logits)
            live = live._replace(log_prob=live.log_prob - beams.to_beams(normaliser))
            unknown = beams.to_beams(_wish_for_unknown(logits, normaliser))
            live = live._replace(unknown=ops.maximum(live.unknown, unknown))
            live = _finish(self.choose(live, logits, beams, time), take_rows(penalties, time))
            live = self._stop_if_beaten(live, penalties, time)
            cache = (
                map_structure(lambda x: x[:, :, 1:], cache) if self.fixed_steps else cache
            )  # less a padding slot
            return time + 1, live, cache

        def shrink_batch(
            time: Tensor, live: Live, cache: Any, best: Found
        ) -> tuple[Tensor, Live, Any, Found]:
            """Take steps until a sentence is finished, keep its results, and take it out of the batch."""
            state = (time, live, cache)
            time, live, cache = ops.while_loop(
                lambda _, live, __: ops.all(live.is_unfinished()), step, state
            )
            best = map_structure(
                lambda x, new: ops.scatter_update(x, live.row[:, None], new), best, live.best
            )
            return time, take_all(live, ops.nonzero(live.is_unfinished())[0]), cache, best

        live = self.start(context, first, limit, steps, self.config.beam_size)
        cache = map_structure(lambda x: _repeat_rows(x, live.last.shape[1]), cache)
        state = (ops.convert_to_tensor(0, "int32"), live, cache)
        if self.fixed_steps:
            best = ops.while_loop(lambda _, live, __: ops.any(live.is_unfinished()), step, state)[
                1
            ].best
        else:
            best = ops.while_loop(
                lambda _, live, *__: ops.size(live.row) > 0, shrink_batch, (*state, live.best)
            )[-1]
        ids = ops.where(best.score[:, :, None] > IMPOSSIBLE / 2, best.ids, PAD)
        return best._replace(ids=ids, at_limit=count(ids > PAD) >= ops.maximum(limit, 1)[:, None])

    def start(self, context: Any, first: int, limit: Tensor, steps: Tensor, beam: int) -> Live:
        """Each sentence begins with one live hypothesis."""
        row, shape = ops.arange(ops.shape(limit)[0], dtype="int32"), (ops.shape(limit)[0], beam)
        ids, none = ops.full((*shape, steps), PAD, "int32"), ops.full(shape, IMPOSSIBLE, "float32")
        log_prob = none * ops.convert_to_tensor([0.0] + [1.0] * (beam - 1), "float32")
        last, cache_row = (
            ops.full(shape, first, "int32"),
            row[:, None] * beam + ops.arange(beam, dtype="int32"),
        )
        unknown = ops.zeros(shape, "float32")
        best = Found(ids, none, unknown=unknown)
        return Live(row, limit[:, None], context, best, last, ids, log_prob, cache_row, unknown)

    def choose(self, live: Live, logits: Tensor, beams: Beams, time: Tensor) -> Live:
        """Keep each sentence's most probable continuations, of those that are not banned."""
        for rule in self.rules:
            logits = rule(logits, live, beams, time)
        log_prob, parent, token = best_tokens(
            logits, beams, live.last.shape[1], live.log_prob, self.bans(live, time)
        )
        return live.continued(parent, token, self._drop_hopeless(log_prob), time)

    def _drop_hopeless(self, log_prob: Tensor) -> Tensor:
        """One that is far behind the first hardly ever wins (Freitag and Al-Onaizan, 2017).

        It may well come second, so a search for several translations keeps it.
        """
        if self.config.beam_margin is None:
            return log_prob
        is_hopeless = (log_prob < log_prob[:, :1] - self.config.beam_margin) & (self.n_best == 1)
        return ops.where(is_hopeless, IMPOSSIBLE, log_prob)

    def _stop_if_beaten(self, live: Live, penalties: Tensor, time: Tensor) -> Live:
        """Drop all of a sentence's hypotheses once none could be among its `n_best`.

        A log-probability only falls and the penalty only grows, so the most that a hypothesis can score is its
        log-probability over the penalty at the length limit. A lookahead takes the penalty just a few tokens on: the
        search stops sooner, and misses only a translation that has many more tokens, all of them nearly certain.
        """
        latest = (
            ops.minimum(time + self.config.lookahead, live.limit)
            if self.config.lookahead
            else live.limit
        )
        bound = ops.max(live.log_prob, axis=1, keepdims=True) / take_rows(penalties, latest)
        can_win = bound > live.best.score[:, self.n_best - 1, None]
        return live._replace(log_prob=ops.where(can_win, live.log_prob, IMPOSSIBLE))


def _repeat_rows(cache: Tensor, beam: int) -> Tensor:
    """Give each hypothesis a copy of its sentence's row: `[batch, heads, target, d_head]` to `[batch * beam, ...]`.

    This tiles where a gather would be plainer. XLA computes a gather from an empty cache as it compiles, and keeps
    the result in the program, which takes a large search a minute and gigabytes.
    """
    batch, heads, target, d_head = ops.shape(cache)
    tiled = ops.tile(cache, (1, beam, 1, 1))  # [batch, beam * heads, target, d_head]
    return ops.reshape(tiled, (batch * beam, heads, target, d_head))


def _wish_for_unknown(logits: Tensor, normaliser: Tensor) -> Tensor:
    """Return the unknown token's probability in each row where it is the likeliest token, and 0 in the others.

    That token is banned, so the letter that the model means by it will be missing from the translation.
    """
    logit = logits[:, UNKNOWN]
    return ops.where(logit >= highest(logits), ops.exp(logit - normaliser), 0.0)


def _finish(live: Live, penalty: Tensor) -> Live:
    """Take the hypotheses that have just ended out of the beam, and keep those among their sentence's best."""
    ended = ops.equal(live.last, END)
    scores = ops.where(
        ended & (live.log_prob > IMPOSSIBLE / 2), live.log_prob / penalty, IMPOSSIBLE
    )
    score, places = ops.top_k(ops.concatenate([live.best.score, scores], axis=1), scores.shape[1])
    ids = take_each(ops.concatenate([live.best.ids, live.ids], axis=1), places)
    unknown = take_each(ops.concatenate([live.best.unknown, live.unknown], axis=1), places)
    best = Found(ids, score, unknown=unknown)
    return live._replace(best=best, log_prob=ops.where(ended, IMPOSSIBLE, live.log_prob))
