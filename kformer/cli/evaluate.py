"""`kformer evaluate` and `kformer score`, which judge given translations."""

import dataclasses
import itertools
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kformer
from kformer.cli import options
from kformer.support import progress
from kformer.support.messages import say

_PAIRS_AT_ONCE = 256


def evaluate(
    model: Annotated[
        Path,
        Argument(
            metavar="MODEL",
            help="A model folder, or a file of translations that --translations wrote.",
        ),
    ],
    corpus: options.Corpus,
    against: Annotated[
        Path | None,
        Option(
            metavar="MODEL",
            help="Compare with this model, or file of translations, and test for significance.",
        ),
    ] = None,
    report: Annotated[
        str | None,
        Option(
            metavar="FILE.html",
            help="Write a page with the scores, examples and lost placeholders.",
        ),
    ] = None,
    translations: Annotated[
        str | None,
        Option(metavar="FILE", help="Keep MODEL's translations in this file, one per line."),
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    beam_size: options.BeamSize = None,
    beam_margin: options.BeamMargin = None,
    no_repeat_ngram: options.NoRepeatNgram = None,
    split: options.Split = None,
    protect: options.Protect = None,
    glossary: options.Glossary = None,
    backend: options.Backend = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Score a model on a test corpus with sacreBLEU (BLEU and chrF), or compare two models."""
    from kformer.data.corpus import read_corpus
    from kformer.evaluation import (
        pipeline,  # imported here, so that `kformer --help` does not wait for sacreBLEU
    )

    test_set = read_corpus(*corpus, columns=columns, encoding=encoding).with_test_sets()
    paths = [model, *filter(None, [against])]
    outputs = pipeline.open_outputs(
        report, translations, overwrite, [*corpus, *paths, *(glossary or ())]
    )
    contenders: list[pipeline.Model | Path] = list(paths)
    if not all(map(pipeline.is_translations, paths)):
        options.start_backend(backend, many_sentences=True)
        from kformer.translator import contender

        decoding = {
            "beam_size": beam_size,
            "no_repeat_ngram": no_repeat_ngram,
            "split_sentences": split,
        }
        contenders = [
            contender(path, decoding | {"protect": protect} | options.margin(beam_margin))
            for path in paths
        ]
    scores = pipeline.evaluate(test_set, contenders, glossary, *outputs)
    fields = {name: value for name, value in dataclasses.asdict(scores).items() if name != "pairs"}
    print(json.dumps(fields) if as_json else scores)


def score(
    model: options.Model,
    corpus: options.Corpus,
    split: options.Split = None,
    backend: options.Backend = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Print the model's score for each given pair: its log-probability divided by the length penalty."""
    from kformer.storage.description import (
        read_description,  # imported here, so that `kformer --help` does not wait
    )

    reader = kformer.read_corpus(*corpus, columns=columns, encoding=encoding).with_test_sets()
    reader = reader.expecting(
        read_description(model).languages, "give pairs in the model's languages"
    )
    options.start_backend(backend, many_sentences=True)
    translator = kformer.load(model)
    with progress.bar("Scoring") as bar:
        total = (
            sum(1 for _ in reader.as_written())
            if bar.is_shown and all(map(Path.is_file, corpus))
            else None
        )
        pairs, done = reader.as_written(), 0
        while chunk := list(itertools.islice(pairs, _PAIRS_AT_ONCE)):
            sources, targets = zip(*chunk, strict=True)
            scores = translator.score(sources, targets, split_sentences=split)
            with progress.paused():
                print(*(f"{value:.4f}" for value in scores), sep="\n", flush=True)
            bar.update(done := done + len(chunk), total)
    for note in reader.notes():
        say(note)
