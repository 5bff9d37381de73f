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
    """Check a corpus: its pairs, those that training would drop, duplicates and sentence lengths."""
    # Imported here, so that `kformer --help` does not wait for pydantic.
    from kformer.config import Settings
    from kformer.data.corpus import read_corpus
    from kformer.data.filtering import Duplicates, Report, keep_pairs
    from kformer.presets import parse_assignments
    from kformer.support.languages import parse_languages

    limits = Settings().replace(parse_assignments(assignments or [])).data
    reader = read_corpus(*corpus, columns=columns, encoding=encoding)
    reader = reader.expecting(parse_languages(languages), "correct --languages", insists=True)
    report, duplicates = Report(), Duplicates()
    with progress.bar("Reading") as bar:
        kept = duplicates.counting(keep_pairs(reader, limits, report, bar))
        if pairs:
            _print_pairs(kept)
        else:
            deque(kept, maxlen=0)
    lines = [*report.summary(), *duplicates.summary(), "", *report.lengths()]
    for line in lines:  # a file's name may hold a terminal's control codes
        typer.echo("".join(c if c.isprintable() else repr(c)[1:-1] for c in line), err=pairs)


def _print_pairs(pairs: Iterable[tuple[str, str]]) -> None:
    """All or nothing, since misaligned files show only at their end. JSON is UTF-8 in any locale."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with tempfile.TemporaryFile() as held:
        held.writelines(f"{encode(pair)}\n".encode() for pair in pairs)
        held.seek(0)
        with progress.paused():
            shutil.copyfileobj(held, sys.stdout.buffer)
            sys.stdout.buffer.flush()
