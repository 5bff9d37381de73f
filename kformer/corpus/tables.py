"""Rows of cells to pairs, for TSV, CSV and xlsx alike: titles, the header, empty rows and odd rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from kformer.corpus.columns import (
    OTHER,
    Columns,
    describe_choice,
    find_columns,
    guess_columns,
    is_header,
    matches,
    meaning,
    one_column,
)
from kformer.corpus.lines import MAX_LINE
from kformer.corpus.report import Notes, NumberedPair, quoted
from kformer.messages import KformerError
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


_SEPARATORS = ("\t", "|||", ",", ";", "|")
_UNQUOTED = ("\t", "|||")  # never part of a sentence, so these files mostly have no quoting
_QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"')


def split_cells(lines: Iterator[str], name: str, suffix: str, columns: Columns | None, notes: Notes) -> Iterator[Cells]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    start, head = 1, []
    for line in lines:
        if line.strip():
            head = [line, *islice(lines, SAMPLE)]
            break
        notes.count("skipped, empty row", start)
        start += 1
    if not head:
        return iter(())
    if declared := re.fullmatch(r'"?sep=(.)"?\W*', head[0], re.IGNORECASE):  # Excel's way to name it
        separator, start, head = declared[1], start + 1, head[1:]
    else:
        separator = _find_separator(head, f"{name}, line {start}", suffix, columns)
    if separator == "\t" and _is_quoted_tsv(head):
        notes.remark("read the quotes around cells as a spreadsheet's, not as text")
    elif separator in _UNQUOTED:
        return _plain_rows(chain(head, lines), separator, start)
    return _quoted_rows(chain(head, lines), separator, start, name, notes)


def _plain_rows(lines: Iterable[str], separator: str, start: int) -> Iterator[Cells]:
    """A quote is text here, except in a cell that only a CSV writer would produce: `"Say ""no"" now"`."""
    for number, line in enumerate(lines, start):
        cells = line.split(separator)
        if '""' in line:
            cells = [cell[1:-1].replace('""', '"') if _is_escaped(cell) else cell for cell in cells]
        yield number, cells


def _quoted_rows(lines: Iterable[str], separator: str, start: int, name: str, notes: Notes) -> Iterator[Cells]:
    # Strict parsing stops at a quote that is never closed, but also at a harmless space after one that is.
    padding = re.compile(rf'(?<=") +(?={re.escape(separator)}|$)')
    trimmed = ((_unpadded(line, padding) if '" ' in line else line) + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True)
    number = start
    try:
        for cells in reader:
            following = start + reader.line_num
            if following > number + 1:
                notes.count("joined the lines of a quoted cell", number)
            yield number, cells
            number = following
    except csv.Error:
        raise KformerError(
            f"{name}, line {number} opens a quote that does not close at the end of its cell; "
            'put the whole cell in quotes, and double each quote inside it ("").'
        ) from None


def _unpadded(line: str, padding: re.Pattern[str]) -> str:
    return padding.sub(lambda found: found[0] if line.count('"', 0, found.start()) % 2 else "", line)


def _find_separator(head: list[str], where: str, suffix: str, columns: Columns | None) -> str:
    """The separator that reveals a header, or else the one that splits the rows most evenly."""
    samples = {separator: _try(head, separator) for separator in _SEPARATORS}
    scores = {separator: _evenness(sample) for separator, sample in samples.items()}
    headed = [separator for separator, sample in samples.items() if _has_header(sample, columns)]
    for separator in _UNQUOTED:
        if separator in headed or (scores[separator][0] >= 0.5 and not headed):
            return separator
    if headed:
        return max(headed, key=scores.__getitem__)
    best, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    share, tight = scores[best]
    if suffix != ".csv" and (share < 0.9 or tight < 0.5):  # sentences of one language have commas too
        if not scores["\t"][0]:
            raise one_column(where)
        return "\t"
    if not share:
        return ","  # one column, or a quote that swallows the rest: the parser will say which
    prose = tight < 0.9 and any(len(cells) > 2 for _, cells in samples[best])
    if share < 0.5 or prose or scores[second] == scores[best]:
        raise KformerError(
            f"{where}: cannot tell how the lines divide into two columns; add a header line, "
            "such as source,target, and put quotes around cells that hold the separator."
        )
    return best


def _try(head: list[str], separator: str) -> list[Cells]:
    """The rows with text that `separator` gives, up to the first that cannot be parsed."""
    rows: list[Cells] = []
    if separator in _UNQUOTED:
        rows = list(_plain_rows(head, separator, 1))
    else:
        with suppress(csv.Error):
            reader = csv.reader(head, delimiter=separator)
            rows += [(reader.line_num, cells) for cells in reader]
    return [(number, cells) for number, cells in rows if clean("".join(cells))]


def _has_header(sample: list[Cells], columns: Columns | None) -> bool:
    cleaned = [(number, [clean(cell).strip('"') for cell in cells]) for number, cells in sample]
    return find_header(cleaned, columns) is not None


def _evenness(sample: list[Cells]) -> tuple[float, float]:
    """The share of rows that have the usual width, and of separators with no space after, unlike prose."""
    split = [cells for _, cells in sample if len(cells) > 1]
    if not split:
        return 0, 0
    later = [cell for cells in split for cell in cells[1:]]
    usual = Counter(map(len, split)).most_common(1)[0][1]
    return usual / len(sample), sum(not cell.startswith(" ") for cell in later) / len(later)


def _is_quoted_tsv(head: list[str]) -> bool:
    """Whether a spreadsheet wrote these lines: it quotes whole cells, and all of them or those that need it."""
    text = "\n".join(head)
    cells = re.findall(r'(?:^|(?<=\t))(?:"[^"\t]*(?:""[^"\t]*)*"(?=\t|$)|[^\t\n]+)', text, re.MULTILINE)
    if len(head) > SAMPLE:
        del cells[-2:]  # the sample may end inside a cell
    wrapped = [cell for cell in cells if _QUOTED_CELL.fullmatch(cell)]
    bare = [cell for cell in cells if not _QUOTED_CELL.fullmatch(cell)]
    if not wrapped or any('"' in cell for cell in bare):
        return False
    # Two unmatched quotes can look like one cell of two lines, but only the real thing leaves lines ragged.
    ragged = len({line.count("\t") for line in head if line.strip()}) > 1
    if any("\n" in cell for cell in wrapped):
        return ragged
    if any(map(_is_escaped, wrapped)):
        return True
    for_commas = all("," in cell for cell in wrapped) and not any("," in cell for cell in bare)
    return len(wrapped) > 2 and (for_commas or not any(re.search(r"[^\W\d]", cell) for cell in bare))


def _is_escaped(cell: str) -> bool:
    return '""' in cell[1:-1] and bool(_QUOTED_CELL.fullmatch(cell))
