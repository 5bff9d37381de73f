"""Named sets of settings, and the other places that settings come from: recipes and `--set`."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kformer.config import flatten
from kformer.support.messages import KformerError

# A preset lists what differs from `config.py`, whose model and schedule are the paper's base.
_LAPTOP_MODEL = {
    "vocab_size": 4000,
    "d_model": 128,
    "d_ff": 256,
    "heads": 4,
    "encoder_layers": 3,
    "decoder_layers": 2,
}
_MEDIUM_MODEL = {
    "vocab_size": 16000,
    "d_model": 256,
    "d_ff": 1024,
    "heads": 4,
    "encoder_layers": 6,
    "decoder_layers": 3,
}
_QUICK_TRAINING = {"optimizer": "muon", "schedule": "linear", "weight_decay": 0.05, "average": 1}
_LONGER_TRANSLATIONS = {"length_penalty": 1.0}  # at the paper's 0.6, a small model's run short

_PAPERS_SEARCH = {"beam_margin": None, "lookahead": 0}  # the full beam, and the exact stop
_PAPERS_BATCHES = {"batch_tokens": 6250, "accumulate": 4}  # 25,000 tokens a step (section 5.1)

PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "model": {**_LAPTOP_MODEL, "norm": "pre", "positions": "rotary"},
        "training": {
            **_QUICK_TRAINING,
            "learning_rate": 0.008,
            "warmup_steps": 100,
            "valid_steps": 1000,
        },
        "decoding": _LONGER_TRANSLATIONS,
    },
    "medium": {
        "model": {**_MEDIUM_MODEL, "norm": "pre", "positions": "sinusoidal"},
        "training": {
            **_QUICK_TRAINING,
            "batch_tokens": 8192,
            "learning_rate": 0.004,
            "warmup_steps": 500,
            "valid_steps": 2000,
            "checkpoint_minutes": 5.0,
        },
        "decoding": _LONGER_TRANSLATIONS,
    },
    "paper-small": {"model": _LAPTOP_MODEL, "decoding": _PAPERS_SEARCH},
    # The paper wrote a checkpoint every ten minutes: 1,500 steps of base, or 600 of big (5.2, 6.1).
    "base": {
        "training": {
            **_PAPERS_BATCHES,
            "steps": 100_000,
            "valid_steps": 3000,
            "checkpoint_steps": 1500,
            "average": 5,
        },
        "decoding": _PAPERS_SEARCH,
    },
    "big": {
        "model": {"d_model": 1024, "d_ff": 4096, "heads": 16, "dropout": 0.3},
        "training": {
            **_PAPERS_BATCHES,
            "steps": 300_000,
            "valid_steps": 3000,
            "checkpoint_steps": 600,
            "average": 20,
        },
        "decoding": _PAPERS_SEARCH,
    },
}


def preset_values(name: str) -> dict[str, Any]:
    """Return a preset's values under their dotted names."""
    if not isinstance(name, str) or name not in PRESETS:
        raise KformerError(f"There is no preset {name!r}; choose one of {', '.join(PRESETS)}.")
    return flatten(PRESETS[name])


def read_recipe(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return a TOML file's values under their dotted names, and its `preset` if it names one."""
    try:
        return flatten(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except OSError as error:
        problem = f"Cannot read the recipe {path}: {error.strerror}; check the path."
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        problem = f"The recipe {path} is not valid TOML in UTF-8: {error}."
    except RecursionError:
        problem = f"The recipe {path} is nested too deeply; settings need only one level."
    raise KformerError(problem)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn `["model.heads=4"]` into `{"model.heads": "4"}`. The settings convert each value."""
    values = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise KformerError(
                f"--set takes KEY=VALUE, such as model.dropout=0.2, not {assignment!r}."
            )
        values[name.strip()] = value.strip().strip("\"'")
    return values
