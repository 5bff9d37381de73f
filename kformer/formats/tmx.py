"""TMX, the XML in which translation memories are exchanged."""

import re
from collections.abc import Iterable, Iterator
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

# A code that parts words, by its type or by its markup: `lb`, `x-tab`, `<br/>`, `<w:tab/>`,
# `\line`, `\n`, `&nbsp;`.
_BEFORE_NAME = r"</?(\w+:)?|\\|\btype=(x-)?"
_NAME_OF_BREAK = r"br|cr|[lpc]b|tab|(line|page|column|soft)?[-_ ]?break|newline"
_NAME_OF_BLOCK = r"par|line|page|cell|p|div|li|t[dhr]|h[1-6]"
_BREAK = re.compile(
    rf"(?i)({_BEFORE_NAME})({_NAME_OF_BREAK}|{_NAME_OF_BLOCK})\b"
    r"|\\([nrt]\b|~)"
    r"|\{(br|tab)}"
    r"|&(nbsp|#1?[039]|#x[9ad]);"
    r'|val="\s"'
)

# A placeholder that does not say what it stands for is most often a break, if it is between words
# of a script that has spaces at all.
_UNKNOWN = "\0"
_UNKNOWNS_AFTER_WORD = r"\0(?<=[\w.,:;!?]\0)\0*"
_UNSPACED_SCRIPT = r"[\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff]"
_UNKNOWN_BETWEEN_WORDS = re.compile(rf"{_UNKNOWNS_AFTER_WORD}(?=\w)(?!{_UNSPACED_SCRIPT})")

# Control characters that XML forbids, raw or as references.
_RAW_CONTROL = r"[\x01-\x08\x0b\x0c\x0e-\x1f]"
_HEXADECIMAL = r"x0{0,4}(?P<hexadecimal>1?[\da-f])"
_DECIMAL = r"0{0,4}(?P<decimal>[12]?\d|3[01])"
_CONTROL = re.compile(rf"(?i){_RAW_CONTROL}|&#(?:{_HEXADECIMAL}|{_DECIMAL});")
_WORD_HYPHENS = {30: "-", 31: ""}  # Word's non-breaking hyphen, and its optional one

_DECLARATION = re.compile(r"\A(\s*)<\?xml\s[^>]*>")
_MAX_DEPTH = 100
_MAX_NAMES = 2000  # characters in a tag's names, into each of which the parser copies a namespace


class _Segment(NamedTuple):
    """A unit's text in one language."""

    text: str
    lost_codes: bool  # whether it had inline codes


class _Unit(NamedTuple):
    """A translation unit, `<tu>`: one text in several languages."""

    line: int
    source_language: str
    languages: tuple[str, ...]
    segments: list[_Segment]  # one for each of `languages`


def read_tmx(text: Iterator[str], columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    """Yield the pairs in the chunks of a TMX file. `columns` may choose two of its languages."""
    units = _Parser(notes).parse(text)
    sample = take_sample(units)
    if not sample:
        return
    tags = list(dict.fromkeys(language for unit in sample for language in unit.languages))
    wanted = columns or _of_expected_languages(tags, notes)
    wanted = wanted or _guess_languages(tags, sample[0], notes)
    source_tag, target_tag = wanted
    notes.languages = Languages(language_of(source_tag), language_of(target_tag))
    notes.remark(f"source is language {source_tag}, target is language {target_tag}")

    pairs = _pairs(chain(sample, units), wanted, notes)
    first = next(pairs, None)
    if first is None:
        problem = f"and those below have no unit with both {source_tag} and {target_tag}"
        advice = f"give --columns two of the languages ({listed(tags)})"
        raise notes.error(sample[0].line, f"{problem}; {advice}")
    yield first
    yield from pairs


def _pairs(units: Iterable[_Unit], wanted: Columns, notes: Notes) -> Iterator[NumberedPair]:
    """Yield a pair for each unit that has both wanted languages, and count the other units."""
    source_tag, target_tag = wanted
    places_in = lru_cache(maxsize=32)(partial(_places, source_tag, target_tag))
    for unit in units:
        sources, targets = places_in(unit.languages)
        if not (sources and targets):
            missing = target_tag if sources else source_tag
            notes.count(f"skipped, unit without {missing}", unit.line)
            continue
        if len({unit.languages[place] for place in sources | targets}) > 2:
            problem = f"has several variants of a language ({listed(unit.languages)})"
            raise notes.error(unit.line, f"{problem}; give --columns the full tags of two")
        if len(unit.segments) > 2:
            notes.count("ignored further languages or translations in a unit", unit.line)
        source = unit.segments[min(sources)]
        target = unit.segments[min(targets)]
        if source.lost_codes or target.lost_codes:
            notes.count("kept, unit that lost inline codes", unit.line)
        yield unit.line, source.text, target.text


def _places(
    source_tag: str, target_tag: str, languages: tuple[str, ...]
) -> tuple[set[int], set[int]]:
    """Return the places of the source, and those of the target, among a unit's languages.

    A place that suits both goes to the longer tag: with `pt,pt-BR`, pt-BR is not also the source.
    """
    sources = set(matches(source_tag, languages))
    targets = set(matches(target_tag, languages))
    if len(source_tag) > len(target_tag):
        return sources, targets - sources
    return sources - targets, targets


def _of_expected_languages(tags: list[str], notes: Notes) -> Columns | None:
    """Return the memory's tags for the two expected languages, if it has both.

    Each is the exact tag where the memory has that, and else its language with any country.
    """
    wanted = []
    for language in notes.expected.pair or ():
        suitable = [tag for tag in tags if language_of(tag) and suits(language_of(tag), language)]
        exact = [tag for tag in suitable if language_of(tag) == language]
        if exact:
            wanted.append(exact[0])
        elif len(suitable) == 1:
            wanted.append(suitable[0])
        elif suitable:
            wanted.append(_without_country(suitable[0]))
    if len(set(wanted)) != 2:
        return None
    return wanted[0], wanted[1]


def _guess_languages(tags: list[str], unit: _Unit, notes: Notes) -> Columns:
    """Return the two languages of a bilingual memory, with the one it calls its source first."""
    languages = list(dict.fromkeys(map(_without_country, tags)))
    if len(languages) == 1:  # pt-BR and pt-PT
        languages = tags
    if len(languages) != 2:
        problem = f"starts units that are not in two languages ({listed(tags)})"
        raise notes.error(unit.line, f"{problem}; name the source and the target with --columns")
    first, second = languages
    if unit.source_language != first and matches(second, [unit.source_language]):
        return second, first
    return first, second


def _without_country(tag: str) -> str:
    return tag.partition("-")[0]


def _segment(variant: Element) -> _Segment:
    """Return the text of a `<tuv>`, without its inline codes."""
    text = "".join(chain.from_iterable(map(_words, variant.findall("seg"))))
    text = _UNKNOWN_BETWEEN_WORDS.sub(" ", text).replace(_UNKNOWN, "")
    tags = [element.tag for element in variant.iter()]
    return _Segment(text, not _CODES.isdisjoint(tags))


def _words(element: Element) -> Iterator[str]:
    """Yield the pieces of a segment's text, with a space for each code that parts words."""
    yield element.text or ""
    for child in element:
        is_code = child.tag in _CODES
        markup = "".join(child.itertext()) if is_code else ""
        kind = child.get("type", child.get("ctype", child.tag))
        if markup.isspace() or _BREAK.search(f"type={kind} {markup}"):
            yield " "
        elif child.tag == "ph" and not markup:
            yield _UNKNOWN
        if not is_code:
            yield from _words(child)
        yield child.tail or ""


def _replace_control(found: re.Match[str]) -> str:
    """Return what stands in for a control character: mostly a space."""
    if found["hexadecimal"]:
        code = int(found["hexadecimal"], 16)
    elif found["decimal"]:
        code = int(found["decimal"])
    else:
        code = ord(found[0])
    return _WORD_HYPHENS.get(code, " ")


class _Parser:
    """A parser that builds a tree for one unit at a time, as a whole tree would grow with the file.

    `XMLParser` calls its methods `start`, `data` and `end`.
    """

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._xml = XMLParser(target=self)  # refuses entities, and never fetches a DTD
        self._expat = self._xml.parser
        # Without this, a DTD's long default would be copied into each element.
        self._expat.specified_attributes = True
        self._source_language = ""  # as the header states it
        self._depth = 0
        self._unit_line = 0
        self._tree: TreeBuilder | None = None  # of the unit that is open
        self._units: list[_Unit] = []  # that have ended, and are yet to be yielded

    def parse(self, text: Iterator[str]) -> Iterator[_Unit]:
        """Yield the units in the chunks of a file's text."""
        # XML allows no blank line before its declaration, which is of no more use once the text is
        # decoded.
        first_chunk = _DECLARATION.sub(r"\1", next(text))
        try:
            yield from self._feed(chain([first_chunk], text))
        except ParseError as error:
            reason = str(error).partition(":")[0]
            raise self._error(f"is not well-formed XML ({reason}); export it again") from None
        except DefusedXmlException:
            problem = "declares an XML entity, which is not expanded"
            raise self._error(f"{problem}; write its text out") from None

    def _feed(self, chunks: Iterable[str]) -> Iterator[_Unit]:
        """Give each chunk to the XML parser, and yield the units that end in it."""
        since_last_unit = 0  # characters
        held_back = ""
        for chunk in chunks:
            chunk = held_back + chunk
            cut = chunk.rfind("&", -10)  # a character reference may go on in the next chunk
            if cut < 0:
                cut = len(chunk)
            held_back = chunk[cut:]
            self._xml.feed(_CONTROL.sub(_replace_control, chunk[:cut]))

            since_last_unit = 0 if self._units else since_last_unit + cut
            if since_last_unit > MAX_LINE:
                problem = f"is where no unit ends within {MAX_LINE:,} characters"
                raise self._error(f"{problem}; split or remove it")
            yield from self._units
            self._units.clear()
        self._xml.feed(held_back)
        self._xml.close()
        yield from self._units

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        """Take a start tag. Values are made short and uniform, as they are languages and types."""
        self._depth += 1
        if self._depth > _MAX_DEPTH or len(tag + "".join(attributes)) > _MAX_NAMES:
            raise self._error("nests too deeply or has too long a name; export the memory again")
        tag = _local_name(tag)
        values = {
            _local_name(key): value[:40].strip().lower().replace("_", "-")
            for key, value in attributes.items()
        }
        if self._depth == 1 and tag != "tmx":
            raise self._error(f"is XML but not TMX (it opens with <{tag}>); export it as TMX")
        if tag == "header":
            self._source_language = values.get("srclang", "")
        if tag == "tu":
            self._tree = TreeBuilder()
            self._unit_line = self._expat.CurrentLineNumber
        if self._tree:
            self._tree.start(tag, values)

    def data(self, text: str) -> None:
        """Take the text between two tags."""
        if self._tree:
            self._tree.data(text)

    def end(self, tag: str) -> None:
        """Take an end tag, which may complete a unit."""
        self._depth -= 1
        if not self._tree:
            return
        element = self._tree.end(_local_name(tag))
        if element.tag == "tu":
            self._units.append(self._unit(element))
            self._tree = None

    def _unit(self, element: Element) -> _Unit:
        variants = [variant for variant in element.findall("tuv") if variant.get("lang")]
        source_language = element.get("srclang", self._source_language)
        languages = tuple(variant.attrib["lang"] for variant in variants)
        segments = list(map(_segment, variants))
        return _Unit(self._unit_line, source_language, languages, segments)

    def _error(self, problem: str) -> KformerError:
        return self._notes.error(self._expat.CurrentLineNumber, problem)


@lru_cache(maxsize=256)
def _local_name(name: str) -> str:
    """Return a name in lower case, without its `{namespace}`."""
    return name.rpartition("}")[2].lower()
