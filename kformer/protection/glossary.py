"""Terms whose translation is fixed, and finding them in a sentence."""

import functools
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kformer.data.corpus import Corpus, read_corpus
from kformer.formats.notes import quoted
from kformer.protection.words import CHUNK, NOT_PROSE
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages
from kformer.support.messages import KformerError, say, warn
from kformer.text.cleaning import clean
from kformer.text.patterns import SPACED_LETTER, compiled, replace, split_at
from kformer.text.sentences import MAX_ROW

MAX_TERM = 200
"""A term of more characters than this is skipped."""

_WORD = rf"(?:{SPACED_LETTER}|[\p{{M}}\p{{N}}_" "\u200c\u200d])+"
TERM_WORD = rf"{_WORD}|(?s:.)\p{{M}}*"
"""A word, as far as terms go: a term begins and ends where one of these does.

In a script without spaces, each character counts as a word.
"""

EXACT = "\x01"  # before a key that matches only in its own letter case
FOLDING = (
    ("’", "'"),
    ("[\u2010\u2011]", "-"),
    ("\u0307", ""),  # the dot that Turkish `İ` leaves in lower case
)
"""The rules that remove the differences that matching ignores, besides letter case."""

UNUSED = (
    "no term of the glossary occurs in the text; "
    "check that its source terms are in the text's language"
)


def fold(text: str) -> str:
    """Return the form in which texts are compared, whatever their letter case."""
    caseless = text.lower().upper()  # so that `ß` is `SS`, and both of Greek's sigmas are one
    return replace(caseless, FOLDING)


def words_of(text: str) -> list[str]:
    """Cut a text into words and single signs, which join to give the text again.

    What is not prose, such as `app.py`, is one word.
    """
    is_not_prose = compiled(NOT_PROSE).fullmatch
    find_words = compiled(TERM_WORD).findall
    words = []
    for index, piece in enumerate(split_at(CHUNK, text)):
        is_chunk = index % 2 == 1
        if is_chunk and is_not_prose(piece):
            words.append(piece)
        else:
            words += find_words(piece)
    return words


class _Occurrence(NamedTuple):
    """A term that was found at `words[start:end]`."""

    start: int
    end: int
    length: int  # in characters, once folded
    translation: str


class Glossary:
    """Source terms with their fixed translations.

    A term matches in any letter case, unless it is in capitals, as `IT` is, or is listed in another
    case too. `terms` has the terms as they are listed, and `keys` has them as they are looked up.
    """

    def __init__(self, pairs: Iterable[Sequence[str]]) -> None:
        corpus = read_corpus(pairs)
        self.terms, skipped = _read_terms(corpus)
        self.notes = corpus.notes()
        if skipped:
            warn(f"skipped {len(skipped):,} of the glossary's entries: {'; '.join(skipped[:3])}")
        self.keys = _keys_of(self.terms)
        self._longest = max(map(len, self.keys), default=0)

    def __len__(self) -> int:
        return len(self.terms)

    def occurs_in(self, texts: Iterable[str]) -> bool:
        """Return whether any of the texts has a term."""
        return any(len(self.split(clean(text[:MAX_ROW]))) > 1 for text in texts)

    def warn_if_unused(self, texts: Collection[str]) -> None:
        """Warn if none of the texts has a term, as the glossary may be in the wrong language."""
        if texts and not self.occurs_in(texts):
            warn(UNUSED)

    def split(self, text: str) -> list[str]:
        """Split a text at its terms, and give each term's translation in its place.

        The translations are at the odd indices, and the text around them is at the even ones.
        """
        words = words_of(text)
        pieces = []
        done = 0
        for term in _without_overlaps(self._occurrences(words), len(words)):
            pieces.append("".join(words[done : term.start]))
            pieces.append(term.translation)
            done = term.end
        pieces.append("".join(words[done:]))
        return pieces

    def _occurrences(self, words: list[str]) -> list[_Occurrence]:
        """Return every run of words that is a term, even those that overlap."""
        folded = [fold(word) for word in words]
        exact = [replace(word, FOLDING) for word in words]
        found = []
        for start in range(len(words)):
            folded_key = ""
            exact_key = EXACT
            for last in range(start, len(words)):
                folded_key += folded[last]
                exact_key += exact[last]
                if len(folded_key) > self._longest:
                    break
                translation = self.keys.get(exact_key) or self.keys.get(folded_key)
                if translation:
                    found.append(_Occurrence(start, last + 1, len(folded_key), translation))
        return found


def _read_terms(corpus: Corpus) -> tuple[dict[str, str], list[str]]:
    """Return each source term with its translation, and why each other entry was skipped."""
    terms: dict[str, str] = {}
    skipped = []
    for number, source, target in corpus.numbered():
        if not (source and target):
            problem = "an empty side"
        elif len(source) > MAX_TERM:
            problem = f"a term of over {MAX_TERM} characters"
        else:
            first = terms.setdefault(replace(source, FOLDING), target)
            if first == target:
                continue
            problem = f"{quoted(source)} again, which stays {quoted(first)}"
        skipped.append(f"{corpus.unit} {number}{corpus.place} has {problem}")
    return terms, skipped


def _keys_of(terms: dict[str, str]) -> dict[str, str]:
    """Return each term's translation under its key: the folded term, or `EXACT` and the term.

    Of terms that differ only in case, the one in lower case gets the folded key.
    """
    keys: dict[str, str] = {}
    lower_case_first = sorted(terms, key=lambda source: not source.islower())
    for source in lower_case_first:
        target = terms[source]
        folded = fold(source)
        is_acronym = source.isupper() and len(source) > 1
        is_taken = folded in keys and keys[folded] != target
        key = EXACT + source if is_acronym or is_taken else folded
        keys[key] = target
    return keys


def _without_overlaps(found: list[_Occurrence], word_count: int) -> list[_Occurrence]:
    """Return the occurrences that are kept, from left to right.

    Of those that overlap, the longest wins, and then the first.
    """
    is_taken = [False] * word_count
    kept = []
    for term in sorted(found, key=lambda term: (-term.length, term.start, term.end)):
        if not any(is_taken[term.start : term.end]):
            is_taken[term.start : term.end] = [True] * (term.end - term.start)
            kept.append(term)
    return sorted(kept)


GlossarySource = (
    str | os.PathLike[str] | Mapping[str, str] | Iterable[Sequence[str]] | Sequence[Path] | Glossary
)
"""What a user may give as a glossary: one file or several, a mapping, pairs, or an open one."""


def open_glossary(
    source: GlossarySource | None, languages: Languages = UNKNOWN_LANGUAGES
) -> Glossary | None:
    """Return the glossary of a mapping, files or pairs, or None if none is given.

    The last few are kept, so that a large one costs nothing on the next call.
    """
    if source is None or isinstance(source, Glossary):
        return source
    paths = source if isinstance(source, list | tuple) else [source]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        files = tuple(map(Path, paths))  # type: ignore[arg-type]
        versions = tuple(map(_version, files))
        return _of_files(files, languages, versions)
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise KformerError(
            f"A glossary cannot be of type {type(source).__name__}; "
            "give a mapping or a file of pairs."
        )
    return _of_pairs(dict(source) if isinstance(source, Mapping) else list(source))


def joined(first: Glossary | None, second: Glossary | None) -> Glossary | None:
    """Return a glossary with the terms of both. Where they disagree, the second wins."""
    if first and second:
        return _joined(first, second)
    return first or second


@functools.lru_cache(4)
def _joined(first: Glossary, second: Glossary) -> Glossary:
    kept = {}
    for term, target in first.terms.items():
        key = EXACT + term if EXACT + term in first.keys else fold(term)
        if key not in second.keys:
            kept[term] = target
    return Glossary((kept | second.terms).items())


def _version(path: Path) -> object:
    """Return a value that changes when a file does. For what is no plain file, it is always new."""
    if not os.path.isfile(path):  # noqa: PTH113 - `Path.is_file` can raise
        return object()
    resolved = path.resolve()
    status = path.stat()
    return resolved, status.st_size, status.st_mtime_ns, status.st_ino


@functools.lru_cache(4)
def _of_files(paths: tuple[Path, ...], languages: Languages, _versions: object) -> Glossary:
    """Read a glossary from files. `_versions` serves only as a key of the cache."""
    try:
        corpus = read_corpus(*paths)
        corpus = corpus.expecting(languages, "give a glossary for the model", guesses=False)
        glossary = Glossary(corpus)
    except KformerError as error:
        raise KformerError(_with_advice_for_glossary(str(error), languages)) from None
    for note in glossary.notes:
        names_an_option = "--" in note
        if not names_an_option:
            say(f"glossary: {note}")
    return glossary


def _with_advice_for_glossary(message: str, languages: Languages) -> str:
    """Return an error's message with advice that suits a glossary.

    The message is about a corpus, and a glossary takes none of a corpus's options.
    """
    problem, _, advice = message.partition("; ")
    if "--encoding" in advice:
        advice = 'save the glossary as UTF-8, which Excel calls "CSV UTF-8".'
    elif "--" in advice:
        names = ",".join(languages.pair or ("source", "target"))
        advice = f"give the glossary only the two columns that it needs, under the header {names}."
    return f"{problem}; {advice}" if advice else problem


_recent: list[tuple[object, Glossary]] = []  # with their pairs, which `lru_cache` could not hash


def _of_pairs(pairs: dict | list) -> Glossary | None:
    """Return the glossary of these pairs, which may be one of the last four that were made."""
    if not pairs:
        return None
    for recent_pairs, glossary in _recent:
        if recent_pairs == pairs:
            return glossary
    glossary = Glossary(pairs.items() if isinstance(pairs, dict) else pairs)
    _recent[:] = [(pairs, glossary), *_recent[:3]]
    return glossary
