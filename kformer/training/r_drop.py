"""R-Drop (Liang et al., 2021): run each pair twice, with different dropout, and pull the two predictions together."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kformer.data.batching import Batch
from kformer.layers.base import Tensor
from kformer.training.losses import SmoothedCrossEntropy


def twice(batch: Batch) -> Batch:
    """Each row is followed by its copy, so that however a batch is shared out, the two stay together."""
    inputs, labels, weights = keras.tree.map_structure(lambda x: np.repeat(x, 2, axis=0), batch)
    return inputs, labels, weights / 2


@keras.saving.register_keras_serializable("kformer")
class RDropLoss(SmoothedCrossEntropy):
    """Adds the gradient of `strength · KL(q ‖ p)`, where `q` is the other copy's prediction, held fixed.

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
