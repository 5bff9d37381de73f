"""TSV and CSV: finding a file's separator and its use of quotes, and cutting lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from kformer.formats.cells import NumberedRow
from kformer.formats.columns import Columns
from kformer.formats.lines import MAX_LINE, SAMPLE, take_sample
from kformer.formats.notes import Cleaner, Notes, NumberedPair
from kformer.formats.table_header import find_header
from kformer.formats.tables import cleaned_rows, read_table
from kformer.support.messages import KformerError

_PLAIN_SEPARATORS = ("\t", "|||")  # never part of a sentence, so these files mostly have no quoting
_CSV_SEPARATORS = (",", ";", "|")
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^"])"?\W*', re.IGNORECASE)  # Excel's first line
_ENOUGH_OF_A_CELL = 100  # characters, to tell names and ids

_QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"')
_ESCAPED_CELL = re.compile(r'"[^"]*(?:""[^"]*)+"')  # only a CSV writer gives "Say ""no"" now"
_START_OF_TSV_CELL = r"(?:^|(?<=\t))"
_QUOTED_TSV_CELL = r'"[^"\t]*(?:""[^"\t]*)*"(?=\t|$)'
_TSV_CELL = re.compile(rf"(?m){_START_OF_TSV_CELL}(?:{_QUOTED_TSV_CELL}|[^\t\n]+)")
_LETTER = re.compile(r"[^\W\d]")


def read_delimited(
    lines: Iterator[str], suffix: str, columns: Columns | None, notes: Notes
) -> Iterator[NumberedPair]:
    """Return the pairs in the lines of a TSV or CSV file."""
    head = take_sample(lines)
    declared = _DECLARED_SEPARATOR.fullmatch(head[0]) if head else None
    if declared:
        separator = declared[1]
        head = head[1:]
        first_number = 2
    else:
        separator = _find_separator(head, suffix, columns, notes)
        first_number = 1

    has_quoting = separator not in _PLAIN_SEPARATORS
    if separator == "\t" and _is_quoted_tsv(head):
        notes.remark("read the quotes around cells as a spreadsheet's, not as text")
        has_quoting = True
    if has_quoting:
        rows = _quoted_rows(chain(head, lines), separator, first_number, notes)
    else:
        rows = _plain_rows(chain(head, lines), separator, first_number)
    return read_table(rows, columns, notes)


def _plain_rows(lines: Iterable[str], separator: str, first_number: int) -> Iterator[NumberedRow]:
    """Yield a row for each line. A quote is text, except in a cell that is escaped as in CSV."""
    for number, line in enumerate(lines, first_number):
        cells = line.split(separator)
        if '""' in line:
            cells = [_unescaped(cell) for cell in cells]
        yield number, cells


def _unescaped(cell: str) -> str:
    if _ESCAPED_CELL.fullmatch(cell):
        return cell[1:-1].replace('""', '"')
    return cell


def _quoted_rows(
    lines: Iterable[str], separator: str, first_number: int, notes: Notes
) -> Iterator[NumberedRow]:
    """Yield the rows of a file in which a quoted cell may hold separators and line ends."""
    # Strict parsing stops at a quote that is never closed, but also at a harmless space after one
    # that is. Such spaces are removed first.
    padded_cell = re.compile(rf'("[^"]*")(?: +(?={re.escape(separator)}|$))?')
    number = first_number  # of the line on which the current row starts
    size = 0  # of the current row so far, in characters

    def lines_to_parse() -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line) + 1
            if size > MAX_LINE + 1:
                problem = f"starts a row of more than {MAX_LINE:,} characters"
                raise notes.error(number, f"{problem}; close its quotes")
            if '" ' in line:
                line = padded_cell.sub(r"\1", line)
            yield line + "\n"

    reader = csv.reader(lines_to_parse(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in _with_long_cells(reader):
            next_number = first_number + reader.line_num
            if next_number > number + 1:
                notes.count("joined the lines of a quoted cell", number)
            yield number, cells
            number = next_number
            size = 0
    except csv.Error:
        problem = "opens a quote that does not close at the end of its cell"
        advice = 'put the whole cell in quotes, and double each quote inside it ("")'
        raise notes.error(number, f"{problem}; {advice}") from None


def _with_long_cells(reader: Iterator[list[str]]) -> Iterator[list[str]]:
    """Yield the rows of a CSV reader, with the `csv` module's limit on a cell raised.

    That limit is the whole process's, so it is raised only while a row is read.
    """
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
    tight: float = 0  # the share of separators with no space after them, unlike those of prose


def _find_separator(head: list[str], suffix: str, columns: Columns | None, notes: Notes) -> str:
    """Return the separator that reveals a header, or else the one that cuts rows most evenly."""
    separators = _PLAIN_SEPARATORS + _CSV_SEPARATORS
    rows = {separator: _trial_rows(head, separator) for separator in separators}
    fits = {separator: _fit(rows[separator], columns, notes.clean) for separator in separators}
    best, second, *_ = sorted(separators, key=lambda separator: fits[separator], reverse=True)
    fit = fits[best]

    for plain in _PLAIN_SEPARATORS:
        if fits[plain].has_header or (fits[plain].even >= 0.5 and not fit.has_header):
            return plain
    if fit.has_header:
        return best
    may_be_prose = fit.even < 0.9 or fit.tight < 0.5  # sentences of one language have commas too
    if may_be_prose and suffix != ".csv":
        return "\t"
    if not fit.even:
        return ","  # one column, or a quote that swallows the rest: the parser will say which

    may_cut_sentences = fit.tight < 0.9 and max(map(len, rows[best])) > 2
    if fit.even < 0.5 or fit == fits[second] or may_cut_sentences:
        raise KformerError(
            f"{notes.name}, line 1: cannot tell how the lines divide into two columns; "
            "add a header line, such as source,target, "
            "and put quotes around cells that hold the separator."
        )
    return best


def _trial_rows(head: list[str], separator: str) -> list[list[str]]:
    """Return the first lines as a separator would cut them, with no complaint about quotes."""
    if separator in _PLAIN_SEPARATORS:
        return [line.split(separator) for line in head]
    return list(_with_long_cells(csv.reader(head, delimiter=separator)))


def _fit(rows: list[list[str]], columns: Columns | None, clean: Cleaner) -> _Fit:
    """Measure how much some trial rows look like a table."""
    shortened = ([cell.strip().strip('"')[:_ENOUGH_OF_A_CELL] for cell in cells] for cells in rows)
    sample = cleaned_rows(enumerate(shortened), clean)
    widths = Counter(len(cells) for _, cells in sample if len(cells) > 1)
    if not widths:
        return _Fit()
    are_tight = [not cell.startswith(" ") for index, _ in sample for cell in rows[index][1:]]
    return _Fit(
        has_header=find_header(sample, columns) is not None,
        even=max(widths.values()) / len(sample),
        tight=sum(are_tight) / len(are_tight),
    )


def _is_quoted_tsv(head: list[str]) -> bool:
    """Return whether the quotes in these lines are a spreadsheet's, and not part of the text.

    A spreadsheet quotes whole cells: either all that hold text, or all that need it.
    """
    cells = _TSV_CELL.findall("\n".join(head))
    if len(head) == SAMPLE:
        del cells[-2:]  # the sample may end inside a cell
    quoted = [cell for cell in cells if _QUOTED_CELL.fullmatch(cell)]
    bare = [cell for cell in cells if not _QUOTED_CELL.fullmatch(cell)]
    if not quoted or any('"' in cell for cell in bare):
        return False

    # Two unmatched quotes can look like one cell of two lines, but only the real thing leaves the
    # lines with different numbers of tabs.
    if any("\n" in cell for cell in quoted):
        tab_counts = {line.count("\t") for line in head if line.strip()}
        return len(tab_counts) > 1
    if any(map(_ESCAPED_CELL.fullmatch, quoted)):
        return True
    quotes_commas = all("," in cell for cell in quoted) and not any("," in cell for cell in bare)
    quotes_all_text = not any(map(_LETTER.search, bare))
    return len(quoted) > 2 and (quotes_commas or quotes_all_text)
