"""A corpus made ready for a run: read once, filtered, split, and tokenised to disk."""

import hashlib
import itertools
import tempfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from kformer.config import DataConfig, Settings
from kformer.corpus.filtering import Report, keep_pairs
from kformer.corpus.reader import Corpus, Pair
from kformer.data.encoded import EncodedPairs
from kformer.files import explaining_write_errors
from kformer.messages import KformerError, say, warn
from kformer.text.tokenizer import Tokenizer

_HELD_OUT_SHARE = 20  # at most one source in this many is held out


@dataclass(frozen=True)
class Data:
    settings: Settings
    tokenizer: Tokenizer
    training: EncodedPairs
    validation: list[Pair]
    fingerprints: dict[str, str]  # by which a resumed run knows its own data


def prepare(
    corpus: Corpus,
    valid: Corpus | None,
    config: DataConfig,
    settings_for: Callable[[int, int], Settings],
    tokenizer: Tokenizer | None,
) -> Data:
    """`settings_for` is told the number of pairs and the bytes of a side, before a vocabulary is learnt.

    The pairs go to a temporary file as they are read, so that an iterator needs to yield them only once.
    """
    validation = _read_validation(valid) if valid else None
    with explaining_write_errors(f"{tempfile.gettempdir()} (TMPDIR)"), tempfile.TemporaryFile() as spool:
        sources, fingerprint = _spool(corpus, config, spool)
        settings = settings_for(len(sources), spool.tell() // 2)
        trained = np.ones(len(sources), bool)
        if validation is None:
            trained, held_out = _hold_out(sources, config.held_out)
            validation = list(_unspool(spool, held_out))
        if tokenizer is None:
            tokenizer = Tokenizer.train(_unspool(spool, trained), settings.model.vocab_size, config.vocabulary_sample)
        training = EncodedPairs(_unspool(spool, trained), tokenizer)
    say(
        f"{len(training):,} training pairs with {training.lengths[:, 1].sum():,} target tokens, "
        f"{len(validation):,} validation pairs, {len(tokenizer):,} pieces"
    )
    valid_fingerprint = hashlib.sha256(b"".join(map(_line, validation))).hexdigest()
    return Data(settings, tokenizer, training, validation, {"training": fingerprint, "validation": valid_fingerprint})


def _read_validation(valid: Corpus) -> list[Pair]:
    pairs = list(valid)
    for note in valid.notes():
        say(f"validation: {note}")
    if not any(source and target for source, target in pairs):
        raise KformerError("The validation corpus has no pair with text on both sides; check it, or leave it out.")
    return pairs


def _spool(corpus: Corpus, config: DataConfig, spool: IO[bytes]) -> tuple[np.ndarray, str]:
    """Write the pairs that training keeps. Gives a checksum of each source, and a fingerprint of them all."""
    report, digest = Report(), hashlib.sha256()

    def write(pair: Pair) -> int:
        line = _line(pair)
        spool.write(line)
        digest.update(line)
        return zlib.crc32(line[: line.index(b"\t")])

    sources = np.fromiter(map(write, keep_pairs(corpus, config, report)), np.uint32)
    for line in report.summary():
        say(line)
    return sources, digest.hexdigest()


def _line(pair: Pair) -> bytes:
    return f"{pair[0]}\t{pair[1]}\n".encode()  # clean text holds neither tab nor newline


def _unspool(spool: IO[bytes], wanted: np.ndarray) -> Iterator[Pair]:
    spool.seek(0)
    for line in itertools.compress(spool, wanted):
        source, target = line[:-1].decode().split("\t")
        yield source, target


def _hold_out(sources: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Which pairs to train on, and which to validate on.

    Every repeat of a held-out source leaves training too, or validation would reward learning by heart.
    The choice ignores the run's seed, so that the scores of two runs on one corpus can be compared.
    """
    distinct, first = np.unique(sources, return_index=True)
    count = min(most, len(distinct) // _HELD_OUT_SHARE)
    if not count:
        warn("too few different sentences to hold any out, so validation uses training pairs; give --valid")
        return np.ones(len(sources), bool), np.isin(np.arange(len(sources)), first)
    chosen = np.random.default_rng(0).choice(len(distinct), count, replace=False)
    trained = ~np.isin(sources, distinct[chosen])
    repeats = len(sources) - count - trained.sum()
    others = f", and {repeats:,} more with the same sources left out of training" if repeats else ""
    say(f"no validation corpus given: {count:,} pairs held out{others}")
    return trained, np.isin(np.arange(len(sources)), first[chosen])
