"""One byte-pair vocabulary for both languages (section 5.1), through SentencePiece."""

import functools
import io
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece

from kformer.config import END, PAD, START, UNKNOWN, DataConfig
from kformer.support.files import StrPath
from kformer.support.messages import KformerError, warn
from kformer.text.cleaning import as_pair, clean

SPACE = "▁"
"""How SentencePiece writes a space."""

_RESERVED = 4 + 256  # the special ids, and a token for each byte
_SMALLEST = _RESERVED + 2  # with the space and one character
_LONGEST_SAMPLE = 1000  # characters; SentencePiece skips lines over 4,192 bytes


class Tokenizer:
    """Turns text into ids and back, with nothing lost: what it lacks is spelled in bytes.

    The one exception is `▁` (U+2581), SentencePiece's own sign for a space, which comes back as a
    space. `proto` is the content of a `tokenizer.model` file.
    """

    prefix: tuple[int, ...] = ()
    """Ids that go before every source. An imported model may choose its target language by them."""

    start: tuple[int, ...] = (START,)
    """The decoder's first ids. A multilingual model may choose its target language by them."""

    unscored_ids: tuple[int, ...] = ()
    """Ids that a search leaves out of the softmax."""

    def __init__(self, proto: bytes) -> None:
        self.proto = proto
        self._processor = sentencepiece.SentencePieceProcessor()
        try:
            self._processor.LoadFromSerializedProto(proto)
        except RuntimeError:
            raise KformerError(
                "These bytes are not a SentencePiece model; give a whole tokenizer.model."
            ) from None

    @classmethod
    def train(
        cls,
        pairs: Iterable[Sequence[str]],
        vocab_size: int = 8000,
        sample: int = DataConfig().vocabulary_sample,
        *,
        characters: bool = False,
    ) -> "Tokenizer":
        """Learn at most `vocab_size` tokens from at most `sample` pairs.

        A small corpus yields fewer tokens. With `characters`, each token is a single character.
        """
        if vocab_size < _SMALLEST:
            raise KformerError(
                f"A vocab_size of {vocab_size} is too small, as the bytes and special ids alone "
                f"take {_RESERVED} and each character one more; raise it to 400 or more."
            )
        checked_pairs = (as_pair(number, item) for number, item in enumerate(pairs, 1))
        sampled = _sample(checked_pairs, sample)
        cleaned = (clean(text) for pair in sampled for text in pair)
        texts = [text[:_LONGEST_SAMPLE] for text in cleaned if text]
        if not texts:
            raise KformerError(
                "There is no text to learn a vocabulary from; give at least one pair."
            )
        proto = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(_without_rarest_characters(texts, vocab_size)),
            model_writer=proto,
            model_type="char" if characters else "bpe",
            vocab_size=vocab_size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            # The default, NFKC, rewrites `，` to `,` and `m²` to `m2`.
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            minloglevel=2,
        )
        return cls(proto.getvalue())

    @staticmethod
    def load(path: StrPath) -> "Tokenizer":
        """Open a file that `save` wrote, or the `tokenizer.model` of a model folder."""
        from kformer.text.tokenizer_file import read_tokenizer  # it knows the subclasses too

        return read_tokenizer(Path(path))

    def save(self, path: StrPath) -> None:
        """Write the tokenizer to one file. It replaces only a tokenizer that no model is beside."""
        from kformer.text.tokenizer_file import write_tokenizer

        write_tokenizer(self, Path(path))

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    def encode(self, text: str, *, target: bool = False) -> list[int]:
        """Return the ids of `text`, without `prefix`, START or END.

        An imported model may split a `target` differently.
        """
        return self._processor.encode(text)

    def encode_all(self, texts: list[str], *, target: bool = False) -> list[list[int]]:
        """Return the ids of each of many texts, using all cores."""
        return self._processor.encode(texts)

    def measure(self, text: str) -> tuple[list[int], list[int]]:
        """Return the ids of a source, and how many characters each stands for, spaces apart."""
        ids = self.encode(text)
        return ids, [self.widths[i] for i in ids]

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of `ids`. Padding, START and END have none."""
        return self._processor.decode([int(i) for i in ids])

    @property
    def pieces(self) -> list[str]:
        """Every token, by id. SentencePiece calls them pieces."""
        return self._processor.id_to_piece(list(range(len(self))))

    @functools.cached_property
    def texts(self) -> list[bytes]:
        """What every id adds to a text, in UTF-8."""
        texts = [
            b"" if i <= END else piece.replace(SPACE, " ").encode()
            for i, piece in enumerate(self.pieces)
        ]
        for byte, i in enumerate(self.byte_ids):
            texts[i] = bytes([byte])
        return texts

    @functools.cached_property
    def widths(self) -> list[int]:
        """How many characters other than spaces begin in every id's text."""
        return [_width(text) for text in self.texts]

    @functools.cached_property
    def has_only_characters(self) -> bool:
        """Whether no token is longer than a character."""
        reserved = {PAD, UNKNOWN, START, END, *self.byte_ids}
        return all(len(piece) == 1 for i, piece in enumerate(self.pieces) if i not in reserved)

    @property
    def space_id(self) -> int:
        """The id of a bare space."""
        return self._processor.piece_to_id(SPACE)

    @property
    def byte_ids(self) -> list[int]:
        """The id of each of the 256 bytes."""
        return [self._processor.piece_to_id(f"<0x{byte:02X}>") for byte in range(256)]

    @property
    def unprintable_ids(self) -> list[int]:
        """The ids that clean text never holds: special ones but END, and ASCII's control bytes.

        The byte of a space is among them too.
        """
        byte_ids = self.byte_ids
        controls_and_space = byte_ids[:0x21]
        delete = byte_ids[0x7F:0x80]
        return [PAD, UNKNOWN, START, *controls_and_space, *delete]


def pad(sequences: Sequence[Any], batch: int, width: int) -> np.ndarray:
    """Return sequences of ids as one `[batch, width]` array, each followed by END and padding."""
    padded = np.full((batch, width), PAD, np.int32)
    for slots, ids in zip(padded, sequences, strict=False):
        slots[: len(ids)] = ids
        slots[len(ids)] = END
    return padded


def _width(text: bytes) -> int:
    """Return how many characters other than spaces begin in some UTF-8.

    A byte from 0x80 to 0xBF only continues a character.
    """
    return sum(byte != 0x20 and not 0x80 <= byte < 0xC0 for byte in text)


def _sample(pairs: Iterable[tuple[str, str]], size: int) -> list[tuple[str, str]]:
    """Return a reservoir sample of the pairs: uniform, made in one pass, and the same each time."""
    generator = random.Random(0)
    kept: list[tuple[str, str]] = []
    for seen, pair in enumerate(pairs, 1):
        if seen <= size:
            kept.append(pair)
            continue
        slot = int(generator.random() * seen)
        if slot < size:
            kept[slot] = pair
    return kept


def _without_rarest_characters(texts: list[str], vocab_size: int) -> list[str]:
    """Return the texts without their rarest characters, if the vocabulary has no room for all.

    SentencePiece fails when characters outnumber tokens. The rarest are left to bytes, and some
    room is left for merges.
    """
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(text)
    del counts[" "]
    room = max(1, (vocab_size - _RESERVED - 1) * 3 // 4)
    if len(counts) <= room:
        return texts
    warn(
        f"the corpus has {len(counts):,} different characters and a vocab_size of {vocab_size:,} "
        f"has room for {room:,}, so the rarest are spelled in bytes; "
        "raise vocab_size to give each its own token"
    )
    rare = {ord(character): " " for character, _ in counts.most_common()[room:]}
    return [" ".join(text.translate(rare).split()) for text in texts]
