"""An XLIFF file as a document to fill."""

import re
from collections.abc import Iterator, Mapping, Sequence

from kformer.formats.document import NOTE, Edit, Filled, Original, find_accelerators
from kformer.formats.inline import Codes
from kformer.formats.plurals import GERMANIC, Plurals
from kformer.formats.xliff import states, symfony
from kformer.formats.xliff.file import Segment, XliffFile, origin_notes
from kformer.formats.xliff.inline import text_of
from kformer.formats.xml_tree import Element, escaped
from kformer.support.languages import Languages
from kformer.support.messages import KformerError


class Xliff:
    """An XLIFF file to fill.

    It has the `segments` of `file`, whose sources stand in `original`: the same file, or another.
    """

    done = "entries filled and marked for review"
    is_resumable = True

    def __init__(
        self, file: XliffFile, segments: Sequence[Segment], original: Original, languages: Languages
    ) -> None:
        self.original = original
        self.result = file.original
        self.languages = languages
        self.is_unrelated = False
        self.units: Sequence[Segment] = symfony.with_choices(segments, original.notes)
        self._file = file
        find_accelerators(self.units, original.notes)

    @classmethod
    def of(cls, file: XliffFile) -> "Xliff":
        """Return a file that holds both its sources and their translations."""
        if file.has_keys:
            file.original.notes.remark("found keys in place of sources, as in Symfony")
        is_template = file.header.source == file.header.target
        languages = Languages(file.header.source) if is_template else file.header
        return cls(file, file.segments, file.original, languages)

    def plurals(self, language: str | None) -> Plurals | None:
        """Return a rule that carries the language. XLIFF has no plurals but Symfony's."""
        return GERMANIC._replace(language=language)

    def written(self, translations: Mapping[Segment, Filled], language: str | None) -> bytes:
        """Return the file with these targets, each marked for review and given a note."""
        if translations and self._file.is_v2 and not (language or self.languages.target):
            raise KformerError(
                f"{self.result.notes.name} must name the language of its targets; give it as --to."
            )
        edits: list[Edit] = []
        if language and not self.languages.target:
            attributes = {self._file.target_attribute: language}
            edits += [head.with_attributes(attributes) for head in self._file.heads]

        notes: dict[Element, list[str]] = {}
        for segment, filled in translations.items():
            text = "|".join(filled.forms)
            edits += self._with_target(segment, text)
            if segment.state == "fuzzy" and segment.unit not in notes:
                edits += [note.removed(self.result) for note in origin_notes(segment.unit)]
            notes.setdefault(segment.unit, []).append(filled.note)
            old = self._old_text(segment)
            if old.strip() and old not in (segment.source, text):
                notes[segment.unit].append(f"{NOTE} was: {old}")
        for unit, texts in notes.items():
            edits += self._with_notes(unit, texts)
        return self.result.encoded(self.result.edited(edits))

    def _old_text(self, segment: Segment) -> str:
        target = segment.holder.child("target")
        return text_of(target, self.result, Codes()) if target else ""

    def _with_target(self, segment: Segment, text: str) -> Iterator[Edit]:
        """Yield the edits that give a segment its target and its state."""
        holder = segment.holder
        *_, last = holder.children("source", "seg-source", "target")
        tag = f"{last.prefix}target"
        is_new = last.name != "target"
        opening = f"<{tag}>" if is_new else re.sub(r"(?<!\s)\s*+/>$", ">", last.opening)
        if not self._file.is_v2:
            opening = Element(tag, {}, 0, 0, opening).with_attributes(states.DRAFT_IN_1_2).text
        content = segment.codes.filled(text, lambda prose: escaped(prose, segment.uses_cdata))
        target = f"{opening}{content}</{tag}>"
        if is_new:
            yield Edit(last.stop, last.stop, self.result.before(last.start) + target, segment)
        else:
            yield Edit(last.start, last.stop, target, segment)

        if self._file.is_v2:
            yield holder.with_attributes(states.DRAFT_IN_2_0)
        elif holder.get("approved") == "yes":
            yield holder.with_attributes({"approved": "no"})

    def _with_notes(self, unit: Element, texts: list[str]) -> list[Edit]:
        """Return the edits that add notes to a unit. In 2.0 they stand in its one `<notes>`."""
        notes = [f"<{unit.prefix}note>{escaped(text)}</{unit.prefix}note>" for text in texts]
        held = unit.child("notes")
        if not self._file.is_v2:
            *_, last = unit.children("source", "seg-source", "target")
        elif held and held.child("note"):
            *_, last = held.children("note")
        elif held:
            return held.appending([Edit(0, 0, note) for note in notes], self.result)
        else:
            at = next(unit.children("originalData", "segment", "ignorable")).start
            element = f"<{unit.prefix}notes>{''.join(notes)}</{unit.prefix}notes>"
            return [Edit(at, at, element + self.result.before(at))]
        line = self.result.before(last.start)
        return [Edit(last.stop, last.stop, line + note) for note in notes]
