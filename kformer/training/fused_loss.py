"""The output projection and the loss as one step, which TensorFlow on a CPU trains through. The result is the same.

A small model spends nearly half of a step on tables of `[tokens, vocab]`. Here padding gets no row in them, and all
of the loss but `log Σ exp` is worked out on vectors of `d_model`.
"""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kformer.backend.kernels import take_rows
from kformer.layers.base import Tensor
from kformer.model import Transformer


def fused_loss(model: Transformer, smoothing: float, r_drop: float = 0.0) -> Callable[[Any, Tensor, Tensor], Tensor]:
    """`SmoothedCrossEntropy`, or `RDropLoss`, of the model in training, from a batch's inputs, labels and weights."""
    up_to_projection = keras.Model(model.input, model.decoder.output)

    def loss(inputs: Any, labels: Tensor, weights: Tensor) -> Tensor:
        decoded = ops.cast(up_to_projection(inputs, training=True), "float32")
        if r_drop:  # first copies, then second copies
            decoded, labels, weights = (ops.concatenate([t[0::2], t[1::2]]) for t in (decoded, labels, weights))
        real = ops.nonzero(ops.reshape(weights, (-1,)))[0]
        x = take_rows(ops.reshape(decoded, (-1, decoded.shape[-1])), real)  # [tokens, d_model]
        labels, weights = (take_rows(ops.reshape(part, (-1,)), real) for part in (labels, weights))
        table = ops.copy(model.embedding.output_table)  # a custom gradient takes tensors, not variables
        wanted = (1 - smoothing) * take_rows(table, labels) + smoothing * ops.mean(table, axis=0)
        return ops.sum(weights * (_log_total(x, table, r_drop) - ops.sum(x * wanted, axis=1)))

    return loss


def _log_total(x: Tensor, table: Tensor, r_drop: float) -> Tensor:
    """`log Σ exp` of each token's logits."""

    def pulled(v: Tensor) -> Tensor:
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
            return pulled(powers @ table / total) * scale, ops.transpose(powers) @ (pulled(x) * (scale / total))

        return (top + ops.log(total))[:, 0], gradient

    return log_total(x, table)
