"""Choosing a block's layers: the paper's, a variant, or a class of the user's own."""

import keras

from kformer.config import ModelConfig
from kformer.layers.attention import MultiHeadAttention
from kformer.layers.primitives import LayerNorm
from kformer.layers.variants.folded import FoldedConfig, JoinedAttention, UnitNorm
from kformer.layers.variants.local import CausalLocalAttention, LocalAttention
from kformer.layers.variants.rms_norm import RMSNorm
from kformer.messages import KformerError


def layer_norm(config: ModelConfig) -> keras.layers.Layer:
    if isinstance(config, FoldedConfig) and config.norm == "pre":
        return UnitNorm(config)
    return (RMSNorm if config.norm_kind == "rms" else LayerNorm)(config.d_model, config.norm_epsilon)


def self_attention(config: ModelConfig, causal: bool) -> MultiHeadAttention:
    local = CausalLocalAttention if causal else LocalAttention
    full = JoinedAttention if isinstance(config, FoldedConfig) else _attention_class(config)
    return (local if config.window else full)(config, name="self_attention")


def cross_attention(config: ModelConfig) -> MultiHeadAttention:
    return _attention_class(config)(config, name="cross_attention")


def _attention_class(config: ModelConfig) -> type[MultiHeadAttention]:
    kind = keras.saving.get_registered_object(config.attention) if config.has_own_attention else MultiHeadAttention
    if not (isinstance(kind, type) and issubclass(kind, MultiHeadAttention)):
        raise KformerError(
            f"model.attention is {config.attention!r}, but no subclass of kformer.layers.MultiHeadAttention is "
            "registered under that name; use this model from a Python program that defines the class, and to "
            "export it, run that program on the tensorflow backend."
        )
    return kind
