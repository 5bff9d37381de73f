"""Reading and filling a file cost time and memory in proportion to its size, whatever it holds."""

import contextlib
import json
import tracemalloc
from xml.sax.saxutils import escape

import pytest

import kformer
from kformer.documents.icu import sentences, syntax
from kformer.documents.labels import count_of
from kformer.formats.document import MAX_DOCUMENT, Unfit
from kformer.protection import directives
from kformer.support.messages import KformerError
from kformer.text.markers import Marked
from tests.documents.fakes import Result, fill
from tests.documents.test_catalogue import entry, header
from tests.documents.test_resources import GERMAN, unit, xliff12, xliff20
from tests.growth import SPECIAL_CHARACTERS, grows_in_proportion, motifs, run_of

SYNTAX = (
    '\\"',
    "<!--",
    "-->",
    "<a ",
    "<![CDATA[",
    "&amp;",
    "{{",
    "{a,",
    "{n, plural,",
    "other {",
    "'{",
    "%(",
    "a_",
    "a.",
)
RUNS = [*SPECIAL_CHARACTERS, *SYNTAX, *motifs(12, [*SPECIAL_CHARACTERS, *SYNTAX])]

# For each kind of file, what stands before and after a run: between its parts, and within a token.
PLACES = {
    "a.json": [("{\n", ""), ('{\n"a": "', ""), ('{\n"', '": "a"}')],
    "a.xlf": [
        ("", "<xliff/>"),
        ("<xliff>", ""),
        ('<xliff><file><body><trans-unit id="', '"/></body></file></xliff>'),
    ],
    "a.xml": [
        ("<resources>", "</resources>"),
        ('<resources><string name="a">', "</string></resources>"),
    ],
    "a.po": [
        ('msgid "a"\n', ""),
        ('msgid ""\nmsgstr "Plural-Forms: ', '"\n'),
        ("#", '\nmsgid "a"\nmsgstr "b"'),
    ],
    "a.tmx": [("<tmx>", ""), ("", "<tmx/>")],
    "a.tsv": [("", "\tb\n"), ("en\tde\na\t", "\n")],
    "a.csv": [("", ",b\n"), ('en,de\na,"', "")],
    "a.jsonl": [("", ""), ('{"en": "', '", "de": "b"}')],
}
MESSAGES = {
    "a.json": lambda text: json.dumps({"a_one": text, "a_other": "{{count}}" + text, "b": text}),
    "a.xlf": lambda text: xliff12(
        unit(1, escape(text)), unit(2, f"{escape(text)}:", "<target>b</target>")
    ),
    "a.po": lambda text: (
        header() + entry(json.dumps(text, ensure_ascii=False)[1:-1], flags="c-format")
    ),
}
MANY = {
    "segments in a unit": (
        "a.xlf",
        lambda n: xliff20(f"<unit>{'<segment><source>a</source></segment>' * n}</unit>"),
    ),
    "comments": ("a.xml", lambda n: f"<resources>{'<!-- a comment -->' * 30 * n}</resources>"),
    "codes in a unit": (
        "a.xlf",
        lambda n: xliff12(unit(1, "".join(f'a<x id="{i}"/>' for i in range(n // 4)))),
    ),
    "items": (
        "a.xml",
        lambda n: f"<resources><string-array>{'<item>a</item>' * n}</string-array></resources>",
    ),
    "keys": ("a.json", lambda n: json.dumps({f"a.{i}": f"dog {i}" for i in range(n)})),
    "similar entries": (
        "a.po",
        lambda n: "".join(entry(f"a dog {i}", "b" * (i % 2)) for i in range(n // 2)),
    ),
}


def echo(rows, **_):
    return [Result(row.filled(), False) for row in rows]


@pytest.fixture
def use(tmp_path):
    """Return a function that fills a file with a text or, failing that, reads it as a corpus."""

    def run(name, text):
        for old in tmp_path.iterdir():
            old.unlink()
        (path := tmp_path / name).write_text(text)
        with contextlib.suppress(KformerError):
            if path.suffix in (".json", ".xlf", ".xml", ".po"):
                fill(path, tmp_path / f"b{path.suffix}", echo, GERMAN)
        with contextlib.suppress(KformerError):
            list(kformer.read_corpus(path))

    return run


@pytest.mark.parametrize("name", PLACES)
def test_a_long_run_anywhere_in_a_file(use, name):
    cases = [(run, *place) for run in RUNS for place in PLACES[name]]
    slow = [
        case
        for case in cases
        if not grows_in_proportion(lambda x: use(name, x), run_of(*case), negligible=0.1)
    ]
    assert slow == []


@pytest.mark.parametrize("name", MESSAGES)
def test_a_long_run_in_a_message(use, name):
    def fill_with(text):
        use(name, MESSAGES[name](text))

    assert [
        run
        for run in RUNS
        if not grows_in_proportion(fill_with, run_of(run, "a"), 4000, negligible=0.1)
    ] == []


def test_a_long_run_for_the_parsers_of_messages():
    flags = [
        f"{name}-format"
        for name in ("c", "python-brace", "qt", "lisp", "boost", "gcc-internal", "sh", "java")
    ]

    def parse(text):
        with contextlib.suppress(Unfit):
            sentences.take_apart(Marked.of([text]), GERMAN)
        syntax.quoted(text, ["'{'"], text)
        count_of(text, text)
        directives.with_directives(text, flags)
        directives.fits(text, text, flags)

    cases = [(run, before) for run in RUNS for before in ("%", "{n, plural, other {")]
    assert [
        case
        for case in cases
        if not grows_in_proportion(parse, run_of(*case), 4000, negligible=0.05)
    ] == []


@pytest.mark.parametrize(("name", "make_text"), MANY.values(), ids=MANY)
def test_many_parts(use, name, make_text):
    assert grows_in_proportion(lambda text: use(name, text), make_text, size=3000, negligible=0.1)


def test_deep_json_takes_no_more_memory_than_flat(use):
    def peak(depth):
        tracemalloc.start()
        use("a.json", '{"a":' * depth + f"[{'1,' * 10_000}1]" + "}" * depth)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    written = 10_000 * 2 * 98  # the indents
    assert peak(98) < peak(1) + 8 * written


def test_a_file_past_the_limit_is_refused_before_it_is_parsed(tmp_path):
    with (path := tmp_path / "a.json").open("w") as file:
        file.write("[" * (MAX_DOCUMENT + (1 << 20)))
    with pytest.raises(KformerError, match="over 64 MiB"):
        fill(path, tmp_path / "b.json")
