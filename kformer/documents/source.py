"""A document's lines as they were read, so that the ones that are not translated can be written back unchanged."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from kformer.corpus.lines import TextFile
from kformer.corpus.report import Notes


class Edit(NamedTuple):
    """Puts `lines` in the place of a document's `lines[start:stop]`."""

    start: int
    stop: int
    lines: list[str]


@dataclass(frozen=True)
class Source:
    lines: list[str]  # without their ends
    ends: list[str]  # LF, CRLF or CR for each line, and nothing for the last
    codec: str
    has_bom: bool
    notes: Notes  # what the summary will say

    @classmethod
    def read(cls, file: TextFile, notes: Notes) -> "Source":
        text = "".join(file.text())
        parts = re.split(r"(\r{0,2}\n)" if "\n" in text else r"(\r)", text)
        codec = "utf-8" if notes.lines() else file.codec()  # its one remark is that the named encoding was overruled
        return cls(parts[::2], [*parts[1::2], ""], codec, codec in ("utf-8-sig", "utf_16", "utf_32"), notes)

    def edited(self, edits: Iterable[Edit]) -> str:
        """The text after edits that do not overlap. New lines end as the ones that they replace."""
        pieces = list(map(str.__add__, self.lines, self.ends))
        for start, stop, new in edits:
            text = (self.ends[start] or self.ends[0]).join(new) + self.ends[stop - 1] if new else ""
            pieces[start:stop] = [text] + [""] * (stop - start - 1)
        return "".join(pieces)
