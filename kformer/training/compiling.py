"""`compile`, and finding out before `fit` whether the precision is safe."""

import keras
import numpy as np

from kformer.backend.configured import seeded
from kformer.backend.devices import Devices
from kformer.config import Settings
from kformer.data.batching import Batch
from kformer.model import Transformer
from kformer.storage import model_folder
from kformer.storage.model_folder import Stored
from kformer.support.messages import KformerError, say
from kformer.training.fused_loss import TransformerInLanes
from kformer.training.losses import RDropLoss, SmoothedCrossEntropy
from kformer.training.optimizer import make_optimizer

_ROWS = 8  # enough to show a model's range, and float16 is slow on a CPU
FLOAT16_ADVICE = "use training.precision=mixed_bfloat16, which has the range of float32, or float32"


def compile_model(
    stored: Stored, settings: Settings, devices: Devices
) -> tuple[Transformer, keras.Variable]:
    """The model that trains, and the variable that tells its schedule the run's last step."""
    training, xla = settings.training, devices.uses_xla(settings.training.xla)
    say(f"training {stored.model.count_params():,} parameters with {devices}")
    with devices.scope():
        kind = TransformerInLanes if devices.is_tensorflow_on_one_cpu and not xla else Transformer
        model = kind(
            stored.model.config,
            dtype=training.precision,
            metadata=stored.metadata.model_dump_json(),
        )
        if isinstance(model, TransformerInLanes):
            model.lanes = devices.lanes
        model_folder.assign_weights(model, stored.model)
        model.embedding.trainable = not training.freeze_embedding
        optimizer, last_step = make_optimizer(settings)
        smoothing, r_drop = training.label_smoothing, training.r_drop
        loss = RDropLoss(smoothing, r_drop) if r_drop else SmoothedCrossEntropy(smoothing)
        model.compile(optimizer, loss, jit_compile=xla)
        model.optimizer.build(model.trainable_variables)
    return model, last_step


def check_fits_float16(model: Transformer, batch: Batch) -> None:
    """Loss scaling keeps gradients in range, but nothing can do that for a trained model's own activations."""
    with seeded(0):
        narrow = Transformer(model.config, dtype="mixed_float16")
    model_folder.assign_weights(narrow, model)
    logits = narrow({side: ids[:_ROWS] for side, ids in batch[0].items()})
    if not np.isfinite(keras.ops.convert_to_numpy(logits)[batch[2][:_ROWS] > 0]).all():
        raise KformerError(
            f"This model's activations overflow float16, which ends at 65,504; {FLOAT16_ADVICE}."
        )
