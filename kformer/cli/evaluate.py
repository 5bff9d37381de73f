"""`kformer evaluate`."""

import dataclasses
import json
from typing import Annotated

from typer import Option

import kformer
from kformer.cli.options import (
    BackendOption,
    BeamOption,
    ColumnsOption,
    CorpusArgument,
    EncodingOption,
    ModelArgument,
    RepeatOption,
    SplitOption,
    start_backend,
)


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
