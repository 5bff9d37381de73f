"""Joining two XLIFF files, of which the first has the source language as its targets, as in Symfony."""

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
    document.is_unrelated = target is not None and are_unrelated(
        _messages(source), _messages(target)
    )
    return document


class _Index:
    """Finds the segment of a file that has the same message as a segment of another."""

    def __init__(self, file: XliffFile) -> None:
        self._by_name = {(x.name, x.number): x for x in file.segments if x.name}
        self._by_id = {(x.key, x.source): x for x in file.segments}
        self._by_source = {x.source: x for x in file.segments}

    def find(self, segment: Segment) -> Segment | None:
        """Go by the unit's name, by its id and source, or by its source, as tools renumber units."""
        named = self._by_name.get((segment.name, segment.number))
        if named:
            return named
        same_id = self._by_id.get((segment.key, segment.source))
        if same_id and not (same_id.name and segment.name):
            return same_id
        same_source = self._by_source.get(segment.source)
        if same_source and (same_source.name or same_source.source) == (
            segment.name or segment.source
        ):
            return same_source
        return None


def _messages(file: XliffFile) -> set[str]:
    return {segment.source for segment in file.segments}


def _without_targets(file: XliffFile) -> XliffFile:
    original = file.original
    edits = []
    for holder in (segment.holder for segment in file.segments):
        edits += [target.removed(original) for target in holder.children("target")]
        edits.append(
            Edit(
                holder.start,
                holder.start + len(holder.opening),
                states.APPROVAL.sub("", holder.opening),
            )
        )
    return XliffFile(original.with_text(original.edited(edits)))


def _with_lacking_units(target: XliffFile, bare: XliffFile) -> XliffFile:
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
    candidates = itertools.chain(
        [own], (f"{own}-{number}" for number in itertools.count(len(taken)))
    )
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
    return source.with_source(
        replace(other, problem=own.problem), own.holder.child("source") or own.holder
    )
