"""Rows of text as people send them, as the sequences of ids that a model can take."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kformer.config import END, MAX_PIECES, PAD, DecodingConfig
from kformer.messages import KformerError
from kformer.text import sentences
from kformer.text.cleaning import clean
from kformer.text.tokenizer import Tokenizer

_UNKNOWN_LENGTH = 256  # for a model whose folder does not say what it was trained on


class Row(NamedTuple):
    parts: list[list[int]]  # none for a blank
    truncated: bool


class RowReader:
    def __init__(self, tokenizer: Tokenizer, config: DecodingConfig, position_limit: int | None = None) -> None:
        self._tokenizer, self._split = tokenizer, config.split_sentences
        self.most_pieces = min(MAX_PIECES, position_limit - 1 - len(tokenizer.prefix)) if position_limit else MAX_PIECES
        self._most_ids = position_limit - 1 if position_limit else 2 * MAX_PIECES  # that a search can give
        longest = min(config.max_source_length or _UNKNOWN_LENGTH, self.most_pieces)
        self.cutter = sentences.Cutter.of(tokenizer.pieces, longest)

    def source(self, text: str) -> Row:
        """Its sentences, with each long one in several parts."""
        parts = [part for one in self._sentences(text) for part in self.cutter.cut(self._tokenizer.encode(one))]
        return self._with_prefix(Row(parts, len(text) > sentences.MAX_ROW))

    def pair(self, source: str, target: str | Sequence[int]) -> tuple[Row, Row]:
        """Two rows of as many parts: sentence for sentence where their numbers agree, and else each side whole."""
        if not isinstance(target, str):
            return self._with_ids(self.source(source), target)
        sides = [self._sentences(text) for text in (source, target)]
        if len(sides[0]) != len(sides[1]):
            sides = [[clean(text[: sentences.MAX_ROW])] for text in (source, target)]
        return self._with_prefix(self._whole(source, sides[0])), self._whole(target, sides[1], target=True)

    def _with_prefix(self, source: Row) -> Row:
        return source._replace(parts=[[*self._tokenizer.prefix, *part] for part in source.parts])

    def _sentences(self, text: str) -> list[str]:
        if self._split:
            return sentences.split(text[: sentences.MAX_ROW])
        return [whole] if (whole := clean(text[: sentences.MAX_ROW])) else []

    def _whole(self, text: str, parts: list[str], target: bool = False) -> Row:
        encoded = [self._tokenizer.encode(part, target=target) for part in parts]
        truncated = len(text) > sentences.MAX_ROW or any(len(ids) > self.most_pieces for ids in encoded)
        return Row([ids[: self.most_pieces] for ids in encoded], truncated)

    def _with_ids(self, source: Row, ids: Any) -> tuple[Row, Row]:
        ids = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, bytes) else [None]
        if not all(isinstance(i, int | np.integer) and PAD < i < len(self._tokenizer) for i in ids):
            raise KformerError("A target is neither text nor ids of this vocabulary; pass a string, or a result's ids.")
        ends = [-1, *(place for place, i in enumerate(ids) if i == END)]
        parts = [ids[a + 1 : b] for a, b in itertools.pairwise(ends)]
        if (
            len(parts) != len(source.parts)
            or ends[-1] != len(ids) - 1
            or max(map(len, parts), default=0) > self._most_ids
        ):
            raise KformerError(
                f"The ids of a target must be {len(source.parts)} sentence(s), as its source has, each closed by id "
                f"{END}; pass a result's ids, or a string."
            )
        return source, Row(parts, False)


def as_list(texts: Iterable[Any], of_strings: bool = True) -> list[Any]:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise KformerError(f"Expected a list of strings, not {type(texts).__name__}; pass the sentences as a list.")
    texts = list(texts)
    for number, text in enumerate(texts, 1):
        if of_strings and not isinstance(text, str):
            raise KformerError(f"Sentence {number} is of type {type(text).__name__}; pass strings only.")
    return texts
