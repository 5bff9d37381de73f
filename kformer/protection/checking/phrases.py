"""Counting many phrases in one pass over a text, by the automaton of Aho and Corasick (1975).

A long text may hold thousands of names. A search for each in turn would take quadratic time.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field


@dataclass(eq=False)
class _State:
    """The start of one or more phrases."""

    following: dict[str, "_State"] = field(default_factory=dict)
    fallback: "_State | None" = None  # the longest end of this state that also starts a phrase
    visits: int = 0


def count_phrases(
    phrases: Iterable[str], text: str, split: Callable[[str], Sequence[str]] = list
) -> Counter[str]:
    """Return how often each phrase stands in the text, as whole units of `split`."""
    root = _State()
    ends = {phrase: _add(root, split(phrase)) for phrase in set(phrases)}
    if not ends:
        return Counter()
    shortest_first = _link(root)

    state = root
    for unit in split(text):
        state = _step(state, unit)
        state.visits += 1
    for state in reversed(shortest_first):
        if state.fallback:
            state.fallback.visits += state.visits
    return Counter({phrase: end.visits for phrase, end in ends.items()})


def _add(root: _State, units: Sequence[str]) -> _State:
    """Add a phrase, and return the state at its end."""
    state = root
    for unit in units:
        state = state.following.setdefault(unit, _State())
    return state


def _link(root: _State) -> list[_State]:
    """Give each state its fallback, and return them all, the shortest first."""
    states = [root]
    for state in states:  # which grows meanwhile
        for unit, longer in state.following.items():
            longer.fallback = _step(state.fallback, unit) if state.fallback else root
            states.append(longer)
    return states


def _step(state: _State, unit: str) -> _State:
    """Return the state after one more unit of the text."""
    while unit not in state.following and state.fallback:
        state = state.fallback
    return state.following.get(unit, state)
