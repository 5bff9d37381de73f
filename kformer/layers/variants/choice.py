"""Which of the paper's `Parts` a config replaces, and with what."""

from typing import Any

import keras

from kformer.config import ModelConfig
from kformer.layers.attention import MultiHeadAttention
from kformer.layers.residual import LayerNorm
from kformer.layers.variants import positions
from kformer.layers.variants.local import CausalLocalAttention, LocalAttention
from kformer.layers.variants.norms import BranchNormResidual, PreNormResidual, RMSNorm
from kformer.layers.variants.relative import RelativePositions
from kformer.layers.variants.scoring import ScoredAttention
from kformer.support.messages import KformerError

_POSITIONS = {
    "learned": positions.LearnedPositions,
    "sines_first": positions.SinesFirst,
    "fairseq": positions.FairseqPositions,
    "relative": positions.NoPositions,
}
_RESIDUALS = {"pre": PreNormResidual, "branch": BranchNormResidual}


def replacements(config: ModelConfig) -> dict[str, Any]:
    """Return the parts in which a config differs from the paper, by their names in `Parts`."""
    attention = _attention(config)
    norm = RMSNorm if config.norm_kind == "rms" else LayerNorm
    chosen = {
        "positions": _POSITIONS.get(config.positions),
        "encoder_attention": LocalAttention if config.window else attention,
        "decoder_attention": CausalLocalAttention if config.window else attention,
        "cross_attention": attention,
        "residual": _RESIDUALS.get(config.norm),
        "norm": norm,
        "last_norm": norm if config.norm == "pre" else None,
        "relative_positions": RelativePositions if config.positions == "relative" else None,
    }
    return {name: part for name, part in chosen.items() if part}


def _attention(config: ModelConfig) -> type[MultiHeadAttention]:
    if config.has_own_attention:
        return _registered(config.attention)
    if config.attention != "scaled_dot" or config.positions == "relative":
        return ScoredAttention
    return MultiHeadAttention


def _registered(name: str) -> type[MultiHeadAttention]:
    """Return the user's class that Keras knows by this name."""
    kind = keras.saving.get_registered_object(name)
    if not (isinstance(kind, type) and issubclass(kind, MultiHeadAttention)):
        raise KformerError(
            f"model.attention is {name!r}, but no subclass of kformer.layers.MultiHeadAttention "
            "is registered under that name; use this model from a Python program that defines "
            "the class, and to export it, run that program on the tensorflow backend."
        )
    return kind
