"""Writing a SentencePiece model, in the fields of `sentencepiece_model.proto`.

The bytes are written out here because the library's own protobuf classes do not load under
Colab's older protobuf.
"""

import struct
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

# Each of these keys is a field's number, times 8, plus the type of its value.
_PIECE = b"\x0a"
_PIECE_TEXT = b"\x0a"
_PIECE_SCORE = b"\x15"
_PIECE_KIND = b"\x18"
_TRAINER = b"\x12"
_TRAINER_ALGORITHM = b"\x18"
_NORMALIZER = b"\x1a"
_NORMALIZER_CHARACTER_MAP = b"\x12"


class Algorithm(IntEnum):
    """How a model splits text into pieces."""

    UNIGRAM = 1
    BPE = 2


class Kind(IntEnum):
    """How SentencePiece treats a piece."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3  # never split off from text
    USER_DEFINED = 4  # never normalised


class Piece(NamedTuple):
    """An entry of the vocabulary. The higher its score, the more it is preferred."""

    text: str
    score: float
    kind: Kind


def model_proto(pieces: Iterable[Piece], algorithm: Algorithm, character_map: bytes) -> bytes:
    """Return a whole model. `character_map` is its compiled normalisation, and is empty for none.

    Spaces get the library's defaults: runs of them count as one, and a text starts with one.
    """
    trainer = _TRAINER_ALGORITHM + _varint(algorithm)
    normalizer = _field(_NORMALIZER_CHARACTER_MAP, character_map)
    return pieces_proto(pieces) + _field(_TRAINER, trainer) + _field(_NORMALIZER, normalizer)


def pieces_proto(pieces: Iterable[Piece]) -> bytes:
    """Return the entries of a model's `pieces`.

    Appended to a model's bytes, they add to its vocabulary.
    """
    return b"".join(map(_piece_field, pieces))


def _piece_field(piece: Piece) -> bytes:
    text = _field(_PIECE_TEXT, piece.text.encode())
    score = _PIECE_SCORE + struct.pack("<f", piece.score)
    kind = _PIECE_KIND + _varint(piece.kind)
    return _field(_PIECE, text + score + kind)


def _field(key: bytes, content: bytes) -> bytes:
    """Return a field of variable length: its key, its length and its content."""
    return key + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    """Return the number in groups of 7 bits, lowest first.

    The eighth bit says that another group follows.
    """
    groups = bytearray()
    while number >= 128:
        number, lowest = divmod(number, 128)
        groups.append(128 + lowest)
    groups.append(number)
    return bytes(groups)
