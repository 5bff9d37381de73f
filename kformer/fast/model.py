"""The Transformer assembled from the fast layers, and the choice between it and the paper's."""

from dataclasses import replace
from typing import Any

import keras

from kformer.backend.compiling import needs_fixed_shapes
from kformer.config import ModelConfig
from kformer.fast.layers import FastAttention, FastFeedForward
from kformer.layers.parts import Parts
from kformer.layers.variants.choice import combined
from kformer.model import Transformer


def fast_parts(config: ModelConfig, self_attention: type[FastAttention] = FastAttention) -> Parts:
    """Return a config's parts, with the fast layers for those that they cover.

    They do not cover a user's own classes, nor self-attention within a window. Other variants of
    attention stand on the fast layer as they stand on the paper's.
    """
    parts = Parts.of(config)
    if "feed_forward" not in config.own_parts:
        parts = replace(parts, feed_forward=FastFeedForward)
    if "attention" in config.own_parts:
        return parts
    parts = replace(parts, cross_attention=combined(parts.cross_attention, FastAttention))
    if config.window:
        return parts
    return replace(
        parts,
        encoder_attention=combined(parts.encoder_attention, self_attention),
        decoder_attention=combined(parts.decoder_attention, self_attention),
    )


@keras.saving.register_keras_serializable("kformer")
class FastTransformer(Transformer):
    """A `Transformer` with the same weights, under the same names, that is quicker on a CPU."""

    def __init__(self, config: ModelConfig, *args: Any, **kwargs: Any) -> None:
        self.parts = fast_parts(config)
        super().__init__(config, *args, **kwargs)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Transformer:
        """Open a `.keras` file as a plain model, which suits any backend and device."""
        return Transformer.from_config(config)


def transformer_for_decoding(config: ModelConfig, **options: Any) -> Transformer:
    """Return a new model: the paper's where XLA compiles it, and else the fast one."""
    kind = Transformer if needs_fixed_shapes() else FastTransformer
    return kind(config, **options)
