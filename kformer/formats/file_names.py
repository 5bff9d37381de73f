"""What the name of a file says about its format and its language."""

import os
import re
from pathlib import Path

from kformer.formats.columns import language_in
from kformer.languages import UNKNOWN_LANGUAGES, Languages, language_of

_PACKED = re.compile(r"(?i)\.(gz|bz2|xz|zst)$")
_NOT_LANGUAGES = "src tgt trg ref txt tok bpe spm raw hyp pe mt dat new old"  # though ISO 639 has most of them
_ALSO_WORDS = "am an as be hi in mt my or so to"  # `hi` is for the hearing impaired


def format_suffix(path: Path) -> str:
    """`.csv` for `Pairs.CSV.gz`."""
    return Path(_PACKED.sub("", path.name.lower())).suffix


def language_in_name(path: Path) -> str | None:
    """As in `film.pt-BR.srt` or, for a catalogue, also `app-de_DE.po`, `de/app.po` and `de/LC_MESSAGES/app.po`."""
    stem, is_catalogue = Path(_PACKED.sub("", path.name)).stem, format_suffix(path) == ".po"
    folder = path.parent.parent if path.parent.name == "LC_MESSAGES" else path.parent
    for name in [stem, folder.name] if is_catalogue else [stem]:
        found = re.search(rf"(?:^|\.{'|[-_]' * is_catalogue})([a-z]{{2}}(?:[-_][A-Z][A-Za-z]{{1,3}}|@[a-z]+)?)$", name)
        if found and (found[1] not in _ALSO_WORDS.split() or (is_catalogue and found[1] == name != "in")):
            return language_of(found[1])
    return None


def languages_in_names(source: Path, target: Path) -> Languages:
    """The part in which two aligned files' paths differ, as in `train.en`, `train_en.txt` or `en/train.txt`."""
    for separators in "[./]", r"[./]|[_-](?![A-Z]{2}\b|Han[st]|Latn|Cyrl)", "[./_-]":
        words = [re.split(separators, _PACKED.sub("", os.fspath(path))) for path in (source, target)]
        differing = [pair for pair in zip(*(each[::-1] for each in words), strict=False) if pair[0] != pair[1]]
        for pair in differing:
            # A rare language's code counts only beside one that is sure.
            tags = [None if word.lower() in _NOT_LANGUAGES.split() else language_of(word) for word in pair]
            if all(tags) and tags[0] != tags[1] and any(map(language_in, pair)) and "in" not in pair:
                return Languages(*tags)
    return UNKNOWN_LANGUAGES
