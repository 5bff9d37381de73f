"""Android's `strings.xml`: a source file, and the file with its translation so far."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from xml.sax.saxutils import quoteattr

from kformer.formats.document import NOTE, Edit, Filled, Original, Unit, are_unrelated
from kformer.formats.inline import Codes
from kformer.formats.plurals import GERMANIC, Plurals
from kformer.formats.xml_tree import Element, escaped, has_cdata, parse_xml, without_controls
from kformer.support.languages import Languages, language_of
from kformer.text.markers import PLACEHOLDER

_HOLDERS = ("plurals", "string-array", "array")  # of items
_ESCAPE = r"\\u(?P<code>[0-9A-Fa-f]{4})|\\(?P<escaped>.)"
_SPECIAL = re.compile(rf'{_ESCAPE}|(?P<quote>")|(?P<space>[ \t\r\n]+)', re.DOTALL)
_NEEDS_ESCAPE = re.compile(r"""[\\'"\n\t]|^[@?]|[^\S ]|(?<= ) """)
_FIRST_SPACE = r"(?:^|(?<=^<!\[CDATA\[)) "
_LAST_SPACE = r" (?=(?:]]>)?$)"
_AT_AN_EDGE = re.compile(f"{_FIRST_SPACE}|{_LAST_SPACE}")  # a space, which aapt would drop
_EDGE = "\0"  # white space that counts only between words


@dataclass(eq=False, kw_only=True)
class Resource(Unit):
    """A string, a plural, or one item of an array. Its `group` is the element with the name."""

    element: Element  # that holds the text
    named: dict[str, str]  # the translation's plural forms

    def forms_in(self, rule: Plurals) -> list[str]:
        """Return its forms. Android shows `other` for a quantity that is missing."""
        if self.plural is None:
            return self.forms
        return [self.named.get(name) or self.forms[0] for name in rule.names]


class Android:
    """A file of resources to fill."""

    done = "strings added"
    is_resumable = True

    def __init__(self, source: Original, target: Original | None) -> None:
        self.original = source
        self._source = parse_xml(source, "resources")
        self.result = target or self._empty_file()
        self._root = parse_xml(self.result, "resources")
        locales = (root.get("tools:locale") for root in (self._source, self._root))
        self.languages = Languages(*map(language_of, locales))
        self.is_unrelated = are_unrelated(_names(self._source), _names(self._root))

        present = {_key(element): element for element in _resources(self._root)}
        own = {_key(element): element for element in _resources(self._source)}
        self.units: Sequence[Resource] = [
            unit
            for key, element in own.items()
            if _is_translatable(self._source) and _is_translatable(element)
            for unit in self._read(element, present.get(key))
        ]

    def plurals(self, language: str | None) -> Plurals | None:
        """Return the language's plural rule."""
        return Plurals.of(language)

    def written(self, translations: Mapping[Resource, Filled], language: str | None) -> bytes:
        """Return the translation with these resources at its end, each under a comment."""
        quantities = (self.plurals(language) or GERMANIC).names
        first = next(_resources(self._root), None)
        own_line = self.result.before(first.start) if first else ""
        line = own_line or f"{self.result.line_end(0)}    "

        edits = []
        in_order = sorted(translations, key=lambda unit: unit.element.start)
        for resource, members in groupby(in_order, key=lambda unit: unit.group):
            filled = {unit: translations[unit] for unit in members}
            least_sure = min(filled.values(), key=lambda each: each.confidence)
            note = without_controls(least_sure.note)
            note = re.sub("-(?=-)", "- ", note)  # no comment may hold `--`
            edits.append(Edit(0, 0, f"{line}<!-- {note}; delete this line to approve -->"))
            content = self._content(resource, filled, quantities, line)
            text = f"{line}{self._opening(resource, content)}{content}</{resource.tag}>"
            edits.append(Edit(0, 0, text, next(iter(filled))))
        return self.result.encoded(self.result.edited(self._root.appending(edits, self.result)))

    def _empty_file(self) -> Original:
        """Return a translation with no resources yet, which has the source's namespaces."""
        namespaces = {
            name: uri for name, uri in self._source.attributes.items() if name.startswith("xmlns:")
        }
        lines = [
            '<?xml version="1.0" encoding="utf-8"?>',
            f"<resources{_attributes(namespaces)}>",
            "</resources>",
            "",
        ]
        return self.original.with_text(self.original.line_end(0).join(lines), "utf-8")

    def _read(self, own: Element, other: Element | None) -> Iterator[Resource]:
        """Yield the units of a resource, given the translation's resource of that name."""
        items = _items(own)
        others = _items(other) if other else []
        targets = [_text(item, self.result, Codes()) for item in others]
        if own.name == "plurals":
            named = {item.get("quantity"): text for item, text in zip(others, targets, strict=True)}
            units = self._plural(items, named)
        else:
            targets = targets if len(targets) == len(items) else [""] * len(items)
            units = [self._plain(item, target) for item, target in zip(items, targets, strict=True)]

        is_draft = NOTE in own.comment or (other is not None and NOTE in other.comment)
        for unit in filter(self._is_text, units):
            unit.key = own.get("name")
            unit.group = own
            unit.state = "unreviewed" if is_draft else "approved"
            if other and not unit.forms[0]:
                unit.problem = "the translation has it, but empty or with other items"
            elif own.name == "array" and not other:
                unit.problem = (
                    "an <array> may hold colours or sizes; if it is text, make it a <string-array>"
                )
            yield unit

    def _plain(self, item: Element, target: str) -> Resource:
        """Return the unit for a string, or for one item of an array."""
        codes = Codes()
        source = _text(item, self.original, codes)
        return Resource(
            line=item.line, source=source, forms=[target], codes=codes, element=item, named={}
        )

    def _plural(self, items: list[Element], named: dict[str, str]) -> list[Resource]:
        """Return the unit for the items of a plural, or none if it lacks `other`."""
        codes = Codes()
        sources = {item.get("quantity"): _text(item, self.original, codes) for item in items}
        plural = sources.get("other")
        if not plural:
            return []
        unit = Resource(
            line=items[-1].line,
            source=sources.get("one") or plural,
            plural=plural,
            forms=[named.get("other", "")],
            codes=codes,
            element=items[-1],
            named=named,
        )
        return [unit]

    def _is_text(self, unit: Resource) -> bool:
        is_reference = self._inner(unit.element).lstrip().startswith(("@", "?"))
        return bool(unit.source) and _is_translatable(unit.element) and not is_reference

    def _inner(self, element: Element) -> str:
        return self.original.text[element.start + len(element.opening) : element.inner_stop]

    def _content(
        self, resource: Element, filled: Mapping[Resource, Filled], names: Sequence[str], line: str
    ) -> str:
        """Return what stands between the tags of a translated resource."""
        texts = {
            unit.element: [self._escaped(unit, form) for form in new.forms]
            for unit, new in filled.items()
        }
        if resource.name not in _HOLDERS:
            return texts[resource][0]
        if resource.name == "plurals":
            (forms,) = texts.values()
            items = [
                f'<item quantity="{name}">{form}</item>'
                for name, form in zip(names, forms, strict=True)
            ]
        else:
            contents = (
                texts[item][0] if item in texts else self._inner(item) for item in _items(resource)
            )
            items = [f"<item>{content}</item>" for content in contents]
        return "".join(f"{line}    {item}" for item in items) + line

    def _escaped(self, unit: Resource, text: str) -> str:
        """Return a translation with its markup, escaped for Android and for XML."""
        uses_cdata = has_cdata(unit.element, self.original) and self.result.codec.startswith("utf")

        def escape_prose(prose: str) -> str:
            return escaped(_NEEDS_ESCAPE.sub(_escape, prose), uses_cdata)

        written = unit.codes.filled(text, escape_prose)
        return _AT_AN_EDGE.sub(r"\\u0020", written)

    def _opening(self, element: Element, content: str) -> str:
        """Return a translated resource's start tag, which declares any prefix the file lacks."""
        lacking = {
            name: uri
            for name, uri in self._source.attributes.items()
            if name not in self._root.attributes
        }
        values = {
            name: uri
            for name, uri in (lacking | element.attributes).items()
            if name.startswith("xmlns:") and f"<{name.removeprefix('xmlns:')}:" in content
        }
        kept = ("type", "name", "product", "formatted")
        values |= {name: value for name, value in element.attributes.items() if name in kept}
        gains_percent_signs = content.count("%") > max(1, self._inner(element).count("%"))
        if gains_percent_signs and element.name not in _HOLDERS:
            values["formatted"] = "false"  # or aapt takes two for a format with no positions
        return f"<{element.tag}{_attributes(values)}>"


def _resources(root: Element) -> Iterator[Element]:
    """Yield the resources that may hold text. `<item type="string">` is a string too."""
    for element in root.children("string", "item", *_HOLDERS):
        if element.name != "item" or element.get("type") == "string":
            yield element


def _items(resource: Element) -> list[Element]:
    return list(resource.children("item")) if resource.name in _HOLDERS else [resource]


def _key(resource: Element) -> tuple[str, ...]:
    """Return what makes two resources the same to Android."""
    kind = {"item": "string", "string-array": "array"}.get(resource.name, resource.name)
    return kind, resource.get("name"), resource.get("product")


def _names(root: Element) -> set[str]:
    return {child.get("name") for child in root.content if isinstance(child, Element)} - {""}


def _is_translatable(element: Element) -> bool:
    return element.get("translatable") != "false"


def _attributes(values: Mapping[str, str]) -> str:
    return "".join(f" {name}={quoteattr(value)}" for name, value in values.items())


def _escape(found: re.Match[str]) -> str:
    character = found[0]
    if character in "\n\t":
        return repr(character)[1:-1]
    return f"\\u{ord(character):04X}" if character.isspace() else f"\\{character}"


def _text(element: Element, original: Original, codes: Codes) -> str:
    """Return an element's text as a program gets it, and add its markup to `codes`.

    Escapes are resolved, and white space is collapsed outside quotes.
    """
    is_quoted = False

    def resolved(found: re.Match[str]) -> str:
        nonlocal is_quoted
        if found["quote"]:
            is_quoted = not is_quoted
            return ""
        if found["space"]:
            return found["space"] if is_quoted else _EDGE
        return _unescaped(found)

    def read(node: Element | str) -> str:
        if isinstance(node, str):
            return _SPECIAL.sub(resolved, node)
        inner = "".join(map(read, node.content))
        if node.name == "g" and ":" in node.tag:  # `<xliff:g>`, whose content is not translated
            written = original.text[node.start : node.stop]
            return codes.add(inner.replace(_EDGE, " "), written, PLACEHOLDER)
        closing = original.text[node.inner_stop : node.stop]
        return codes.add(node.opening, node.opening) + inner + codes.add(closing, closing)

    text = "".join(map(read, element.content))
    text = re.sub(f"{_EDGE}+", " ", text.strip(_EDGE))
    code_units = text.encode("utf-16", "surrogatepass")  # an emoji may be two escapes
    return code_units.decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    """Return the character that a backslash's escape stands for."""
    if escape["code"]:
        return chr(int(escape["code"], 16))
    return {"n": "\n", "t": "\t"}.get(escape["escaped"], escape["escaped"])
