"""Making a corpus ready for a run: `scan` reads and filters it, and `tokenise` encodes it."""

import contextlib
import hashlib
import itertools
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO, NamedTuple

import numpy as np

from kformer.config import DataConfig, ModelConfig, Settings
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
    """The ids of every pair. Indexing gives a pair's source and target, without END.

    They are memory-mapped from a nameless temporary file, so that memory does not limit a corpus.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]], tokenizer: Tokenizer) -> None:
        dtype = np.min_scalar_type(len(tokenizer))
        remaining = iter(pairs)
        lengths = []
        with tempfile.TemporaryFile() as file:
            while chunk := list(itertools.islice(remaining, _CHUNK)):
                sequences = _encode(chunk, tokenizer)
                lengths.append(np.fromiter(map(len, sequences), np.int32))
                ids = np.fromiter(itertools.chain.from_iterable(sequences), dtype)
                file.write(ids.tobytes())
            if not file.tell():
                raise KformerError("There is no text to make batches from; give at least one pair.")
            file.flush()
            self._ids = np.asarray(np.memmap(file, dtype, mode="r"))
        self.lengths = np.concatenate(lengths).reshape(-1, 2)  # [pairs, source and target]
        ends = np.cumsum(self.lengths.sum(axis=1), dtype=np.int64)
        self._starts = np.concatenate([[0], ends])

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        ids = self._ids[self._starts[index] : self._starts[index + 1]]
        source_length = self.lengths[index, 0]
        return ids[:source_length], ids[source_length:]


def _encode(pairs: list[tuple[str, str]], tokenizer: Tokenizer) -> list[list[int]]:
    """Return the ids of each pair's source and then its target, after the tokens that open them."""
    sources = tokenizer.encode_all([pair[0] for pair in pairs])
    targets = tokenizer.encode_all([pair[1] for pair in pairs], target=True)
    target_prefix = tokenizer.start[1:]  # batches add START itself
    sequences = []
    for source, target in zip(sources, targets, strict=True):
        sequences.append([*tokenizer.prefix, *source])
        sequences.append([*target_prefix, *target])
    return sequences


class Scanned(NamedTuple):
    """A corpus that has been read once and filtered, and can now be read as often as needed."""

    file: IO[bytes]  # the pairs that training keeps, one on each line
    checksums: np.ndarray  # of each pair's source
    bytes_a_side: int  # half of the file's size
    fingerprint: str  # of the whole file
    validation: list[Pair] | None  # if the user gave a corpus for that
    languages: Languages

    def pairs(self, wanted: np.ndarray) -> Iterator[Pair]:
        """Yield the pairs at which the mask `wanted` is true."""
        self.file.seek(0)
        for line in itertools.compress(self.file, wanted):
            source, target = line[:-1].decode().split("\t")
            yield source, target

    def sample(self) -> list[Pair]:
        """Return a few thousand pairs at most, spread evenly over the corpus."""
        count = len(self.checksums)
        stride = count // _SAMPLE + 1
        return list(self.pairs(np.arange(count) % stride == 0))


class Split(NamedTuple):
    """Which of a scanned corpus's pairs a run trains on, and the pairs that it validates on."""

    is_trained: np.ndarray
    validation: list[Pair]


class Data(NamedTuple):
    """What a run trains and validates on."""

    tokenizer: Tokenizer
    training: EncodedPairs  # the real pairs
    made: dict[str, EncodedPairs]  # those that a model has made, by what they are for
    validation: list[Pair]
    fingerprints: dict[str, str]  # by which a resumed run knows its own data
    languages: Languages

    @property
    def validation_tokens(self) -> int:
        """The number of tokens in the validation targets, with each one's END."""
        encoded = (self.tokenizer.encode(target, target=True) for _, target in self.validation)
        return sum(len(ids) + 1 for ids in encoded)


@contextlib.contextmanager
def scan(
    corpus: Corpus, valid: Corpus | None, config: DataConfig, steers_validation: bool = True
) -> Iterator[Scanned]:
    """Filter the pairs into a temporary file, so that an iterator needs to yield them only once.

    With `steers_validation`, `valid` is read in the languages that `corpus` turns out to have.
    """
    report = Report()
    digest = hashlib.sha256()
    with (
        explaining_write_errors(f"{tempfile.gettempdir()} (TMPDIR)"),
        tempfile.TemporaryFile() as file,
    ):

        def write(pair: Pair) -> int:
            """Add a pair to the file and to its fingerprint, and return its source's checksum."""
            line = _line(pair)
            file.write(line)
            digest.update(line)
            return _source_checksum(pair)

        with progress.bar("Reading") as bar:
            pairs = keep_pairs(corpus, config, report, bar)
            first_checksum = write(next(pairs))  # by now the corpus knows its languages
            if valid and steers_validation:
                valid = valid.expecting_as(corpus)
            validation = _read_validation(valid) if valid else None
            checksums = np.fromiter(itertools.chain([first_checksum], map(write, pairs)), np.uint32)
        for line in report.summary():
            say(line)
        yield Scanned(
            file=file,
            checksums=checksums,
            bytes_a_side=file.tell() // 2,
            fingerprint=digest.hexdigest(),
            validation=validation,
            languages=corpus.expected.filled_from(corpus.languages),
        )


def tokenise(
    scanned: Scanned,
    split: Split,
    made: Mapping[str, Callable[[], Iterator[Pair]]],
    settings: Settings,
    given: Tokenizer | None,
    extend: bool = False,
) -> Data:
    """Encode the training pairs, and return them with the vocabulary and the validation pairs.

    Each function in `made` reads some more pairs. Unless it is given, the vocabulary is learnt from
    them all. With `extend`, a given one gains the characters that it lacks, if the run can learn
    them.
    """
    is_trained, validation = split
    all_pairs = itertools.chain(scanned.pairs(is_trained), *(read() for read in made.values()))
    if not given:
        tokenizer = _learn_vocabulary(all_pairs, settings)
    elif extend and not settings.training.freeze_embedding:
        tokenizer = with_missing_tokens(given, all_pairs)
    else:
        tokenizer = given

    with progress.bar("Tokenising") as bar:
        pairs = bar.track(scanned.pairs(is_trained), int(is_trained.sum()))
        training = EncodedPairs(pairs, tokenizer)
        encoded = {name: EncodedPairs(read(), tokenizer) for name, read in made.items()}
    say(
        f"{len(training):,} training pairs with {training.lengths[:, 1].sum():,} target tokens, "
        f"{len(validation):,} validation pairs, a vocabulary of {len(tokenizer):,}"
    )
    if given and extend:
        stride = len(training) // _FIT_SAMPLE + 1
        sample = [training[index] for index in range(0, len(training), stride)]
        warn_of_bad_fit(tokenizer, len(given), sample)
    for each in (training, *encoded.values()):
        _check_positions(each, settings.model)

    validation_text = b"".join(map(_line, validation))
    fingerprints = {
        "training": scanned.fingerprint,
        "validation": hashlib.sha256(validation_text).hexdigest(),
    }
    return Data(tokenizer, training, encoded, validation, fingerprints, scanned.languages)


def _learn_vocabulary(pairs: Iterator[Pair], settings: Settings) -> Tokenizer:
    data = settings.data
    with progress.bar("Learning the vocabulary"):
        return Tokenizer.train(
            pairs,
            settings.model.vocab_size,
            data.vocabulary_sample,
            characters=data.vocabulary == "characters",
        )


def _check_positions(training: EncodedPairs, config: ModelConfig) -> None:
    """Refuse pairs that are longer than a model with learned positions can take."""
    longest = training.lengths.max() + 1  # with END
    if config.position_limit and longest > config.position_limit:
        raise KformerError(
            f"The longest pair needs more than the {config.max_length} learned positions; raise "
            f"model.max_length to {longest}, or drop such pairs with a lower data.max_bytes."
        )


def _read_validation(valid: Corpus) -> list[Pair]:
    """Return all pairs of the validation corpus, of which at least one must have both sides."""
    pairs = list(valid)
    for note in valid.notes():
        say(f"validation: {note}")
    if not any(source and target for source, target in pairs):
        raise KformerError(
            "The validation corpus has no pair with text on both sides; check it, or leave it out."
        )
    return pairs


def _line(pair: Pair) -> bytes:
    """Return a pair as a line of the temporary file. Clean text holds neither tab nor newline."""
    return f"{pair[0]}\t{pair[1]}\n".encode()


def _source_checksum(pair: Pair) -> int:
    return zlib.crc32(pair[0].encode())


def split_pairs(scanned: Scanned, config: DataConfig, may_overlap: bool = False) -> Split:
    """Hold out pairs for validation, unless they are given.

    Only a run of an earlier release `may_overlap` with its validation corpus.
    """
    if scanned.validation is None:
        is_trained, is_held_out = _hold_out(scanned.checksums, config)
        return Split(is_trained, list(scanned.pairs(is_held_out)))
    if may_overlap:
        return Split(np.ones(len(scanned.checksums), bool), scanned.validation)
    return Split(_unseen_in(scanned.validation, scanned.checksums), scanned.validation)


def _unseen_in(validation: list[Pair], checksums: np.ndarray) -> np.ndarray:
    """Return a mask of the pairs whose sources are not in the validation corpus.

    Training on the others would reward learning by heart.
    """
    is_seen = np.isin(checksums, [_source_checksum(pair) for pair in validation])
    if is_seen.all():
        raise KformerError(
            "Every training pair is also in the validation corpus; give other pairs, or leave it "
            "out."
        )
    if is_seen.any():
        say(
            "left out of training, as their sources are in the validation corpus: "
            f"{is_seen.sum():,} pairs"
        )
    return ~is_seen


def _hold_out(checksums: np.ndarray, config: DataConfig) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask of the pairs to train on, and one of the pairs to validate on.

    Every repeat of a held-out source leaves training too, or validation would reward learning by
    heart. The choice ignores the run's seed, so that two runs on one corpus can be compared.
    """
    indices = np.arange(len(checksums))
    distinct, first_indices = np.unique(checksums, return_index=True)
    by_share = int(round(len(distinct) * config.held_out_share, 6))
    count = min(config.held_out, by_share)
    if not count:
        warn(
            "too few different sentences to hold any out, so validation uses training pairs; "
            "give --valid"
        )
        return np.ones(len(checksums), bool), np.isin(indices, first_indices)

    chosen = np.random.default_rng(0).choice(len(distinct), count, replace=False)
    is_trained = ~np.isin(checksums, distinct[chosen])
    is_held_out = np.isin(indices, first_indices[chosen])
    line = f"no validation corpus given: {count:,} pairs held out"
    repeats = len(checksums) - count - is_trained.sum()
    if repeats:
        line += f", and {repeats:,} more with the same sources left out of training"
    say(line)
    return is_trained, is_held_out
