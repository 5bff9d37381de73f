"""`kformer translate-file`."""

import functools
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kformer
from kformer.cli import options
from kformer.messages import say


def translate_file(
    model: options.Model,
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="A gettext catalogue (.po, .pot) or subtitles (.srt, .vtt).", readable=False),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the result. It may be the input.")],
    glossary: options.Glossary = None,
    to: Annotated[
        str | None, Option(metavar="LANGUAGE", help="A template's target language, such as pl, for its plural forms.")
    ] = None,
    beam_size: options.BeamSize = None,
    backend: options.Backend = None,
    encoding: options.Encoding = None,
) -> None:
    """Translate a gettext catalogue or a subtitle file, and keep its structure."""
    from kformer.documents.pipeline import check_output, read_document, translate_document

    document = read_document(file, encoding, to)
    check_output(file, out)
    options.start_backend(backend, many_sentences=True)
    search = functools.partial(
        kformer.load(model).search, glossary=glossary, protect=True, keep_lines=True, beam_size=beam_size
    )
    search([])  # meets bad options even if there is nothing to translate
    for line in translate_document(document, search, out):
        say(line)
