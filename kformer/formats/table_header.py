"""Which row of a table is its header, if it has one."""

import re
from collections.abc import Sequence

from kformer.formats.cells import (
    ID,
    NUMBER,
    NumberedRow,
    is_serial,
    language_columns,
    values_by_column,
)
from kformer.formats.columns import MAX_COLUMNS, ROLES, Columns, is_common_word, label_of, matches

_MAX_TITLES = 20  # rows above the header
_VARIANT = re.compile(r"^\w{2,3}[-_]|\)$")  # pt-BR, English (UK)


def find_header(sample: Sequence[NumberedRow], columns: Columns | None) -> int | None:
    """Return the place of the header in `sample`, which has no empty rows.

    Only titles may stand above it. Rows as wide as the header are pairs and not titles, unless an
    empty row sets them apart from it, as it may with `Date:, 1 May`.
    """
    numbers = [number for number, _ in sample]
    rows = [cells[:MAX_COLUMNS] for _, cells in sample]
    widest = 0
    for place, cells in enumerate(rows[: _MAX_TITLES + 1]):
        width = sum(map(bool, cells))
        is_set_apart = place <= 5 and numbers[place] > numbers[place - 1] + 1
        is_candidate = width > 1 and (width > widest or is_set_apart)
        if is_candidate and _names_columns(cells, rows[place + 1 :], columns):
            return place
        widest = max(widest, width)
    return None


def _names_columns(cells: list[str], below: list[list[str]], columns: Columns | None) -> bool:
    """Return whether a row holds the names of the columns below it."""
    wanted_names = [wanted for wanted in columns or () if not wanted.isdigit()]
    if wanted_names:
        return all(matches(name, cells) for name in wanted_names) or is_header(cells, below)
    if below and len(language_columns(values_by_column([cells, *below]))) == 2:
        return False
    if not below or below[0] == cells:
        as_columns = [[cell] for cell in cells]
        return is_header(cells) and language_columns(as_columns) != [2, 3]  # `dog,Hund,EN,DE`
    for top, values in zip(cells, values_by_column(below), strict=False):
        if _heads_ids(top, values, width=len(cells)):
            return True
    # A label that the next row repeats is a value, as in `en, de, Hello, Hallo`.
    unrepeated = [
        cell for place, cell in enumerate(cells) if cell not in below[0][place : place + 1]
    ]
    return is_header(unrepeated, below)


def _heads_ids(top: str, values: list[str], width: int) -> bool:
    """Return whether the cell `top` is unlike the numbers or ids below it, and so is their name.

    Such names are `S/N`, `col_1`, and the blank that pandas writes above an index from 0.
    """
    if not values or NUMBER.fullmatch(top):
        return False
    if not top and values[0] != "0":
        return False
    unlike_top = NUMBER if ID.fullmatch(top) else ID
    if not unlike_top.fullmatch(values[0]):
        return False
    return is_serial(values) or (width > 2 and all(map(unlike_top.fullmatch, values)))


def is_header(cells: Sequence[str], below: Sequence[list[str]] = ()) -> bool:
    """Return whether two of the cells name different things.

    `English, German` is a header, and `English, Englisch` is a pair.
    """
    labels = {cell: label_of(cell) for cell in cells[:MAX_COLUMNS]}
    sure = {cell.casefold(): label.meaning for cell, label in labels.items() if label.sure}
    variants = [cell for cell in sure if _VARIANT.search(cell)]  # pt-BR beside pt-PT
    if len(set(sure.values())) > 1 or len(variants) > 1:
        return True

    languages = [cell for cell, label in labels.items() if label.is_language]
    if len({labels[cell].meaning for cell in languages}) < 2:
        return False
    first = labels[languages[0]]
    if first.sure and (first.meaning == "en" or len(languages[0]) > 3):
        return True  # `en, bzd` and `French, Fon`

    # Two rare codes are a header above sentences, and a pair at the top of a word list: `red, rot`.
    if any(cell.istitle() or is_common_word(cell) for cell in languages):
        return False
    cells_below = [cell for row in below for cell in row if cell]
    single_words = sum(cell.isalnum() and not cell.istitle() for cell in cells_below)
    return single_words < len(cells_below) / 2


def names_two_sides(source: str, target: str) -> bool:
    """Return whether the first lines of two aligned files are a header.

    `Source, Target` and `en, de` are, but `Reference, Quelle` is a pair.
    """
    meanings = (label_of(source).meaning, label_of(target).meaning)
    if any(meaning in ROLES for meaning in meanings):
        return meanings == ("source", "target")
    return is_header((source, target))
