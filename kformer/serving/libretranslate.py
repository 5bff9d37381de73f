"""LibreTranslate's API, which Weblate, OmegaT and Subtitle Edit speak."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import langcodes

from kformer.serving import results
from kformer.serving.rest import MAX_CHARACTERS, Refusal
from kformer.serving.versions import Version
from kformer.support.languages import Languages, language_of, name_of, suits

_LINE_END = "<br />"  # as Subtitle Edit sends it
_ITS_OWN_CODES = {"pb": "pt-BR", "zt": "zh-Hant"}
_COUNT = re.compile("[0-9]{1,8}")
_LONGEST_CODE = 40


class _Order(NamedTuple):
    """What a request to `/translate` asks for."""

    texts: list[str]
    is_list: bool  # whether `q` was one
    languages: Languages  # with no source for `auto`
    is_html: bool
    alternatives: int


def languages(versions: Iterable[Version]) -> list[dict[str, Any]]:
    """Return the answer of `/languages`: each language, with those that it is translated into."""
    targets: dict[str, set[str]] = {}
    for version in versions:
        if version.languages.pair:
            source, target = map(_code, version.languages.pair)
            targets.setdefault(source, set()).add(target)
            targets.setdefault(target, set())
    return [_language(code) | {"targets": sorted(targets[code])} for code in sorted(targets)]


def settings(versions: Iterable[Version], has_key: bool) -> dict[str, Any]:
    """Return the answer of `/frontend/settings`."""
    pairs = [version.languages.pair for version in versions if version.languages.pair]
    source, target = pairs[0] if pairs else ("en", "en")
    return {
        "apiKeys": has_key,
        "keyRequired": has_key,
        "suggestions": False,
        "filesTranslation": False,
        "charLimit": MAX_CHARACTERS,
        "frontendTimeout": 500,
        "supportedFilesFormat": [],
        "language": {"source": _language(_code(source)), "target": _language(_code(target))},
    }


async def translate(
    fields: Mapping[str, Any], versions: list[Version], model_of: Callable[[Version], results.Model]
) -> dict[str, Any]:
    """Return the answer of `/translate`. Each field is shaped like `q`: one value, or a list."""
    order = _read_order(fields)
    is_weblates_probe = order.texts == ["test"] and order.languages == Languages("en", "de")
    if is_weblates_probe and not _fitting(versions, order.languages):
        columns: dict[str, list[Any]] = {"translatedText": ["Test"]}
    else:
        version = _choose(versions, order.languages)
        columns = await _columns(order, model_of(version))
    if order.is_list:
        return columns
    return {name: column[0] for name, column in columns.items()}


def _read_order(fields: Mapping[str, Any]) -> _Order:
    for name in ("q", "source", "target"):
        if not fields.get(name):
            raise Refusal(400, f"Invalid request: missing {name} parameter")
    is_list = isinstance(fields["q"], list)
    texts = fields["q"] if is_list else [fields["q"]]
    if not all(isinstance(text, str) for text in (*texts, fields["source"], fields["target"])):
        raise Refusal(
            400,
            "Invalid request: q must be a string or a list of strings, "
            "and source and target strings",
        )
    results.check_size(texts)

    kind = fields.get("format") or "text"
    if not isinstance(kind, str) or kind.lower() not in ("text", "html"):
        raise Refusal(400, "Invalid request: format must be text or html")
    count = fields.get("alternatives") or 0
    if not isinstance(count, int | str) or not _COUNT.fullmatch(str(count)):
        raise Refusal(400, "Invalid request: alternatives must be a whole number")
    source = None if fields["source"].lower() == "auto" else _tag(fields["source"])
    wanted = Languages(source, _tag(fields["target"]))
    return _Order(texts, is_list, wanted, kind.lower() == "html", int(count))


async def _columns(order: _Order, model: results.Model) -> dict[str, list[Any]]:
    """Return the answer's fields, with a value for each text. `faults` is kformer's own field."""
    ends = [_line_end(text, order.is_html) for text in order.texts]
    texts = [text.replace(end, "\n") for text, end in zip(order.texts, ends, strict=True)]
    translate_all = results.translate_html if order.is_html else results.translate
    found = await translate_all(model, texts)
    best = [result.translation for result in found]

    columns: dict[str, list[Any]] = {}
    columns["translatedText"] = [
        text.replace("\n", end) for text, end in zip(best, ends, strict=True)
    ]
    if order.alternatives and order.is_html:
        columns["alternatives"] = [[] for _ in texts]
    elif order.alternatives:
        columns["alternatives"] = []
        for others, end in zip(await results.alternatives(model, texts, best), ends, strict=True):
            columns["alternatives"].append(
                [other.replace("\n", end) for other in others[: order.alternatives]]
            )
    if not order.languages.source:
        # Nothing was detected, so there is no confidence.
        detected = {"confidence": 0, "language": _code(model.languages.source or "")}
        columns["detectedLanguage"] = [detected] * len(texts)
    if any(result.faults for result in found):
        columns["faults"] = [result.faults for result in found]
    return columns


def _line_end(text: str, is_html: bool) -> str:
    """Return what ends the lines of a text."""
    if _LINE_END in text and "\n" not in text and not is_html:
        return _LINE_END
    return "\n"


def _fitting(versions: list[Version], wanted: Languages) -> list[Version]:
    return [
        version for version in versions if version.languages.pair and version.languages.suit(wanted)
    ]


def _choose(versions: list[Version], wanted: Languages) -> Version:
    """Return the model for the very country, else one for no country, else the first that fits."""
    fitting = _fitting(versions, wanted)
    if not fitting:
        asked = wanted if wanted.source else f"into {name_of(wanted.target)}"
        served = "; ".join(str(version.languages) for version in versions)
        raise Refusal(400, f"No model translates {asked}; there is {served}")
    if not all(suits(version.languages.source, fitting[0].languages.source) for version in fitting):
        sources = ", ".join(sorted({_code(version.languages.source or "") for version in fitting}))
        raise Refusal(
            400, f"kformer does not detect languages; give one of {sources} as the source"
        )

    def distance(version: Version) -> tuple[int, int]:
        own = version.languages
        return _distance(own.target, wanted.target), _distance(own.source, wanted.source)

    return min(fitting, key=distance)


def _distance(own: str | None, wanted: str | None) -> int:
    """Return 0 if a model's language has the wanted country, 1 if none, and 2 if another."""
    own_country = langcodes.get(own or "und").territory
    if own_country == langcodes.get(wanted or "und").territory:
        return 0
    return 2 if own_country else 1


def _tag(code: str) -> str:
    """Return the BCP 47 tag for a code that a client has sent."""
    if len(code) <= _LONGEST_CODE and code.isprintable():
        tag = language_of(_ITS_OWN_CODES.get(code.lower(), code))
        if tag:
            return tag
    raise Refusal(400, f"{code[:_LONGEST_CODE]} is not supported")


def _code(tag: str) -> str:
    """Return LibreTranslate's code for a tag.

    It lists a script only for Chinese, and a country only for Brazil. Weblate would not find
    `de-AT` for `de`.
    """
    language = langcodes.get(tag)
    if language.language == "zh":
        return f"zh-{language.maximize().script}"
    if tag == "pt-BR" or not suits(tag, language.language):
        return tag
    return str(language.language)


def _language(code: str) -> dict[str, str]:
    return {"code": code, "name": langcodes.get(code).display_name()}
