"""What kformer tells its user: progress, warnings and mistakes."""

import sys


class KformerError(ValueError):
    """A problem that the user can mend. The message names the cause and the way out."""


def say(message: str) -> None:
    """Report progress on standard error, which leaves standard output to results."""
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")
