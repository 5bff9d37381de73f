"""TMX, the XML in which translation memories are exchanged."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, XMLParser

from kformer.corpus.columns import Columns, matches
from kformer.corpus.lines import BAD, MAX_LINE, bad_bytes
from kformer.corpus.report import Notes, NumberedPair
from kformer.corpus.tables import SAMPLE
from kformer.messages import KformerError
from kformer.text.cleaning import clean

_CODES = {"bpt", "ept", "it", "ph", "ut"}  # these hold the original document's markup, not words
_MAX_DEPTH = 100


@dataclass
class _Unit:
    line: int
    source_language: str
    languages: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)


def declared_encoding(head: bytes) -> str | None:
    found = re.match(rb"""\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""", head)
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    return found[1].decode() if found and not found[1].lower().startswith(b"utf") else None


def read_tmx(text: Iterator[str], name: str, columns: Columns | None, notes: Notes) -> Iterator[NumberedPair]:
    units = _units(text, name)
    sample = list(islice(units, SAMPLE))
    if not sample:
        return
    wanted = columns or _guess_languages(sample, name)
    notes.remark(f"source is language {wanted[0]}, target is language {wanted[1]}")
    found = False
    for unit in chain(sample, units):
        sources, targets = _places(wanted, tuple(unit.languages))
        if not (sources and targets):
            notes.count(f"skipped, unit without {wanted[bool(sources)]}", unit.line)
            continue
        if len({unit.languages[i] for i in sources + targets}) > 2:
            raise KformerError(
                f"{name}, line {unit.line} has several variants of a language ({', '.join(unit.languages)}); "
                "give --columns the full tags of two."
            )
        if len(unit.texts) > 2:
            notes.count("ignored further languages or translations in a unit", unit.line)
        found = True
        yield unit.line, clean(unit.texts[sources[0]]), clean(unit.texts[targets[0]])
    if not found:
        raise KformerError(
            f"No unit in {name} has both {wanted[0]} and {wanted[1]}; "
            f"give --columns two of its languages ({', '.join(_languages(sample))})."
        )


@lru_cache(maxsize=256)
def _places(wanted: Columns, languages: tuple[str, ...]) -> tuple[list[int], list[int]]:
    """Where a unit has the source and the target. With `pt,pt-BR`, pt-BR is not also the source."""
    sources, targets = matches(wanted[0], languages), matches(wanted[1], languages)
    if len(wanted[0]) > len(wanted[1]):
        return sources, [i for i in targets if i not in sources]
    return [i for i in sources if i not in targets], targets


def _languages(sample: list[_Unit]) -> list[str]:
    return list(dict.fromkeys(language for unit in sample for language in unit.languages))


def _guess_languages(sample: list[_Unit], name: str) -> Columns:
    """The two languages of a bilingual memory, the one that it calls its source first."""
    tags = _languages(sample)
    languages = list(dict.fromkeys(tag.partition("-")[0] for tag in tags))
    if len(languages) == 1:
        languages = tags
    if len(languages) != 2:
        raise KformerError(
            f"{name}, line {sample[0].line}: the units are not in two languages ({', '.join(tags)}); "
            "name the source and the target with --columns."
        )
    first, second = languages
    declared = sample[0].source_language
    return (second, first) if declared != first and matches(second, [declared]) else (first, second)


def _units(text: Iterator[str], name: str) -> Iterator[_Unit]:
    builder = _Builder(name)
    line, waiting = 1, 0  # characters since the last unit ended, which the parser may be holding
    try:
        for piece in text:
            if BAD in piece:
                raise bad_bytes(name, line + piece.count("\n", 0, piece.index(BAD)))
            line += piece.count("\n")
            builder.feed(piece)
            waiting = 0 if builder.units else waiting + len(piece)
            if waiting > MAX_LINE:
                raise KformerError(
                    f"{name}, line {line}: no unit ends within {MAX_LINE:,} characters; split or remove it."
                )
            yield from builder.take()
        builder.parser.close()
    except ParseError as error:
        raise KformerError(
            f"{name}, line {error.position[0] + builder.blank_lines} is not well-formed XML "
            f"({str(error).partition(':')[0]}); mend it, or export the memory again."
        ) from None
    except DefusedXmlException:
        raise KformerError(
            f"{name}, line {builder.line()} declares an XML entity, which kformer does not expand; "
            "write its text out and remove the declaration."
        ) from None
    yield from builder.take()


class _Builder:
    """Collects units from the parser's events, and so builds no tree that would grow with the file."""

    def __init__(self, name: str) -> None:
        self.parser = XMLParser(target=self)  # refuses entities, and never fetches a DTD
        self._expat = self.parser.parser
        self.units: list[_Unit] = []
        self.blank_lines = 0
        self._name = name
        self._begun = False
        self._open: list[str] = []
        self._unit = _Unit(0, "")
        self._source_language = self._language = ""
        self._words: list[str] = []

    def feed(self, piece: str) -> None:
        if not self._begun:  # XML allows nothing before its declaration, not even a blank line
            rest = piece.lstrip()
            self.blank_lines += piece.count("\n", 0, len(piece) - len(rest))
            self._begun, piece = bool(rest), rest
        self.parser.feed(piece)

    def take(self) -> list[_Unit]:
        units, self.units = self.units, []
        return units

    def line(self) -> int:
        return self._expat.CurrentLineNumber + self.blank_lines

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = _local(tag)
        if not self._open and tag != "tmx":
            raise KformerError(f"{self._name} is XML but not TMX (it opens with <{tag}>); export it as TMX.")
        if len(self._open) > _MAX_DEPTH:
            raise KformerError(f"{self._name}, line {self.line()} nests too deeply; close its elements.")
        self._open.append(tag)
        codes = {_local(key): value.strip().lower().replace("_", "-") for key, value in attributes.items()}
        if tag == "header":
            self._source_language = codes.get("srclang", "")
        elif tag == "tu":
            self._unit = _Unit(self.line(), codes.get("srclang", self._source_language))
        elif tag == "tuv":
            self._language, self._words = codes.get("lang", ""), []

    def data(self, text: str) -> None:
        if "seg" in self._open and _CODES.isdisjoint(self._open):
            self._words.append(text)

    def end(self, _: str) -> None:
        tag = self._open.pop()
        if tag == "tuv" and self._language:
            self._unit.languages.append(self._language)
            self._unit.texts.append("".join(self._words))
        elif tag == "tu":
            self.units.append(self._unit)


def _local(name: str) -> str:
    return name.rpartition("}")[2].lower()
