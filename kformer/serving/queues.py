"""Running requests so that a short one passes a long one, and an abandoned one stops."""

import asyncio
import bisect
import threading
from concurrent.futures import ThreadPoolExecutor

from kformer.serving import rest
from kformer.serving.version import Version

# A request goes to the queue for its amount of work: a few sentences, a few hundred, or more. The first queue runs
# several at once and lets each finish. The others run one at a time, so that it can be stopped alone.
_MOST_WORK = (2_000, 30_000)
_AT_ONCE = (4, 1, 1)


class Queues:
    def __init__(self, timeout: float) -> None:
        self._pools, self._timeout = [ThreadPoolExecutor(width) for width in _AT_ONCE], timeout

    async def answer(self, version: Version, predict: rest.Predict) -> bytes:
        """Cancelling this takes the request out of its queue, or stops it."""
        queue = bisect.bisect_left(_MOST_WORK, predict.work)
        job = _Job(version, queue)
        try:
            return await asyncio.wrap_future(self._pools[queue].submit(job.run, predict, self._timeout))
        except asyncio.CancelledError:
            job.cancel()
            raise


class _Job:
    def __init__(self, version: Version, queue: int) -> None:
        self._version, self._queue = version, queue
        self._lock, self._is_running, self._is_cancelled = threading.Lock(), False, False

    def run(self, predict: rest.Predict, seconds: float) -> bytes:
        session = self._version.session(self._queue)
        with self._lock:
            if self._is_cancelled:
                return b""
            self._is_running = True
        try:
            return rest.answer(predict, self._version.run(session, predict, seconds))
        finally:
            with self._lock:
                self._is_running = False

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
            if self._is_running and _AT_ONCE[self._queue] == 1:
                self._version.cancel(self._queue)
