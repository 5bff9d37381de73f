"""Running sentences in groups of similar length, so that memory is bounded and a long one does not slow the rest."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras

from kformer.backend import Tensor
from kformer.backend.compiling import needs_fixed_shapes
from kformer.backend.lanes import map_over_cores
from kformer.text.tokenizer import pad

BATCH_TOKENS = 1024
"""Tokens a side, padding included, that are run together."""

_WIDE_BEAM = 8  # memory grows with the beam, so a wider one than this gets a smaller group


def group_tokens(total: Tensor, beam: int = 1) -> Tensor:
    """How many of a request's `total` tokens to run together: an even number of groups keeps two cores busy."""
    tokens = total // (2 * (total // (2 * BATCH_TOKENS) + 1)) + 64  # the margin is for padding, and small requests
    return for_beam(tokens, beam)


def for_beam(amount: Tensor, beam: int) -> Tensor:
    return amount * _WIDE_BEAM // max(beam, _WIDE_BEAM)


def run_in_groups(
    function: Callable[..., Any],
    *sides: Sequence[Sequence[int]],
    margins: Sequence[int] = (),
    beam: int = 1,
    room: Callable[[int], int] | None = None,
) -> list[Any]:
    """Each sentence's row of what `function` makes of the padded `sides`.

    The last sides are wider by their `margins`, and do not count that much of their length.
    """
    margins = [*[0] * (len(sides) - len(margins)), *margins]
    lengths = [max(len(ids) - m for ids, m in zip(row, margins, strict=True)) for row in zip(*sides, strict=True)]

    def run(group: tuple[list[int], int, int]) -> Any:
        members, rows, width = group
        return function(*(pad([s[i] for i in members], rows, width + m) for s, m in zip(sides, margins, strict=True)))

    results: list[Any] = [None] * len(lengths)
    groups = list(plan_groups(lengths, beam, room))
    for (members, _, _), tables in zip(groups, map_over_cores(run, groups), strict=True):
        for row, i in enumerate(members):
            results[i] = keras.tree.map_structure(operator.itemgetter(row), tables)
    return results


def plan_groups(
    lengths: list[int], beam: int = 1, room: Callable[[int], int] | None = None
) -> Iterator[tuple[list[int], int, int]]:
    """Members, rows and width of each group, longest first. A GPU has `room` for more rows of a given width."""
    order = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    done, tokens = 0, group_tokens(sum(lengths) + len(order), beam)
    while done < len(order):
        width = lengths[order[done]] + 1
        left, rows = len(order) - done, max(1, tokens // width)
        if is_fixed := needs_fixed_shapes():  # powers of two, and three numbers of rows: a few shapes serve all input
            width = max(16, 1 << (width - 1).bit_length())
            rows = max(1, for_beam(BATCH_TOKENS // 2, beam) // width)
        if room and left > 4 * rows:
            rows = max(rows, room(width))
        if not is_fixed:
            rows = min(rows, left)
        elif len(order) < 4:
            rows = 1
        yield order[done : done + rows], rows, width
        done += rows
