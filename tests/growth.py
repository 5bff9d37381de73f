"""Inputs that make a careless parser slow, and a check that its cost keeps in proportion."""

import random
import string
import time
from collections.abc import Callable, Sequence
from typing import Any

SPECIAL_CHARACTERS = (*string.punctuation, *" \t\r\n\xa0\0aA1é好。“…\u0301\u200d")
"""Every sign of ASCII, the blanks, and one character of each class that rules tell apart."""

_GROWTH = 8  # of the input; a quadratic cost then grows 64 times
_ALLOWED_GROWTH = 24  # of the cost
_ATTEMPTS = 3


def motifs(count: int, pieces: Sequence[str] = SPECIAL_CHARACTERS, seed: int = 0) -> list[str]:
    """Return `count` texts of two to four random `pieces`, each to be repeated into a long run."""
    generator = random.Random(seed)
    return ["".join(generator.choices(pieces, k=generator.randint(2, 4))) for _ in range(count)]


def run_of(motif: str, before: str = "", after: str = "") -> Callable[[int], str]:
    """Return a `make_input` that repeats a motif to a given length, between two fixed texts."""
    return lambda size: before + motif * (size // len(motif)) + after


def grows_in_proportion(
    function: Callable[[Any], object],
    make_input: Callable[[int], Any],
    size: int = 16_000,
    negligible: float = 0.02,
) -> bool:
    """Return whether the CPU time of `function(make_input(n))` grows about as n does, up to `size`.

    A call that takes under `negligible` seconds at the full size passes at once, so most inputs
    cost one call. Any other is compared with an eighth of the size. Noise can only add time, so
    one good attempt is enough. An exception is passed on: catch a refusal inside `function`.
    """
    large = make_input(size)
    for _ in range(_ATTEMPTS):
        large_cost = _cpu_seconds(function, large)
        if large_cost < negligible:
            return True
        small = make_input(size // _GROWTH)
        if large_cost < _ALLOWED_GROWTH * _cpu_seconds(function, small):
            return True
    return False


def _cpu_seconds(function: Callable[[Any], object], argument: Any) -> float:
    began = time.process_time()
    function(argument)
    return time.process_time() - began
