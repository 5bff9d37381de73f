"""Which of the paper's `Parts` a config replaces, and with what."""

import functools
from typing import Any

import keras
from keras import ops

from kformer.config import ModelConfig
from kformer.layers.attention import MultiHeadAttention
from kformer.layers.variants.local import CausalLocalAttention, LocalAttention
from kformer.layers.variants.positions import (
    FairseqPositions,
    LearnedPositions,
    NoPositions,
    SinesFirst,
)
from kformer.layers.variants.t5 import RMSNorm, gated_gelu
from kformer.support.messages import KformerError

_POSITIONS = {
    "learned": LearnedPositions,
    "sines_first": SinesFirst,
    "fairseq": FairseqPositions,
    "relative": NoPositions,
}
_ACTIVATIONS = {
    "swish": ops.silu,
    "gelu": functools.partial(ops.gelu, approximate=False),
    "gated_gelu": gated_gelu,
}


def departures(config: ModelConfig) -> dict[str, Any]:
    own = _registered(config.attention) if config.has_own_attention else None
    chosen = {
        "positions": _POSITIONS.get(config.positions),
        "encoder_attention": LocalAttention if config.window else own,
        "decoder_attention": CausalLocalAttention if config.window else own,
        "cross_attention": own,
        "norm": RMSNorm if config.norm_kind == "rms" else None,
        "activation": _ACTIVATIONS.get(config.activation),
    }
    return {part: kind for part, kind in chosen.items() if kind}


def _registered(name: str) -> type[MultiHeadAttention]:
    if not (
        isinstance(kind := keras.saving.get_registered_object(name), type)
        and issubclass(kind, MultiHeadAttention)
    ):
        raise KformerError(
            f"model.attention is {name!r}, but no subclass of kformer.layers.MultiHeadAttention is "
            "registered under that name; use this model from a Python program that defines the class, and to "
            "export it, run that program on the tensorflow backend."
        )
    return kind
