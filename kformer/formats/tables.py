"""Reading the pairs in the rows of any table, which may have titles, a header and odd rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from kformer.formats.cells import NumberedRow, language_columns, values_by_column
from kformer.formats.columns import Columns
from kformer.formats.lines import take_sample
from kformer.formats.notes import Cleaner, Notes, NumberedPair, listed, quoted
from kformer.formats.sides import choose_columns
from kformer.formats.table_header import find_header, is_header
from kformer.support.languages import Languages, language_of, suits


class _Layout(NamedTuple):
    """What the first rows of a table show about all of them."""

    header: list[str]  # empty if there is none
    width: int  # in cells
    source: int  # the places of the two sides
    target: int
    language_places: list[int]  # of the columns that give each row's languages, if any


def read_table(
    rows: Iterator[NumberedRow], columns: Columns | None, notes: Notes, grid: bool = False
) -> Iterator[NumberedPair]:
    """Yield the pairs in the rows of a table.

    In a `grid`, such as a sheet, no stray separator can shift a cell, so no row is odd.
    """
    rows = filled_rows(rows, notes)
    first_rows = take_sample(rows)
    sample = cleaned_rows(first_rows, notes.clean)
    if not sample:
        return
    header, body = _take_header(sample, columns, notes)
    rows_above_body = len(sample) - len(body)
    line = sample[rows_above_body - 1][0] if header else body[0][0]
    if grid:
        width = max(_width(cells) for _, cells in sample)
    elif header:
        width = len(header)
    else:
        width = _usual_width(body)

    layout = _find_layout(header, body, width, columns, line, notes)
    yield from _pairs(chain(first_rows[rows_above_body:], rows), layout, grid, notes)


def _find_layout(
    header: list[str],
    body: list[NumberedRow],
    width: int,
    columns: Columns | None,
    line: int,
    notes: Notes,
) -> _Layout:
    """Decide which columns hold the two sides, and which give each row's languages."""
    values = values_by_column([cells for _, cells in body])
    language_places = [] if columns else language_columns(values)

    # A column of languages is no side, so it is shown to `choose_columns` as an empty one.
    names = header + [""] * (width - len(header))
    names = ["" if place in language_places else name for place, name in enumerate(names)]
    values = [[] if place in language_places else cells for place, cells in enumerate(values)]
    values += [[]] * width
    source, target = choose_columns(names, values, columns, line, notes)

    if language_places:
        numbers = " and ".join(str(place + 1) for place in language_places)
        notes.remark(f"each row's languages are in column {numbers}")
    if header:
        header = header + [""] * (width - len(header))
    return _Layout(header, width, source, target, language_places)


def _pairs(
    rows: Iterable[NumberedRow], layout: _Layout, grid: bool, notes: Notes
) -> Iterator[NumberedPair]:
    """Yield the pair in each row below the header, and count the rows that are skipped."""
    header, width, source, target, language_places = layout
    clean = notes.clean
    needed = max(source, target, *language_places) + 1
    for number, cells in rows:
        if grid:
            cells += [""] * (needed - len(cells))
        is_too_wide = not grid and len(cells) > width and any(map(clean, cells[width:]))
        if len(cells) < needed or is_too_wide:
            notes.count(f"skipped, odd row (not {width} cells)", number)
        elif (
            header
            and clean(cells[source]) == header[source]
            and clean(cells[target]) == header[target]
        ):
            notes.count("skipped, repeated header", number)
        elif language_places and not _is_wanted(cells, language_places, number, notes):
            notes.count("skipped, row in other languages", number)
        else:
            if len(cells) < width and not grid:
                notes.count(f"kept, though it has fewer than {width} cells", number)
            yield number, cells[source], cells[target]


def _is_wanted(cells: list[str], language_places: list[int], number: int, notes: Notes) -> bool:
    """Return whether a row that names its own languages has the expected ones, and note them."""
    languages = Languages(*(language_of(cells[place]) for place in language_places))
    if not languages.target:  # one column, which could be for either side
        return any(suits(languages.source, wanted) for wanted in notes.expected)
    if not languages.suit(notes.expected):
        return False
    if not languages.suit(notes.languages):
        problem = f"is {languages}, and those above are {notes.languages}"
        advice = "choose with --languages, or read all rows with --columns"
        raise notes.error(number, f"{problem}; {advice}")
    notes.languages = notes.languages.filled_from(languages)
    return True


def _take_header(
    sample: list[NumberedRow], columns: Columns | None, notes: Notes
) -> tuple[list[str], list[NumberedRow]]:
    """Return the header's cells, or none if there is no header, and the rows below it."""
    place = find_header(sample, columns)
    if place is None:
        _remark_on_no_header(sample, notes)
        return [], sample
    for number, _ in sample[:place]:
        notes.count("skipped, title above the header", number)
    number, header = sample[place]
    body = sample[place + 1 :]
    notes.remark(f"skipped the header in {notes.unit} {number}")

    # An unnamed last column is real if most rows fill it. If not, it is padding, and any text in
    # it is a stray.
    width = _width(header)
    if not header[-1]:
        width = max(width, _usual_width(body))
    padded = header + [""] * width
    return padded[:width], body


def _remark_on_no_header(sample: list[NumberedRow], notes: Notes) -> None:
    """Show the user the first pair, since it may be a header in words that kformer lacks."""
    wide_rows = ((number, cells) for number, cells in sample if _width(cells) > 1)
    number, cells = next(wide_rows, sample[0])
    shown = listed([quoted(cell) for cell in cells[:4]])
    notes.remark(f"found no header, so {notes.unit} {number} is a pair: {shown}")
    for number, cells in sample[1:20]:
        if _width(cells) == 2 and is_header(cells):
            notes.count("kept, though it looks like a header, since pairs stand above it", number)


def cleaned_rows(sample: Iterable[NumberedRow], clean: Cleaner) -> list[NumberedRow]:
    """Return the rows that hold text, with their cells cleaned."""
    rows = []
    for number, written in sample:
        cells = [clean(cell) if cell else "" for cell in written]
        if any(cells):
            rows.append((number, cells))
    return rows


def filled_rows(rows: Iterable[NumberedRow], notes: Notes) -> Iterator[NumberedRow]:
    """Yield the rows that hold text, as they were written, and count the others."""
    for number, cells in rows:
        if any(map(notes.clean, filter(None, cells))):
            yield number, cells
        else:
            notes.count("skipped, empty row", number)


def _usual_width(rows: Sequence[NumberedRow]) -> int:
    """Return the commonest number of cells, less the last columns that no such row fills.

    In a tie, the smaller number wins.
    """
    counts = Counter(len(cells) for _, cells in rows)
    if counts[1] <= len(rows) * 2 / 3:  # titles and rows that lack a translation have no vote
        del counts[1]
    usual = min(counts, key=lambda width: (-counts[width], width), default=0)
    return max((_width(cells) for _, cells in rows if len(cells) == usual), default=0)


def _width(cells: list[str]) -> int:
    """Return the number of cells up to the last that holds text."""
    return max(number for number, cell in enumerate(cells, 1) if cell)
