"""`kformer translate-file`, which fills in the translations that a file lacks."""

import functools
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kformer
from kformer.cli import options


def translate_file(
    model: options.Model,
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="A gettext, XLIFF, Android, JSON, ARB, Markdown, HTML or subtitle file.",
            readable=False,
        ),
    ],
    out: Annotated[
        str,
        Option(
            metavar="FILE",
            help="Where to write the result: a new file, the file to fill, "
            "or - for standard output.",
        ),
    ],
    overwrite: options.Overwrite = False,
    glossary: options.Glossary = None,
    memory: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Approved translations, which come before the model's: any corpus. Repeatable.",
        ),
    ] = None,
    redo_fuzzy: Annotated[
        bool,
        Option(
            "--redo-fuzzy",
            help="Also translate fuzzy entries, and keep their old text in a comment.",
        ),
    ] = False,
    to: Annotated[
        str | None,
        Option(
            metavar="LANGUAGE", help="The target language, such as de_AT. By default, the model's."
        ),
    ] = None,
    beam_size: options.BeamSize = None,
    modules: options.Modules = None,
    backend: options.Backend = None,
    encoding: options.Encoding = None,
) -> None:
    """Translate what a localisation file, a page or a subtitle file lacks; keep its structure."""
    # Imported here, so that `kformer --help` does not wait.
    from kformer.documents.pipeline import Job
    from kformer.protection.glossary import open_glossary
    from kformer.storage.description import read_description

    # Every file is read and checked before the model, which is slow to load.
    job = Job(file, out, overwrite, encoding, to)
    languages = read_description(model).languages
    job.check_languages(languages)
    job.read_memory(memory or [])
    terms = open_glossary(glossary, languages)

    options.start_for([model], backend, modules, many_sentences=True)
    translator = kformer.load(model)
    search = functools.partial(translator.search, beam_size=beam_size)
    job.run(search, terms, redo_fuzzy)
