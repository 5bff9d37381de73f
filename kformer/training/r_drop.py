"""R-Drop (Liang et al., 2021): each pair runs twice, and the two predictions are pulled together.

The two runs differ in their dropout. It reduces overfitting in long runs on a small corpus.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from kformer.backend import Tensor
from kformer.data.batching import Batch
from kformer.training.losses import SmoothedCrossEntropy


def twice(batch: Batch) -> Batch:
    """Return a batch with each row followed by its copy, so that the two stay on one device."""
    inputs, labels, weights = keras.tree.map_structure(lambda x: np.repeat(x, 2, axis=0), batch)
    return inputs, labels, weights / 2


@keras.saving.register_keras_serializable("kformer")
class RDropLoss(SmoothedCrossEntropy):
    """The cross-entropy, with the gradient of `strength · KL(q ‖ p)` added.

    `p` is a row's prediction, and `q` its copy's, held fixed. With respect to the logits, that
    gradient is simply `strength · (p - q)`. The value, which is logged, stays the cross-entropy.
    """

    def __init__(self, smoothing: float, strength: float, name: str = "r_drop") -> None:
        super().__init__(smoothing, name)
        self.strength = strength

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        """Return each token's loss."""
        _, length, vocab = ops.shape(y_pred)
        p = ops.reshape(ops.softmax(y_pred), (-1, 2, length, vocab))
        q = ops.flip(p, axis=1)
        difference = ops.stop_gradient(ops.reshape(p - q, ops.shape(y_pred)))
        pull = ops.sum(difference * y_pred, axis=-1)  # whose gradient is `p - q`
        only_its_gradient = pull - ops.stop_gradient(pull)
        return super().call(y_true, y_pred) + self.strength * only_its_gradient

    def get_config(self) -> dict[str, Any]:
        """Return what Keras needs to make this loss again."""
        return super().get_config() | {"strength": self.strength}
