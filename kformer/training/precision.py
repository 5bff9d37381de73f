"""Finding out before a run whether its precision is safe."""

import keras
import numpy as np

from kformer import model_folder
from kformer.backend.devices import Devices
from kformer.config import TrainingConfig
from kformer.data.batching import Batch
from kformer.layers.base import seeded
from kformer.messages import KformerError, warn
from kformer.model import Transformer

_ROWS = 8  # enough to show a model's range, and float16 is slow on a CPU
FLOAT16_ADVICE = "use training.precision=mixed_bfloat16, which has the range of float32, or float32"


def check_against_devices(config: TrainingConfig, devices: Devices) -> None:
    if config.precision == "mixed_float16" and devices.is_mirrored:
        raise KformerError(
            "training.precision=mixed_float16 is unsafe under MirroredStrategy, where Keras checks only the first "
            "replica for overflow; use mixed_bfloat16, or one GPU."
        )
    if config.xla == "true" and not devices.supports_xla:
        warn(f"training.xla=true has no effect, as Keras cannot use XLA with {devices}")


def check_fits_float16(model: Transformer, batch: Batch) -> None:
    """Loss scaling keeps gradients in range, but nothing can do that for a trained model's own activations."""
    with seeded(0):
        narrow = Transformer(model.config, dtype="mixed_float16")
    model_folder.assign_weights(narrow, model)
    logits = narrow({side: ids[:_ROWS] for side, ids in batch[0].items()})
    if not np.isfinite(keras.ops.convert_to_numpy(logits)[batch[2][:_ROWS] > 0]).all():
        raise KformerError(f"This model's activations overflow float16, which ends at 65,504; {FLOAT16_ADVICE}.")
