"""The parts of the Transformer, as in the paper's section 3.

Shapes use one vocabulary: `[batch, beam, heads, source, target, d_model, d_head, vocab]`, where
`source` and `target` are lengths in tokens. A mask is true where attention may look. Every size is
known from the config, so each layer is built as soon as it is made.
"""

from kformer.layers.attention import (
    MultiHeadAttention,
    causal_mask,
    padding_mask,
    scaled_dot_product_attention,
)
from kformer.layers.blocks import DecoderBlock, EncoderBlock
from kformer.layers.embedding import SharedEmbedding
from kformer.layers.feed_forward import FeedForward
from kformer.layers.positions import sinusoidal_positions
from kformer.layers.residual import LayerNorm
from kformer.layers.stacks import Decoder, Encoder

__all__ = [
    "Decoder",
    "DecoderBlock",
    "Encoder",
    "EncoderBlock",
    "FeedForward",
    "LayerNorm",
    "MultiHeadAttention",
    "SharedEmbedding",
    "causal_mask",
    "padding_mask",
    "scaled_dot_product_attention",
    "sinusoidal_positions",
]
