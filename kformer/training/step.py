"""The training step of TensorFlow on one CPU. Everywhere else, training takes Keras's own step."""

from typing import Any

import keras
from keras import ops

from kformer.model import Transformer
from kformer.training import fused_loss


@keras.saving.register_keras_serializable("kformer")
class TransformerInLanes(Transformer):
    """Splits each batch over `lanes` cores and uses the fused loss, if that covers what was compiled.

    The batches must carry token weights that add up to one, so that the lanes' losses simply add.
    """

    lanes = 1

    def train_step(self, batch: Any) -> dict[str, Any]:
        if not fused_loss.covers(self):
            return super().train_step(batch)
        loss, gradients = fused_loss.in_lanes(self, batch, self.lanes)
        self.optimizer.apply(gradients, self.trainable_weights)
        (mean_loss,) = self.metrics
        mean_loss.update_state(loss, sample_weight=ops.shape(batch[1])[0])
        return self.get_metrics_result()

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Transformer:
        """A file that a callback saved opens as a plain model, on any backend and for any batches."""
        return Transformer.from_config(config)
