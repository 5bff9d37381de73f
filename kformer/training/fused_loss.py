"""The training step of TensorFlow on one CPU, with the output head and the loss as one. The result is Keras's own.

A small model spends nearly half of a step on tables of `[tokens, vocab]`. Here padding gets no row in them, and all
of the loss but `log Σ exp` is worked out on vectors of `d_model`.
"""

from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.internals import loss_weights
from kformer.backend.kernels import take_rows
from kformer.backend.lanes import loss_and_gradients, shares
from kformer.layers import SharedEmbedding
from kformer.model import Transformer
from kformer.training.losses import RDropLoss, SmoothedCrossEntropy


@keras.saving.register_keras_serializable("kformer")
class TransformerInLanes(Transformer):
    """Splits each batch over `lanes` cores and uses the fused loss, if that covers what was compiled.

    The batches must carry token weights that add up to one, so that the lanes' losses simply add.
    """

    lanes = 1

    def train_step(self, batch: Any) -> dict[str, Any]:
        if not covers(self):
            return super().train_step(batch)
        loss, gradients = in_lanes(self, batch, self.lanes)
        self.optimizer.apply(gradients, self.trainable_weights)
        (mean_loss,) = self.metrics
        mean_loss.update_state(loss, sample_weight=ops.shape(batch[1])[0])
        return self.get_metrics_result()

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Transformer:
        """A file that a callback saved opens as a plain model, on any backend and for any batches."""
        return Transformer.from_config(config)


def covers(model: Transformer) -> bool:
    """Whether a compiled model is one whose loss this file works out. It makes no logits, so it can feed no metric."""
    head = [
        getattr(method, "__func__", None)
        for method in (model.embedding.logits, model.embedding.projection)
    ]
    has_linear_head = head == [SharedEmbedding.logits, SharedEmbedding.projection]
    has_known_loss = type(model.loss) in (SmoothedCrossEntropy, RDropLoss) and not model.losses
    is_plain = has_linear_head and model.embedding.trainable
    return is_plain and has_known_loss and len(model.metrics) == 1 and loss_weights(model) is None


def in_lanes(model: Transformer, batch: Any, lanes: int) -> tuple[Tensor, list[Tensor]]:
    """The compiled loss of the model in training and its gradients, summed over `lanes` shares of the batch."""
    up_to_projection, embedding = keras.Model(model.input, model.decoder.output), model.embedding
    smoothing, r_drop = (
        model.loss.smoothing,
        model.loss.strength if isinstance(model.loss, RDropLoss) else 0.0,
    )

    def loss(table: Tensor, inputs: Any, labels: Tensor, weights: Tensor) -> Tensor:
        decoded = ops.cast(up_to_projection(inputs, training=True), "float32")
        if r_drop:  # first copies, then second copies
            decoded, labels, weights = (
                ops.concatenate([t[0::2], t[1::2]]) for t in (decoded, labels, weights)
            )
        real = ops.nonzero(ops.reshape(weights, (-1,)))[0]
        x = (
            take_rows(ops.reshape(decoded, (-1, decoded.shape[-1])), real) * embedding.output_scale
        )  # [tokens, d_model]
        labels, weights = (take_rows(ops.reshape(part, (-1,)), real) for part in (labels, weights))
        bias = (
            [] if embedding.bias is None else [embedding.bias[:]]
        )  # a tensor, as the gradient needs
        of_label = ops.sum(
            x * take_rows(ops.convert_to_tensor(embedding.output_table), labels), axis=1
        )
        of_label += take_rows(bias[0], labels) if bias else 0.0
        return ops.sum(
            weights
            * (_of_all_logits(smoothing, r_drop)(x, table, *bias) - (1 - smoothing) * of_label)
        )

    parts = shares(batch, lanes, together=2 if r_drop else 1)
    return loss_and_gradients(
        model, lambda table: sum(loss(table, *part) for part in parts), embedding.output_table
    )


def _of_all_logits(smoothing: float, r_drop: float) -> Any:
    """For each token, `log Σ exp` of its logits less `smoothing` times their mean: the loss but for the label."""

    def with_r_drop(v: Tensor) -> Tensor:
        """The gradient is linear in the probabilities, so R-Drop's `p - q` can be taken on these small vectors."""
        return v + r_drop * (v - ops.concatenate(ops.split(v, 2)[::-1])) if r_drop else v

    @ops.custom_gradient
    def of_all_logits(x: Tensor, table: Tensor, *bias: Tensor) -> tuple[Tensor, Any]:
        logits = sum(bias, x @ ops.transpose(table))
        top = ops.max(logits, axis=1, keepdims=True)
        powers = ops.exp(logits - top)
        total, mean_row = ops.sum(powers, axis=1, keepdims=True), ops.mean(table, axis=0)
        mean_logit = sum(map(ops.mean, bias), ops.sum(x * mean_row, axis=1))

        def gradient(upstream: Tensor) -> tuple[Tensor, ...]:
            scale = upstream[:, None]

            def for_each_row(v: Tensor) -> Tensor:
                smoothed = smoothing / table.shape[0] * ops.sum(v * scale, axis=0)
                return ops.transpose(powers) @ (with_r_drop(v) * (scale / total)) - smoothed

            of_x = (with_r_drop(powers @ table / total) - smoothing * mean_row) * scale
            return of_x, for_each_row(x), *(for_each_row(ops.ones_like(scale))[:, 0] for _ in bias)

        return (top + ops.log(total))[:, 0] - smoothing * mean_logit, gradient

    return of_all_logits
