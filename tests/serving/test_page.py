"""The preview server's page, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.browser import HOSTILE, open_page
from tests.helpers import HELD_OUT
from tests.serving.servers import preview


def type_and_send(page, text):
    page.locator("#source").fill(text)
    page.keyboard.press("Control+Enter")


@pytest.fixture
def server(exported, tmp_path):
    (folder := tmp_path / '<b>"a b"&').symlink_to(exported.parent)
    with preview(folder) as started:
        yield started


@pytest.mark.slow
def test_the_page(server, translator):
    with open_page(f"http://127.0.0.1:{server.port}/") as page:
        expect.set_options(timeout=60_000)
        translation, status, source = page.locator("#translation"), page.locator("#status"), HELD_OUT[0][0]
        assert page.locator("h1").inner_text() == '<b>"a b"&'
        assert page.locator("#model").inner_text() == "Version 1 · exported from trained"

        page.keyboard.type(source)  # the keyboard alone: the text area has the focus, and Tab reaches the button
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        best, *others = (found.translation for found in translator.n_best([source], 4)[0])
        expect(translation).to_have_text(best)
        expect(page.locator("#alternatives .text")).to_have_text([t for t in dict.fromkeys(others) if t != best])

        type_and_send(page, source + " " * 17_000 + "a")
        expect(status).to_contain_text("Truncated")

        held = []  # from here on, the test answers in the model's place
        page.route("**/*:predict", lambda route: held.append(route))

        def answer(**response):
            while not held:
                page.wait_for_timeout(20)
            held.pop(0).fulfill(**response)

        for text in [*HOSTILE, "صباح الخير"]:
            type_and_send(page, text)
            expect(status).to_have_text("Translating…")
            answer(json={"predictions": [{"translation": text, "score": -1, "truncated": False}]})
            answer(json={"predictions": [{"translation": [text, f"{text} <i>", ""], "score": [-1, -2, -1e9]}]})
            expect(page.locator("#alternatives .text")).to_have_text([f"{text} <i>"])
            assert translation.text_content() == text and page.locator("#alternatives mark").count()
        assert translation.evaluate("e => getComputedStyle(e).direction") == "rtl"

        page.locator("#source").fill("a" * 1001)
        expect(translation).to_be_empty()

        type_and_send(page, source)
        answer(status=429, json={"error": HOSTILE[1]})
        expect(status).to_have_text(f"Translation failed. {HOSTILE[1]}")
        assert translation.text_content() == ""
