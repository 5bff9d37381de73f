"""What the name of a file says about its format and its language."""

import os
import re
from pathlib import Path

from kformer.formats.columns import language_in
from kformer.languages import UNKNOWN_LANGUAGES, Languages, language_of

_PACKED = re.compile(r"(?i)\.(gz|bz2|xz|zst)$")
_NOT_LANGUAGES = "src tgt trg ref txt tok bpe spm raw hyp pe mt dat new old"  # though ISO 639 has most of them
_OF_APPS, _OF_SITES = (".po", ".json", ".arb", ".xlf", ".xliff"), (".md", ".markdown", ".html", ".htm")
_ANDROID = re.compile(r"values(?:-b\+([A-Za-z0-9+]+)|-(?!car|hdr)([a-z]{2,3}(?:-r[A-Z]{2})?))?(?=-|$)")
_ALSO_WORDS = "am an as be hi in mt my or so to"  # `hi` is for the hearing impaired


def format_suffix(path: Path) -> str:
    """`.csv` for `Pairs.CSV.gz`."""
    return Path(_PACKED.sub("", path.name.lower())).suffix


def language_in_name(path: Path) -> str | None:
    return split_name(path)[0]


def split_name(path: Path) -> tuple[str | None, str]:
    """A path's language, and the path without it.

    As in `film.pt-BR.srt` or, for an app's files, also `app-de_DE.po`, `de/app.json`, `values-pt-rBR/strings.xml` and
    `de/LC_MESSAGES/app.po`.
    """
    stem, suffix = Path(_PACKED.sub("", path.name)).stem, format_suffix(path)
    folder, is_apps = path.parent.parent if path.parent.name == "LC_MESSAGES" else path.parent, suffix in _OF_APPS
    if suffix == ".xml" and (found := _ANDROID.match(folder.name)):
        code = re.sub(r"-r|\+", "-", found[1] or found[2] or "")
        return language_of({"in": "id"}.get(code, code)), str(
            folder.parent / f"values{folder.name[found.end() :]}" / stem
        )
    for name in [stem, folder.name] if is_apps or suffix in _OF_SITES else [stem]:
        found = re.search(rf"(?:^|\.{'|[-_]' * is_apps})([a-z]{{2}}(?:[-_][A-Z][A-Za-z]{{1,3}}|@[a-z]+)?)$", name)
        is_word = found and found[1] in _ALSO_WORDS.split() and not (is_apps and found[1] == name != "in")
        if found and not is_word and (language := language_of(found[1])):
            rest = name[: found.start()]
            return language, str(path.parent / rest if name is stem else folder.parent / f"{rest}*" / stem) + suffix
    return None, str(path.parent / stem) + suffix


def languages_in_names(source: Path, target: Path) -> Languages:
    """The part in which two aligned files' paths differ, as in `train.en`, `train_en.txt` or `en/train.txt`."""
    for separators in "[./]", r"[./]|[_-](?![A-Z]{2}\b|Han[st]|Latn|Cyrl)", "[./_-]":
        words = [re.split(separators, _PACKED.sub("", os.fspath(path))) for path in (source, target)]
        if (
            len(
                {
                    len(re.split(separators, path.name)) + len(re.split(separators, path.parent.name))
                    for path in (source, target)
                }
            )
            > 1
        ):
            continue  # their words would not line up
        differing = [pair for pair in zip(*(each[::-1] for each in words), strict=False) if pair[0] != pair[1]]
        for pair in differing:
            # A rare language's code counts only beside one that is sure.
            tags = [None if word.lower() in _NOT_LANGUAGES.split() else language_of(word) for word in pair]
            if all(tags) and tags[0] != tags[1] and any(map(language_in, pair)) and "in" not in pair:
                return Languages(*tags)
    return UNKNOWN_LANGUAGES
