"""Text with no translation: files with a sentence on each line."""

import contextlib
import hashlib
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from kformer.formats.columns import language_in
from kformer.formats.file_names import format_suffix, language_in_name
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes
from kformer.formats.opening import document_format
from kformer.formats.pairs import PAIR_SUFFIXES
from kformer.support.files import explaining_write_errors
from kformer.support.messages import KformerError
from kformer.text.cleaning import clean

_PASSES = 16
_SAMPLE = 200  # lines of each file
_ADVICE_FOR_TABLE = "give a file with only a sentence on each line, or give pairs as the corpus"


class Text(NamedTuple):
    """Text that has been read once and cleaned, and can now be read as often as needed."""

    file: IO[bytes]  # without empty lines
    lines: int
    size: int  # in bytes
    fingerprint: str
    samples: dict[Path, list[str]]  # the first lines of each file that it was read from

    def spread(self) -> Iterator[str]:
        """Yield each line once: every 16th from the first, then from the second, and so on.

        So whoever stops early has seen lines from all over the text.
        """
        for offset in range(_PASSES):
            self.file.seek(0)
            for line in itertools.islice(self.file, offset, None, _PASSES):
                yield line[:-1].decode()


def language_of_file(path: Path) -> str | None:
    """Return the language that a file is named for, as `mono.de.gz` and `news.de.txt` are."""
    return language_in(format_suffix(path).removeprefix(".")) or language_in_name(path)


def check_plain(path: Path, encoding: str | None) -> None:
    """Refuse a file that cannot be read, or whose lines are not sentences."""
    if format_suffix(path) in PAIR_SUFFIXES:
        raise KformerError(f"{path} is not plain text; {_ADVICE_FOR_TABLE}.")
    if document_format(path):
        raise KformerError(
            f"{path} is not plain text; give a file with one sentence on each line, and no markup "
            "around it."
        )
    if not path.is_fifo():  # which can be read only once
        TextFile(path, encoding, Notes(str(path))).codec()


@contextlib.contextmanager
def read_text(paths: Sequence[Path], encoding: str | None) -> Iterator[Text]:
    """Clean the lines of these files into a temporary file, by the rules for a corpus."""
    digest = hashlib.sha256()
    count = 0
    samples = {}
    with tempfile.TemporaryFile() as file:
        for path in paths:
            lines = _lines_with_text(path, encoding)
            first_lines = list(itertools.islice(lines, _SAMPLE))
            _check_first_lines(path, first_lines)
            samples[path] = [clean(line) for line in first_lines]
            with explaining_write_errors(f"{tempfile.gettempdir()} (TMPDIR)"):
                for line in itertools.chain(first_lines, lines):
                    encoded = f"{clean(line)}\n".encode()
                    file.write(encoded)
                    digest.update(encoded)
                    count += 1
        yield Text(file, count, file.tell(), digest.hexdigest(), samples)


def _lines_with_text(path: Path, encoding: str | None) -> Iterator[str]:
    lines = TextFile(path, encoding, Notes(str(path))).lines()
    return (line for line in lines if clean(line))


def _check_first_lines(path: Path, lines: list[str]) -> None:
    """Refuse a file that has no text, or is a table. Cleaning would join a table's columns."""
    if not lines:
        raise KformerError(f"There is no text in {path}; give one sentence on each line.")
    with_columns = sum("\t" in line.strip() for line in lines)
    if with_columns > len(lines) / 2:
        raise KformerError(f"{path} has columns, with tabs between them; {_ADVICE_FOR_TABLE}.")
