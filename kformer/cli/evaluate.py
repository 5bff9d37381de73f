"""`kformer evaluate`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kformer.cli import options


def evaluate(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A model folder, or a file of translations that --translations wrote.")
    ],
    corpus: options.Corpus,
    against: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Compare with this model, or file of translations, and test for significance."),
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE.html", help="Write a page with the scores, examples and lost placeholders.")
    ] = None,
    translations: Annotated[
        str | None, Option(metavar="FILE", help="Keep MODEL's translations in this file, one per line.")
    ] = None,
    overwrite: options.Overwrite = False,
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
    """Score a model on a test corpus with sacreBLEU (BLEU and chrF), or compare two models."""
    from kformer.comparison import pipeline  # imported here, so that `kformer --help` does not wait for sacreBLEU
    from kformer.corpus.reader import read_corpus

    test_set, paths = read_corpus(*corpus, columns=columns, encoding=encoding), [model, *filter(None, [against])]
    outputs = pipeline.open_outputs(report, translations, overwrite, [*corpus, *paths, glossary])
    contenders: list[pipeline.Model | Path] = list(paths)
    if not all(map(pipeline.is_translations, paths)):
        options.start_backend(backend, many_sentences=True)
        from kformer.translator import contender

        decoding = {"beam_size": beam_size, "no_repeat_ngram": no_repeat_ngram, "split_sentences": split}
        contenders = [contender(path, decoding | {"protect": protect}) for path in paths]
    scores = pipeline.evaluate(test_set, contenders, glossary, *outputs)
    fields = {name: value for name, value in dataclasses.asdict(scores).items() if name != "pairs"}
    print(json.dumps(fields) if as_json else scores)
