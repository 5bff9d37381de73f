"""Markdown: CommonMark with tables, footnotes and front matter. Only its prose changes."""

import functools
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import pyromark
import regex
import yaml
from pyromark import Options

from kformer.formats import html_page
from kformer.formats.document import Edit, Filled, Original, Unfit, Unit
from kformer.formats.inline import Codes
from kformer.formats.templates import IN_MARKDOWN, MASK, masked, with_tokens
from kformer.languages import UNKNOWN_LANGUAGES, Languages, language_of
from kformer.text.markers import AFTER_WORD, CLOSE, LAYOUT, OPEN, PLACEHOLDER

_OPTIONS = Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_STRIKETHROUGH | Options.ENABLE_TASKLISTS
_OPTIONS |= Options.ENABLE_GFM | Options.ENABLE_MATH
_PAIRS = ("Emphasis", "Strong", "Strikethrough", "Link", "Image")
_LEAVES = {"Code": PLACEHOLDER, "InlineMath": PLACEHOLDER, "DisplayMath": LAYOUT, "FootnoteReference": AFTER_WORD}
_INLINE = (*_PAIRS, *_LEAVES, "Text", "InlineHtml", "SoftBreak", "HardBreak")
_FIELD = re.compile(r"""(?m)(?:^|\r)(title|description|lang|language|locale) *= *("(?:[^"\\\r\n]|\\["\\])*")""")
_URL = re.compile(r"https?://[^\s<]*[^\s<.,;:!?)]")
_NO_TRANSLATION = re.compile(r"""<(\w+)[^<>]*(?:translate=["']?no|notranslate)""")
_NEVER_TEXT = regex.compile(r"\\|&(?=#?\w+;)|#$")
_SPECIAL = regex.compile(r"[\\`*\[\]<~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[-+>#=]|(?<=^\d+)[.)]|#$")


class Event(NamedTuple):
    kind: str  # `Start`, `End`, or the same as `name`
    name: str
    value: Any
    start: int
    stop: int


@dataclass(eq=False, kw_only=True)
class Passage(Unit):
    start: int
    stop: int
    block: str  # the kind that holds it, or `yaml` or `toml`
    structure: Counter[str] = field(default_factory=Counter)
    labels: list[str] = field(default_factory=list)  # of its reference links
    anchor: str = ""  # of a heading
    has_escapes: bool = False

    def escaped(self, text: str) -> str:
        """The plainest spelling that a parser reads with the source's structure. `**Hinweis:**x` would not be bold."""
        if self.block in ("yaml", "toml"):
            is_plain = self.block == "yaml" and regex.fullmatch(r"\p{L}[\w ,.'-]* [\w ,.'-]*\w|\p{L}{6,}", text)
            return text if is_plain else json.dumps(text, ensure_ascii=False)
        moved = regex.sub(r"(?<=\w)(<g\d+>)(\p{P}+)|(\p{P}+)(</g\d+>)(?=\w)", r"\2\1\4\3", text)
        for spelling, escapes in (text, self.has_escapes), (text, True), (moved, True):
            written = self.codes.filled(spelling, functools.partial(_escaped, _SPECIAL if escapes else _NEVER_TEXT))
            written = re.sub(r"(?<!\\)\|", r"\\|", written) if self.block == "TableCell" else written
            alone = "x " * (self.block != "Paragraph") + re.sub(r"[\r\n][\s>]*", "\n", masked(written, IN_MARKDOWN))
            events = _events("\n\n".join([alone, *(f"[{label}]: x" for label in self.labels)]))
            if _structure(events) == self.structure + Counter(["Paragraph"]):
                return written
        raise Unfit("its translation would change the Markdown's structure")


class Markdown:
    done, is_resumable = "passages translated", False

    def __init__(self, original: Original) -> None:
        self.original = self.result = original
        self.languages, self._language_field, self._slugs = UNKNOWN_LANGUAGES, list[Edit](), Counter[str]()
        self._mask, front = masked(original.text, IN_MARKDOWN), html_page.FRONT_MATTER.match(original.text)
        fields = list(self._front_matter(front)) if front else []
        self.units: Sequence[Any] = [*(x for x in fields if x), *self._body(front.end() if front and fields else 0)]

    def plurals(self, language: str | None) -> None:
        return None

    def written(self, translations: Mapping[Any, Filled], language: str | None) -> bytes:
        """A heading keeps its old anchor, since other pages may link to it."""
        edits = [edit._replace(text=language) for edit in self._language_field if language]
        in_html = {unit: filled for unit, filled in translations.items() if not isinstance(unit, Passage)}
        for unit, ((text,), *_) in translations.items():
            if unit not in in_html and text != unit.source:
                anchor = f'<a id="{unit.anchor}"></a>' * (unit.anchor not in ("", _slug(text)))
                edits.append(Edit(unit.start, unit.stop, anchor + unit.escaped(text), unit))
        return self.original.encoded(self.original.edited([*edits, *html_page.passage_edits(self.original, in_html)]))

    def _front_matter(self, front: re.Match[str]) -> Iterator[Passage | None]:
        """Nothing at all if it is no front matter, but a rule and some text."""
        fields = [(x[1], json.loads(x[2], strict=False), *x.span(2)) for x in _FIELD.finditer(front[2])]
        if front[1] == "---":
            try:
                node = yaml.compose(front[2], yaml.SafeLoader)
            except (yaml.YAMLError, RecursionError):  # it is kept as it is
                node = yaml.MappingNode("", [])
            if not isinstance(node, yaml.MappingNode):
                return
            fields = [(key.value, x.value, x.start_mark.index, x.end_mark.index) for key, x in node.value]
        yield None
        for key, value, start, stop in fields:
            start, stop = (front.start(2) + at for at in (start, start + len(front[2][start:stop].rstrip())))
            if key in ("lang", "language", "locale") and isinstance(value, str) and language_of(value):
                at = self.original.text.find(value, start, stop)
                self.languages, self._language_field = Languages(language_of(value)), [Edit(at, at + len(value), "")]
            elif key in ("title", "description") and isinstance(value, str) and self.original.text[start] not in "&*!":
                block = "yaml" if front[1] == "---" else "toml"
                yield self._passage(value.strip(), start, stop, block=block) if value.strip() else None

    def _body(self, offset: int) -> Iterator[Unit]:
        text, block, in_code, until = self._mask, "Paragraph", False, ""  # `until` closes an element with no prose
        for is_inline, group in groupby(_events(text[offset:], offset), lambda event: event.name in _INLINE):
            events = list(group)
            if is_inline and not (in_code or until):
                yield from self._inline(events, block)
            for kind, name, _, start, stop in () if is_inline else events:
                in_code = kind == "Start" and name == "CodeBlock"
                is_inside = kind == "Start" and (name == "TableCell" or text.startswith("#", start))
                block = name if is_inside else "Setext" if (kind, name) == ("Start", "Heading") else "Paragraph"
                if in_code and text[start] not in "`~" and text[max(start - 9, 0) : start].rstrip().endswith(MASK):
                    self.original.notes.count("kept as code, an indented block", self.original.line_at(start))
                if (kind, name) == ("Start", "HtmlBlock"):
                    if re.search(r"[\r\n] *>", text[start:stop]):
                        self.original.notes.count("kept as it is, HTML in a quotation", self.original.line_at(start))
                    elif not until:
                        yield from html_page.Reader(self.original, text, start, stop).passages
                    until = until or next((f"</{tag}" for tag in _NO_TRANSLATION.findall(text, start, stop)), "")
                    until = "" if until in text[start:stop] else until

    def _inline(self, events: list[Event], block: str) -> Iterator[Passage]:
        text, codes, parts, opened, labels = self.original.text, Codes(), list[str](), list[int](), []
        events = list(_joined(events))
        for i, (kind, name, value, start, stop) in enumerate(events):
            after = events[i + 1] if i + 1 < len(events) else events[i]
            if kind == "Text":
                parts.append(with_tokens(value, text[start:stop], self._mask[start:stop], codes))
                for url in _URL.findall(value):
                    codes.add(url, url)
            elif kind == "Start":
                written = text[start : text.index("]", start) if after.kind == "End" else after.start].rstrip("\\")
                parts.append(codes.add(f"<g{i}>", written, OPEN))
                opened.append(i)
            elif kind == "End":
                first, before = events[opened[-1]], events[i - 1]
                written = text[text.index("]", start) if before is first else before.stop : stop]
                if isinstance(first.value, dict) and (label := first.value["id"]):
                    labels.append(label)
                    written = f"][{label}]" if first.value["link_type"] != "Reference" else written
                parts.append(codes.add(f"</g{opened.pop()}>", written, CLOSE))
            elif kind == "InlineHtml":
                parts.append(codes.add(text[start:stop], text[start:stop]))
            elif name == "SoftBreak" and not self._is_beside_tag(start, after.start):
                parts.append(" ")
            else:
                written = text[start : after.start].rstrip("\\") if name.endswith("Break") else text[start:stop]
                parts.append(
                    codes.add(f"<x{i}/>", written, _LEAVES.get(name, LAYOUT if "Break" in name else PLACEHOLDER))
                )
        start, stop = events[0].start - (text[events[0].start - 1 : events[0].start] == "\\"), events[-1].stop
        words = "".join(event.value for event in events if event.name in ("Text", "Code"))
        anchor = _slug(words) if block in ("Heading", "Setext") and MASK not in words else ""
        self._slugs[anchor] += 1
        if any(event.kind == "Text" and regex.search(r"\p{L}", _URL.sub("", event.value)) for event in events):
            yield self._passage(
                "".join(parts),
                start,
                stop,
                codes=codes,
                block="Paragraph" if block == "Setext" else block,
                structure=_structure(events),
                labels=labels,
                anchor=anchor and anchor + f"-{self._slugs[anchor] - 1}" * (self._slugs[anchor] > 1),
                has_escapes=bool(re.search(r"\\[^\w\s]|&#?\w+;", text[start:stop])),
            )

    def _is_beside_tag(self, end: int, start: int) -> bool:
        """Whether a line before or after a break begins with a template tag, which may count on that break."""
        before = self.original.lines[self.original.line_at(end) - 1]
        return self._mask[start] == MASK or masked(before, IN_MARKDOWN).lstrip("> \t").startswith(MASK)

    def _passage(self, source: str, start: int, stop: int, **fields: Any) -> Passage:
        line = self.original.line_at(start)
        return Passage(line=line, source=source, forms=[""], start=start, stop=stop, **fields)


def _events(text: str, offset: int = 0) -> list[Event]:
    """The parser counts bytes, and knows no lone CR. An `End` has the range of its whole element."""
    text = re.sub(r"\r(?!\n)", "\n", text)
    found, data = list(pyromark.events_with_range(text, options=_OPTIONS)), text.encode()
    edges = sorted({0, *(at for _, place in found for at in (place["start"], place["end"]))})
    sizes = (len(data[start:stop].decode()) for start, stop in pairwise(edges))
    places, events = dict(zip(edges, accumulate(sizes, initial=offset), strict=True)), []
    for event, place in found:
        kind, value = _opened(event)
        name, value = _opened(value) if kind in ("Start", "End") else (kind, value)
        events.append(Event(kind, name, value, places[place["start"]], places[place["end"]]))
    return events


def _opened(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


def _joined(events: list[Event]) -> Iterator[Event]:
    """With each run of text as one event, and so each link such as `<https://example.org>`."""
    end = 0
    for is_text, group in groupby(events, lambda event: event.kind == "Text"):
        run = list(group)
        if is_text:
            run = [run[0]._replace(value="".join(event.value for event in run), stop=run[-1].stop)]
        for event in (event for event in run if event.stop > end):
            if event.kind == "Start" and event.name == "Link" and event.value["link_type"] in ("Autolink", "Email"):
                event, end = event._replace(kind="Link"), event.stop
            yield event


def _structure(events: list[Event]) -> Counter[str]:
    ignored = ("End", "Text", "SoftBreak", "FootnoteReference")
    return Counter(event.name for event in events if event.kind not in ignored)


def _escaped(signs: regex.Pattern[str], prose: str) -> str:
    return signs.sub(lambda found: {"<": "&lt;", "&": "&amp;"}.get(found[0], f"\\{found[0]}"), prose)


def _slug(heading: str) -> str:
    """As GitHub makes it."""
    return regex.sub(r"</?[gx]\d+/?>|[^\w -]", "", heading.strip().lower()).replace(" ", "-")
