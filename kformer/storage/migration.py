"""Bringing what an earlier release stored up to date, as it is read. No other code reads a version number.

Format 2 added settings to format 1, and format 3 added the languages and changed some defaults. Format 4 adds
`training.devices`, and reads some corpora differently. Weights, tokenizers and `.keras` files are the same in all four.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import regex

from kformer.support.languages import UNKNOWN_LANGUAGES
from kformer.support.messages import KformerError
from kformer.text.cleaning import Pair
from kformer.text.imported import ImportedTokenizer, checkpoint_languages

FORMAT_VERSION = 4

# How format 3 knew an accelerator, in any pair of any corpus.
_AMPERSAND = regex.compile(
    r"(?<!&|\p{Lu}(?=&\p{Lu}+\b)|\p{Ll}(?=&\p{Lu}))&(?=[\p{L}\p{N}])(?!#?\w+;)"
)
_UNDERSCORE = regex.compile(
    r"""(?<=(?:^|[ "(/-])(?:\p{L}[\p{Ll}-]*)?)_(?=\p{L}\p{Ll}*\b(?![(=]|\.\w))"""
)
_BESIDE_A_CAPITAL = regex.compile(r"(?<!\w)(?:_\p{Lu}|\p{Lu}\p{Ll}*_\p{Ll})")
_IN_BRACKETS = regex.compile(r" ?[(（][&_][A-Za-z0-9][)）]")


def upgraded_description(fields: dict[str, Any], tokenizer: bytes) -> dict[str, Any]:
    """Return the content of a model folder's `config.json` in today's format."""
    if fields["format_version"] < 3:
        fields = _description_to_3(fields, tokenizer)
    return fields | {"format_version": FORMAT_VERSION}


def upgraded_state(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the content of a checkpoint's `state.json` in today's format."""
    if version < 3:
        fields = _state_to_3(fields)
    if version < 4:
        training = {"devices": "all"} | fields["settings"]["training"]
        fields = fields | {
            "settings": fields["settings"] | {"training": training},
            "reads_as_earlier_release": True,
        }
    return fields


def accelerator_rule(keeps: bool) -> Callable[[str, str], Pair]:
    """Return what an earlier release did with a pair's accelerators.

    A run resumes only on the very pairs that it began with.
    """
    if keeps:
        return lambda source, target: (source, target)
    return _without_guessed_accelerator


def _without_guessed_accelerator(source: str, target: str) -> Pair:
    place = _guessed_accelerator(source, target)
    if place is None:
        return source, target
    target = _IN_BRACKETS.sub("", target)
    target = regex.sub(rf"(?<!&){source[place]}(?=[\p{{L}}\p{{N}}])(?!#?\w+;)", "", target, count=1)
    source = source[:place] + source[place + 1 :]
    return source.replace("&&", "&"), target.replace("&&", "&")


def _guessed_accelerator(source: str, target: str) -> int | None:
    if len(source) > 200 or "://" in source:
        return None
    ampersands = list(_AMPERSAND.finditer(source))
    if len(ampersands) == 1:
        return ampersands[0].start()
    if source.count("_") != 1:
        return None
    word = regex.search(r"\w*_\w+", source)
    is_translated = word and "_" in target and word[0] not in target
    underscore = _UNDERSCORE.search(source)
    return (
        underscore.start()
        if underscore and (is_translated or _BESIDE_A_CAPITAL.search(source))
        else None
    )


def _description_to_3(fields: dict[str, Any], tokenizer: bytes) -> dict[str, Any]:
    languages = UNKNOWN_LANGUAGES
    with contextlib.suppress(KformerError):  # only an imported model shows its languages
        languages = checkpoint_languages(
            ImportedTokenizer(tokenizer), (fields.get("origin") or {}).get("source", "")
        )
    decoding = _upgraded_decoding(fields.get("decoding", {}))
    return {"languages": languages} | fields | {"decoding": decoding}


def _state_to_3(fields: dict[str, Any]) -> dict[str, Any]:
    """Mark the run so that it goes on with its data as it first read it."""
    settings = fields["settings"] | {"decoding": _upgraded_decoding(fields["settings"]["decoding"])}
    has_parent = any(validation["step"] == 0 for validation in fields["validations"])
    then = {
        "has_parent": has_parent,
        "keeps_invisible": True,
        "keeps_accelerators": True,
        "trains_on_validation": True,
    }
    return then | fields | {"settings": settings}


def _upgraded_decoding(decoding: dict[str, Any]) -> dict[str, Any]:
    """What a folder did not name was off, and stays so: people also train on dates and digits."""
    had = {"lookahead": 0, "beam_margin": None, "protect": False, "recase": False} | decoding
    return had | {"keep_lines": had.get("keep_lines") or had["protect"]}
