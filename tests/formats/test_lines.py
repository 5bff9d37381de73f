import gzip
import io
import itertools
import os
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from kformer.data.corpus import read_corpus
from kformer.formats.lines import MAX_LINE, read_sentences
from kformer.support.messages import KformerError


def lines_of(chunks, encoding=None):
    """The lines of a pipe that delivers exactly these chunks."""
    with mock.patch("kformer.formats.lines._read_chunks", return_value=filter(None, chunks)):
        return list(read_sentences("file", encoding))


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (b"", []),
        (b"\n", [""]),
        (b"a\n\nb\n\n\n", ["a", "", "b", "", ""]),
        (b"\xef\xbb\xbfa\r\nb", ["a", "b"]),
        (b"a\r\rb\r", ["a", "", "b"]),
        (b"a\rb\nc\n", ["a b", "c"]),
        ("a\u2028b\x85c\fd\n".encode(), ["a\u2028b\x85c\fd"]),
        ("ä\r\n\r\n".encode("utf-16"), ["ä", ""]),
        (gzip.compress(b"a\n\n", mtime=0), ["a", ""]),
    ],
)
def test_one_item_for_each_line(tmp_path, monkeypatch, content, lines):
    (tmp_path / "in.txt").write_bytes(content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert list(read_sentences(tmp_path / "in.txt")) == list(read_sentences("-")) == lines


def test_bad_bytes_are_replaced_with_a_warning(tmp_path, capsys):
    (tmp_path / "in.txt").write_bytes("a real \ufffd\n".encode() + b"caf\xe9\nlast\n")
    assert list(read_sentences(tmp_path / "in.txt")) == ["a real \ufffd", "caf\ufffd", "last"]
    [warning] = capsys.readouterr().err.splitlines()
    assert "in.txt, line 2" in warning and "--encoding" in warning
    assert list(read_sentences(tmp_path / "in.txt", "cp1252"))[1] == "café"


def test_a_line_on_a_pipe_does_not_wait_for_the_next(monkeypatch):
    reading, writing = os.pipe()
    with (
        os.fdopen(reading) as stdin,
        ThreadPoolExecutor(1) as pool,
        os.fdopen(writing, "wb", 0) as keyboard,
    ):
        monkeypatch.setattr(sys, "stdin", stdin)
        sentences = read_sentences(None)
        for line in "a", "", "Grüße":
            keyboard.write(f"{line}\n".encode())
            assert pool.submit(next, sentences).result(timeout=10) == line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_do_not_depend_on_where_chunks_end(encoding):
    rng = random.Random(0)
    for _ in range(300):
        lines = [
            "".join(rng.choices("aü中😀 ", k=rng.randrange(4))) for _ in range(rng.randint(3, 6))
        ]
        end = rng.choice(["\n", "\r\n", "\r"])
        content = "".join(line + end for line in lines).encode(encoding)
        cuts = [0, *sorted(rng.choices(range(2, len(content)), k=4)), len(content)]
        chunks = (content[start:stop] for start, stop in itertools.pairwise(cuts))
        assert lines_of(chunks) == lines


TEXT = "plain\nDie Tür\nnaïve\n"
ENCODED = {
    "utf-8": (TEXT.encode(), None),
    "a mark outranks the name": (TEXT.encode("utf-8-sig"), "cp1252"),
    "utf-16 under another name": (TEXT.encode("utf-16"), "cp1252"),
    "utf-32": (TEXT.encode("utf-32"), None),
    "named": (TEXT.encode("cp1252"), "cp1252"),
    "named, with no mark": (TEXT.encode("utf-16-be"), "utf-16-be"),
    "named, in several bytes": (TEXT.encode("gb18030"), "gb18030"),
}


@pytest.mark.parametrize(("content", "encoding"), ENCODED.values(), ids=ENCODED)
def test_a_corpus_a_file_and_a_slow_pipe_are_decoded_alike(tmp_path, content, encoding):
    path = tmp_path / "in.txt"
    path.write_bytes(content)
    assert [source for source, _ in read_corpus(path, path, encoding=encoding)] == TEXT.splitlines()
    assert list(read_sentences(path, encoding)) == TEXT.splitlines()
    assert lines_of([content[:6], content[6:]], encoding) == TEXT.splitlines()


@pytest.mark.parametrize("shift", range(4))
def test_a_chunk_may_end_inside_a_character(tmp_path, shift):
    lines = ["x" * shift, "😀" * 20_000]
    (tmp_path / "in.txt").write_bytes("\n".join(lines).encode())
    assert list(read_sentences(tmp_path / "in.txt")) == lines


def test_an_endless_line_is_refused_at_the_limit():
    endless = itertools.chain([b"short\n"], itertools.repeat(b"x" * 65536))
    with pytest.raises(KformerError, match="file, line 2 is longer than 1,048,576 characters"):
        lines_of(endless)


@pytest.mark.parametrize("end", ["\r\n", "\r", ""])
def test_the_limit_is_exact(tmp_path, end):
    path = tmp_path / "in.txt"
    path.write_bytes(("x" * MAX_LINE + end).encode())
    assert [len(line) for line in read_sentences(path)] == [MAX_LINE]
    path.write_bytes(("x" * (MAX_LINE + 1) + end).encode())
    with pytest.raises(KformerError, match="line 1 is longer"):
        list(read_sentences(path))


def test_a_large_file_of_cr_lines_streams_and_may_not_turn_to_lf():
    chunks = [(b"x" * 999 + b"\r") * 50] * 30
    assert len(lines_of(iter(chunks))) == 1500
    with pytest.raises(KformerError, match="line 1501 ends in LF"):
        lines_of(iter([*chunks, b"x\n"]))
