"""Who gets one of the built-in server's places, and what a client without the key can use up."""

import contextlib
import http.client
import json
import socket
import threading
from urllib.parse import quote

import pytest

from kformer.serving import admission, connections, uploads
from tests.helpers import PATIENCE
from tests.serving.fakes import KEY, SIGNED, Shouting, serving, status_of
from tests.serving.servers import wait_for

PREDICT = "/v1/models/m:predict"
FIELDS = {"q": "a", "source": "en", "target": "de"}
TRANSLATED = (200, {"translatedText": "A"})


@pytest.fixture
def model():
    return Shouting()


@pytest.fixture
def client(model):
    with serving(model) as started:
        yield started


@pytest.fixture
def begin(client):
    """Gives `client.begin`, and closes its connections after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(client.begin(*arguments, **options))


def assert_all_with_the_key_are_served(client):
    assert client.translate("a") == TRANSLATED
    assert client.post("/translate", FIELDS, SIGNED) == TRANSLATED
    assert client.post(PREDICT, {"instances": []}, SIGNED)[0] == 400
    assert client.post("/v1/models/m:review", {"text": "a"}, SIGNED)[0] == 200


def test_the_key_and_the_size_are_checked_before_the_body_has_come(begin):
    wrong = {"Authorization": "Bearer wrong"}
    expected = {
        begin(PREDICT, length=9): 401,
        begin("/v1/models/m:review", length=9): 401,
        begin(PREDICT, length=9, headers=wrong): 403,
        begin("/translate", length=9, headers=wrong): 403,
        begin(f"/translate?api_key={KEY}x", length=9): 403,
        begin("/translate", length=uploads.MAX_BODY + 1): 413,
        begin(PREDICT, length=uploads.MAX_BODY + 1, headers=SIGNED): 413,
    }
    assert list(map(status_of, expected)) == list(expected.values())


def test_a_client_that_asks_first_is_told_to_continue_only_if_it_may(begin):
    asking = {"Expect": "100-continue"}
    assert status_of(begin(PREDICT, length=9, headers=asking)) == 401
    assert status_of(begin("/translate?api_key=wrong", length=9, headers=asking)) == 403
    assert status_of(begin("/translate", length=uploads.MAX_BODY + 1, headers=asking)) == 413
    assert status_of(begin("/nowhere", length=9, headers=asking)) == 404
    assert status_of(begin(PREDICT, length=9, headers=asking | SIGNED)) == 100


def test_a_plus_in_a_key_needs_no_escape():
    key = "se+cr/et="
    form = "q=a&source=en&target=de"
    with serving(key=key) as client:
        assert client.post(f"/translate?api_key={key}", FIELDS) == TRANSLATED
        assert client.post(f"/translate?api_key={quote(key)}", FIELDS) == TRANSLATED
        assert client.post("/translate", f"{form}&api_key={key}") == TRANSLATED
        assert (
            client.post(f"/translate?api_key={key}", f"{form}&api_key={quote(key)}") == TRANSLATED
        )
        assert client.post("/translate?api_key=se%20cr/et=", FIELDS)[0] == 403


def test_a_wrong_method_is_told_the_right_ones(begin):
    with http.client.HTTPResponse(begin("/health")) as response:
        response.begin()
        assert (response.status, response.headers["Allow"]) == (405, "GET, HEAD")
        assert json.load(response) == {"error": "/health does not take POST; use GET, HEAD."}


def test_the_places_for_a_key(client):
    escaped = "".join(f"%{byte:02x}" for byte in KEY.encode())
    for_a_proxy = {"Authorization": "Basic dXNlcjpwYXNz"}
    assert (
        client.post(f"/translate?a=b&api_key={escaped}&c=d", FIELDS | {"api_key": ""}) == TRANSLATED
    )
    assert client.post("/translate?api_key=", FIELDS | {"api_key": KEY}, for_a_proxy) == TRANSLATED
    assert client.post(f"/translate?api_key={escaped}{quote('é')}", FIELDS)[0] == 403
    assert client.post(f"/translate?not_api_key={KEY}", FIELDS)[0] == 400
    assert [
        client.translate("a", api_key=key)[0] for key in ("", None, "“k”", "\ud800", [KEY])
    ] == [400] * 2 + [403] * 3


@pytest.mark.parametrize("headers", [{}, SIGNED], ids=["no key", "the key"])
def test_stalled_uploads_lock_nobody_out(client, begin, monkeypatch, headers):
    monkeypatch.setattr(admission, "MAX_REQUESTS", 4)
    monkeypatch.setattr(uploads, "MAX_UPLOADS", 8)
    stalled = [begin("/translate", b"q", length=9, headers=headers) for _ in range(20)]
    assert [status_of(connection) for connection in stalled[:12]] == [408] * 12
    assert client.metric("kformer_uploads_in_progress") == 8
    assert client.metric("kformer_requests_in_progress") == 0
    assert_all_with_the_key_are_served(client)


def test_strangers_cannot_push_out_an_upload_that_has_shown_the_key(client, begin, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_UPLOADS", 2)
    body = json.dumps(FIELDS).encode()
    slow = begin("/translate", body[:5], length=len(body), headers=SIGNED)
    strangers = [begin("/translate", length=9) for _ in range(5)]
    assert status_of(strangers[2]) == 408
    slow.sendall(body[5:])
    assert status_of(slow) == 200


def test_a_lobby_with_too_many_bytes_drops_its_largest_upload(client, begin, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_HELD", 1000)
    body = json.dumps(FIELDS | {"api_key": KEY}).encode()
    small = begin("/translate", body[:5], length=len(body))
    largest = begin("/translate", b"a" * 600, length=2000)
    begin("/translate", b"a" * 500, length=2000)
    assert status_of(largest) == 408
    small.sendall(body[5:])
    assert status_of(small) == 200


def test_an_upload_has_a_deadline(begin, monkeypatch):
    monkeypatch.setattr(uploads, "BODY_SECONDS", 0.05)
    assert status_of(begin("/translate", length=9)) == 408


def test_strangers_large_bodies_are_parsed_one_at_a_time_and_hold_up_nobody(
    client, begin, monkeypatch
):
    read_fields = admission.read_fields
    may_end = threading.Event()
    being_parsed = []

    def slowly_if_large(body, *others):
        if len(body) > 50_000:
            being_parsed.append(body)
            assert may_end.wait(PATIENCE)
        return read_fields(body, *others)

    monkeypatch.setattr(admission, "read_fields", slowly_if_large)
    strangers = [begin("/translate", b"a" * 60_000) for _ in range(40)]
    wait_for(lambda: being_parsed and client.metric("kformer_uploads_in_progress") == 40)
    assert_all_with_the_key_are_served(client)
    assert len(being_parsed) == 1
    may_end.set()
    assert set(map(status_of, strangers)) == {400}


def test_a_full_server_says_so_and_a_client_that_leaves_frees_its_place(
    model, client, begin, monkeypatch
):
    monkeypatch.setattr(admission, "MAX_REQUESTS", 2)
    model.may_answer.clear()
    staying, leaving = (begin(PREDICT, b'{"inputs": ["a"]}', headers=SIGNED) for _ in range(2))
    wait_for(lambda: client.metric("kformer_requests_in_progress") == 2)
    assert client.post(PREDICT, {"inputs": []}, SIGNED)[0] == 429
    assert client.translate("a")[0] == 500  # Weblate would pause after a 429

    leaving.close()
    wait_for(lambda: client.metric("kformer_requests_total", status="499") == 1)
    assert client.post(PREDICT, {"inputs": []}, SIGNED)[0] == 200
    model.may_answer.set()
    assert status_of(staying) == 200


def test_a_connection_with_no_request_is_closed_and_one_that_waits_for_its_answer_is_not(
    model, client, begin, monkeypatch
):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.5)
    model.may_answer.clear()
    waiting = begin(PREDICT, b'{"inputs": ["a"]}', headers=SIGNED)
    for start in (b"", b"POST /translate HTTP/1.1\r\nHost"):
        with socket.create_connection(("127.0.0.1", client.port), timeout=PATIENCE) as silent:
            silent.sendall(start)
            assert silent.recv(100) == b""
    model.may_answer.set()
    assert status_of(waiting) == 200
