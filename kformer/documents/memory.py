"""Approved translations, which come before the model's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kformer.data.corpus import read_corpus
from kformer.data.parts import Part
from kformer.documents.adapting import adapted, outline
from kformer.documents.opening import open_document
from kformer.formats import file_languages
from kformer.formats.document import Unit
from kformer.formats.opening import document_format
from kformer.formats.plurals import GERMANIC, Plurals
from kformer.support.files import StrPath
from kformer.support.languages import Languages
from kformer.support.messages import KformerError, say
from kformer.text.cleaning import Pair
from kformer.text.sentences import MAX_ROW

CONTROL = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff]")
"""What an escape can give, and a model cannot."""

_MOST_TRIED = 8  # of the entries that differ from a source only in small ways


class Match(NamedTuple):
    """An approved translation that may serve another unit."""

    text: str
    origin: str
    unit: Unit  # that it was approved for
    is_near: bool = False  # whether it was adapted from a source that is not quite the same


class Memory:
    """Approved translations, looked up by their sources.

    Of several translations of a text, one for the same key comes first, and then the first added.
    """

    def __init__(self) -> None:
        self.pairs: list[Pair] = []  # all that it holds, without accelerators
        self._exact: dict[tuple[str | None, ...], Match] = {}
        self._near: dict[tuple[str | None, str], list[Match]] = {}  # by context and outline
        self._sources: dict[str, dict[str, str]] = {}  # for each translation, by their outlines

    def add(self, units: Iterable[Unit], plurals: Plurals, origin: str) -> None:
        """Remember those of the units that are approved."""
        for unit in units:
            rule = unit.rule(plurals)
            forms = unit.present(plurals)
            if rule is None or unit.state != "approved" or unit.problem:
                continue
            if not all(forms) or CONTROL.search("".join(forms)):
                continue
            for number, form in enumerate(forms):
                for key in _keys(unit, number, rule):
                    self._exact.setdefault(key, Match(form, origin, unit))
            for source, target in _plain_pairs(unit, plurals):
                shape = outline(source)
                self.pairs.append((source, target))
                self._sources.setdefault(target, {}).setdefault(shape, source)
                if unit.plural is None:
                    similar = self._near.setdefault((unit.context, shape), [])
                    similar.append(Match(forms[0], origin, unit))

    def exact(self, unit: Unit, number: int, rule: Plurals) -> Iterator[Match]:
        """Yield the translations of the same source, for one of a unit's forms."""
        return filter(None, map(self._exact.get, _keys(unit, number, rule)))

    def near(self, source: str, context: str | None, language: str | None) -> Iterator[Match]:
        """Yield adapted translations of sources that differ from this one only in small ways.

        Those are letter case, an accelerator, closing punctuation and the names of placeholders.
        A status's `Open` does not answer a menu's `Open...`, so the context must be the same.
        """
        if not self._near:
            return
        for match in self._near.get((context, outline(source)), [])[:_MOST_TRIED]:
            old_source, old_target = match.unit.accelerators.removed(match.unit.source, match.text)
            text = adapted(old_source, old_target, source, language)
            if text:
                yield match._replace(text=text, is_near=True)

    def other_source(self, unit: Unit, plurals: Plurals) -> str | None:
        """Return the source for which this memory has a unit's translation, if not for its own."""
        for source, target in _plain_pairs(unit, plurals):
            sources = self._sources.get(target)
            if sources and outline(source) not in sources:
                return next(iter(sources.values()))
        return None


def read_memory(paths: Sequence[StrPath], languages: Languages) -> Memory:
    """Read any corpus in these languages as a memory, and say what of a folder was left out."""
    memory = Memory()
    if not paths:
        return memory
    corpus = read_corpus(*paths).expecting(languages, "give a memory for the model")
    for part in corpus.parts():
        units, plurals = _units_of(part)
        memory.add(units, plurals, f"memory ({part.paths[-1].name})")
        if not units and part.paths == list(corpus.paths):
            raise KformerError(
                f"There are no pairs in {part.name}; give a memory with approved translations."
            )
    for note in corpus.notes():
        say(f"memory: {note}")
    return memory


def _units_of(part: Part) -> tuple[Sequence[Unit], Plurals]:
    """Return a part's pairs as units. A catalogue also gives contexts and its plural rule."""
    accelerators = part.notes.accelerators
    units = [
        Unit(line=line, source=source, forms=[target], accelerators=accelerators)
        for line, source, target in part.pairs
    ]
    path = part.paths[0]
    if document_format(path) != "po" or not path.is_file() or not units:
        return units, GERMANIC
    catalogue = open_document(path, None, path).document
    own_languages = file_languages.of_bilingual_file(catalogue.languages, path)
    is_reversed = own_languages.target != part.languages.target
    if is_reversed:
        return units, GERMANIC
    return catalogue.units, catalogue.plurals(part.languages.target) or GERMANIC


def _plain_pairs(unit: Unit, plurals: Plurals) -> list[Pair]:
    """Return a unit's translated pairs that are not too long, without their accelerators."""
    pairs = (pair for pair in unit.pairs(plurals) if all(pair) and len(pair[0]) <= MAX_ROW)
    return [unit.accelerators.removed(source, target) for source, target in pairs]


def _keys(unit: Unit, number: int, rule: Plurals) -> list[tuple[str | None, ...]]:
    """Return what another form must share with this one to stand in for it, the best first."""
    keys: list[tuple[str | None, ...]] = []
    if unit.plural is not None:  # by the numbers that it serves, as each tool has its own order
        served = "".join("x" if form == number else "." for form in rule.forms)
        keys.append((unit.source, unit.plural, served))
    if unit.plural is None or number == rule.singular:
        keys.append((unit.source, "", ""))
    elif rule.nplurals <= 2:
        keys.append((unit.plural, "", ""))
    return [variant for key in keys for variant in ((*key, unit.key), key)]
