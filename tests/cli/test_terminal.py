"""Help, the list of settings, and progress bars."""

import contextlib
import os
import pty
import re
import shlex

import pytest
import typer

from kformer.cli.main import app
from kformer.config import Settings
from kformer.presets import parse_assignments
from kformer.text.chunks import search_all
from tests.helpers import TINY, TRAINING, set_flags, start_python, write_corpus

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(here, name):
    example = re.search(rf"Example:\s+kformer {name} (.*)", here(name, "--help")[1])[1]
    COMMANDS[name].make_context(name, shlex.split(example))


def test_the_listed_settings_can_be_given_back_to_set(here):
    listed = parse_assignments(line.split()[0] for line in here("settings", "--preset", "big")[1].splitlines())
    assert list(listed) == list(Settings().flat()) and Settings().replace(listed).model.d_model == 1024
    assert "model.d_model=128" in here("settings")[1] and "no preset" in here("settings", "--preset", "huge")[2]
    assert "one of scaled_dot, dot, additive" in here("settings")[1]


def test_chunks_keep_the_order_of_the_texts():
    texts = [source for source, _ in TRAINING[:700]]
    assert search_all(lambda chunk: list(map(str.upper, chunk)), texts, "", lines=True) == list(map(str.upper, texts))


def at_a_terminal(*arguments):
    """What standard output and the terminal received."""
    screen, terminal = pty.openpty()
    process = start_python("-m", "kformer", *arguments, stderr=terminal, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # the process has closed it
        while chunk := os.read(screen, 1 << 16):
            shown += chunk
    out = process.communicate()[0]
    assert process.returncode == 0, shown
    return out.decode(), re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())


@pytest.mark.slow
def test_long_work_shows_a_bar_with_the_time_left(trained, translator, tmp_path):
    corpus = write_corpus(tmp_path, TRAINING[:600])
    out, shown = at_a_terminal("translate", trained, corpus[0])
    assert out.splitlines() == translator.translate([source for source, _ in TRAINING[:600]])
    assert re.search(r"Translating .*\d+% .* left", shown)
    assert re.search(r"Translating .*\d+% .* left", at_a_terminal("evaluate", trained, *corpus)[1])
    assert re.search(r"Scoring .*\d+% .* left", at_a_terminal("score", trained, *corpus)[1])
    _, shown = at_a_terminal("train", *corpus, "--out", tmp_path / "run", "--steps", 60, *set_flags(TINY))
    assert re.search(r"Training .*\d+% .* left", shown) and "validation BLEU" in shown
