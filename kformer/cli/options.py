"""The arguments and options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kformer.backend.startup import check_backend_name, start
from kformer.fast.allocator import keep_freed_memory
from kformer.support.messages import KformerError
from kformer.support.modules import import_module

Corpus = Annotated[
    list[Path],
    Argument(
        metavar="CORPUS",
        help="Files of pairs, such as TSV, TMX, gettext or XLIFF; "
        "files of one language, two by two with the source first; or folders.",
        show_default=False,
        readable=False,  # the reader checks, and says it in one sentence
    ),
]
Columns = Annotated[
    str | None,
    Option(
        "--columns",
        metavar="A,B",
        help="The source and target columns of a file of pairs: "
        "names, language codes, or numbers from 1.",
    ),
]
Languages = Annotated[
    str | None,
    Option("--languages", metavar="A,B", help="The source and target languages, such as en,de."),
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace an output file that already exists.")
]
Encoding = Annotated[
    str | None,
    Option(
        "--encoding", metavar="E", help="The encoding of text that is not UTF-8, such as cp1252."
    ),
]

# Each decoding option's default is the model's own.
Model = Annotated[
    Path, Argument(metavar="MODEL", help="A model folder, such as the --out of a run.")
]
BeamSize = Annotated[int | None, Option(metavar="K", help="The beam size; 1 is greedy search.")]
BeamMargin = Annotated[
    str | None,
    Option(
        metavar="M",
        help="Drop hypotheses this far behind in log-probability; `none` keeps the full beam.",
    ),
]
NoRepeatNgram = Annotated[
    int | None, Option(metavar="N", help="Never repeat a sequence of N tokens in a sentence.")
]
Split = Annotated[
    bool | None,
    Option(
        "--split/--no-split", help="Whether to split each line into sentences.", show_default=False
    ),
]
Protect = Annotated[
    bool | None,
    Option(
        "--protect/--no-protect",
        help="Whether placeholders, tags, URLs and long numbers must come out unchanged.",
        show_default=False,
    ),
]
Glossary = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Terms and the translations that they must get. Repeatable."),
]
Backend = Annotated[
    str | None,
    Option(metavar="B", help="tensorflow, jax or torch. By default, KERAS_BACKEND decides."),
]
Modules = Annotated[
    list[str] | None,
    Option(
        "--module",
        metavar="FILE.py",
        help="Run this Python file, or import this module, for your own layers. Repeatable.",
    ),
]


def start_backend(
    backend: str | None, modules: list[str] | None = None, many_sentences: bool = False
) -> None:
    """Set up Keras's backend for a command, and then import the user's `modules`.

    This must come before anything imports Keras. With `many_sentences`, it also prepares to
    translate several batches at once.
    """
    keep_freed_memory()
    start(backend)
    if many_sentences:
        from kformer.fast.lanes import open_lanes  # imports Keras

        open_lanes()
    for module in modules or ():
        import_module(module)


def start_for(
    models: Sequence[Path], backend: str | None, modules: list[str] | None, many_sentences: bool
) -> None:
    """Set up what these models translate on. LiteRT exports need no backend and no modules."""
    # Imported here, so that `kformer --help` does not wait.
    from kformer.storage.description import is_litert, read_description

    for model in models:
        read_description(model)  # which explains a wrong path before Keras is imported
    if all(is_litert(model) for model in models):
        check_backend_name(backend)
        keep_freed_memory()
    else:
        start_backend(backend, modules, many_sentences)


def margin(given: str | None) -> dict[str, float | None]:
    """Return `--beam-margin` as a translator's keyword arguments.

    Without the option there are none, which leaves the model's own setting. A margin of `None`
    means the full beam.
    """
    if given is None:
        return {}
    if given.lower() == "none":
        return {"beam_margin": None}
    try:
        return {"beam_margin": float(given)}
    except ValueError:
        raise KformerError(f"--beam-margin is {given!r}; give a number above 0, or none.") from None
