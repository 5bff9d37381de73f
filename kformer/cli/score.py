"""`kformer score`."""

import itertools
from pathlib import Path

import kformer
from kformer import progress
from kformer.cli import options
from kformer.messages import say

_PAIRS_AT_ONCE = 256


def score(
    model: options.Model,
    corpus: options.Corpus,
    split: options.Split = None,
    backend: options.Backend = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Print the model's score for each given pair: its log-probability divided by the length penalty."""
    from kformer.description import read_description  # imported here, so that `kformer --help` does not wait

    reader = kformer.read_corpus(*corpus, columns=columns, encoding=encoding)
    reader = reader.expecting(read_description(model).languages, "give pairs in the model's languages")
    options.start_backend(backend, many_sentences=True)
    translator = kformer.load(model)
    with progress.bar("Scoring") as bar:
        total = sum(1 for _ in reader.as_written()) if bar.is_shown and all(map(Path.is_file, corpus)) else None
        pairs, done = reader.as_written(), 0
        while chunk := list(itertools.islice(pairs, _PAIRS_AT_ONCE)):
            sources, targets = zip(*chunk, strict=True)
            scores = translator.score(sources, targets, split_sentences=split)
            with progress.paused():
                print(*(f"{value:.4f}" for value in scores), sep="\n", flush=True)
            bar.update(done := done + len(chunk), total)
    for note in reader.notes():
        say(note)
