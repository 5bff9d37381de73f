"""Opens the files of a corpus, and hands each to the reader for its format."""

from collections.abc import Iterator
from pathlib import Path

from kformer.text.aligned import pair_lines
from kformer.text.files import read_chunks
from kformer.text.lines import read_lines
from kformer.text.notes import Notes, Row


def read_aligned(source: Path, target: Path, encoding: str | None, notes: Notes) -> Iterator[Row]:
    sides = [read_lines(read_chunks(path), str(path), encoding) for path in (source, target)]
    return pair_lines(sides[0], sides[1], (str(source), str(target)))


def read_single(
    path: Path, columns: tuple[str, str] | None, encoding: str | None, notes: Notes
) -> Iterator[Row]:
    for number, line in enumerate(read_lines(read_chunks(path), str(path), encoding), 1):
        source, _, target = line.partition("\t")
        yield number, source, target
