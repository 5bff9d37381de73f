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

import math
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from kformer.config import MAX_PIECES, ModelConfig
from kformer.decoding.top_k import IMPOSSIBLE, whole_blocks
from kformer.layers.variants.folded import FoldedConfig, FoldedEmbedding
from kformer.model import Transformer
from kformer.model_folder import Stored


class FoldedTransformer(Transformer):
    embedding_class = FoldedEmbedding


class Affine(NamedTuple):
    """`x @ kernel + bias`."""

    kernel: np.ndarray
    bias: np.ndarray

    def after(self, norm: "Affine") -> "Affine":
        return Affine(norm.kernel @ self.kernel, norm.bias @ self.kernel + self.bias)

    def times(self, scale: float) -> "Affine":
        return Affine(self.kernel * scale, self.bias * scale)


def fold(stored: Stored) -> Transformer:
    """A user's own attention may use its weights in any way, so such a model is given back as it is."""
    model, config = stored.model, stored.model.config
    if config.has_own_attention:
        return model
    folded = FoldedTransformer(_folded_config(stored), dtype="float32")
    memory_norm = _fold_norm(model.encoder.last_norm, folded.encoder.last_norm, config)
    for old, new in ((model.encoder, folded.encoder), (model.decoder, folded.decoder)):
        for old_block, new_block in zip(old.blocks, new.blocks, strict=True):
            _fold_block(old_block, new_block, memory_norm)
        if old.relative and new.relative:
            new.relative.set_weights(old.relative.get_weights())
    _fold_embeddings(model.embedding, folded.embedding)
    _fold_head(stored, folded)
    return folded


def _folded_config(stored: Stored) -> FoldedConfig:
    config, longest = stored.model.config, MAX_PIECES + len(stored.tokenizer.prefix) + stored.decoding.extra_length
    changes = {
        "vocab_size": whole_blocks(config.vocab_size),
        "attention": "dot" if config.attention == "scaled_dot" else config.attention,
        "positions": "relative" if config.positions == "relative" else "learned",
        "max_length": config.position_limit or longest + 2,
        "tie": "inputs" if config.tie in ("all", "inputs") else "none",
        "scale_embeddings": False,
        "scale_output": False,
        "bias": config.bias or _is_centred(config),
        "output_bias": False,
    }
    return FoldedConfig.model_validate(config.model_dump() | changes)


def _fold_embeddings(old: Any, new: Any) -> None:
    config = old.config
    for table, folded in ((old.table, new.table), (old.source_table, new.source_table)):
        rows = _centred(_values(table) * old.input_scale, config) + _is_centred(config) * config.norm_epsilon**0.5
        folded.assign(np.pad(rows, [(0, new.config.vocab_size - len(rows)), (0, 0)]))
    if new.learned:
        new.learned.table.assign(_centred(_values(old.positions(new.config.max_length)), config))


def _fold_head(stored: Stored, folded: Transformer) -> None:
    old, config = stored.model.embedding, stored.model.config
    bias = np.zeros(config.vocab_size, np.float32) if old.bias is None else _values(old.bias)
    norm = _fold_norm(stored.model.decoder.last_norm, folded.decoder.last_norm, config)
    head = np.vstack(Affine(_values(old.output_table).T * old.output_scale, bias).after(norm))
    head = np.pad(head, [(0, 0), (0, folded.config.vocab_size - config.vocab_size)])
    head[-1, [*stored.tokenizer.unscored_ids, *range(config.vocab_size, folded.config.vocab_size)]] = IMPOSSIBLE
    folded.embedding.output_table.assign(head)


def _fold_block(old: Any, new: Any, memory_norm: Affine) -> None:
    config = old.config
    norm = _fold_norm(old.around_self.norm, new.around_self.norm, config)
    _fold_attention(old.self_attention, new.self_attention, norm, norm)
    if hasattr(old, "cross_attention"):
        norm = _fold_norm(old.around_cross.norm, new.around_cross.norm, config)
        _fold_attention(old.cross_attention, new.cross_attention, norm, memory_norm)
    norm = _fold_norm(old.around_feed.norm, new.around_feed.norm, config)
    _set(new.feed_forward.inner, _affine(old.feed_forward.inner).after(norm))
    _set(new.feed_forward.outer, Affine(*(_centred(x, config) for x in _affine(old.feed_forward.outer))))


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
    return Affine(_centred(identity, config) * gain, _values(old.beta) if _is_centred(config) else zeros)


def _is_centred(config: ModelConfig) -> bool:
    return config.norm == "pre" and config.norm_kind == "layer"


def _centred(x: np.ndarray, config: ModelConfig) -> np.ndarray:
    return x - x.mean(axis=-1, keepdims=True) if _is_centred(config) else x


def _affine(layer: Any) -> Affine:
    return Affine(_values(layer.kernel), _values(layer.bias) if layer.use_bias else np.zeros(layer.units, np.float32))


def _set(layer: Any, affine: Affine) -> None:
    layer.set_weights(affine if layer.use_bias else affine[:1])


def _values(x: Any) -> np.ndarray:
    return ops.convert_to_numpy(x)
