"""TSV, CSV and JSON Lines: separators, quotes, headers and the choice of columns."""

import pytest

from kformer.data.corpus import read_corpus
from kformer.support.messages import KformerError

PAIRS = [("Good night.", "Gute Nacht."), ("Yes, thanks.", "Ja, danke."), ("Run", "Lauf")]


def rows(template):
    return "".join(template.format(en=en, de=de, n=n) + "\n" for n, (en, de) in enumerate(PAIRS))


TSV, CSV = rows("{en}\t{de}"), rows('"{en}","{de}"')


@pytest.fixture
def table(tmp_path):
    def write(name, content, columns=None):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(tmp_path / name, columns=columns)

    return write


# The file's name, its content, --columns, and what the notes must say.
ORDINARY = {
    "no header": ("p.tsv", TSV, None, "line 1 is a pair: 'Good night.', 'Gute Nacht.'"),
    "credit column": ("p.txt", rows("{en}\t{de}\tCC-BY by Ann"), None, "ignored column 3"),
    "id column": ("p.tsv", rows("s{n}\t{en}\t{de}"), None, "ignored column 1"),
    "language columns": (
        "p.tsv",
        rows("eng\tdeu\t{en}\t{de}"),
        None,
        "languages are in column 1 and 2",
    ),
    "excel text": (
        "p.txt",
        f"English\tGerman\n{TSV}".replace("\n", "\r\n").encode("utf-16"),
        None,
        "header",
    ),
    "excel quotes": ("p.txt", rows('"{en}"\t"{de}"'), None, "quotes around cells"),
    "csv header": ("p.csv", "en,de\n" + CSV, None, "skipped the header in line 1"),
    "csv without one": ("P.CSV", CSV, None, "no header"),
    "csv as txt": ("p.txt", "EN-us,de_DE\n" + CSV, None, "header in line 1"),
    "tabs as csv": ("p.csv", TSV, None, "no header"),
    "semicolons": ("p.csv", rows("{en};{de}"), None, "no header"),
    "title": (
        "p.csv",
        "My list;\n;\nSource;Target\n" + rows("{en};{de}") + ";\n",
        None,
        "header: 1 (line 1)",
    ),
    "wide title": (
        "p.csv",
        "Saved:,1 May\n\nen,de\n" + CSV,
        None,
        "title above the header: 1 (line 1)",
    ),
    "sep line": ("p.csv", "sep=;\nen;de\n" + rows("{en};{de}"), None, "header in line 2"),
    "padded": ("p.csv", "en , de ,\n" + rows(' "{en}" , "{de}" ,'), None, "header in line 1"),
    "bars": ("p.txt", rows("{en} ||| {de}"), None, "no header"),
    "empty rows": (
        "p.tsv",
        "\n" + TSV.replace("\n", "\n\t\n"),
        None,
        "empty row: 4 (lines 1, 3, 5, 7)",
    ),
    "odd rows": ("p.tsv", TSV + "a\tb\tc\nalone\n", None, "odd row (not 2 cells): 2 (lines 4, 5)"),
    "short row": ("p.tsv", "en\tde\tnote\n" + TSV, None, "fewer than 3 cells: 3"),
    "joined files": ("p.tsv", f"en\tde\n{TSV}\ufeffen\tde\n", None, "repeated header: 1 (line 5)"),
    "roles": (
        "p.tsv",
        "Target text\tSource text\n" + rows("{de}\t{en}"),
        None,
        "source is column 2",
    ),
    "index": ("p.csv", ",text_en,text_de\n" + rows('{n},"{en}","{de}"'), None, "ignored column 1"),
    "id header": (
        "p.tsv",
        "ID\tfoo\tbar\n" + rows("{n}\t{en}\t{de}"),
        None,
        "ignored column 1 ('ID')",
    ),
    "named": (
        "p.tsv",
        "id\tDE\tEN\n" + rows("{n}\t{de}\t{en}"),
        "en,de",
        "source is column 3 ('EN')",
    ),
    "any names": ("p.tsv", "bar\tFoo\n" + rows("{de}\t{en}"), ("foo", "bar"), "header in line 1"),
    "by language": (
        "p.tsv",
        "Deutsch\tEnglish (UK)\n" + rows("{de}\t{en}"),
        "en,de",
        "source is column 2",
    ),
    "numbered": ("p.tsv", "de\tfr\ten\n" + rows("{de}\tx\t{en}"), "3,1", "ignored column 2 ('fr')"),
    "nested": (
        "p.jsonl",
        rows('{{"translation": {{"de": "{de}", "en": "{en}"}}}}'),
        "en,de",
        "translation.en",
    ),
    "in key order": (
        "p.jsonl",
        rows('{{"translation": {{"en": "{en}", "de": "{de}"}}}}'),
        None,
        "--columns",
    ),
    "objects": (
        "p.txt",
        rows('{{"id": {n}, "tgt": "{de}", "src": "{en}"}}'),
        None,
        "ignored column 1 ('id')",
    ),
    "arrays": (
        "p.jsonl",
        rows('["{en}", "{de}"]') + "{}\n",
        None,
        "odd row (not an array): 1 (line 4)",
    ),
    "first key lost": (
        "p.jsonl",
        '{"de": "a"}\n' + rows('{{"en": "{en}", "de": "{de}"}}'),
        None,
        "1 (line 1)",
    ),
    "lost key": (
        "p.jsonl",
        rows('{{"en": "{en}", "de": "{de}"}}') + '{"en": "a"}',
        None,
        "1 (line 4)",
    ),
}


@pytest.mark.parametrize(("name", "content", "columns", "note"), ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_table_gives_the_pairs_and_says_how(table, name, content, columns, note):
    corpus = table(name, content, columns)
    assert list(corpus) == PAIRS
    notes = corpus.notes()
    assert note in "\n".join(notes)
    assert (list(corpus), corpus.notes()) == (PAIRS, notes)


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Stop', "„Halt"), ("Run", "Lauf"), ('Here"', "Hier“")],
        [("Stop", '"Halt'), ('Here"', "Hier")],
        [('"Stop."', '"Halt."'), ("Run", "Lauf"), ('"Go."', '"Geh."')],
        [("English", "Englisch"), ("German", "Deutsch")],
        [("Source", "Quelle"), ("Target", "Ziel")],
        [("Yes", "Ja"), ("No, thanks.", "Nein, danke.")],
        [("cat", "gat"), ("dog", "gos")],
        [("No", "Ne"), ("Yes", "Ano")],
        [("It", "Es"), ("He", "Er")],
        [("Run", "Lauf"), ("it", "es")],
        [("1", "eins"), ("2", "zwei")],
        [("Run", ""), ("", "Lauf"), ("Go", "Geh")],
    ],
)
def test_text_is_taken_for_neither_quoting_nor_a_header(table, pairs):
    assert list(table("p.tsv", "".join(f"{a}\t{b}\n" for a, b in pairs))) == pairs


@pytest.mark.parametrize(
    "header",
    [
        "en,yor",
        "ibo,hau",
        "bzd,cni",
        "ger,fre",
        "En,De",
        "eng_Latn,kmr_Latn",
        "sr-Cyrl,sr-Latn",
        "en,id",
        "English,Yoruba",
        "French,Fon",
        "Inglese,Tedesco",
        "Английский,Русский",
        "EnglishText,GermanText",
    ],
)
def test_any_language_can_head_a_column(table, header):
    assert list(table("p.csv", f"{header}\n{CSV}")) == PAIRS
    assert list(table("p.csv", f"{header},note\n" + rows('"{en}","{de}",note {n}'))) == PAIRS


@pytest.mark.parametrize(
    "header", ["S/N,Foo,Bar", "SentenceID,One,Other", "col_0,col_1,col_2", "序号,甲,乙", ",0,1"]
)
def test_a_header_in_unknown_words_is_known_by_the_numbers_below_it(table, header):
    assert list(table("p.csv", f"{header}\n" + rows('{n},"{en}","{de}"'))) == PAIRS


@pytest.mark.parametrize("name", ["{n}.", "{n}.0", "s0{n}", "menu.item_{n}{n}", "9{n}7"])
def test_a_header_in_unknown_words_is_known_by_the_ids_below_it(table, name):
    assert list(table("p.csv", "Handle,Foo,Bar\n" + rows(name + ',"{en}","{de}"'))) == PAIRS


@pytest.mark.parametrize(
    "numbers", [range(1, 9), range(8, 0, -1), range(10, 90, 10), [3, 4, 5, 9, 10]], ids=str
)
def test_serial_numbers_are_a_side_only_on_request(table, numbers):
    content = "".join(f"{number}\tSentence {number}.\n" for number in numbers)
    for header in "", "S/N\tText\n", "SN\tEnglish\n":  # `sn` is also the code of Shona
        with pytest.raises(KformerError, match=r"serial numbers.*--columns"):
            list(table("p.tsv", header + content))
    for corpus in table("a.tsv", content, "1,2"), table("b.tsv", "source\ttarget\n" + content):
        assert [source for source, _ in corpus] == list(map(str, numbers))


def test_serial_numbers_are_passed_over_for_other_numbers(table):
    assert list(table("p.tsv", "1\t907\t709\n2\t15\t51\n3\t42\t24\n")) == [
        ("907", "709"),
        ("15", "51"),
        ("42", "24"),
    ]


def test_a_header_below_pairs_is_kept_aloud(table):
    corpus = table("p.tsv", "Saved\ttoday\nen\tde\n" + TSV)
    assert list(corpus)[1] == ("en", "de")
    assert "looks like a header" in corpus.notes()[-1]


@pytest.mark.parametrize(("name", "separator"), [("p.csv", ","), ("p.tsv", "\t")])
def test_a_quoted_cell_may_hold_quotes_and_line_ends(table, name, separator):
    corpus = table(name, '"Two\nlines"_Zwei\n"Say ""no"""_Nein\nRun_Lauf\n'.replace("_", separator))
    assert list(corpus.numbered()) == [
        (1, "Two lines", "Zwei"),
        (3, 'Say "no"', "Nein"),
        (4, "Run", "Lauf"),
    ]
    assert "joined the lines of a quoted cell: 1 (line 1)" in corpus.notes()


def test_a_long_cell_is_left_for_the_filter_to_drop(table):
    assert list(table("p.csv", f"en,de\n{'x' * 200_000},y\n")) == [("x" * 200_000, "y")]


def test_json_null_is_empty_and_a_number_stays_as_written(table):
    content = '{"en": null, "de": "Ja"}\n\n{"EN": 1.50, "de": "\\ud800"}\n'
    assert list(table("p.jsonl", content).numbered()) == [(1, "", "Ja"), (3, "1.50", "\ufffd")]


MISTAKES = {
    "one language": (
        "a.en",
        "Yes, thanks.\nNo, sorry.\nWell, well.\n",
        None,
        "add the file with the other",
    ),
    "one column": ("p.csv", "Run\nGo\n", None, "line 1 does not hold two columns"),
    "three languages": (
        "p.tsv",
        "en\tde\tfr\na\tb\tc\n",
        None,
        r"line 1 .*--columns two of 1 \('en'\)",
    ),
    "unknown column": ("p.tsv", "en\tde\n" + TSV, "en,fr", r"no column 'fr'.*2 \('de'\)"),
    "name, no header": ("p.tsv", TSV, "en,de", "no column 'en'; give --columns two of 1, 2"),
    "beyond the last": ("p.tsv", TSV, "1,3", "no column '3'"),
    "column zero": ("p.tsv", TSV, "0,1", "no column '0'"),
    "same column": ("p.tsv", "en\tde\n" + TSV, "en,1", "are one column"),
    "two variants": ("p.tsv", "en\tpt-BR\tpt-PT\na\tb\tc\n", "en,pt", "more than one column 'pt'"),
    "open quote": ("p.csv", 'en,de\nRun,Lauf\n"Stop,Halt\nGo,Geh\n', None, "line 3 opens a quote"),
    "two separators": ("p.csv", "a,b;c\nd,e;f\n", None, "line 1: cannot tell.*add a header"),
    "bare commas": ("p.csv", "Yes, sir,Ja, Herr\nNo, sir,Nein, Herr\n", None, "put quotes around"),
    "header only": ("p.csv", "en,de\n", None, "no pairs.*skipped the header"),
    "empty": ("p.jsonl", "", None, "no pairs"),
    "cut json": (
        "p.jsonl",
        '{"en": "a", "de": "b"}\n{"en": "c',
        None,
        "line 2 is not a whole JSON value",
    ),
    "deep json": ("p.jsonl", "[" * 100_000, None, "line 1 is JSON that nests too deeply"),
    "json array": ("p.json", '[{"en": "a", "de": "b"}]', None, "array of records"),
    "pretty array": ("p.json", '[\n  {"en": "a", "de": "b"}\n]', None, "array of records"),
    "one key": ("p.jsonl", '{"text": "a"}', None, "does not have two keys"),
}


@pytest.mark.parametrize(("name", "content", "columns", "message"), MISTAKES.values(), ids=MISTAKES)
def test_an_ambiguous_table_is_refused_with_the_way_out(table, name, content, columns, message):
    with pytest.raises(KformerError, match=message) as caught:
        list(table(name, content, columns))
    assert name in str(caught.value)


def test_numbers_that_are_merely_sorted_are_a_side(table):
    pairs = [(str(year), f"the year {year}") for year in (1066, 1492, 1789, 1901, 1950, 1977, 2001)]
    assert (
        list(table("p.tsv", "".join(f"{source}\t{target}\n" for source, target in pairs))) == pairs
    )
