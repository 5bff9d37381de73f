"""The parts of the Transformer, in the order of the paper's section 3.

Shapes use one vocabulary: `[batch, beam, heads, source, target, d_model, d_head, vocab]`. A mask is true where
attention may look. Sizes are known from the start, so each layer is built when it is made.
"""

from kformer.layers.attention import (
    MultiHeadAttention,
    causal_mask,
    padding_mask,
    scaled_dot_product_attention,
)
from kformer.layers.blocks import DecoderBlock, EncoderBlock, FeedForward
from kformer.layers.embedding import SharedEmbedding
from kformer.layers.positions import sinusoidal_positions
from kformer.layers.stacks import Decoder, Encoder

__all__ = [
    "Decoder",
    "DecoderBlock",
    "Encoder",
    "EncoderBlock",
    "FeedForward",
    "MultiHeadAttention",
    "SharedEmbedding",
]
__all__ += ["causal_mask", "padding_mask", "scaled_dot_product_attention", "sinusoidal_positions"]
