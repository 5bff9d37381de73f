"""A document's text as it was read, so that all that is not translated can be written back unchanged."""

import re
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from kformer.corpus.lines import TextFile
from kformer.corpus.report import Notes


class Edit(NamedTuple):
    """Puts `text` in the place of a document's `text[start:stop]`."""

    start: int
    stop: int
    text: str


class Source:
    def __init__(self, file: TextFile, notes: Notes) -> None:
        self.text, self.notes = "".join(file.text()), notes  # `notes` are what the summary will say
        parts = re.split(r"(\r{0,2}\n)" if "\n" in self.text else r"(\r)", self.text)
        self.lines, self.ends = parts[::2], [*parts[1::2], ""]  # LF, CRLF or CR, and nothing for the last line
        self._starts = [0, *accumulate(map(len, parts)), len(self.text)][::2]
        self.codec = "utf-8" if notes.lines() else file.codec()  # its one remark is that the encoding was overruled
        self.has_bom = self.codec in ("utf-8-sig", "utf_16", "utf_32")

    def line_end(self, index: int) -> str:
        """For new lines beside this one."""
        return self.ends[index] or self.ends[0] or "\n"

    def with_line(self, index: int, line: str) -> Edit:
        """The edit that replaces a line or, for an empty `line`, removes it."""
        return Edit(self._starts[index], self._starts[index + 1], line and line + self.ends[index])

    def edited(self, edits: Iterable[Edit]) -> str:
        """The text after edits that do not overlap."""
        parts, done = [], 0
        for start, stop, text in sorted(edits, key=lambda edit: edit.start):
            parts += [self.text[done:start], text]
            done = stop
        return "".join([*parts, self.text[done:]])
