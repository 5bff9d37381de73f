"""Reading and writing a page or a subtitle file takes time in proportion to its length."""

import contextlib

import pytest

from kformer.documents.pages.html_page import Html
from kformer.documents.pages.markdown import Markdown
from kformer.documents.pages.templates import find_foreign
from kformer.documents.subtitles.document import Subtitles
from kformer.formats.document import Filled, Original, Unfit
from kformer.support.messages import KformerError
from kformer.text.sentences import MAX_ROW
from tests.growth import SPECIAL_CHARACTERS, grows_in_proportion, motifs, run_of

TEMPLATES = [
    "{{",
    "}}",
    "{% a %}",
    "{% enda %}",
    "{{< a >}}",
    "{{< /a >}}",
    "<?",
    "<%",
    "{/*",
    "@if ",
    "&#123;",
]
TEMPLATES += ["$$", "$$\n", "\\(", "\\[", "\\begin{a}", "\\end{a}", "<!--", "<pre>"]
HTML = ["<a", "<a ", "<a>", "</a>", "<p>", "<br>", "<![", " a=", ' title="a"', "&#", "&amp;", "a "]
MARKDOWN = [
    "<Ab",
    "<Ab ",
    "<Ab>",
    "</Ab>",
    "[[",
    "[a]",
    "](",
    "[^a]",
    ":::",
    ":::a\n",
    "!!! a\n",
    "\n\n",
    "# a\n",
]
MARKDOWN += ["> ", "- ", "    ", "*a ", "import {", "http://"]
MARKDOWN += [":a:", "::: a.b\n ", '=== "a"\n', "title = '''"]
SUBTITLES = [
    "<i>",
    "</i>",
    "<i>a ",
    "a</i> ",
    "{\\i1}",
    "<00:01.000>a ",
    "...",
    "A:",
    "a\n",
    "- ",
    "-->",
]
CUE = "00:00:01.000 --> 00:00:02.000\n"


def filling(open_document):
    """Return a function that reads a text, and writes it with a word added to each unit."""

    def fill(text):
        try:
            document = open_document(Original.of(text))
        except KformerError:
            return
        translations = {}
        for unit in document.units:
            if not unit.problem and len(unit.source) <= MAX_ROW:
                with contextlib.suppress(Unfit):
                    unit.escaped(unit.codes.marked(unit.source).filled())
                    translations[unit] = Filled([f"{unit.source} b"], "")
        document.written(translations, "de")

    return fill


PARSERS = {
    "templates": (lambda text: find_foreign(text, is_html=True), TEMPLATES),
    "html": (filling(Html), HTML + TEMPLATES),
    "markdown": (filling(Markdown), MARKDOWN + HTML + TEMPLATES),
    "srt": (filling(lambda original: Subtitles(original, "srt")), SUBTITLES),
    "vtt": (filling(lambda original: Subtitles(original, "vtt")), SUBTITLES),
}


def slow_motifs(parser, before, after, size, random_motifs):
    function, own = PARSERS[parser]
    pieces = [*SPECIAL_CHARACTERS, *own]
    tried = [*pieces, *motifs(random_motifs, pieces)]
    return [
        motif
        for motif in tried
        if not grows_in_proportion(function, run_of(motif, before, after), size)
    ]


@pytest.mark.parametrize(
    ("parser", "before"),
    [
        ("templates", ""),
        ("html", "<p>a "),
        ("markdown", "a "),
        ("srt", f"1\n{CUE}a "),
        ("vtt", f"WEBVTT\n\n{CUE}a "),
    ],
)
def test_time_grows_in_proportion_to_a_run_in_prose(parser, before):
    assert slow_motifs(parser, before, " a", size=4_000, random_motifs=15) == []


def test_a_tag_that_never_ends_is_read_in_linear_time():
    assert grows_in_proportion(filling(Markdown), run_of("a", before="<div>\n<"), size=64_000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parser", "before", "after"),
    [
        *(("templates", before, "") for before in ("", "{{<", "{%", "@if")),
        *(("html", before, " a") for before in ("<p>a ", "<a", "<a ", '<a title="', "&#")),
        ("html", "<img alt=a ", ">"),
        *(
            ("markdown", before, " a")
            for before in ("", "# a ", "<a", "<Ab ", "<div>\n", "import {", ":::tip")
        ),
        ("markdown", "::: a.b\n", " a"),
        ("markdown", '!!! a "', '"'),
        ("markdown", "+++\n", "\n+++\n"),
        ("markdown", "---\ntitle: a", "\n---\n"),
        ("markdown", '+++\ntitle = "a', '"\n+++\n'),
        *(("srt", before, " a") for before in ("1\n00:00:01,", f"1\n{CUE}", f"1\n{CUE}a ")),
        *(("vtt", before, " a") for before in ("WEBVTT\n\n", f"WEBVTT\n\n{CUE}a ")),
    ],
)
def test_time_grows_in_proportion_to_a_run_anywhere(parser, before, after):
    assert slow_motifs(parser, before, after, size=12_000, random_motifs=20) == []
