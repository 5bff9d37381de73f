"""Writing the letters that a translation takes from its source as the source wrote them.

The model reads `caf&eacute;` as `café`, and a tokenizer may read `Ĳ` as `IJ`. A model that has
learnt from old Romanian text also writes `Mureșan` with the cedilla that once stood for the comma.
"""

import unicodedata

import regex

from kformer.protection import references
from kformer.protection.guards import UNGUARDING
from kformer.text.cleaning import clean
from kformer.text.patterns import compiled, replace

LATIN_WORD = "[A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ]+"
CEDILLAS = (("ș", "ş"), ("Ș", "Ş"), ("ț", "ţ"), ("Ț", "Ţ"))


def respell(translation: str, source: str) -> str:
    """Return a translation with the source's spelling of its words and character references."""
    if not translation.isascii() or not source.isascii():
        translation = _with_source_words(translation, source)
    if "&" in source:
        translation = _with_source_references(translation, source)
    return translation


def _with_source_words(translation: str, source: str) -> str:
    """Replace each word that is another encoding of a word of the source."""
    spellings: dict[str, str] = {}
    for word in compiled(LATIN_WORD).findall(clean(source)):
        spellings.setdefault(_folded(word), word)

    def as_in_source(word: regex.Match[str]) -> str:
        return spellings.get(_folded(word[0]), word[0])

    return compiled(LATIN_WORD).sub(as_in_source, translation)


def _folded(word: str) -> str:
    """Return the form that all encodings of a word share."""
    if word.isascii():
        return word
    return replace(unicodedata.normalize("NFKC", word), CEDILLAS)


def _with_source_references(translation: str, source: str) -> str:
    """Escape what the source escaped in a word, so that no `&#39;` becomes syntax."""
    written: dict[str, str] = {}
    guarded = replace(source, references.GUARDING)
    for reference in compiled(references.IN_WORD).findall(guarded):
        character = references.CHARACTERS.get(reference)
        if character:
            written.setdefault(character, replace(reference, UNGUARDING))

    def as_in_source(character: regex.Match[str]) -> str:
        return written.get(character[0], character[0])

    return compiled(references.ANY_CHARACTER).sub(as_in_source, translation)
