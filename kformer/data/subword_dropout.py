"""Subword sampling: show the model other ways of cutting the same text, which regularises a small corpus."""

import numpy as np

from kformer.text.tokenizer import Tokenizer


class SubwordDropout:
    """Undoes byte-pair merges at random, in the manner of BPE-dropout (Provilkov et al., 2020).

    SentencePiece's own sampler needs the text, and its random state cannot be saved for a resumed run.
    This one works on ids, and draws from the generator that it is given.
    """

    def __init__(self, tokenizer: Tokenizer, rate: float) -> None:
        self.rate = rate
        ids = {piece: i for i, piece in enumerate(tokenizer.pieces)}
        self._halves = np.zeros((len(ids), 2), np.int32)  # zeros for a piece that is no merge
        for piece, i in ids.items():
            for cut in range(1, len(piece)):
                if piece[:cut] in ids and piece[cut:] in ids:
                    self._halves[i] = ids[piece[:cut]], ids[piece[cut:]]

    def split(self, ids: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Split each merged piece in two with probability `rate`, and so on for the halves."""
        ids = ids.astype(np.int32)
        undecided = np.ones(len(ids), bool)
        while (chosen := undecided & (self._halves[ids, 0] > 0) & (generator.random(len(ids)) < self.rate)).any():
            halves = self._halves[ids[chosen]].ravel()
            ids, undecided = np.repeat(ids, 1 + chosen), np.repeat(chosen, 1 + chosen)
            ids[undecided] = halves
        return ids
