"""Approved translations, which come before the model's."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex

from kformer.formats.document import Unit
from kformer.formats.plurals import Plurals
from kformer.protection.markup import HAS_ORDER
from kformer.protection.spans import hide
from kformer.text.accelerators import without_accelerators
from kformer.text.capitals import in_capitals, with_first_capital
from kformer.text.markers import LAYOUT, MARKERS, OPEN, PLACEHOLDER, TAGS, Marked
from kformer.text.patterns import compiled
from kformer.text.sentences import MAX_ROW

CONTROL = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff]")  # what an escape can give, and a model cannot
_CLOSING = regex.compile(r"(?r)[\s.:!?…。：！？؟।]*$")
_KINDS = str.maketrans({kind: OPEN if kind in TAGS + LAYOUT else PLACEHOLDER for kind in MARKERS})
_WIDE = str.maketrans(".!?", "。！？")


class Match(NamedTuple):
    text: str
    origin: str
    unit: Unit  # that it was approved for


class Memory:
    """Of several translations of a text, one for the same context comes first, and then the first that was added."""

    def __init__(self) -> None:
        self._exact: dict[tuple[str | None, ...], Match] = {}
        self._similar: dict[str, list[Match]] = {}

    def add(self, units: Iterable[Unit], plurals: Plurals, origin: str) -> None:
        for unit in units:
            forms = unit.forms_in(plurals)
            if all(forms) and unit.state == "approved" and not (unit.problem or CONTROL.search("".join(forms))):
                for number, form in enumerate(forms):
                    for key in _keys(unit, number, len(forms), plurals):
                        self._exact.setdefault(key, Match(form, origin, unit))
                if unit.plural is None and len(unit.source) <= MAX_ROW:
                    outline = _outline(without_accelerators(unit.source, forms[0])[0])
                    self._similar.setdefault(outline, []).append(Match(forms[0], origin, unit))

    def exact(self, unit: Unit, number: int, count: int, plurals: Plurals) -> Iterator[Match]:
        """For one of a unit's `count` forms."""
        return filter(None, map(self._exact.get, _keys(unit, number, count, plurals)))

    def similar(self, source: str, language: str | None) -> Iterator[Match]:
        """Adapted from texts that differ in letter case, accelerator, closing punctuation or placeholders' names."""
        for match in self._similar.get(_outline(source), ())[:8] if self._similar else ():
            if text := _adapted(*without_accelerators(match.unit.source, match.text), source, language):
                yield match._replace(text=text)


def _keys(unit: Unit, number: int, count: int, plurals: Plurals) -> list[tuple[str | None, ...]]:
    """What another form must share with this one to stand in for it, best first."""
    keys = [(unit.source, unit.plural, f"{number} of {count}")] if unit.plural is not None else []
    if not keys or number == plurals.singular:
        keys.append((unit.source, "", ""))
    elif count <= 2:
        keys.append((unit.plural or "", "", ""))
    return [(*key, *context) for key in keys for context in ([unit.key], [])]


def _parts(text: str) -> tuple[Marked, str]:
    """Its words and spans, and its closing punctuation."""
    marked = hide(text.strip(), protect=True, keep_lines=False)
    closing = _CLOSING.search(marked.text)
    return marked._replace(text=marked.text[: closing.start()]), closing[0].strip()


def _outline(source: str) -> str:
    return _parts(source)[0].text.translate(_KINDS).casefold()


def _adapted(old_source: str, old_target: str, source: str, language: str | None) -> str:
    """Empty where that needs a guess, as at the case of a translation in capitals."""
    (old, old_end), (target, end), (new, new_end) = map(_parts, (old_source, old_target, source))
    text, spans = target.text, target.spans
    if old.spans != new.spans:
        names = dict(zip(old.spans, new.spans, strict=True))
        has_order = any(map(compiled(HAS_ORDER).fullmatch, new.spans))
        if sorted(spans) != sorted(old.spans) or [names[x] for x in old.spans] != list(new.spans):
            return ""
        if has_order and spans != old.spans:
            return ""
        spans = [names[span] for span in spans]
    if old.text.isupper() and not new.text.isupper() and text.isupper():
        return ""
    if in_capitals(new.text) and not in_capitals(old.text):
        text = text.upper()
    elif new.text[:1].isupper() and old.text[:1].islower():
        text = with_first_capital(text)
    elif new.text[:1].islower() and old.text[:1].isupper() and text[1:2].islower() and (language or "de")[:2] != "de":
        text = text[0].lower() + text[1:]  # a German noun would need its capital
    if old_end == new_end:
        return Marked(text, spans).filled() + old_target.strip()[len(target.filled()) :]
    if text.startswith(("¿", "¡")) or ((language or "")[:2] == "es" and new_end[-1:] in ("?", "!")):
        text = {"?": "¿", "!": "¡"}.get(new_end[-1:], "") + text.lstrip("¿¡")
    is_wide = regex.search(r"[\p{Han}\p{Hiragana}\p{Katakana}]$", text)
    own = end if not old_end and end != new_end else ""  # such as an abbreviation's stop
    return Marked(text, spans).filled() + own + (new_end.translate(_WIDE) if is_wide else new_end)
