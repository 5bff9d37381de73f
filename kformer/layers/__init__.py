"""The parts of the Transformer, as in the paper's section 3.

Shapes use one vocabulary: `[batch, beam, heads, source, target, d_model, d_head, vocab]`, where
`source` and `target` are lengths in tokens. A mask is true where attention may look. Every size is
known from the config, so each layer is built as soon as it is made.
"""

from kformer.layers.attention import (
    KeysAndValues,
    MultiHeadAttention,
    Seen,
    causal_mask,
    join_heads,
    masked_softmax,
    padding_mask,
    scaled_dot_product,
    scaled_dot_product_attention,
    split_heads,
)
from kformer.layers.blocks import DecoderBlock, EncoderBlock
from kformer.layers.embedding import SharedEmbedding
from kformer.layers.feed_forward import FeedForward
from kformer.layers.positions import PositionalEncoding, position_range, sinusoidal_positions
from kformer.layers.residual import Dropout, LayerNorm
from kformer.layers.stacks import Decoder, Encoder
from kformer.layers.variants.scoring import ScoredAttention

__all__ = [
    "Decoder",
    "DecoderBlock",
    "Dropout",
    "Encoder",
    "EncoderBlock",
    "FeedForward",
    "KeysAndValues",
    "LayerNorm",
    "MultiHeadAttention",
    "PositionalEncoding",
    "ScoredAttention",
    "Seen",
    "SharedEmbedding",
    "causal_mask",
    "join_heads",
    "masked_softmax",
    "padding_mask",
    "position_range",
    "scaled_dot_product",
    "scaled_dot_product_attention",
    "sinusoidal_positions",
    "split_heads",
]
