"""`kformer export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kformer
from kformer.cli import options


def export(
    model: options.Model,
    directory: Annotated[Path, Argument(metavar="DIR", help="Each export adds a numbered folder here.")],
    format: Annotated[str, Option(metavar="F", help="savedmodel or ctranslate2.")] = "savedmodel",
    int8: Annotated[bool, Option("--int8", help="Quantise the weights; ctranslate2 only.")] = False,
    glossary: options.Glossary = None,
) -> None:
    """Write a SavedModel for TF Serving, text in and text out, or a CTranslate2 model, and print its path."""
    options.start_backend("tensorflow" if format == "savedmodel" else None)
    print(kformer.export(model, directory, format=format, int8=int8, glossary=glossary))
