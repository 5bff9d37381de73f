"""The argument and the options of every command that reads a corpus."""

from pathlib import Path
from typing import Annotated

import typer

CorpusArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="CORPUS",
        help="Two aligned files, source first, or one TSV, CSV, JSON Lines, TMX or xlsx file of pairs.",
        show_default=False,
        readable=False,  # the reader checks, and says it in one sentence
    ),
]
ColumnsOption = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="A,B",
        help="Source and target in a file of pairs: names, language codes, or numbers from 1.",
    ),
]
EncodingOption = Annotated[
    str | None,
    typer.Option("--encoding", metavar="E", help="The encoding of text that is not UTF-8, such as cp1252."),
]
