"""Filling the template of an HTML page. Each page is one file that loads nothing else."""

from typing import Any

import babel
import jinja2
import regex

from kformer.support.messages import printable

_NO_PROSE = regex.compile(r"<[^<>]*>|\{[^{}]*\}|%\S{1,20}|\w{1,9}://\S+")
_LEFTWARD = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_EMBEDDINGS = regex.compile(
    "[\u202a-\u202c\u2066-\u2069]"
)  # each text has a direction of its own instead


def direction(text: str, language: str | None = None) -> str:
    """Return `rtl` or `ltr`. A mixed text goes by its language, or else by its main script.

    A browser goes by the first letter, which may be that of `%s`, a tag or a name.
    """
    letters = "".join(regex.findall(r"\p{L}", _NO_PROSE.sub("", text)))
    leftward = len(_LEFTWARD.findall(letters))
    known = _direction_of(language) if 0 < leftward < len(letters) else None
    if known:
        return known
    return "rtl" if 3 * leftward > len(letters) else "ltr"


def _direction_of(language: str | None) -> str | None:
    """Return the direction that Unicode's CLDR gives a language, if it has the language."""
    if language is None:
        return None
    try:
        return babel.Locale.parse(language, sep="-").text_direction
    except (babel.UnknownLocaleError, ValueError):
        return None


def render(template: str, **values: Any) -> str:
    """Every value is escaped, and control characters are spelled out, so that users' text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kformer", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: (
            printable(_EMBEDDINGS.sub("", value)) if type(value) is str else value
        ),  # and not markup
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values, direction=direction)
