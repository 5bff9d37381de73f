import random

import numpy as np
import pytest

from kformer.config import DataConfig
from kformer.data.corpus import read_corpus
from kformer.data.filtering import Report, keep_pairs
from kformer.support.messages import KformerError


def keep(pairs, **limits):
    report = Report()
    return list(keep_pairs(read_corpus(pairs), DataConfig(**limits), report)), report


def test_each_drop_is_reported_with_its_reason_and_place():
    pairs = [
        ("a", "A"),
        ("", "B"),
        ("c", " "),
        ("ü" * 51, "x" * 90),
        ("ü" * 50, "x" * 100),
        ("x" * 90, "@"),
    ]
    kept, report = keep(pairs, max_bytes=100)
    assert kept == [pairs[0], pairs[4]]
    assert report.summary() == [
        "read 6 pairs, kept 2",
        "dropped, empty side: 2 (items 2, 3)",
        "dropped, too long (data.max_bytes = 100): 1 (item 4)",
        "dropped, length ratio (data.max_ratio = 5): 1 (item 6)",
    ]


def test_short_pairs_and_dense_scripts_pass_the_ratio():
    pairs = [("No", "Auf gar keinen Fall."), ("It never rains but it pours.", "祸不单行")]
    pairs += [pair[::-1] for pair in pairs]
    assert keep(pairs)[0] == pairs


def test_only_the_first_places_are_remembered():
    _, report = keep([("a", "A")] + [("", "B")] * 2000)
    assert report.summary()[1] == "dropped, empty side: 2,000 (items 2, 3, 4, 5, 6, ...)"


def test_the_summary_includes_the_readers_notes(tmp_path):
    (tmp_path / "p.csv").write_text("en,de\nRun,Lauf\nGo,\n")
    _, report = keep(tmp_path / "p.csv")
    assert report.summary()[1:3] == [
        "dropped, empty side: 1 (line 3)",
        "skipped the header in line 1",
    ]


def test_lengths_agree_with_numpy():
    sizes = random.Random(0).choices(range(1, 300), k=501)
    _, report = keep([("x" * size, "ü" * size) for size in sizes])
    for line, lengths in zip(
        report.lengths()[1:], (np.array(sizes), 2 * np.array(sizes)), strict=True
    ):
        high = np.quantile(lengths, 0.95, method="inverted_cdf")
        expected = [lengths.min(), np.median(lengths), lengths.mean(), high, lengths.max()]
        assert [float(figure) for figure in line.split()[1:]] == pytest.approx(expected, abs=0.05)


def test_keeping_nothing_is_an_error():
    with pytest.raises(KformerError, match=r"No pair .*too long \(data.max_bytes = 2\).*--set"):
        keep([("Run", "Lauf")], max_bytes=2)
