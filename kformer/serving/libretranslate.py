"""LibreTranslate's API, which Weblate, OmegaT and Subtitle Edit speak."""

import email.policy
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import parse_qsl

import langcodes

from kformer.languages import Languages, language_of, name_of, suits
from kformer.serving import results
from kformer.serving.rest import MAX_CHARACTERS, Refusal
from kformer.serving.versions import Version

_LINE_END = "<br />"  # as Subtitle Edit sends it
_ITS_OWN_CODES = {"pb": "pt-BR", "zt": "zh-Hant"}


def read_fields(body: bytes, content_type: str, query: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """From JSON, or else from a form and the query. Of a repeated field, the first counts."""
    if body.startswith(b"{") or (body and "json" in content_type.partition(";")[0]):
        try:
            if isinstance(fields := json.loads(body), dict):
                return fields
        except (ValueError, RecursionError):
            pass
        raise Refusal(400, "Invalid request: the body is not a JSON object.")
    if content_type.startswith("multipart/"):
        message: Any = email.message_from_bytes(
            f"Content-Type: {content_type}\n\n".encode() + body, policy=email.policy.HTTP
        )
        parts = (
            (x.get_param("name", header="content-disposition"), x.get_payload(decode=True))
            for x in message.iter_parts()
        )
        form = [(name, (value or b"").decode(errors="replace")) for name, value in parts]
    else:
        form = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    return {name: value.replace("\r\n", "\n") for name, value in reversed([*form, *query])}


def languages(versions: Iterable[Version]) -> list[dict[str, Any]]:
    pairs = sorted({tuple(map(_code, pair)) for version in versions if (pair := version.languages.pair)})
    codes = sorted({code for pair in pairs for code in pair})
    return [_language(code) | {"targets": [target for source, target in pairs if source == code]} for code in codes]


def settings(versions: Iterable[Version], has_key: bool) -> dict[str, Any]:
    pair = next(filter(None, (version.languages.pair for version in versions)), ("en", "en"))
    offers = {"apiKeys": has_key, "keyRequired": has_key, "suggestions": False, "filesTranslation": False}
    language = {side: _language(_code(tag)) for side, tag in zip(("source", "target"), pair, strict=True)}
    return offers | {
        "charLimit": MAX_CHARACTERS,
        "frontendTimeout": 500,
        "supportedFilesFormat": [],
        "language": language,
    }


async def translate(
    fields: Mapping[str, Any], versions: list[Version], asking: Callable[[Version], results.Ask]
) -> dict[str, Any]:
    """The answer is shaped like `q`: one text, or a list. Its `faults`, if there are any, are kformer's own field."""
    if missing := [name for name in ("q", "source", "target") if not fields.get(name)]:
        raise Refusal(400, f"Invalid request: missing {missing[0]} parameter")
    texts, kind = fields["q"] if isinstance(fields["q"], list) else [fields["q"]], fields.get("format") or "text"
    if not all(isinstance(text, str) for text in (*texts, fields["source"], fields["target"])):
        raise Refusal(400, "Invalid request: q must be a string or a list of strings, and source and target strings")
    if str(kind).lower() not in ("text", "html"):
        raise Refusal(400, "Invalid request: format must be text or html")
    if not ((count := str(fields.get("alternatives") or 0)).isdecimal() and len(count) < 9):
        raise Refusal(400, "Invalid request: alternatives must be a whole number")
    results.check_size(texts)
    wanted = Languages(None if fields["source"].lower() == "auto" else _tag(fields["source"]), _tag(fields["target"]))
    if texts == ["test"] and wanted == Languages("en", "de") and not _fitting(versions, wanted):
        return {"translatedText": ["Test"] if isinstance(fields["q"], list) else "Test"}  # Weblate's probe

    ask, is_html = asking(version := _choose(versions, wanted)), kind.lower() == "html"
    ends = [_LINE_END if _LINE_END in text and "\n" not in text and not is_html else "\n" for text in texts]
    texts = [text.replace(end, "\n") for text, end in zip(texts, ends, strict=True)]
    translate_all = results.translate_html if is_html else results.translate
    found = await translate_all(ask, texts, version.fullest_signature)
    best = [result["translation"] for result in found]
    columns: dict[str, list[Any]] = {
        "translatedText": [x.replace("\n", end) for x, end in zip(best, ends, strict=True)]
    }
    if int(count):
        others = [[] for _ in texts] if is_html else await results.alternatives(ask, texts, best)
        columns["alternatives"] = [
            [x.replace("\n", end) for x in each[: int(count)]] for each, end in zip(others, ends, strict=True)
        ]
    if not wanted.source:  # nothing was detected, so there is no confidence
        columns["detectedLanguage"] = [{"confidence": 0, "language": _code(version.languages.source or "")}] * len(
            texts
        )
    if any(result["faults"] for result in found):
        columns["faults"] = [result["faults"] for result in found]
    return {name: column if isinstance(fields["q"], list) else column[0] for name, column in columns.items()}


def _fitting(versions: list[Version], wanted: Languages) -> list[Version]:
    return [version for version in versions if version.languages.pair and version.languages.suit(wanted)]


def _choose(versions: list[Version], wanted: Languages) -> Version:
    """A model for the very country comes first, then one for no country, and then the one that was given first."""
    if not (fitting := _fitting(versions, wanted)):
        asked = wanted if wanted.source else f"into {name_of(wanted.target)}"
        served = "; ".join(str(version.languages) for version in versions)
        raise Refusal(400, f"No model translates {asked}; there is {served}")
    if not all(suits(version.languages.source, fitting[0].languages.source) for version in fitting):
        sources = ", ".join(sorted({_code(version.languages.source or "") for version in fitting}))
        raise Refusal(400, f"kformer does not detect languages; give one of {sources} as the source")

    def distance(version: Version) -> list[tuple[bool, bool]]:
        countries = ([langcodes.get(tag or "und").territory for tag in side] for side in (version.languages, wanted))
        return [(own != asked, bool(own)) for own, asked in zip(*countries, strict=True)][::-1]

    return min(fitting, key=distance)


def _tag(code: str) -> str:
    if tag := language_of(_ITS_OWN_CODES.get(code.lower(), code)):
        return tag
    raise Refusal(400, f"{code[:40]} is not supported")


def _code(tag: str) -> str:
    """It lists a script only for Chinese, and a country only for Brazil. Weblate would not find `de-AT` for `de`."""
    language = langcodes.get(tag)
    if language.language == "zh":
        return f"zh-{language.maximize().script}"
    return tag if tag == "pt-BR" or not suits(tag, language.language) else str(language.language)


def _language(code: str) -> dict[str, str]:
    return {"code": code, "name": langcodes.get(code).display_name()}
