"""One byte-pair vocabulary for both languages (section 5.1), through SentencePiece."""

import functools
import io
import itertools
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sentencepiece

from kformer.config import END, PAD, START, UNKNOWN, DataConfig
from kformer.support.messages import KformerError, warn
from kformer.text.cleaning import as_pair, clean

SPACE = "▁"
"""How SentencePiece writes a space."""

_RESERVED = 4 + 256  # the special ids, and a token for each byte
_SMALLEST = _RESERVED + 2  # with the space and one character
_LONGEST_SAMPLE = 1000  # characters; SentencePiece skips lines over 4,192 bytes


class Tokenizer:
    """Text to ids and back, with nothing lost: what the vocabulary lacks is spelled in bytes.

    The one exception is `▁` (U+2581), SentencePiece's own sign for a space, which comes back as a space.
    """

    prefix: tuple[int, ...] = ()
    """Ids that go before every source. An imported model may need them to choose its target language."""

    start: tuple[int, ...] = (START,)
    """The ids that the decoder starts from. A multilingual model may need them to choose its target language."""

    unscored_ids: tuple[int, ...] = ()
    """Ids that a search leaves out of the softmax."""

    def __init__(self, proto: bytes) -> None:
        """`proto` is the content of a `tokenizer.model` file."""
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
    ) -> "Tokenizer":
        """Learn at most `vocab_size` tokens from at most `sample` pairs. A small corpus yields fewer tokens."""
        if vocab_size < _SMALLEST:
            raise KformerError(
                f"A vocab_size of {vocab_size} is too small, as the bytes and special ids alone take {_RESERVED} "
                "and each character one more; raise it to 400 or more."
            )
        sampled = _sample(itertools.starmap(as_pair, enumerate(pairs, 1)), sample)
        texts = [text[:_LONGEST_SAMPLE] for pair in sampled for text in map(clean, pair) if text]
        if not texts:
            raise KformerError(
                "There is no text to learn a vocabulary from; give at least one pair."
            )
        proto = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(_without_rarest_characters(texts, vocab_size)),
            model_writer=proto,
            model_type="bpe",
            vocab_size=vocab_size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            normalization_rule_name="identity",  # the default, NFKC, rewrites `，` to `,` and `m²` to `m2`
            remove_extra_whitespaces=False,
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            minloglevel=2,
        )
        return cls(proto.getvalue())

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    def encode(self, text: str, *, target: bool = False) -> list[int]:
        """The ids of `text`, without `prefix`, START or END. An imported model may split a `target` differently."""
        return self._processor.encode(text)

    def encode_all(self, texts: list[str], *, target: bool = False) -> list[list[int]]:
        """`encode` for many texts, on all cores."""
        return self._processor.encode(texts)

    def measure(self, text: str) -> tuple[list[int], list[int]]:
        """The ids of a source, and how many of its characters each stands for, spaces apart."""
        ids = self.encode(text)
        return ids, [self.widths[i] for i in ids]

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`. Padding, START and END have none."""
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
        """The characters other than spaces that begin in every id's text."""
        return [
            sum(byte != 0x20 and not 0x80 <= byte < 0xC0 for byte in text) for text in self.texts
        ]

    @property
    def space_id(self) -> int:
        return self._processor.piece_to_id(SPACE)

    @property
    def byte_ids(self) -> list[int]:
        """The id of each of the 256 bytes."""
        return [self._processor.piece_to_id(f"<0x{byte:02X}>") for byte in range(256)]

    @property
    def unprintable_ids(self) -> list[int]:
        """What clean text never holds: the special ids but END, and the bytes of ASCII's controls and space."""
        return [PAD, UNKNOWN, START, *self.byte_ids[:0x21], *self.byte_ids[0x7F:0x80]]


def pad(sequences: Sequence[Any], rows: int, width: int) -> np.ndarray:
    """Each sequence of ids and its END in a row of `[rows, width]`."""
    table = np.full((rows, width), PAD, np.int32)
    for row, ids in zip(table, sequences, strict=False):
        row[: len(ids)] = ids
        row[len(ids)] = END
    return table


def _sample(pairs: Iterable[tuple[str, str]], size: int) -> list[tuple[str, str]]:
    """A reservoir sample: uniform, in one pass, and the same each time."""
    generator = random.Random(0)
    kept: list[tuple[str, str]] = []
    for seen, pair in enumerate(pairs, 1):
        if seen <= size:
            kept.append(pair)
        elif (slot := int(generator.random() * seen)) < size:
            kept[slot] = pair
    return kept


def _without_rarest_characters(texts: list[str], vocab_size: int) -> list[str]:
    """SentencePiece fails when characters outnumber tokens. Leave the rarest to bytes, and some room for merges."""
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(text)
    del counts[" "]
    room = max(1, (vocab_size - _RESERVED - 1) * 3 // 4)
    if len(counts) <= room:
        return texts
    warn(
        f"the corpus has {len(counts):,} different characters and a vocab_size of {vocab_size:,} has room for "
        f"{room:,}, so the rarest are spelled in bytes; raise vocab_size to give each its own token"
    )
    rare = {ord(character): " " for character, _ in counts.most_common()[room:]}
    return [" ".join(text.translate(rare).split()) for text in texts]
