"""What kformer tells its user: progress, warnings and errors."""

import re
import sys

from kformer.support import progress

# The characters that a terminal would obey: control characters, and those that reverse text.
# Messages quote users' files, which may hold them.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class KformerError(ValueError):
    """A user error. The message names the cause and the way out."""

    def __str__(self) -> str:
        return printable(super().__str__())


def printable(text: str) -> str:
    r"""Return `text` with each character that a terminal would obey escaped, as in `\x1b`."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    """Report progress on standard error, which leaves standard output to results."""
    with progress.paused():
        print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Print a warning on standard error."""
    say(f"warning: {message}")
