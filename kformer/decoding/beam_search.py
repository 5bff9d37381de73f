"""Beam search (section 6.1), on `keras.ops`. It knows no model, only a function that extends a prefix.

At each step the `beam` most probable continuations of a sentence are chosen. Those that end compete for the
sentence's best translations, and the rest stay live. So a beam of one is greedy search, and a beam that
holds every prefix is exhaustive. Nothing is shared between sentences: none depends on its batch.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from kformer.backend.kernels import take_each, take_rows
from kformer.config import END, PAD, START
from kformer.decoding.top_k import IMPOSSIBLE, log_sum_exp, top_k
from kformer.layers.base import Tensor

Extend = Callable[[Tensor, Any, Any, Tensor], tuple[Tensor, Any]]
"""`(ids, context, past, start) -> (logits, past)`, with ids of `[batch * beam, 1]`."""

Rule = Callable[[Tensor, "Live", Tensor], Tensor]
"""`(logits, live, time) -> logits`, of `[batch, beam, vocab]`, with what may not come next made `IMPOSSIBLE`."""


class Best(NamedTuple):
    """The best finished translations of every sentence, best first."""

    ids: Tensor  # [batch, beam, target], without START and END, padded
    score: Tensor  # [batch, beam]: log-probability, END included, over the length penalty
    notes: Any


class Live(NamedTuple):
    """The sentences that are still being searched, and their unfinished hypotheses."""

    row: Tensor  # [batch]: where each sentence stood at the start
    limit: Tensor  # [batch, 1]: the most tokens that it may have before END
    context: Any  # tensors of [batch, ...]
    best: Best
    last: Tensor  # [batch, beam]
    ids: Tensor  # [batch, beam, target]
    log_prob: Tensor  # [batch, beam]
    cache_row: Tensor  # [batch, beam]: the row of the key/value cache that each hypothesis continues
    notes: Any  # tensors of [batch, beam, n], in which a `Choice` keeps what it knows of each hypothesis


class Choice(NamedTuple):
    """Another way to choose the next beam than `_most_probable`, and the notes that it starts with."""

    choose: Callable[[Live, Tensor, Tensor], Live]
    notes: Any


def length_penalty(length: Tensor, alpha: float) -> Tensor:
    return ops.power((5.0 + ops.cast(length, "float32")) / 6.0, alpha)


def beam_search(
    extend: Extend,
    context: Any,
    empty_past: Callable[[Tensor, Tensor], Any],
    rules: Sequence[Rule],
    limit: Tensor,
    beam: int,
    alpha: float,
    n_best: Tensor = 1,
    fixed_steps: int | None = None,
    choice: Choice | None = None,
    lookahead: int = 0,
) -> Best:
    """Find each sentence's `n_best` translations of at most `limit` tokens.

    Finished sentences leave the batch and the cache grows, unless `fixed_steps`, above every limit, is given.
    Then no shape changes, as XLA demands: the cache starts as masked padding, and each step replaces one slot.
    """
    choose, notes = choice or Choice(_most_probable, ())
    steps = fixed_steps or ops.max(limit) + 1
    penalties = length_penalty(ops.arange(steps, dtype="int32") + 1, alpha)  # for ending at each time

    def step(time: Tensor, live: Live, past: Any) -> tuple[Tensor, Live, Any]:
        past = take_all(past, ops.reshape(live.cache_row, (-1,)))
        logits, past = extend(ops.reshape(live.last, (-1, 1)), live.context, past, time)
        logits = ops.reshape(ops.cast(logits, "float32"), (-1, beam, logits.shape[-1]))
        rows = ops.reshape(ops.arange(ops.size(live.last), dtype="int32"), (-1, beam))
        # `log Σ exp` is taken off once, and not for every token: a continuation then scores `log_prob` plus its logit.
        live = live._replace(log_prob=live.log_prob - log_sum_exp(logits), cache_row=rows)
        for rule in rules:
            logits = rule(logits, live, time)
        live = _finish(choose(live, logits, time), take_rows(penalties, time))
        latest = ops.minimum(time + lookahead, live.limit) if lookahead else live.limit
        live = _stop_if_beaten(live, take_rows(penalties, latest), n_best)
        return time + 1, live, keras.tree.map_structure(lambda x: x[:, :, 1:], past) if fixed_steps else past

    def shrink_batch(time: Tensor, live: Live, past: Any, best: Best) -> tuple[Tensor, Live, Any, Best]:
        """Take steps until a sentence is finished, keep its results, and take it out of the batch."""
        time, live, past = ops.while_loop(lambda _, live, __: ops.all(_is_live(live)), step, (time, live, past))
        best = keras.tree.map_structure(lambda x, new: ops.scatter_update(x, live.row[:, None], new), best, live.best)
        return time, take_all(live, ops.nonzero(_is_live(live))[0]), past, best

    padding = fixed_steps or 0 * steps  # a computed zero, or TensorFlow would hold the cache to that size
    live, past = _start(context, limit, beam, steps, notes), empty_past(ops.shape(limit)[0] * beam, padding)
    start = (ops.convert_to_tensor(0, "int32"), live, past)
    if fixed_steps:
        return ops.while_loop(lambda _, live, __: ops.any(_is_live(live)), step, start)[1].best
    return ops.while_loop(lambda _, live, *__: ops.size(live.row) > 0, shrink_batch, (*start, live.best))[-1]


def _start(context: Any, limit: Tensor, beam: int, steps: Tensor, notes: Any) -> Live:
    """One live hypothesis for each sentence, which holds only START."""
    batch = ops.shape(limit)[0]
    ids, none = ops.full((batch, beam, steps), PAD, "int32"), ops.full((batch, beam), IMPOSSIBLE, "float32")
    return Live(
        row=ops.arange(batch, dtype="int32"),
        limit=limit[:, None],
        context=context,
        best=Best(ids, none, notes),
        last=ops.full((batch, beam), START, "int32"),
        ids=ids,
        log_prob=none * ops.convert_to_tensor([0.0] + [1.0] * (beam - 1), "float32"),
        cache_row=ops.zeros((batch, beam), "int32"),
        notes=notes,
    )


def _most_probable(live: Live, logits: Tensor, time: Tensor) -> Live:
    """Keep each sentence's most probable continuations."""
    log_prob, parent, last = top_k(logits, logits.shape[1], live.log_prob)
    return continued(live, parent, last, log_prob, time)


def continued(live: Live, parent: Tensor, last: Tensor, log_prob: Tensor, time: Tensor) -> Live:
    """The hypotheses that add the tokens `last` to their parents in the beam."""
    written = ops.expand_dims(ops.where(ops.equal(last, END), PAD, last), 2)
    is_now = ops.cast(ops.equal(ops.arange(ops.shape(live.ids)[2], dtype="int32"), time), "int32")
    ids = take_each(live.ids, parent) + written * is_now  # onto padding, which is 0
    return live._replace(last=last, ids=ids, log_prob=log_prob, cache_row=take_each(live.cache_row, parent))


def _finish(live: Live, penalty: Tensor) -> Live:
    """Take the hypotheses that have just ended out of the beam, and keep those among their sentence's best."""
    ended, old = ops.equal(live.last, END), live.best
    scores = ops.where(ended & (live.log_prob > IMPOSSIBLE / 2), live.log_prob / penalty, IMPOSSIBLE)
    score, places = ops.top_k(ops.concatenate([old.score, scores], axis=1), scores.shape[1])

    def among(old: Tensor, new: Tensor) -> Tensor:
        return take_each(ops.concatenate([old, new], axis=1), places)

    best = Best(among(old.ids, live.ids), score, keras.tree.map_structure(among, old.notes, live.notes))
    return live._replace(best=best, log_prob=ops.where(ended, IMPOSSIBLE, live.log_prob))


def _stop_if_beaten(live: Live, penalty: Tensor, n_best: Tensor) -> Live:
    """Drop all of a sentence's hypotheses once none could be among its `n_best`.

    A log-probability only falls and the penalty only grows, so the most that a hypothesis can score is its present
    log-probability over the `penalty` at the length limit. A lookahead takes the penalty just a few tokens on: the
    search then stops sooner, and misses only a translation that has many more tokens, all of them nearly certain.
    """
    bound = ops.max(live.log_prob, axis=1, keepdims=True) / penalty
    return live._replace(log_prob=ops.where(bound > live.best.score[:, n_best - 1, None], live.log_prob, IMPOSSIBLE))


def _is_live(live: Live) -> Tensor:
    return ops.max(live.log_prob, axis=1) > IMPOSSIBLE / 2


def take_all(tensors: Any, rows: Tensor) -> Any:
    return keras.tree.map_structure(lambda x: take_rows(x, rows), tensors)
