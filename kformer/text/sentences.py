"""From a row of text to the parts that are translated one by one, and back.

The exported graph applies these same rules, so the patterns keep to what RE2 understands: no look-around.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from kformer.text.cleaning import clean

MAX_ROW = 16_384
"""Characters of a row that are translated. The rest is left out, and the row is flagged as truncated."""

# Only those that a capital can follow within a sentence matter.
_ABBREVIATIONS = (
    "Mr Mrs Ms Mx Dr Prof Sr Sra Jr St Mt Ft Gen Col Capt Lt Sgt Rev Hon Gov Sen Rep Pres Messrs Mme Mlle "
    "Inc Ltd Co Corp Bros Dept Univ Ave Blvd Rd No Nos Fig Vol Art Sec Ch Ed pp vs cf etc al approx est "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Okt Nov Dec Dez "
    "Hr Fr Nr Str Abb Abs Bd Dipl Ing Mio Mrd bzw ca usw vgl ggf evtl inkl bspw sog med Sig Dott Dra"
)
_BEFORE_ORDINAL = "(?i:am|im|vom|zum|zur|beim|ins|der|die|das|den|dem|des|bis|ab|seit|ein|eine)"  # "am 3. Mai"
_MONTHS = "Januar|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember"
_WORD_START = r"(^|[^\p{L}\p{M}\p{N}'’])"
_INITIALS = r"(?:[\p{Lu}\p{Ll}]\.)*[\p{Lu}\p{Ll}]"
_KEEP = "\x01"  # clean text holds neither this nor a newline
_BREAK = "\uffff"  # no character, but it survives cleaning

LINES = ((_BREAK, "\ufffd"), (r"\n[ \t\r]*([\n\p{Lu}\p{N}•*-])", rf"{_BREAK}\1"))
"""Before cleaning: a line such as a heading ends a sentence, unless the next line seems to go on with it."""

SPLITTING = (
    (rf"{_WORD_START}({_ABBREVIATIONS.replace(' ', '|')}|{_INITIALS})\.", rf"\1\2.{_KEEP}"),
    (rf"(^|[.:!?] |{_WORD_START}{_BEFORE_ORDINAL} )[0-9]{{1,3}}\.", rf"\0{_KEEP}"),
    (rf"([0-9]\.)( (?:{_MONTHS}))", rf"\1{_KEEP}\2"),
    (r"""\.\.+|[!?]["'“”’«»]""", rf"\0{_KEEP}"),  # after a quoted question, its speaker may follow
    (r"""([.!?।؟]["'“”’«»)\]]{0,3}) (["'“‘«»„(\[¿¡]{0,3}[\p{Lu}\p{Lo}])""", "\\1\n\\2"),
    (r"([。！？｡][”’）]{0,3}) ?([^。！？｡”’）」』)\"' ])", "\\1\n\\2"),  # not after 」, where Japanese goes on
    (_KEEP, ""),
    (f"[ \n]?{_BREAK}[ \n{_BREAK}]*", "\n"),
    ("^\n|\n$", ""),
)
"""Replacements that put a newline between the sentences of clean text. In doubt, they do not."""

JOINING = (("([\\p{Han}\\p{Hiragana}\\p{Katakana}\u3001-\u303f\uff01-\uff65][”’]?)\n", r"\1"),)
"""Chinese and Japanese have no space between sentences. Cleaning turns the newlines that are left into spaces."""


def split(text: str) -> list[str]:
    """The sentences of a text, cleaned. A blank has none."""
    marked = _replace(clean(_replace(text, LINES)), SPLITTING)
    return marked.split("\n") if marked else []


def join(translations: Iterable[str]) -> str:
    return clean(_replace("\n".join(translations), JOINING))


def _replace(text: str, rules: Iterable[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        text = regex.sub(pattern, replacement.replace(r"\0", r"\g<0>"), text)
    return text


class Cutter(NamedTuple):
    """Cuts a sentence that is longer than `limit` pieces into nearly equal parts, at the best place near each cut."""

    limit: int
    before: np.ndarray  # [vocab]: how good a cut is before each piece
    after: np.ndarray  # [vocab]: and after it

    @classmethod
    def of(cls, pieces: Sequence[str], limit: int) -> "Cutter":
        """The end of a clause is best, then a space, then any place outside a character's bytes."""
        before = [3 if p[0] == "▁" else -9 if regex.fullmatch("<0x[89AB].>", p) else 1 for p in pieces]
        after = [3 if p[-1] in "，、；：" else 1 if p[-1] in ",;:." else 0 for p in pieces]
        return cls(limit, np.array(before, np.int32), np.array(after, np.int32))

    @property
    def leeway(self) -> int:
        """How far a cut may move back."""
        return self.limit // 4

    def cut(self, ids: list[int]) -> list[list[int]]:
        if len(ids) <= self.limit:
            return [ids]
        count, pieces = math.ceil(len(ids) / (self.limit - self.leeway)), np.array(ids)
        places = (np.arange(1, count) * len(ids) // count)[:, None] - np.arange(self.leeway + 1)  # [cuts, choices]
        best = (self.after[pieces[places - 1]] + self.before[pieces[places]]).argmax(axis=1)
        return [part.tolist() for part in np.split(pieces, places[:, 0] - best)]
