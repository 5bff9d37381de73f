"""Exact matches and the character error rate (CER), for outputs that have a right answer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from kformer.text.cleaning import clean

References = Sequence[Sequence[Any]]
"""Lists of references, with a string for each pair. After the first list, one may be `None`.

sacreBLEU takes that too, though its annotations allow only strings.
"""

_RESAMPLING_SEED = 12345


class Errors(NamedTuple):
    """How far each output is from its nearest reference."""

    edits: np.ndarray  # [pairs]: the characters to insert, delete or replace
    lengths: np.ndarray  # [pairs]: the characters of that reference

    @classmethod
    def of(cls, outputs: Sequence[str], references: References) -> "Errors":
        """Count the errors. Texts are compared as a model sees them, so `clean` comes first."""
        nearest = []
        for output, *answers in zip(outputs, *references, strict=True):
            given = [clean(answer) for answer in answers if answer is not None]
            nearest.append(_nearest(clean(output), given))
        edits, lengths = np.array(nearest).T
        return cls(edits, lengths)

    @property
    def exact(self) -> float:
        """The outputs that equal a reference, in per cent."""
        return float(100 * np.mean(self.edits == 0))

    @property
    def cer(self) -> float:
        """All edits over all characters of the references, in per cent. It can pass 100."""
        return float(100 * self.edits.sum() / max(self.lengths.sum(), 1))

    def select(self, pairs: np.ndarray) -> "Errors":
        """Return the errors of these pairs."""
        return Errors(self.edits[pairs], self.lengths[pairs])


def _nearest(output: str, references: list[str]) -> tuple[int, int]:
    """Return the fewest edits to any reference, and its length. Of equals, the longest counts."""
    counted = [(Levenshtein.distance(output, text), len(text)) for text in references]
    return min(counted, key=lambda count: (count[0], -count[1]))


def p_values(ours: Errors, other: Errors, resamples: int) -> tuple[float, float]:
    """Return the p-value of the difference in exact matches, and that of the difference in CER.

    This is the paired bootstrap: the share of resampled test sets whose difference lies as far
    from the whole set's as that does from zero.
    """

    def differences(pairs: np.ndarray) -> list[float]:
        first = ours.select(pairs)
        second = other.select(pairs)
        return [first.exact - second.exact, first.cer - second.cer]

    count = len(ours.edits)
    if count == 1:  # every resample would be the whole set
        return 1.0, 1.0
    generator = np.random.default_rng(_RESAMPLING_SEED)
    whole = np.array(differences(np.arange(count)))
    resampled = [differences(generator.integers(count, size=count)) for _ in range(resamples)]
    is_as_far = np.abs(np.array(resampled) - whole) >= np.abs(whole)  # [resamples, 2]
    exact, cer = (is_as_far.sum(axis=0) + 1) / (resamples + 1)
    return float(exact), float(cer)
