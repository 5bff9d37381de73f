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

from kformer.formats.columns import MAX_COLUMNS, Columns, NumberedRow, find_header
from kformer.formats.lines import CHUNK, MAX_LINE, SAMPLE, take_sample
from kformer.formats.notes import Notes, NumberedPair, listed, quoted
from kformer.formats.tables import cleaned_rows, read_table
from kformer.support.messages import KformerError

MAX_UNPACKED = 1 << 30  # bytes; a workbook's strings, unlike its rows, are held in memory
_MAX_ROWS = 1 << 20  # Excel's own limit
_CONTROL = re.compile("_x00([01][0-9A-F])_")  # Excel's spelling of CR and other control characters


def read_workbook(
    chunks: Iterator[bytes], columns: Columns | None, notes: Notes
) -> Iterator[NumberedPair]:
    notes.unit = "row"
    with (
        tempfile.TemporaryFile() as file
    ):  # a zip is read from its end, which a pipe or gz does not allow
        file.writelines(islice(chunks, MAX_UNPACKED // CHUNK + 1))
        with closing(_open(file, notes.name)) as book:
            if not book.worksheets:
                return
            sheet = max(book.worksheets, key=lambda sheet: _promise(sheet, columns, notes))
            if others := [quoted(other.title) for other in book.worksheets if other is not sheet]:
                notes.remark(f"read the sheet {quoted(sheet.title)}; ignored {listed(others)}")
            yield from read_table(_rows(sheet, notes), columns, notes, grid=True)


def _open(file: IO[bytes], name: str) -> Any:
    import openpyxl  # slow to import, and only workbooks need it

    limit = min(
        MAX_UNPACKED, max(16 << 20, 100 * file.tell())
    )  # real workbooks unpack to 5 or 20 times their size
    with _openpyxl_faults(name), zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    if not any(part.filename.startswith("xl/") for part in parts):
        raise KformerError(
            f"{name} is a zip archive but not an xlsx workbook; unpack it, or save it as xlsx."
        )
    if sum(part.file_size for part in parts) > limit:
        raise KformerError(f"{name} unpacks to more than {limit:,} bytes; save it as CSV.")
    with _openpyxl_faults(name):
        return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)


def _promise(sheet: Any, columns: Columns | None, notes: Notes) -> tuple[bool, bool, int]:
    """Ranks sheets: visible, then with a header, then with more rows of pairs. A tie goes to the first."""
    rows = cleaned_rows(take_sample(_rows(sheet, notes)), notes.clean)
    pairs = sum(sum(map(bool, cells)) > 1 for _, cells in rows)
    headed = find_header(rows, columns) is not None
    return pairs > 0 and sheet.sheet_state == "visible", headed, 0 if headed else pairs


def _rows(sheet: Any, notes: Notes) -> Iterator[NumberedRow]:
    sheet.reset_dimensions()  # some programs state a size that is too small, and openpyxl would stop there
    rows = enumerate(sheet.iter_rows(), 1)
    while True:
        with _openpyxl_faults(
            notes.name
        ):  # in batches, as warnings must not stay muted while the caller runs
            batch = [
                (number, list(map(_text, row[:MAX_COLUMNS])))
                for number, row in islice(rows, SAMPLE)
            ]
        if not batch:
            return
        for number, cells in batch:
            if number > _MAX_ROWS or sum(map(len, cells)) > MAX_LINE:
                raise notes.error(
                    number, f"is past {_MAX_ROWS:,} rows or {MAX_LINE:,} characters; save it as CSV"
                )
            yield (
                number,
                [cell and _CONTROL.sub(lambda code: chr(int(code[1], 16)), cell) for cell in cells],
            )


def _text(cell: Any) -> str:
    if cell.value is None or cell.data_type == "e":  # an error such as #N/A is no translation
        return ""
    if isinstance(cell.value, datetime.datetime) and cell.value.time() == datetime.time():
        return cell.value.date().isoformat()
    return str(cell.value)


@contextmanager
def _openpyxl_faults(name: str) -> Iterator[None]:
    """openpyxl warns about styles that it skips, and meets a damaged file with almost any exception."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise KformerError(f"{name} does not fit in memory; save it as CSV.") from None
    except Exception as error:
        raise KformerError(
            f"{name} is damaged or cut off; save it again as xlsx or CSV."
        ) from error
