"""Bringing what an earlier release stored up to date, as it is read. No other code reads a version number.

Format 2 added settings to format 1, and format 3 adds the languages and changes some defaults. Weights, tokenizers
and `.keras` files are the same in all three.
"""

import contextlib
from typing import Any

from kformer.languages import UNKNOWN_LANGUAGES
from kformer.messages import KformerError
from kformer.text.imported import ImportedTokenizer, checkpoint_languages

FORMAT_VERSION = 3


def upgraded_description(fields: dict[str, Any], tokenizer: bytes) -> dict[str, Any]:
    """The content of a model folder's `config.json`."""
    languages = UNKNOWN_LANGUAGES
    with contextlib.suppress(KformerError):  # only an imported model shows its languages
        languages = checkpoint_languages(ImportedTokenizer(tokenizer), (fields.get("origin") or {}).get("source", ""))
    decoding = _upgraded_decoding(fields.get("decoding", {}))
    return {"languages": languages} | fields | {"format_version": FORMAT_VERSION, "decoding": decoding}


def upgraded_state(fields: dict[str, Any]) -> dict[str, Any]:
    """The content of a checkpoint's `state.json`. The run goes on with its data as it first read it."""
    settings = fields["settings"] | {"decoding": _upgraded_decoding(fields["settings"]["decoding"])}
    has_parent = any(validation["step"] == 0 for validation in fields["validations"])
    then = {"has_parent": has_parent, "keeps_invisible": True, "keeps_accelerators": True, "trains_on_validation": True}
    return then | fields | {"settings": settings}


def _upgraded_decoding(decoding: dict[str, Any]) -> dict[str, Any]:
    """What a folder did not name was off, and stays so: people also train on dates and digits."""
    had = {"lookahead": 0, "beam_margin": None, "protect": False, "recase": False} | decoding
    return had | {"keep_lines": had.get("keep_lines") or had["protect"]}
