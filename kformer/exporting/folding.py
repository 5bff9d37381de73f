"""From a model's weights to weights that give the same logits in fewer operations, for inference only.

| Folded | Into |
|---|---|
| The embeddings' scale | Their table |
| Sinusoids | A table of positions |
| Queries, keys and values of self-attention | One kernel |
| `1/√d_k` | The queries' kernel |
| A pre-norm's gain and bias | The kernel and bias that follow it |
| A pre-norm's mean | Whatever adds to the residual stream: if each term has mean 0, so has their sum |
| A pre-norm's `ε` | The embeddings: `√ε` on every column adds `ε` to the variance, and the next kernel ignores it |
| The output's scale, and ids that are never scored | The output head, which is stored transposed |

A post-norm's or branch norm's output is itself part of the residual stream, so those norms stay as they are.
"""

import copy
import math
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.backend.fast_layers import Linear
from kformer.backend.kernels import euclidean_norm
from kformer.backend.top_k import IMPOSSIBLE, whole_blocks
from kformer.config import MAX_TOKENS, ModelConfig
from kformer.layers.attention import MultiHeadAttention, causal_mask
from kformer.layers.embedding import SharedEmbedding
from kformer.layers.parts import Parts
from kformer.layers.variants.choice import departures
from kformer.layers.variants.scoring import other_score
from kformer.model import Transformer
from kformer.storage.model_folder import Stored

_values = ops.convert_to_numpy


class Affine(NamedTuple):
    """`x @ kernel + bias`."""

    kernel: np.ndarray
    bias: np.ndarray

    def after(self, norm: "Affine") -> "Affine":
        return Affine(norm.kernel @ self.kernel, norm.bias @ self.kernel + self.bias)

    def times(self, scale: float) -> "Affine":
        return Affine(self.kernel * scale, self.bias * scale)


def fold(stored: Stored) -> Stored:
    """A user's own attention may use its weights in any way, so such a model is given back as it is."""
    model, config = stored.model, stored.model.config
    if config.has_own_attention:
        return stored
    folded = FoldedTransformer(_folded_config(stored))
    memory_norm = _fold_norm(model.encoder.last_norm, folded.encoder.last_norm, config)
    for old, new in ((model.encoder, folded.encoder), (model.decoder, folded.decoder)):
        for old_block, new_block in zip(old.blocks, new.blocks, strict=True):
            _fold_block(old_block, new_block, memory_norm)
        if old.relative and new.relative:
            new.relative.set_weights(old.relative.get_weights())
    _fold_embeddings(model.embedding, folded.embedding)
    _fold_head(stored, folded)
    tokenizer = copy.copy(stored.tokenizer)
    tokenizer.unscored_ids = ()
    return stored._replace(model=folded, tokenizer=tokenizer)


def _folded_config(stored: Stored) -> ModelConfig:
    config, longest = (
        stored.model.config,
        MAX_TOKENS + len(stored.tokenizer.prefix) + stored.decoding.extra_length,
    )
    changes = {
        "vocab_size": whole_blocks(config.vocab_size),
        "d_ff": config.d_ff
        + 16 * (config.d_ff % 1024 == 0),  # rows 4 kB apart compete for one set of a CPU's cache
        "attention": "dot" if config.attention == "scaled_dot" else config.attention,
        "positions": "relative" if config.positions == "relative" else "learned",
        "max_length": config.position_limit or longest + len(stored.tokenizer.start) + 1,
        "tie": "inputs" if config.tie in ("all", "inputs") else "none",
        "scale_embeddings": False,
        "scale_output": False,
        "bias": config.bias or _is_centred(config),
        "output_bias": False,
        "norm_epsilon": 0.0 if _is_centred(config) else config.norm_epsilon,
    }
    return config.model_copy(update=changes)


def _fold_embeddings(old: Any, new: Any) -> None:
    config = old.config
    for table, folded in ((old.table, new.table), (old.source_table, new.source_table)):
        rows = (
            _centred(_values(table) * old.input_scale, config)
            + _is_centred(config) * config.norm_epsilon**0.5
        )
        folded.assign(np.pad(rows, [(0, new.config.vocab_size - len(rows)), (0, 0)]))
    if config.positions != "relative":
        new.positions.table.assign(
            _centred(_values(old.positions.rows(new.config.max_length)), config)
        )


def _fold_head(stored: Stored, folded: Transformer) -> None:
    old, config = stored.model.embedding, stored.model.config
    bias = np.zeros(config.vocab_size, np.float32) if old.bias is None else _values(old.bias)
    norm = _fold_norm(stored.model.decoder.last_norm, folded.decoder.last_norm, config)
    head = np.vstack(Affine(_values(old.output_table).T * old.output_scale, bias).after(norm))
    head = np.pad(head, [(0, 0), (0, folded.config.vocab_size - config.vocab_size)])
    head[
        -1, [*stored.tokenizer.unscored_ids, *range(config.vocab_size, folded.config.vocab_size)]
    ] = IMPOSSIBLE
    folded.embedding.output_table.assign(head)


def _fold_block(old: Any, new: Any, memory_norm: Affine) -> None:
    config = old.config
    norm = _fold_norm(old.around_self.norm, new.around_self.norm, config)
    _fold_attention(old.self_attention, new.self_attention, norm, norm)
    if hasattr(old, "cross_attention"):
        norm = _fold_norm(old.around_cross.norm, new.around_cross.norm, config)
        _fold_attention(old.cross_attention, new.cross_attention, norm, memory_norm)
    norm = _fold_norm(old.around_feed.norm, new.around_feed.norm, config)
    inner, outer = _affine(old.feed_forward.inner).after(norm), _affine(old.feed_forward.outer)
    unused = new.config.d_ff - config.d_ff
    ends = np.arange(config.d_ff, config.inner_width + 1, config.d_ff).repeat(
        unused
    )  # a gated layer has two halves
    _set(new.feed_forward.inner, Affine(*(np.insert(x, ends, 0, axis=-1) for x in inner)))
    outer = outer._replace(kernel=np.pad(outer.kernel, [(0, unused), (0, 0)]))
    _set(new.feed_forward.outer, Affine(*(_centred(x, config) for x in outer)))


def _fold_attention(old: Any, new: Any, query_norm: Affine, memory_norm: Affine) -> None:
    config = old.config
    scale = 1 / math.sqrt(config.head_sizes[0]) if config.attention == "scaled_dot" else 1.0
    query = _affine(old.query).after(query_norm).times(scale)
    key, value = (_affine(layer).after(memory_norm) for layer in (old.key, old.value))
    if hasattr(new, "joined"):
        _set(new.joined, Affine(*map(np.hstack, zip(query, key, value, strict=True))))
    else:
        for layer, affine in ((new.query, query), (new.key, key), (new.value, value)):
            _set(layer, affine)
    _set(new.merge, Affine(*(_centred(x, config) for x in _affine(old.merge))))
    if config.attention == "additive":
        new.score.set_weights(old.score.get_weights())


def _fold_norm(old: Any, new: Any, config: ModelConfig) -> Affine:
    """What the next layer must do for the norm. A vector of length 1 has a root mean square of `1/√d_model`."""
    identity, zeros = np.eye(config.d_model, dtype=np.float32), np.zeros(config.d_model, np.float32)
    if config.norm != "pre":
        new.set_weights(old.get_weights())
        return Affine(identity, zeros)
    gain = _values(old.gamma) * math.sqrt(config.d_model)
    return Affine(
        _centred(identity, config) * gain, _values(old.beta) if _is_centred(config) else zeros
    )


def _is_centred(config: ModelConfig) -> bool:
    return config.norm == "pre" and config.norm_kind == "layer"


def _centred(x: np.ndarray, config: ModelConfig) -> np.ndarray:
    return x - x.mean(axis=-1, keepdims=True) if _is_centred(config) else x


def _affine(layer: Any) -> Affine:
    return Affine(
        _values(layer.kernel),
        _values(layer.bias) if layer.use_bias else np.zeros(layer.units, np.float32),
    )


def _set(layer: Any, affine: Affine) -> None:
    layer.set_weights(affine if layer.use_bias else affine[:1])


class UnitNorm(keras.layers.Layer):
    """What remains of a pre-norm: each vector to a length of 1. All else is in the weights before and after it."""

    def __init__(self, d_model: int, epsilon: float) -> None:
        super().__init__(name="norm")
        self.epsilon, self.supports_masking = d_model * epsilon, True

    def call(self, x: Tensor) -> Tensor:
        length = euclidean_norm(x)
        return x * ops.rsqrt(ops.square(length) + self.epsilon) if self.epsilon else x / length


class JoinedAttention(MultiHeadAttention):
    """Self-attention with one kernel for queries, keys and values.

    Each of the three asks for the same product of the same tensors, so TensorFlow computes it once.
    """

    def build(self, _: Any = None) -> None:
        config, (d_k, d_v) = self.config, self.config.head_sizes
        self.heads, edges = config.heads, [config.heads * d_k, 2 * config.heads * d_k]
        self.joined = Linear(config.d_model, config.heads * (2 * d_k + d_v), "joined", config.bias)
        thirds: list[Any] = [
            lambda x, i=i: ops.split(self.joined(x), edges, axis=-1)[i] for i in range(3)
        ]
        self.query, self.key, self.value = thirds
        self.merge = Linear(config.heads * d_v, config.d_model, "merge", config.bias)
        self.score = other_score(config)

    @staticmethod
    def causal_mask(queries: Tensor, keys: Tensor, start: Tensor = None) -> Tensor:
        """A SavedModel's cache has no padding, so a search's one new position may see all of it."""
        return (
            ops.convert_to_tensor(True)
            if isinstance(queries, int) and queries == 1
            else causal_mask(queries, keys)
        )


class FoldedEmbedding(SharedEmbedding):
    """Keeps the output head as `[d_model + 1, vocab]`, so that no request transposes it.

    The last row is the bias, which then takes no pass of its own over `[rows, vocab]`.
    """

    def call(
        self,
        x: Tensor,
        start: Tensor = 0,
        source: bool = False,
        reverse: bool = False,
        training: Any = None,
    ) -> Any:
        """A search's step runs on `[rows, d_model]`, which spares two reshapes around every product."""
        vectors = super().call(x, start, source, reverse)
        return ops.squeeze(vectors, 1) if not (source or reverse) and x.shape[1] == 1 else vectors

    def new_output_table(self) -> keras.Variable:
        return self.add_weight(
            (self.config.d_model + 1, self.config.vocab_size), "zeros", name="head"
        )

    def logits(self, x: Tensor, projection: Tensor = None) -> Tensor:
        with_one = ops.pad(x, [(0, 0)] * (len(x.shape) - 1) + [(0, 1)], constant_values=1.0)
        return super().logits(with_one, projection)

    def projection(self) -> Tensor:
        return ops.convert_to_tensor(self.output_table)


class FoldedTransformer(Transformer):
    """It is never trained, and never stored in a model folder."""

    embedding_class = FoldedEmbedding

    def __init__(self, config: ModelConfig) -> None:
        parts = departures(config) | ({"norm": UnitNorm} if config.norm == "pre" else {})
        joined: Any = {"encoder_attention": JoinedAttention, "decoder_attention": JoinedAttention}
        self.parts = Parts(**joined | parts)
        super().__init__(config, dtype="float32")
