"""`kformer.train` as users get it, on the pairs of the same batches.

It does its own batching and bookkeeping.
"""

import keras
from turns import FOLDER, JOB, step_done

import kformer

never = 10**6
# `paper-small` is chosen for its plain Adam. The shape comes from the model.
preset = None if JOB["checkpoint"] else "paper-small"
kformer.train(
    JOB["pairs"],
    valid=JOB["pairs"][:1],
    out=FOLDER / keras.backend.backend(),
    from_model=FOLDER / "model",
    steps=never,
    preset=preset,
    settings={
        "training": {
            "batch_tokens": JOB["batch_tokens"],
            "valid_steps": never,
            "checkpoint_steps": never,
        }
    },
    callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: step_done())],
)
