"""The optimiser (section 5.3), with gradient clipping and accumulation that are right on several devices."""

import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.adam import FusedAdam, adam_class
from kformer.backend.devices import replicas_in_sync, sum_gradients
from kformer.backend.internals import updated_weights
from kformer.backend.kernels import sum_of_squares
from kformer.config import Settings
from kformer.training.adafactor import Adafactor
from kformer.training.muon import Muon
from kformer.training.run_optimizer import RunOptimizer
from kformer.training.schedule import UNPLANNED, LinearSchedule, WarmupSchedule

_SMALLEST_SIZE = 0.01  # or a bias of zeros would never move


def make_optimizer(settings: Settings) -> tuple[Any, keras.Variable]:
    """The optimiser, and its variable for the run's last step, at which a linear schedule ends."""
    training = settings.training
    schedule = WarmupSchedule(settings.model.d_model, training.warmup_steps, training.learning_rate)
    if training.schedule == "linear":
        peak = training.learning_rate or (settings.model.d_model * training.warmup_steps) ** -0.5
        schedule = LinearSchedule(peak, training.warmup_steps, UNPLANNED)
    if training.optimizer == "adafactor":
        optimizer = Adafactor(schedule, weight_decay=training.weight_decay or None)
    else:
        kind = {"adam": Adam, "scaled_adam": ScaledAdam, "muon": Muon}[training.optimizer]
        optimizer = kind(
            schedule,
            beta_1=0.9,
            beta_2=0.98,
            epsilon=1e-9,
            weight_decay=training.weight_decay or None,
        )
    last_step = optimizer.last_step
    if training.accumulate > 1 or training.clip_norm is not None:
        optimizer = WholeUpdate(optimizer, training.accumulate, training.clip_norm)
    return optimizer, last_step


@keras.saving.register_keras_serializable("kformer", name="FusedAdam")
class Adam(RunOptimizer, adam_class()):  # type: ignore[misc]
    """The paper's optimiser, in the backend's quickest form."""


@keras.saving.register_keras_serializable("kformer")
class WholeUpdate(keras.optimizers.Optimizer):
    """Sums gradients over replicas and `accumulate` batches, clips the sum, and hands it to another optimiser.

    Keras has options for both, but under MirroredStrategy it clips each replica's share alone and its
    accumulation fails. And its schedules then count batches, where they should count updates.
    """

    def __init__(
        self, inner: keras.optimizers.Optimizer, accumulate: int, clip_norm: float | None
    ) -> None:
        super().__init__(learning_rate=0.0, name="whole_update")
        self.inner, self.accumulate, self.clip_norm = inner, accumulate, clip_norm

    def build(self, variables: Sequence[keras.Variable]) -> None:
        self.inner.build(variables)
        self.batches = self.add_variable((), dtype="int", name="batches")
        self.sums = self.add_optimizer_variables(variables, "sum") if self.accumulate > 1 else []
        super().build(variables)

    def apply(
        self, grads: Sequence[Tensor], trainable_variables: Sequence[keras.Variable] | None = None
    ) -> None:
        if not self.built:
            self.build(list(trainable_variables or ()))
        weights = list(trainable_variables or updated_weights(self))
        gradients = sum_gradients(grads)
        if self.accumulate == 1:
            self._update(gradients, weights)
            return

        # Replicas cannot synchronise inside a conditional. So update after every batch, and take it back
        # unless the batch completes the sum.
        self.batches.assign_add(1)
        complete = ops.equal(self.batches % self.accumulate, 0)
        gradients = [
            ops.add(total, gradient) for total, gradient in zip(self.sums, gradients, strict=True)
        ]
        state = weights + self.inner.variables
        before = [ops.copy(ops.convert_to_tensor(variable)) for variable in state]
        self._update(gradients, weights)
        for variable, old in zip(state, before, strict=True):
            variable.assign(ops.where(complete, ops.convert_to_tensor(variable), old))
        for total, gradient in zip(self.sums, gradients, strict=True):
            total.assign(ops.where(complete, 0.0, gradient))

    def _update(self, gradients: list[Tensor], weights: list[keras.Variable]) -> None:
        scale = 1 / replicas_in_sync()  # the inner optimiser sums over replicas again
        if self.clip_norm is not None:
            norm = ops.sqrt(sum(map(sum_of_squares, gradients)))
            scale *= self.clip_norm / ops.maximum(norm, self.clip_norm)
        self.inner.apply([gradient * scale for gradient in gradients], weights)

    @property
    def variables(self) -> list[keras.Variable]:
        return [self.batches, *self.sums, *self.inner.variables] if self.built else []

    @property
    def iterations(self) -> Tensor:
        return self.inner.iterations

    @property
    def learning_rate(self) -> Tensor:
        return self.inner.learning_rate

    def get_config(self) -> dict[str, Any]:
        inner = keras.optimizers.serialize(self.inner)
        return {"inner": inner, "accumulate": self.accumulate, "clip_norm": self.clip_norm}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "WholeUpdate":
        return cls(
            **config | {"inner": keras.optimizers.deserialize(config["inner"], custom_objects)}
        )


@keras.saving.register_keras_serializable("kformer")
class ScaledAdam(RunOptimizer, FusedAdam):
    """Adam whose learning rate is a share of each weight's root mean square, as in Adafactor (Shazeer and Stern, 2018).

    Checkpoints differ greatly in scale: t5-small has matrices of 0.04 and of 23. So no one plain rate suits them all.
    """

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        size = ops.sqrt(sum_of_squares(variable) / math.prod(variable.shape))
        super().update_step(gradient, variable, learning_rate * ops.maximum(size, _SMALLEST_SIZE))
