"""LibreTranslate's API, through its own clients.

Each is given the loopback address, as its default is a public one.
"""

import json
import re

import pytest
import requests
from deep_translator import LibreTranslator
from libretranslatepy import LibreTranslateAPI

from kformer.serving.results import _rows
from tests.helpers import HELD_OUT
from tests.serving.servers import preview, with_languages

SOURCES, KEY = [source for source, _ in HELD_OUT], "k3y"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory):
    pairs, root = (
        {"a": ("en", "fr"), "b": ("es", "fr"), "c": ("en", "pt-BR")},
        tmp_path_factory.mktemp("models"),
    )
    with preview(
        *(with_languages(exported, root / name, *pair) for name, pair in pairs.items()),
        env={"KFORMER_API_KEY": KEY},
    ) as started:
        yield started


@pytest.fixture
def url(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return f"http://127.0.0.1:{server.port}/"


@pytest.fixture
def post(url):
    def send(q, route="translate", **fields):
        response = requests.post(
            url + route, json={"q": q, "source": "en", "target": "fr", "api_key": KEY} | fields
        )
        return response.json() if response.ok else (response.status_code, response.json()["error"])

    return send


def test_its_clients_translate(url, translator):
    client, expected = LibreTranslateAPI(url, KEY), translator.translate(SOURCES[0])
    assert client.translate(SOURCES[0], "en", "fr") == expected
    assert {x["code"]: x["targets"] for x in client.languages()} == {
        "en": ["fr", "pt-BR"],
        "es": ["fr"],
        "fr": [],
        "pt-BR": [],
    }
    assert (
        LibreTranslator("en", "fr", KEY, use_free_api=False, custom_url=url).translate(SOURCES[0])
        == expected
    )
    parts = {
        name: (None, value)
        for name, value in {"q": SOURCES[0], "source": "EN", "target": "pb", "api_key": KEY}.items()
    }
    assert requests.post(url + "translate", files=parts).json() == {"translatedText": expected}
    assert requests.get(url + "health").json() == {"status": "ok"}
    assert requests.get(url + "frontend/settings").json()["keyRequired"] is True


def test_weblates_probe_and_masks(post):
    assert (
        post(["test"], target="de") == {"translatedText": ["Test"]}
        and post(["tests"], target="de")[0] == 400
    )
    texts = [source.replace(" ", " [X7X] ", 1).replace(".", " [X15X].") for source in SOURCES[:20]]
    for text, translation in zip(texts, post(texts)["translatedText"], strict=True):
        assert sorted(re.findall(r"\[X\d+X]", translation)) == sorted(re.findall(r"\[X\d+X]", text))


def test_lists_alternatives_html_and_auto(post, translator):
    best, *others = (found.translation for found in translator.n_best(SOURCES[:1], 4)[0])
    answer = post([SOURCES[0], ""], alternatives="2", source="auto", target="pt")
    assert (
        answer["translatedText"] == [best, ""] and answer["detectedLanguage"][1]["language"] == "en"
    )
    assert (
        set(answer["alternatives"][0]) <= set(others) - {best} and answer["alternatives"][1] == []
    )
    lines = f"- {SOURCES[0]}<br />- {SOURCES[0]}"
    assert post(lines)["translatedText"] == f"- {best}<br />- {best}"
    page = '<p class="a">{}</p><script>the baker</script><p translate="no">the baker &amp;</p>'
    assert post(page.format(SOURCES[0]), format="html", target="fr-CA") == {
        "translatedText": page.format(best)
    }
    assert post("\n\n".join([SOURCES[0]] * 600))["translatedText"] == "\n\n".join([best] * 600)


def test_errors_are_json_and_none_but_a_wrong_key_pauses_weblate(post, server):
    mistakes = [
        post(""),
        post([]),
        post(5),
        post("a", source="auto"),
        post("a", target="xx"),
        post("a", format="pdf"),
    ]
    assert [status for status, _ in [*mistakes, post("a", api_key="")]] == [
        400
    ] * 7 and "en, es" in mistakes[3][1]
    assert (post("a", api_key="wrong")[0], post("a", "detect")[0], post("a" * 300_000)[0]) == (
        403,
        404,
        413,
    )
    body, signed = json.dumps({"inputs": []}), {"Authorization": f"Bearer {KEY}"}
    assert [
        server.send(body, route)[0] for route in (":predict", ":review", ":predict?api_key=x")
    ] == [401, 401, 403]
    assert server.send(body, headers=signed)[0] == 200


def test_a_long_text_is_cut_between_sentences_and_loses_nothing():
    rows = list(_rows(text := "A dog runs. " * 5000 + "好" * 20_000))
    assert (
        "".join(map("".join, rows)) == text
        and rows[0][0].endswith("runs.")
        and max(len(row) for row, _ in rows) <= 16_384
    )
