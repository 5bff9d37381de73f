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
    references: Annotated[
        list[Path] | None,
        Option(
            "--reference",
            metavar="FILE",
            help="Another right answer for each pair, one per line; blank for none. Repeatable.",
        ),
    ] = None,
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
    plain: Annotated[
        bool,
        Option(
            "--plain", help="Judge files of outputs as a plain task's: by exact matches and CER."
        ),
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    beam_size: options.BeamSize = None,
    beam_margin: options.BeamMargin = None,
    no_repeat_ngram: options.NoRepeatNgram = None,
    split: options.Split = None,
    protect: options.Protect = None,
    glossary: options.Glossary = None,
    modules: options.Modules = None,
    backend: options.Backend = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Score a model on a test corpus (BLEU, chrF, exact matches and CER), or compare two."""
    # Imported here, so that `kformer --help` does not wait for sacreBLEU.
    from kformer.data.corpus import read_corpus
    from kformer.evaluation import pipeline

    test_set = read_corpus(*corpus, columns=columns, encoding=encoding).with_test_sets()
    paths = [model] if against is None else [model, against]
    inputs = [*corpus, *paths, *(references or []), *(glossary or [])]
    outputs = pipeline.open_outputs(report, translations, overwrite, inputs)

    contenders: list[pipeline.Model | Path] = list(paths)
    models = [path for path in paths if not pipeline.is_translations(path)]
    if models:
        options.start_for(models, backend, modules, many_sentences=True)
        from kformer.translator import contender

        decoding = {
            "beam_size": beam_size,
            "no_repeat_ngram": no_repeat_ngram,
            "split_sentences": split,
            "protect": protect,
            **options.margin(beam_margin),
        }
        contenders = [contender(path, decoding) for path in paths]

    scores = pipeline.evaluate(
        test_set, contenders, glossary, *outputs, references or [], "plain" if plain else None
    )
    if as_json:
        fields = dataclasses.asdict(scores)
        del fields["task"]
        fields.pop("pairs", None)
        print(json.dumps(fields))
    else:
        print(scores)


def score(
    model: options.Model,
    corpus: options.Corpus,
    split: options.Split = None,
    modules: options.Modules = None,
    backend: options.Backend = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Print the model's score for each given pair.

    The score is the target's log-probability divided by the length penalty.
    """
    # Imported here, so that `kformer --help` does not wait.
    from kformer.storage.description import read_description

    reader = kformer.read_corpus(*corpus, columns=columns, encoding=encoding).with_test_sets()
    languages = read_description(model).languages
    reader = reader.expecting(languages, "give pairs in the model's languages")
    options.start_for([model], backend, modules, many_sentences=True)
    translator = kformer.load(model)
    with progress.bar("Scoring") as bar:
        total = None
        if bar.is_shown and all(path.is_file() for path in corpus):  # a pipe can be read only once
            total = sum(1 for _ in reader.as_written())
        pairs = reader.as_written()
        done = 0
        while chunk := list(itertools.islice(pairs, _PAIRS_AT_ONCE)):
            sources, targets = zip(*chunk, strict=True)
            scores = translator.score(sources, targets, split_sentences=split)
            with progress.paused():
                print(*(f"{value:.4f}" for value in scores), sep="\n", flush=True)
            done += len(chunk)
            bar.update(done, total)
    for note in reader.notes():
        say(note)
