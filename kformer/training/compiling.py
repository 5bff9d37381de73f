"""Building and compiling the model that trains, and checking that its precision is safe."""

import keras
import numpy as np

from kformer.backend.configured import seeded
from kformer.backend.devices import Devices
from kformer.config import Settings, TrainingConfig
from kformer.data.batching import Batch
from kformer.model import Transformer
from kformer.storage import model_folder
from kformer.storage.model_folder import Stored
from kformer.support.messages import KformerError, say
from kformer.training.in_lanes import TransformerInLanes
from kformer.training.losses import SmoothedCrossEntropy
from kformer.training.optimizer import make_optimizer
from kformer.training.r_drop import RDropLoss

FLOAT16_ADVICE = "use training.precision=mixed_bfloat16, which has the range of float32, or float32"
_CHECKED_ROWS = 8  # enough to show a model's range, and float16 is slow on a CPU


def compile_model(
    stored: Stored, settings: Settings, devices: Devices
) -> tuple[Transformer, keras.Variable]:
    """Return a compiled copy of a model, and the variable that holds the run's last step."""
    training = settings.training
    uses_xla = devices.uses_xla(training.xla)
    is_in_lanes = devices.is_tensorflow_on_one_cpu and not uses_xla
    say(f"training {stored.model.count_params():,} parameters with {devices}")
    with devices.scope():
        kind = TransformerInLanes if is_in_lanes else Transformer
        metadata = stored.metadata.model_dump_json()
        model = kind(stored.model.config, dtype=training.precision, metadata=metadata)
        if is_in_lanes:
            model.lanes = devices.lanes
        model_folder.assign_weights(model, stored.model)
        model.embedding.trainable = not training.freeze_embedding
        if training.freeze_encoder:
            model.encoder.trainable = False

        optimizer, last_step = make_optimizer(settings)
        model.compile(optimizer, _loss(training), jit_compile=uses_xla)
        model.optimizer.build(model.trainable_variables)
    return model, last_step


def _loss(training: TrainingConfig) -> SmoothedCrossEntropy:
    if training.r_drop:
        return RDropLoss(training.label_smoothing, training.r_drop)
    return SmoothedCrossEntropy(training.label_smoothing)


def check_fits_float16(model: Transformer, batch: Batch) -> None:
    """Refuse a model whose activations overflow float16. Loss scaling protects only gradients."""
    inputs, _, weights = batch
    with seeded(0):
        narrow = Transformer(model.config, dtype="mixed_float16")
    model_folder.assign_weights(narrow, model)
    logits = narrow({side: ids[:_CHECKED_ROWS] for side, ids in inputs.items()})
    of_tokens = keras.ops.convert_to_numpy(logits)[weights[:_CHECKED_ROWS] > 0]
    if not np.isfinite(of_tokens).all():
        raise KformerError(
            f"This model's activations overflow float16, which ends at 65,504; {FLOAT16_ADVICE}."
        )
