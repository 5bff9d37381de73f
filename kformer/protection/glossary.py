"""Terms whose translation is fixed, and finding them in a sentence."""

import functools
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from kformer.data.corpus import read_corpus
from kformer.formats.notes import quoted
from kformer.protection.words import CHUNK, NOT_PROSE
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages
from kformer.support.messages import KformerError, say, warn
from kformer.text.cleaning import clean
from kformer.text.patterns import SPACED_LETTER, compiled, replace, split_at
from kformer.text.sentences import MAX_ROW

MAX_TERM = 200
"""Characters in a term that is looked for."""

_WORD = rf"(?:{SPACED_LETTER}|[\p{{M}}\p{{N}}_" "\u200c\u200d])+"
TERM_WORD = rf"{_WORD}|(?s:.)\p{{M}}*"
"""A term begins and ends where one of these does. In a script without spaces, each character counts as a word."""

EXACT = "\x01"  # before a key that matches only in its own letter case
FOLDING = (
    ("’", "'"),
    ("[\u2010\u2011]", "-"),
    ("\u0307", ""),
)  # the dot is what Turkish `İ` leaves in lower case
"""Differences that matching ignores, besides letter case."""

UNUSED = "no term of the glossary occurs in the text; check that its source terms are in the text's language"


def fold(text: str) -> str:
    return replace(
        text.lower().upper(), FOLDING
    )  # so that `ß` is `SS`, and both of Greek's sigmas are one


def words_of(text: str) -> list[str]:
    """What is not prose, such as `app.py`, is one word."""
    chunks = enumerate(split_at(CHUNK, text))
    is_whole, split = compiled(NOT_PROSE).fullmatch, compiled(TERM_WORD).findall
    return [
        word
        for i, chunk in chunks
        for word in ([chunk] if i % 2 and is_whole(chunk) else split(chunk))
    ]


class Glossary:
    """A term matches in any letter case, unless it is in capitals, as `IT` is, or is listed in another case too."""

    def __init__(self, pairs: Iterable[Sequence[str]]) -> None:
        corpus = read_corpus(pairs)
        skipped = []
        self.terms: dict[str, str] = {}  # source terms, with their translations
        for number, source, target in corpus.numbered():
            if not (source and target):
                skipped.append(f"{corpus.unit} {number}{corpus.place} has an empty side")
            elif len(source) > MAX_TERM:
                skipped.append(
                    f"{corpus.unit} {number}{corpus.place} has a term of over {MAX_TERM} characters"
                )
            elif (first := self.terms.setdefault(replace(source, FOLDING), target)) != target:
                skipped.append(
                    f"{corpus.unit} {number}{corpus.place} has {quoted(source)} again, which stays {quoted(first)}"
                )
        self.notes, self.keys = corpus.notes(), dict[str, str]()
        if skipped:
            warn(f"skipped {len(skipped):,} of the glossary's entries: {'; '.join(skipped[:3])}")
        for source, target in sorted(self.terms.items(), key=lambda term: not term[0].islower()):
            is_acronym = source.isupper() and len(source) > 1
            if is_acronym or self.keys.setdefault(fold(source), target) != target:
                self.keys[EXACT + source] = target
        self._longest = max(map(len, self.keys), default=0)

    def __len__(self) -> int:
        return len(self.terms)

    def occurs_in(self, texts: Iterable[str]) -> bool:
        return any(len(self.split(clean(text[:MAX_ROW]))) > 1 for text in texts)

    def warn_if_unused(self, texts: Collection[str]) -> None:
        if texts and not self.occurs_in(texts):
            warn(UNUSED)

    def split(self, text: str) -> list[str]:
        """The text between the terms at the even places, and their translations at the odd ones.

        Of terms that overlap, the longest wins, and then the first.
        """
        words, found = words_of(text), []
        folded, exact = list(map(fold, words)), [replace(word, FOLDING) for word in words]
        for start in range(len(words)):
            key, own = "", EXACT
            for end in range(start, len(words)):
                key, own = key + folded[end], own + exact[end]
                if len(key) > self._longest:
                    break
                if translation := self.keys.get(own) or self.keys.get(key):
                    found.append((-len(key), start, end + 1, translation))
        is_taken, chosen = [False] * len(words), []
        for _, start, end, translation in sorted(found):
            if not any(is_taken[start:end]):
                is_taken[start:end] = [True] * (end - start)
                chosen.append((start, end, translation))
        pieces, done = [], 0
        for start, end, translation in sorted(chosen):
            pieces += ["".join(words[done:start]), translation]
            done = end
        return [*pieces, "".join(words[done:])]


GlossarySource = (
    str | os.PathLike[str] | Mapping[str, str] | Iterable[Sequence[str]] | Sequence[Path] | Glossary
)


def open_glossary(
    source: GlossarySource | None, languages: Languages = UNKNOWN_LANGUAGES
) -> Glossary | None:
    """Read a mapping, a file or pairs. The last few are kept, so that a large one costs nothing on the next call."""
    if source is None or isinstance(source, Glossary):
        return source
    paths = source if isinstance(source, list | tuple) else [source]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        files = tuple(map(Path, paths))  # type: ignore[arg-type]
        return _of_files(files, languages, tuple(map(_version, files)))
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise KformerError(
            f"A glossary cannot be of type {type(source).__name__}; give a mapping or a file of pairs."
        )
    return _of_pairs(dict(source) if isinstance(source, Mapping) else list(source))


def _version(path: Path) -> object:
    if not os.path.isfile(path):  # noqa: PTH113 - `Path.is_file` can raise
        return object()
    return path.resolve(), (status := path.stat()).st_size, status.st_mtime_ns, status.st_ino


@functools.lru_cache(4)
def _of_files(paths: tuple[Path, ...], languages: Languages, _versions: object) -> Glossary:
    """A glossary takes none of a corpus's options, so it gets other advice."""
    try:
        glossary = Glossary(
            read_corpus(*paths).expecting(languages, "give a glossary for the model", guesses=False)
        )
    except KformerError as error:
        problem, _, advice = str(error).partition("; ")
        if "--encoding" in advice:
            advice = 'save the glossary as UTF-8, which Excel calls "CSV UTF-8".'
        elif "--" in advice:
            names = ",".join(languages.pair or ("source", "target"))
            advice = (
                f"give the glossary only the two columns that it needs, under the header {names}."
            )
        raise KformerError(f"{problem}; {advice}" if advice else problem) from None
    for note in glossary.notes:
        if "--" not in note:
            say(f"glossary: {note}")
    return glossary


_recent: list[tuple[object, Glossary]] = []


def _of_pairs(pairs: dict | list) -> Glossary | None:
    if not pairs:
        return None
    known = next((glossary for other, glossary in _recent if other == pairs), None)
    if known is None:
        known = Glossary(pairs.items() if isinstance(pairs, dict) else pairs)
        _recent[:] = [(pairs, known), *_recent[:3]]
    return known
