"""The learning rate (section 5.3)."""

from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.support.messages import KformerError

UNPLANNED = 2**30
"""The last step of a run that has not measured its speed yet."""


@keras.saving.register_keras_serializable("kformer")
class WarmupSchedule(keras.optimizers.schedules.LearningRateSchedule):
    """The paper's schedule: a linear rise, then an inverse square root (equation 3).

    With `peak`, the same curve is scaled so that it reaches that rate at the end of the warm-up.
    """

    def __init__(self, d_model: int, warmup_steps: int = 4000, peak: float | None = None) -> None:
        if d_model < 1 or warmup_steps < 1:
            raise KformerError(
                f"d_model and warmup_steps must be at least 1, not {d_model} and {warmup_steps}."
            )
        self.d_model = d_model
        self.warmup_steps = warmup_steps
        self.peak = peak

    def __call__(self, step: Tensor) -> Tensor:
        """Return `d_model^-0.5 · min(step^-0.5, step · warmup_steps^-1.5)`."""
        step = ops.cast(step, "float32") + 1  # Keras counts from 0, and the paper from 1
        scale = self.d_model**-0.5 if self.peak is None else self.peak * self.warmup_steps**0.5
        return scale * ops.minimum(ops.rsqrt(step), step * self.warmup_steps**-1.5)

    def get_config(self) -> dict[str, Any]:
        """Return what Keras needs to make this schedule again."""
        return {"d_model": self.d_model, "warmup_steps": self.warmup_steps, "peak": self.peak}


@keras.saving.register_keras_serializable("kformer")
class LinearSchedule(keras.optimizers.schedules.LearningRateSchedule):
    """A linear rise to `peak`, then a linear fall that reaches zero just after `last_step`.

    `last_step` may be a variable, which a run with a time limit moves as it learns its own speed.
    """

    def __init__(self, peak: float, warmup_steps: int, last_step: Tensor) -> None:
        self.peak = peak
        self.warmup_steps = warmup_steps
        self.last_step = last_step

    def __call__(self, step: Tensor) -> Tensor:
        """Return the rate at a step."""
        step = ops.cast(step, "float32") + 1
        end = ops.cast(self.last_step, "float32") + 1
        top = ops.minimum(float(self.warmup_steps), end / 2)  # a very short run still has its fall
        rise = step / top
        fall = (end - step) / (end - top)
        return self.peak * ops.maximum(ops.minimum(rise, fall), 0.0)

    def get_config(self) -> dict[str, Any]:
        """Return what Keras needs to make this schedule again."""
        last_step = int(ops.convert_to_numpy(self.last_step))
        return {"peak": self.peak, "warmup_steps": self.warmup_steps, "last_step": last_step}
