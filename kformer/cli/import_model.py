"""`kformer import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kformer
from kformer.cli import options


def import_model(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A Hugging Face Hub id, such as google-t5/t5-small, or a local folder.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The model folder to write.")],
    languages: options.Languages = None,
    to: Annotated[
        str | None, Option(metavar="LANGUAGE", help="The target language, such as de, for a model that has several.")
    ] = None,
    revision: Annotated[str | None, Option(metavar="R", help="A branch, tag or commit on the Hub.")] = None,
    backend: options.Backend = None,
) -> None:
    """Turn a pretrained Marian (OPUS-MT) or T5 model into a model folder."""
    options.start_backend(backend)
    kformer.import_model(source, out, languages=languages, to=to, revision=revision)
