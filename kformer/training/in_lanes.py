"""The training step for TensorFlow on one CPU, which uses the fast path where that applies."""

from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.internals import loss_weights
from kformer.fast import fused_loss
from kformer.fast.decode import has_plain_head
from kformer.fast.model import FastTransformer
from kformer.layers.variants.own import example_input
from kformer.model import Transformer
from kformer.training.losses import SmoothedCrossEntropy
from kformer.training.r_drop import RDropLoss


@keras.saving.register_keras_serializable("kformer")
class TransformerInLanes(FastTransformer):
    """Splits each batch over `lanes` cores, and uses the fused loss. The result is Keras's own.

    A batch's token weights must add up to one, so that the lanes' losses simply add.
    """

    lanes = 1

    def train_step(self, batch: Any) -> dict[str, Any]:
        """Update the weights on one batch. What the fused loss does not cover gets Keras's step."""
        if not is_covered(self):
            return super().train_step(batch)
        loss, gradients = in_lanes(self, batch, self.lanes)
        self.optimizer.apply(gradients, self.trainable_weights)
        _, labels, _ = batch
        (mean_loss,) = self.metrics
        mean_loss.update_state(loss, sample_weight=ops.shape(labels)[0])
        return self.get_metrics_result()


def is_covered(model: Transformer) -> bool:
    """Return whether the fused loss computes what was compiled. It has no logits for a metric."""
    has_known_head = has_plain_head(model.embedding)
    has_known_loss = type(model.loss) in (SmoothedCrossEntropy, RDropLoss)
    has_only_that = not model.losses and len(model.metrics) == 1 and loss_weights(model) is None
    return has_known_head and has_known_loss and has_only_that and not _has_side_effects(model)


def _has_side_effects(model: Transformer) -> bool:
    """Return whether, in training, a user's own part adds a loss or assigns to a weight.

    An expert's load or a running mean is of the whole batch, which no lane sees.
    """
    if not model.config.own_parts:
        return False
    with keras.StatelessScope(collect_losses=True) as scope:
        model(example_input(), training=True)
    assigned = [scope.get_current_value(weight) for weight in model.weights]
    return bool(scope.losses) or any(value is not None for value in assigned)


def in_lanes(model: Transformer, batch: Any, lanes: int) -> tuple[Tensor, list[Tensor]]:
    """Return the compiled loss of a batch, and its gradients."""
    r_drop = model.loss.strength if isinstance(model.loss, RDropLoss) else 0.0
    return fused_loss.loss_and_gradients(model, batch, lanes, model.loss.smoothing, r_drop)
