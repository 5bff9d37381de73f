"""The built-in server's page, in a browser. Most tests answer in the server's place."""

import contextlib
import json
import shlex
import subprocess

import pytest
from playwright.sync_api import expect

from kformer.support.languages import Languages
from kformer.support.pages import render
from tests.browser import FIREFOX, HOSTILE, PHONE, open_page
from tests.helpers import HELD_OUT
from tests.serving.fakes import KEY, Shouting, serving
from tests.serving.servers import preview, with_languages

pytestmark = pytest.mark.slow
expect.set_options(timeout=300_000)


def type_and_send(page, text):
    """Type and press Ctrl+Enter at once. After a pause, the page would send the text twice."""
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
        page.keyboard.type(
            source
        )  # the keyboard alone: the text area has the focus, and Tab reaches the button
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(translation).to_have_text(best := translator.translate(source))

        sentences = [source, "Xq zzv qqj wxk."]
        lowest = min(result.confidence for result in translator.search(sentences))
        type_and_send(page, " ".join(sentences))
        expect(page.locator("#status")).to_contain_text(f"{lowest:.2f} in the weakest sentence")

        page.locator("#models").select_option("b")
        expect(page.locator("#model")).to_contain_text("French")
        count = 17_500 // len(source)
        page.locator("#source").fill(" ".join([source] * count))
        page.keyboard.press("Control+Enter")
        expect(translation).to_have_text(" ".join([best] * count))
        expect(page.locator("#searching")).to_contain_text("no alternatives")
        assert (
            page.locator("#copy").bounding_box()["y"]
            < PHONE["height"]
            > translation.bounding_box()["height"]
        )


class Played:
    """A server whose answers the test gives, one by one."""

    def __init__(self):
        self.names = ["a"]
        self.version = 1
        self.held = []  # the requests that wait for an answer
        self.state = "up"  # or "down", or "frozen"
        self.page = None

    def __call__(self, route):
        if route.request.url.endswith("/"):
            route.fulfill(body=render("serving/page.html", nonce=""), content_type="text/html")
        elif self.state == "down":
            route.abort()
        elif route.request.method == "POST":
            self.held.append(route)
        elif self.state == "up":
            models = [
                {"name": name, "version": self.version, "languages": "", "record": {}}
                for name in self.names
            ]
            route.fulfill(json={"models": models})

    def next(self):
        while not self.held:
            self.page.wait_for_timeout(20)
        return self.held.pop(0)

    def translate(self, text, alternatives=(), **fields):
        self.next().fulfill(
            json={"translation": text, "faults": [], "confidence": 0.9, "version": 1} | fields
        )
        self.next().fulfill(
            json={"alternatives": alternatives}
            if alternatives is not None
            else {"error": "Too slow."}
        )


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
    assert (
        page.locator("#copy").is_disabled()
        and float(translation.evaluate("e => getComputedStyle(e).opacity")) < 0.5
    )
    late = played.next()
    page.locator("#source").fill("")
    late.fulfill(json={"translation": "Hunde", "faults": [], "confidence": 1, "version": 1})
    page.wait_for_timeout(300)
    assert translation.text_content() == "" and page.locator("#copy").is_disabled()


@pytest.mark.parametrize("state", ["down", "frozen"])
def test_it_goes_on_when_the_server_is_back(played, state):
    played.state = state
    type_and_send(played.page, "dog")
    expect(played.page.locator("#status")).to_contain_text("cannot be reached")
    played.held.clear()
    played.state = "up"
    played.held.append(route := played.next())
    assert FIREFOX or json.loads(route.request.post_data) == {
        "text": "dog"
    }  # Playwright gets no body from Firefox
    played.translate("Hund")
    expect(played.page.locator("#status")).to_have_text("Version 1 · Confidence 0.90")


@pytest.mark.parametrize("is_cut_off", [True, False], ids=["cut off", "never answered"])
def test_alternatives_that_met_a_stopped_server_come_when_it_is_back(played, is_cut_off):
    page = played.page
    type_and_send(page, "dog")
    played.next().fulfill(
        json={"translation": "Hund", "faults": [], "confidence": 0.9, "version": 1}
    )
    alternatives = played.next()
    played.state = "down"
    if is_cut_off:
        alternatives.abort()
    expect(page.locator("#searching")).to_contain_text("cannot be reached")
    assert page.inner_text("#translation") == "Hund"
    assert page.locator("#copy").is_enabled()

    played.state = "up"
    played.translate("Hund", ["Köter"])
    expect(page.locator("#alternatives")).to_have_text("Köter")
    assert "cannot be reached" not in page.inner_text("main")


def test_after_a_restart_with_another_model_no_text_is_sent_unasked(played):
    page = played.page
    played.state = "down"
    type_and_send(page, "dog")
    expect(page.locator("#status")).to_contain_text("cannot be reached")
    played.names = ["b"]
    played.state = "up"
    expect(page.locator("#notice")).to_have_text(
        "“a” is not served. Press Translate to use “b” instead."
    )
    page.keyboard.type("s")
    expect(page.locator("#status")).to_have_text("Press Translate to use this model.")
    assert not played.held

    page.get_by_role("button", name="Translate").click()
    assert played.next().request.url.endswith("/b:review")
    assert page.inner_text("#notice") == ""


def test_faults_low_confidence_and_failed_alternatives_are_shown(played):
    type_and_send(played.page, "19 dogs")
    played.translate("Hunde", None, faults=["lost number 19"], confidence=0.3)
    expect(played.page.locator("#searching")).to_have_text(
        "The details and alternatives failed. Too slow."
    )
    assert (
        "Low confidence" in played.page.inner_text("#status")
        and played.page.inner_text("#faults") == "lost number 19"
    )


def test_text_stays_text_in_the_direction_of_its_main_script(played):
    page, translation = played.page, played.page.locator("#translation")
    for text in [*HOSTILE, "%s صباح الخير", "<b>Anna</b> בוקר טוב"]:
        type_and_send(page, text)
        played.translate(text, [f"{text} <i>"])
        expect(page.locator("#alternatives .text")).to_have_text([f"{text} <i>"])
        assert translation.text_content() == text and page.locator("#alternatives mark").count()
        assert translation.evaluate("e => getComputedStyle(e).direction") == (
            "ltr" if text in HOSTILE else "rtl"
        )
    type_and_send(page, "dog")
    played.next().fulfill(status=429, json={"error": HOSTILE[1]})
    expect(page.locator("#status")).to_have_text(f"Translation failed. {HOSTILE[1]}")
    assert translation.text_content() == ""


@contextlib.contextmanager
def page_for(*models, key=None):
    """Give the page of the real server, which has these stand-ins for its models."""
    with serving(*models, key=key) as client, open_page(f"http://127.0.0.1:{client.port}/") as page:
        expect(page.locator("h1")).to_have_text(models[0].name)
        yield page


def test_a_new_withdrawn_or_replaced_version_is_announced_and_about_tells_of_the_served_one():
    model = Shouting()
    with page_for(model) as page:
        type_and_send(page, "dog")
        expect(page.locator("#translation")).to_have_text("DOG")
        for number, folder, notice in [
            (2, "second", "Version 2 is now served, in place of version 1."),
            (1, "first", "Version 2 was withdrawn, and version 1 is now served."),
            (1, "third", "Version 1 was replaced by another export."),
        ]:
            vars(model).update(number=number, record={"model_folder": folder})
            expect(page.locator("#notice")).to_have_text(notice)
            assert page.inner_text("#model").startswith(f"Version {number}")
            assert json.loads(page.text_content("#record")) == model.record
            assert page.inner_text("#status").startswith("Version 1")  # the translation's own

        model.languages = Languages("en", "fr")
        expect(page.locator("#notice")).to_contain_text(
            "Press Translate to use “m: English (en) to French (fr)”"
        )
        assert page.locator("#copy").is_disabled()


def test_an_odd_key_is_named_and_the_curl_example_works():
    with page_for(Shouting("it's (a) $model"), key=KEY) as page:
        type_and_send(page, "dog")
        expect(page.locator("#status")).to_contain_text("Enter the API key")
        for key, status in [
            (f"“{KEY}”", "curly quote"),
            ("wrong", "Invalid API key"),
            (KEY.replace("-", "–"), "long dash"),
            (f" {KEY} ", "Version 1"),
        ]:
            page.fill("#key", key)
            page.press("#key", "Enter")
            expect(page.locator("#status")).to_contain_text(status)

        example = page.text_content("#example")
        assert KEY not in example
        script = (
            f"KFORMER_API_KEY={shlex.quote(KEY)}; curl() {{ printf '%s\\n' \"$@\"; }}; {example}"
        )
        url, _, header, _, body = subprocess.check_output(
            ["sh", "-c", script], text=True
        ).splitlines()
        name, value = header.split(": ")
        answer = page.request.post(url, headers={name: value}, data=body).json()
        assert answer["predictions"][0]["translation"] == "YOUR TEXT."


def test_reload_and_back_keep_the_model():
    with page_for(Shouting("a"), Shouting("b & c")) as page:
        root = page.url.partition("#")[0]
        page.select_option("#models", "b & c")
        page.reload()
        expect(page.locator("h1")).to_have_text("b & c")
        page.goto(f"{root}health")
        page.go_back()
        expect(page.locator("h1")).to_have_text("b & c")
        assert page.input_value("#models") == "b & c"

        page.goto(f"{root}#model=a")
        expect(page.locator("h1")).to_have_text("a")
        page.goto(f"{root}#model={HOSTILE[1]}")
        page.reload()
        expect(page.locator("#notice")).to_contain_text(f"“{HOSTILE[1]}” is not served.")


def test_without_the_clipboards_api_copy_copies_or_says_what_to_press():
    with page_for(Shouting()) as page:
        page.evaluate("delete Navigator.prototype.clipboard")  # as over plain http
        type_and_send(page, "a dog\n\n  runs")
        page.click("#copy")
        expect(page.locator("#copy")).to_have_text("Copied")
        page.fill("#source", "")
        page.press("#source", "Control+v")
        expect(page.locator("#source")).to_have_value("A DOG\n\n  RUNS")

        page.evaluate("document.execCommand = () => false; 0")
        page.click("#copy")
        expect(page.locator("#copy")).to_have_text("Press Ctrl+C")
        assert page.evaluate("getSelection().toString()") == "A DOG\n\n  RUNS"


def test_one_bad_sentence_among_good_ones_is_shown_and_the_number_is_explained():
    with page_for(Shouting()) as page:
        type_and_send(page, "A dog runs in the park. " * 5 + "Xyzzy xyzzy. The end.")
        expect(page.locator("#status")).to_have_text(
            "Version 1 · Low confidence 0.10 in the weakest sentence"
        )
        expect(page.locator("#doubts q")).to_have_text(["Xyzzy xyzzy."])
        assert "not the chance that the translation is right" in page.inner_text("#result")
        page.fill("#source", "")
        assert "onfidence" not in page.inner_text("#result")
