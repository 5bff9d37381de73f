"""Beam search (section 6.1), on `keras.ops`. It knows no model, only a function that extends a prefix.

At each step the `beam` most probable continuations of a sentence are chosen. Those that end compete for the
sentence's best translations, and the rest stay live. So a beam of one is greedy search, and a beam that
holds every prefix is exhaustive. Nothing is shared between sentences: none depends on its batch.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from kformer.backend.kernels import take_rows
from kformer.config import END, PAD, START
from kformer.layers.base import Tensor

IMPOSSIBLE = -1e9
"""Stands for the logarithm of zero, and stays finite in sums."""

Extend = Callable[[Tensor, Any, Any, Tensor], tuple[Tensor, Any]]
"""`(ids, context, past, start) -> (logits, past)`, with ids of `[batch * beam, 1]`."""

Rule = Callable[[Tensor, "Live", Tensor], Tensor]
"""`(log_probs, live, time) -> log_probs`, of `[batch, beam, vocab]`, with what may not come next made `IMPOSSIBLE`."""


class Best(NamedTuple):
    """The best finished translations of every sentence, best first."""

    ids: Tensor  # [batch, beam, target], without START and END, padded
    score: Tensor  # [batch, beam]: log-probability, END included, over the length penalty
    notes: Any


class Live(NamedTuple):
    """The sentences that are still being searched, and their unfinished hypotheses."""

    row: Tensor  # [batch]: where each sentence stands in `Best`
    limit: Tensor  # [batch]: the most tokens that it may have before END
    context: Any  # tensors of [batch, ...]
    last: Tensor  # [batch, beam]
    ids: Tensor  # [batch, beam, target]
    log_prob: Tensor  # [batch, beam]
    past: Any  # tensors of [batch * beam, heads, time, d_head]
    notes: Any = ()  # tensors of [batch, beam, n], in which a `Choice` keeps what it knows of each hypothesis


class Choice(NamedTuple):
    """Another way to choose the next beam than `_most_probable`, and the notes that it starts with."""

    choose: Callable[[Live, Tensor, Tensor], tuple[Live, Tensor]]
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
) -> Best:
    """Find each sentence's `n_best` translations of at most `limit` tokens.

    Finished sentences leave the batch and the cache grows, unless `fixed_steps`, above every limit, is given.
    Then no shape changes, as XLA demands: the cache starts as masked padding, and each step replaces one slot.
    """
    choose, notes = choice or Choice(_most_probable, ())

    def step(time: Tensor, _: Tensor, live: Live, best: Best) -> tuple[Tensor, Tensor, Live, Best]:
        logits, past = extend(ops.reshape(live.last, (-1, 1)), live.context, live.past, time)
        log_probs = ops.log_softmax(ops.reshape(ops.cast(logits, "float32"), (-1, beam, logits.shape[-1])))
        for rule in rules:
            log_probs = rule(log_probs, live, time)
        live, parent = choose(live, log_probs, time)
        live, best = _finish(live, best, length_penalty(time + 1, alpha))
        searching = _can_win(live, ops.take(best.score, n_best - 1, axis=1), alpha)
        if fixed_steps:
            past = keras.tree.map_structure(lambda x: x[:, :, 1:], past)
        else:
            live, parent = take_all((live._replace(past=()), parent), ops.nonzero(searching)[0])
        return time + 1, ops.any(searching), live._replace(past=take_all(past, ops.reshape(parent, (-1,)))), best

    steps = fixed_steps or ops.max(limit) + 1
    padding = fixed_steps or 0 * steps  # a computed zero, or TensorFlow would hold the cache to that size
    start = _start(context, empty_past(ops.shape(limit)[0] * beam, padding), limit, beam, steps, notes)
    time, searching = ops.convert_to_tensor(0, "int32"), ops.convert_to_tensor(True)
    return ops.while_loop(lambda _, searching, *__: searching, step, (time, searching, *start))[-1]


def _start(context: Any, past: Any, limit: Tensor, beam: int, steps: Tensor, notes: Any) -> tuple[Live, Best]:
    """One live hypothesis for each sentence, which holds only START."""
    batch = ops.shape(limit)[0]
    only_first = ops.convert_to_tensor([0.0] + [IMPOSSIBLE] * (beam - 1), "float32")
    live = Live(
        row=ops.arange(batch, dtype="int32"),
        limit=limit,
        context=context,
        last=ops.full((batch, beam), START, "int32"),
        ids=ops.full((batch, beam, steps), PAD, "int32"),
        log_prob=ops.zeros((batch, beam), "float32") + only_first,
        past=past,
        notes=notes,
    )
    return live, Best(live.ids, ops.full((batch, beam), IMPOSSIBLE, "float32"), notes)


def _most_probable(live: Live, log_probs: Tensor, time: Tensor) -> tuple[Live, Tensor]:
    """Keep each sentence's most probable continuations. Also gives their parents, as rows of `[batch * beam]`."""
    _, beam, vocab = log_probs.shape
    log_prob, places = top_k(live.log_prob[:, :, None] + log_probs, beam)
    parent, last = places // vocab, places % vocab
    return continued(live, parent, last, log_prob, time), parent


def continued(live: Live, parent: Tensor, last: Tensor, log_prob: Tensor, time: Tensor) -> Live:
    """The hypotheses that add the tokens `last` to their parents."""
    steps = ops.shape(live.ids)[2]
    ids = take_rows(ops.reshape(live.ids, (-1, steps)), parent)
    written = ops.where(ops.equal(last, END), PAD, last)
    ids = ops.where(ops.equal(ops.arange(steps, dtype="int32"), time), written[:, :, None], ids)
    return live._replace(last=last, ids=ids, log_prob=log_prob)


def _finish(live: Live, best: Best, penalty: Tensor) -> tuple[Live, Best]:
    """Take the hypotheses that have just ended out of the beam, and keep those among their sentence's best."""
    ended = ops.equal(live.last, END)
    scores = ops.where(ended & (live.log_prob > IMPOSSIBLE / 2), live.log_prob / penalty, IMPOSSIBLE)
    old = take_all(best, live.row)
    score, places = _top_places(ops.concatenate([old.score, scores], axis=1), scores.shape[1])

    def among(old: Tensor, new: Tensor) -> Tensor:
        return take_rows(ops.reshape(ops.concatenate([old, new], axis=1), (-1, ops.shape(new)[2])), places)

    kept = Best(among(old.ids, live.ids), score, keras.tree.map_structure(among, old.notes, live.notes))
    best = keras.tree.map_structure(lambda x, new: ops.scatter_update(x, live.row[:, None], new), best, kept)
    return live._replace(log_prob=ops.where(ended, IMPOSSIBLE, live.log_prob)), best


def _can_win(live: Live, to_beat: Tensor, alpha: float) -> Tensor:
    """Whether a live hypothesis could still beat its sentence's score `to_beat`, `[batch]`.

    A log-probability only falls and the penalty only grows, so the most that a hypothesis can score is its
    present log-probability over the penalty of the longest translation allowed.
    """
    log_prob = ops.max(live.log_prob, axis=1)
    bound = log_prob / length_penalty(live.limit + 1, alpha)
    return (log_prob > IMPOSSIBLE / 2) & (bound > take_rows(to_beat, live.row))


def top_k(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each sentence's `k` highest of `[batch, beam, vocab]`, and their places in the flattened `x`.

    They must lie in the `k` blocks with the highest maxima, and a maximum is far cheaper than `ops.top_k`.
    """
    _, beam, vocab = x.shape
    size = max(n for n in range(1, math.isqrt(vocab) + 1) if vocab % n == 0)
    if 4 * size < math.isqrt(vocab):  # it has no good divisor, so pad it to a size that has
        padding = -vocab % math.isqrt(vocab)
        values, places = top_k(ops.pad(x, [(0, 0), (0, 0), (0, padding)], constant_values=-math.inf), k)
        return values, places - places // (vocab + padding) * padding
    blocks = ops.reshape(x, (-1, size))
    _, chosen = _top_places(ops.reshape(ops.max(blocks, axis=1), (-1, beam * vocab // size)), k)
    values, places = _top_places(ops.reshape(take_rows(blocks, chosen), (-1, k * size)), k)
    return values, take_rows(ops.reshape(chosen, (-1,)), places // size) * size + places % size


def _top_places(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each row's `k` highest, and their places in the flattened `x`."""
    values, columns = ops.top_k(x, k)
    return values, ops.cast(columns, "int32") + x.shape[1] * ops.arange(ops.shape(x)[0], dtype="int32")[:, None]


def take_all(tensors: Any, rows: Tensor) -> Any:
    return keras.tree.map_structure(lambda x: take_rows(x, rows), tensors)
