"""Finishing a step of work before Ctrl-C or SIGTERM takes effect."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def deferred_signals(is_wanted: bool = True) -> Iterator[list[int]]:
    """Hold back the first Ctrl-C or SIGTERM until the end of the block. A second acts at once.

    The block gets a list, where the signal's number appears, so that it can finish early. Only the
    main thread can handle signals, so in any other the list stays empty.
    """
    received: list[int] = []
    if not is_wanted or threading.current_thread() is not threading.main_thread():
        yield received
        return

    previous_handlers = {
        number: signal.getsignal(number)
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) not in (None, signal.SIG_IGN)
    }

    def restore_handlers() -> None:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)

    def hold_back(number: int, _frame: Any) -> None:
        restore_handlers()
        received.append(number)
        # `print` is not re-entrant, and the signal may have interrupted it.
        os.write(2, b"\nsaving after this step; interrupt again to stop at once\n")

    for number in previous_handlers:
        signal.signal(number, hold_back)
    try:
        yield received
    finally:
        restore_handlers()
    if received:
        signal.raise_signal(received[0])
