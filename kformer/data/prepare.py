"""A corpus made ready for a run, in two steps: `scan` reads and filters it, and `tokenise` turns it into ids."""

import contextlib
import hashlib
import itertools
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np

from kformer.config import DataConfig, Settings
from kformer.data.corpus import Corpus
from kformer.data.filtering import Report, keep_pairs
from kformer.data.new_tokens import warn_of_bad_fit, with_missing_tokens
from kformer.support import progress
from kformer.support.files import explaining_write_errors
from kformer.support.languages import Languages
from kformer.support.messages import KformerError, say, warn
from kformer.text.cleaning import Pair
from kformer.text.tokenizer import Tokenizer

_CHUNK = 10_000  # pairs tokenised at a time
_SAMPLE = 5000  # pairs that show what kind of text a corpus is
_FIT_SAMPLE = 2000  # pairs that show how well a vocabulary fits


class EncodedPairs:
    """The ids of every pair, memory-mapped from a nameless temporary file, so that memory does not limit a corpus."""

    def __init__(self, pairs: Iterable[tuple[str, str]], tokenizer: Tokenizer) -> None:
        dtype = np.min_scalar_type(len(tokenizer))
        remaining, lengths = iter(pairs), []
        with tempfile.TemporaryFile() as file:
            while chunk := list(itertools.islice(remaining, _CHUNK)):
                sources = (
                    [*tokenizer.prefix, *ids]
                    for ids in tokenizer.encode_all([pair[0] for pair in chunk])
                )
                encoded = tokenizer.encode_all([pair[1] for pair in chunk], target=True)
                targets = [
                    [*tokenizer.start[1:], *ids] for ids in encoded
                ]  # batches add START itself
                encoded = list(itertools.chain.from_iterable(zip(sources, targets, strict=True)))
                lengths.append(np.fromiter(map(len, encoded), np.int32))
                file.write(np.fromiter(itertools.chain.from_iterable(encoded), dtype).tobytes())
            if not file.tell():
                raise KformerError("There is no text to make batches from; give at least one pair.")
            file.flush()
            self._ids = np.asarray(np.memmap(file, dtype, mode="r"))
        self.lengths = np.concatenate(lengths).reshape(-1, 2)  # [pairs, source and target]
        self._starts = np.concatenate([[0], np.cumsum(self.lengths.sum(axis=1), dtype=np.int64)])

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        both = self._ids[self._starts[index] : self._starts[index + 1]]
        return both[: self.lengths[index, 0]], both[self.lengths[index, 0] :]


class Scanned(NamedTuple):
    file: IO[bytes]  # the pairs that training keeps, one on each line
    checksums: np.ndarray  # of each pair's source
    bytes_a_side: int
    fingerprint: str
    validation: list[Pair] | None
    languages: Languages

    def pairs(self, wanted: np.ndarray) -> Iterator[Pair]:
        self.file.seek(0)
        for line in itertools.compress(self.file, wanted):
            source, target = line[:-1].decode().split("\t")
            yield source, target

    def sample(self) -> list[Pair]:
        """Spread evenly over the corpus."""
        return list(
            self.pairs(np.arange(len(self.checksums)) % (len(self.checksums) // _SAMPLE + 1) == 0)
        )


class Data(NamedTuple):
    tokenizer: Tokenizer
    training: EncodedPairs
    validation: list[Pair]
    fingerprints: dict[str, str]  # by which a resumed run knows its own data
    languages: Languages

    @property
    def validation_tokens(self) -> int:
        return sum(
            len(self.tokenizer.encode(target, target=True)) + 1 for _, target in self.validation
        )


@contextlib.contextmanager
def scan(
    corpus: Corpus, valid: Corpus | None, config: DataConfig, steers_validation: bool = True
) -> Iterator[Scanned]:
    """Filter the pairs into a temporary file, so that an iterator needs to yield them only once."""
    report, digest = Report(), hashlib.sha256()
    with (
        explaining_write_errors(f"{tempfile.gettempdir()} (TMPDIR)"),
        tempfile.TemporaryFile() as file,
    ):

        def write(pair: Pair) -> int:
            file.write(line := _line(pair))
            digest.update(line)
            return _checksum(pair)

        with progress.bar("Reading") as bar:
            checksums = map(write, keep_pairs(corpus, config, report, bar))
            first = next(checksums)  # by now the corpus knows its languages
            validation = valid and _read_validation(
                valid.expecting_as(corpus) if steers_validation else valid
            )
            sources = np.fromiter(itertools.chain([first], checksums), np.uint32)
        for line in report.summary():
            say(line)
        languages = corpus.expected.filled_from(corpus.languages)
        yield Scanned(
            file, sources, file.tell() // 2, digest.hexdigest(), validation or None, languages
        )


def tokenise(
    scanned: Scanned,
    settings: Settings,
    given: Tokenizer | None,
    extend: bool = False,
    may_overlap: bool = False,
) -> Data:
    """Hold out validation pairs and learn a vocabulary, each unless it is given, and encode the training pairs.

    With `extend`, the given vocabulary gains the characters that it lacks, if the run can learn them. Only a run of an
    earlier release `may_overlap` with its validation corpus.
    """
    trained, validation = np.ones(len(scanned.checksums), bool), scanned.validation
    if validation is None:
        trained, held_out = _hold_out(scanned.checksums, settings.data)
        validation = list(scanned.pairs(held_out))
    elif not may_overlap:
        trained = _unseen_in(validation, scanned.checksums)
    if given:
        tokenizer = (
            with_missing_tokens(given, scanned.pairs(trained))
            if extend and not settings.training.freeze_embedding
            else given
        )
    else:
        with progress.bar("Learning the vocabulary"):
            sample_size = settings.data.vocabulary_sample
            tokenizer = Tokenizer.train(
                scanned.pairs(trained), settings.model.vocab_size, sample_size
            )
    with progress.bar("Tokenising") as bar:
        training = EncodedPairs(bar.track(scanned.pairs(trained), int(trained.sum())), tokenizer)
    say(
        f"{len(training):,} training pairs with {training.lengths[:, 1].sum():,} target tokens, "
        f"{len(validation):,} validation pairs, a vocabulary of {len(tokenizer):,}"
    )
    if given and extend:
        sample = range(0, len(training), len(training) // _FIT_SAMPLE + 1)
        warn_of_bad_fit(tokenizer, len(given), [training[i] for i in sample])
    if (longest := training.lengths.max() + 1) > (settings.model.position_limit or longest):
        raise KformerError(
            f"The longest pair needs more than the {settings.model.max_length} learned positions; raise "
            f"model.max_length to {longest}, or drop such pairs with a lower data.max_bytes."
        )
    valid_fingerprint = hashlib.sha256(b"".join(map(_line, validation))).hexdigest()
    fingerprints = {"training": scanned.fingerprint, "validation": valid_fingerprint}
    return Data(tokenizer, training, validation, fingerprints, scanned.languages)


def _read_validation(valid: Corpus) -> list[Pair]:
    pairs = list(valid)
    for note in valid.notes():
        say(f"validation: {note}")
    if not any(source and target for source, target in pairs):
        raise KformerError(
            "The validation corpus has no pair with text on both sides; check it, or leave it out."
        )
    return pairs


def _line(pair: Pair) -> bytes:
    return f"{pair[0]}\t{pair[1]}\n".encode()  # clean text holds neither tab nor newline


def _checksum(pair: Pair) -> int:
    return zlib.crc32(pair[0].encode())


def _unseen_in(validation: list[Pair], sources: np.ndarray) -> np.ndarray:
    """Which pairs to train on. One with a validation pair's source would reward learning by heart."""
    trained = ~np.isin(sources, list(map(_checksum, validation)))
    if not trained.any():
        raise KformerError(
            "Every training pair is also in the validation corpus; give other pairs, or leave it out."
        )
    if not trained.all():
        say(
            f"left out of training, as their sources are in the validation corpus: {(~trained).sum():,} pairs"
        )
    return trained


def _hold_out(sources: np.ndarray, config: DataConfig) -> tuple[np.ndarray, np.ndarray]:
    """Which pairs to train on, and which to validate on.

    Every repeat of a held-out source leaves training too, or validation would reward learning by heart.
    The choice ignores the run's seed, so that the scores of two runs on one corpus can be compared.
    """
    distinct, first = np.unique(sources, return_index=True)
    count = min(config.held_out, int(round(len(distinct) * config.held_out_share, 6)))
    if not count:
        warn(
            "too few different sentences to hold any out, so validation uses training pairs; give --valid"
        )
        return np.ones(len(sources), bool), np.isin(np.arange(len(sources)), first)
    chosen = np.random.default_rng(0).choice(len(distinct), count, replace=False)
    trained = ~np.isin(sources, distinct[chosen])
    repeats = len(sources) - count - trained.sum()
    others = f", and {repeats:,} more with the same sources left out of training" if repeats else ""
    say(f"no validation corpus given: {count:,} pairs held out{others}")
    return trained, np.isin(np.arange(len(sources)), first[chosen])
