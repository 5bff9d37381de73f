"""Running requests a share at a time, so that a short one passes a long one.

For the same reason, a request that its client abandons soon stops.
"""

import asyncio
import bisect
import functools
import itertools
import queue
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from kformer.serving import rest
from kformer.serving.versions import AT_ONCE, Version

# A request goes to the queue for its amount of work: a few sentences, a few hundred, or more.
_MOST_WORK = (2_000, 30_000)
_WORK_A_SECOND = 1_000
_WORK_A_CALL = 30_000  # enough to keep the cores busy

Outputs = list[dict[str, Any]]  # for each row, each output by its name


class _Call(NamedTuple):
    """One run of a model, for a share of a request's rows. The lowest goes first."""

    priority: float
    arrival: int  # no two are equal, so the other fields are never compared
    run: Callable[[], Outputs]
    result: Future[Outputs]


class Queues:
    """The queues in which requests wait for a model, each with its own threads.

    Within a queue, less work goes first. But no request is passed for ever, since the time that it
    has waited counts against its work.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._pools = [ThreadPoolExecutor(width) for width in AT_ONCE]
        self._waiting: list[queue.PriorityQueue[_Call]] = [queue.PriorityQueue() for _ in AT_ONCE]
        self._arrivals = itertools.count()

    async def answer(self, version: Version, predict: rest.Predict) -> Outputs:
        """Return each row's outputs. Cancelling this drops the calls that have not begun."""
        work = predict.work
        deadline = time.monotonic() + self._timeout
        index = bisect.bisect_left(_MOST_WORK, sum(work))
        priority = deadline + sum(work) / _WORK_A_SECOND
        shares = _shares_of(work)

        results = []
        for rows in shares:
            run = functools.partial(version.run, predict.only(rows), index, deadline)
            results.append(self._submit(index, priority, run))
        try:
            answers = await asyncio.gather(*map(asyncio.wrap_future, results))
        finally:
            for result in results:  # after a failure too
                result.cancel()

        by_row: dict[int, dict[str, Any]] = {}
        for rows, outputs in zip(shares, answers, strict=True):
            by_row.update(zip(rows, outputs, strict=True))
        return [by_row[row] for row in range(len(work))]

    def _submit(self, index: int, priority: float, run: Callable[[], Outputs]) -> Future[Outputs]:
        """Put a call in the queue `index`, and return its future result."""
        result: Future[Outputs] = Future()
        self._waiting[index].put(_Call(priority, next(self._arrivals), run, result))
        self._pools[index].submit(self._run_next, index)
        return result

    def _run_next(self, index: int) -> None:
        """Run the call that is now first in a queue, unless it has been cancelled."""
        call = self._waiting[index].get()
        if not call.result.set_running_or_notify_cancel():
            return
        try:
            call.result.set_result(call.run())
        except Exception as error:
            call.result.set_exception(error)


def _shares_of(work: list[int]) -> list[list[int]]:
    """Return the rows for each call: of similar length, and about `_WORK_A_CALL` together."""
    shares: dict[int, list[int]] = {}
    total = 0
    for row in sorted(range(len(work)), key=work.__getitem__):
        total += work[row]
        shares.setdefault(total // _WORK_A_CALL, []).append(row)
    return list(shares.values())
