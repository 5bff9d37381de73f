"""Accelerators: the mark before the letter that chooses a menu item, as in `&Open` or `E_xit`.

To a model the mark makes another word, so it is taken out. The same signs also stand in `T&Cs`
and `max_depth`, so a mark counts only in a file that shows, as a whole, that it uses one.
"""

from collections.abc import Collection
from dataclasses import dataclass

import regex

from kformer.text.cleaning import Pair

MARKS = ("&", "_", "~")
_LONGEST_LABEL = 200  # characters
_FEWEST_LABELS = 2
_LEAST_SHARE = 0.01  # of a file's messages

_NO_ENTITY = r"(?!#?\w+;)"
_NO_CODE_AFTER = r"(?![\w=(]|\.\w)"
_MARKED_WORD = regex.compile(
    rf"(?<![\w&~=])(?P<head>\p{{L}}*+)(?P<mark>[&_~]){_NO_ENTITY}"
    rf"(?P<tail>[\p{{L}}\p{{N}}\p{{M}}]++){_NO_CODE_AFTER}"
)
_IN_BRACKETS = regex.compile(r" ?[(（][&_~][A-Za-z0-9][)）]")  # as Chinese and Japanese write it


@dataclass(frozen=True)
class Accelerators:
    """How one file marks its accelerators. With no `mark`, it has none."""

    mark: str = ""
    words: frozenset[str] = frozenset()  # of the file, to tell `hi_dden` from `user_id`

    def __bool__(self) -> bool:
        return bool(self.mark)

    @classmethod
    def of(cls, sources: Collection[str], stated: str = "") -> "Accelerators":
        """Return the accelerators that a file's header has `stated`, or that its messages show."""
        mark = stated if stated in MARKS else _mark_shown_by(sources)
        if mark != "_":
            return cls(mark)
        words = (word for source in sources for word in regex.findall(r"\w+", source.lower()))
        return cls(mark, frozenset(words))

    def find(self, text: str) -> int | None:
        """Return the index of the mark in a label, if it has exactly one."""
        word = _marked_word(text, self.mark)
        if word is None:
            return None
        if word["head"] and word["tail"][0].isupper():  # `T&Cs`, `Drag&Drop`
            return None
        if self.mark == "_" and not self._is_ordinary(word["head"] + word["tail"]):
            return None
        return word.start("mark")

    def removed(self, source: str, target: str) -> Pair:
        """Return a source and its translation without their accelerators."""
        place = self.find(source)
        if place is not None:
            source = source[:place] + source[place + 1 :]
            target = _IN_BRACKETS.sub("", target)
            mark = rf"(?<!&){regex.escape(self.mark)}(?=[\p{{L}}\p{{N}}]){_NO_ENTITY}"
            target = regex.sub(mark, "", target, count=1)
        return self.unescaped(source), self.unescaped(target)

    def unescaped(self, text: str) -> str:
        """Return the text with `&&` as the one ampersand that the program shows."""
        return text.replace("&&", "&") if self.mark == "&" else text

    def _is_ordinary(self, word: str) -> bool:
        """Return whether this is a word, and not a name from a program with its underscore gone."""
        return word.istitle() or word.lower() in self.words or word.isupper()


NO_ACCELERATORS = Accelerators()


def _mark_shown_by(sources: Collection[str]) -> str:
    """Return the mark that stands before a capital in enough of these messages, if one does."""
    distinct = set(sources)
    needed = max(min(_FEWEST_LABELS, len(distinct)), _LEAST_SHARE * len(distinct), 1)
    counts = {mark: sum(_shows(source, mark) for source in distinct) for mark in "&_"}
    commonest = max(counts, key=counts.__getitem__)
    return commonest if counts[commonest] >= needed else ""


def _shows(text: str, mark: str) -> bool:
    word = _marked_word(text, mark)
    return word is not None and not word["head"] and word["tail"].istitle()


def _marked_word(text: str, mark: str) -> regex.Match[str] | None:
    """Return the only word of a label that holds `mark`."""
    if not mark or mark not in text or len(text) > _LONGEST_LABEL or "://" in text:
        return None
    if mark == "_" and text.count(mark) > 1:  # Markdown's emphasis, or a name beside the mark
        return None
    words = [word for word in _MARKED_WORD.finditer(text) if word["mark"] == mark]
    return words[0] if len(words) == 1 else None
