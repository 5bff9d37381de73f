"""TMX, the XML in which translation memories are exchanged."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, XMLParser

from kformer.formats.columns import Columns, matches
from kformer.formats.lines import MAX_LINE, take_sample
from kformer.formats.notes import Notes, NumberedPair, listed
from kformer.support.languages import Languages, language_of, suits
from kformer.support.messages import KformerError

_CODES = {"bpt", "ept", "it", "ph", "ut"}  # these hold the original document's markup, not words
# A code that parts words, by its type or by its markup: `lb`, `x-tab`, `<br/>`, `<w:tab/>`, `\line`, `\n`, `&nbsp;`.
_BREAK = re.compile(
    r"(?i)(</?(\w+:)?|\\|\btype=(x-)?)"
    r"(br|cr|[lpc]b|tab|(line|page|column|soft)?[-_ ]?break|newline|par|line|page|cell|p|div|li|t[dhr]|h[1-6])\b"
    r'|\\([nrt]\b|~)|\{(br|tab)}|&(nbsp|#1?[039]|#x[9ad]);|val="\s"'
)
# A placeholder that does not say what it stands for is most often a break, where a script has spaces at all.
_UNKNOWN = "\0"
_BETWEEN_WORDS = re.compile(
    r"\0(?<=[\w.,:;!?]\0)\0*(?=\w)(?![\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff])"
)
# Control characters that XML forbids, raw or as references. Word's are hyphens: 30 is non-breaking, 31 optional.
_FORBIDDEN = re.compile(
    r"(?i)[\x01-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0{0,4}(1?[\da-f])|0{0,4}([12]?\d|3[01]));"
)
_MAX_DEPTH, _MAX_NAMES = (
    100,
    2000,
)  # the parser copies a namespace into the name of each tag and attribute


class _Unit(NamedTuple):
    line: int
    source_language: str
    languages: tuple[str, ...]
    segments: list[tuple[str, bool]]  # each language's text, and whether it lost inline codes


def read_tmx(text: Iterator[str], columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    units = _Parser(notes).parse(text)
    if not (sample := take_sample(units)):
        return
    tags = list(dict.fromkeys(language for unit in sample for language in unit.languages))
    wanted = (
        columns or _of_expected_languages(tags, notes) or _guess_languages(tags, sample[0], notes)
    )
    notes.languages = Languages(*map(language_of, wanted))
    notes.remark(f"source is language {wanted[0]}, target is language {wanted[1]}")
    places, found = lru_cache(maxsize=32)(partial(_places, wanted)), False
    for unit in chain(sample, units):
        sources, targets = places(unit.languages)
        if not (sources and targets):
            notes.count(f"skipped, unit without {wanted[bool(sources)]}", unit.line)
            continue
        if len({unit.languages[i] for i in sources | targets}) > 2:
            problem = f"has several variants of a language ({listed(unit.languages)})"
            raise notes.error(unit.line, f"{problem}; give --columns the full tags of two")
        if len(unit.segments) > 2:
            notes.count("ignored further languages or translations in a unit", unit.line)
        (source, source_lost), (target, target_lost) = (
            unit.segments[min(sources)],
            unit.segments[min(targets)],
        )
        if source_lost or target_lost:
            notes.count("kept, unit that lost inline codes", unit.line)
        found = True
        yield unit.line, source, target
    if not found:
        problem = f"and those below have no unit with both {wanted[0]} and {wanted[1]}"
        raise notes.error(
            sample[0].line, f"{problem}; give --columns two of the languages ({listed(tags)})"
        )


def _places(wanted: Columns, languages: tuple[str, ...]) -> tuple[set[int], set[int]]:
    """Where a unit has the source and the target. With `pt,pt-BR`, pt-BR is not also the source."""
    sources, targets = set(matches(wanted[0], languages)), set(matches(wanted[1], languages))
    return (
        (sources, targets - sources)
        if len(wanted[0]) > len(wanted[1])
        else (sources - targets, targets)
    )


def _of_expected_languages(tags: list[str], notes: Notes) -> Columns | None:
    """The exact tag of each where the memory has it, and else its language with any country."""
    wanted = []
    for language in notes.expected.pair or ():
        found = [tag for tag in tags if language_of(tag) and suits(language_of(tag), language)]
        exact = [tag for tag in found if language_of(tag) == language]
        wanted += exact[:1] or (
            found if len(found) == 1 else [tag.partition("-")[0] for tag in found[:1]]
        )
    return (wanted[0], wanted[1]) if len(set(wanted)) == 2 else None


def _guess_languages(tags: list[str], unit: _Unit, notes: Notes) -> Columns:
    """The two languages of a bilingual memory, the one that it calls its source first."""
    languages = list(dict.fromkeys(tag.partition("-")[0] for tag in tags))
    if len(languages) == 1:  # pt-BR and pt-PT
        languages = tags
    if len(languages) != 2:
        problem = f"starts units that are not in two languages ({listed(tags)})"
        raise notes.error(unit.line, f"{problem}; name the source and the target with --columns")
    first, second = languages
    is_reversed = unit.source_language != first and matches(second, [unit.source_language])
    return (second, first) if is_reversed else (first, second)


def _allowed(found: re.Match[str]) -> str:
    code = int(found[1], 16) if found[1] else int(found[2]) if found[2] else ord(found[0])
    return {30: "-", 31: ""}.get(code, " ")


def _segment(variant: Element) -> tuple[str, bool]:
    text = "".join(chain.from_iterable(map(_words, variant.findall("seg"))))
    lost_codes = not _CODES.isdisjoint([element.tag for element in variant.iter()])
    return _BETWEEN_WORDS.sub(" ", text).replace(_UNKNOWN, ""), lost_codes


def _words(element: Element) -> Iterator[str]:
    """The text of a segment, with a space for each code that parts words, and nothing for other codes."""
    yield element.text or ""
    for child in element:
        markup = "".join(child.itertext()) if child.tag in _CODES else ""
        if markup.isspace() or _BREAK.search(
            f"type={child.get('type', child.get('ctype', child.tag))} {markup}"
        ):
            yield " "
        elif child.tag == "ph" and not markup:
            yield _UNKNOWN
        if child.tag not in _CODES:
            yield from _words(child)
        yield child.tail or ""


class _Parser:
    """Builds a tree for one unit at a time, since a whole tree would grow with the file."""

    def __init__(self, notes: Notes) -> None:
        self._xml = XMLParser(target=self)  # refuses entities, and never fetches a DTD
        self._expat = self._xml.parser
        self._expat.specified_attributes = (
            True  # a DTD's long default would be copied into each element
        )
        self._notes, self._source_language = notes, ""
        self._depth = self._unit_line = 0
        self._tree: TreeBuilder | None = None
        self._units: list[_Unit] = []

    def parse(self, text: Iterator[str]) -> Iterator[_Unit]:
        # XML allows no blank line before its declaration, which has served its purpose once the text is decoded.
        start = re.sub(r"\A(\s*)<\?xml\s[^>]*>", r"\1", next(text))
        waiting, held = 0, ""  # `waiting` counts the characters since the last unit ended
        try:
            for piece in chain([start], text):
                piece = held + piece
                cut = piece.rfind("&", -10)  # a character reference may go on in the next piece
                piece, held = (piece, "") if cut < 0 else (piece[:cut], piece[cut:])
                self._xml.feed(_FORBIDDEN.sub(_allowed, piece))
                waiting = 0 if self._units else waiting + len(piece)
                if waiting > MAX_LINE:
                    raise self._error(
                        f"is where no unit ends within {MAX_LINE:,} characters; split or remove it"
                    )
                yield from self._units
                self._units.clear()
            self._xml.feed(held)
            self._xml.close()
        except ParseError as error:
            raise self._error(
                f"is not well-formed XML ({str(error).partition(':')[0]}); export it again"
            ) from None
        except DefusedXmlException:
            raise self._error(
                "declares an XML entity, which is not expanded; write its text out"
            ) from None
        yield from self._units

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _MAX_DEPTH or len(tag + "".join(attributes)) > _MAX_NAMES:
            raise self._error("nests too deeply or has too long a name; export the memory again")
        tag = _local(tag)
        values = {
            _local(key): value[:40].strip().lower().replace("_", "-")
            for key, value in attributes.items()
        }
        if self._depth == 1 and tag != "tmx":
            raise self._error(f"is XML but not TMX (it opens with <{tag}>); export it as TMX")
        if tag == "header":
            self._source_language = values.get("srclang", "")
        if tag == "tu":
            self._tree, self._unit_line = TreeBuilder(), self._expat.CurrentLineNumber
        if self._tree:
            self._tree.start(tag, values)

    def data(self, text: str) -> None:
        if self._tree:
            self._tree.data(text)

    def end(self, tag: str) -> None:
        self._depth -= 1
        if self._tree and (unit := self._tree.end(_local(tag))).tag == "tu":
            variants = [variant for variant in unit.findall("tuv") if variant.get("lang")]
            languages, segments = (
                tuple(v.attrib["lang"] for v in variants),
                list(map(_segment, variants)),
            )
            self._units.append(
                _Unit(
                    self._unit_line, unit.get("srclang", self._source_language), languages, segments
                )
            )
            self._tree = None

    def _error(self, problem: str) -> KformerError:
        return self._notes.error(self._expat.CurrentLineNumber, problem)


@lru_cache(maxsize=256)
def _local(name: str) -> str:
    return name.rpartition("}")[2].lower()
