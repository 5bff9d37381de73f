"""Rows of cells to pairs, for TSV, CSV and xlsx alike: titles, the header, empty rows and odd rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from kformer.corpus.columns import Columns, describe_choice, find_columns, guess_columns, one_column
from kformer.corpus.labels import OTHER, is_header, matches, meaning
from kformer.corpus.report import Notes, NumberedPair, quoted
from kformer.text.cleaning import clean

Cells = tuple[int, list[str]]
"""The number of a row's first line, and its cells."""

SAMPLE = 200
"""How many rows from the top decide the layout of a file."""

_MAX_TITLES = 20


def read_table(
    rows: Iterator[Cells], name: str, columns: Columns | None, notes: Notes, *, grid: bool = False
) -> Iterator[NumberedPair]:
    """The pairs in `rows`. In a `grid`, such as a sheet, no stray separator can shift a cell."""
    rows = _filled(rows, notes)
    sample = list(islice(rows, SAMPLE))
    if not sample:
        return
    header, body = _take_header(sample, columns, notes)
    width = max(len(cells) for _, cells in sample) if grid else len(header) or _usual_width(body)
    names = header + [""] * (width - len(header))
    where = f"{name}, {notes.unit} {sample[-len(body) - 1][0] if header else body[0][0]}"
    source, target = _choose(names, [cells for _, cells in body], columns, where, notes)
    needed, announced = max(source, target) + 1, bool(header)
    for number, cells in chain(body, rows):
        if grid:
            cells += [""] * (width - len(cells))
        if len(cells) < needed or (not grid and any(cells[width:])):
            notes.count(f"skipped, odd row (not {width} cells)", number)
        elif header and (cells[source], cells[target]) == (names[source], names[target]):
            notes.count("skipped, repeated header", number)
        else:
            if len(cells) < width:
                notes.count(f"kept, though it has fewer than {width} cells", number)
            if not announced:  # it may be a header in words that `labels` does not know
                first = f"{quoted(cells[source])}, {quoted(cells[target])}"
                notes.remark(f"found no header, so {notes.unit} {number} is a pair: {first}")
                announced = True
            yield number, cells[source], cells[target]


def find_header(sample: Sequence[Cells], columns: Columns | None) -> int | None:
    """The place of the header in `sample`, which has no empty rows. Only titles may stand above it."""
    widest = 0
    for place, (number, cells) in enumerate(sample[: _MAX_TITLES + 1]):
        width = sum(map(bool, cells))
        below = [row for _, row in sample[place + 1 : place + 3]]
        # Rows as wide as the header are pairs, unless an empty row sets them apart, as in "Date:, 1 May".
        set_apart = place <= 5 and number > sample[place - 1][0] + 1
        if width > 1 and (width > widest or set_apart) and _names_columns(cells, below, columns):
            return place
        widest = max(widest, width)
    return None


def _names_columns(cells: list[str], below: list[list[str]], columns: Columns | None) -> bool:
    if columns and not all(map(str.isdigit, columns)):
        return all(wanted.isdigit() or matches(wanted, cells) for wanted in columns) or is_header(cells)
    if not below or below[0] == cells:
        return is_header(cells)
    stacked = list(zip(cells, below[0], strict=False))
    if all(cells) and len(cells) > 2 and any(meaning(top) == OTHER and under.isdigit() for top, under in stacked):
        return True  # "id" above a number
    # A label that the next row repeats is a value, as in "en, de, Hello, Hallo".
    return is_header(cell for i, cell in enumerate(cells) if below[0][i : i + 1] != [cell])


def _choose(
    names: list[str], sample: list[list[str]], columns: Columns | None, where: str, notes: Notes
) -> tuple[int, int]:
    if len(names) < 2:
        raise one_column(where)
    places = find_columns(columns, names, where) if columns else guess_columns(names, sample, where)
    used = [i for i, name in enumerate(names) if name or any(i < len(row) and row[i] for row in sample)]
    if any(names) or len(used) > 2:
        notes.remark(describe_choice(names, places, [i for i in used if i not in places]))
    return places


def _take_header(sample: list[Cells], columns: Columns | None, notes: Notes) -> tuple[list[str], list[Cells]]:
    """The header's cells, if there is one, and the rows below it."""
    place = find_header(sample, columns)
    if place is None:
        for number, cells in sample[1:_MAX_TITLES]:
            if len(cells) == 2 and is_header(cells):
                notes.count("kept, though it looks like a header, since pairs stand above it", number)
        return [], sample
    for number, _ in sample[:place]:
        notes.count("skipped, title above the header", number)
    number, header = sample[place]
    notes.remark(f"skipped the header in {notes.unit} {number}")
    # An unnamed last column is real if most rows fill it. If not, it is padding, and text in it a stray.
    body = sample[place + 1 :]
    width = max(_width(header), _usual_width(body) if not header[-1] else 0)
    return (header + [""] * width)[:width], body


def _filled(rows: Iterator[Cells], notes: Notes) -> Iterator[Cells]:
    """The rows that hold text, cleaned. Empty rows at the end are not worth a note."""
    first_empty = empty = 0
    for number, raw in rows:
        cells = list(map(clean, raw))
        if not any(cells):
            first_empty, empty = first_empty if empty else number, empty + 1
            continue
        if empty:
            for line in range(first_empty, first_empty + empty):
                notes.count("skipped, empty row", line)
            empty = 0
        yield number, cells


def _usual_width(rows: Sequence[Cells]) -> int:
    """The commonest number of cells, the smaller in a tie, less the last columns that no such row fills."""
    counts = Counter(len(cells) for _, cells in rows)
    if counts[1] <= len(rows) * 2 / 3:  # titles and rows that lack a translation have no vote
        del counts[1]
    usual = min(counts, key=lambda width: (-counts[width], width), default=0)
    return max((_width(cells) for _, cells in rows if len(cells) == usual), default=0)


def _width(cells: list[str]) -> int:
    return max(i + 1 for i, cell in enumerate(cells) if cell)
