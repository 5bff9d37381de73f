"""Bringing what an earlier release stored up to date, as it is read.

No other code reads a version number. Format 2 added settings to format 1, and format 3 added the
languages and changed some defaults. Format 4 adds `training.devices`, and reads some corpora
differently. Weights, tokenizers and `.keras` files are the same in all four.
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

# How format 3 knew an accelerator, as in `&File` or `_File`, in any pair of any corpus.
_IN_AN_ABBREVIATION = r"\p{Lu}(?=&\p{Lu}+\b)"  # R&D
_BETWEEN_TWO_NAMES = r"\p{Ll}(?=&\p{Lu})"  # Drag&Drop
_BEFORE_A_KEY = r"(?=[\p{L}\p{N}])(?!#?\w+;)"  # a letter or a digit, but not as in `&amp;`
_AMPERSAND = regex.compile(rf"(?<!&|{_IN_AN_ABBREVIATION}|{_BETWEEN_TWO_NAMES})&{_BEFORE_A_KEY}")

_START_OF_WORD = r"""(?:^|[ "(/-])(?:\p{L}[\p{Ll}-]*)?"""
_REST_OF_WORD = r"\p{L}\p{Ll}*\b"
_NOT_CODE = r"(?![(=]|\.\w)"  # as `a_b(`, `a_b=` and `a_b.c` are
_UNDERSCORE = regex.compile(rf"(?<={_START_OF_WORD})_(?={_REST_OF_WORD}{_NOT_CODE})")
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
        fields = _state_to_4(fields)
    return fields


def accelerator_rule(keeps: bool) -> Callable[[str, str], Pair]:
    """Return what an earlier release did with a pair's accelerators.

    A run resumes only on the very pairs that it began with.
    """
    if keeps:
        return lambda source, target: (source, target)
    return _without_guessed_accelerator


def _without_guessed_accelerator(source: str, target: str) -> Pair:
    """Return the pair without the accelerator that format 3 would have seen in it."""
    place = _guessed_accelerator(source, target)
    if place is None:
        return source, target
    target = _IN_BRACKETS.sub("", target)
    sign = source[place]
    target = regex.sub(f"(?<!&){sign}{_BEFORE_A_KEY}", "", target, count=1)
    source = source[:place] + source[place + 1 :]
    return source.replace("&&", "&"), target.replace("&&", "&")


def _guessed_accelerator(source: str, target: str) -> int | None:
    """Return where in the source the `&` or `_` stands that format 3 took for an accelerator."""
    if len(source) > 200 or "://" in source:
        return None
    ampersands = list(_AMPERSAND.finditer(source))
    if len(ampersands) == 1:
        return ampersands[0].start()
    if source.count("_") != 1:
        return None
    underscore = _UNDERSCORE.search(source)
    if not underscore:
        return None
    word = regex.search(r"\w*_\w+", source)
    is_translated = word and "_" in target and word[0] not in target
    if is_translated or _BESIDE_A_CAPITAL.search(source):
        return underscore.start()
    return None


def _description_to_3(fields: dict[str, Any], tokenizer: bytes) -> dict[str, Any]:
    """Add the languages, and the settings for the search that the folder left unsaid."""
    languages = UNKNOWN_LANGUAGES
    with contextlib.suppress(KformerError):  # only an imported model shows its languages
        imported = ImportedTokenizer(tokenizer)
        origin = fields.get("origin") or {}
        languages = checkpoint_languages(imported, origin.get("source", ""))
    decoding = _upgraded_decoding(fields.get("decoding", {}))
    return {"languages": languages} | fields | {"decoding": decoding}


def _state_to_3(fields: dict[str, Any]) -> dict[str, Any]:
    """Mark the run so that it goes on with its data as it first read it."""
    decoding = _upgraded_decoding(fields["settings"]["decoding"])
    settings = fields["settings"] | {"decoding": decoding}
    has_parent = any(validation["step"] == 0 for validation in fields["validations"])
    old_defaults = {
        "has_parent": has_parent,
        "keeps_invisible": True,
        "keeps_accelerators": True,
        "trains_on_validation": True,
    }
    return old_defaults | fields | {"settings": settings}


def _state_to_4(fields: dict[str, Any]) -> dict[str, Any]:
    """Keep the run on all devices, and mark it so that it reads its corpus as it did before."""
    training = {"devices": "all"} | fields["settings"]["training"]
    settings = fields["settings"] | {"training": training}
    return fields | {"settings": settings, "reads_as_earlier_release": True}


def _upgraded_decoding(decoding: dict[str, Any]) -> dict[str, Any]:
    """Return the settings for the search, with those that the folder did not name turned off.

    They were off, and stay so, since people also train on dates and digits.
    """
    turned_off = {"lookahead": 0, "beam_margin": None, "protect": False, "recase": False}
    decoding = turned_off | decoding
    return decoding | {"keep_lines": decoding.get("keep_lines") or decoding["protect"]}
