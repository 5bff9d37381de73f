"""What a document needs from a translator, and what it says about a translation that falls short."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from kformer.corpus.report import Notes
from kformer.messages import warn
from kformer.text.sentences import MAX_ROW


class Result(Protocol):
    """The part of `kformer.Translation` that is used here."""

    @property
    def translation(self) -> str: ...
    @property
    def truncated(self) -> bool: ...


Search = Callable[[list[str]], Sequence[Result]]
Results = Mapping[str, Result]  # by source text


def usable(source: str, results: Results, line: int, notes: Notes) -> str | None:
    """The translation of `source`. One that reached its length limit is still worth editing; half of a text is not."""
    if len(source) > MAX_ROW:
        give_up(f"it has more than {MAX_ROW:,} characters", line, notes)
    elif not results[source].translation.strip():
        give_up("the translation is empty", line, notes)
    else:
        if results[source].truncated:
            warn(f"{notes.name}, line {line}: the translation was cut at its length limit; check it for missing words")
            notes.count("cut at the length limit", line)
        return results[source].translation
    return None


def give_up(reason: str, line: int, notes: Notes) -> None:
    warn(f"{notes.name}, line {line}: left untranslated, because {reason}")
    notes.count("left untranslated", line)
