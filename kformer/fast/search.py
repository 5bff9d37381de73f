"""The beam search with shapes that change, which XLA forbids and a CPU gains by.

It takes the steps of a `BeamSearch`, and finds the same translations. But only live hypotheses go
through the decoder, a finished sentence leaves the batch, and the cache grows from nothing.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from keras import ops
from keras.tree import map_structure

from kformer.backend import Tensor
from kformer.backend.indexing import take_all, take_each, true_places
from kformer.config import UNKNOWN
from kformer.decoding.beam_search import BeamSearch, Hypotheses, State, continued
from kformer.decoding.rules import ProperText
from kformer.decoding.translation_search import TranslationSearch, note_unknown
from kformer.fast.beams import Beams
from kformer.fast.top_k import BanTable, best_tokens, highest, log_sum_exp

ExtendRows = Callable[[Tensor, Any, Any, Tensor, Beams], tuple[Tensor, Any]]
"""`(ids, context, cache, time, beams) -> (logits, cache)`, with a row for each live hypothesis."""

Choose = Callable[[State, Tensor, Beams, Tensor], State]
"""`(state, logits, beams, time) -> state`, with logits of `[rows, vocab]`."""


class _Batch(NamedTuple):
    """The sentences that are still being searched."""

    state: State
    context: Any  # tensors of [batch, ...]
    cache_row: Tensor  # [batch, beam]: the row of the cache that each hypothesis continues

    def is_unfinished(self) -> Tensor:
        return ops.any(self.state.live.exist(), axis=1)


def run_shrinking(
    search: BeamSearch, extend: ExtendRows, context: Any, cache: Any, state: State
) -> Hypotheses:
    """Return what `search.run` would. `context` and `cache` have one row for each sentence."""
    choose = _choice_by_blocks(search) or _plain_choice(search)

    def step(time: Tensor, batch: _Batch, cache: Any) -> tuple[Tensor, _Batch, Any]:
        beams = Beams.of(batch.state.live.exist())
        cache = take_all(cache, beams.to_rows(batch.cache_row))
        ids = ops.expand_dims(beams.to_rows(batch.state.last), 1)  # [rows, 1]
        logits, cache = extend(ids, batch.context, cache, time, beams)
        if len(logits.shape) == 3:
            logits = ops.reshape(logits, (-1, logits.shape[-1]))
        state = choose(batch.state, logits, beams, time)
        cache_row = take_each(beams.row, state.parent)
        return time + 1, _Batch(search.retire(state, time), batch.context, cache_row), cache

    def all_go_on(_: Tensor, batch: _Batch, __: Any) -> Tensor:
        return ops.all(batch.is_unfinished())

    def shrink(time: Tensor, batch: _Batch, cache: Any, results: Hypotheses) -> tuple[Any, ...]:
        """Take steps until a sentence is finished, keep its results, and drop it."""
        time, batch, cache = ops.while_loop(all_go_on, step, (time, batch, cache))
        places = ops.expand_dims(batch.state.sentence, 1)
        finished = batch.state.finished
        results = map_structure(
            lambda x, new: ops.scatter_update(x, places, new), results, finished
        )
        return time, take_all(batch, true_places(batch.is_unfinished())), cache, results

    def any_is_left(_: Tensor, batch: _Batch, *__: Any) -> Tensor:
        return ops.size(batch.state.sentence) > 0

    cache_row = ops.zeros_like(state.parent) + ops.expand_dims(state.sentence, 1)
    first = (ops.convert_to_tensor(0, "int32"), _Batch(state, context, cache_row), cache)
    *_, results = ops.while_loop(any_is_left, shrink, (*first, state.finished))
    return results


def _plain_choice(search: BeamSearch) -> Choose:
    """Return the search's own way to choose, for logits in rows."""

    def choose(state: State, logits: Tensor, beams: Beams, time: Tensor) -> State:
        return search.choose(state, beams.to_beams(ops.log_softmax(logits)), time)

    return choose


def _choice_by_blocks(search: BeamSearch) -> Choose | None:
    """Return a quicker way to choose, for the usual search with no rule but `ProperText`."""
    if type(search) is not TranslationSearch or len(search.rules) != 1:
        return None
    (rule,) = search.rules
    if not isinstance(rule, ProperText):
        return None
    bans = BanTable(rule.allowed)

    def choose(state: State, logits: Tensor, beams: Beams, time: Tensor) -> State:
        # `log Σ exp` is taken off each hypothesis's score once, and not off each of its logits.
        normaliser = log_sum_exp(logits)  # [rows]
        of_unknown = beams.to_beams(logits[:, UNKNOWN] - normaliser)
        state = note_unknown(state, of_unknown, beams.to_beams(highest(logits) - normaliser))
        offsets = state.live.score - beams.to_beams(normaliser)
        score, parent, token = best_tokens(logits, beams, offsets, bans, rule.case(state, time))
        return search.drop_hopeless(continued(state, parent, token, score, time))

    return choose
