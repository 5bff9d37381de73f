"""Groups of sentences for XLA, which compiles a search once for each shape, and so wants few."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from kformer.backend.devices import accelerator_memory
from kformer.engine.length_batches import (
    BATCH_TOKENS,
    Group,
    Room,
    for_beam,
    longest_first,
    with_room,
)

_NARROWEST = 16
_MOST_PADDING = 4  # a shape also serves sentences that are this many times narrower
_GROUPS_PER_COMPILATION = {"cpu": 4, "gpu": 64}  # roughly, that run while one shape compiles


class _Shape(NamedTuple):
    rows: int
    width: int


def plan_fixed_groups(
    lengths: list[int], beam: int = 1, room: Room | None = None
) -> Iterator[Group]:
    """Yield the groups for sentences of these lengths, the longest first."""
    order = longest_first(lengths)
    shape = None
    done = 0
    while done < len(order):
        width = lengths[order[done]] + 1  # with END
        left = len(order) - done
        if not (shape and _is_worth_keeping(shape, width, left)):
            width = _fixed_width(width)
            rows = max(1, for_beam(BATCH_TOKENS // 2, beam) // width)
            rows = with_room(rows, width, left, room)
            shape = _Shape(rows if len(order) >= 4 else 1, width)
        yield Group(order[done : done + shape.rows], shape.rows, shape.width)
        done += shape.rows


def _fixed_width(width: int) -> int:
    """Round a width up to a power of two, so that a few shapes serve all input."""
    return max(_NARROWEST, 1 << (width - 1).bit_length())


def _is_worth_keeping(shape: _Shape, width: int, left: int) -> bool:
    """Return whether the sentences that are `left` cost less in `shape` than a new shape would."""
    if shape.width > _MOST_PADDING * _fixed_width(width):
        return False
    groups = math.ceil(left / shape.rows)
    is_cheap = groups <= _GROUPS_PER_COMPILATION["gpu" if accelerator_memory() else "cpu"]
    return is_cheap or shape.width == _fixed_width(width)
