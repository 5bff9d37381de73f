"""Help, the list of settings, and progress bars."""

import contextlib
import json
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
    listed = parse_assignments(
        line.split()[0] for line in here("settings", "--preset", "big")[1].splitlines()
    )
    assert (
        list(listed) == list(Settings().flat()) and Settings().replace(listed).model.d_model == 1024
    )
    assert (
        "model.d_model=128" in here("settings")[1]
        and "no preset" in here("settings", "--preset", "huge")[2]
    )
    assert "one of scaled_dot, dot, additive" in here("settings")[1]


def test_chunks_keep_the_order_of_the_texts():
    texts = [source for source, _ in TRAINING[:700]]
    assert search_all(lambda chunk: list(map(str.upper, chunk)), texts, "", lines=True) == list(
        map(str.upper, texts)
    )


# Runs each command in turn. A bar is drawn at each update, as a fast machine might finish
# between two timed drawings.
EACH_COMMAND = """
import functools, json, sys
from rich.progress import Progress
from kformer.cli.main import app

Progress.update = functools.partialmethod(Progress.update, refresh=True)
for command in json.loads(sys.argv[1]):
    app(command, standalone_mode=False)
    print("END OF COMMAND", flush=True)
    print("END OF COMMAND", file=sys.stderr, flush=True)
"""


def at_a_terminal(*commands):
    """Return what each command wrote to standard output, and what each wrote to the terminal."""
    screen, terminal = pty.openpty()
    env = {"TERM": "xterm", "COLUMNS": "100"}
    words = [list(map(str, command)) for command in commands]
    process = start_python("-c", EACH_COMMAND, json.dumps(words), stderr=terminal, env=env)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # the process has closed it
        while chunk := os.read(screen, 1 << 16):
            shown += chunk
    out = process.communicate()[0]
    assert process.returncode == 0, shown
    plain = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    return out.decode().split("END OF COMMAND")[:-1], plain.split("END OF COMMAND")[:-1]


@pytest.mark.slow
def test_long_work_shows_a_bar_with_the_time_left(trained, translator, tmp_path):
    pairs = TRAINING[:200]
    corpus = write_corpus(tmp_path, pairs)
    outputs, (translating, evaluating, scoring, training) = at_a_terminal(
        ["translate", trained, corpus[0]],
        ["evaluate", trained, *corpus],
        ["score", trained, *corpus],
        ["train", *corpus, "--out", tmp_path / "run", "--steps", 30, *set_flags(TINY)],
    )
    assert outputs[0].splitlines() == translator.translate([source for source, _ in pairs])
    assert re.search(r"Translating .*\d+% .* left", translating)
    assert re.search(r"Translating .*\d+% .* left", evaluating)
    assert re.search(r"Scoring .*\d+% .* left", scoring)
    assert re.search(r"Training .*\d+% .* left", training) and "validation BLEU" in training
