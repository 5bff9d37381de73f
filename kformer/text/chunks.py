"""Translating many texts a chunk at a time.

That gives progress to show, and gives answers to someone who is typing.
"""

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from kformer.support import progress
from kformer.support.messages import say

# Texts in a chunk
_FIRST_SIZE = 32
_MIN_SIZE = 128  # very few would leave cores idle
_MAX_SIZE = 1024

_SECONDS_A_CHUNK = 3
_SECONDS_BETWEEN_LINES = 5
_MOST_HYPOTHESES = 8 * _MAX_SIZE  # in the results of a chunk of lines
_FIRST_LINES = 16  # few at first, so that output starts soon
_MOST_CHARACTERS = 1 << 18
_PAUSE = 0.005  # seconds without a line, after which those at hand are answered
_Result = TypeVar("_Result")


class _EndOfInput(NamedTuple):
    """What follows the last line in a queue."""

    error: Exception | None = None  # what stopped the reading, if anything did


def search_all(
    search: Callable[[list[Any]], Sequence[_Result]],
    texts: Sequence[Any],
    description: str,
    lines: bool = False,
) -> list[_Result]:
    """Return `search(texts)`, and show a progress bar at a terminal.

    Elsewhere, `lines` asks for a line of progress now and then.
    """
    with progress.bar(description) as bar:
        if not (bar.is_shown or lines):
            return list(search(list(texts)))
        results: list[_Result] = []
        size = _FIRST_SIZE
        last_report = time.monotonic()
        while len(results) < len(texts):
            chunk = list(texts[len(results) : len(results) + size])
            began = time.monotonic()
            results += search(chunk)
            size = _next_size(len(chunk), time.monotonic() - began)
            bar.update(len(results), len(texts))
            if not bar.is_shown and time.monotonic() - last_report > _SECONDS_BETWEEN_LINES:
                last_report = time.monotonic()
                say(f"{len(results):,} of {len(texts):,} translated")
        return results


def ready_chunks(lines: Iterator[str], longest: int, beam: int = 1) -> Iterator[list[str]]:
    """Yield lists of the lines that have arrived so far, each line cut to `longest` characters.

    An error in reading is raised after the lines before it. A line's results hold a whole `beam`
    of translations, so a wide beam gets fewer lines at a time.
    """
    arrived: queue.Queue[str | _EndOfInput] = queue.Queue(_MAX_SIZE)
    threading.Thread(target=_read_into, args=(arrived, lines, longest), daemon=True).start()
    size = _FIRST_LINES
    end = None
    while end is None:
        chunk, end = _take_chunk(arrived, size)
        began = time.monotonic()
        if chunk:
            yield chunk
        size = _next_size(len(chunk), time.monotonic() - began)
        size = min(size, _MOST_HYPOTHESES // beam)
        size = max(size, _FIRST_LINES)
    if end.error is not None:
        raise end.error


def _next_size(count: int, seconds: float) -> int:
    """Return how many texts to take next, if the last `count` texts took so many `seconds`."""
    size = int(count * _SECONDS_A_CHUNK / max(seconds, 1e-3))
    return max(_MIN_SIZE, min(_MAX_SIZE, size))


def _read_into(arrived: queue.Queue[str | _EndOfInput], lines: Iterator[str], longest: int) -> None:
    """Put each line in the queue as it comes, and then the end of the input."""
    try:
        for line in lines:
            arrived.put(line[:longest])
        arrived.put(_EndOfInput())
    except Exception as error:
        arrived.put(_EndOfInput(error))


def _take_chunk(
    arrived: queue.Queue[str | _EndOfInput], size: int
) -> tuple[list[str], _EndOfInput | None]:
    """Wait for a line, and take those that follow without a pause, up to `size` in all.

    Return them, and the end of the input if that came next.
    """
    chunk: list[str] = []
    characters = 0
    while len(chunk) < size and characters < _MOST_CHARACTERS:
        try:
            item = arrived.get(timeout=_PAUSE if chunk else None)
        except queue.Empty:
            break
        if isinstance(item, _EndOfInput):
            return chunk, item
        chunk.append(item)
        characters += len(item)
    return chunk, None
