import json
import os
import subprocess
import sys

import pytest

# The command as its script starts it, followed by a check on what it imported.
_COMMAND = """
import sys
from kformer.cli.main import main
try:
    main()
finally:
    assert not {"keras", "tensorflow", "openpyxl"} & set(sys.modules)
"""


@pytest.fixture
def inspect(tmp_path):
    (tmp_path / "a.en").write_text("The door.\n\nRun\n", encoding="utf-8")
    (tmp_path / "a.de").write_text("Die Tür.\nAllein.\nLauf\n", encoding="utf-8")

    def run(*arguments, **environment):
        command = [sys.executable, "-c", _COMMAND, "inspect", *arguments]
        return subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            encoding="utf-8",
        )

    return run


def test_the_report_goes_to_stdout(inspect):
    result = inspect("a.en", "a.de")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("read 3 pairs, kept 2\ndropped, empty side: 1 (line 2)\n")
    assert "median" in result.stdout


def test_duplicates_are_counted(inspect, tmp_path):
    (tmp_path / "p.tsv").write_text(
        "Open\tÖffnen\nOpen\tOffen\nOpen\t Öffnen\nRun\tLauf\nRun\tLauf\n", encoding="utf-8"
    )
    assert (
        "training keeps: 2\nsources with more than one translation: 1\n" in inspect("p.tsv").stdout
    )


def test_pairs_have_stdout_to_themselves_in_any_locale(inspect):
    result = inspect("a.en", "a.de", "--pairs", PYTHONIOENCODING="ascii")
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        ["The door.", "Die Tür."],
        ["Run", "Lauf"],
    ]
    assert "kept 2" in result.stderr


def test_options_reach_the_reader_and_the_filter(inspect, tmp_path):
    (tmp_path / "p.csv").write_bytes(
        "de;en\nTür;Door\nGuten Morgen;Good morning\n".encode("cp1252")
    )
    options = "--columns en,de --encoding cp1252 --set data.max_bytes=8 --set data.max_ratio=2"
    assert inspect("p.csv", "--pairs", *options.split()).stdout == '["Door", "Tür"]\n'


def test_control_codes_in_a_file_or_its_name_are_escaped(inspect, tmp_path):
    (tmp_path / "\x1b[2J.tsv").write_text("Tür\u202e\tDoor\x9b\n", encoding="utf-8")
    (tmp_path / "de.txt").write_text("Tür\n")
    (tmp_path / "\x1b[2J.txt").write_text("a\tb\tc\n")
    report = inspect("\x1b[2J.tsv").stdout + inspect("\x1b[2J.txt", "de.txt").stdout
    assert "\\x1b[2J.txt" in report
    assert report.replace("\n", "").isprintable()


def test_misaligned_files_give_one_line_and_no_pairs(inspect, tmp_path):
    (tmp_path / "b.de").write_text("Eins\nZwei\n")
    result = inspect("a.en", "b.de", "--pairs")
    assert (result.returncode, result.stdout) == (1, "")
    [message] = result.stderr.splitlines()
    assert "a.en has 3 lines but b.de has 2" in message
