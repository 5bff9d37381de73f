"""Taking lines as they come: one by one from a typist or a slow pipe, and many at once from a file."""

import queue
import threading
import time
from collections.abc import Iterator
from typing import Any

from kformer.text.many import next_size

_FIRST_LINES, _MOST_LINES = 16, 1024  # few at first, so that output starts soon
_MOST_CHARACTERS = 1 << 18
_PAUSE = 0.005  # seconds without a line, after which those at hand are answered


def ready_chunks(lines: Iterator[str], longest: int, beam: int = 1) -> Iterator[list[str]]:
    """Each list holds the lines that have arrived, cut to `longest`. An error comes after the lines before it.

    A line's results hold a whole `beam` of translations, so a wide beam gets fewer lines at a time.
    """
    arrived: queue.Queue[Any] = queue.Queue(_MOST_LINES)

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
        most = max(min(next_size(len(chunk), time.monotonic() - began), 8 * _MOST_LINES // beam), _FIRST_LINES)
    if item is not None:
        raise item
