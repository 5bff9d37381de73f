"""Excel workbooks (xlsx): the one sheet that holds the pairs, as rows of cells."""

import datetime
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any

from kformer.corpus.columns import Columns
from kformer.corpus.report import Notes, NumberedPair, quoted
from kformer.corpus.tables import SAMPLE, Cells, find_header, read_table
from kformer.messages import KformerError
from kformer.text.cleaning import clean

MAX_UNPACKED = 1 << 30
"""The most bytes that a workbook may unpack to. Its strings, unlike its rows, are held in memory."""

_MAX_ROWS = 1 << 20  # Excel's own limit


def read_workbook(chunks: Iterator[bytes], name: str, columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    notes.unit = "row"
    with tempfile.TemporaryFile() as file:  # a zip is read from its end, which a pipe or gz does not allow
        file.writelines(chunks)
        with closing(_open(file, name)) as book:
            sheets = book.worksheets
            if not sheets:
                return
            sheet = max(sheets, key=lambda sheet: _promise(sheet, name, columns))
            if others := [quoted(other.title) for other in sheets if other is not sheet]:
                notes.remark(f"read the sheet {quoted(sheet.title)}; ignored {', '.join(others)}")
            yield from read_table(_rows(sheet, name), name, columns, notes, grid=True)


def _open(file: IO[bytes], name: str) -> Any:
    import openpyxl  # slow to import, and only workbooks need it

    with _openpyxl_faults(name), zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise KformerError(f"{name} is a zip archive but not an xlsx workbook; unpack it, or save it as xlsx.")
    if sum(part.file_size for part in parts) > MAX_UNPACKED:
        raise KformerError(f"{name} unpacks to more than {MAX_UNPACKED:,} bytes; save it as CSV.")
    with _openpyxl_faults(name):
        return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)


def _promise(sheet: Any, name: str, columns: Columns | None) -> tuple[bool, bool, int]:
    """Ranks sheets: visible, then with a header, then with more rows of pairs. A tie goes to the first."""
    rows = [(number, list(map(clean, cells))) for number, cells in islice(_rows(sheet, name), SAMPLE)]
    rows = [(number, cells) for number, cells in rows if any(cells)]
    pairs = sum(sum(map(bool, cells)) > 1 for _, cells in rows)
    headed = find_header(rows, columns) is not None
    return pairs > 0 and sheet.sheet_state == "visible", headed, 0 if headed else pairs


def _rows(sheet: Any, name: str) -> Iterator[Cells]:
    sheet.reset_dimensions()  # some programs state a size that is too small, and openpyxl would stop there
    rows = enumerate(sheet.iter_rows(), 1)
    while True:
        with _openpyxl_faults(name):  # in batches, as warnings must not stay muted while the caller runs
            batch = [(number, [_text(cell) for cell in row]) for number, row in islice(rows, SAMPLE)]
        if not batch:
            return
        if batch[-1][0] > _MAX_ROWS:
            raise KformerError(f"{name} has more than {_MAX_ROWS:,} rows; save it as CSV.")
        yield from batch


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":  # an error such as #N/A is no translation
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return re.sub(r"_x00[01][0-9A-F]_", " ", str(value))  # Excel's spelling of CR and other controls


@contextmanager
def _openpyxl_faults(name: str) -> Iterator[None]:
    """openpyxl warns about styles that it skips, and meets a damaged file with almost any exception."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise
    except Exception as error:
        raise KformerError(f"{name} is damaged or cut off; save it again as xlsx or CSV.") from error
