"""Which pairs are fit to train on, and the report of those that were not."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from kformer.config import DataConfig
from kformer.corpus.reader import Corpus, Pair
from kformer.corpus.report import Notes
from kformer.messages import KformerError

# Bytes, unlike characters or words, compare fairly across scripts. Adding a few to the shorter side spares
# pairs such as "No." and "Auf keinen Fall.", whose ratio means nothing.
_SLACK = 5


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
        lines = [f"{'UTF-8 bytes':<11}" + "".join(f"{h:>8}" for h in ("min", "median", "mean", "95%", "max"))]
        for side, sizes in (("source", self.source_bytes), ("target", self.target_bytes)):
            lengths, counts = list(sizes), list(sizes.values())
            median, high = np.quantile(lengths, [0.5, 0.95], weights=counts, method="inverted_cdf")
            figures = min(sizes), median, f"{np.average(lengths, weights=counts):.1f}", high, max(sizes)
            lines.append(f"{side:<11}" + "".join(f"{figure:>8}" for figure in figures))
        return lines


def keep_pairs(corpus: Corpus, limits: DataConfig, report: Report) -> Iterator[Pair]:
    """The pairs within `limits`; to keep none is an error. `report` is complete when the iteration ends."""
    max_bytes, max_ratio = limits.max_bytes, limits.max_ratio
    for number, source, target in corpus.numbered():
        source_size, target_size = len(source.encode()), len(target.encode())
        if not (source and target):
            reason = "empty side"
        elif source_size > max_bytes or target_size > max_bytes:
            reason = f"too long (data.max_bytes = {max_bytes})"
        elif source_size > max_ratio * (target_size + _SLACK) or target_size > max_ratio * (source_size + _SLACK):
            reason = f"length ratio (data.max_ratio = {max_ratio:g})"
        else:
            report.kept += 1
            report.source_bytes[source_size] += 1
            report.target_bytes[target_size] += 1
            yield source, target
            continue
        report.dropped.count(reason, number)
    report.notes, report.dropped.unit = corpus.notes(), corpus.unit
    if not report.kept:
        raise KformerError(
            f"No pair in {corpus.name} is fit to train on ({'; '.join(report.reasons())}); "
            "correct the corpus, or raise the limit with --set."
        )
