"""Folding a model's weights into others that give the same logits in fewer operations.

| Folded | Into |
|---|---|
| The embeddings' scale | Their table |
| Sinusoids | A table of positions |
| Queries, keys and values of self-attention | One kernel |
| `1/√d_k` | The queries' kernel |
| A pre-norm's gain and bias | The kernel and bias that follow it |
| A pre-norm's mean | Whatever adds to the residual stream: terms of mean 0 have a sum of mean 0 |
| A pre-norm's `ε` | The embeddings: `√ε` on every column adds `ε` to the variance |
| The output's scale, and ids that are never scored | The output head, which is stored transposed |

A post-norm's or branch norm's output is itself part of the residual stream, so those norms stay.
"""

import copy
import math
from typing import Any, NamedTuple

import numpy as np
from keras.ops import convert_to_numpy

from kformer.config import IMPOSSIBLE, MAX_TOKENS, ModelConfig
from kformer.exporting.folded_model import FoldedTransformer, JoinedAttention, UnitNorm
from kformer.fast.top_k import whole_blocks
from kformer.layers import DecoderBlock
from kformer.model import Transformer
from kformer.storage.model_folder import Stored


class Affine(NamedTuple):
    """The function `x @ kernel + bias`."""

    kernel: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, dense: Any) -> "Affine":
        """Return the function that a dense layer computes."""
        bias = convert_to_numpy(dense.bias) if dense.use_bias else np.zeros(dense.units, np.float32)
        return cls(convert_to_numpy(dense.kernel), bias)

    def after(self, first: "Affine") -> "Affine":
        """Return the function that applies `first`, and then this one."""
        return Affine(first.kernel @ self.kernel, first.bias @ self.kernel + self.bias)

    def times(self, scale: float) -> "Affine":
        """Return this function with its output scaled."""
        return Affine(self.kernel * scale, self.bias * scale)

    def centred(self, config: ModelConfig) -> "Affine":
        """Return this function with an output of mean 0, if the config's norms need that."""
        return Affine(_centred(self.kernel, config), _centred(self.bias, config))

    def assign_to(self, dense: Any) -> None:
        """Make a dense layer compute this function."""
        dense.set_weights([self.kernel, self.bias] if dense.use_bias else [self.kernel])


def fold(stored: Stored) -> Stored:
    """Return a model folded for inference. One with a user's own parts stays as it is."""
    model = stored.model
    if model.config.own_parts:
        return stored
    folded = FoldedTransformer(folded_config(stored))
    fold_blocks(model, folded)
    _fold_embeddings(model.embedding, folded.embedding)
    _fold_head(stored, folded)

    tokenizer = copy.copy(stored.tokenizer)
    tokenizer.unscored_ids = ()  # the head sees to them
    return stored._replace(model=folded, tokenizer=tokenizer)


def fold_blocks(model: Transformer, folded: Transformer) -> None:
    """Give `folded` the weights of both stacks, all but the decoder's last norm."""
    memory_norm = _fold_norm(model.encoder.last_norm, folded.encoder.last_norm, model.config)
    for old, new in ((model.encoder, folded.encoder), (model.decoder, folded.decoder)):
        for old_block, new_block in zip(old.blocks, new.blocks, strict=True):
            _fold_block(old_block, new_block, memory_norm)
        if old.relative and new.relative:
            new.relative.set_weights(old.relative.get_weights())


def folded_config(stored: Stored) -> ModelConfig:
    """Return the config of a model once it is folded."""
    config = stored.model.config
    tokenizer = stored.tokenizer
    longest_source = MAX_TOKENS + len(tokenizer.prefix)
    longest_target = longest_source + stored.decoding.extra_length + len(tokenizer.start) + 1
    has_slow_width = config.d_ff % 1024 == 0  # rows 4 kB apart compete for one set of a CPU's cache
    changes = {
        "vocab_size": whole_blocks(config.vocab_size),
        "d_ff": config.d_ff + 16 if has_slow_width else config.d_ff,
        "attention": "dot" if config.attention == "scaled_dot" else config.attention,
        "positions": "learned" if config.adds_positions else config.positions,
        "attention_dropout": 0.0,
        "max_length": config.position_limit or longest_target,
        "tie": "inputs" if config.tie in ("all", "inputs") else "none",
        "scale_embeddings": False,
        "scale_output": False,
        "bias": config.bias or is_centred(config),
        "output_bias": False,
        "norm_epsilon": 0.0 if is_centred(config) else config.norm_epsilon,
    }
    return config.model_copy(update=changes)


def _fold_embeddings(old: Any, new: Any) -> None:
    config = old.config
    added_rows = new.config.vocab_size - config.vocab_size
    for table, folded in ((old.table, new.table), (old.source_table, new.source_table)):
        rows = _centred(convert_to_numpy(table) * old.input_scale, config)
        if is_centred(config):  # the kernel after each norm is centred, and so ignores this
            rows = rows + config.norm_epsilon**0.5
        folded.assign(np.pad(rows, [(0, added_rows), (0, 0)]))
    if config.adds_positions:
        positions = convert_to_numpy(old.positions.rows(new.config.max_length))
        new.positions.table.assign(_centred(positions, config))


def _fold_head(stored: Stored, folded: Transformer) -> None:
    model = stored.model
    embedding = model.embedding
    vocab = model.config.vocab_size
    bias = np.zeros(vocab, np.float32)
    if embedding.bias is not None:
        bias = convert_to_numpy(embedding.bias)
    projection = Affine(convert_to_numpy(embedding.output_table).T * embedding.output_scale, bias)
    norm = _fold_norm(model.decoder.last_norm, folded.decoder.last_norm, model.config)

    head = np.vstack(projection.after(norm))  # [d_model + 1, vocab], with the bias last
    padded_vocab = folded.config.vocab_size
    head = np.pad(head, [(0, 0), (0, padded_vocab - vocab)])
    head[-1, [*stored.tokenizer.unscored_ids, *range(vocab, padded_vocab)]] = IMPOSSIBLE
    folded.embedding.output_table.assign(head)


def _fold_block(old: Any, new: Any, memory_norm: Affine) -> None:
    config = old.config
    norm = _fold_norm(old.around_self.norm, new.around_self.norm, config)
    _fold_attention(old.self_attention, new.self_attention, norm, norm)
    if isinstance(old, DecoderBlock):
        norm = _fold_norm(old.around_cross.norm, new.around_cross.norm, config)
        _fold_attention(old.cross_attention, new.cross_attention, norm, memory_norm)
    norm = _fold_norm(old.around_feed.norm, new.around_feed.norm, config)
    _fold_feed_forward(old.feed_forward, new.feed_forward, norm)


def _fold_feed_forward(old: Any, new: Any, norm: Affine) -> None:
    """Fold the norm into the network, and fill any added inner units with zeros."""
    config = old.config
    added = new.config.d_ff - config.d_ff
    ends = np.arange(config.d_ff, config.inner_width + 1, config.d_ff)  # a gated layer has two
    places = ends.repeat(added)
    inner = Affine.of(old.inner).after(norm)
    inner = Affine(np.insert(inner.kernel, places, 0, axis=1), np.insert(inner.bias, places, 0))
    inner.assign_to(new.inner)

    outer = Affine.of(old.outer)
    outer = outer._replace(kernel=np.pad(outer.kernel, [(0, added), (0, 0)]))
    outer.centred(config).assign_to(new.outer)


def _fold_attention(old: Any, new: Any, query_norm: Affine, memory_norm: Affine) -> None:
    config = old.config
    d_k, _ = config.head_sizes
    scale = 1 / math.sqrt(d_k) if config.attention == "scaled_dot" else 1.0
    query = Affine.of(old.query).after(query_norm).times(scale)
    key = Affine.of(old.key).after(memory_norm)
    value = Affine.of(old.value).after(memory_norm)
    if isinstance(new, JoinedAttention):
        kernel = np.hstack([query.kernel, key.kernel, value.kernel])
        bias = np.hstack([query.bias, key.bias, value.bias])
        Affine(kernel, bias).assign_to(new.joined)
    else:
        query.assign_to(new.query)
        key.assign_to(new.key)
        value.assign_to(new.value)
    Affine.of(old.merge).centred(config).assign_to(new.merge)
    if config.attention == "additive":
        new.score.set_weights(old.score.get_weights())


def _fold_norm(old: Any, new: Any, config: ModelConfig) -> Affine:
    """Return what the next layer must do in a norm's place, after a `UnitNorm`.

    A vector of length 1 has a root mean square of `1/√d_model`, so the gain makes up for that.
    """
    identity = np.eye(config.d_model, dtype=np.float32)
    zeros = np.zeros(config.d_model, np.float32)
    if not isinstance(new, UnitNorm):
        new.set_weights(old.get_weights())
        return Affine(identity, zeros)
    gain = convert_to_numpy(old.gamma) * math.sqrt(config.d_model)
    bias = convert_to_numpy(old.beta) if is_centred(config) else zeros
    return Affine(_centred(identity, config) * gain, bias)


def is_centred(config: ModelConfig) -> bool:
    """Return whether the residual stream is kept at mean 0, so that no norm need subtract it."""
    return config.norm == "pre" and config.norm_kind == "layer"


def _centred(x: np.ndarray, config: ModelConfig) -> np.ndarray:
    return x - x.mean(axis=-1, keepdims=True) if is_centred(config) else x
