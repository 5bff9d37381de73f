"""Adapting an approved translation to a source that differs from its own only in small ways."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from kformer.protection.markup import HAS_ORDER
from kformer.protection.spans import hide
from kformer.text.capitals import in_capitals, with_first_capital
from kformer.text.markers import LAYOUT, MARKERS, OPEN, PLACEHOLDER, TAGS, Marked
from kformer.text.patterns import compiled

_CLOSING = regex.compile(r"(?r)[\s.:!?…。：！？؟।]*$")
_TWO_KINDS = str.maketrans(
    {kind: OPEN if kind in TAGS + LAYOUT else PLACEHOLDER for kind in MARKERS}
)
_FULL_WIDTH = str.maketrans(".!?", "。！？")
_OPENING = {"?": "¿", "!": "¡"}


class _Text(NamedTuple):
    """A text, taken apart into what must match and what may differ."""

    words: str  # with a marker for each span
    spans: Sequence[str]
    closing: str  # its punctuation at the end

    @classmethod
    def of(cls, text: str) -> "_Text":
        marked = hide(text.strip(), protect=True, keep_lines=False)
        closing = _CLOSING.search(marked.text)
        return cls(marked.text[: closing.start()], marked.spans, closing[0].strip())


def outline(source: str) -> str:
    """Return what two sources must share for one's translation to be adapted to the other."""
    return _Text.of(source).words.translate(_TWO_KINDS).casefold()


def adapted(old_source: str, old_target: str, source: str, language: str | None) -> str:
    """Return `old_target` as a translation of `source`, or nothing if that would take a guess."""
    old = _Text.of(old_source)
    target = _Text.of(old_target)
    new = _Text.of(source)
    spans = _renamed(target.spans, old.spans, new.spans)
    words = _recased(target.words, old.words, new.words, language)
    if spans is None or words is None:
        return ""

    text = Marked(words, spans).filled()
    if old.closing == new.closing:
        own_length = len(Marked(target.words, target.spans).filled())
        return text + old_target.strip()[own_length:]
    is_own_stop = not old.closing and target.closing != new.closing  # such as an abbreviation's
    return _punctuated(text + target.closing if is_own_stop else text, new.closing, language)


def _renamed(spans: Sequence[str], old: Sequence[str], new: Sequence[str]) -> Sequence[str] | None:
    """Return a translation's spans with the new source's in place of the old source's."""
    if old == new:
        return spans
    names = dict(zip(old, new, strict=True))
    is_one_to_one = [names[span] for span in old] == list(new)
    if not is_one_to_one or sorted(spans) != sorted(old):
        return None
    must_keep_order = any(map(compiled(HAS_ORDER).fullmatch, new))
    if must_keep_order and spans != old:
        return None
    return [names[span] for span in spans]


def _recased(words: str, old: str, new: str, language: str | None) -> str | None:
    """Return a translation in the letter case of the new source. Capitals cannot be undone."""
    if old.isupper() and words.isupper() and not new.isupper():
        return None
    if in_capitals(new) and not in_capitals(old):
        return words.upper()
    if new[:1].isupper() and old[:1].islower():
        return with_first_capital(words)
    may_be_german = language is None or language.startswith("de")  # whose nouns need their capital
    if new[:1].islower() and old[:1].isupper() and words[1:2].islower() and not may_be_german:
        return words[0].lower() + words[1:]
    return words


def _punctuated(text: str, closing: str, language: str | None) -> str:
    """Return a text with this closing punctuation, as its language writes it."""
    is_spanish = language is not None and language.startswith("es")
    if is_spanish or text.startswith(("¿", "¡")):
        text = _OPENING.get(closing[-1:], "") + text.lstrip("¿¡")
    if regex.search(r"[\p{Han}\p{Hiragana}\p{Katakana}]$", text):
        closing = closing.translate(_FULL_WIDTH)
    return text + closing
