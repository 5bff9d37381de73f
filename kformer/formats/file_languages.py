"""Deciding which languages a file is in: from its header, and from its name where that is silent.

Corpora, memories, glossaries and the filling of files all decide it here.
"""

from pathlib import Path

from babel import localedata

from kformer.formats.file_names import languages_in_names, pair_in_name, split_name
from kformer.support.languages import Languages, suits


def of_table(header: Languages, path: Path) -> Languages:
    """Return the languages of a table, whose name may give both, as `en-de.tsv` does."""
    return header if any(header) else pair_in_name(path)


def of_bilingual_file(header: Languages, path: Path) -> Languages:
    """Return the languages of a gettext or XLIFF file, which is named for its translations."""
    return header.filled_from(Languages(None, split_name(path).language))


def of_bilingual_file_and_copy(header: Languages, path: Path, copy: Path) -> Languages:
    """Return the languages of the translations in a gettext or XLIFF file, and in its filled copy.

    Both are target languages: the file's comes first, and the copy's second. The parts in which the
    paths differ decide. If they name no language, as in `old/de.po` and `new/de.po`, the rest do.
    """
    named = _named_beside_each_other(path, copy)
    if not any(named):
        named = Languages(split_name(path).language, split_name(copy).language)
    return Languages(header.target or named.source, named.target)


def of_two_files(headers: Languages, source: Path, target: Path) -> Languages:
    """Return the languages of a page or a file of messages, and of its translation."""
    languages = headers.filled_from(_named_beside_each_other(source, target))
    differing = languages_in_names(source, target)  # such as `English.json` and `French.json`
    if all(map(_is_used_by_apps, differing)):
        return languages.filled_from(differing)
    return languages


def are_one_language(languages: Languages) -> bool:
    """Return whether both sides are known to be in one language, as `en` and `en-GB` are."""
    return bool(languages.pair) and suits(*languages)


def _named_beside_each_other(first: Path, second: Path) -> Languages:
    """Return the language that each path names, leaving out the parts that they share."""
    return Languages(
        split_name(first, beside=second).language, split_name(second, beside=first).language
    )


def _is_used_by_apps(language: str | None) -> bool:
    """Return whether CLDR has a locale for a language. It has none for `app` or `doc`."""
    return bool(language and localedata.exists(language.partition("-")[0]))
