"""XML as elements that know their places in the text, so that edits can be spliced in."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from kformer.formats.document import MAX_DEPTH, Edit, Original

_START_TAG = re.compile(r"""<(?:[^>"']|"[^"]*"|'[^']*')*+>""")
_ATTRIBUTE = re.compile(r"""(?<!\s)\s++([^\s=]++)\s*=\s*(?:"[^"]*"|'[^']*')""")


@dataclass(eq=False, slots=True)
class Element:
    tag: str  # with its prefix
    attributes: dict[str, str]
    line: int
    start: int
    opening: str  # its start tag, as written
    inner_stop: int = 0
    stop: int = 0
    comment: str = ""  # just before it
    content: list["Element | str"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2]

    @property
    def prefix(self) -> str:
        """Its namespace's prefix with the colon, or nothing."""
        return self.tag.removesuffix(self.name)

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "")

    def children(self, *names: str) -> Iterator["Element"]:
        return (
            child for child in self.content if isinstance(child, Element) and child.name in names
        )

    def child(self, name: str) -> "Element | None":
        return next(self.children(name), None)

    def with_attributes(self, values: Mapping[str, str]) -> Edit:
        """Each is replaced where it stands, or added at the end."""
        new = {name: f" {name}={quoteattr(value)}" for name, value in values.items()}
        tag = _ATTRIBUTE.sub(lambda found: new.pop(found[1], found[0]), self.opening)
        end = len(tag.rstrip("/>"))
        return Edit(
            self.start,
            self.start + len(self.opening),
            tag[:end] + "".join(new.values()) + tag[end:],
        )

    def removed(self, original: Original) -> Edit:
        """Return the edit that takes it out, with its line if it has one to itself."""
        return Edit(self.start - len(original.before(self.start)), self.stop, "")

    def appending(self, texts: list[Edit], original: Original) -> list[Edit]:
        """Puts the edits' texts after its last child."""
        at = self.start + len(original.text[self.start : self.inner_stop].rstrip())
        if not (texts and self.opening.endswith("/>")):
            return [edit._replace(start=at, stop=at) for edit in texts]
        closing = Edit(at, at, f"{original.line_end(0)}</{self.tag}>")
        return [
            Edit(at - 2, at, ">"),
            *(edit._replace(start=at, stop=at) for edit in texts),
            closing,
        ]


def parse_xml(original: Original, root: str) -> Element:
    """Refuses entity declarations, and never loads a DTD."""
    text, parser, top = original.text, expat.ParserCreate("utf-8"), Element("", {}, 0, 0, "")
    at = len(text) - len(
        text.lstrip()
    )  # XML allows nothing before its declaration, but files have it
    data, skipped, done, stack = text[at:].encode(), text.count("\n", 0, at), 0, [top]
    comments: list[str] = []  # since the last element began

    def refuse(problem: str) -> NoReturn:
        raise original.notes.error(parser.CurrentLineNumber + skipped, problem) from None

    def place() -> int:
        nonlocal at, done
        at, done = at + len(data[done : parser.CurrentByteIndex].decode()), parser.CurrentByteIndex
        return at

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_DEPTH:
            refuse(f"nests over {MAX_DEPTH} elements deep; flatten it")
        opening = next(_START_TAG.finditer(text, place()))[0]
        element = Element(
            tag,
            attributes,
            parser.CurrentLineNumber + skipped,
            at,
            opening,
            comment="".join(comments),
        )
        if stack == [top] and element.name != root:
            refuse(f"opens with <{tag}>, not <{root}>; convert the file to XLIFF or gettext")
        stack[-1].content.append(element)
        stack.append(element)
        comments.clear()

    def end(_: str) -> None:
        element = stack.pop()
        element.inner_stop = element.stop = element.start + len(element.opening)
        if not element.opening.endswith("/>"):
            element.inner_stop, element.stop = place(), text.index(">", at) + 1

    def refuse_entity(*_: object) -> None:
        refuse("has an XML entity, which is not expanded; write its text out")

    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CommentHandler = (
        start,
        end,
        comments.append,
    )
    parser.CharacterDataHandler = lambda characters: stack[-1].content.append(characters)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        refuse(f"is not well-formed XML ({expat.ErrorString(error.code)}); correct it")
    return next(top.children(root))


def without_controls(text: str) -> str:
    """Return the text with a space for each character that XML cannot hold."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", text)


def escaped(text: str, in_cdata: bool = False) -> str:
    """Return prose as an element holds it."""
    text = without_controls(text)
    if in_cdata and text:
        return f"<![CDATA[{text.replace(']]>', ']]]]><![CDATA[>')}]]>"
    return escape(text, {"\r": "&#13;"})


def has_cdata(element: Element, original: Original) -> bool:
    """CDATA has no character references, so it needs an encoding that holds every character."""
    return (
        original.codec.startswith("utf")
        and original.text.find("<![CDATA[", element.start, element.stop) >= 0
    )
