"""Which pairs are fit to train on, and the report of those that were not."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from kformer.config import DataConfig
from kformer.data.corpus import Corpus
from kformer.formats.notes import Notes
from kformer.support.messages import KformerError
from kformer.support.progress import Bar
from kformer.text.cleaning import Pair

# Bytes, unlike characters or words, compare fairly across scripts. Adding a few to the shorter side
# spares pairs such as "No." and "Auf keinen Fall.", whose ratio means nothing.
_SLACK_BYTES = 5
_PAIRS_PER_BAR_UPDATE = 4096


class Report:
    """What `keep_pairs` read, kept and dropped. Its size does not grow with the corpus."""

    def __init__(self) -> None:
        self.kept = 0
        self.dropped = Notes()
        self.notes: list[str] = []
        self.source_bytes: Counter[int] = Counter()  # kept sentences by length
        self.target_bytes: Counter[int] = Counter()

    @property
    def read(self) -> int:
        """The number of pairs that were read, whether kept or dropped."""
        return self.kept + self.dropped.counts.total()

    def summary(self) -> list[str]:
        """Return lines with the counts, the reasons for dropping pairs, and the reader's notes."""
        noun = "pair" if self.read == 1 else "pairs"
        counts = f"read {self.read:,} {noun}, kept {self.kept:,}"
        return [counts, *self.reasons(), *self.notes]

    def reasons(self) -> list[str]:
        """Return a line for each reason for dropping pairs, with the first places that had it."""
        return [f"dropped, {line}" for line in self.dropped.lines()]

    def lengths(self) -> list[str]:
        """Return the lines of a table of the kept sentences' lengths."""
        return [
            _table_line("UTF-8 bytes", ["min", "median", "mean", "95%", "max"]),
            _table_line("source", _length_statistics(self.source_bytes)),
            _table_line("target", _length_statistics(self.target_bytes)),
        ]


def _table_line(label: str, cells: Iterable[object]) -> str:
    return f"{label:<11}" + "".join(f"{cell:>8}" for cell in cells)


def _length_statistics(counts_by_length: Counter[int]) -> list[object]:
    """Return the least, median, mean, 95th percentile and greatest of the counted lengths."""
    lengths = list(counts_by_length)
    counts = list(counts_by_length.values())
    median, percentile_95 = np.quantile(lengths, [0.5, 0.95], weights=counts, method="inverted_cdf")
    mean = np.average(lengths, weights=counts)
    return [min(lengths), median, f"{mean:.1f}", percentile_95, max(lengths)]


class Duplicates:
    """Counts repeated pairs and sources by their hashes, at 16 bytes a pair."""

    def __init__(self) -> None:
        self._hashes = array("q")

    def counting(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Yield the pairs unchanged, and note each."""
        for pair in pairs:
            self._hashes.extend(map(hash, pair))
            yield pair

    def summary(self) -> list[str]:
        """Return lines that count the repeated pairs, and the sources with several targets."""
        pairs = np.reshape(self._hashes, (-1, 2))  # [pairs, source and target]
        distinct = np.unique(pairs, axis=0)
        repeats = len(pairs) - len(distinct)
        _, targets_per_source = np.unique(distinct[:, 0], return_counts=True)
        ambiguous = np.count_nonzero(targets_per_source > 1)
        return [
            f"duplicates of an earlier pair, which training keeps: {repeats:,}",
            f"sources with more than one translation: {ambiguous:,}",
        ]


def keep_pairs(
    corpus: Corpus, limits: DataConfig, report: Report, bar: Bar | None = None
) -> Iterator[Pair]:
    """Yield the pairs that are within `limits`. To keep none is an error.

    `report` is complete when the iteration ends.
    """
    for number, source, target in corpus.numbered():
        if bar and report.kept % _PAIRS_PER_BAR_UPDATE == 0 and corpus.share_read:
            bar.update(corpus.share_read, 1)
        source_bytes = len(source.encode())
        target_bytes = len(target.encode())
        reason = reason_to_drop(source_bytes, target_bytes, limits)
        if reason:
            report.dropped.count(reason + corpus.place, number)
            continue
        report.kept += 1
        report.source_bytes[source_bytes] += 1
        report.target_bytes[target_bytes] += 1
        yield source, target

    report.notes = corpus.notes()
    report.dropped.unit = corpus.unit
    if not report.kept:
        raise KformerError(
            f"No pair in {corpus.name} is fit to train on ({'; '.join(report.reasons())}); "
            "correct the corpus, or raise the limit with --set."
        )


def reason_to_drop(source_bytes: int, target_bytes: int, limits: DataConfig) -> str | None:
    """Return why a pair with sides of these lengths is unfit to train on, if it is."""
    shorter = min(source_bytes, target_bytes)
    longer = max(source_bytes, target_bytes)
    if shorter == 0:
        return "empty side"
    if longer > limits.max_bytes:
        return f"too long (data.max_bytes = {limits.max_bytes})"
    if limits.max_ratio and longer > limits.max_ratio * (shorter + _SLACK_BYTES):
        return f"length ratio (data.max_ratio = {limits.max_ratio:g})"
    return None
