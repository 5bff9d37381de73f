"""`Corpus` cleans what the readers give, and can also give it as written."""

import csv
import json
from xml.sax.saxutils import escape

import openpyxl
import polib
import pytest

from kformer.data.corpus import read_corpus

WRITTEN = [
    ("A title\nChil\xaddren  play\xa0<a b='c  d'>here</a>. ", "\u200eTitel\nKin\xadder"),
    ("Go", "Geh"),
]
CLEANED = [("A title Children play <a b='c d'>here</a>.", "Titel Kinder"), ("Go", "Geh")]
ROWS = [("\u200een", "de"), ("\u200b", " "), *WRITTEN, ("en", "\u200ede")]


def write_csv(path):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(ROWS)


def write_jsonl(path):
    path.write_text(
        "\n".join(json.dumps({"en": source, "de": target}) for source, target in WRITTEN)
    )


def write_xlsx(path):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.save(path)


def write_po(path):
    catalogue = polib.POFile()
    catalogue.extend(polib.POEntry(msgid=source, msgstr=target) for source, target in WRITTEN)
    catalogue.save(str(path))


def write_tmx(path):
    unit = '<tu><tuv lang="en"><seg>{}</seg></tuv><tuv lang="de"><seg>{}</seg></tuv></tu>'
    path.write_text(
        f"<tmx>{''.join(unit.format(*map(escape, pair)) for pair in WRITTEN)}</tmx>",
        encoding="utf-8",
    )


@pytest.mark.parametrize("write", [write_csv, write_jsonl, write_xlsx, write_po, write_tmx])
def test_each_format_gives_the_same_pairs_cleaned_and_as_written(tmp_path, write):
    write(path := tmp_path / write.__name__.replace("_", "."))
    assert list(read_corpus(path)) == CLEANED and list(read_corpus(path).as_written()) == WRITTEN


def test_so_do_pairs_from_python():
    assert (
        list(read_corpus(WRITTEN)) == CLEANED and list(read_corpus(WRITTEN).as_written()) == WRITTEN
    )


def test_invisible_characters_hide_neither_the_header_nor_the_blank_end_of_aligned_files(tmp_path):
    paths = tmp_path / "a.en", tmp_path / "a.de"
    for path, text in zip(
        paths, ("\u200eEnglish\n Go  on\n\u200b\n", "German\nWei\xadter\n"), strict=True
    ):
        path.write_text(text, encoding="utf-8")
    assert list(read_corpus(*paths)) == [("Go on", "Weiter")]
    assert list(read_corpus(*paths).as_written()) == [(" Go  on", "Wei\xadter")]
