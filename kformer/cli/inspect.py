"""`kformer inspect`: what training would make of a corpus."""

import json
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Iterable
from typing import Annotated

import typer

from kformer.cli import options
from kformer.support import progress


def inspect(
    corpus: options.Corpus,
    pairs: Annotated[
        bool,
        typer.Option(
            "--pairs", help="Print the kept pairs as JSON Lines, and the report on stderr."
        ),
    ] = False,
    columns: options.Columns = None,
    languages: options.Languages = None,
    encoding: options.Encoding = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Change a limit, such as data.max_bytes=2048."
        ),
    ] = None,
) -> None:
    """Check a corpus: its pairs, those that training would drop, duplicates and lengths."""
    # Imported here, so that `kformer --help` does not wait for pydantic.
    from kformer.config import Settings
    from kformer.data.corpus import read_corpus
    from kformer.data.filtering import Duplicates, Report, keep_pairs
    from kformer.presets import parse_assignments
    from kformer.support.languages import parse_languages

    limits = Settings().replace(parse_assignments(assignments or [])).data
    reader = read_corpus(*corpus, columns=columns, encoding=encoding)
    reader = reader.expecting(parse_languages(languages), "correct --languages", insists=True)
    report = Report()
    duplicates = Duplicates()
    with progress.bar("Reading") as bar:
        kept = duplicates.counting(keep_pairs(reader, limits, report, bar))
        if pairs:
            _print_pairs(kept)
        else:
            deque(kept, maxlen=0)  # reads every pair, which fills the report, and stores none
    lines = [*report.summary(), *duplicates.summary(), "", *report.lengths()]
    for line in lines:
        typer.echo(_escape_unprintable(line), err=pairs)


def _escape_unprintable(line: str) -> str:
    """Return a line that is safe to print. A file's name may hold a terminal's control codes."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)


def _print_pairs(pairs: Iterable[tuple[str, str]]) -> None:
    """Print the pairs as JSON Lines, in UTF-8 whatever the locale.

    Nothing is printed until all are read, since misaligned files show only at their end.
    """
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with tempfile.TemporaryFile() as held:
        held.writelines(f"{encode(pair)}\n".encode() for pair in pairs)
        held.seek(0)
        with progress.paused():
            shutil.copyfileobj(held, sys.stdout.buffer)
            sys.stdout.buffer.flush()
