"""Running requests so that a short one passes a long one, and an abandoned one stops."""

import asyncio
import bisect
import itertools
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from queue import PriorityQueue

from kformer.serving import rest
from kformer.serving.version import Version

# A request goes to the queue for its amount of work: a few sentences, a few hundred, or more. The first queue runs
# several at once and lets each finish. The others run one at a time, so that it can be stopped alone.
_MOST_WORK = (2_000, 30_000)
_AT_ONCE = (4, 1, 1)


class Queues:
    """Within a queue, the request with the least work goes first."""

    def __init__(self, timeout: float) -> None:
        self._pools, self._timeout = [ThreadPoolExecutor(width) for width in _AT_ONCE], timeout
        self._waiting: list[PriorityQueue[tuple[int, int, _Job]]] = [PriorityQueue() for _ in _AT_ONCE]
        self._arrivals = itertools.count()

    async def answer(self, version: Version, predict: rest.Predict) -> bytes:
        """Cancelling this takes the request out of its queue, or stops it."""
        work = predict.work
        queue = bisect.bisect_left(_MOST_WORK, work)
        job = _Job(version, queue, predict)
        self._waiting[queue].put((work, next(self._arrivals), job))
        self._pools[queue].submit(lambda: self._waiting[queue].get()[2].run(self._timeout))
        try:
            return await asyncio.wrap_future(job.answer)
        except asyncio.CancelledError:
            if job.cancel():  # the next request should not have to wait for a new session
                self._pools[queue].submit(version.session, queue, predict.signature)
            raise


class _Job:
    def __init__(self, version: Version, queue: int, predict: rest.Predict) -> None:
        self._version, self._queue, self._predict = version, queue, predict
        self._lock, self._is_running, self._is_cancelled = threading.Lock(), False, False
        self.answer: Future[bytes] = Future()

    def run(self, seconds: float) -> None:
        if self.answer.set_running_or_notify_cancel():
            try:
                self.answer.set_result(self._run(seconds))
            except Exception as error:
                self.answer.set_exception(error)

    def cancel(self) -> bool:
        """Whether that closed the queue's session. One that is still being opened is kept."""
        with self._lock:
            self._is_cancelled = True
            if must_close := self._is_running and _AT_ONCE[self._queue] == 1:
                self._version.cancel(self._queue)
            return must_close

    def _run(self, seconds: float) -> bytes:
        session = self._version.session(self._queue, self._predict.signature)
        with self._lock:
            if self._is_cancelled:
                return b""
            self._is_running = True
        try:
            return rest.answer(self._predict, self._version.run(session, self._predict, seconds))
        finally:
            with self._lock:
                self._is_running = False
