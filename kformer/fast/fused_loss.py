"""The output head and the smoothed cross-entropy as one computation, for TensorFlow on a CPU.

A small model spends nearly half of a step on tables of `[tokens, vocab]`. With smoothing `ε`, a
token's loss is `log Σ exp(logits) - ε · mean(logits) - (1 - ε) · logits[label]`. Only the first
term needs such a table: the others are dot products of `d_model` numbers. Padding gets no row.
"""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.indexing import take_rows
from kformer.fast.lanes import shares
from kformer.model import Transformer


def loss_and_gradients(
    model: Transformer, batch: Any, lanes: int, smoothing: float, r_drop: float
) -> tuple[Tensor, list[Tensor]]:
    """Return a batch's loss in training and its gradients, summed over `lanes` shares of it.

    With `r_drop`, the strength of R-Drop, each row of the batch is followed by its copy.
    """
    up_to_head = keras.Model(model.input, model.decoder.output)
    embedding = model.embedding
    over_vocabulary = _over_vocabulary(smoothing, r_drop)

    def loss_of_share(table: Tensor, inputs: Any, labels: Tensor, weights: Tensor) -> Tensor:
        decoded = ops.cast(up_to_head(inputs, training=True), "float32")
        if r_drop:
            decoded, labels, weights = map(_copies_last, (decoded, labels, weights))
        real = ops.nonzero(ops.reshape(weights, (-1,)))[0]
        x = take_rows(ops.reshape(decoded, (-1, decoded.shape[-1])), real)  # [tokens, d_model]
        x = x * embedding.output_scale
        labels = take_rows(ops.reshape(labels, (-1,)), real)
        weights = take_rows(ops.reshape(weights, (-1,)), real)

        label_rows = take_rows(ops.convert_to_tensor(embedding.output_table), labels)
        of_label = ops.sum(x * label_rows, axis=1)
        if embedding.bias is None:
            of_all = over_vocabulary(x, table)
        else:
            bias = embedding.bias[:]  # as a tensor, which a custom gradient needs
            of_label += take_rows(bias, labels)
            of_all = over_vocabulary(x, table, bias)
        return ops.sum(weights * (of_all - (1 - smoothing) * of_label))

    parts = shares(batch, lanes, together=2 if r_drop else 1)
    return _differentiate(model, lambda table: sum(loss_of_share(table, *part) for part in parts))


def _copies_last(x: Tensor) -> Tensor:
    """Reorder rows that are each followed by their copy: first the originals, then the copies."""
    return ops.concatenate([x[0::2], x[1::2]])


def _over_vocabulary(smoothing: float, r_drop: float) -> Callable[..., Tensor]:
    """Return the function for each token's `log Σ exp(logits) - ε · mean(logits)`.

    Its gradient with respect to the logits is `softmax - ε / vocab`. That is written out, so that
    the softmax is used in products and never stored.
    """

    def with_r_drop(v: Tensor) -> Tensor:
        """Add R-Drop's `p - q`. The gradient is linear in `p`, so vectors can stand for it."""
        if not r_drop:
            return v
        originals, copies = ops.split(v, 2)
        return v + r_drop * (v - ops.concatenate([copies, originals]))

    @ops.custom_gradient
    def over_vocabulary(x: Tensor, table: Tensor, *bias: Tensor) -> tuple[Tensor, Any]:
        logits = x @ ops.transpose(table)  # [tokens, vocab]
        mean_row = ops.mean(table, axis=0)
        mean_logit = ops.sum(x * mean_row, axis=1)
        if bias:
            logits += bias[0]
            mean_logit += ops.mean(bias[0])
        top = ops.max(logits, axis=1, keepdims=True)
        powers = ops.exp(logits - top)  # the softmax is `powers / total`
        total = ops.sum(powers, axis=1, keepdims=True)

        def gradient(upstream: Tensor) -> tuple[Tensor, ...]:
            scale = upstream[:, None]

            def of_table(inputs: Tensor) -> Tensor:
                """Return the gradient of weights that multiply `inputs`, `[vocab, width]`."""
                of_softmax = ops.transpose(powers) @ (with_r_drop(inputs) * (scale / total))
                return of_softmax - smoothing / table.shape[0] * ops.sum(inputs * scale, axis=0)

            of_x = (with_r_drop(powers @ table / total) - smoothing * mean_row) * scale
            if not bias:
                return of_x, of_table(x)
            return of_x, of_table(x), of_table(ops.ones_like(scale))[:, 0]

        return (top + ops.log(total))[:, 0] - smoothing * mean_logit, gradient

    return over_vocabulary


def _differentiate(
    model: Transformer, loss_of: Callable[[Tensor], Tensor]
) -> tuple[Tensor, list[Tensor]]:
    """Return `loss_of(output_table)`, and its gradients for the model's optimiser.

    The loss must use its argument for products, and the variable itself for lookups. The few rows
    of each lookup's gradient are then added in place. Left to itself, TensorFlow would fill a
    whole table of zeros for each.
    """
    import tensorflow as tf

    table = model.embedding.output_table
    for_products = tf.identity(table.value)
    with tf.GradientTape() as tape:
        tape.watch(for_products)
        loss = loss_of(for_products)
        scaled = model.optimizer.scale_loss(loss)
    weights = model.trainable_weights
    if not table.trainable:
        return loss, tape.gradient(scaled, weights)
    gradients, of_products = tape.gradient(scaled, (weights, for_products))

    place = next(i for i, weight in enumerate(weights) if weight is table)
    of_lookups = gradients[place]
    if isinstance(of_lookups, tf.IndexedSlices):
        rows = of_lookups.indices[:, None]
        gradients[place] = tf.tensor_scatter_nd_add(of_products, rows, of_lookups.values)
    else:  # in mixed precision, the cast has made it a whole table
        gradients[place] = of_products + of_lookups
    return loss, gradients
