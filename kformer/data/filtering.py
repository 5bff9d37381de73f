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

# Bytes, unlike characters or words, compare fairly across scripts. Adding a few to the shorter side spares
# pairs such as "No." and "Auf keinen Fall.", whose ratio means nothing.
_SLACK = 5
_PAIRS_AN_UPDATE = 4096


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
        return self.kept + self.dropped.counts.total()

    def summary(self) -> list[str]:
        """The counts, each reason for dropping with its first lines, and the reader's notes."""
        counts = f"read {self.read:,} pair{'s' * (self.read != 1)}, kept {self.kept:,}"
        return [counts, *self.reasons(), *self.notes]

    def reasons(self) -> list[str]:
        return [f"dropped, {line}" for line in self.dropped.lines()]

    def lengths(self) -> list[str]:
        """A table of the kept sentences' lengths."""
        lines = [
            f"{'UTF-8 bytes':<11}"
            + "".join(f"{h:>8}" for h in ("min", "median", "mean", "95%", "max"))
        ]
        for side, sizes in (("source", self.source_bytes), ("target", self.target_bytes)):
            lengths, counts = list(sizes), list(sizes.values())
            median, high = np.quantile(lengths, [0.5, 0.95], weights=counts, method="inverted_cdf")
            figures = (
                min(sizes),
                median,
                f"{np.average(lengths, weights=counts):.1f}",
                high,
                max(sizes),
            )
            lines.append(f"{side:<11}" + "".join(f"{figure:>8}" for figure in figures))
        return lines


class Duplicates:
    """Counts repeats by their hashes, at 16 bytes a pair."""

    def __init__(self) -> None:
        self._hashes = array("q")

    def counting(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        for pair in pairs:
            self._hashes.extend(map(hash, pair))
            yield pair

    def summary(self) -> list[str]:
        distinct = np.unique(np.reshape(self._hashes, (-1, 2)), axis=0)
        _, translations = np.unique(distinct[:, 0], return_counts=True)
        return [
            f"duplicates of an earlier pair, which training keeps: {len(self._hashes) // 2 - len(distinct):,}",
            f"sources with more than one translation: {np.count_nonzero(translations > 1):,}",
        ]


def keep_pairs(
    corpus: Corpus, limits: DataConfig, report: Report, bar: Bar | None = None
) -> Iterator[Pair]:
    """The pairs within `limits`; to keep none is an error. `report` is complete when the iteration ends."""
    max_bytes, max_ratio = limits.max_bytes, limits.max_ratio
    for number, source, target in corpus.numbered():
        if bar and report.kept % _PAIRS_AN_UPDATE == 0 and corpus.share_read:
            bar.update(corpus.share_read, 1)
        source_size, target_size = len(source.encode()), len(target.encode())
        if not (source and target):
            reason = "empty side"
        elif source_size > max_bytes or target_size > max_bytes:
            reason = f"too long (data.max_bytes = {max_bytes})"
        elif source_size > max_ratio * (target_size + _SLACK) or target_size > max_ratio * (
            source_size + _SLACK
        ):
            reason = f"length ratio (data.max_ratio = {max_ratio:g})"
        else:
            report.kept += 1
            report.source_bytes[source_size] += 1
            report.target_bytes[target_size] += 1
            yield source, target
            continue
        report.dropped.count(reason + corpus.place, number)
    report.notes, report.dropped.unit = corpus.notes(), corpus.unit
    if not report.kept:
        raise KformerError(
            f"No pair in {corpus.name} is fit to train on ({'; '.join(report.reasons())}); "
            "correct the corpus, or raise the limit with --set."
        )
