"""Translating many texts a chunk at a time, so that there is progress to show, and a typist gets answers."""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from kformer.support import progress
from kformer.support.messages import say

_FIRST, _FEWEST, _MOST = 32, 128, 1024  # texts in a chunk; very few would leave cores idle
_SECONDS_A_CHUNK = 3
_SECONDS_BETWEEN_LINES = 5
_FIRST_LINES = 16  # few at first, so that output starts soon
_MOST_CHARACTERS = 1 << 18
_PAUSE = 0.005  # seconds without a line, after which those at hand are answered
_Result = TypeVar("_Result")


def search_all(
    search: Callable[[list[Any]], Sequence[_Result]],
    texts: Sequence[Any],
    description: str,
    lines: bool = False,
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
            size = _next_size(len(chunk), time.monotonic() - began)
            bar.update(len(results), len(texts))
            if not bar.is_shown and time.monotonic() - reported > _SECONDS_BETWEEN_LINES:
                reported = time.monotonic()
                say(f"{len(results):,} of {len(texts):,} translated")
        return results


def _next_size(texts: int, seconds: float) -> int:
    """How many texts to take next, if the last chunk of so many `texts` took so many `seconds`."""
    return max(_FEWEST, min(_MOST, int(texts * _SECONDS_A_CHUNK / max(seconds, 1e-3))))


def ready_chunks(lines: Iterator[str], longest: int, beam: int = 1) -> Iterator[list[str]]:
    """Each list holds the lines that have arrived, cut to `longest`. An error comes after the lines before it.

    A line's results hold a whole `beam` of translations, so a wide beam gets fewer lines at a time.
    """
    arrived: queue.Queue[Any] = queue.Queue(_MOST)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line[:longest])
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    most, item = _FIRST_LINES, ""
    while isinstance(item, str):
        chunk: list[str] = []
        size = 0
        while len(chunk) < most and size < _MOST_CHARACTERS:
            try:
                item = arrived.get(timeout=_PAUSE if chunk else None)
            except queue.Empty:
                break
            if not isinstance(item, str):
                break
            chunk.append(item)
            size += len(item)
        began = time.monotonic()
        if chunk:
            yield chunk
        most = max(
            min(_next_size(len(chunk), time.monotonic() - began), 8 * _MOST // beam), _FIRST_LINES
        )
    if item is not None:
        raise item
