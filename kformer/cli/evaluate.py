"""`kformer evaluate`."""

import dataclasses
import json
from typing import Annotated

from typer import Option

import kformer
from kformer.cli import options


def evaluate(
    model: options.Model,
    corpus: options.Corpus,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    beam_size: options.BeamSize = None,
    no_repeat_ngram: options.NoRepeatNgram = None,
    split: options.Split = None,
    protect: options.Protect = None,
    glossary: options.Glossary = None,
    backend: options.Backend = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Score a model on a test corpus with sacreBLEU: BLEU and chrF."""
    options.start_backend(backend, many_sentences=True)
    scores = kformer.load(model).evaluate(
        *corpus,
        columns=columns,
        encoding=encoding,
        beam_size=beam_size,
        no_repeat_ngram=no_repeat_ngram,
        split_sentences=split,
        protect=protect,
        glossary=glossary,
    )
    print(json.dumps(dataclasses.asdict(scores)) if as_json else scores)
