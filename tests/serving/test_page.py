"""The built-in server's page, in a browser. In most tests, the test answers in the server's place."""

import json

import pytest
from playwright.sync_api import expect

from kformer.pages import render
from tests.browser import FIREFOX, HOSTILE, PHONE, open_page
from tests.helpers import HELD_OUT
from tests.serving.servers import preview, with_languages

pytestmark = pytest.mark.slow
expect.set_options(timeout=300_000)


def type_and_send(page, text):
    """Type and press Ctrl+Enter at one moment. After a pause between the two, the page would send the text twice."""
    script = """(source, text) => {
        source.focus();
        source.value = text;
        source.dispatchEvent(new Event("input"));
        source.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true }));
    }"""
    page.locator("#source").evaluate(script, text)


def test_with_a_real_server(exported, translator, tmp_path):
    (odd := tmp_path / '<b>"a b"&').symlink_to(exported.parent)
    with (
        preview(odd, with_languages(exported, tmp_path / "b", "en", "fr")) as server,
        open_page(f"http://127.0.0.1:{server.port}/") as page,
    ):
        translation, source = page.locator("#translation"), HELD_OUT[0][0]
        expect(page.locator("h1")).to_have_text('<b>"a b"&')
        page.keyboard.type(source)  # the keyboard alone: the text area has the focus, and Tab reaches the button
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(translation).to_have_text(best := translator.translate(source))

        page.locator("#models").select_option("b")
        expect(page.locator("#model")).to_contain_text("French")
        count = 17_500 // len(source)
        page.locator("#source").fill(" ".join([source] * count))
        page.keyboard.press("Control+Enter")
        expect(translation).to_have_text(" ".join([best] * count))
        expect(page.locator("#searching")).to_contain_text("no alternatives")
        assert page.locator("#copy").bounding_box()["y"] < PHONE["height"] > translation.bounding_box()["height"]


class Played:
    """A server whose answers the test gives, one by one."""

    def __init__(self):
        self.names, self.version, self.held, self.state, self.page = ["a"], 1, [], "up", None

    def __call__(self, route):
        if route.request.url.endswith("/"):
            route.fulfill(body=render("serving/page.html", nonce=""), content_type="text/html")
        elif self.state == "down":
            route.abort()
        elif route.request.method == "POST":
            self.held.append(route)
        elif self.state == "up":
            models = [{"name": name, "version": self.version, "languages": "", "record": {}} for name in self.names]
            route.fulfill(json={"models": models})

    def next(self):
        while not self.held:
            self.page.wait_for_timeout(20)
        return self.held.pop(0)

    def translate(self, text, alternatives=(), **fields):
        self.next().fulfill(json={"translation": text, "faults": [], "confidence": 0.9, "version": 1} | fields)
        self.next().fulfill(json={"alternatives": alternatives} if alternatives is not None else {"error": "Too slow."})


@pytest.fixture
def played():
    with open_page("http://127.0.0.1:8501/", server := Played()) as server.page:
        expect(server.page.locator("h1")).to_have_text("a")
        yield server


def test_only_the_present_texts_translation_looks_current_or_is_copied(played):
    page, translation = played.page, played.page.locator("#translation")
    type_and_send(page, "dog")
    played.translate("Hund")
    expect(page.locator("#copy")).to_be_enabled()
    page.keyboard.type("s")
    assert page.locator("#copy").is_disabled() and float(translation.evaluate("e => getComputedStyle(e).opacity")) < 0.5
    late = played.next()
    page.locator("#source").fill("")
    late.fulfill(json={"translation": "Hunde", "faults": [], "confidence": 1, "version": 1})
    page.wait_for_timeout(300)
    assert translation.text_content() == "" and page.locator("#copy").is_disabled()


def test_a_translation_keeps_the_number_of_its_own_version(played):
    type_and_send(played.page, "dog")
    played.version = 2
    expect(played.page.locator("#model")).to_have_text("Version 2")
    played.translate("Hund")
    played.page.wait_for_timeout(2500)
    assert "Version 2" not in played.page.locator("main").inner_text()


@pytest.mark.parametrize("state", ["down", "frozen"])
def test_it_goes_on_when_the_server_is_back_even_with_another_model(played, state):
    played.state = state
    type_and_send(played.page, "dog")
    expect(played.page.locator("#status")).to_contain_text("cannot be reached")
    played.state, played.names, played.held = "up", ["b"], []
    played.held.append(route := played.next())
    assert route.request.url.endswith("/b:review") and played.page.input_value("#source") == "dog"
    assert FIREFOX or json.loads(route.request.post_data) == {"text": "dog"}  # Playwright gets no body from Firefox
    played.translate("Hund")
    expect(played.page.locator("#status")).to_have_text("Version 1 · Confidence 0.90")


def test_faults_low_confidence_and_failed_alternatives_are_shown(played):
    type_and_send(played.page, "19 dogs")
    played.translate("Hunde", None, faults=["lost number 19"], confidence=0.3)
    expect(played.page.locator("#searching")).to_have_text("The alternatives failed. Too slow.")
    assert (
        "Low confidence" in played.page.inner_text("#status") and played.page.inner_text("#faults") == "lost number 19"
    )


def test_text_stays_text_in_the_direction_of_its_main_script(played):
    page, translation = played.page, played.page.locator("#translation")
    for text in [*HOSTILE, "%s صباح الخير", "<b>Anna</b> בוקר טוב"]:
        type_and_send(page, text)
        played.translate(text, [f"{text} <i>"])
        expect(page.locator("#alternatives .text")).to_have_text([f"{text} <i>"])
        assert translation.text_content() == text and page.locator("#alternatives mark").count()
        assert translation.evaluate("e => getComputedStyle(e).direction") == ("ltr" if text in HOSTILE else "rtl")
    type_and_send(page, "dog")
    played.next().fulfill(status=429, json={"error": HOSTILE[1]})
    expect(page.locator("#status")).to_have_text(f"Translation failed. {HOSTILE[1]}")
    assert translation.text_content() == ""
