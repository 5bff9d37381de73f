import datetime
import zipfile

import openpyxl
import pytest

from kformer.data.corpus import read_corpus
from kformer.formats import xlsx
from kformer.support.messages import KformerError


def save(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new))


def test_a_sheet_as_people_lay_it_out(tmp_path):
    rows = [
        ["Phrases"],
        [],
        [None, "English", "German"],
        [None, "Two_x000D_\nlines", "Zwei Zeilen", "check this"],
        [None, 1984, datetime.datetime(2020, 5, 1)],
        [None, "Run"],
        [None, "Go", "#N/A"],
    ]
    corpus = read_corpus(save(tmp_path / "b.xlsx", Cover=[["Made by", "Ann"]], Data=rows))
    assert list(corpus) == [
        ("Two lines", "Zwei Zeilen"),
        ("1984", "2020-05-01"),
        ("Run", ""),
        ("Go", ""),
    ]
    assert corpus.notes()[:2] == [
        "read the sheet 'Data'; ignored 'Cover'",
        "skipped the header in row 3",
    ]


def test_a_wrongly_stated_size_loses_no_rows(tmp_path):
    path = save(tmp_path / "b.xlsx", Data=[["Run", "Lauf"], ["Go", "Geh"]])
    rewrite(path, b'ref="A1:B2"', b'ref="A1:A1"')
    assert list(read_corpus(path)) == [("Run", "Lauf"), ("Go", "Geh")]


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"</sheetData>", b""), (b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "b">]><worksheet')],
)
def test_broken_xml_and_entities_are_refused(tmp_path, old, new):
    path = save(tmp_path / "b.xlsx", Data=[["Run", "Lauf"]])
    rewrite(path, old, new)
    with pytest.raises(KformerError, match=r"b\.xlsx is damaged"):
        list(read_corpus(path))


def test_a_cut_workbook_is_refused(tmp_path):
    path = save(tmp_path / "b.xlsx", Data=[["Run", "Lauf"]])
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(KformerError, match=r"b\.xlsx is damaged or cut off"):
        list(read_corpus(path))


def test_another_zip_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        archive.writestr("pairs.tsv", "Run\tLauf\n")
    with pytest.raises(KformerError, match="not an xlsx workbook; unpack it"):
        list(read_corpus(tmp_path / "c.zip"))


def test_the_unpacked_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_UNPACKED", 1000)
    with pytest.raises(KformerError, match="more than 1,000 bytes; save it as CSV"):
        list(read_corpus(save(tmp_path / "b.xlsx", Data=[["Run", "Lauf"]])))
