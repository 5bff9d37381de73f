"""Text with no translation: files with a sentence or a paragraph on each line."""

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


class Text(NamedTuple):
    """Text that has been read once and cleaned, and can now be read as often as needed."""

    file: IO[bytes]  # without empty lines
    lines: int
    size: int  # in bytes
    fingerprint: str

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
    if document_format(path) or format_suffix(path) in PAIR_SUFFIXES:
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
    lines = 0
    with tempfile.TemporaryFile() as file:
        for path in paths:
            lines_before = lines
            with explaining_write_errors(f"{tempfile.gettempdir()} (TMPDIR)"):
                for line in _clean_lines(path, encoding):
                    file.write(line)
                    digest.update(line)
                    lines += 1
            if lines == lines_before:
                raise KformerError(f"There is no text in {path}; give one sentence on each line.")
        yield Text(file, lines, file.tell(), digest.hexdigest())


def _clean_lines(path: Path, encoding: str | None) -> Iterator[bytes]:
    for line in TextFile(path, encoding, Notes(str(path))).lines():
        cleaned = clean(line)
        if cleaned:
            yield f"{cleaned}\n".encode()
