"""Beam search (section 6.1). It knows no model, only a function that extends a prefix.

A hypothesis is the beginning of a translation. Each step extends every live hypothesis by every
token, and keeps the `beam` most probable results. Those that have just ended leave the beam, and
compete to be the sentence's best. So a beam of one is greedy search. No shape ever changes, as XLA
demands: an empty place in a beam holds a hypothesis that scores `IMPOSSIBLE`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from keras import ops
from keras.tree import map_structure

from kformer.backend import Tensor
from kformer.backend.indexing import take_each
from kformer.config import END, IMPOSSIBLE, PAD, DecodingConfig


class Hypotheses(NamedTuple):
    """A beam of hypotheses for each sentence, the best first."""

    ids: Tensor  # [batch, beam, target]: the tokens so far, without END, then padding
    score: Tensor  # [batch, beam]: the log-probability; once finished, divided by length_penalty
    notes: Any = ()  # tensors of [batch, beam, ...] that a subclass keeps for each hypothesis

    def select(self, places: Tensor) -> "Hypotheses":
        """Return each sentence's hypotheses at these `[batch, beam]` places of its own beam."""
        return map_structure(lambda x: take_each(x, places), self)

    def exist(self) -> Tensor:
        """Return which places of the beams are not empty, `[batch, beam]`."""
        return self.score > IMPOSSIBLE / 2


class State(NamedTuple):
    """What the search knows between two steps."""

    live: Hypotheses
    finished: Hypotheses
    last: Tensor  # [batch, beam]: each live hypothesis's newest token
    parent: Tensor  # [batch, beam]: the place that it had in the beam before that token
    limit: Tensor  # [batch, 1]: the most tokens that a translation may have before END
    sentence: Tensor  # [batch]: each sentence's number, for rules that keep tables


Extend = Callable[[Tensor, Any, Tensor], tuple[Tensor, Any]]
"""One step of the decoder: `(ids, cache, time) -> (logits, cache)`, with `batch * beam` rows.

The cache keeps its shape: `extend` in `decode.py` drops one slot of padding for each new position.
"""

Rule = Callable[[Tensor, State, Tensor], Tensor]
"""`(log_probs, state, time) -> log_probs`, with whatever may not come next made `IMPOSSIBLE`."""


@dataclass
class BeamSearch:
    """The search. One of its `rules` must allow nothing but END at the length limit."""

    config: DecodingConfig
    rules: Sequence[Rule]
    n_best: Tensor = 1  # it goes on until this many translations of each sentence are certain

    @property
    def beam(self) -> int:
        """The number of hypotheses for each sentence."""
        return self.config.beam_size

    def run(self, extend: Extend, cache: Any, state: State) -> Hypotheses:
        """Take steps from `state` until no hypothesis is live, and return the finished ones."""

        def step(time: Tensor, state: State, cache: Any) -> tuple[Tensor, State, Any]:
            logits, cache = extend(ops.reshape(state.last, (-1, 1)), cache, time)
            logits = ops.reshape(logits, (-1, self.beam, logits.shape[-1]))  # [batch, beam, vocab]
            state = self.choose(state, ops.log_softmax(logits), time)
            cache = _follow_parents(cache, state.parent)
            return time + 1, self.retire(state, time), cache

        def goes_on(_: Tensor, state: State, __: Any) -> Tensor:
            return ops.any(state.live.exist())

        _, state, _ = ops.while_loop(
            goes_on, step, (ops.convert_to_tensor(0, "int32"), state, cache)
        )
        return state.finished

    def start(self, first: int, limit: Tensor, steps: Tensor) -> State:
        """Return the state before the first of at most `steps` steps, from the token `first`."""
        batch = ops.shape(limit)[0]
        shape = (batch, self.beam)
        ids = ops.full((*shape, steps), PAD, "int32")
        nothing = ops.full(shape, IMPOSSIBLE, "float32")
        is_first = ops.equal(ops.arange(self.beam), 0)  # or the beam would fill with copies
        return State(
            live=Hypotheses(ids, ops.where(is_first, 0.0, nothing)),
            finished=Hypotheses(ids, nothing),
            last=ops.full(shape, first, "int32"),
            parent=ops.zeros(shape, "int32"),
            limit=ops.expand_dims(limit, 1),
            sentence=ops.arange(batch, dtype="int32"),
        )

    def choose(self, state: State, log_probs: Tensor, time: Tensor) -> State:
        """Keep each sentence's most probable continuations, of all `beam * vocab`."""
        for rule in self.rules:
            log_probs = rule(log_probs, state, time)  # [batch, beam, vocab]
        vocab = log_probs.shape[-1]
        totals = ops.expand_dims(state.live.score, 2) + log_probs
        totals = ops.reshape(totals, (-1, self.beam * vocab))
        score, index = ops.top_k(totals, self.beam)  # [batch, beam]
        index = ops.cast(index, "int32")
        return continued(state, parent=index // vocab, token=index % vocab, score=score, time=time)

    def retire(self, state: State, time: Tensor) -> State:
        """Move those that have just ended among the finished, and stop where none can still win."""
        live = state.live
        has_ended = ops.equal(state.last, END)
        final_score = live.score / length_penalty(time + 1, self.config.length_penalty)
        ended = live._replace(score=ops.where(has_ended & live.exist(), final_score, IMPOSSIBLE))
        both = map_structure(lambda *x: ops.concatenate(x, axis=1), state.finished, ended)
        _, places = ops.top_k(both.score, self.beam)
        finished = both.select(places)

        # A log-probability only falls, and the penalty only grows. So no live hypothesis can score
        # more than its log-probability now, over the penalty of the longest translation.
        score = ops.where(has_ended, IMPOSSIBLE, live.score)
        penalty = length_penalty(self.longest(state, time) + 1, self.config.length_penalty)
        bound = ops.max(score, axis=1, keepdims=True) / penalty  # [batch, 1]
        can_win = bound > finished.score[:, self.n_best - 1, None]
        live = live._replace(score=ops.where(can_win, score, IMPOSSIBLE))
        return state._replace(live=live, finished=finished)

    def longest(self, state: State, time: Tensor) -> Tensor:
        """Return the most tokens that a live hypothesis may come to have, `[batch, 1]`."""
        return state.limit  # a subclass may look only some steps past `time`


def length_penalty(length: Tensor, alpha: float) -> Tensor:
    """Return what a log-probability is divided by, so that short translations do not always win.

    The paper takes it from Wu et al. (2016), with `alpha` = 0.6. The length counts END.
    """
    return ops.power((5.0 + ops.cast(length, "float32")) / 6.0, alpha)


def continued(state: State, parent: Tensor, token: Tensor, score: Tensor, time: Tensor) -> State:
    """Return the state whose live hypotheses each add a `token` to their `parent` in the beam."""
    live = state.live.select(parent)
    written = ops.where(ops.equal(token, END), PAD, token)
    is_now = ops.equal(ops.arange(ops.shape(live.ids)[2], dtype="int32"), time)  # [target]
    ids = ops.where(is_now, ops.expand_dims(written, 2), live.ids)
    return state._replace(live=live._replace(ids=ids, score=score), last=token, parent=parent)


def _follow_parents(cache: Any, parent: Tensor) -> Any:
    """Give each hypothesis its parent's row of the cache, whose rows are `batch * beam`."""
    batch, beam = parent.shape
    rows = ops.reshape(beam * ops.arange(batch, dtype="int32")[:, None] + parent, (-1,))
    return map_structure(lambda x: ops.take(x, rows, axis=0), cache)
