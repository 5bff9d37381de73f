"""Cross-entropy with label smoothing (section 5.4)."""

from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.config import PAD
from kformer.support.messages import KformerError


@keras.saving.register_keras_serializable("kformer")
class SmoothedCrossEntropy(keras.losses.Loss):
    """The cross-entropy against smoothed labels, averaged over the tokens that are not padding.

    A smoothed label gives the right token `1 - ε`, and spreads `ε` evenly over the vocabulary.
    """

    def __init__(self, smoothing: float = 0.1, name: str = "smoothed_cross_entropy") -> None:
        if not 0 <= smoothing < 1:
            raise KformerError(f"Label smoothing must be at least 0 and below 1, not {smoothing}.")
        super().__init__(name=name, reduction="sum", dtype="float32")
        self.smoothing = smoothing

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        """Return each token's loss, `[batch, target]`, from its label and its logits."""
        log_probs = ops.log_softmax(y_pred)
        labels = ops.expand_dims(ops.cast(y_true, "int32"), -1)
        of_label = ops.squeeze(ops.take_along_axis(log_probs, labels, axis=-1), -1)
        of_any_token = ops.mean(log_probs, axis=-1)
        return -(1 - self.smoothing) * of_label - self.smoothing * of_any_token

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        """Return the mean of the tokens' losses, as a sum with weights that add up to one.

        Keras's own mean would count padding, and would weigh several GPUs equally whatever their
        tokens. The weights from `kformer.batches` add up to one over all GPUs, and are used as they
        are. Without any, each token weighs one. Weights are divided by their sum if it exceeds one.
        """
        weights = ops.cast(ops.not_equal(y_true, PAD), "float32")  # [batch, target]
        if sample_weight is not None:
            given = ops.cast(sample_weight, "float32")
            is_per_sentence = len(given.shape) == 1
            weights *= given[:, None] if is_per_sentence else given
        return super().__call__(y_true, y_pred, weights / ops.maximum(ops.sum(weights), 1.0))

    def get_config(self) -> dict[str, Any]:
        """Return what Keras needs to make this loss again."""
        return {"smoothing": self.smoothing, "name": self.name}
