"""Layers that share their weights (Dehghani et al., 2019): a stack is one block, run repeatedly."""

from collections.abc import Callable
from typing import Any


def shared_blocks(new_block: Callable[[str], Any], count: int) -> list[Any]:
    """Return one new block, `count` times. Each of a decoder's passes still has its own cache."""
    return [new_block("block_0")] * count
