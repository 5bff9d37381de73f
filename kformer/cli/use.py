"""The commands that use a trained model: `translate`, `evaluate` and `export`."""

import dataclasses
import itertools
import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kformer
from kformer.cli.backend_option import BackendOption, start_backend
from kformer.cli.corpus_options import ColumnsOption, CorpusArgument, EncodingOption
from kformer.messages import warn
from kformer.text.lines import read_sentences

ModelArgument = Annotated[Path, Argument(metavar="MODEL", help="A model folder, such as the --out of a run.")]
BeamOption = Annotated[
    int | None, Option(metavar="K", help="The beam's width; 1 is greedy. The default is the model's.")
]

_FIRST_LINES, _LINES_AT_ONCE = 16, 1024  # few at first, so that output starts soon


def translate(
    model: ModelArgument,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A sentence a line. Standard input by default.")
    ] = None,
    beam_size: BeamOption = None,
    backend: BackendOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Translate a file or standard input, one line out for each line in."""
    typed = file is None and sys.stdin.isatty()
    start_backend(backend, many_sentences=not typed)
    translator = kformer.load(model)
    lines, numbers = read_sentences(file, encoding), itertools.count(1)
    at_once = itertools.repeat(1) if typed else itertools.chain([_FIRST_LINES], itertools.repeat(_LINES_AT_ONCE))
    while chunk := list(itertools.islice(lines, next(at_once))):
        for result, number in zip(translator.search(chunk, beam_size=beam_size), numbers, strict=False):
            print(result.translation)
            if result.truncated:
                warn(f"line {number}: the sentence or its translation was cut at a length limit")
        sys.stdout.flush()


def evaluate(
    model: ModelArgument,
    corpus: CorpusArgument,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    beam_size: BeamOption = None,
    backend: BackendOption = None,
    columns: ColumnsOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Score a model on a test corpus with sacreBLEU: BLEU and chrF."""
    start_backend(backend, many_sentences=True)
    scores = kformer.load(model).evaluate(*corpus, columns=columns, encoding=encoding, beam_size=beam_size)
    print(json.dumps(dataclasses.asdict(scores)) if as_json else scores)


def export(
    model: ModelArgument,
    directory: Annotated[Path, Argument(metavar="DIR", help="Each export adds a numbered folder here.")],
    format: Annotated[str, Option(metavar="F", help="savedmodel or ctranslate2.")] = "savedmodel",
    int8: Annotated[bool, Option("--int8", help="Quantise the weights; ctranslate2 only.")] = False,
) -> None:
    """Write a SavedModel for TF Serving, text in and text out, or a CTranslate2 model, and print its path."""
    start_backend("tensorflow" if format == "savedmodel" else None)
    print(kformer.export(model, directory, format=format, int8=int8))
