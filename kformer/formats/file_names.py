"""What the name of a file says about its format and its language."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from babel.languages import get_official_languages

from kformer.formats.columns import language_in
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages, language_of

_COMPRESSED = re.compile(r"(?i)\.(gz|bz2|xz|zst)$")
_OF_APPS = (".po", ".json", ".arb", ".xlf", ".xliff")
_OF_SITES = (".md", ".markdown", ".html", ".htm")

# ISO 639 has most of these, but in a name they do not show a language.
_NOT_LANGUAGES = "src tgt trg ref txt tok bpe spm raw hyp pe mt dat new old"
_ALSO_WORDS = "am an as be hi in mt my or so to"  # `hi` is for the hearing impaired

_SCRIPT = "[-_][A-Z][a-z]{3}"
_REGION = "[-_](?:[A-Z]{2}|[0-9]{3})"
_LOCALE = rf"[a-z]{{2}}(?:{_SCRIPT})?(?:{_REGION})?(?:@[a-z]+)?"  # de, zh_Hant_TW, es_419, sr@latin
_ANDROID = re.compile(
    r"values(?:-b\+([A-Za-z0-9+]+)|-(?!car|hdr)([a-z]{2,3}(?:-r[A-Z]{2})?))?(?=-|$)"
)
_PAIR = re.compile(rf"(?:^|[._-])({_LOCALE})[-_]({_LOCALE})(?=$|\.)")

# What may divide a path into words, from the surest to the loosest.
_SEPARATORS = ("[./]", r"[./]|[_-](?![A-Z]{2}\b|Han[st]|Latn|Cyrl)", "[./_-]")


class SplitName(NamedTuple):
    """A path, as its language and the rest."""

    language: str | None
    rest: str  # which is the same for a file and its translations
    code: str = ""  # the language as the name spells it


def format_suffix(path: Path) -> str:
    """Return the suffix that names a file's format: `.csv` for `Pairs.CSV.gz`."""
    return Path(_COMPRESSED.sub("", path.name.lower())).suffix


def stem_of(path: Path) -> str:
    """Return a file's name without its format and compression: `Pairs` for `Pairs.CSV.gz`."""
    return Path(_COMPRESSED.sub("", path.name)).stem


def language_in_name(path: Path) -> str | None:
    """Return the one language that a path names, if it does."""
    return split_name(path).language


def split_name(path: Path) -> SplitName:
    """Take the language out of a path.

    Any file may be named as `film.pt-BR.srt`, and a page also as `de/help.md`. An app's files may
    also be `app-de_DE.po`, `de/LC_MESSAGES/app.po` or `values-pt-rBR/strings.xml`.
    """
    stem = stem_of(path)
    suffix = format_suffix(path)
    folder = path.parent.parent if path.parent.name == "LC_MESSAGES" else path.parent
    is_apps = suffix in _OF_APPS

    if suffix == ".xml" and (found := _ANDROID.match(folder.name)):
        code = re.sub(r"-r|\+", "-", found[1] or found[2] or "")
        language = language_of("id" if code == "in" else code)  # Android has Indonesian's old code
        return SplitName(
            language, str(folder.parent / f"values{folder.name[found.end() :]}" / stem), code
        )

    in_stem = _ending_in_language(stem, is_apps)
    if in_stem.language:
        return in_stem._replace(rest=str(path.parent / in_stem.rest) + suffix)

    in_folder = _ending_in_language(folder.name, is_apps)
    if in_folder.language and (is_apps or suffix in _OF_SITES):
        return in_folder._replace(rest=str(folder.parent / f"{in_folder.rest}*" / stem) + suffix)
    return SplitName(None, str(path.parent / stem) + suffix)


def _ending_in_language(name: str, is_apps: bool) -> SplitName:
    separator = "[._-]" if is_apps else r"\."
    found = re.search(f"(?:^|{separator})({_LOCALE})$", name)
    if found is None:
        return SplitName(None, name)
    code = found[1]
    is_whole_name = is_apps and code == name and code != "in"
    if code in _ALSO_WORDS.split() and not is_whole_name:
        return SplitName(None, name)
    return SplitName(language_of(code), name[: found.start()], code)


def pair_in_name(path: Path) -> Languages:
    """Return the two languages in a name such as `en-de.tsv` or `news.en-de.csv`."""
    found = _PAIR.search(stem_of(path))
    if found is None:
        return UNKNOWN_LANGUAGES
    first, second = found.groups()
    if first in get_official_languages(second.upper(), de_facto=True):  # `pt-br` is one language
        return UNKNOWN_LANGUAGES
    if not {first, second}.isdisjoint(_ALSO_WORDS.split()) and "en" not in (first, second):
        return UNKNOWN_LANGUAGES
    languages = Languages(language_of(first), language_of(second))
    return languages if languages.pair else UNKNOWN_LANGUAGES


def languages_in_names(source: Path, target: Path) -> Languages:
    """Return the languages in which two paths differ, as `en/train.txt` and `de/train.txt` do."""
    for separators in _SEPARATORS:
        for words in _differing_words(source, target, separators):
            languages = Languages(*map(_language_of_word, words))
            is_sure = any(map(language_in, words))  # a rare code counts only beside a sure one
            if languages.pair and languages.source != languages.target and is_sure:
                return languages
    return UNKNOWN_LANGUAGES


def _differing_words(source: Path, target: Path, separators: str) -> list[tuple[str, str]]:
    """Return the words in which two paths differ, from their ends. None if they do not line up."""

    def count(path: Path) -> int:
        return len(re.split(separators, path.name)) + len(re.split(separators, path.parent.name))

    def words(path: Path) -> list[str]:
        return re.split(separators, _COMPRESSED.sub("", os.fspath(path)))[::-1]

    if count(source) != count(target):
        return []
    return [
        (ours, theirs)
        for ours, theirs in zip(words(source), words(target), strict=False)
        if ours != theirs
    ]


def _language_of_word(word: str) -> str | None:
    if word == "in" or word.lower() in _NOT_LANGUAGES.split():
        return None
    return language_of(word)


def differ_only_in_language(source: Path, target: Path) -> bool:
    """Return whether two files are named as `train.en` and `train.ts`, whatever else `.ts` means."""
    suffixes = format_suffix(source)[1:], format_suffix(target)[1:]
    are_languages = all(map(language_of, suffixes)) and any(map(language_in, suffixes))
    return are_languages and suffixes[0] != suffixes[1] and stem_of(source) == stem_of(target)
