"""Joining two XLIFF files as Symfony has them: the first one's targets are the source text."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from kformer.formats.document import Edit, are_unrelated
from kformer.formats.xliff import states
from kformer.formats.xliff.document import Xliff
from kformer.formats.xliff.file import Segment, XliffFile
from kformer.formats.xml_tree import Element
from kformer.support.languages import Languages
from kformer.support.messages import KformerError


def joined(source: XliffFile, target: XliffFile | None) -> Xliff:
    """Return `target` with the units that it lacks, and with the text of `source` as its sources.

    With no `target`, that is a copy of `source` without its translations.
    """
    bare = _without_targets(source)
    result = _with_lacking_units(target, bare) if target else bare
    index = _Index(result)
    counterparts = {index.find(own): own for own in source.segments}
    segments = [_with_text_of(own, other, source) for other, own in counterparts.items() if other]

    if source.has_keys:
        source.original.notes.remark(
            "found keys in place of sources, as in Symfony, so the targets are translated"
        )
    languages = Languages(source.header.target, target.header.target if target else None)
    document = Xliff(result, segments, source.original, languages)
    if target is not None:
        document.is_unrelated = are_unrelated(_messages(source), _messages(target))
    return document


class _Index:
    """Finds the segment of a file that has the same message as a segment of another."""

    def __init__(self, file: XliffFile) -> None:
        segments = file.segments
        self._by_name = {(each.name, each.number): each for each in segments if each.name}
        self._by_id = {(each.key, each.source): each for each in segments}
        self._by_source = {each.source: each for each in segments}

    def find(self, segment: Segment) -> Segment | None:
        """Return this file's segment for the same message, if it has one.

        Tools renumber units, so it goes by the unit's name, by its id and source, or by its source.
        """
        named = self._by_name.get((segment.name, segment.number))
        if named:
            return named
        same_id = self._by_id.get((segment.key, segment.source))
        if same_id and not (same_id.name and segment.name):
            return same_id
        same_source = self._by_source.get(segment.source)
        if same_source and _identity(same_source) == _identity(segment):
            return same_source
        return None


def _identity(segment: Segment) -> str:
    """Return the key by which an app asks for a message: its name, or else its source."""
    return segment.name or segment.source


def _messages(file: XliffFile) -> set[str]:
    return {segment.source for segment in file.segments}


def _without_targets(file: XliffFile) -> XliffFile:
    """Return a copy of a file without its translations and their marks of approval."""
    original = file.original
    edits = []
    for holder in (segment.holder for segment in file.segments):
        edits += [target.removed(original) for target in holder.children("target")]
        opening = states.APPROVAL.sub("", holder.opening)
        edits.append(Edit(holder.start, holder.start + len(holder.opening), opening))
    return XliffFile(original.with_text(original.edited(edits)))


def _with_lacking_units(target: XliffFile, bare: XliffFile) -> XliffFile:
    """Return `target` with those units of `bare` at its end that it does not have."""
    if bare.is_v2 != target.is_v2 or not target.files:
        raise KformerError(
            f"{target.original.notes.name} is not XLIFF of the same version; convert it."
        )
    index = _Index(target)
    lacking = dict.fromkeys(
        segment.unit for segment in bare.segments if index.find(segment) is None
    )
    taken = {element.get("id") for file in target.files for element in _descendants(file)}
    edits = []
    for unit in lacking:
        text = _with_free_id(unit, bare, taken)
        edits.append(Edit(0, 0, re.sub(r"\r\n?|\n", target.original.line_end(0), text)))
    last = target.files[-1].child("body") or target.files[-1]
    text = target.original.edited(last.appending(edits, target.original))
    return XliffFile(target.original.with_text(text))


def _descendants(element: Element) -> Iterator[Element]:
    for child in element.children("body", "group", "unit", "trans-unit"):
        yield child
        yield from _descendants(child)


def _with_free_id(unit: Element, file: XliffFile, taken: set[str]) -> str:
    """Return a unit as it is written, with an id that is not `taken`, as the schema demands."""
    own = unit.get("id")
    numbered = (f"{own}-{number}" for number in itertools.count(len(taken)))
    candidates = itertools.chain([own], numbered)
    free = next(candidate for candidate in candidates if candidate not in taken)
    taken.add(free)
    edits = [] if free == own else [unit.with_attributes({"id": free})]
    return file.original.before(unit.start) + file.original.part(unit.start, unit.stop, edits)


def _with_text_of(own: Segment, other: Segment, source: XliffFile) -> Segment:
    """Return `other` with the target of `own` as its source, or failing that, with its source."""
    target = own.holder.child("target")
    if target and own.forms[0]:
        state = "unreviewed" if own.is_own_draft and own.state != "approved" else other.state
        return source.with_source(replace(other, problem="", state=state), target)
    element = own.holder.child("source") or own.holder
    return source.with_source(replace(other, problem=own.problem), element)
