"""Running sentences in groups of similar length.

That bounds the memory, and a long sentence does not slow the short ones.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import keras

from kformer.backend import Tensor
from kformer.backend.compiling import needs_fixed_shapes
from kformer.backend.devices import accelerator_memory
from kformer.fast.lanes import map_over_cores
from kformer.text.tokenizer import pad

BATCH_TOKENS = 1024
"""Tokens a side, padding included, that are run together."""

_WIDE_BEAM = 8  # memory grows with the beam, so a wider one than this gets a smaller group
_NARROWEST = 16  # of the fixed shapes
_MOST_PADDING = 4  # a shape also serves sentences that are this many times narrower
_GROUPS_PER_COMPILATION = {"cpu": 4, "gpu": 64}  # roughly, that run while one shape compiles

Room = Callable[[int], int]
"""Returns how many sentences of a width a GPU has room for."""


class Shape(NamedTuple):
    """The shape to which a group is padded."""

    rows: int
    width: int


class Group(NamedTuple):
    """Sentences that are run together."""

    members: list[int]  # their numbers
    rows: int
    width: int


def group_tokens(total: Tensor, beam: int = 1) -> Tensor:
    """Return how many of a request's `total` tokens to run together.

    The number of groups is even, which keeps two cores busy.
    """
    groups = 2 * (total // (2 * BATCH_TOKENS) + 1)
    tokens = total // groups + 64  # with a margin for padding, and for small requests
    return _for_beam(tokens, beam)


def _for_beam(tokens: Tensor, beam: int) -> Tensor:
    return tokens * _WIDE_BEAM // max(beam, _WIDE_BEAM)


def run_in_groups(
    function: Callable[..., Any],
    *sides: Sequence[Sequence[int]],
    margins: Sequence[int] = (),
    beam: int = 1,
    room: Room | None = None,
) -> list[Any]:
    """Return each sentence's row of what `function` makes of the padded `sides`.

    The last sides are wider than their group by their `margins`.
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

    groups = list(plan_groups(lengths, beam, room))
    results: list[Any] = [None] * len(lengths)
    for group, tables in zip(groups, map_over_cores(run, groups), strict=True):
        for row, member in enumerate(group.members):
            results[member] = keras.tree.map_structure(operator.itemgetter(row), tables)
    return results


def plan_groups(lengths: list[int], beam: int = 1, room: Room | None = None) -> Iterator[Group]:
    """Yield the groups for sentences of these lengths, the longest first."""
    order = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    tokens = group_tokens(sum(lengths) + len(order), beam)
    shape = None
    done = 0
    while done < len(order):
        width = lengths[order[done]] + 1  # with END
        left = len(order) - done
        if not needs_fixed_shapes():
            rows = _with_room(max(1, tokens // width), width, left, room)
            shape = Shape(min(rows, left), width)
        elif not (shape and _is_worth_keeping(shape, width, left)):
            width = _fixed_width(width)
            rows = _with_room(
                max(1, _for_beam(BATCH_TOKENS // 2, beam) // width), width, left, room
            )
            shape = Shape(rows if len(order) >= 4 else 1, width)
        yield Group(order[done : done + shape.rows], shape.rows, shape.width)
        done += shape.rows


def _fixed_width(width: int) -> int:
    """Round a width up to a power of two, so that a few shapes serve all input."""
    return max(_NARROWEST, 1 << (width - 1).bit_length())


def _with_room(rows: int, width: int, left: int, room: Room | None) -> int:
    """Return as many rows as a GPU has room for, if enough sentences are left, and else `rows`."""
    if room and left > 4 * rows:
        return max(rows, room(width))
    return rows


def _is_worth_keeping(shape: Shape, width: int, left: int) -> bool:
    """Return whether the sentences that are `left` cost less in `shape` than a new shape would."""
    if shape.width > _MOST_PADDING * _fixed_width(width):
        return False
    groups = math.ceil(left / shape.rows)
    is_cheap = groups <= _GROUPS_PER_COMPILATION["gpu" if accelerator_memory() else "cpu"]
    return is_cheap or shape.width == _fixed_width(width)
