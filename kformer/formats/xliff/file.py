"""Reading an XLIFF file into its segments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kformer.formats import file_languages
from kformer.formats.document import NOTE, ONLY_A_KEY, Original, Unit
from kformer.formats.inline import Codes
from kformer.formats.numbered_plurals import symfony_rule
from kformer.formats.plurals import Plurals
from kformer.formats.xliff import states
from kformer.formats.xliff.inline import has_words, text_of
from kformer.formats.xml_tree import Element, has_cdata, parse_xml
from kformer.support.languages import Languages, language_of
from kformer.support.messages import KformerError

_ONE_WORD = re.compile(r"[\w.-]+")
_JOINED = re.compile(r"[^\W_][._][^\W_]")
_PLACEHOLDER = re.compile(r"%\w++%|\{\{")


@dataclass(eq=False, kw_only=True)
class Segment(Unit):
    """A source with its target. In 2.0 a unit may have several."""

    unit: Element
    holder: Element  # of the source and the target: in 1.2 the unit itself
    number: int  # within its unit
    uses_cdata: bool = False

    @property
    def name(self) -> str:
        """The key that the unit states for its message, if it does."""
        return self.unit.get("resname") or self.unit.get("name")

    def rule(self, usual: Plurals) -> Plurals | None:
        """Return Symfony's rule for a plural. With no number, `Yes|No` may be no plural at all."""
        if self.plural is None:
            return usual
        rule = symfony_rule(usual.language)
        keeps_its_parts = rule is not None and rule.nplurals == 2
        return rule if keeps_its_parts or _PLACEHOLDER.search(self.plural) else None


class XliffFile:
    """The segments of one file, and what its header says."""

    def __init__(self, original: Original) -> None:
        self.original = original
        self._root = parse_xml(original, "xliff")
        self.is_v2 = self._root.get("version").startswith("2")
        self.files = list(self._root.children("file"))
        self.heads = [self._root] if self.is_v2 else self.files  # which name the languages
        self.target_attribute = "trgLang" if self.is_v2 else "target-language"
        source_attribute = "srcLang" if self.is_v2 else "source-language"
        self.header = Languages(
            self._language(source_attribute), self._language(self.target_attribute)
        )

        self._marks_approval = bool(re.search(r"""\sapproved=["']yes""", original.text))
        self.segments = [segment for file in self.files for segment in self._read(file, True, file)]
        key_count = sum(_is_key(segment.source) for segment in self.segments)
        self.has_keys = 2 * key_count > len(self.segments)
        for segment in self.segments:
            if self.has_keys and _ONE_WORD.fullmatch(segment.source):
                segment.problem = ONLY_A_KEY

    @property
    def languages(self) -> Languages:
        """What the header says and, where that is silent, the name."""
        return file_languages.of_bilingual_file(self.header, Path(self.original.notes.name))

    @property
    def is_source(self) -> bool:
        """Whether its targets are the text to translate, as in Symfony's `messages.en.xlf`."""
        source, target = self.languages
        has_targets = any(segment.forms[0] for segment in self.segments)
        return has_targets and target is not None and source == target

    def with_source(
        self, segment: Segment, element: Element, keeps_segments: bool = False
    ) -> Segment:
        """Return a segment with the text of one of this file's elements as its source."""
        codes = Codes()
        source = text_of(element, self.original, codes, keeps_segments)
        uses_cdata = has_cdata(element, self.original)
        return replace(
            segment, source=source, codes=codes, line=element.line, uses_cdata=uses_cdata
        )

    def _language(self, attribute: str) -> str | None:
        """Return the one language that the header gives in this attribute, if it gives any."""
        found = {language_of(head.get(attribute)) for head in self.heads} - {None}
        if len(found) > 1:
            problem = f"{self.original.notes.name} has <file>s in several languages"
            raise KformerError(f"{problem}; split it by language.")
        return next(iter(found), None)

    def _read(self, parent: Element, translates: bool, file: Element) -> Iterator[Segment]:
        """Yield the segments within an element, apart from those under `translate="no"`."""
        if parent.get("translate"):
            translates = parent.get("translate") != "no"
        if parent.name not in ("unit", "trans-unit"):
            for child in parent.children("body", "group", "unit", "trans-unit"):
                yield from self._read(child, translates, file)
        elif translates:
            yield from self._segments(parent, file.get("original") if len(self.files) > 1 else "")

    def _segments(self, unit: Element, file_name: str) -> Iterator[Segment]:
        """Yield the segments of one unit that have a source."""
        is_own_draft = any(origin_notes(unit))
        holders = unit.children("segment") if self.is_v2 else [unit]
        for number, holder in enumerate(holders):
            source = holder.child("source")
            if source is None or not source.content:
                continue
            target = holder.child("target")
            text = self._translation(holder, source, target) if target else ""
            state: states.State = "approved"
            if target and text:
                state = states.review_state(holder, target, self._marks_approval)
            segment = Segment(
                line=source.line,
                source="",
                forms=[text],
                state=state,
                key=f"{file_name}/{unit.get('id')}/{number}",
                is_own_draft=is_own_draft,
                unit=unit,
                holder=holder,
                number=number,
            )
            if text:
                yield self.with_source(segment, source)
            else:
                segmented = holder.child("seg-source") or source
                yield self.with_source(segment, segmented, keeps_segments=True)

    def _translation(self, holder: Element, source: Element, target: Element) -> str:
        """Return a target's text, or nothing if that only holds the place of a translation."""
        if states.state_holder(holder, target).get("state") in states.UNFILLED:
            return ""
        text = text_of(target, self.original, Codes())
        source_text = text_of(source, self.original, Codes())
        if text == f"__{source_text}":  # as Symfony's extractor writes it
            return ""
        return text if has_words(text) or not has_words(source_text) else ""


def origin_notes(unit: Element) -> Iterator[Element]:
    """Yield the notes in which kformer said where a unit's draft came from."""
    for note in (unit.child("notes") or unit).children("note"):
        text = "".join(part for part in note.content if isinstance(part, str))
        if text.startswith(f"{NOTE} from "):
            yield note


def _is_key(source: str) -> bool:
    """Return whether a source is a name such as `menu.open` or `not_available`."""
    return bool(_ONE_WORD.fullmatch(source) and _JOINED.search(source))
