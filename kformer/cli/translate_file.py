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
    out: Annotated[
        str, Option(metavar="FILE", help="Where to write the result: a new file, the input, or - for standard output.")
    ],
    overwrite: options.Overwrite = False,
    glossary: options.Glossary = None,
    to: Annotated[
        str | None, Option(metavar="LANGUAGE", help="The target language, such as de_AT. By default, the model's.")
    ] = None,
    beam_size: options.BeamSize = None,
    backend: options.Backend = None,
    encoding: options.Encoding = None,
) -> None:
    """Translate a gettext catalogue or a subtitle file, and keep its structure."""
    from kformer.description import read_description  # imported here, so that `kformer --help` does not wait
    from kformer.documents.pipeline import Job
    from kformer.protection.glossary import open_glossary

    job, languages = Job(file, out, overwrite, encoding, to), read_description(model).languages
    job.check_languages(languages)
    terms = open_glossary(glossary, languages)
    options.start_backend(backend, many_sentences=True)
    search = functools.partial(
        kformer.load(model).search, glossary=terms, protect=True, keep_lines=True, beam_size=beam_size
    )
    search([])  # meets bad options even if there is nothing to translate
    for line in job.run(search, terms):
        say(line)
