"""Finding the language that a user means among the codes of a multilingual checkpoint."""

import re
from collections.abc import Sequence

import langcodes
from langcodes.data_dicts import MACROLANGUAGES

from kformer.importing.source import Source
from kformer.support.languages import language_of, suits
from kformer.support.messages import KformerError

_SCRIPT = re.compile("_[A-Z][a-z]{3}")


def choose_language(
    source: Source, wanted: str | None, codes: Sequence[str], option: str = "--to"
) -> str:
    """Return the one of a model's language codes that a user means.

    `de`, `de_AT`, `deu` and `German` are the same. Of codes that suit equally well the first wins,
    which in OPUS-MT is the most frequent. An error advises the user to give `option`.
    """
    listed = ", ".join(sorted(codes))
    if wanted is None:
        if len(codes) == 1:
            return codes[0]
        raise KformerError(
            f"{source.name} has several target languages; choose one of {listed} with {option}."
        )

    name = wanted.strip("<> ")  # OPUS-MT's tokens look like `>>deu<<`
    if name in codes:
        return name
    wanted_tag = language_of(name)
    if wanted_tag:
        tags = _suitable_codes(codes, wanted_tag)
        if tags:
            return min(tags, key=lambda code: _distance(code, tags[code], name, wanted_tag))
    raise KformerError(
        f"{source.name} does not translate {name!r}; give {option} one of: {listed}."
    )


def _suitable_codes(codes: Sequence[str], wanted_tag: str) -> dict[str, str]:
    """Return the codes that suit a language, each with its own tag.

    If none does, the members of a macrolanguage stand in for it, as NLLB's `pbt` does for `ps`.
    """
    tags = {}
    for code in codes:
        tag = language_of(code)
        if tag and suits(tag, wanted_tag):
            tags[code] = tag
    if tags:
        return tags
    return {code: wanted_tag for code in codes if MACROLANGUAGES.get(code[:3]) == wanted_tag}


def _distance(code: str, tag: str, wanted: str, wanted_tag: str) -> tuple[bool, ...]:
    """Return a key that sorts suitable codes from the best to the worst.

    The same country comes first, and then no country. `cmn_Hans` comes before `cmn`, which holds
    what was left over when the data was sorted by script.
    """
    country = langcodes.get(tag).territory
    is_other_country = country != langcodes.get(wanted_tag).territory
    lacks_script = not _SCRIPT.search(code)
    is_other_language = _three_letters(code) != _three_letters(wanted)  # `aka` and `twi` are Akan
    return is_other_country, bool(country), lacks_script, is_other_language


def _three_letters(code: str) -> str | None:
    """Return the three-letter code of the very language that is named, if there is one."""
    try:
        return langcodes.get(code, normalize=False).to_alpha3()
    except (ValueError, LookupError):
        return None
