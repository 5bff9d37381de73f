"""Exact matches, the character error rate, and several references."""

import functools
import json
import random

import pytest
import sacrebleu
from typer.testing import CliRunner

from kformer.cli.main import app
from kformer.evaluation.errors import Errors, p_values


@functools.cache
def edits(a, b):
    if not a or not b:
        return len(a) + len(b)
    return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))


def test_the_rates_follow_their_definitions():
    generator = random.Random(0)
    words = ["".join(generator.choices("aɛ语", k=generator.randint(1, 3))) for _ in range(400)]
    outputs, answers = words[:200], words[200:]
    errors = Errors.of(outputs, [answers])
    assert errors.cer == pytest.approx(
        100 * sum(map(edits, outputs, answers)) / len("".join(answers))
    )
    assert errors.exact == pytest.approx(sum(map(str.__eq__, outputs, answers)) / 2)
    assert errors.exact > 0


def test_how_a_file_spells_spaces_and_accents_is_no_error():
    assert Errors.of(["café noir"], [["cafe\u0301  noir "]]).exact == 100


def test_the_nearest_reference_counts():
    errors = Errors.of(["tomato", "abcx", ""], [["tomahto", "abcd", "no"], ["tomato", "z", None]])
    assert (errors.exact, errors.cer) == pytest.approx((100 / 3, 100 * 3 / 12))


def test_the_bootstrap_tells_a_real_difference_from_none():
    answers = ["right"] * 200
    good = Errors.of(["right"] * 150 + ["wrong"] * 50, [answers])
    nearly = Errors.of(["wrong"] * 52 + ["right"] * 148, [answers])
    bad = Errors.of(["wrong"] * 100 + ["right"] * 100, [answers])
    assert max(p_values(good, bad, 500)) < 0.01
    assert min(p_values(good, nearly, 500)) > 0.5
    assert p_values(good, good, 500) == (1, 1)


def test_the_command_takes_several_references(tmp_path, monkeypatch):
    files = {
        "test.en": ["a dog runs to the park", "a cat sleeps on the bed"],
        "test.de": ["ein Hund läuft in den Park", "eine Katze schläft auf dem Bett"],
        "other.de": ["ein Hund rennt zum Park hin", ""],
        "ours.de": ["ein Hund rennt zum Park hin", "eine Katze schläft auf dem Fett"],
        "short.de": ["ein Hund"],
    }
    monkeypatch.chdir(tmp_path)
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    command = ["evaluate", "ours.de", "test.en", "test.de", "--json", "--report", "report.html"]
    result = CliRunner().invoke(app, [*command, "--reference", "other.de", "--against", "test.de"])
    scores = json.loads(result.stdout)
    references = [files["test.de"], [files["other.de"][0], None]]
    assert scores["bleu"] == pytest.approx(
        sacrebleu.corpus_bleu(files["ours.de"], references).score
    )
    assert (scores["exact"], scores["cer"]) == pytest.approx((50, 100 / 58))
    assert (scores["against"]["exact"], scores["against"]["cer"]) == (100, 0)
    assert "50.00% exact matches" in (tmp_path / "report.html").read_text()

    printed = CliRunner().invoke(app, [*command[:4], *command[5:], "--plain", "--against=test.de"])
    assert "CER is" in printed.stdout and "BLEU" not in printed.stdout
    page = (tmp_path / "report.html").read_text()
    assert "<h3>CER</h3>" in page and ">BLEU<" not in page

    refused = CliRunner().invoke(app, [*command, "--reference", "short.de"])
    assert "short.de has 1 lines, and the test set has 2 pairs" in str(refused.exception)
