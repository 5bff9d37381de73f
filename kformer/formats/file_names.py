"""What the name of a file says about its format and its language."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from babel import localedata
from babel.languages import get_official_languages

from kformer.formats.columns import language_in
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages, language_of

_COMPRESSED = re.compile(r"(?i)\.(gz|bz2|xz|zst)$")
_OF_APPS = (".po", ".json", ".arb", ".xlf", ".xliff")
_OF_SITES = (".md", ".markdown", ".mdx", ".html", ".htm", ".xhtml")

# ISO 639 has most of these, but in a name they do not show a language.
_NOT_LANGUAGES = "src tgt trg ref txt tok bpe spm raw hyp pe mt dat new old"
_ALSO_WORDS = "am an as be hi in mt my or so to"  # `hi` is for the hearing impaired

_SCRIPT = "[-_][A-Z][a-z]{3}"
_REGION = "[-_](?:[A-Z]{2}|[0-9]{3})"
_LOCALE = rf"[a-z]{{2}}(?:{_SCRIPT})?(?:{_REGION})?(?:@[a-z]+)?"  # de, zh_Hant_TW, es_419, sr@latin
_CODE = re.compile(  # as a name may spell it, so also `fil`, `pt-br` and `zh-hans`
    r"(?P<language>[a-z]{2,3})"
    r"(?:[-_](?P<script>[A-Z][a-z]{3}|hans|hant|latn|cyrl))?"
    r"(?:[-_](?P<region>[A-Z]{2}|[a-z]{2}|[0-9]{3}))?"
    r"(?:@[a-z]+)?"
)
_WORD_START = re.compile(r"^|(?<=[._-])")

_ANDROID_TAG = r"-b\+(?P<tag>[A-Za-z0-9+]+)"  # values-b+sr+Latn
_ANDROID_LOCALE = r"-(?!car|hdr)(?P<locale>[a-z]{2,3}(?:-r[A-Z]{2})?)"  # values-pt-rBR
_ANDROID = re.compile(rf"values(?:{_ANDROID_TAG}|{_ANDROID_LOCALE})?(?=-|$)")
_PAIR = re.compile(rf"(?:^|[._-])({_LOCALE})[-_]({_LOCALE})(?=$|\.)")

# What may divide a path into words, from the surest to the loosest.
_SEPARATORS = ("[./]", r"[./]|[_-](?![A-Z]{2}\b|Han[st]|Latn|Cyrl)", "[./_-]")


class SplitName(NamedTuple):
    """A path, as its language and the rest."""

    language: str | None
    rest: str  # which is the same for a file and its translations
    code: str = ""  # the language as the name spells it
    part: str = ""  # the folder's name, or the file's stem, that holds the code


def format_suffix(path: Path) -> str:
    """Return the suffix that names a file's format: `.csv` for `Pairs.CSV.gz`."""
    return Path(_COMPRESSED.sub("", path.name.lower())).suffix


def stem_of(path: Path) -> str:
    """Return a file's name without its format and compression: `Pairs` for `Pairs.CSV.gz`."""
    return Path(_COMPRESSED.sub("", path.name)).stem


def language_in_name(path: Path) -> str | None:
    """Return the one language that a path names, if it does."""
    return split_name(path).language


def split_name(path: Path, beside: Path | None = None) -> SplitName:
    """Take the language out of a path.

    Any file may be named as `film.pt-BR.srt`, and a page also as `de/help.md`. An app's files may
    also be `app-de_DE.po`, `de/LC_MESSAGES/app.po` or `values-pt-rBR/strings.xml`.

    Of a path alone, the name and the nearest folder count. A source and its translation are read
    `beside` each other: then any part counts, unless they share it. So `de/pages/hr.json` beside
    `en/pages/hr.json` is German.
    """
    if beside is None or _absolute(beside) == _absolute(path):
        folder = path.parent.parent if path.parent.name == "LC_MESSAGES" else path.parent
        parts = {stem_of(path), folder.name}
    else:
        parts = _unshared_parts(path, beside)
    for split in possible_splits(path):
        if split.part in parts:
            return split
    return SplitName(None, str(path.parent / stem_of(path)) + format_suffix(path))


def possible_splits(path: Path) -> list[SplitName]:
    """Return a split for each part of a path that may name its language, the nearest first."""
    stem = stem_of(path)
    suffix = format_suffix(path)
    if suffix == ".xml" and _ANDROID.match(path.parent.name):
        return _android_splits(path)

    splits = []
    in_stem = _ending_in_language(stem, suffix, is_folder=False)
    if in_stem and path.parent.name != "LC_MESSAGES":  # in which a file is named for its program
        splits.append(in_stem._replace(rest=str(path.parent / in_stem.rest) + suffix))
    if suffix not in (*_OF_APPS, *_OF_SITES):
        return splits

    for folder in path.parents:
        in_folder = _ending_in_language(folder.name, suffix, is_folder=True)
        if in_folder:
            rest = folder.parent / f"{in_folder.rest}*" / path.parent.relative_to(folder) / stem
            splits.append(in_folder._replace(rest=str(rest) + suffix))
    return splits


def _android_splits(path: Path) -> list[SplitName]:
    """Return the split for a file in `values-de`, or none for one in `values`."""
    folder = path.parent
    found = _ANDROID.match(folder.name)
    if found is None or not (found["tag"] or found["locale"]):
        return []
    code = re.sub(r"-r|\+", "-", found["tag"] or found["locale"])
    language = language_of("id" if code == "in" else code)  # Android has Indonesian's old code
    other_qualifiers = folder.name[found.end() :]
    rest = folder.parent / f"values{other_qualifiers}" / stem_of(path)
    return [SplitName(language, f"{rest}.xml", code, folder.name)]


def _unshared_parts(path: Path, other: Path) -> set[str]:
    """Return the names of a path's folders, and its stem, apart from those that another has too."""
    ours = Counter(_below_common_folder(path, other))
    theirs = Counter(_below_common_folder(other, path))
    their_name = _ending_in_language(stem_of(other), format_suffix(other), is_folder=False)
    if their_name:
        theirs[their_name.rest] += 1  # `user_id.de.json` shares `user_id` with `user_id.json`
    return set(ours - theirs)


def _below_common_folder(path: Path, other: Path) -> list[str]:
    """Return a path's stem and folders, as it was given, up to the folder that holds both files."""
    ancestors = set(_absolute(other).parents)
    depth = sum(folder not in ancestors for folder in _absolute(path).parents)
    folders = [folder.name for folder in Path(os.path.normpath(path)).parents]
    return [stem_of(path), *folders[:depth]]


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _ending_in_language(name: str, suffix: str, is_folder: bool) -> SplitName | None:
    """Split a stem or a folder's name at the longest code that ends it, if one does."""
    for word in _WORD_START.finditer(name):
        before = name[: word.start()]
        code = _CODE.fullmatch(name, word.start())
        if code and _is_locale(code) and _counts_here(code[0], before[-1:], suffix, is_folder):
            language = language_of(code[0])
            if language:
                return SplitName(language, before[:-1], code[0], name)
    return None


def _is_locale(code: re.Match[str]) -> bool:
    """Return whether a code is one locale. `doc` is none, and `en-de` is two."""
    language = code["language"]
    region = code["region"] or ""
    if code[0] == "in" or (len(language) == 3 and not localedata.exists(language)):
        return False
    if code["script"] or not region.islower():
        return True
    is_in_cldr = localedata.exists(f"{language}_{region.upper()}")
    if is_in_cldr and not language_of(region):  # as in `en-gb`
        return True
    return _is_official(language, region, regional=is_in_cldr)


def _is_official(language: str, country: str, regional: bool = False) -> bool:
    """Return whether a language is official in a country or, if `regional`, in a part of it."""
    official = get_official_languages(country.upper(), regional=regional, de_facto=True)
    return language in (tag.partition("_")[0] for tag in official)


def _counts_here(code: str, separator: str, suffix: str, is_folder: bool) -> bool:
    """Return whether a code names a language after this separator, in a file of this format.

    A code that may be a word, such as `hi` or `sat`, needs a place where a language is expected.
    """
    may_be_a_word = code in _ALSO_WORDS.split() or len(code) == 3
    if separator in ("_", "-"):
        return suffix == ".arb" or (suffix in _OF_APPS and not may_be_a_word)
    if suffix in _OF_SITES and may_be_a_word:
        return is_folder or separator == "."
    return suffix in _OF_APPS or not may_be_a_word


def pair_in_name(path: Path) -> Languages:
    """Return the two languages in a name such as `en-de.tsv` or `news.en-de.csv`."""
    found = _PAIR.search(stem_of(path))
    if found is None:
        return UNKNOWN_LANGUAGES
    first, second = found.groups()
    if _is_official(first, second):  # `pt-br` is one language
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
    """Return whether two files are named as `train.en` and `train.ts`, even if `.ts` is Qt's."""
    suffixes = format_suffix(source)[1:], format_suffix(target)[1:]
    are_languages = all(map(language_of, suffixes)) and any(map(language_in, suffixes))
    return are_languages and suffixes[0] != suffixes[1] and stem_of(source) == stem_of(target)
