"""An anchor on a line beside a translated heading, so that links to its old name still work.

The heading's own line gains nothing, since site generators take its raw text as a title and an id.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import regex

from kformer.documents.pages.markdown_events import Event
from kformer.documents.pages.markdown_passages import MarkdownPassage
from kformer.documents.pages.templates import MASKS
from kformer.formats.document import Edit, Original

_OWN_ID = re.compile(r"\{[^{}#]*#[^\s{}]")  # `{#id}`, `{: #id}` or `{/* #id */}`
_HAS_TEMPLATE = re.compile(f"[{MASKS}]")
_LINE = re.compile(".*")
_NO_ANCHOR = (
    "links to a heading may break, as it is in a list or a quotation, or holds a template tag"
)


class Heading(NamedTuple):
    """A heading with its inline events, and its passage if it has words to translate."""

    element: Event
    content: list[Event]
    passage: MarkdownPassage | None
    is_nested: bool  # in a list or a quotation


def anchor_edits(
    original: Original,
    mask: str,
    headings: list[Heading],
    translations: Mapping[MarkdownPassage, str],
) -> Iterator[Edit]:
    """Yield an anchor for each heading whose name changes, or else count it in the notes."""
    headings = [heading for heading in headings if not _has_own_id(original, mask, heading.element)]
    old_names = _names(heading.content for heading in headings)
    new_names = _names(_translated(heading, translations) for heading in headings)
    for heading, old, new in zip(headings, old_names, new_names, strict=True):
        element = heading.element
        if old == new or not old:
            continue
        anchor = f'<a id="{old}"></a>'
        is_page_title = heading is headings[0] and element.value["level"] == "H1"
        if heading.is_nested or _HAS_TEMPLATE.search(mask, element.start, element.stop):
            original.notes.count(_NO_ANCHOR, original.line_at(element.start))
        elif is_page_title:  # which must come first
            yield _after(original, mask, element, anchor)
        else:
            yield _before(original, mask, element, anchor)


def _has_own_id(original: Original, mask: str, heading: Event) -> bool:
    """Return whether a heading states its id, as in `# Title {#id}`."""
    ids = _OWN_ID.finditer(original.text, heading.start, heading.stop)
    return any(mask[found.start()] in MASKS for found in ids)


def _translated(heading: Heading, translations: Mapping[MarkdownPassage, str]) -> list[Event]:
    """Return the inline events of a heading as it will be written."""
    if heading.passage is None or heading.passage not in translations:
        return heading.content
    return heading.passage.parsed(translations[heading.passage])


def _names(headings: Iterable[list[Event]]) -> list[str]:
    """Return the anchor of each heading as GitHub makes it, with a number for each repeat."""
    seen: Counter[str] = Counter()
    names = []
    for events in headings:
        texts = [event.value for event in events if event.name in ("Text", "Code", "InlineMath")]
        words = "".join(texts).strip().lower()
        name = regex.sub(r"[^\w -]", "", words).replace(" ", "-")
        names.append(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return names


def _before(original: Original, mask: str, heading: Event, anchor: str) -> Edit:
    """Return the edit that puts an anchor above a heading, between blank lines."""
    end = original.line_end(0)
    line_start = mask.rfind("\n", 0, heading.start) + 1
    previous_start = mask.rfind("\n", 0, max(line_start - 1, 0)) + 1
    previous_line = mask[previous_start:line_start]
    gap = end if previous_line.strip() else ""
    return Edit(line_start, line_start, f"{gap}{anchor}{end}{end}")


def _after(original: Original, mask: str, heading: Event, anchor: str) -> Edit:
    """Return the edit that puts an anchor below a heading, between blank lines."""
    end = original.line_end(0)
    line_stop = heading.start + len(mask[heading.start : heading.stop].rstrip("\r\n"))
    next_line = _LINE.match(mask, heading.stop)
    gap = end if next_line and next_line[0].strip() else ""
    return Edit(line_stop, line_stop, f"{end}{end}{anchor}{gap}")
