"""What the cells of a column hold, if not sentences: numbers, ids or the names of languages."""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from statistics import median

from kformer.formats.columns import MAX_COLUMNS, language_in
from kformer.support.languages import language_of

NumberedRow = tuple[int, list[str]]
"""The number of a row's first line, and its cells."""

NUMBER = re.compile(r"\W?\d[\W\d]*")  # 17, -0.93, 2020-05-01
_ONE_ASCII_WORD = r"(?=[!-~]+\Z)"
ID = re.compile(rf"{_ONE_ASCII_WORD}.*(\d|_|\w\.\w).*")  # s17, menu_open, menu.open
_SERIAL = re.compile(r"[A-Za-z#_.-]*(\d{1,18})(?:\.0?)?")  # 17, 17., #17, s17
_NO_LETTERS = r"[\W\d_]*"
_URL = r"https?://\S+"
_NOT_A_SENTENCE = re.compile(f"{_NO_LETTERS}|{ID.pattern}|{_URL}")


def values_by_column(rows: Sequence[list[str]]) -> list[list[str]]:
    """Return, for each column, its cells that are not empty."""
    columns = zip_longest(*(row[:MAX_COLUMNS] for row in rows))
    return [list(filter(None, column)) for column in columns]


def has_sentences(values: list[str]) -> bool:
    """Return whether a column holds anything but numbers, ids and URLs."""
    return not all(map(_NOT_A_SENTENCE.fullmatch, values))


def is_serial(values: list[str]) -> bool:
    """Return whether a column holds serial numbers.

    It does if at least half of its values count by one, as in `7, 8, 9, 12` or `s01, s02, Total`,
    or if there are many and all rise slowly.
    """
    if values in (["0"], ["1"]):
        return True
    numbers = [int(found[1]) for found in map(_SERIAL.fullmatch, values) if found]
    steps = [after - before for before, after in pairwise(numbers)]
    if len(numbers) == len(values) > 5 and min(steps) > 0 and median(steps) <= 10:
        return True
    steps_of_one = max(steps.count(1), steps.count(-1))
    return 2 * steps_of_one >= max(1, len(values) - 1)


def language_columns(values: list[list[str]]) -> list[int]:
    """Return the places of the columns that give each row's languages.

    `dog,Hund,EN,DE` has two, and `dog,Hund,German` one. Two other columns must be left for text.
    """
    places = [place for place, cells in enumerate(values) if _are_languages(cells)]
    filled_columns = sum(map(bool, values))
    if len(places) > min(2, filled_columns - 2):
        return []
    return places


def _are_languages(cells: list[str]) -> bool:
    return bool(cells) and all(language_of(cell) and language_in(cell) for cell in set(cells))
