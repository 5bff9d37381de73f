"""Terms whose translation is fixed, and finding them in a sentence."""

import functools
import itertools
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from kformer.data.corpus import read_corpus
from kformer.formats.notes import quoted
from kformer.languages import UNKNOWN_LANGUAGES, Languages
from kformer.messages import KformerError, say, warn
from kformer.text.cleaning import clean
from kformer.text.patterns import SPACED_LETTER, compiled
from kformer.text.sentences import MAX_ROW

MAX_TERM = 200
"""Characters in a term that is looked for."""

WORD = rf"(?:{SPACED_LETTER}|[\p{{M}}\p{{N}}_" "\u200c\u200d])+|(?s:.)\\p{M}*"
"""A term begins and ends where one of these does. In a script without spaces, each character counts as a word."""

FOLDING = (
    ("’", "'"),
    ("\u2010", "-"),
    ("\u2011", "-"),
    ("\u0307", ""),
)  # the dot is what Turkish `İ` leaves in lower case
"""Differences that matching ignores, besides letter case."""

UNUSED = "no term of the glossary occurs in the text; check that its source terms are in the text's language"


def fold(text: str) -> str:
    text = text.lower().upper()  # so that `ß` is `SS`, and both of Greek's sigmas are one
    for old, new in FOLDING:
        text = text.replace(old, new)
    return text


class Glossary:
    def __init__(self, pairs: Iterable[Sequence[str]]) -> None:
        corpus, skipped = read_corpus(pairs), []
        self.terms: dict[str, str] = {}  # folded source terms, with their translations
        for number, source, target in corpus.numbered():
            if not (source and target):
                skipped.append(f"{corpus.unit} {number} has an empty side")
            elif len(source) > MAX_TERM:
                skipped.append(f"{corpus.unit} {number} has a term of over {MAX_TERM} characters")
            elif (first := self.terms.setdefault(fold(source), target)) != target:
                skipped.append(f"{corpus.unit} {number} has {quoted(source)} again, which stays {quoted(first)}")
        self.notes = corpus.notes()
        if skipped:
            warn(f"skipped {len(skipped):,} of the glossary's entries: {'; '.join(skipped[:3])}")
        self._longest = max(map(len, self.terms), default=0)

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
        words = compiled(WORD).findall(text)
        folded, found = list(map(fold, words)), []
        for start in range(len(words)):
            keys = itertools.accumulate(folded[start : start + self._longest])
            for end, key in enumerate(itertools.takewhile(lambda key: len(key) <= self._longest, keys), start + 1):
                if key in self.terms:
                    found.append((-len(key), start, end, self.terms[key]))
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


GlossarySource = str | os.PathLike[str] | Mapping[str, str] | Iterable[Sequence[str]] | Glossary


def open_glossary(source: GlossarySource | None, languages: Languages = UNKNOWN_LANGUAGES) -> Glossary | None:
    """Read a mapping, a file or pairs. The last few are kept, so that a large one costs nothing on the next call."""
    if source is None or isinstance(source, Glossary):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        status = path.stat() if os.path.isfile(path) else None  # noqa: PTH113 - `Path.is_file` can raise
        return _of_file(path, languages, status and (path.resolve(), status.st_size, status.st_mtime_ns, status.st_ino))
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise KformerError(f"A glossary cannot be of type {type(source).__name__}; give a mapping or a file of pairs.")
    return _of_pairs(dict(source) if isinstance(source, Mapping) else list(source))


@functools.lru_cache(4)
def _of_file(path: Path, languages: Languages, _version: object) -> Glossary:
    """A glossary takes none of a corpus's options, so it gets other advice."""
    try:
        glossary = Glossary(read_corpus(path).expecting(languages, "give a glossary for the model", guesses=False))
    except KformerError as error:
        problem, _, advice = str(error).partition("; ")
        if "--encoding" in advice:
            advice = 'save the glossary as UTF-8, which Excel calls "CSV UTF-8".'
        elif "--" in advice:
            names = ",".join(languages.pair or ("source", "target"))
            advice = f"give the glossary only the two columns that it needs, under the header {names}."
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
