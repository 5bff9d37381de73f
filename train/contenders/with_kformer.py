"""`kformer.train` as users get it, with its own batching and bookkeeping, on the pairs of the same batches."""

import keras
from turns import FOLDER, JOB, step_done

import kformer

never = 10**6
kformer.train(
    JOB["pairs"],
    valid=JOB["pairs"][:1],
    out=FOLDER / keras.backend.backend(),
    from_model=FOLDER / "model",
    steps=never,
    preset=None
    if JOB["checkpoint"]
    else "paper-small",  # which has plain Adam; the shape comes from the model
    settings={
        "training": {
            "batch_tokens": JOB["batch_tokens"],
            "valid_steps": never,
            "checkpoint_steps": never,
        }
    },
    callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: step_done())],
)
