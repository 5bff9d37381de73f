"""The list of a JSON file's drafts, which stands beside it since JSON has no place for a mark.

`de.json` has `de.drafts.txt`, with a JSON object on each line. A message is a draft while its line
is there and the file still has the text that the line gives, even if that text has moved.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from kformer.formats.file_names import stem_of
from kformer.formats.json_tree import Dotted, Key, Value, json_string
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes

_HEADING = (
    "# Drafts by kformer that wait for review. "
    "To approve one, edit its text in {}, or delete its line here."
)

Draft = dict[str, Any]
"""One line: the `key` as a list, the `source`, the `draft`, and a `note` on its origin."""


def list_path(file: Path) -> Path:
    """Return where the drafts of a file are listed. No app takes that name for one of its own."""
    real = file.resolve() if file.is_symlink() else file
    return real.with_name(f"{stem_of(real)}.drafts.txt")


def read_drafts(file: Path, root: Value) -> dict[Value, Draft]:
    """Return the strings of a file that are still drafts, each with its line and present key."""
    drafts = {}
    displaced = []
    for draft in _listed(list_path(file)):
        value = root.at(tuple(draft["key"]))
        if value and value.string == draft["draft"]:
            drafts[value] = draft
        else:
            displaced.append(draft)
    if displaced:
        _follow_moves(displaced, root, drafts)
    return drafts


def _listed(path: Path) -> Iterator[Draft]:
    """Yield the lines of a list, if there is one. Refuses a list that is damaged."""
    if not os.path.isfile(path):  # noqa: PTH113 (`Path.is_file` may raise)
        return
    notes = Notes(str(path))
    for number, line in enumerate(TextFile(path, None, notes).lines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        draft = _parsed(line)
        if draft is None:
            problem = "is not a draft as kformer lists it; restore the line, or delete it"
            raise notes.error(number, problem)
        yield draft


def _follow_moves(displaced: list[Draft], root: Value, drafts: dict[Value, Draft]) -> None:
    """Add to `drafts` the strings to which these lines' texts have moved.

    A text is sought under the same dotted key or in the same array and, if its key is gone, in the
    whole file. Where several strings could be the draft, all of them count as one.
    """
    places = _Places(root)
    by_place: dict[tuple[int, str], list[Value]] = defaultdict(list)
    for value in _unlisted_strings(root, drafts):
        by_place[places.of_value[value], value.string].append(value)

    dotted = Dotted.of(root)
    moved: dict[tuple[int, str], list[Draft]] = defaultdict(list)
    renamed: dict[str, list[Draft]] = defaultdict(list)
    for draft in displaced:
        place = (places.of_path(draft["key"]), draft["draft"])
        at_old_key = reduce(Dotted.at, draft["key"], dotted).value
        if place in by_place:
            moved[place].append(draft)
        elif at_old_key is None or at_old_key.kind != "string":
            renamed[draft["draft"]].append(draft)

    for place, lines in moved.items():
        drafts |= _assigned(lines, by_place[place])

    by_text: dict[str, list[Value]] = defaultdict(list)
    for value in _unlisted_strings(root, drafts):
        by_text[value.string].append(value)
    for text, lines in renamed.items():
        drafts |= _assigned(lines, by_text[text])


def _unlisted_strings(root: Value, drafts: dict[Value, Draft]) -> list[Value]:
    """Return the strings of a file that have no line yet, in their order."""
    strings = (value for value in root.walk() if value.string and value not in drafts)
    return sorted(strings, key=lambda value: value.start)


def _assigned(lines: list[Draft], strings: list[Value]) -> dict[Value, Draft]:
    """Give each string a line, in their order. The last line also serves any further strings."""
    endless = chain(lines, repeat(lines[-1]))
    return {
        value: line | {"key": list(value.path())}
        for value, line in zip(strings, endless, strict=False)
    }


class _Places:
    """Numbers the keys of a file, so that those that differ only in dots or indices are equal."""

    def __init__(self, root: Value) -> None:
        self._numbers: dict[tuple[int, str | None], int] = {}
        self.of_value = {root: 0}
        for parent in root.walk():
            for key, member in parent.members.items():
                self.of_value[member] = self._below(self.of_value[parent], key)

    def of_path(self, path: list[Key]) -> int:
        """Return the number for the keys that lead from the top of the file to a value."""
        return reduce(self._below, path, 0)

    def _below(self, place: int, key: Key) -> int:
        steps = [None] if isinstance(key, int) else key.split(".")
        for step in steps:
            place = self._numbers.setdefault((place, step), len(self._numbers) + 1)
        return place


def _parsed(line: str) -> Draft | None:
    try:
        draft = json.loads(line)
    except (ValueError, RecursionError):
        return None
    match draft:
        case {"key": list(path), "draft": str()} if all(isinstance(key, str | int) for key in path):
            return draft
    return None


def new_draft(path: tuple[Key, ...], source: str, text: str, note: str) -> Draft:
    """Return the line for a message that has just been filled."""
    return {"key": list(path), "source": source, "draft": text, "note": note}


def list_content(file: Path, drafts: Iterable[Draft]) -> bytes:
    """Return the list as it is saved, or nothing if there are no drafts."""
    lines = [json_string(draft) for draft in drafts]
    if not lines:
        return b""
    heading = _HEADING.format(json_string(file.name))
    return "".join(f"{line}\n" for line in [heading, *lines]).encode()
