"""The list of a JSON file's drafts, which stands beside it since JSON has no place for a mark.

`de.json` has `de.drafts.txt`, with a JSON object on each line. A message is a draft while its line
is there and the file still has the text that the line gives.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kformer.formats.file_names import stem_of
from kformer.formats.json_tree import Key, Value, json_string
from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes

_HEADING = "# Drafts by kformer that wait for review. To approve one, edit its text in {}, or delete its line here."

Draft = dict[str, Any]
"""One line: the `key` as a list, the `source`, the `draft`, and a `note` on where that came from."""


def list_path(file: Path) -> Path:
    """Return where the drafts of a file are listed. No app takes that name for one of its own."""
    real = file.resolve() if file.is_symlink() else file
    return real.with_name(f"{stem_of(real)}.drafts.txt")


def read_drafts(file: Path, root: Value) -> dict[Value, Draft]:
    """Return the strings of a file that are still drafts, each with its line."""
    path = list_path(file)
    if not os.path.isfile(path):  # noqa: PTH113 (`Path.is_file` may raise)
        return {}
    notes = Notes(str(path))
    drafts = {}
    for number, line in enumerate(TextFile(path, None, notes).lines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        draft = _parsed(line)
        if draft is None:
            raise notes.error(
                number, "is not a draft as kformer lists it; restore the line, or delete it"
            )
        value = root.at(tuple(draft["key"]))
        if value and value.string == draft["draft"]:
            drafts[value] = draft
    return drafts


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
