"""Tables to pairs: the separator and quotes of TSV and CSV, and the titles, header and odd rows of any table."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from kformer.formats.columns import (
    Columns,
    NumberedRow,
    choose_columns,
    find_header,
    is_header,
    language_columns,
    values_by_column,
)
from kformer.formats.lines import MAX_LINE, SAMPLE, take_sample
from kformer.formats.notes import Cleaner, Notes, NumberedPair, listed, quoted
from kformer.support.languages import Languages, language_of, suits
from kformer.support.messages import KformerError

_UNQUOTED = ("\t", "|||")  # never part of a sentence, so these files mostly have no quoting
_QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"')
_ESCAPED_CELL = re.compile(
    r'"[^"]*(?:""[^"]*)+"'
)  # only a CSV writer would produce "Say ""no"" now"


def read_table(
    rows: Iterator[NumberedRow], columns: Columns | None, notes: Notes, grid: bool = False
) -> Iterator[NumberedPair]:
    """The pairs in `rows`. In a `grid`, such as a sheet, no stray separator can shift a cell."""
    rows, clean = filled_rows(rows, notes), notes.clean
    first_rows = take_sample(rows)
    if not (sample := cleaned_rows(first_rows, clean)):
        return
    header, body = _take_header(sample, columns, notes)
    values = values_by_column([cells for _, cells in body])
    width = max(_width(cells) for _, cells in sample) if grid else len(header) or _usual_width(body)
    names = header + [""] * (width - len(header))
    line = sample[-len(body) - 1][0] if header else body[0][0]
    marks = [] if columns else language_columns(values)
    unmarked = [[] if i in marks else cells for i, cells in enumerate(values)] + [[]] * width
    source, target = choose_columns(
        [name * (i not in marks) for i, name in enumerate(names)], unmarked, columns, line, notes
    )
    if marks:
        notes.remark(
            f"each row's languages are in column {' and '.join(str(i + 1) for i in marks)}"
        )
    needed = max(source, target, *marks) + 1
    for number, cells in chain(first_rows[len(sample) - len(body) :], rows):
        if grid:
            cells += [""] * (needed - len(cells))
        if len(cells) < needed or (
            not grid and len(cells) > width and any(map(clean, cells[width:]))
        ):
            notes.count(f"skipped, odd row (not {width} cells)", number)
        elif (
            header
            and clean(cells[source]) == names[source]
            and clean(cells[target]) == names[target]
        ):
            notes.count("skipped, repeated header", number)
        elif marks and not _is_wanted(
            Languages(*(language_of(cells[i]) for i in marks)), number, notes
        ):
            notes.count("skipped, row in other languages", number)
        else:
            if len(cells) < width and not grid:
                notes.count(f"kept, though it has fewer than {width} cells", number)
            yield number, cells[source], cells[target]


def _is_wanted(languages: Languages, number: int, notes: Notes) -> bool:
    """For a table in which each row names its languages."""
    if not languages.target:  # one column, which could be for either side
        return any(suits(languages.source, wanted) for wanted in notes.expected)
    if not languages.suit(notes.expected):
        return False
    if not languages.suit(notes.languages):
        problem = f"is {languages}, and those above are {notes.languages}"
        raise notes.error(
            number, f"{problem}; choose with --languages, or read all rows with --columns"
        )
    notes.languages = notes.languages.filled_from(languages)
    return True


def _take_header(
    sample: list[NumberedRow], columns: Columns | None, notes: Notes
) -> tuple[list[str], list[NumberedRow]]:
    """The header's cells, if there is one, and the rows below it."""
    place = find_header(sample, columns)
    if (
        place is None
    ):  # there may be one in words that we do not know, so show the user the first row
        number, cells = next((row for row in sample if _width(row[1]) > 1), sample[0])
        notes.remark(
            f"found no header, so {notes.unit} {number} is a pair: {listed([*map(quoted, cells[:4])])}"
        )
        for number, cells in sample[1:20]:
            if _width(cells) == 2 and is_header(cells):
                notes.count(
                    "kept, though it looks like a header, since pairs stand above it", number
                )
        return [], sample
    for number, _ in sample[:place]:
        notes.count("skipped, title above the header", number)
    (number, header), *body = sample[place:]
    notes.remark(f"skipped the header in {notes.unit} {number}")
    # An unnamed last column is real if most rows fill it. If not, it is padding, and text in it a stray.
    width = max(_width(header), _usual_width(body) if not header[-1] else 0)
    return (header + [""] * width)[:width], body


def cleaned_rows(sample: Iterable[NumberedRow], clean: Cleaner) -> list[NumberedRow]:
    """The rows that hold text, cleaned."""
    return [
        (number, cells)
        for number, row in sample
        if any(cells := [cell and clean(cell) for cell in row])
    ]


def filled_rows(rows: Iterable[NumberedRow], notes: Notes) -> Iterator[NumberedRow]:
    """The rows that hold text, as written."""
    for number, cells in rows:
        if any(map(notes.clean, filter(None, cells))):
            yield number, cells
        else:
            notes.count("skipped, empty row", number)


def _usual_width(rows: Sequence[NumberedRow]) -> int:
    """The commonest number of cells, the smaller in a tie, less the last columns that no such row fills."""
    counts = Counter(len(cells) for _, cells in rows)
    if counts[1] <= len(rows) * 2 / 3:  # titles and rows that lack a translation have no vote
        del counts[1]
    usual = min(counts, key=lambda width: (-counts[width], width), default=0)
    return max((_width(cells) for _, cells in rows if len(cells) == usual), default=0)


def _width(cells: list[str]) -> int:
    return max(i + 1 for i, cell in enumerate(cells) if cell)


def read_delimited(
    lines: Iterator[str], suffix: str, columns: Columns | None, notes: Notes
) -> Iterator[NumberedPair]:
    """The pairs in the lines of a TSV or CSV file."""
    head, start = take_sample(lines), 1
    if head and (
        declared := re.fullmatch(r'"?sep=([^"])"?\W*', head[0], re.IGNORECASE)
    ):  # Excel's way to name it
        separator, head, start = declared[1], head[1:], 2
    else:
        separator = _find_separator(head, suffix, columns, notes)
    if separator == "\t" and _is_quoted_tsv(head):
        notes.remark("read the quotes around cells as a spreadsheet's, not as text")
    elif separator in _UNQUOTED:
        return read_table(_plain_rows(chain(head, lines), separator, start), columns, notes)
    return read_table(_quoted_rows(chain(head, lines), separator, start, notes), columns, notes)


def _plain_rows(lines: Iterable[str], separator: str, start: int) -> Iterator[NumberedRow]:
    """A quote is text here, except in a cell that is escaped as CSV does it."""
    for number, line in enumerate(lines, start):
        cells = line.split(separator)
        if '""' in line:
            cells = [
                cell[1:-1].replace('""', '"') if _ESCAPED_CELL.fullmatch(cell) else cell
                for cell in cells
            ]
        yield number, cells


def _quoted_rows(
    lines: Iterable[str], separator: str, start: int, notes: Notes
) -> Iterator[NumberedRow]:
    # Strict parsing stops at a quote that is never closed, but also at a harmless space after one that is.
    padded = re.compile(rf'("[^"]*")(?: +(?={re.escape(separator)}|$))?')
    number, size = (
        start,
        0,
    )  # the first line of the row that is being read, and its characters so far

    def limited() -> Iterator[str]:
        nonlocal size
        for line in lines:
            if (size := size + len(line) + 1) > MAX_LINE + 1:
                raise notes.error(
                    number, f"starts a row of more than {MAX_LINE:,} characters; close its quotes"
                )
            yield (padded.sub(r"\1", line) if '" ' in line else line) + "\n"

    reader = csv.reader(limited(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in _rows(reader):
            if start + reader.line_num > number + 1:
                notes.count("joined the lines of a quoted cell", number)
            yield number, cells
            number, size = start + reader.line_num, 0
    except csv.Error:
        advice = 'put the whole cell in quotes, and double each quote inside it ("")'
        raise notes.error(
            number, f"opens a quote that does not close at the end of its cell; {advice}"
        ) from None


def _rows(reader: Any) -> Iterator[list[str]]:
    """The csv module's limit on a cell is the whole process's, so it is raised only while a row is read."""
    while True:
        limit = csv.field_size_limit(4 * MAX_LINE)
        try:
            cells = next(reader, None)
        finally:
            csv.field_size_limit(limit)
        if cells is None:
            return
        yield cells


class _Fit(NamedTuple):
    """How well a separator divides the first lines. A better fit compares as greater."""

    has_header: bool = False
    even: float = 0  # the share of rows that have the usual width
    tight: float = 0  # the share of separators with no space after them, unlike prose


def _find_separator(head: list[str], suffix: str, columns: Columns | None, notes: Notes) -> str:
    """The separator that reveals a header, or else the one that splits the rows most evenly."""
    rows = {mark: [line.split(mark) for line in head] for mark in _UNQUOTED}
    rows |= {mark: list(_rows(csv.reader(head, delimiter=mark))) for mark in ",;|"}
    fits = {mark: _fit(rows[mark], columns, notes.clean) for mark in rows}
    best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    fit = fits[best]
    for mark in _UNQUOTED:
        if fits[mark].has_header or (fits[mark].even >= 0.5 and not fit.has_header):
            return mark
    if fit.has_header:
        return best
    if suffix != ".csv" and (
        fit.even < 0.9 or fit.tight < 0.5
    ):  # sentences of one language have commas too
        return "\t"
    if not fit.even:
        return ","  # one column, or a quote that swallows the rest: the parser will say which
    if fit.even < 0.5 or fit == fits[second] or (fit.tight < 0.9 and max(map(len, rows[best])) > 2):
        advice = "add a header line, such as source,target, and put quotes around cells that hold the separator"
        raise KformerError(
            f"{notes.name}, line 1: cannot tell how the lines divide into two columns; {advice}."
        )
    return best


def _fit(rows: list[list[str]], columns: Columns | None, clean: Cleaner) -> _Fit:
    starts = (
        [cell.strip().strip('"')[:100] for cell in cells] for cells in rows
    )  # enough to tell names and ids
    sample = cleaned_rows(enumerate(starts), clean)
    if not (widths := Counter(len(cells) for _, cells in sample if len(cells) > 1)):
        return _Fit()
    tight = [not cell.startswith(" ") for number, _ in sample for cell in rows[number][1:]]
    return _Fit(
        find_header(sample, columns) is not None,
        max(widths.values()) / len(sample),
        sum(tight) / len(tight),
    )


def _is_quoted_tsv(head: list[str]) -> bool:
    """Whether a spreadsheet wrote these lines: it quotes whole cells, and all of them or those that need it."""
    cells = re.findall(
        r'(?m)(?:^|(?<=\t))(?:"[^"\t]*(?:""[^"\t]*)*"(?=\t|$)|[^\t\n]+)', "\n".join(head)
    )
    if len(head) == SAMPLE:
        del cells[-2:]  # the sample may end inside a cell
    wrapped = [cell for cell in cells if _QUOTED_CELL.fullmatch(cell)]
    bare = [cell for cell in cells if not _QUOTED_CELL.fullmatch(cell)]
    if not wrapped or any('"' in cell for cell in bare):
        return False
    # Two unmatched quotes can look like one cell of two lines, but only the real thing leaves lines ragged.
    if any("\n" in cell for cell in wrapped):
        return len({line.count("\t") for line in head if line.strip()}) > 1
    if any(map(_ESCAPED_CELL.fullmatch, wrapped)):
        return True
    for_commas = all("," in cell for cell in wrapped) and not any("," in cell for cell in bare)
    return len(wrapped) > 2 and (
        for_commas or not any(re.search(r"[^\W\d]", cell) for cell in bare)
    )
