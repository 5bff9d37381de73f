"""The server's parsers take time in proportion to their input, whatever it repeats."""

import contextlib
import gc
import random
import time

import pytest
from starlette.requests import Request

from kformer.serving import rest, results
from kformer.serving.access import Access
from kformer.serving.fields import read_fields
from kformer.serving.rest import Refusal
from tests.serving.fakes import FORM, JSON, KEY, MULTIPART

SPECIAL = [*"\"\\[]{},:;=&%+-*'()<>./ \t\r\n\0a1é"]
PHRASES = [
    "%41",
    "q=&",
    "api_key=",
    '\\"',
    '"a":',
    "\r\n--b",
    "\r\n--b\r\n",
    "\r\n--b ",
    "a:b\r\n",
    "a*0*=",
    "=?",
]
PART = '--b\r\nContent-Disposition: form-data; name="q"'
END = "\r\n--b--\r\n"
ACCESS = Access(KEY, is_local=True)
OPEN_ACCESS = Access(None, is_local=True)
GROWTH = 8


def body_as(headers, before="", after=""):
    return lambda run: read_fields(f"{before}{run}{after}".encode(), headers["Content-Type"], b"")


def predict(before="", after=""):
    return lambda run: (
        rest.parse(f"{before}{run}{after}".encode(), {"serving_default": ["text"]}).work
    )


def head(name="", value="", query=""):
    return Request(
        {
            "type": "http",
            "headers": [(name.encode(), value.encode())],
            "query_string": query.encode(),
        }
    )


PARSERS = {
    "JSON": body_as(JSON),
    "a JSON value": body_as(JSON, '{"q":', "}"),
    "a JSON string": body_as(JSON, '{"q":"', '"}'),
    "a form": body_as(FORM),
    "a form's value": body_as(FORM, "q="),
    "a query": lambda run: read_fields(b"", "", run.encode()),
    "a multipart preamble": body_as(MULTIPART, "", f"\r\n{PART}\r\n\r\na{END}"),
    "a part's header": body_as(MULTIPART, PART, f"\r\n\r\na{END}"),
    "a part's value": body_as(MULTIPART, f"{PART}\r\n\r\n", END),
    "a content type": lambda run: read_fields(END.encode(), f"multipart/form-data; {run}", b""),
    "predict": predict(),
    "predict's text": predict('{"instances":["', '"]}'),
    "a key in the query": lambda run: ACCESS.admits_head(head(query=f"{run}&api_key={run}")),
    "a key in a header": lambda run: ACCESS.admits_head(head("authorization", f"Bearer{run}")),
    "a host": lambda run: OPEN_ACCESS.check_host(head("host", f"{run}.example")),
    "rows": lambda run: list(results._rows(run * 8)),
}


def processor_seconds(parse, text):
    """Return the time that this thread spends, which other programs' load hardly changes."""
    began = time.thread_time()
    with contextlib.suppress(Refusal):
        parse(text)
    return time.thread_time() - began


def grows_in_proportion(parse, unit, length):
    """Return whether a longer run costs at most three times its share, in one of three tries."""
    short = unit * (length // len(unit))
    for _ in range(3):
        allowed = 3 * GROWTH * processor_seconds(parse, short) + 0.002
        if processor_seconds(parse, short * GROWTH) < allowed:
            return True
    return False


@pytest.fixture(autouse=True)
def without_collections():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("name", PARSERS)
def test_time_grows_in_proportion(name):
    generator = random.Random(name)
    mixtures = ["".join(generator.choices(SPECIAL + PHRASES, k=3)) for _ in range(20)]
    for unit in [*SPECIAL, *PHRASES, *mixtures]:
        for length in (400, 4000):  # some limits refuse the longer runs unread
            assert grows_in_proportion(PARSERS[name], unit, length), (unit, length)


def test_checking_the_tags_of_a_passage_grows_in_proportion():
    def check(page):
        (passage,) = results._read_html(page).units
        assert results._keeps_tags(passage, passage.source)

    assert grows_in_proportion(check, "a<br>", 5000)


def test_a_quadratic_parser_would_be_noticed():
    assert not grows_in_proportion(
        lambda run: [run.count("b", i) for i in range(len(run))], "a", 4000
    )


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b"%" * 2**22, FORM),
        (b"\xff" * 2**22, FORM),
        (b"a&" * 2**21, FORM),
        (b'{"q":[' + b"[]," * 2**20, JSON),
    ],
    ids=["escapes", "raw bytes", "fields", "values"],
)
def test_the_costliest_bodies_are_refused_unparsed(body, headers, monkeypatch):
    monkeypatch.delattr("kformer.serving.fields.json")
    monkeypatch.delattr("kformer.serving.fields.Request")
    with pytest.raises(Refusal, match="too long"):
        read_fields(body, headers["Content-Type"], b"")
