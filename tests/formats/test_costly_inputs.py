"""Small files that could take gigabytes or hours.

Each is read in a process that is killed if it does.
"""

import gzip
import json
import subprocess
import sys

import openpyxl
import pytest

from kformer.data.corpus import read_corpus
from kformer.formats import tables

# The caps are far above what linear work needs, and far below what quadratic work would.
_CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import kformer
try:
    print(sum(1 for _ in kformer.read_corpus(sys.argv[1])), "pairs")
except kformer.KformerError as error:
    print(error)
"""
# The file's name, the parts of its text with the times that each is repeated, and the result.
COSTLY = {
    "quoted line ends": (
        "p.csv",
        {"en,de\n": 1, '"a\n",': 4_000_000},
        "line 2 starts a row of more than",
    ),
    "endless cell": ("p.csv", {'en,de\n"': 1, "\n": 4_000_000}, "line 2 starts a row of more than"),
    "digits": ("p.tsv", {"1": 900_000, " x\ta\tb\n": 1}, "1 pairs"),
    "digits in json": (
        "p.jsonl",
        {json.dumps({"a": "1" * 900_000 + "\n", "b": "x", "c": "y"}): 1},
        "1 pairs",
    ),
    "padded quotes": ("p.csv", {"en,de\n": 1, '"a" ,': 200_000, "\nx,y\n": 1}, "1 pairs"),
    "combining marks": ("p.tsv", {"x\ta": 1, "\u0301\u0323": 450_000}, "1 pairs"),
    "nested objects": (
        "p.jsonl",
        {'{"a":': 100_000, "1": 1, "}": 100_000},
        "line 1 is JSON that nests too deeply",
    ),
    "nested arrays": ("p.txt", {"[": 100_000}, "line 1 is JSON that nests too deeply"),
    "endless message": (
        "de.po",
        {'msgid "a"\nmsgstr ""\n': 1, '"aaaa"\n': 2_000_000},
        "line 1 starts an entry of",
    ),
}


@pytest.mark.parametrize(("name", "parts", "result"), COSTLY.values(), ids=COSTLY)
def test_a_costly_file_is_read_or_refused(tmp_path, name, parts, result):
    path = tmp_path / f"{name}.gz"
    path.write_bytes(
        gzip.compress("".join(part * times for part, times in parts.items()).encode(), 1)
    )
    assert result in subprocess.check_output([sys.executable, "-c", _CAPPED, path], text=True)


@pytest.mark.parametrize("far_cell", ["XFD1", "XFD2", "AMJ2"])
def test_a_cell_far_to_the_right_does_not_widen_other_rows(tmp_path, monkeypatch, far_cell):
    pairs = [(f"Sentence {n}", f"Satz {n}") for n in range(1000)]
    book = openpyxl.Workbook()
    for row in [("en", "de"), *pairs]:
        book.active.append(row)
    book.active[far_cell] = "stray"
    book.save(tmp_path / "b.xlsx")
    rows, filled_rows = [], tables.filled_rows
    monkeypatch.setattr(
        tables,
        "filled_rows",
        lambda *given: (rows.append(row) or row for row in filled_rows(*given)),
    )
    assert list(read_corpus(tmp_path / "b.xlsx")) == pairs
    assert 2000 < sum(len(cells) for _, cells in rows) < 4000
