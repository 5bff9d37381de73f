"""Symfony's choices within one message: `one file|%count% files`, or `{0} none|]0,Inf[ some`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kformer.formats.notes import Notes
from kformer.formats.xliff.file import Segment
from kformer.text.markers import LAYOUT

_SET = r"\{[\d, ]++\}"
_INTERVAL = r"[][][-\dInf]++, ?[-+*\dInf]++[][]"
_BRANCH = re.compile(rf"(?:^|\|)(?:{_SET}|{_INTERVAL}) ?|(?<=\S)\|(?=\S)")
_PLACEHOLDER = re.compile(r"%\w++%|\{\{")


def with_choices(segments: Sequence[Segment], notes: Notes) -> list[Segment]:
    """Return the segments with their bars understood.

    A bar parts the singular from the plural only if most of the file's bars plainly do. Any other
    is kept, and the parts between bars are translated one by one.
    """
    branches = {
        segment: _BRANCH.findall(segment.source) for segment in segments if "|" in segment.source
    }
    of_two_parts = [segment for segment, found in branches.items() if found == ["|"]]
    counted = sum(_has_a_number(segment.source) for segment in of_two_parts)
    are_mostly_counted = 2 * counted >= len(of_two_parts)
    plurals = set(of_two_parts) if are_mostly_counted else set()
    if plurals:
        notes.remark("found Symfony's plural forms, parted by |")

    for segment in branches.keys() - plurals:
        for branch in branches[segment]:
            segment.codes.add(branch, branch, LAYOUT)
    return [_as_plural(segment) if segment in plurals else segment for segment in segments]


def _has_a_number(source: str) -> bool:
    return bool(_PLACEHOLDER.search(source.partition("|")[2]))


def _as_plural(segment: Segment) -> Segment:
    singular, _, plural = segment.source.partition("|")
    return replace(segment, source=singular, plural=plural, forms=segment.forms[0].split("|"))
