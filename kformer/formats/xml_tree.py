"""XML as elements that know their places in the text, so that edits can be spliced in."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from kformer.formats.document import MAX_DEPTH, Edit, Original

_QUOTED = r""""[^"]*"|'[^']*'"""
_START_TAG = re.compile(rf"""<(?:[^>"']|{_QUOTED})*+>""")
_ATTRIBUTE = re.compile(rf"(?<!\s)\s++(?P<name>[^\s=]++)\s*=\s*(?:{_QUOTED})")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(eq=False, slots=True)
class Element:
    """An XML element. `start`, `inner_stop` and `stop` are offsets in the file's text."""

    tag: str  # with its prefix
    attributes: dict[str, str]
    line: int
    start: int
    opening: str  # its start tag, as written
    inner_stop: int = 0  # where its end tag begins
    stop: int = 0
    comment: str = ""  # just before it
    content: list["Element | str"] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Its tag without the prefix."""
        return self.tag.rpartition(":")[2]

    @property
    def prefix(self) -> str:
        """Its namespace's prefix with the colon, or nothing."""
        return self.tag.removesuffix(self.name)

    def get(self, attribute: str) -> str:
        """Return the value of an attribute, or an empty string if it has none."""
        return self.attributes.get(attribute, "")

    def children(self, *names: str) -> Iterator["Element"]:
        """Return the elements directly inside it that have one of these names."""
        return (
            child for child in self.content if isinstance(child, Element) and child.name in names
        )

    def child(self, name: str) -> "Element | None":
        """Return its first child of that name, if it has one."""
        return next(self.children(name), None)

    def with_attributes(self, values: Mapping[str, str]) -> Edit:
        """Return the edit that sets attributes. Each is replaced in place, or added at the end."""
        pending = {name: f" {name}={quoteattr(value)}" for name, value in values.items()}
        tag = _ATTRIBUTE.sub(lambda found: pending.pop(found["name"], found[0]), self.opening)
        end = len(tag.rstrip("/>"))
        tag = tag[:end] + "".join(pending.values()) + tag[end:]
        return Edit(self.start, self.start + len(self.opening), tag)

    def removed(self, original: Original) -> Edit:
        """Return the edit that takes it out, with its line if it has one to itself."""
        return Edit(self.start - len(original.before(self.start)), self.stop, "")

    def appending(self, texts: list[Edit], original: Original) -> list[Edit]:
        """Return the edits, moved so that they put their texts after its last child."""
        up_to_end_tag = original.text[self.start : self.inner_stop]
        end = self.start + len(up_to_end_tag.rstrip())
        edits = [edit._replace(start=end, stop=end) for edit in texts]
        if edits and self.opening.endswith("/>"):  # `<a/>` must become `<a>...</a>`
            start_tag = Edit(end - len("/>"), end, ">")
            end_tag = Edit(end, end, f"{original.line_end(0)}</{self.tag}>")
            return [start_tag, *edits, end_tag]
        return edits


def parse_xml(original: Original, root: str) -> Element:
    """Return the root element of a file, which must have the name `root`.

    Entity declarations are refused, and a DTD is never loaded.
    """
    return _Parser(original, root).parse()


class _Parser:
    """Builds the elements from expat's events, whose offsets in bytes it turns into characters."""

    def __init__(self, original: Original, root: str) -> None:
        self._text = original.text
        self._notes = original.notes
        self._root = root

        # XML allows nothing before its declaration, but files have blank lines there.
        skipped = len(self._text) - len(self._text.lstrip())
        self._skipped_lines = self._text.count("\n", 0, skipped)
        self._bytes = self._text[skipped:].encode()
        self._offset = skipped  # one place, in `_text` and in `_bytes`
        self._byte_offset = 0

        self._above_root = Element(tag="", attributes={}, line=0, start=0, opening="")
        self._open = [self._above_root]
        self._comments: list[str] = []  # since the last element began

        self._expat = expat.ParserCreate("utf-8")
        self._expat.buffer_text = True
        self._expat.specified_attributes = True
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._characters
        self._expat.CommentHandler = self._comments.append
        self._expat.EntityDeclHandler = self._refuse_entity
        self._expat.SkippedEntityHandler = self._refuse_entity

    def parse(self) -> Element:
        """Read the whole text, and return its root element."""
        try:
            self._expat.Parse(self._bytes, True)
        except expat.ExpatError as error:
            self._refuse(f"is not well-formed XML ({expat.ErrorString(error.code)}); correct it")
        return next(self._above_root.children(self._root))

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MAX_DEPTH:
            self._refuse(f"nests over {MAX_DEPTH} elements deep; flatten it")
        start = self._advance()
        element = Element(
            tag=tag,
            attributes=attributes,
            line=self._line(),
            start=start,
            opening=next(_START_TAG.finditer(self._text, start))[0],
            comment="".join(self._comments),
        )
        parent = self._open[-1]
        if parent is self._above_root and element.name != self._root:
            advice = "convert the file to XLIFF or gettext"
            self._refuse(f"opens with <{tag}>, not <{self._root}>; {advice}")
        parent.content.append(element)
        self._open.append(element)
        self._comments.clear()

    def _end(self, tag: str) -> None:
        element = self._open.pop()
        if element.opening.endswith("/>"):
            element.inner_stop = element.start + len(element.opening)
            element.stop = element.inner_stop
        else:
            element.inner_stop = self._advance()
            element.stop = self._text.index(">", element.inner_stop) + 1

    def _characters(self, text: str) -> None:
        self._open[-1].content.append(text)

    def _advance(self) -> int:
        """Move on to the current event, and return its offset in the text."""
        byte_offset = self._expat.CurrentByteIndex
        self._offset += len(self._bytes[self._byte_offset : byte_offset].decode())
        self._byte_offset = byte_offset
        return self._offset

    def _line(self) -> int:
        return self._expat.CurrentLineNumber + self._skipped_lines

    def _refuse_entity(self, *_: object) -> None:
        self._refuse("has an XML entity, which is not expanded; write its text out")

    def _refuse(self, problem: str) -> NoReturn:
        raise self._notes.error(self._line(), problem) from None


def without_controls(text: str) -> str:
    """Return the text with a space for each character that XML cannot hold."""
    return _NOT_IN_XML.sub(" ", text)


def escaped(text: str, in_cdata: bool = False) -> str:
    """Return prose as an element holds it."""
    text = without_controls(text)
    if in_cdata and text:
        text = text.replace("]]>", "]]]]><![CDATA[>")  # which would end the section
        return f"<![CDATA[{text}]]>"
    return escape(text, {"\r": "&#13;"})


def has_cdata(element: Element, original: Original) -> bool:
    """Return whether an element uses CDATA, so that its translation can be written as CDATA too.

    CDATA has no character references, so it needs an encoding that holds every character.
    """
    if not original.codec.startswith("utf"):
        return False
    return original.text.find("<![CDATA[", element.start, element.stop) >= 0
