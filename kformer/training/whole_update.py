"""Accumulating and clipping gradients, in a way that is right on several devices."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.devices import replicas_in_sync, sum_gradients
from kformer.backend.internals import updated_weights
from kformer.fast.kernels import sum_of_squares


@keras.saving.register_keras_serializable("kformer")
class WholeUpdate(keras.optimizers.Optimizer):
    """Sums gradients over replicas and batches, clips the sum, and hands it to another optimiser.

    Keras has options for both. But under MirroredStrategy it clips each replica's share alone, and
    its accumulation fails. Its schedules then also count batches, where they should count updates.
    """

    def __init__(
        self, inner: keras.optimizers.Optimizer, accumulate: int, clip_norm: float | None
    ) -> None:
        super().__init__(learning_rate=0.0, name="whole_update")
        self.inner = inner
        self.accumulate = accumulate
        self.clip_norm = clip_norm

    def build(self, variables: Sequence[keras.Variable]) -> None:
        """Make the count of batches, and a sum of gradients for each weight."""
        self.inner.build(variables)
        self.batches = self.add_variable((), dtype="int", name="batches")
        self.sums = self.add_optimizer_variables(variables, "sum") if self.accumulate > 1 else []
        super().build(variables)

    def apply(
        self, grads: Sequence[Tensor], trainable_variables: Sequence[keras.Variable] | None = None
    ) -> None:
        """Take one batch's gradients, and update the weights if that completes the sum."""
        if not self.built:
            self.build(list(trainable_variables or ()))
        weights = list(trainable_variables or updated_weights(self))
        gradients = sum_gradients(
            [
                ops.zeros_like(weight) if gradient is None else gradient  # the loss does not use it
                for gradient, weight in zip(grads, weights, strict=True)
            ]
        )
        if self.accumulate == 1:
            self._update(gradients, weights)
        else:
            self._accumulate(gradients, weights)

    def _accumulate(self, gradients: list[Tensor], weights: list[keras.Variable]) -> None:
        """Update after every batch, and take that back unless the batch completes the sum.

        A conditional would be plainer, but replicas cannot synchronise inside one.
        """
        self.batches.assign_add(1)
        is_complete = ops.equal(self.batches % self.accumulate, 0)
        totals = [ops.add(old, new) for old, new in zip(self.sums, gradients, strict=True)]

        state = weights + self.inner.variables
        before = [ops.copy(ops.convert_to_tensor(variable)) for variable in state]
        self._update(totals, weights)
        for variable, old in zip(state, before, strict=True):
            variable.assign(ops.where(is_complete, ops.convert_to_tensor(variable), old))
        for variable, total in zip(self.sums, totals, strict=True):
            variable.assign(ops.where(is_complete, 0.0, total))

    def _update(self, gradients: list[Tensor], weights: list[keras.Variable]) -> None:
        scale = 1 / replicas_in_sync()  # the inner optimiser sums over replicas again
        if self.clip_norm is not None:
            norm = ops.sqrt(sum(map(sum_of_squares, gradients)))
            scale *= self.clip_norm / ops.maximum(norm, self.clip_norm)
        self.inner.apply([gradient * scale for gradient in gradients], weights)

    @property
    def variables(self) -> list[keras.Variable]:
        """All the state, in the order in which a checkpoint stores it."""
        return [self.batches, *self.sums, *self.inner.variables] if self.built else []

    @property
    def iterations(self) -> Tensor:
        """The number of updates so far."""
        return self.inner.iterations

    @property
    def learning_rate(self) -> Tensor:
        """The inner optimiser's present rate."""
        return self.inner.learning_rate

    def get_config(self) -> dict[str, Any]:
        """Return what Keras needs to make this optimiser again."""
        inner = keras.optimizers.serialize(self.inner)
        return {"inner": inner, "accumulate": self.accumulate, "clip_norm": self.clip_norm}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "WholeUpdate":
        """Make an optimiser from what `get_config` returned."""
        inner = keras.optimizers.deserialize(config["inner"], custom_objects)
        return cls(**config | {"inner": inner})
