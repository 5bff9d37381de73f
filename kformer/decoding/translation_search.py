"""What a translator adds to the paper's search: two ways to search less, and a note on `<unk>`.

With no `beam_margin` and a `lookahead` of 0, it finds exactly what the paper's search finds.
"""

from keras import ops

from kformer.backend import Tensor
from kformer.config import IMPOSSIBLE, UNKNOWN
from kformer.decoding.beam_search import BeamSearch, State


class TranslationSearch(BeamSearch):
    """The search with a margin and a lookahead. Each hypothesis has the note `unknown`."""

    def start(self, first: int, limit: Tensor, steps: Tensor) -> State:
        """Return the state before the first step, in which no hypothesis has wanted `<unk>`."""
        state = super().start(first, limit, steps)
        return with_first_notes(state, {"unknown": ops.zeros_like(state.live.score)})

    def choose(self, state: State, log_probs: Tensor, time: Tensor) -> State:
        """Keep each sentence's most probable continuations, apart from the hopeless."""
        state = note_unknown(state, log_probs[:, :, UNKNOWN], ops.max(log_probs, axis=2))
        return self.drop_hopeless(super().choose(state, log_probs, time))

    def drop_hopeless(self, state: State) -> State:
        """Drop the hypotheses that are more than the margin behind their sentence's best.

        Such a one hardly ever wins (Freitag and Al-Onaizan, 2017). It may well come second, so a
        search for several translations keeps it.
        """
        if self.config.beam_margin is None:
            return state
        score = state.live.score
        is_hopeless = (score < score[:, :1] - self.config.beam_margin) & (self.n_best == 1)
        live = state.live._replace(score=ops.where(is_hopeless, IMPOSSIBLE, score))
        return state._replace(live=live)

    def longest(self, state: State, time: Tensor) -> Tensor:
        """Assume that a live hypothesis ends within `lookahead` tokens.

        The search then stops sooner. It misses only a translation that has many more tokens, all
        of them nearly certain.
        """
        if not self.config.lookahead:
            return state.limit
        return ops.minimum(time + self.config.lookahead, state.limit)


def with_first_notes(state: State, notes: dict[str, Tensor]) -> State:
    """Return a first state in which every hypothesis has these notes too."""
    notes = dict(state.live.notes) | notes
    live = state.live._replace(notes=notes)
    return state._replace(live=live, finished=state.finished._replace(notes=notes))


def note_unknown(state: State, of_unknown: Tensor, highest: Tensor) -> State:
    """Note the probability of `<unk>` for each hypothesis for which it is the likeliest token.

    That token is banned, so the letter that the model means by it will be missing. `of_unknown` is
    its log-probability, and `highest` that of the likeliest token, each as `[batch, beam]`.
    """
    wish = ops.where(of_unknown >= highest, ops.exp(of_unknown), 0.0)
    notes = state.live.notes | {"unknown": ops.maximum(state.live.notes["unknown"], wish)}
    return state._replace(live=state.live._replace(notes=notes))
