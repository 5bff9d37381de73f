import random
import string

import pytest

import kformer
from kformer.config import DecodingConfig
from kformer.data.synthetic import generate
from kformer.protection import spans
from kformer.protection.glossary import open_glossary
from kformer.protection.restoring import Chosen, write_row
from kformer.protection.rows import RowReader
from kformer.text import markers
from kformer.text.capitals import ALL_LETTERS, in_capitals
from tests.marked_text import sample


@pytest.fixture(scope="module")
def tokenizer():
    """It spells ASCII, and little else."""
    characters = " ".join(string.printable[:94] + "看好。äé€șşȘŞĲ")
    return kformer.Tokenizer.train(
        [*generate(500), *[(characters, characters)] * 200], vocab_size=500
    )


@pytest.fixture(scope="module")
def reader(tokenizer):
    return RowReader(tokenizer, DecodingConfig(protect=True, recase=True))


def found(reader, text):
    return [mark.text for part in reader.source(text).parts for mark in part.marks]


@pytest.mark.parametrize(
    "span",
    [
        *(
            "%s",
            "%d",
            "%-5.2f",
            "%lld",
            "%%",
            "%@",
            "%1$s",
            "%2$0.1f",
            "%(name)s",
            "%(count)05d",
            "%1",
            "%dx%d",
        ),
        *(
            "{}",
            "{0}",
            "{name}",
            "{0:>8.2f}",
            "{user.name!r}",
            "{{ name }}",
            "{{name}}",
            "${name}",
            "%{count}",
        ),
        *("&nbsp;", "https://example.org/a_(b)?c=1&d=%20#e", "www.example.org", "res://a/b.png"),
        *("first.last+tag@example.co.uk", "100", "4817", "25,000.50", "2026-01-05", "A320"),
        *(
            "%'d",
            "%1$*2$d",
            "%I64d",
            "%Y-%m-%d",
            "%PATH%",
            "%s.txt",
            "${a + b}",
            "$t(common.dog)",
            "<%= name %>",
        ),
        *("500GB", "0x80070005", "550e8400-e29b-41d4-a716-446655440000", "१२३४", "`git push`"),
        *(
            "<info@example.org>",
            "o'brien@example.org",
            "https://example.org/?a[x]=2",
            "[img]icon.png[/img]",
        ),
        *("<!-- <b>x</b> -->", "<x :title='a > b'/>", '<x on="if (a<b) go()"/>'),
        *(
            "%name%",
            "%dpx",
            "v%s",
            "%10",
            ":count",
            "$1",
            "{first name}",
            "[X7X]",
            "--max-depth",
            "/etc/hosts",
        ),
        *(
            "C:\\a\\b.txt",
            "notes.txt",
            "example.org",
            "snake_case",
            "@home",
            "12:30",
            "Ctrl+I",
            "``a`b``",
        ),
        *("<code>make it</code>", "<kbd>Del</kbd>", '<span translate="no">Red Dog</span>'),
        *(
            "[[name]]",
            "*|FNAME|*",
            "%#@files@",
            "$name$",
            ":tada:",
            "#{name}",
            "[^1]",
            "⌘S",
            "3:30 pm",
        ),
        *("Łódź", "10²", "₹4500", "−250", "🐕", "👩‍👩‍👧", "หมากิน"),
        *(
            "{'@'}",
            "{'@'}bob",
            "bob{'@'}example.org",
            "{new Date().getFullYear()}",
            "{a ? {b: {c: 1}} : 'No. Stop'}",
        ),
        *(
            "{a\n  + b}",
            "{" * 8 + "a b?" + "}" * 8,
            "#{a + b}",
            "{a}{'|'}{b}",
            r"{dir}\{file}",
            r"\{a b\}",
        ),
        *(
            r"\{",
            r"\t",
            r"\u00e9",
            r"caf\u00e9",
            r"\textbf",
            r"\textbf{a b}",
            r"\*",
            r"\@bob",
            r"my\ file",
        ),
        *(
            "&quot;",
            "&#39;",
            "&ldquo;",
            "T&amp;Cs",
            "T&Cs",
            "/search?q=1&page=2",
            "%1$#@dogs@",
            "%#@dogs2@",
        ),
        *("^1", "$(PRODUCT_NAME)", "$(PRODUCT_NAME:lower)", "###USER_NAME###", "(*.png *.jpg)"),
        *("MM/DD/YYYY", "MMM d, yyyy", "HH:mm:ss", "&amp;lt;"),
        *("@:key", "@.lower:key.path", "@:{'a key'}", "@:(key)"),
        *("<img src='a.png'>", "<!-- note -->", '<x id="1"/>'),
    ],
)
@pytest.mark.parametrize("frame", ["see {} now", "see ({}).", "看{}。"])
def test_each_kind_of_span_is_found_whole(reader, span, frame):
    assert found(reader, frame.replace("{}", span)) == [span]


@pytest.mark.parametrize(
    "text",
    [
        "50% discount",
        "a 50%ige Sache",
        "5 % of it",
        "a < b and c > d",
        "he said [sic] so",
        "R & D at 42",
        "cats and/or dogs, i.e. well-dressed pets, e.g. in the U.S.",
        "it doesn&#39;t run at the caf&eacute;",
        "3 * 4 * 5 is a_ number",
        "x<y and also y>z",
        "50%OFF",
        "x^2 and (a+b)^2 and 10^3",
        "in US$(million)",
        "fields with (*) are needed",
    ],
)
def test_ordinary_text_is_no_span(reader, text):
    assert found(reader, text) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"say \"good day\" now\.", [r"\."]),
        (r"\noindent one\ntwo", [r"\noindent", r"\n"]),
        (r"a *b \* c* d", ["*", r"\*", "*"]),
        ("a &quot;good day&quot; for &pi;", ["&pi;"]),
        ("a 5&quot; or 7&quot; disk", ["5&quot;", "7&quot;"]),
        ("a title=&quot;dog&quot; b", ["title=&quot;dog&quot;"]),
        (r"see \"www.a.de/b\" or \"C:\a\b\"", ["www.a.de/b", r"C:\a\b"]),
        ("Send ^1 to ^2?", ["^1", "^2"]),
        ("add ^[%lld item](inflect: true)", ["^[", "%lld", "](inflect: true)"]),
        ("Images (*.png *.jpg);;All files (*)", [" (*.png *.jpg);;", " (*)"]),
        ("All files (*);;Text (*.txt)", [" (*);;", " (*.txt)"]),
        ("{a}{n, plural, one {x} other {y}}", ["{a}", "{n, plural, one {", "} other {", "}}"]),
        ("| red house | a man |", ["| ", " | ", " |"]),
        ("|red house|a man|", ["|", "|", "|"]),
        ("|dog %s|%d cats|", ["|", "%s", "|", "%d", "|"]),
        (r"| a \| b |", ["| ", r"\|", " |"]),
        (r"type \ on a wall", ["\\"]),
        ("{b}good day{/b}", ["{b}", "{/b}"]),
    ],
)
def test_the_prose_beside_syntax_is_still_translated(reader, text, expected):
    assert found(reader, text) == expected


def test_a_glossary_leaves_the_word_that_is_attached_to_unknown_syntax(reader):
    (part,) = reader.source("WRITE TO {'@'}bob", open_glossary({"bob": "Robert"})).parts
    assert [mark.text for mark in part.marks] == ["{'@'}bob"] and part.capitals == ALL_LETTERS


def test_each_cell_of_a_table_is_translated_alone(reader):
    cells = ["the baker", "sells", "my sister", "a bridge"]
    table = "| {} | {} |\n|---|:-:|\n|{}|{}|".format(*cells)
    assert reader.source(table).ids == [ids for cell in cells for ids in reader.source(cell).ids]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("<b>the baker</b><i> sells</i>", 1),
        ("<b>the baker </b><i>sells</i>", 1),
        ("<a>baker</a><a>sister</a>", 2),
    ],
)
def test_elements_that_touch_are_one_sentence_if_a_space_parts_their_words(reader, text, sentences):
    assert len(reader.source(text).ids) == sentences


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("meet Mureșan", "Mureşan şi Mureşans", "Mureșan şi Mureşans"),
        ("meet Mures\u0326an", "Mureşan", "Mureșan"),
        ("meet Şahin", "Șahin", "Şahin"),
        ("the Ĳsselmeer", "das IJsselmeer", "das Ĳsselmeer"),
        ("in Zurich", "in Zürich", "in Zürich"),
        ("the caf&eacute;", "das Café", "das Caf&eacute;"),
        ("it isn&#39;t", "ce n'est pas", "ce n&#39;est pas"),
        ("it isn't", "ce n'est pas", "ce n'est pas"),
    ],
)
def test_what_is_taken_over_is_spelled_as_in_the_source(
    reader, tokenizer, source, written, expected
):
    assert (
        write_row(reader.source(source), [Chosen(tokenizer.encode(written))], tokenizer, True)
        == expected
    )


@pytest.mark.parametrize(
    ("escaped", "plain"),
    [
        ("Press &ldquo;Delete account&rdquo; now.", "Press “Delete account” now."),
        ("The &quot;big dog&quot; runs.", 'The "big dog" runs.'),
        ("The &#39;dog&#39;s day&#39; ends.", "The 'dog's day' ends."),
        (r"You don\'t have the users\' files.", "You don't have the users' files."),
        (r"Say \"good day\" or \'don\'t\'.", """Say "good day" or 'don't'."""),
    ],
)
def test_the_model_sees_escaped_quotation_marks_and_apostrophes(reader, escaped, plain):
    assert reader.source(escaped).ids == reader.source(plain).ids


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("a &quot;dog&quot;", "ein „Hund“", "ein &quot;Hund&quot;"),
        ("a &ldquo;dog&rdquo;", "ein „Hund“", "ein &bdquo;Hund&ldquo;"),
        ("a &ldquo;dog&rdquo;", 'ein "Hund"', "ein &quot;Hund&quot;"),
        ("a &#8220;dog&#8221;", "ein „Hund“", "ein &#8222;Hund&#8220;"),
        ("a &#039;dog&#039;", "ein „Hund“", "ein &#034;Hund&#034;"),
        (r"a \"dog\"", "l'«ami»", r"l'\"ami\""),
        (r"it isn\'t", "ce n'est qu’un", r"ce n\'est qu\'un"),
        (r"""it isn\'t "a" b""", """n'est "a" b""", r"""n\'est "a" b"""),
        (r"{don\'t} isn't", "n'est", r"{don\'t} n'est"),
    ],
)
def test_escaped_signs_come_back_escaped(reader, tokenizer, source, written, expected):
    chosen = Chosen(tokenizer.encode(written))
    assert write_row(reader.source(source), [chosen], tokenizer, True) == expected


@pytest.mark.parametrize("text", ["&quot;%s&quot;", r'\"<a href="x">%s</a>\"', "&laquo;1&raquo;"])
def test_a_row_that_is_copied_keeps_its_escapes(reader, tokenizer, text):
    assert write_row(reader.source(text), [], tokenizer, True) == text


def test_hiding_alone_keeps_escapes_and_the_check_lets_them_change():
    source = r"You don\'t have a &#8220;dog&#8221;."
    assert spans.hide(source, protect=True, keep_lines=False).filled() == source
    assert kformer.check(source, "Sie haben keinen &#8222;Hund&#8220;.", "en,de") == ()


def test_an_apostrophe_in_a_term_is_escaped_too(reader, tokenizer):
    row = reader.source(r"it isn\'t water", open_glossary({"water": "l'eau"}))
    assert write_row(row, [Chosen()], tokenizer, True) == r"l\'eau"


def test_an_imported_model_is_shown_a_letter_unless_the_span_states_a_number(imported):
    reader = RowReader(kformer.load(imported("t5")).tokenizer, DecodingConfig(protect=True))
    (part,) = reader.source("a {first_argument} b %(first_argument)d c {second_argument}").parts
    assert [mark.shown.isdigit() for mark in part.marks] == [False, True, False]
    assert len({mark.shown for mark in part.marks}) == 3


def test_a_space_parts_two_numbers(reader):
    assert found(reader, "on October 3 2000") == ["2000"]


def test_tags_pair_up_in_html_and_bbcode():
    text, tags = spans.hide(
        'a <A href="x>y">b</a> [url=z]c[/url] <i>d', protect=True, keep_lines=False
    )
    assert tags == ['<A href="x>y">', "</a>", "[url=z]", "[/url]", "<i>"]
    assert (
        text
        == f"a {markers.OPEN}b{markers.CLOSE} {markers.OPEN}c{markers.CLOSE} {markers.BEFORE_WORD}d"
    )


def test_markdown_links_are_pairs_and_scripts_are_layout():
    row = "<![CDATA[see [the book](a_(b).html) [sic]]]><style>p { x: y }</style>"
    text, found = spans.hide(row, protect=True, keep_lines=False)
    assert found == ["<![CDATA[", "[", "](a_(b).html)", "]]>", "<style>p { x: y }</style>"]
    assert (
        text
        == f"{markers.LAYOUT}see {markers.OPEN}the book{markers.CLOSE} [sic]{markers.LAYOUT * 2}"
    )
    assert spans.hide(row, protect=False, keep_lines=False) == (row, [])


def test_a_reference_link_is_a_pair_and_two_bbcode_tags_are_not():
    assert spans.hide("[the guide][x] [b][i]a[/i][/b]", True, False).spans == [
        "[",
        "][x]",
        "[b]",
        "[i]",
        "[/i]",
        "[/b]",
    ]


def test_list_signs_and_columns_are_layout():
    assert spans.hide(
        "A. one\n iv) two\t three\n☐ -d    four", protect=False, keep_lines=True
    ).spans == [*("A. ", "\n iv) ", "\t ", "\n☐ ", "    ")]


@pytest.mark.parametrize(
    ("written", "expected"),
    [("1.299,99", "1.299,99"), ("1,299,99", "1,299.99"), ("1.299.99", "1,299.99")],
)
def test_an_amount_may_take_another_languages_separators_but_no_mixture(
    reader, tokenizer, written, expected
):
    ids = tokenizer.encode(written)
    assert (
        write_row(
            reader.source("pay 1,299.99"), [Chosen(ids, [0], [len(ids)], [0])], tokenizer, True
        )
        == expected
    )


@pytest.mark.parametrize("word", ["a", "好", "7"])
def test_a_link_is_parted_from_what_would_lengthen_it(reader, tokenizer, word):
    chosen = Chosen(tokenizer.encode(word)[-len(word.encode()) :], [0], [0], [0])
    assert (
        write_row(reader.source("see www.a.de/b"), [chosen], tokenizer, True)
        == f"www.a.de/b {word}"
    )


def test_capitals_spare_a_term_with_markup(reader):
    (part,) = reader.source(
        "THE DOG AND CAT", open_glossary({"dog": "Hund", "cat": "<b>{pet}</b>"})
    ).parts
    assert [mark.text for mark in part.marks] == ["HUND", "<b>{pet}</b>"]


def test_hiding_loses_nothing():
    generator = random.Random(0)
    for text in (
        f"  1. {sample(generator).text}\r\n\n- {sample(generator).text} " for _ in range(200)
    ):
        assert spans.hide(text, protect=True, keep_lines=True).filled() == text


@pytest.mark.parametrize(
    "text", ["42", "***", "%s: %d", "<b>{0}</b>", "https://example.org", "3.14 + 2 = 5.14"]
)
def test_a_row_without_words_is_not_searched(reader, text):
    assert reader.source(text).ids == [] and found(reader, text) == [text]


def test_a_marker_in_the_input_is_only_a_character(reader):
    assert found(reader, f"a {markers.MARKERS} b") == ["\ufffd" * len(markers.MARKERS)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A DOG RUNS.", True),
        ("СОБАКА, 3!", True),
        ("OK", False),
        ("NASA flies", False),
        ("NBA球员", False),
    ],
)
def test_what_counts_as_capitals(text, expected):
    assert in_capitals(text) == expected


def test_capitals_are_shown_as_ordinary_text(reader):
    assert reader.source("THE BAKER SELLS %s").ids == reader.source("The baker sells %s").ids
