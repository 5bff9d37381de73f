"""The order in which requests run, with a model that only records them."""

import asyncio
import threading

from kformer.serving.queues import Queues
from kformer.serving.rest import Predict


class SlowToOpen:
    def __init__(self):
        self.opening, self.opened, self.lengths, self.closed = threading.Event(), threading.Event(), [], 0

    def session(self, queue, signature):
        self.opening.set()
        assert self.opened.wait(60)

    def run(self, session, predict, seconds):
        self.lengths.append(len(predict.texts[0]))
        return {"translation": predict.texts}

    def cancel(self, queue):
        self.closed += 1


def request(text):
    return Predict("serving_default", {"text": [text.encode()]}, True)


def test_the_shortest_goes_first_and_a_client_that_leaves_does_not_close_a_session_that_is_opening():
    version, queues = SlowToOpen(), Queues(60)

    async def clients():
        impatient = asyncio.create_task(queues.answer(version, request("a" * 6000)))
        await asyncio.to_thread(version.opening.wait)
        others = [asyncio.create_task(queues.answer(version, request("a" * n))) for n in (5000, 3000, 4000)]
        impatient.cancel()
        await asyncio.wait([impatient])
        version.opened.set()
        await asyncio.gather(*others)

    asyncio.run(clients())
    assert version.lengths == [3000, 4000, 5000] and not version.closed


def test_placeholders_sentences_and_rare_characters_count_as_work():
    plain = request("abcd" * 100).work
    assert all(request(text * 100).work > 3 * plain for text in ("{0} ", "%s a", "Ab. ", "🙂🙂🙂🙂"))
