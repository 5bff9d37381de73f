"""Translating many texts a chunk at a time, so that there is progress to show."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from kformer import progress
from kformer.messages import say

_FIRST, _FEWEST, _MOST = 32, 128, 1024  # texts in a chunk; very few would leave cores idle
_SECONDS_A_CHUNK = 3
_SECONDS_BETWEEN_LINES = 5
_Result = TypeVar("_Result")


def search_all(
    search: Callable[[list[str]], Sequence[_Result]], texts: Sequence[str], description: str, lines: bool = False
) -> list[_Result]:
    """`search(texts)`, with a bar at a terminal. Elsewhere, `lines` asks for a line of progress now and then."""
    with progress.bar(description) as bar:
        if not (bar.is_shown or lines):
            return list(search(list(texts)))
        results: list[_Result] = []
        size, reported = _FIRST, time.monotonic()
        while chunk := list(texts[len(results) : len(results) + size]):
            began = time.monotonic()
            results += search(chunk)
            size = next_size(len(chunk), time.monotonic() - began)
            bar.update(len(results), len(texts))
            if not bar.is_shown and time.monotonic() - reported > _SECONDS_BETWEEN_LINES:
                reported = time.monotonic()
                say(f"{len(results):,} of {len(texts):,} translated")
        return results


def next_size(texts: int, seconds: float) -> int:
    """How many texts to take next, if the last chunk of so many `texts` took so many `seconds`."""
    return max(_FEWEST, min(_MOST, int(texts * _SECONDS_A_CHUNK / max(seconds, 1e-3))))
