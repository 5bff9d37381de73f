"""Aligned files, iterables, compression and encodings, through `read_corpus`."""

import bz2
import gzip
import lzma
import os
import subprocess
import sys
import tarfile
import tracemalloc
import unicodedata
from collections import deque

import pytest

from kformer.data.corpus import read_corpus
from kformer.support.messages import KformerError

PAIRS = [("The door is open.", "Die Tür ist offen."), ("Yes, thanks.", "Ja, danke."), ("Go", "Geh")]
EN, DE = ("".join(f"{pair[side]}\n" for pair in PAIRS) for side in (0, 1))


@pytest.fixture
def aligned(tmp_path):
    def write(source, target, **options):
        paths = tmp_path / "a.en", tmp_path / "a.de"
        for path, content in zip(paths, (source, target), strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(*paths, **options)

    return write


ORDINARY = {
    "clean": (EN, DE),
    "windows": ("\ufeff" + EN.replace("\n", "\r\n"), DE.replace("\n", "\r\n").rstrip()),
    "old mac": (EN.replace("\n", "\r"), DE),
    "inner cr": (EN.replace("door ", "door\r"), DE.replace("Ja, ", "Ja,\r")),
    "unicode separators": (
        EN.replace("door ", "door\u2028").replace(", ", ",\x85"),
        DE.replace(" ", "\f"),
    ),
    "tab in a sentence": (EN, DE.replace("ist ", "ist \t")),
    "stray nul": (EN.replace("door ", "door\0"), DE),
    "decomposed": (EN, unicodedata.normalize("NFD", DE)),
    "one side gz": (gzip.compress(EN.encode()), DE),
    "bz2 and xz": (bz2.compress(EN.encode()), lzma.compress(DE.encode())),
    "zstd": (
        bytes.fromhex("28b52ffd2022110100") + EN.encode(),
        DE,
    ),  # one frame of 34 bytes, stored raw
    "joined archives": (gzip.compress(EN[:7].encode()) + gzip.compress(EN[7:].encode()), DE),
    "utf-16 and utf-32": (EN.encode("utf-16"), DE.encode("utf-32")),
    "trailing blank lines": (EN + "\n \n\n", DE + "\n"),
}


@pytest.mark.parametrize("files", ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_file_reads_like_a_clean_one(aligned, files):
    corpus = aligned(*files)
    assert list(corpus) == list(corpus) == PAIRS
    assert corpus.notes() == []


def test_blank_lines_keep_their_place(aligned):
    corpus = aligned("a\n\nc\n\ne\n", "A\nB\n \n\nE\n")
    assert list(corpus.numbered()) == [
        (1, "a", "A"),
        (2, "", "B"),
        (3, "c", ""),
        (4, "", ""),
        (5, "e", "E"),
    ]


def test_full_width_marks_and_superscripts_stay(aligned):
    assert list(aligned("Is it 5 m²?", "是５ｍ²，对吗？")) == [("Is it 5 m²?", "是５ｍ²，对吗？")]


def test_a_header_in_aligned_files_is_skipped_aloud(aligned):
    corpus = aligned("English\n" + EN, "German\n" + DE)
    assert list(corpus) == PAIRS
    assert corpus.notes() == ["skipped the header in line 1: 'English', 'German'"]


@pytest.mark.parametrize(
    "first", [("Reference", "Quelle"), ("Date", "Note"), ("Yes", "Ja"), ("one", "en")]
)
def test_a_first_pair_that_only_looks_like_column_names_is_kept(aligned, first):
    assert list(aligned(f"{first[0]}\n{EN}", f"{first[1]}\n{DE}")) == [first, *PAIRS]


OTHER_FORMATS = {
    "WebVTT": "WEBVTT\n\n00:01.000 --> 00:02.000\nHello, you.\n",
    "SRT": "1\r\n00:00:01,000 --> 00:00:02,000\r\nHello, you.\r\n",
    "ASS": "[Script Info]\nTitle: Hello\n",
    "SBV": "0:00:01.000,0:00:02.000\nHello, you.\n",
    "TTML": '<tt xmlns="http://www.w3.org/ns/ttml"/>',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("name", "text"), OTHER_FORMATS.items())
def test_subtitles_are_named_whatever_the_file_is_called(tmp_path, name, text, encoding):
    path = tmp_path / "a.txt"
    path.write_bytes(text.encode(encoding))
    for paths in [path], [path, path]:
        with pytest.raises(KformerError, match=f"{name} .*not read as a corpus"):
            list(read_corpus(*paths))


def test_reading_leaves_the_callers_process_as_it_was(tmp_path):
    (tmp_path / "p.csv").write_text(f"en,de\n{'x' * 200_000},y\n")
    script = """
import codecs, csv, warnings
codecs.register_error = None
csv.field_size_limit(1000)
import kformer
kformer.read_corpus
filters = list(warnings.filters)
assert len(list(kformer.read_corpus("p.csv", encoding="cp1252"))) == 1
assert csv.field_size_limit() == 1000 and warnings.filters == filters
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_two_files_of_pairs_do_not_pass_for_two_languages(aligned, tmp_path):
    corpus = aligned("a\tA\nb\tB\n", "c\tC\nd\tD\n")
    assert len(list(corpus)) == 2
    assert "give that file alone" in corpus.notes()[0]
    (tmp_path / "b.csv").write_text("a,A\n")
    with pytest.raises(KformerError, match=r"b\.csv is named as a file of pairs"):
        list(read_corpus(tmp_path / "a.de", tmp_path / "b.csv"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be", "gb18030"])
def test_a_named_encoding(aligned, encoding):
    assert list(aligned(EN.encode(encoding), DE.encode(encoding), encoding=encoding)) == PAIRS


def test_a_named_encoding_is_never_overruled(aligned):
    assert list(aligned("Ã©\n".encode("cp1252"), b"e\n", encoding="cp1252")) == [("Ã©", "e")]


MISTAKES = {
    "longer": (DE + "Eins.\nZwei.\n", r"a\.en has 3 lines but .*a\.de has 5"),
    "shorter, padded": (
        "Eins.\nZwei.\n\n",
        r"a\.en has 3 lines but .*a\.de has 2, not counting blank",
    ),
    "bad bytes": (DE.encode().replace(b"danke", b"dank\xe9"), r"a\.de, line 2 .*--encoding"),
    "cut character": (DE.encode().rstrip() + b"\xc3", r"a\.de, line 3 .*--encoding"),
    "no mark, le": (DE.encode("utf-16-le"), r"a\.de looks like UTF-16.*--encoding utf-16-le"),
    "no mark, be": ("你好。\n谢谢。\n走。\n".encode("utf-16-be"), "--encoding utf-16-be"),
    "binary": (bytes(range(256)) * 4, r"a\.de is a binary file"),
    "zip": (b"PK\x03\x04" + bytes(30), r"a\.de is a zip archive"),
    "tar": (gzip.compress(tarfile.TarInfo("a.de").tobuf()), r"a\.de is a tar archive"),
    "catalogue": ('msgid "Go"\nmsgstr "Geh"\n', r"a\.de is a gettext catalogue"),
    "sgml": ('<refset setid="test">\n', r"a\.de is XML or SGML"),
    "cut gz": (gzip.compress(DE.encode())[:-9], r"a\.de is damaged or cut off"),
    "cut bz2": (bz2.compress(DE.encode())[:-9], r"a\.de is damaged or cut off"),
    "cut xz": (lzma.compress(DE.encode())[:-20], r"a\.de is damaged or cut off"),
    "corrupt gz": (gzip.compress(DE.encode())[:12] + b"\xff" * 40, r"a\.de is damaged or cut off"),
}


@pytest.mark.parametrize(("target", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_faulty_file_is_named_with_the_way_out(aligned, target, message):
    with pytest.raises(KformerError, match=message) as caught:
        list(aligned(EN, target))
    assert "\n" not in str(caught.value)


def test_an_empty_corpus_is_an_error(aligned):
    with pytest.raises(KformerError, match=r"no pairs in .*a\.en and .*a\.de"):
        list(aligned("", "\n\n"))


def test_utf16_by_name_needs_a_mark(aligned):
    with pytest.raises(KformerError, match=r"a\.en has no byte-order mark"):
        list(aligned(EN, DE, encoding="utf-16"))


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        (["absent.tsv"], {}, r"no file absent\.tsv"),
        ([], {}, "Give paths"),
        (["a"], {"encoding": "klingon"}, "no text encoding 'klingon'"),
        (["a"], {"encoding": "hex"}, "no text encoding 'hex'"),
        (["a"], {"columns": "en"}, "two different names"),
        (["a"], {"columns": "en,EN"}, "two different names"),
        ([["a", "b"], ["A", "B"]], {}, r"zip\(sources, targets\)"),
        ([None], {}, "of type NoneType"),
        ([{"a": "A"}], {}, "of type dict"),
        ([[]], {}, "no pairs"),
    ],
)
def test_a_mistaken_call(corpus, options, message):
    with pytest.raises(KformerError, match=message):
        list(read_corpus(*corpus, **options))


@pytest.mark.parametrize(
    "item", ["ab", ("a",), ("a", "b", "c"), ("a", None), {"en": "a", "de": "b"}, {"a", "b"}, 3]
)
def test_an_item_must_be_two_strings(item):
    with pytest.raises(KformerError, match=r"Item 2 .* two strings"):
        list(read_corpus([("a", "A"), item]))


def test_an_iterable_is_cleaned_and_not_filtered():
    corpus = read_corpus([("en", "de"), [" a\n b ", ""]])
    assert list(corpus) == list(read_corpus(corpus)) == [("en", "de"), ("a b", "")]


def test_a_generator_is_read_lazily_and_once():
    pairs = iter(PAIRS)
    corpus = read_corpus(pairs)
    assert next(iter(corpus)) == PAIRS[0]
    assert next(pairs) == PAIRS[1]
    with pytest.raises(KformerError, match="a second time"):
        list(corpus)


def test_a_pipe_is_read_once():
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(b"Go\tGeh\n", mtime=0))
    os.close(writing)
    corpus = read_corpus(f"/dev/fd/{reading}")
    assert list(corpus) == [("Go", "Geh")]
    with pytest.raises(KformerError, match="a second time"):
        list(corpus)
    os.close(reading)


def test_memory_does_not_grow_with_the_corpus(aligned):
    text = gzip.compress(("word " * 100 + "\n").encode() * 40_000)  # 20 MB
    corpus = aligned(text, text)
    next(iter(corpus))  # imports the libraries
    tracemalloc.start()
    deque(corpus, maxlen=0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4_000_000
