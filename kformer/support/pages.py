"""Filling the template of an HTML page. Each page is one file that loads nothing else."""

from typing import Any

import babel
import jinja2
import regex

from kformer.support.messages import printable

_TAG = r"<[^<>]*>"
_IN_BRACES = r"\{[^{}]*\}"
_PERCENT_PLACEHOLDER = r"%\S{1,20}"
_URL = r"\w{1,9}://\S+"
_NOT_PROSE = regex.compile(f"{_TAG}|{_IN_BRACES}|{_PERCENT_PLACEHOLDER}|{_URL}")
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_DIRECTION_CONTROLS = regex.compile("[\u202a-\u202c\u2066-\u2069]")


def direction(text: str, language: str | None = None) -> str:
    """Return the direction in which a text is written: `rtl` or `ltr`.

    A text with letters of both directions goes by its language, or else by its main script. A
    browser would go by the first letter, which may be that of `%s`, a tag or a name.
    """
    prose = _NOT_PROSE.sub("", text)
    letters = "".join(regex.findall(r"\p{L}", prose))
    right_to_left = len(_RIGHT_TO_LEFT.findall(letters))
    is_mixed = 0 < right_to_left < len(letters)
    if is_mixed and (of_language := _direction_of(language)):
        return of_language
    return "rtl" if 3 * right_to_left > len(letters) else "ltr"


def _direction_of(language: str | None) -> str | None:
    """Return the direction that Unicode's CLDR gives a language, if it has the language."""
    if language is None:
        return None
    try:
        return babel.Locale.parse(language, sep="-").text_direction
    except (babel.UnknownLocaleError, ValueError):
        return None


def render(template: str, **values: Any) -> str:
    """Return the page that a template of the package makes from these values.

    Every value is escaped, and control characters are spelled out, so that users' text stays text.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kformer", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_without_controls,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values, direction=direction)


def _without_controls(value: Any) -> Any:
    """Return a value of a template, with the control characters of plain text spelled out.

    Those that set a direction are dropped, since the page gives each text a direction of its own.
    """
    if type(value) is not str:  # markup is a subclass of `str`, and stays as it is
        return value
    return printable(_DIRECTION_CONTROLS.sub("", value))
