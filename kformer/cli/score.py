"""`kformer score`."""

import itertools

import kformer
from kformer.cli import options
from kformer.messages import say

_PAIRS_AT_ONCE = 1024


def score(
    model: options.Model,
    corpus: options.Corpus,
    split: options.Split = None,
    backend: options.Backend = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Print each pair's score, as the search would give it: log-probability over the length penalty."""
    reader = kformer.read_corpus(*corpus, columns=columns, encoding=encoding)
    options.start_backend(backend, many_sentences=True)
    translator, pairs = kformer.load(model), reader.as_written()
    while chunk := list(itertools.islice(pairs, _PAIRS_AT_ONCE)):
        sources, targets = zip(*chunk, strict=True)
        for value in translator.score(sources, targets, split_sentences=split):
            print(f"{value:.4f}")
    for note in reader.notes():
        say(note)
