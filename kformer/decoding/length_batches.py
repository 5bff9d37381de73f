"""Running sentences in groups of similar length, so that memory is bounded and a long one does not slow the rest."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import keras

from kformer.backend import Tensor
from kformer.backend.compiling import needs_fixed_shapes
from kformer.backend.devices import accelerator_memory
from kformer.backend.lanes import map_over_cores
from kformer.text.tokenizer import pad

BATCH_TOKENS = 1024
"""Tokens a side, padding included, that are run together."""

_WIDE_BEAM = 8  # memory grows with the beam, so a wider one than this gets a smaller group
_NARROWEST = 16  # of the fixed shapes
_MOST_PADDING = 4  # a shape also serves sentences that are this many times narrower
_GROUPS_PER_COMPILATION = {
    "cpu": 4,
    "gpu": 64,
}  # roughly how many groups run in the time that one shape compiles


class Shape(NamedTuple):
    rows: int
    width: int


def group_tokens(total: Tensor, beam: int = 1) -> Tensor:
    """How many of a request's `total` tokens to run together: an even number of groups keeps two cores busy."""
    tokens = (
        total // (2 * (total // (2 * BATCH_TOKENS) + 1)) + 64
    )  # the margin is for padding, and small requests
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
    lengths = [
        max(len(ids) - m for ids, m in zip(row, margins, strict=True))
        for row in zip(*sides, strict=True)
    ]

    def run(group: tuple[list[int], int, int]) -> Any:
        members, rows, width = group
        return function(
            *(
                pad([s[i] for i in members], rows, width + m)
                for s, m in zip(sides, margins, strict=True)
            )
        )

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
    tokens = group_tokens(sum(lengths) + len(order), beam)
    shape = None
    done = 0
    while done < len(order):
        width = lengths[order[done]] + 1
        left = len(order) - done
        if not needs_fixed_shapes():
            rows = _with_room(max(1, tokens // width), width, left, room)
            shape = Shape(min(rows, left), width)
        elif not (shape and _is_worth_keeping(shape, width, left)):
            width = _fixed_width(width)
            rows = _with_room(max(1, for_beam(BATCH_TOKENS // 2, beam) // width), width, left, room)
            shape = Shape(rows if len(order) >= 4 else 1, width)
        yield order[done : done + shape.rows], shape.rows, shape.width
        done += shape.rows


def _fixed_width(width: int) -> int:
    """Round a width up to a power of two, so that a few shapes serve all input."""
    return max(_NARROWEST, 1 << (width - 1).bit_length())


def _with_room(rows: int, width: int, left: int, room: Callable[[int], int] | None) -> int:
    """Return as many rows as a GPU has room for, if enough sentences are left to need them, and else `rows`."""
    if room and left > 4 * rows:
        return max(rows, room(width))
    return rows


def _is_worth_keeping(shape: Shape, width: int, left: int) -> bool:
    """Return whether the sentences that are `left`, of at most `width`, cost less in `shape` than a new shape would."""
    if shape.width > _MOST_PADDING * _fixed_width(width):
        return False
    groups = math.ceil(left / shape.rows)
    is_cheap = groups <= _GROUPS_PER_COMPILATION["gpu" if accelerator_memory() else "cpu"]
    return is_cheap or shape.width == _fixed_width(width)
