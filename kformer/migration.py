"""Bringing what an earlier release stored up to date, as it is read. No other code reads a version number.

Format 2 added settings to format 1, and format 3 added the languages and changed some defaults. Format 4 adds
`training.devices`. Weights, tokenizers and `.keras` files are the same in all four.
"""

import contextlib
from typing import Any

from kformer.languages import UNKNOWN_LANGUAGES
from kformer.messages import KformerError
from kformer.text.imported import ImportedTokenizer, checkpoint_languages

FORMAT_VERSION = 4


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
        fields = fields | {"settings": fields["settings"] | {"training": training}}
    return fields


def _description_to_3(fields: dict[str, Any], tokenizer: bytes) -> dict[str, Any]:
    languages = UNKNOWN_LANGUAGES
    with contextlib.suppress(KformerError):  # only an imported model shows its languages
        languages = checkpoint_languages(ImportedTokenizer(tokenizer), (fields.get("origin") or {}).get("source", ""))
    decoding = _upgraded_decoding(fields.get("decoding", {}))
    return {"languages": languages} | fields | {"decoding": decoding}


def _state_to_3(fields: dict[str, Any]) -> dict[str, Any]:
    """Mark the run so that it goes on with its data as it first read it."""
    settings = fields["settings"] | {"decoding": _upgraded_decoding(fields["settings"]["decoding"])}
    has_parent = any(validation["step"] == 0 for validation in fields["validations"])
    then = {"has_parent": has_parent, "keeps_invisible": True, "keeps_accelerators": True, "trains_on_validation": True}
    return then | fields | {"settings": settings}


def _upgraded_decoding(decoding: dict[str, Any]) -> dict[str, Any]:
    """What a folder did not name was off, and stays so: people also train on dates and digits."""
    had = {"lookahead": 0, "beam_margin": None, "protect": False, "recase": False} | decoding
    return had | {"keep_lines": had.get("keep_lines") or had["protect"]}
