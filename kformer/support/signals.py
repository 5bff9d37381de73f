"""Finishing a step of work before Ctrl-C or SIGTERM takes effect."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def deferred_signals(is_wanted: bool = True) -> Iterator[list[int]]:
    """Collect the first signal in a list, and deliver it at the end of the block. A second acts at once."""
    received: list[int] = []
    if (
        not is_wanted or threading.current_thread() is not threading.main_thread()
    ):  # no other can handle signals
        yield received
        return
    numbers = [
        n
        for n in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(n) not in (None, signal.SIG_IGN)
    ]

    def note(number: int, _: Any) -> None:
        restore()
        received.append(number)
        os.write(
            2, b"\nsaving after this step; interrupt again to stop at once\n"
        )  # `print` is not re-entrant

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    previous = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
    if received:
        signal.raise_signal(received[0])
