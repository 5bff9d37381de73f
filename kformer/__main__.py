"""Runs the command line for `python -m kformer`."""

from kformer.cli.main import run

run()
