"""A corpus tokenised once, and kept on disk so that its size is not limited by memory."""

import itertools
import tempfile
from collections.abc import Iterable

import numpy as np

from kformer.messages import KformerError
from kformer.text.tokenizer import Tokenizer

_CHUNK = 10_000  # pairs tokenised at a time


class EncodedPairs:
    """The ids of every pair, memory-mapped from a nameless temporary file, which even a killed run cannot leave."""

    def __init__(self, pairs: Iterable[tuple[str, str]], tokenizer: Tokenizer) -> None:
        dtype = np.min_scalar_type(len(tokenizer))
        texts = itertools.chain.from_iterable(pairs)
        lengths = []
        with tempfile.TemporaryFile() as file:
            while chunk := list(itertools.islice(texts, 2 * _CHUNK)):
                encoded = tokenizer.encode_all(chunk)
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
