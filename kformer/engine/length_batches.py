"""Running sentences in groups of similar length.

That bounds the memory, and a long sentence does not slow the short ones.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kformer.backend import Tensor
from kformer.text.tokenizer import pad

BATCH_TOKENS = 1024
"""Tokens a side, padding included, that are run together."""

_WIDE_BEAM = 8  # memory grows with the beam, so a wider one than this gets a smaller group

Room = Callable[[int], int]
"""Returns how many sentences of a width a GPU has room for."""


class Group(NamedTuple):
    """Sentences that are run together, and the shape to which they are padded."""

    members: list[int]  # their numbers
    rows: int
    width: int


def group_tokens(total: Tensor, beam: int = 1, most: int = BATCH_TOKENS) -> Tensor:
    """Return how many of a request's `total` tokens to run together.

    The number of groups is even, which keeps two cores busy.
    """
    groups = 2 * (total // (2 * most) + 1)
    tokens = total // groups + 64  # with a margin for padding, and for small requests
    return for_beam(tokens, beam)


def for_beam(tokens: Tensor, beam: int) -> Tensor:
    """Return as many of so many tokens as a group may have with this beam."""
    return tokens * _WIDE_BEAM // max(beam, _WIDE_BEAM)


def plan_groups(
    lengths: list[int], beam: int = 1, room: Room | None = None, most_tokens: int = BATCH_TOKENS
) -> Iterator[Group]:
    """Yield the groups for sentences of these lengths, the longest first."""
    order = longest_first(lengths)
    tokens = group_tokens(sum(lengths) + len(order), beam, most_tokens)
    done = 0
    while done < len(order):
        width = lengths[order[done]] + 1  # with END
        rows = with_room(max(1, tokens // width), width, len(order) - done, room)
        members = order[done : done + rows]
        yield Group(members, len(members), width)
        done += rows


def longest_first(lengths: list[int]) -> list[int]:
    """Return the numbers of the sentences, from the longest to the shortest."""
    return sorted(range(len(lengths)), key=lambda i: -lengths[i])


def with_room(rows: int, width: int, left: int, room: Room | None) -> int:
    """Return as many rows as a GPU has room for, if enough sentences are left, and else `rows`."""
    if room and left > 4 * rows:
        return max(rows, room(width))
    return rows


def run_in_groups(
    function: Callable[..., Any],
    sides: Sequence[Sequence[Sequence[int]]],
    plan: Callable[[list[int]], Iterable[Group]],
    map_groups: Callable[[Callable[[Group], Any], list[Group]], Iterable[Any]],
    margins: Sequence[int] = (),
) -> list[Any]:
    """Return each sentence's row of what `function` makes of the padded `sides`.

    The function gives one array, or a tuple of them. The last sides are wider than their group by
    their `margins`.
    """
    margins = [0] * (len(sides) - len(margins)) + list(margins)
    lengths = []
    for sentence in zip(*sides, strict=True):
        lengths.append(
            max(len(ids) - margin for ids, margin in zip(sentence, margins, strict=True))
        )

    def run(group: Group) -> Any:
        padded = []
        for side, margin in zip(sides, margins, strict=True):
            padded.append(pad([side[i] for i in group.members], group.rows, group.width + margin))
        return function(*padded)

    groups = list(plan(lengths))
    results: list[Any] = [None] * len(lengths)
    for group, tables in zip(groups, map_groups(run, groups), strict=True):
        rows = zip(*tables, strict=True) if isinstance(tables, tuple) else tables
        for member, row in zip(group.members, rows, strict=False):  # the rest only fill it up
            results[member] = row
    return results
