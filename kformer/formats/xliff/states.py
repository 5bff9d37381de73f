"""What XLIFF's states say about a translation. Only those known to mean approval approve it."""

import re
from typing import Literal

from kformer.formats.xml_tree import Element

UNFILLED = ("new", "needs-translation", "initial")
DRAFT_IN_1_2 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
DRAFT_IN_2_0 = {"state": "translated", "subState": "kformer:mt"}
APPROVAL = re.compile(r"""\s(?:approved|state|subState)=["'][^"']*["']""")

_REVIEWED = ("final", "signed-off", "reviewed")
_FROM_APPROVED_TEXT = (
    *("", "exact-match", "id-match"),
    *("leveraged-tm", "leveraged-glossary", "leveraged-inherited", "leveraged-repository"),
)

State = Literal["approved", "fuzzy", "unreviewed"]


def state_holder(holder: Element, target: Element) -> Element:
    """Return the element that has the state: the segment in 2.0, and the target in 1.2."""
    return holder if holder.name == "segment" else target


def review_state(holder: Element, target: Element, marks_approval: bool) -> State:
    """Return how far a target has been reviewed.

    In a file that `marks_approval`, as Qt's do, a unit with no state and no mark is not approved.
    """
    attributes = state_holder(holder, target)
    state = attributes.get("state")
    qualifier = attributes.get("state-qualifier") or attributes.get("subState")
    is_refused = holder.get("approved") == "no"
    if holder.get("approved") == "yes":
        return "approved"
    if _has_empty_segment(target) or state.startswith("needs-"):
        return "fuzzy"
    if state in _REVIEWED:
        return "approved"
    if qualifier.startswith("kformer:") or (not state and (marks_approval or is_refused)):
        return "fuzzy"
    if state in ("", "translated") and qualifier in _FROM_APPROVED_TEXT and not is_refused:
        return "approved"
    return "unreviewed"


def _has_empty_segment(target: Element) -> bool:
    return any(mark.get("mtype") == "seg" and not mark.content for mark in target.children("mrk"))
