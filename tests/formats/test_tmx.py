from xml.sax.saxutils import escape

import pytest

from kformer.data.corpus import read_corpus
from kformer.formats.lines import CHUNK, MAX_LINE
from kformer.support.messages import KformerError


def unit(**texts):
    variants = "".join(
        f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in texts.items()
    )
    return f"<tu>{variants}</tu>\n"


def memory(*units, prolog="", source="en"):
    body = "".join(units)
    return f'{prolog}<tmx version="1.4"><header srclang="{source}"/><body>\n{body}</body></tmx>'


@pytest.fixture
def tmx(tmp_path):
    def write(text, columns=None, encoding="utf-8"):
        (tmp_path / "m.tmx").write_bytes(text.encode(encoding))
        return read_corpus(tmp_path / "m.tmx", columns=columns)

    return write


RUN = unit(en="Run", de="Lauf")


def test_languages_go_by_tag_and_inline_codes_are_dropped(tmx):
    marked = 'The <bpt i="1">&lt;b&gt;</bpt><hi>door</hi><ept i="1">&lt;/b&gt;</ept> &amp; key'
    text = memory(
        unit(de_DE="Tür", fr="Porte", en_GB=marked),
        unit(EN="Run", DE="Lauf").replace("<seg>", "<note>Checked</note><seg>"),
        unit(en="Alone", fr="Seul"),
        prolog='<?xml version="1.0" encoding="UTF-16"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n',
    )
    corpus = tmx(text, "en,de", "utf-16")
    assert list(corpus) == [("The door & key", "Tür"), ("Run", "Lauf")]
    assert "skipped, unit without de: 1 (line 6)" in corpus.notes()


BREAKS = [
    "<br/>",
    "<BR>",
    "</p><p>",
    "<w:tab/>",
    r"\tab ",
    r"{\line}",
    r"\par",
    r"\n",
    "&nbsp;",
    "\t",
]


@pytest.mark.parametrize(
    "code",
    [
        *(f"<ph>{escape(markup)}</ph>" for markup in BREAKS),
        '<ph type="lb"/>',
        '<ut type="x-tab">1</ut>',
        "<ph/>",
    ],
)
def test_a_break_or_a_tab_leaves_a_space(tmx, code):
    corpus = tmx(memory(RUN, unit(en=f"Weight{code}unknown", de=f"{code}Gewicht {code}unbekannt")))
    assert list(corpus)[1] == ("Weight unknown", "Gewicht unbekannt")
    assert "kept, unit that lost inline codes: 1 (line 3)" in corpus.notes()


@pytest.mark.parametrize(
    "markup", ["<b>", "<sub>", '<span class="page">', r"{\b ", r"{\cf1\lang1031 ", r"\-"]
)
def test_formatting_inside_a_word_leaves_nothing(tmx, markup):
    text = memory(unit(en=f"un<bpt>{escape(markup)}</bpt>kn<ept/>own", ja="不<ph/>明"))
    assert list(tmx(text)) == [("unknown", "不明")]


@pytest.mark.parametrize(
    ("hard", "soft"), [("&#x1E;", "&#x1F;"), ("&#30;", "&#x001f;"), ("\x1e", "\x1f")]
)
def test_the_hyphens_of_word_are_read_wherever_a_chunk_ends(tmx, hard, soft):
    text = memory(unit(en=f"O{hard}ring", de=f"Dich{soft}tung&#xB;"))
    for shift in range(len(hard) + 1):
        padding = " " * (CHUNK - text.index(hard) - shift)
        assert list(tmx(padding + text)) == [("O-ring", "Dichtung")]


def test_the_header_names_the_source(tmx):
    assert list(tmx(memory(RUN, source="de-DE"))) == [("Lauf", "Run")]
    assert list(tmx(memory(RUN, source="*all*"))) == [("Run", "Lauf")]


@pytest.mark.parametrize("columns", [None, "pt,pt-BR"])
def test_two_variants_of_one_language(tmx, columns):
    assert list(tmx(memory(unit(pt_BR="trem", pt="comboio"), source="pt"), columns)) == [
        ("comboio", "trem")
    ]


def test_the_declared_encoding_is_used(tmx):
    text = memory(unit(en="Cat", ja="猫"), prolog='\n<?xml version="1.0" encoding="Shift_JIS"?>')
    assert list(tmx(text, encoding="shift_jis")) == [("Cat", "猫")]


def test_an_external_dtd_is_not_read(tmx, tmp_path):
    (tmp_path / "own.dtd").write_text('<!ENTITY word "Lauf">')
    prolog = f'<!DOCTYPE tmx SYSTEM "{tmp_path / "own.dtd"}">'
    with pytest.raises(KformerError, match=r"line 2 .*undefined entity"):
        list(tmx(memory(unit(en="Run", de="&word;"), prolog=prolog)))


MISTAKES = {
    "entity": (
        memory(RUN, prolog='<!DOCTYPE tmx [<!ENTITY a "b">]>'),
        None,
        "line 1 declares an XML entity",
    ),
    "cut off": (memory(RUN, RUN)[:-20], None, "line 3 is not well-formed"),
    "bare ampersand": (memory(RUN, unit(en="R & D", de="F")), None, "line 3 is not well-formed"),
    "bad bytes": (memory(RUN, unit(en="Door", de="Tür")), None, "line 3 .*--encoding"),
    "unknown encoding": ('<?xml version="1.0" encoding="x"?>', None, "unknown encoding 'x'"),
    "three languages": (memory(unit(en="a", de="b", fr="c")), None, r"\(en, de, fr\).*--columns"),
    "absent language": (memory(RUN), "en,fr", r"both en and fr.*\(en, de\)"),
    "variants": (
        memory(unit(en="a", pt_BR="b", pt_PT="c")),
        "en,pt",
        "line 2 has several variants",
    ),
    "other xml": ('<?xml version="1.0"?><html/>', None, "not TMX"),
    "huge unit": (memory(unit(en="x" * 2 * MAX_LINE, de="y")), None, "no unit ends within"),
    "deep": (memory(unit(en="<hi>" * 200, de="y")), None, "nests too deeply"),
    "no units": (memory(), None, "no pairs"),
}


@pytest.mark.parametrize(("text", "columns", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_faulty_memory_is_refused(tmx, text, columns, message):
    with pytest.raises(KformerError, match=message) as caught:
        list(tmx(text, columns, "cp1252"))
    assert "m.tmx" in str(caught.value)


def test_a_memory_on_one_line_may_exceed_the_line_limit(tmx):
    units = [unit(en="x" * 1000, de="y" * 1000).strip()] * 1000
    assert len(list(tmx(memory(*units)))) == 1000
