"""The graph reads and writes text as Python does, whatever the text and the tokens."""

import random
import textwrap

import numpy as np
import pytest

import kformer
from kformer.config import END, DecodingConfig
from kformer.protection.glossary import open_glossary
from kformer.protection.restoring import Chosen, write_row
from kformer.protection.rows import RowReader
from tests.marked_text import GLOSSARY, OTHERS, PLAIN, sample
from tests.protection.test_rows import CUT_ELSEWHERE, LONG_WORDS
from tests.protection.test_text_cases import CASES
from tests.protection.test_wrapping import APART, WRAPPED
from tests.text.test_sentences import INSIDE_WORDS, MARKED, OUTSIDE_WORDS

BITS = [
    *'.!?。」”"( \n\t\0\x02…,，',
    *"aZ3好éßİΣ%{}<>[]$-@/&ก\u0301\u0e31\uffff\ufdd0\ufdd6\ufddf\xad\u200e▁ﬁ🙂",
    "\n\n",
    "\n- ",
    "1. ",
]
BITS += [
    " Mai",
    "Dr.",
    "am ",
    ". ",
    " The",
    " baker",
    " BAKER",
    " RED",
    " red bridge",
    "</s>",
    " 7",
    "25,000",
    "50%ig",
]
BITS += [
    "<b>",
    "</b>",
    "<B x='>'>",
    '<a href="%s">',
    "</a>",
    "<br>",
    "<p>",
    "<x/>",
    "[i]",
    "[/i]",
    "[sic]",
    "www.a.de",
]
BITS += [
    "](a)",
    "[a](b)",
    "`",
    "<!--",
    "-->",
    "{% if %}",
    "१२३",
    "1 234",
    "<style>",
    "</style>",
    "]]>",
    "<a@b.de>",
]
BITS += [
    "**",
    "*",
    "_",
    "~~",
    "&#39;",
    "&nbsp;",
    "&lt;",
    "\\n",
    "C:\\",
    "``",
    "<code>",
    "</code>",
    "--max",
    "a.py",
    "#",
    "ŁÓ",
]
BITS += [
    "{n, plural, one {",
    "} other {",
    "}}",
    "{% else %}",
    "[X7X]",
    "10²",
    "≤ ",
    "€",
    "’",
    "px",
    "@",
    "12:30",
    "/",
    "IT",
]
BITS += [
    "{'@'}",
    "\\",
    "\\'",
    "\\noindent",
    "@:",
    "@.lower:",
    "&eacute;",
    "&#233;",
    "&quot;",
    "&amp;",
    "%1$#@a@",
]
BITS += [
    "|",
    " | ",
    "MM/DD/YYYY",
    "MMM d, ",
    "yyyy",
    "h:mm a",
    "<i translate=no notranslate>",
    "</i>",
    " Mureșan ",
    " Mureşan ",
    " Ĳs ",
    " IJs ",
    "n&#39;t",
    "'",
]
BITS += [
    ' \\"',
    " \\'a\\' ",
    "n\\'t",
    " &quot;a&quot;",
    " &ldquo;",
    "&rdquo;",
    " &#x27;%s&#x27;",
    "„",
]
BITS += ["^1", "$(A_B)", "###A###", "^[a](inflect: true)", " (*.a *.b)", "(*)", ";;"]
BITS += PLAIN + OTHERS + [" "] * 12
TERMS = GLOSSARY | {
    "a a": "b",
    "STRASSE": "Weg 100",
    "baker sells": "Laden",
    "Dr.": "Ärztin",
    "ก": "C++",
}
TERMS |= {"IT": "EDV", "Baker": "Baker", "a.py": "skript", "sister": "l'amie"}
ALL_ON = {"protect": True, "recase": True, "keep_lines": True}


def rows_of(count):
    bits, generator = (
        [bit.encode() for bit in BITS] + [b"\xff", b"\xe2\x82", b"\xed\xa0\x80"],
        random.Random(0),
    )
    rows = [b"".join(generator.choices(bits, k=generator.randint(0, 25))) for _ in range(count)]
    texts = [sample(generator).text for _ in range(count // 4)] + [
        marked.replace("|", "") for marked in MARKED
    ]
    texts += [
        textwrap.fill(text + ".", 24, subsequent_indent=" " * (len(text) % 3)) for text in texts
    ]
    texts += [case["text"] for case in CASES.values()] + [*WRAPPED, *APART, "\n\n".join(WRAPPED)]
    texts += [text.upper() for text in texts[::4]] + [
        "a a a a a Straße",
        *("é" * n for n in (16_384, 16_385, 500_000)),
    ]
    texts += (
        LONG_WORDS
        + CUT_ELSEWHERE
        + [cut.replace("|", "") * 9 for cut in INSIDE_WORDS + OUTSIDE_WORDS]
    )
    return rows + [text.encode() for text in texts]


def random_choice(part, vocab, unprintable, generator):
    """Tokens of the source and others, with the marks on random ranges of them."""
    ids = [
        generator.choice([*part.ids, generator.randrange(vocab)])
        for _ in range(generator.randint(0, 14))
    ]
    ids = [i for i in ids if i > END and i not in unprintable] if part.is_searched else []
    edges = sorted(generator.randint(0, len(ids)) for _ in range(2 * len(part.marks)))
    order = generator.sample(range(len(part.marks)), len(part.marks))
    return Chosen(ids, [edges[2 * k] for k in order], [edges[2 * k + 1] for k in order], order)


@pytest.mark.parametrize(
    ("vocabulary", "settings", "terms"),
    [
        ("own", dict.fromkeys(ALL_ON, False), None),
        ("own", ALL_ON, TERMS),
        ("t5", {"keep_lines": False}, TERMS),
        pytest.param(
            "own", {"split_sentences": False, "protect": False}, TERMS, marks=pytest.mark.slow
        ),
        pytest.param(
            "classic", {"protect": True, "split_sentences": False}, None, marks=pytest.mark.slow
        ),
    ],
)
def test_any_bytes_and_any_tokens(tokenizer, imported, capfd, vocabulary, settings, terms):
    import tensorflow as tf

    from kformer.exporting.graph_restoring import write_rows
    from kformer.exporting.graph_text import GraphText

    tokenizer = tokenizer if vocabulary == "own" else kformer.load(imported(vocabulary)).tokenizer
    config, glossary, texts = (
        DecodingConfig(max_source_length=12, **settings),
        open_glossary(terms),
        rows_of(600),
    )
    reader = RowReader(tokenizer, config)
    expected = [reader.source(text.decode(errors="replace"), glossary) for text in texts]
    rows = tf.function(GraphText(tokenizer, config, glossary=glossary).sources, autograph=False)(
        tf.constant(texts)
    )

    found, marks = [[] for _ in texts], [[] for _ in rows.row.numpy()]
    for *fields, part in zip(*(column.numpy().tolist() for column in rows.marks), strict=True):
        marks[part].append(
            tuple(field.decode() if isinstance(field, bytes) else field for field in fields)
        )
    columns = (x.numpy().tolist() for x in (rows.row, rows.is_searched, rows.capitals))
    for ids, own, row, is_searched, capitals in zip(
        rows.ids.to_list(), marks, *columns, strict=True
    ):
        found[row].append(
            (ids, own, capitals) if is_searched else ([], [(*own[0][:3], 0, 0, 0, "")], False)
        )
    for text, parts, row in zip(texts, found, expected, strict=True):
        assert parts == [(part.ids, list(part.marks), part.capitals) for part in row.parts], text
    assert rows.truncated.numpy().tolist() == [row.truncated for row in expected]

    generator, vocabulary = random.Random(1), (len(tokenizer), set(tokenizer.unprintable_ids))
    chosen = [
        [random_choice(part, *vocabulary, generator) for part in row.parts] for row in expected
    ]
    every = [part for row in chosen for part in row]
    tokens = [
        [tokenizer.texts[i] for i in part.ids] + [b""] * (15 - len(part.ids)) for part in every
    ]
    places = np.array(
        [[x for part in every for x in part[column]] for column in (1, 2, 3)], np.int32
    )
    written = tf.function(write_rows, autograph=False)(
        rows, tf.constant(tokens), tf.constant(places), config.protect
    )
    for text, row, parts in zip(written.numpy(), expected, chosen, strict=True):
        searched = [found for found, part in zip(parts, row.parts, strict=True) if part.is_searched]
        assert text.decode() == write_row(row, searched, tokenizer, config.protect), row.source
    assert "DFA out of memory" not in capfd.readouterr().err


def test_a_repeated_translation_gives_its_place_to_the_next():
    import tensorflow as tf

    from kformer.exporting.graph_search import without_repeats

    texts = tf.constant([["a", "a", "b", "c"], ["a", "b", "c", "d"]])
    score = tf.constant([[-1.0, -2.0, -3.0, -4.0]] * 2)
    texts, score, truncated = without_repeats(texts, score, score == -3)
    assert texts.numpy().tolist() == [[b"a", b"b", b"c", b""], [b"a", b"b", b"c", b"d"]]
    assert score.numpy().tolist() == [[-1, -3, -4, -1e9], [-1, -2, -3, -4]]
    assert truncated.numpy().tolist() == [[False, True, False, False], [False, False, True, False]]
