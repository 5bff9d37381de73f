"""The optimiser (section 5.3): Adam on a warm-up schedule, unless the settings name others."""

from typing import Any

import keras

from kformer.backend.gradients import adam_class
from kformer.config import Settings
from kformer.training.adafactor import Adafactor
from kformer.training.damped_adam import DampedAdam
from kformer.training.muon import Muon
from kformer.training.run_optimizer import RunOptimizer
from kformer.training.scaled_adam import ScaledAdam
from kformer.training.schedule import UNPLANNED, LinearSchedule, WarmupSchedule
from kformer.training.whole_update import WholeUpdate

PAPERS_ADAM = {"beta_1": 0.9, "beta_2": 0.98, "epsilon": 1e-9}
"""With `WarmupSchedule`, this is all of section 5.3: `Adam(WarmupSchedule(512), **PAPERS_ADAM)`."""


@keras.saving.register_keras_serializable("kformer", name="FusedAdam")
class Adam(RunOptimizer, adam_class()):  # type: ignore[misc]
    """Keras's Adam, which also holds a run's last step and decays only the matrices.

    Its registered name is the one that stored files have.
    """


_BUILT_ON_ADAM = {"adam": Adam, "scaled_adam": ScaledAdam, "damped_adam": DampedAdam, "muon": Muon}


def make_optimizer(settings: Settings) -> tuple[Any, keras.Variable]:
    """Return a run's optimiser, and its variable for the step at which a linear schedule ends."""
    training = settings.training
    schedule = _schedule(settings)
    weight_decay = training.weight_decay or None
    if training.optimizer == "adafactor":
        optimizer = Adafactor(schedule, weight_decay=weight_decay)
    else:
        kind = _BUILT_ON_ADAM[training.optimizer]
        optimizer = kind(schedule, weight_decay=weight_decay, **PAPERS_ADAM)

    if training.accumulate == 1 and training.clip_norm is None:
        return optimizer, optimizer.last_step
    return WholeUpdate(optimizer, training.accumulate, training.clip_norm), optimizer.last_step


def _schedule(settings: Settings) -> WarmupSchedule | LinearSchedule:
    d_model = settings.model.d_model
    training = settings.training
    if training.schedule == "inverse_sqrt":
        return WarmupSchedule(d_model, training.warmup_steps, training.learning_rate)
    papers_peak = (d_model * training.warmup_steps) ** -0.5
    peak = training.learning_rate or papers_peak
    return LinearSchedule(peak, training.warmup_steps, UNPLANNED)  # the run sets its end later
