"""Markdown as a document: CommonMark with tables, footnotes and front matter."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby

from kformer.documents.pages.front_matter import FrontMatter
from kformer.documents.pages.html_events import OpenElements
from kformer.documents.pages.html_page import passage_edits
from kformer.documents.pages.html_passages import HtmlPassage, Reader
from kformer.documents.pages.markdown_anchors import Heading, anchor_edits
from kformer.documents.pages.markdown_dialects import mask_dialects
from kformer.documents.pages.markdown_events import Event, read_events
from kformer.documents.pages.markdown_passages import INLINE, Inline, MarkdownPassage
from kformer.documents.pages.passages import Passage, left_out, reports
from kformer.documents.pages.templates import QUOTE, SENTENCE_ENDS
from kformer.formats.document import Edit, Filled, Original
from kformer.support.languages import Languages

_QUOTED_LINE = re.compile(r"\n[ \t]*>")
_END_TAG = re.compile(r"</([\w-]+)")

_INDENTED_AFTER_TAG = "it is indented after a tag, so it may be code"
_QUOTED_HTML = "it is HTML of several lines in a quotation"


class Markdown:
    """A Markdown page as a `Document`, whose units are its passages."""

    done = "passages translated"
    is_resumable = False

    def __init__(self, original: Original) -> None:
        self.original = self.result = original
        self._front = FrontMatter(original)
        self.languages = Languages(self._front.language)
        self._mask, foreign = mask_dialects(original.text, self._front.stop)
        self._html = Reader(original, self._mask)
        self._passages: list[Passage] = []
        self._headings: list[Heading] = []
        self._read_body()
        units = [
            *self._front.passages,
            *self._passages,
            *self._html.passages,
            *reports(original, foreign),
        ]
        self.units: Sequence[Passage] = sorted(units, key=lambda unit: unit.start)

    def plurals(self, language: str | None) -> None:
        """Return None, since a page has no plural forms."""
        return None

    def written(self, translations: Mapping[Passage, Filled], language: str | None) -> bytes:
        """Return the translated page, with an anchor beside each heading whose name has changed."""
        edits = []
        in_body = {}
        for unit, filled in translations.items():
            text = filled.forms[0]
            if isinstance(unit, HtmlPassage) or text == unit.source:
                continue
            edits.append(Edit(unit.start, unit.stop, unit.escaped(text), unit))
            if isinstance(unit, MarkdownPassage):
                in_body[unit] = text
        edits += passage_edits(self.original, translations)
        edits += anchor_edits(self.original, self._mask, self._headings, in_body)
        if language and self._front.language_place:
            edits.append(Edit(*self._front.language_place, language))
        return self.original.encoded(self.original.edited(edits))

    def _read_body(self) -> None:
        """Collect the passages and the headings of all that follows the front matter."""
        blocks: list[Event] = []  # those that are open
        quotations = 0
        last_text_stop = 0
        events = read_events(self._mask, self._front.stop)
        for is_inline, group in groupby(events, lambda event: event.name in INLINE):
            if is_inline:
                content = list(group)
                self._read_content(content, blocks)
                last_text_stop = content[-1].stop
                continue
            for event in group:
                if event.name == "BlockQuote":
                    quotations += 1 if event.kind == "Start" else -1
                if event.kind == "End":
                    blocks.pop()
                elif event.kind == "Start":
                    blocks.append(event)
                    self._start_block(event, last_text_stop, is_quoted=quotations > 0)

    def _start_block(self, block: Event, last_text_stop: int, is_quoted: bool) -> None:
        """Read a block of HTML, or report indented code that may be a tag's content."""
        if block.name == "HtmlBlock":
            self._read_html(block, is_quoted)
        elif block.value == "Indented" and self._mask[last_text_stop - 1] in SENTENCE_ENDS:
            self._leave(block, _INDENTED_AFTER_TAG)

    def _read_content(self, events: list[Event], blocks: list[Event]) -> None:
        """Read the inline events of the innermost block, unless it is code or HTML."""
        if blocks[-1].name in ("CodeBlock", "HtmlBlock"):
            return
        for part in _title_and_text(self._mask, events, blocks[-1]):
            self._read_inline(part, blocks)

    def _read_inline(self, events: list[Event], blocks: list[Event]) -> None:
        """Add the passage of these inline events, and record a heading for its anchor."""
        block = blocks[-1]
        passage = None
        if self._html.elements.is_translated:
            passage = Inline(self._mask, events).passage(self.original, block)
        else:
            self._close_elements(events)
        if passage:
            self._passages.append(passage)
        if block.name == "Heading":
            self._headings.append(Heading(block, events, passage, is_nested=len(blocks) > 1))

    def _read_html(self, block: Event, is_quoted: bool) -> None:
        """Add the passages of a block of HTML."""
        if is_quoted and _QUOTED_LINE.search(self._mask, block.start, block.stop):
            self._leave(block, _QUOTED_HTML)
            return
        # Of the elements left open, only one such as `<div translate="no">` matters later.
        if self._html.elements.is_translated:
            self._html.elements = OpenElements()
        self._html.read(block.start, block.stop)

    def _close_elements(self, events: list[Event]) -> None:
        """Close each open HTML element whose end tag is among these inline events."""
        tags = [event.value for event in events if event.name == "InlineHtml"]
        for tag in tags:
            end_tag = _END_TAG.match(tag)
            if end_tag:
                self._html.elements.close(end_tag[1].lower())

    def _leave(self, block: Event, problem: str) -> None:
        """Report that a block is not translated."""
        self._passages.append(left_out(self.original, block.start, block.stop, problem))


def _title_and_text(mask: str, events: list[Event], block: Event) -> list[list[Event]]:
    """Return a block's inline events, in two parts if its first line is an admonition's title."""
    depth = 0
    for index, event in enumerate(events):
        if event.kind == "Start":
            depth += 1
        elif event.kind == "End":
            depth -= 1
        elif event.name in ("SoftBreak", "HardBreak"):
            title = events[:index]
            text = events[index + 1 :]
            ends_in_quote = bool(title) and mask[title[-1].stop - 1] == QUOTE
            if ends_in_quote and text and depth == 0 and block.name != "Heading":
                return [title, text]
            break
    return [events]
