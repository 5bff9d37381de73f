"""What the name of a file says about its format and its language."""

import os
import re
from pathlib import Path

from kformer.corpus.columns import language_in
from kformer.languages import UNKNOWN_LANGUAGES, Languages, language_of

_PACKED = re.compile(r"(?i)\.(gz|bz2|xz|zst)$")
_NOT_LANGUAGES = "src tgt trg ref txt tok bpe spm raw hyp dat new old"  # though ISO 639 has most of them


def format_suffix(path: Path) -> str:
    """`.csv` for `Pairs.CSV.gz`."""
    return Path(_PACKED.sub("", path.name.lower())).suffix


def language_in_name(path: Path) -> str | None:
    """As in `de.po`, `film.pt-BR.srt` or `de/LC_MESSAGES/app.po`."""
    if path.parent.name == "LC_MESSAGES":
        return language_of(path.parent.parent.name)
    *before, word = Path(_PACKED.sub("", path.name)).stem.split(".")
    is_code = re.fullmatch(r"[a-z]{2}(?:[-_](?:[A-Z]{2}|[A-Z][a-z]{3})|@[a-z]+)?", word)
    is_word = word == "in" or (before and word == "hi")  # `film.en.hi.srt` is for the hearing impaired
    return language_of(word) if is_code and not is_word else None


def languages_in_names(source: Path, target: Path) -> Languages:
    """The part in which two aligned files' paths differ, as in `train.en`, `train_en.txt` or `en/train.txt`."""
    for separators in "[./]", "[./_-]":
        words = [re.split(separators, _PACKED.sub("", os.fspath(path))) for path in (source, target)]
        differing = [pair for pair in zip(*(each[::-1] for each in words), strict=False) if pair[0] != pair[1]]
        for pair in differing:
            # A rare language's code counts only beside one that is sure.
            tags = [None if word.lower() in _NOT_LANGUAGES.split() else language_of(word) for word in pair]
            if all(tags) and tags[0] != tags[1] and any(map(language_in, pair)) and "in" not in pair:
                return Languages(*tags)
    return UNKNOWN_LANGUAGES
