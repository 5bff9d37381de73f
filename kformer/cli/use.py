"""The other commands that use a trained model: `evaluate`, `score`, `export` and `serve`."""

import dataclasses
import itertools
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kformer
from kformer.cli.backend_option import BackendOption, start_backend
from kformer.cli.corpus_options import ColumnsOption, CorpusArgument, EncodingOption
from kformer.cli.decoding_options import BeamOption, ModelArgument, RepeatOption, SplitOption
from kformer.messages import say

_PAIRS_AT_ONCE = 1024


def evaluate(
    model: ModelArgument,
    corpus: CorpusArgument,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    beam_size: BeamOption = None,
    no_repeat_ngram: RepeatOption = None,
    split: SplitOption = None,
    backend: BackendOption = None,
    columns: ColumnsOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Score a model on a test corpus with sacreBLEU: BLEU and chrF."""
    start_backend(backend, many_sentences=True)
    scores = kformer.load(model).evaluate(
        *corpus,
        columns=columns,
        encoding=encoding,
        beam_size=beam_size,
        no_repeat_ngram=no_repeat_ngram,
        split_sentences=split,
    )
    print(json.dumps(dataclasses.asdict(scores)) if as_json else scores)


def score(
    model: ModelArgument,
    corpus: CorpusArgument,
    split: SplitOption = None,
    backend: BackendOption = None,
    columns: ColumnsOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Print each pair's score, as the search would give it: log-probability over the length penalty."""
    reader = kformer.read_corpus(*corpus, columns=columns, encoding=encoding)
    start_backend(backend, many_sentences=True)
    translator, pairs = kformer.load(model), iter(reader)
    while chunk := list(itertools.islice(pairs, _PAIRS_AT_ONCE)):
        sources, targets = zip(*chunk, strict=True)
        for value in translator.score(sources, targets, split_sentences=split):
            print(f"{value:.4f}")
    for note in reader.notes():
        say(note)


def export(
    model: ModelArgument,
    directory: Annotated[Path, Argument(metavar="DIR", help="Each export adds a numbered folder here.")],
    format: Annotated[str, Option(metavar="F", help="savedmodel or ctranslate2.")] = "savedmodel",
    int8: Annotated[bool, Option("--int8", help="Quantise the weights; ctranslate2 only.")] = False,
) -> None:
    """Write a SavedModel for TF Serving, text in and text out, or a CTranslate2 model, and print its path."""
    start_backend("tensorflow" if format == "savedmodel" else None)
    print(kformer.export(model, directory, format=format, int8=int8))


def serve(
    directory: Annotated[Path, Argument(metavar="DIR", help="What `kformer export` wrote to. It names the model.")],
    port: Annotated[int, Option(metavar="P", min=0, max=65535, help="The port for REST.")] = 8501,
    host: Annotated[str, Option(metavar="H", help="The address that the preview server listens on.")] = "127.0.0.1",
    preview: Annotated[bool, Option("--preview", help="Use the preview server even if TF Serving is there.")] = False,
) -> None:
    """Serve an export with TF Serving, or, where that is not installed, with a preview of its REST interface."""
    from kformer.serving import launch

    launch.serve(directory, port, host, preview)
