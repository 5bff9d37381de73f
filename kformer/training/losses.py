"""Cross-entropy with label smoothing (section 5.4)."""

from typing import Any

import keras
from keras import ops

from kformer.config import PAD
from kformer.layers.base import Tensor
from kformer.messages import KformerError


@keras.saving.register_keras_serializable("kformer")
class SmoothedCrossEntropy(keras.losses.Loss):
    """The mean, over real target tokens, of the cross-entropy against `(1 - ε) · one_hot + ε / vocab`.

    Keras's own mean would count padding, and would weigh replicas equally whatever their tokens. So this loss is a
    weighted sum. The weights from `kformer.batches` add up to one over all replicas and are used as they are;
    any that add up to more, such as a mask or none at all, are scaled down to one.
    """

    def __init__(self, smoothing: float = 0.1, name: str = "smoothed_cross_entropy") -> None:
        if not 0 <= smoothing < 1:
            raise KformerError(f"Label smoothing must be at least 0 and below 1, not {smoothing}.")
        super().__init__(name=name, reduction="sum", dtype="float32")
        self.smoothing = smoothing

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        weights = ops.cast(ops.not_equal(y_true, PAD), "float32")
        if sample_weight is not None:
            given = ops.cast(sample_weight, "float32")
            weights *= given[:, None] if len(given.shape) == 1 else given
        return super().__call__(y_true, y_pred, weights / ops.maximum(ops.sum(weights), 1.0))

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        logits = ops.reshape(y_pred, (-1, y_pred.shape[-1]))
        labels = ops.reshape(ops.cast(y_true, "int32"), (-1,))
        return ops.reshape(_token_losses(logits, labels, self.smoothing), ops.shape(y_true))

    def get_config(self) -> dict[str, Any]:
        return {"smoothing": self.smoothing, "name": self.name}


def _token_losses(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """`[tokens, vocab]` and `[tokens]` to `[tokens]`.

    The gradient is written out, as `softmax - smoothed labels`. Automatic differentiation would make several
    more tensors of `[tokens, vocab]`, and on a CPU those cost as much as the rest of a small model.
    """
    vocab = logits.shape[-1]

    @ops.custom_gradient
    def losses(logits: Tensor, labels: Tensor) -> tuple[Tensor, Any]:
        probabilities = ops.softmax(logits)
        log_total = ops.max(logits, axis=1) - ops.log(ops.max(probabilities, axis=1))  # log Σ exp, with no second exp
        expected = (1 - smoothing) * _at(logits, labels) + smoothing * ops.mean(logits, axis=1)

        def gradient(*arguments: Tensor, upstream: Tensor = None) -> tuple[Tensor, None]:
            scale = arguments[0] if upstream is None else upstream  # only torch passes it by name
            everywhere = (probabilities - smoothing / vocab) * scale[:, None]
            at_labels = _at(everywhere, labels) - (1 - smoothing) * scale
            places = ops.stack([ops.arange(ops.shape(labels)[0], dtype="int32"), labels], axis=1)
            return ops.scatter_update(everywhere, places, at_labels), None

        return log_total - expected, gradient

    return losses(logits, labels)


def _at(table: Tensor, labels: Tensor) -> Tensor:
    return ops.take_along_axis(table, labels[:, None], axis=1)[:, 0]
