"""No row takes time out of proportion to its length, whatever it repeats."""

import importlib
import pkgutil
import random
import re
import string

import pytest
import regex

import kformer
import kformer.protection
import kformer.text
from kformer.config import DecodingConfig
from kformer.data.synthetic import generate
from kformer.protection import directives, markup
from kformer.protection.glossary import open_glossary
from kformer.protection.restoring import Chosen, write_row
from kformer.protection.rows import RowReader
from kformer.text import markers
from kformer.text.patterns import compiled
from tests.growth import SPECIAL_CHARACTERS, grows_in_proportion, motifs, run_of

TESTED_ELSEWHERE = (
    "kformer.protection.faults",
    "kformer.protection.search",
    "kformer.text.accelerators",
)

# These are only ever matched against a whole text. Any other pattern is searched for.
MATCHED_WHOLE = {
    *(
        "HAS_ORDER",
        "KINDS",
        "NO_TAG_IF_ALONE",
        "NOT_PROSE",
        "_WITH_UNIT",
        "ATTACHED",
        "HAS_WORD",
        "HAS_LETTER",
        "HAS_DIGIT",
        "HAS_DOUBLE",
    ),
    *(
        "STATES_NUMBER",
        "PLAIN_NUMBER",
        "AMOUNT",
        "BREAK",
        "GOES_ON",
        "ENDS",
        "AFTER_TITLE",
        "SENTENCES",
        "IN_CAPITALS",
    ),
    *("STARTS_WITH_CAPITAL", "WITHOUT_MARKUP", "INSIDE_WORD", "LANGUAGE_TOKEN"),
}

OPENINGS = (
    "<a ",
    "<a x=",
    "<code>",
    "<!--",
    "<style>",
    "[a](",
    "[a=",
    "{{",
    "{%",
    "{a:",
    "%(",
    "http://",
    "a@",
    "@:",
)
PIECES = (
    *SPECIAL_CHARACTERS,
    *OPENINGS,
    "</a>",
    "[/a]",
    "%s",
    "&eacute;",
    " &quot;",
    " \\'",
    "(*.a ",
    "^[",
    "the ",
    "Dr. ",
    "MM",
    "notranslate ",
    "{{a}}",
    "{{ a }}",
    "<b>a</b>",
    "</a><a>",
    "**",
    "``",
    "a/",
    "1.",
    *markers.MARKERS,
)
# Each of these would show a quadratic cost that is too small to see in a short run.
COSTLY = (("/", "a", "a"), ("$", "", ""), (markers.OPEN, "", "a"), ("notranslate ", "<a ", ">"))


def strings_in(value):
    """Yield the strings and compiled patterns of a constant, which may be a table of them."""
    if isinstance(value, str | re.Pattern | regex.Pattern):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def constants():
    """Yield the name and value of each constant of the two packages."""
    for package in (kformer.protection, kformer.text):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.startswith(TESTED_ELSEWHERE):
                members = vars(importlib.import_module(module.name))
                yield from ((name, value) for name, value in members.items() if name.isupper())
    yield "span_pattern", markup.span_pattern(protect=True, keep_lines=True)


def patterns():
    """Return each pattern that repeats something, by name, but for the private parts of others."""
    names = {}
    for name, value in constants():
        for pattern in strings_in(value):
            if not isinstance(pattern, str) or re.search(
                r"[\]).a-z}][*+]|[^(\[\\][*+]$|,}", pattern
            ):
                names.setdefault(pattern, name)
    texts = [getattr(pattern, "pattern", pattern) for pattern in names]
    found = {}
    for pattern, name in names.items():
        is_part = isinstance(pattern, str) and any(
            pattern in text and pattern != text for text in texts
        )
        if not (is_part and name.startswith("_")):
            found.setdefault(name, []).append(
                compiled(pattern) if isinstance(pattern, str) else pattern
            )
    return found


def runs(pieces, random_motifs):
    """Return motifs, each with a text before its run and one after it.

    A matcher gives up at once if a sign that it needs is nowhere, so some runs end with every sign.
    """
    generator = random.Random(0)
    endings = ("", "a", f" \n{string.punctuation}{markers.MARKERS} a.")
    plain = [
        (motif, "", generator.choice(endings))
        for motif in (*pieces, *motifs(random_motifs, pieces))
    ]
    opened = [(motif, generator.choice(OPENINGS), "") for motif in pieces]
    return [*plain, *opened]


def slow_runs(function, inputs, size, negligible):
    return [
        run for run in inputs if not grows_in_proportion(function, run_of(*run), size, negligible)
    ]


PATTERNS = patterns()


@pytest.mark.parametrize("name", PATTERNS)
def test_each_pattern(name):
    for pattern in PATTERNS[name]:
        match = pattern.fullmatch if name in MATCHED_WHOLE else pattern.findall
        assert slow_runs(match, runs(PIECES, 150), size=4_000, negligible=0.01) == [], (
            pattern.pattern
        )
        assert slow_runs(match, COSTLY, size=16_000, negligible=0.01) == [], pattern.pattern


def test_the_walk_finds_plain_compiled_and_tabled_patterns():
    assert {"LINKS", "_MANY_MARKS", "SPLITTING", "SEPARATING", "_PATTERNS"} <= set(PATTERNS)


@pytest.fixture(scope="module")
def tokenizer():
    characters = " ".join(string.printable[:94])
    return kformer.Tokenizer.train(
        [*generate(200), *[(characters, characters)] * 100], vocab_size=450
    )


def test_reading_a_row_and_writing_it_back(tokenizer):
    """This runs every function for rows, with a model that repeats what it is shown."""
    reader = RowReader(tokenizer, DecodingConfig(protect=True, recase=True, keep_lines=True))
    glossary = open_glossary({"the": "die", "a a": "b"})

    def echo(text):
        row = reader.source(text, glossary)
        chosen = [
            Chosen(part.ids, [mark.start for mark in part.marks], [mark.end for mark in part.marks])
            for part in row.parts
            if part.is_searched
        ]
        return write_row(row, chosen, tokenizer, protect=True)

    pieces = [piece for piece in PIECES if piece not in markers.MARKERS]
    inputs = [
        (motif, "A word ", "")
        for motif in (*pieces, *motifs(100, pieces), "the dog runs in the\n", "A DOG. ")
    ]
    assert slow_runs(echo, inputs, size=4_000, negligible=0.04) == []


def test_finding_and_comparing_directives():
    flags = [
        f"{name}-format"
        for name in ("c", "python-brace", "java", "qt", "lisp", "boost", "gcc-internal", "sh")
    ]

    def compare(text):
        directives.with_directives(text, flags)
        directives.quoted_for(flags, text, text)
        return directives.fits(text, text, flags)

    inputs = [(motif, "%", "") for motif in (*SPECIAL_CHARACTERS, *motifs(40))]
    assert slow_runs(compare, inputs, size=3_000, negligible=0.02) == []
