"""The `kformer` command, and what it does with mistakes."""

import atexit
import contextlib
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import kformer
from kformer.cli.demo import demo
from kformer.cli.evaluate import evaluate, score
from kformer.cli.inspect import inspect
from kformer.cli.models import export, import_model, serve
from kformer.cli.train import settings, train
from kformer.cli.translate import translate
from kformer.cli.translate_file import translate_file
from kformer.support.messages import KformerError, say

# Each command's function, and the arguments of the example in its help.
_COMMANDS: dict[str, tuple[Callable[..., None], str]] = {
    "demo": (demo, "--out runs/demo"),
    "import": (import_model, "google-t5/t5-small --to de --out models/en-de"),
    "inspect": (inspect, "train.en train.de"),
    "settings": (settings, "--preset base"),
    "train": (train, "pairs.tsv --from models/en-de --out runs/ui --minutes 10"),
    "translate": (translate, "runs/ui input.txt --glossary terms.csv"),
    "translate-file": (translate_file, "runs/ui messages.pot --out de.po --to de"),
    "evaluate": (evaluate, "runs/ui test.tsv --against models/en-de --report ui.html"),
    "score": (score, "runs/ui test.en test.de"),
    "export": (export, "runs/ui serving/ui"),
    "serve": (serve, "serving/ui --port 8501"),
}

app = typer.Typer(
    help="The Transformer in Keras 3, from a parallel corpus to a served translator.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    epilog="Example: kformer train --help",
)
for name, (command, example) in _COMMANDS.items():
    app.command(name, epilog=f"Example:\n\nkformer {name} {example}")(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"kformer {kformer.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Declare the options that come before a command's name."""


def main() -> None:
    """Run the command in `sys.argv`. A user's mistake ends it with one sentence, and status 1."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="kformer")
    except KformerError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:  # such as a full disk under redirected output
        say(f"error: {error}")
        # Discard what is left of the output, or Python would complain again as it exits.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, sys.stdout.fileno())
        sys.exit(1)


def run() -> None:
    """Run `main`, and end the process as soon as all exit handlers have run.

    Freeing TensorFlow's objects one by one after that can take most of a minute, and would break a
    time budget.
    """

    def leave() -> None:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    status = 1
    atexit.register(leave)  # the first to be registered runs last
    try:
        main()
    except SystemExit as stop:
        status = _exit_status(stop)
        raise


def _exit_status(stop: SystemExit) -> int:
    """Return the status that Python would exit with: the code, 0 for none, or 1 for a message."""
    if isinstance(stop.code, int):
        return stop.code
    return 0 if stop.code is None else 1
