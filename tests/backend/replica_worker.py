"""Run by `test_devices.py`, in a process whose devices are set before the backend starts."""
# ruff: noqa: E402

import json
import os
import sys

mode, out, devices, accumulate = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
if os.environ["KERAS_BACKEND"] == "tensorflow":
    import tensorflow as tf

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(
        cpu, [tf.config.LogicalDeviceConfiguration()] * devices
    )
else:
    os.environ["JAX_NUM_CPU_DEVICES"] = str(devices)

import keras
import numpy as np

import kformer
from kformer.backend.devices import find_devices
from kformer.training import optimizer
from kformer.training.muon import Muon
from kformer.training.run_optimizer import RunOptimizer
from tests.helpers import HELD_OUT, TINY, TRAINING, random_model

# Batches of an odd number of rows with unequal token counts, and a ragged last one.
PAIRS = [
    (source, " ".join(target.split()[: 1 + i % 7]))
    for i, (source, target) in enumerate(TRAINING[:37])
]


def train(**settings):
    """With a smooth activation, as rounding near 0 would switch a ReLU's gradient on or off."""
    settings = TINY | settings | {"model.activation": "swish", "training.devices": "all"}
    return kformer.train(
        PAIRS, valid=HELD_OUT[:2], out=out, steps=12, settings=settings, resume=True
    )


class Descent(RunOptimizer, keras.optimizers.SGD):
    pass


def whole_run():
    """Plain descent shows a wrong scale of the gradient, which Adam would hide."""
    optimizer.Adam = lambda schedule, **_: Descent(schedule, momentum=0.9)
    common = {"model.dropout": 0, "training.batch_tokens": 225, "training.learning_rate": 0.3}
    train(
        **common,
        **{
            "training.optimizer": "adam",
            "training.clip_norm": 0.8,
            "training.accumulate": accumulate,
        },
    )


def muon():
    """With a larger epsilon, or Adam would make whole steps of rounding in the keys' biases."""
    optimizer.Muon = lambda schedule, **options: Muon(schedule, **options | {"epsilon": 1e-3})
    common = {
        "model.dropout": 0,
        "training.batch_tokens": 225,
        "training.weight_decay": 0.5,
        "training.r_drop": 1,
    }
    train(**common, **{"training.learning_rate": 0.003, "training.accumulate": accumulate})


def plain_fit():
    tokenizer = kformer.Tokenizer.train(PAIRS, 400)
    batches = kformer.batches(PAIRS, tokenizer, batch_tokens=170)
    assert len(batches) > 5
    with find_devices().scope():
        model = random_model(vocab_size=len(tokenizer), dropout=0)
        model.compile(keras.optimizers.Adam(0.01, epsilon=1e-3), kformer.SmoothedCrossEntropy())
        model.fit(batches, epochs=2, shuffle=False, verbose=0)
        kformer.save(model, tokenizer, out)


def dropout_and_float16():
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    with strategy.scope():
        model = random_model(dropout=0.5)
    inputs = dict.fromkeys(("source", "target"), tf.constant([[4, 5, 6]]))
    first, second = strategy.experimental_local_results(
        strategy.run(lambda: model(inputs, training=True))
    )
    try:
        train(**{"training.precision": "mixed_float16"})
    except kformer.KformerError as error:
        print(
            json.dumps({"difference": float(np.abs(first - second).max()), "refusal": str(error)})
        )


globals()[mode]()
