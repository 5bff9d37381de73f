"""What the built-in server makes of well-formed and malformed requests."""

import json
import random
from urllib.parse import urlencode

import html5lib
import pytest

from kformer.serving.rest import MAX_CHARACTERS, MAX_ROWS
from tests.serving.fakes import FORM, JSON, KEY, MULTIPART, SIGNED, Shouting, multipart, serving

PAIR = [("source", "en"), ("target", "de")]
FIELDS = {"q": "a", "source": "en", "target": "de"}
WHOLE = multipart(*FIELDS.items())
REVIEW = "/v1/models/m:review"


@pytest.fixture(scope="module")
def client():
    with serving(Shouting(), Shouting("plain", protect=False, split_sentences=False)) as started:
        yield started


def in_every_form(client, *fields):
    """Return the answers to these fields and the key: as a form, a multipart form and a query."""
    fields = [*fields, *PAIR, ("api_key", KEY)]
    return [
        client.post("/translate", urlencode(fields), FORM),
        client.post("/translate", multipart(*fields), MULTIPART),
        client.post(f"/translate?{urlencode(fields)}", b""),
    ]


def test_a_field_arrives_as_it_was_sent(client):
    text = "größe; 好 🙂 + 5% & a=b\r\n--c"
    translations = [answer["translatedText"] for _, answer in in_every_form(client, ("q", text))]
    assert translations == [text.upper().replace("\r\n", "\n")] * 3


@pytest.mark.parametrize("headers", [FORM, {}, {"Content-Type": "text/plain"}])
def test_what_curl_sends_unescaped(client, headers):
    expected = (200, {"translatedText": "ÄRGER; 好"})
    assert (
        client.post("/translate", f"q=ärger; 好&source=en&target=de&api_key={KEY}", headers)
        == expected
    )
    assert (
        client.post("/translate", " " + json.dumps(FIELDS | {"q": "ärger; 好"}), headers | SIGNED)
        == expected
    )


def test_a_repeated_q_is_a_list(client):
    answers = in_every_form(client, ("q", "a"), ("q", ""), ("q", "b"), ("q", "a"))
    assert answers == [(200, {"translatedText": ["A", "", "B", "A"]})] * 3


def test_requests_at_the_limits_are_translated_and_those_past_them_are_not(client):
    for texts, status in [
        (["a"] * MAX_ROWS, 200),
        (["a"] * (MAX_ROWS + 1), 413),
        (["𠀀" * MAX_CHARACTERS], 200),
        (["," * MAX_CHARACTERS], 200),
        (["a" * (MAX_CHARACTERS + 1)], 413),
    ]:
        form = urlencode([*(("q", text) for text in texts), *PAIR])
        assert client.post("/translate", form, FORM | SIGNED)[0] == status
        assert client.post("/translate", FIELDS | {"q": texts}, SIGNED)[0] == status


MALFORMED = [
    (b"{", JSON, "not valid JSON"),
    (b'{"q": "\xff"}', JSON, "not valid JSON"),
    ("[]", JSON, "not a JSON object"),
    ('{"q":' + "[" * 100_000, JSON, "nested too deeply"),
    ('{"q": "a", "q": "b"}', JSON, "q twice"),
    (FIELDS | {"target": "d\ud800"}, JSON, "is not supported"),
    (FIELDS | {"source": "\0"}, JSON, "is not supported"),
    (FIELDS | {"format": ["html"]}, JSON, "format must be"),
    (FIELDS | {"alternatives": "²"}, JSON, "alternatives must be"),
    (FIELDS | {"format": "html", "q": f"a &#{'9' * 5000};"}, JSON, "not valid HTML"),
    (FIELDS | {"format": "html", "q": "<b>" * 600}, JSON, "nests over"),
    ("q=a&source=en&target=de&target=fr", FORM, "target has several values"),
    (WHOLE, {"Content-Type": "multipart/form-data"}, "name its boundary"),
    (WHOLE, {"Content-Type": "multipart/form-data; b*"}, "name its boundary"),
    (WHOLE, {"Content-Type": "multipart/form-data;" + "(" * 900}, "name its boundary"),
    (
        WHOLE,
        {"Content-Type": "multipart/form-data; boundary=b" + ";" * 20_000},
        "Content-Type is longer",
    ),
    (WHOLE.removesuffix("\r\n--b--\r\n"), MULTIPART, "closing boundary"),
    (WHOLE.replace('name="q"', "name*"), MULTIPART, '"name" must be provided'),
    (WHOLE.replace('name="q"', 'name="q"; filename="a"'), MULTIPART, "files"),
    (
        WHOLE.replace("Content-Disposition:", "Content Disposition"),
        MULTIPART,
        "form cannot be read",
    ),
]


@pytest.mark.parametrize(
    ("body", "headers", "cause"), MALFORMED, ids=[cause for *_, cause in MALFORMED]
)
def test_a_malformed_request_is_told_the_cause(client, body, headers, cause):
    status, answer = client.post("/translate", body, headers | SIGNED)
    assert status == 400
    assert cause in answer["error"]


def test_the_query_and_the_body_must_agree(client):
    assert client.post("/translate?q=a", urlencode(FIELDS), SIGNED) == (
        200,
        {"translatedText": "A"},
    )
    assert "differ in q" in client.post("/translate?q=b", urlencode(FIELDS), SIGNED)[1]["error"]


@pytest.mark.parametrize("fields", [{}, {"text": 5}, {"text": "a", "best": []}])
def test_a_review_needs_strings(client, fields):
    assert client.post(REVIEW, fields, SIGNED)[0] == 400


def test_no_damage_to_a_request_makes_the_server_fail(client):
    generator = random.Random(0)
    damage = [
        b"",
        b"\xff",
        b"\0",
        b"*",
        b";",
        b'"',
        b"\r\n",
        b"(",
        b"%",
        b"&",
        b"[",
        b"\\ud800",
        b"<![",
        b"-",
        b"@",
    ]
    fields = FIELDS | {"q": "<p>a <b>b</b></p>", "format": "html", "alternatives": "1"}
    bodies = [
        (json.dumps(fields), JSON),
        (urlencode(fields), FORM),
        (multipart(*fields.items()), MULTIPART),
    ]
    statuses = set()
    for whole, headers in bodies * 100:
        body = bytearray(whole.encode())
        for _ in range(2):
            place = generator.randrange(len(body))
            body[place : place + generator.randrange(2)] = generator.choice(damage)
        statuses.add(client.post("/translate", bytes(body), headers | SIGNED)[0])
    assert statuses == {200, 400}


@pytest.mark.parametrize("text", ["<x1/>", "<g1>", "</g1>", "<t0/>", "&nbsp;"])
@pytest.mark.parametrize("markup", ['<img src="a.png">', "<b>bold</b>", "{{ name }}", "&nbsp;"])
def test_in_html_text_that_looks_like_a_token_stays_text(client, markup, text):
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    page = f"<p>see {markup} and {escaped} here</p><p>next</p>"
    _, answer = client.translate(page, format="html")

    before, after = (html5lib.parseFragment(html) for html in (page, answer["translatedText"]))
    assert [element.tag for element in after.iter()] == [element.tag for element in before.iter()]
    assert "".join(after.itertext()).lower() == "".join(before.itertext())
    assert "NEXT" in answer["translatedText"]
    assert "HERE" in answer["translatedText"] or "left untranslated" in answer["faults"][-1]


def test_in_html_a_passage_with_repeated_markup_is_translated(client):
    page = "<p>a&nbsp;b&nbsp;c <b>d</b> <b>e</b><br>f<br>g</p>"
    expected = "<p>A&nbsp;B&nbsp;C <b>D</b> <b>E</b><br>F<br>G</p>"
    assert client.translate(page, format="html") == (200, {"translatedText": expected})


@pytest.mark.parametrize("model", ["m", "plain"])
def test_a_word_cut_in_two_is_reported_with_or_without_protection(client, model):
    _, answer = client.post(f"/v1/models/{model}:review", {"text": "toolong"}, SIGNED)
    assert answer["faults"] == ["cut at a length limit, or a word was cut in two"]
    assert client.translate("toolong")[1]["faults"] == answer["faults"]


def test_each_sentence_has_its_own_confidence(client):
    sentences = ['See <a title="One. Two">this</a> now.', "Xyzzy xyzzy xyzzy.", "All is well."]
    text = " ".join(sentences)
    assert client.post(REVIEW, {"text": text}, SIGNED)[1]["sentence_count"] == 3
    found = client.post(REVIEW, {"text": text, "by_sentence": True}, SIGNED)[1]["sentences"]
    assert [sentence["text"] for sentence in found] == sentences
    assert [sentence["confidence"] < 0.5 for sentence in found] == [False, True, False]
    assert client.post("/v1/models/plain:review", {"text": text}, SIGNED)[1]["sentence_count"] == 1


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("127.0.0.1:8501", 200),
        ("localhost", 200),
        ("app.localhost:1", 200),
        ("[::1]:1", 200),
        ("other.example", 400),
        ("127.0.0.1.other.example:1", 400),
        ("localhost.example", 400),
    ],
)
def test_with_no_key_only_this_machines_names_are_answered(keyless, host, status):
    assert keyless.request("GET", "/metrics", headers={"Host": host})[0] == status
    assert keyless.post("/translate", FIELDS, {"Host": host})[0] == status


@pytest.fixture(scope="module")
def keyless():
    with serving(key=None) as started:
        yield started
