"""Cross-entropy with label smoothing (section 5.4)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.config import PAD
from kformer.data.batching import Batch
from kformer.support.messages import KformerError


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
        log_total = ops.max(logits, axis=1) - ops.log(
            ops.max(probabilities, axis=1)
        )  # log Σ exp, with no second exp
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


def twice(batch: Batch) -> Batch:
    """Each row is followed by its copy, so that however a batch is shared out, the two stay together."""
    inputs, labels, weights = keras.tree.map_structure(lambda x: np.repeat(x, 2, axis=0), batch)
    return inputs, labels, weights / 2


@keras.saving.register_keras_serializable("kformer")
class RDropLoss(SmoothedCrossEntropy):
    """R-Drop (Liang et al., 2021): each pair runs twice, with other dropout, and the predictions are pulled together.

    This adds the gradient of `strength · KL(q ‖ p)`, where `q` is the other copy's prediction, held fixed.
    That gradient is simply `strength · (p - q)`. The value, which is logged, stays the cross-entropy alone.
    """

    def __init__(self, smoothing: float, strength: float, name: str = "r_drop") -> None:
        super().__init__(smoothing, name)
        self.strength = strength

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        p = ops.reshape(ops.softmax(y_pred), (-1, 2, ops.shape(y_pred)[1], y_pred.shape[2]))
        difference = ops.stop_gradient(ops.reshape(p - ops.flip(p, axis=1), ops.shape(y_pred)))
        pull = ops.sum(difference * y_pred, axis=-1)
        return super().call(y_true, y_pred) + self.strength * (pull - ops.stop_gradient(pull))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"strength": self.strength}
