"""The order in which requests run, with a model that only records them."""

import asyncio
import random
import threading
from types import SimpleNamespace

from kformer.serving.queues import Queues
from kformer.serving.rest import Predict


class Recording:
    def __init__(self):
        self.began, self.may_end, self.calls = threading.Event(), threading.Event(), []

    def run(self, predict, queue, deadline):
        self.began.set()
        assert self.may_end.wait(60)
        self.calls.append([len(row["text"]) for row in predict.rows])
        return predict.rows


def request(*texts):
    return Predict("serving_default", [{"text": text.encode()} for text in texts])


def test_the_shortest_goes_first_and_the_rest_of_a_request_is_dropped_when_its_client_leaves(
    monkeypatch,
):
    """The clock stands still, since a request that has waited longer may pass a shorter one."""
    monkeypatch.setattr("kformer.serving.queues.time", SimpleNamespace(monotonic=lambda: 0.0))
    version, queues = Recording(), Queues(60)

    async def clients():
        impatient = asyncio.create_task(queues.answer(version, request(*["a" * 16_000] * 9)))
        assert await asyncio.to_thread(version.began.wait, 60)
        others = [
            asyncio.create_task(queues.answer(version, request(*["a" * n] * 2)))
            for n in (16_200, 16_100)
        ]
        impatient.cancel()
        await asyncio.wait([impatient])
        version.may_end.set()
        await asyncio.wait_for(asyncio.gather(*others), 60)

    asyncio.run(clients())
    assert version.calls == [[16_000], [16_100], [16_100], [16_200], [16_200]]


def test_rows_come_back_in_their_own_order():
    (version := Recording()).may_end.set()
    predict = request(*("a" * random.Random(n).randrange(3000) for n in range(100)))
    assert (
        asyncio.run(Queues(60).answer(version, predict)) == predict.rows and len(version.calls) > 3
    )


def test_placeholders_sentences_and_rare_characters_count_as_work():
    (plain,) = request("abcd" * 100).work
    assert (
        min(request(*(text * 100 for text in ("{0} ", "%s a", "Ab. ", "🙂🙂🙂🙂"))).work)
        > 3 * plain
    )
