"""Named sets of settings, and the other places that settings come from: TOML recipes and `--set`."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kformer.config import flatten
from kformer.support.messages import KformerError

# Each preset lists what differs from the defaults in `config.py`, whose model and schedule are the paper's base.
_LAPTOP = {
    "vocab_size": 4000,
    "d_model": 128,
    "d_ff": 256,
    "heads": 4,
    "encoder_layers": 3,
    "decoder_layers": 2,
}
_MIDDLE = {
    "vocab_size": 16000,
    "d_model": 256,
    "d_ff": 1024,
    "heads": 4,
    "encoder_layers": 6,
    "decoder_layers": 3,
}
_QUICK = {"optimizer": "muon", "schedule": "linear", "weight_decay": 0.05}
_FULLER = {"length_penalty": 1.0}  # at the paper's 0.6, small models' translations run short
_WMT = {
    "batch_tokens": 6250,
    "accumulate": 4,
    "valid_steps": 3000,
}  # 25,000 tokens a step (section 5.1)

PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "model": _LAPTOP | {"norm": "pre"},
        "training": _QUICK
        | {"learning_rate": 0.008, "warmup_steps": 100, "valid_steps": 1000, "average": 1},
        "decoding": _FULLER,
    },
    "medium": {
        "model": _MIDDLE | {"norm": "pre"},
        "training": _QUICK
        | {"batch_tokens": 8192, "learning_rate": 0.004, "warmup_steps": 500}
        | {"valid_steps": 2000, "checkpoint_minutes": 5.0, "average": 1},
        "decoding": _FULLER,
    },
    "paper-small": {"model": _LAPTOP},
    # The paper wrote a checkpoint every ten minutes: 1,500 steps of base, or 600 of big (sections 5.2, 6.1).
    "base": {"training": _WMT | {"steps": 100_000, "checkpoint_steps": 1500, "average": 5}},
    "big": {
        "model": {"d_model": 1024, "d_ff": 4096, "heads": 16, "dropout": 0.3},
        "training": _WMT | {"steps": 300_000, "checkpoint_steps": 600, "average": 20},
    },
}


def preset_values(name: str) -> dict[str, Any]:
    if not isinstance(name, str) or name not in PRESETS:
        raise KformerError(f"There is no preset {name!r}; choose one of {', '.join(PRESETS)}.")
    return flatten(PRESETS[name])


def read_recipe(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A TOML file's values under their dotted names, and its `preset` if it names one."""
    try:
        return flatten(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise KformerError(
            f"Cannot read the recipe {path}: {error.strerror}; check the path."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise KformerError(f"The recipe {path} is not valid TOML in UTF-8: {error}.") from None
    except RecursionError:
        raise KformerError(
            f"The recipe {path} is nested too deeply; settings need only one level."
        ) from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`["model.heads=4"]` as `{"model.heads": "4"}`. The settings convert each value to their own type."""
    values = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise KformerError(
                f"--set takes KEY=VALUE, such as model.dropout=0.2, not {assignment!r}."
            )
        values[name.strip()] = value.strip().strip("\"'")
    return values
