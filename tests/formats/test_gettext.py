import re
import shutil
import subprocess

import pytest

from kformer.data.corpus import read_corpus
from kformer.support.messages import KformerError
from tests.documents.fakes import translated

ENTRIES = r"""
#: menu.c:12
msgctxt "menu"
msgid "Open %s"
msgstr "%s öffnen"

#,fuzzy, c-format
#| msgid "Open all"
msgid "Close all"
msgstr "Alles öffnen"
msgid "Not yet done"
msgstr ""

#, fuzzy
#~ msgid "Gone"
#~ msgstr "Weg"

msgid ""
  "Say \"no\"\n"
  "twice"
msgstr	"Sag zwei"
"mal nein"

#~ msgid "Last"
#~ msgstr "Zuletzt"
"""
PAIRS = [("Open %s", "%s öffnen"), ('Say "no" twice', "Sag zweimal nein")]


def header(charset="UTF-8", plural="n != 1"):
    fields = (
        "Language: de_DE",
        f"Content-Type: text/plain; charset={charset}",
        f"Plural-Forms: plural={plural};",
    )
    return '# Title\n#, fuzzy\nmsgid ""\nmsgstr ""\n' + "".join(
        f'"{field}\\n"\n' for field in fields
    )


@pytest.fixture
def catalogue(tmp_path):
    def write(text, columns=None, encoding="utf-8", name="de.po"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_corpus(tmp_path / name, columns=columns)

    return write


def test_only_finished_translations_are_pairs(catalogue):
    corpus = catalogue(header() + ENTRIES)
    assert list(corpus) == PAIRS
    assert corpus.notes() == [
        "source is msgid, target is msgstr (language 'de_DE')",
        "skipped, fuzzy entry: 1 (line 16)",
        "skipped, untranslated message: 1 (line 18)",
        "skipped, obsolete entry: 2 (lines 22, 31)",
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ENTRIES, "utf-8"),
        (header("CHARSET") + ENTRIES, "utf-8-sig"),
        (header("ISO-8859-15") + ENTRIES, "iso-8859-15"),
        (header("ISO-8859-15") + ENTRIES, "utf-8"),
        ((header() + ENTRIES).replace("\n", "\r\n"), "utf-16"),
        (header() + ENTRIES.replace(" öffnen", "\u2028öffnen") + header(), "utf-8"),
    ],
    ids=["no header", "template's charset", "declared", "wrongly declared", "windows", "joined"],
)
def test_a_catalogue_is_known_by_its_content(catalogue, text, encoding):
    assert list(catalogue(text, encoding=encoding, name="de.txt")) == PAIRS


@pytest.mark.parametrize(
    ("rule", "forms", "expected"),
    [
        ("n != 1", ["one", "many"], ["one", "many"]),
        ("EXPRESSION", ["one", "many"], ["one", "many"]),
        ("0", ["any"], ["any", "any"]),
        ("n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : 3", ["none", "one", "two", "few"], ["one", "few"]),
    ],
)
def test_plural_forms_follow_the_rule_of_the_language(catalogue, rule, forms, expected):
    entry = 'msgid "file"\nmsgid_plural "files"\n' + "".join(
        f'msgstr[{i}] "{form}"\n' for i, form in enumerate(forms)
    )
    assert list(catalogue(header(plural=rule) + entry)) == list(
        zip(["file", "files"], expected, strict=True)
    )


@pytest.mark.parametrize("columns", ["en,de", "msgid,msgstr", "1,2", "English,German"])
def test_columns_choose_the_direction(catalogue, columns):
    assert list(catalogue(header() + ENTRIES, columns)) == PAIRS
    assert list(catalogue(header() + ENTRIES, columns.split(",")[::-1])) == [
        pair[::-1] for pair in PAIRS
    ]


MISTAKES = {
    "cut off": ('msgid "Run"\nmsgstr "Lau', None, "line 2 is not valid gettext"),
    "bare quote": (
        'msgid "Run"\nmsgstr "Lauf"\nmsgid "a"b"\nmsgstr "c"\n',
        None,
        "line 3 .*not valid gettext",
    ),
    "template": ('msgid "Run"\nmsgstr ""\n', None, "no pairs.*untranslated message: 1"),
    "other language": (header() + ENTRIES, "en,fr", "language 'de_DE'"),
    "unknown charset": (header("klingon") + ENTRIES, None, "unknown encoding 'klingon'"),
}


@pytest.mark.parametrize(("text", "columns", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_faulty_catalogue_is_refused(catalogue, text, columns, message):
    with pytest.raises(KformerError, match=message):
        list(catalogue(text, columns))


ODD_SYNTAX = {
    "a comment after a string": 'msgid "ab"\nmsgstr "c" # todo\n',
    "one line": 'msgid "ab" msgstr "c"\n',
    "strings side by side": 'msgid "a" "b"\nmsgstr "" "c"\n',
    "a space before the number": 'msgid "ab"\nmsgid_plural "d"\nmsgstr [0] "c"\nmsgstr [1] ""\n',
    "a domain": 'domain "x"\nmsgid "ab"\nmsgstr "c"\n',
    "sticky flags": '#= fuzzy\nmsgid "d"\nmsgstr "e"\n\nmsgid "ab"\nmsgstr "c"\n',
}


@pytest.mark.parametrize("text", ODD_SYNTAX.values(), ids=ODD_SYNTAX)
def test_all_that_msgfmt_accepts_is_read_and_filled(catalogue, tmp_path, text):
    assert list(catalogue(header() + text)) == list(catalogue(text)) == [("ab", "c")]
    filled = translated(tmp_path / "de.po", header() + text.replace('"c"', '""'))
    assert next(iter(catalogue(re.sub("#, fuzzy\n", "", filled)))) == ("ab", "AB")
    if shutil.which("msgfmt"):
        subprocess.run(
            ["msgfmt", "--use-fuzzy", "-o", tmp_path / "de.mo", "-"],
            input=filled.encode(),
            check=True,
            timeout=60,
        )
