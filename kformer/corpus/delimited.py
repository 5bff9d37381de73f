"""Lines of TSV or CSV to rows of cells: which separator they use, and what their quotes mean."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from kformer.corpus.columns import Columns, one_column
from kformer.corpus.lines import MAX_LINE
from kformer.corpus.report import Notes
from kformer.corpus.tables import SAMPLE, Cells, find_header
from kformer.messages import KformerError
from kformer.text.cleaning import clean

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
