"""Excel workbooks (xlsx): the one sheet that holds the pairs, as rows of cells."""

import datetime
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any, NamedTuple

from kformer.formats.cells import NumberedRow
from kformer.formats.columns import MAX_COLUMNS, Columns
from kformer.formats.lines import CHUNK, MAX_LINE, SAMPLE, take_sample
from kformer.formats.notes import Notes, NumberedPair, listed, quoted
from kformer.formats.table_header import find_header
from kformer.formats.tables import cleaned_rows, read_table
from kformer.support.messages import KformerError

MAX_UNPACKED = 1 << 30  # bytes; a workbook's strings, unlike its rows, are held in memory
_SMALL_UNPACKED = 16 << 20  # bytes that any workbook may unpack to
_MAX_EXPANSION = 100  # real workbooks unpack to 5 or 20 times their size
_MAX_ROWS = 1 << 20  # Excel's own limit
_CONTROL = re.compile("_x00([01][0-9A-F])_")  # Excel's spelling of CR and other control characters


def read_workbook(
    chunks: Iterator[bytes], columns: Columns | None, notes: Notes
) -> Iterator[NumberedPair]:
    """Yield the pairs in the sheet of a workbook that is likeliest to hold them."""
    notes.unit = "row"
    # A zip archive is read from its end, which a pipe or a .gz file does not allow.
    with tempfile.TemporaryFile() as file:
        file.writelines(islice(chunks, MAX_UNPACKED // CHUNK + 1))
        with closing(_open(file, notes.name)) as book:
            if not book.worksheets:
                return
            sheet = max(book.worksheets, key=lambda sheet: _rank(sheet, columns, notes))
            others = [quoted(other.title) for other in book.worksheets if other is not sheet]
            if others:
                notes.remark(f"read the sheet {quoted(sheet.title)}; ignored {listed(others)}")
            yield from read_table(_rows(sheet, notes), columns, notes, grid=True)


def _open(file: IO[bytes], name: str) -> Any:
    """Return the workbook that was just written to `file`, unless it would unpack to too much."""
    import openpyxl  # slow to import, and only workbooks need it

    packed_size = file.tell()
    limit = min(MAX_UNPACKED, max(_SMALL_UNPACKED, _MAX_EXPANSION * packed_size))
    with _openpyxl_faults(name), zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    if not any(member.filename.startswith("xl/") for member in members):
        raise KformerError(
            f"{name} is a zip archive but not an xlsx workbook; unpack it, or save it as xlsx."
        )
    if sum(member.file_size for member in members) > limit:
        raise KformerError(f"{name} unpacks to more than {limit:,} bytes; save it as CSV.")
    with _openpyxl_faults(name):
        return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)


class _Rank(NamedTuple):
    """How likely a sheet is to hold the pairs. The greatest wins, and a tie goes to the first."""

    shows_pairs: bool
    has_header: bool
    pairs_without_header: int


def _rank(sheet: Any, columns: Columns | None, notes: Notes) -> _Rank:
    """Rank a sheet by its first rows."""
    sample = cleaned_rows(take_sample(_rows(sheet, notes)), notes.clean)
    widths = [sum(map(bool, cells)) for _, cells in sample]
    pairs = sum(width > 1 for width in widths)
    has_header = find_header(sample, columns) is not None
    return _Rank(
        shows_pairs=pairs > 0 and sheet.sheet_state == "visible",
        has_header=has_header,
        pairs_without_header=0 if has_header else pairs,
    )


def _rows(sheet: Any, notes: Notes) -> Iterator[NumberedRow]:
    """Yield the rows of a sheet, with each cell as text."""
    # Some programs state a size that is too small, and openpyxl would stop there.
    sheet.reset_dimensions()
    rows = enumerate(sheet.iter_rows(), 1)
    while True:
        # Rows are read in batches, since warnings must not stay muted while the caller runs.
        with _openpyxl_faults(notes.name):
            batch = [(number, _texts(row)) for number, row in islice(rows, SAMPLE)]
        if not batch:
            return
        for number, cells in batch:
            if number > _MAX_ROWS or sum(map(len, cells)) > MAX_LINE:
                problem = f"is past {_MAX_ROWS:,} rows or {MAX_LINE:,} characters"
                raise notes.error(number, f"{problem}; save it as CSV")
            yield number, [_CONTROL.sub(_character, cell) if cell else "" for cell in cells]


def _texts(row: Any) -> list[str]:
    return list(map(_text, row[:MAX_COLUMNS]))


def _text(cell: Any) -> str:
    """Return a cell's value as text. A date has no time of day unless it needs one."""
    if cell.value is None or cell.data_type == "e":  # an error such as #N/A is no translation
        return ""
    if isinstance(cell.value, datetime.datetime) and cell.value.time() == datetime.time():
        return cell.value.date().isoformat()
    return str(cell.value)


def _character(control: re.Match[str]) -> str:
    return chr(int(control[1], 16))


@contextmanager
def _openpyxl_faults(name: str) -> Iterator[None]:
    """Mute openpyxl's warnings, and turn its exceptions into messages for the user.

    It warns about styles that it skips, and meets a damaged file with almost any exception.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise KformerError(f"{name} does not fit in memory; save it as CSV.") from None
    except Exception as error:
        raise KformerError(
            f"{name} is damaged or cut off; save it again as xlsx or CSV."
        ) from error
