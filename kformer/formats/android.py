"""Android's `strings.xml`: a source file, and the file with its translation so far."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from xml.sax.saxutils import quoteattr

from kformer.formats.document import NO_ACCELERATORS, NOTE, Edit, Filled, Original, Unit
from kformer.formats.inline import Codes
from kformer.formats.plurals import GERMANIC, Plurals
from kformer.formats.xml_tree import Element, escaped, has_cdata, parse_xml
from kformer.languages import Languages, language_of
from kformer.text.markers import PLACEHOLDER

_KINDS = ("string", "plurals", "string-array")
_SPECIAL = re.compile(r'\\u([0-9A-Fa-f]{4})|\\(.)|(")|([ \t\r\n]+)', re.DOTALL)
_NEEDS_ESCAPE = re.compile(r"""[\\'"\n\t]|^[@?]|[^\S ]|(?<= ) """)
_EDGE = "\0"  # white space that counts only between words


@dataclass(eq=False, kw_only=True)
class Resource(Unit):
    element: Element  # that holds the text; its `group` is the string, plural or array
    named: dict[str, str]  # the translation's plural forms

    def forms_in(self, plurals: Plurals) -> list[str]:
        if self.plural is None:
            return self.forms
        return [self.named.get(name) or self.forms[0] for name in plurals.names]


class Android:
    done, is_resumable = "strings added", True

    def __init__(self, source: Original, target: Original | None) -> None:
        self.original, self._source = source, parse_xml(source, "resources")
        spaces = "".join(
            f" {name}={quoteattr(x)}" for name, x in self._source.attributes.items() if name[:6] == "xmlns:"
        )
        empty = f'<?xml version="1.0" encoding="utf-8"?>\n<resources{spaces}>\n</resources>\n'
        self.result = target or source.with_text(empty.replace("\n", source.line_end(0)), "utf-8")
        self._root = parse_xml(self.result, "resources")
        self.languages = Languages(*(language_of(x.get("tools:locale")) for x in (self._source, self._root)))
        present = {_key(element): element for element in self._root.children(*_KINDS)}
        wanted = {_key(x): x for x in self._source.children(*_KINDS) if "false" not in _translatable(x, self._source)}
        self.units: Sequence[Resource] = [x for key, own in wanted.items() for x in self._read(own, present.get(key))]

    def plurals(self, language: str | None) -> Plurals | None:
        return Plurals.of(language)

    def written(self, translations: Mapping[Resource, Filled], language: str | None) -> bytes:
        edits, names = list[Edit](), (self.plurals(language) or GERMANIC).names
        first = next(self._root.children(*_KINDS), None)
        line = (first and self.result.before(first.start)) or f"{self.result.line_end(0)}    "
        for parent, members in groupby(sorted(translations, key=lambda x: x.element.start), lambda x: x.group):
            units = list(members)
            least = min((translations[unit] for unit in units), key=lambda filled: filled.confidence)
            edits.append(Edit(0, 0, f"{line}<!-- {least.note.replace('--', '- -')}; delete this line to approve -->"))
            texts = {unit.element: [self._escaped(unit, x) for x in translations[unit].forms] for unit in units}
            if parent.name == "plurals":
                items = [f'<item quantity="{n}">{x}</item>' for n, x in zip(names, *texts.values(), strict=True)]
            else:
                items = [f"<item>{texts.get(x, [self._inner(x)])[0]}</item>" for x in parent.children("item")]
            content = "".join(f"{line}    {item}" for item in items) + line if items else texts[parent][0]
            edits.append(Edit(0, 0, f"{line}{self._opening(parent, content)}{content}</{parent.tag}>", units[0]))
        return self.result.encoded(self.result.edited(self._root.appending(edits, self.result)))

    def _read(self, own: Element, other: Element | None) -> Iterator[Resource]:
        items, others = ([] if not x else [x] if x.name == "string" else list(x.children("item")) for x in (own, other))
        codes, named = Codes(), {x.get("quantity"): _text(x, self.result, Codes()) for x in others}
        texts: list[tuple[Element, str, str | None, Codes, str]]
        if own.name == "plurals":
            forms = {item.get("quantity"): _text(item, self.original, codes) for item in items}
            one, plural = forms.get("one") or forms.get("other", ""), forms.get("other")
            texts = [(item, one, plural, codes, named.get("other", "")) for item in items[-1:] if plural]
        else:
            targets = [_text(x, self.result, Codes()) for x in others] if len(others) == len(items) else []
            texts = [
                (item, _text(item, self.original, codes := Codes()), None, codes, targets[i] if targets else "")
                for i, item in enumerate(items)
            ]
        for item, source, plural, codes, target in texts:
            if source and item.get("translatable") != "false" and not self._inner(item).lstrip().startswith(("@", "?")):
                yield Resource(
                    line=item.line,
                    source=source,
                    plural=plural,
                    forms=[target],
                    state="unreviewed" if other and NOTE in other.comment else "approved",
                    key=own.get("name"),
                    codes=codes,
                    flags=[NO_ACCELERATORS],
                    group=own,
                    problem="the translation has it, but empty or with other items" * bool(other and not target),
                    element=item,
                    named=named,
                )

    def _inner(self, element: Element) -> str:
        return self.original.text[element.start + len(element.opening) : element.inner_stop]

    def _escaped(self, unit: Resource, text: str) -> str:
        def special(found: re.Match[str]) -> str:
            return {"\n": r"\n", "\t": r"\t"}.get(x := found[0], f"\\u{ord(x):04X}" if x.isspace() else f"\\{x}")

        uses_cdata = has_cdata(unit.element, self.original) and self.result.codec.startswith("utf")
        written = unit.codes.filled(text, lambda prose: escaped(_NEEDS_ESCAPE.sub(special, prose), uses_cdata))
        return re.sub(r"(?:^|(?<=^<!\[CDATA\[)) | (?=(?:]]>)?$)", r"\\u0020", written)

    def _opening(self, element: Element, content: str) -> str:
        """It declares a prefix that the file lacks. aapt takes two percent signs for a format, unless told not to."""
        spaces = {name: x for name, x in self._source.attributes.items() if name not in self._root.attributes}
        values = {name: x for name, x in (spaces | element.attributes).items() if f"<{name[6:]}:" in content}
        values |= {name: x for name, x in element.attributes.items() if name in ("name", "product", "formatted")}
        if content.count("%") > max(1, self._inner(element).count("%")) and element.name == "string":
            values["formatted"] = "false"
        return f"<{element.tag}{''.join(f' {name}={quoteattr(x)}' for name, x in values.items())}>"


def _key(element: Element) -> tuple[str, ...]:
    return element.name, element.get("name"), element.get("product")


def _translatable(*elements: Element) -> list[str]:
    return [element.get("translatable") for element in elements]


def _text(element: Element, original: Original, codes: Codes) -> str:
    """As a program gets it: with escapes resolved, and white space collapsed outside quotes."""
    is_quoted = False

    def resolved(found: re.Match[str]) -> str:
        nonlocal is_quoted
        is_quoted ^= bool(found[3])
        if found[4]:
            return found[4] if is_quoted else _EDGE
        return chr(int(found[1], 16)) if found[1] else {"n": "\n", "t": "\t"}.get(found[2], found[2] or "")

    def read(x: Element | str) -> str:
        if isinstance(x, str):
            return _SPECIAL.sub(resolved, x)
        inner, closing = "".join(map(read, x.content)), original.text[x.inner_stop : x.stop]
        if x.name == "g" and ":" in x.tag:
            return codes.add(inner.replace(_EDGE, " "), original.text[x.start : x.stop], PLACEHOLDER)
        return codes.add(x.opening, x.opening) + inner + codes.add(closing, closing)

    text = re.sub(f"{_EDGE}+", " ", "".join(map(read, element.content)).strip(_EDGE))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # an emoji may be two escapes
