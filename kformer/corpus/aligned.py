"""Two files in which line N of one translates line N of the other."""

from collections.abc import Iterator
from itertools import zip_longest

from kformer.corpus.labels import is_header
from kformer.corpus.report import Notes, NumberedPair, quoted
from kformer.messages import KformerError
from kformer.text.cleaning import clean


def pair_lines(
    sources: Iterator[str], targets: Iterator[str], names: tuple[str, str], notes: Notes
) -> Iterator[NumberedPair]:
    """Cleaned pairs. Blank lines keep their place, except at the end of a file, where they do not count."""
    last_source = last_target = given = 0  # the last line with text in each file, and the last pair given
    for number, (source, target) in enumerate(zip_longest(map(clean, sources), map(clean, targets)), 1):
        if source:
            last_source = number
        if target:
            last_target = number
        if source is None or target is None or not (source or target):
            continue
        if number == 1 and is_header((source, target)):
            notes.remark(f"skipped the header in line 1: {quoted(source)}, {quoted(target)}")
            given = 1
            continue
        while (given := given + 1) < number:  # blank pairs were held back until text followed them
            yield given, "", ""
        yield number, source, target
    if last_source != last_target:
        raise KformerError(
            f"{names[0]} has {last_source} lines but {names[1]} has {last_target}, not counting blank lines "
            "at the end; add or remove lines so that each sentence is on the same line as its translation."
        )
