"""Running requests a share at a time, so that a short one passes a long one, and an abandoned one stops."""

import asyncio
import bisect
import functools
import itertools
import queue
import time
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate, chain, groupby
from typing import Any

from kformer.serving import rest
from kformer.serving.versions import AT_ONCE, Version

# A request goes to the queue for its amount of work: a few sentences, a few hundred, or more.
_MOST_WORK = (2_000, 30_000)
_WORK_A_SECOND = 1_000
_WORK_A_CALL = 30_000  # enough to keep the cores busy


class Queues:
    """Within a queue, less work goes first. But no request is passed for ever: waiting counts against its work."""

    def __init__(self, timeout: float) -> None:
        self._pools, self._timeout = [ThreadPoolExecutor(width) for width in AT_ONCE], timeout
        self._waiting: list[queue.PriorityQueue[tuple]] = [queue.PriorityQueue() for _ in AT_ONCE]
        self._arrivals = itertools.count()

    async def answer(self, version: Version, predict: rest.Predict) -> list[dict[str, Any]]:
        """Each row's outputs. Cancelling this drops the calls that have not begun."""
        work, deadline, calls = predict.work, time.monotonic() + self._timeout, []
        index, order = (
            bisect.bisect_left(_MOST_WORK, sum(work)),
            sorted(range(len(work)), key=work.__getitem__),
        )
        up_to = dict(zip(order, accumulate(sorted(work)), strict=True))
        for _, rows in groupby(
            order, key=lambda row: up_to[row] // _WORK_A_CALL
        ):  # rows of similar length
            calls.append(call := Future[list]())
            run = functools.partial(version.run, predict.only(rows), index, deadline)
            self._waiting[index].put(
                (deadline + sum(work) / _WORK_A_SECOND, next(self._arrivals), call, run)
            )
            self._pools[index].submit(self._run_next, index)
        try:
            outputs = dict(
                zip(
                    order,
                    chain(*await asyncio.gather(*map(asyncio.wrap_future, calls))),
                    strict=True,
                )
            )
        finally:
            for call in calls:  # after a failure too
                call.cancel()
        return [outputs[row] for row in range(len(work))]

    def _run_next(self, index: int) -> None:
        *_, call, run = self._waiting[index].get()
        if call.set_running_or_notify_cancel():
            try:
                call.set_result(run())
            except Exception as error:
                call.set_exception(error)
