"""The output head and the loss as one step, which is faster for TensorFlow on a CPU. The result is the same.

A small model spends nearly half of a step on tables of `[tokens, vocab]`. Here padding gets no row in them, and all
of the loss but `log Σ exp` is worked out on vectors of `d_model`.
"""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kformer.backend.internals import loss_weights
from kformer.backend.kernels import take_rows
from kformer.layers import SharedEmbedding
from kformer.layers.base import Tensor
from kformer.model import Transformer
from kformer.training.losses import SmoothedCrossEntropy
from kformer.training.r_drop import RDropLoss


def covers(model: Transformer) -> bool:
    """Whether a compiled model is one whose loss this file works out. It makes no logits, so it can feed no metric."""
    has_linear_head = getattr(model.embedding.logits, "__func__", None) is SharedEmbedding.logits
    has_known_loss = type(model.loss) in (SmoothedCrossEntropy, RDropLoss) and not model.losses
    return has_linear_head and has_known_loss and len(model.metrics) == 1 and loss_weights(model) is None


def loss_function(model: Transformer) -> Callable[[Any, Tensor, Tensor], Tensor]:
    """The compiled loss of the model in training, from a batch's inputs, labels and weights."""
    up_to_projection = keras.Model(model.input, model.decoder.output)
    smoothing, r_drop = model.loss.smoothing, model.loss.strength if isinstance(model.loss, RDropLoss) else 0.0

    def loss(inputs: Any, labels: Tensor, weights: Tensor) -> Tensor:
        decoded = ops.cast(up_to_projection(inputs, training=True), "float32")
        if r_drop:  # first copies, then second copies
            decoded, labels, weights = (ops.concatenate([t[0::2], t[1::2]]) for t in (decoded, labels, weights))
        real = ops.nonzero(ops.reshape(weights, (-1,)))[0]
        x = take_rows(ops.reshape(decoded, (-1, decoded.shape[-1])), real)  # [tokens, d_model]
        labels, weights = (take_rows(ops.reshape(part, (-1,)), real) for part in (labels, weights))
        x, table = _linear_head(model.embedding, x)
        wanted = (1 - smoothing) * take_rows(table, labels) + smoothing * ops.mean(table, axis=0)
        return ops.sum(weights * (_log_total(x, table, r_drop) - ops.sum(x * wanted, axis=1)))

    return loss


def _linear_head(embedding: SharedEmbedding, x: Tensor) -> tuple[Tensor, Tensor]:
    """`x` and a table, `[vocab, d_model]`, whose product is the logits. A bias is one more column of each."""
    x, table = x * embedding.output_scale, ops.cast(ops.transpose(embedding.projection()), "float32")
    if embedding.bias is None:
        return x, table
    bias = ops.cast(embedding.bias, "float32")[:, None]
    return ops.concatenate([x, ops.ones_like(x[:, :1])], axis=1), ops.concatenate([table, bias], axis=1)


def _log_total(x: Tensor, table: Tensor, r_drop: float) -> Tensor:
    """`log Σ exp` of each token's logits."""

    def with_r_drop(v: Tensor) -> Tensor:
        """The gradient is linear in the probabilities, so R-Drop's `p - q` can be taken on these small vectors."""
        return v + r_drop * (v - ops.concatenate(ops.split(v, 2)[::-1])) if r_drop else v

    @ops.custom_gradient
    def log_total(x: Tensor, table: Tensor) -> tuple[Tensor, Any]:
        logits = x @ ops.transpose(table)
        top = ops.max(logits, axis=1, keepdims=True)
        powers = ops.exp(logits - top)
        total = ops.sum(powers, axis=1, keepdims=True)

        def gradient(upstream: Tensor) -> tuple[Tensor, Tensor]:
            scale = upstream[:, None]
            return with_r_drop(powers @ table / total) * scale, ops.transpose(powers) @ (
                with_r_drop(x) * (scale / total)
            )

        return (top + ops.log(total))[:, 0], gradient

    return log_total(x, table)
