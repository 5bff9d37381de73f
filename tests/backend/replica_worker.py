"""Run by `test_devices.py`, in a process whose devices are set before the backend starts."""
# ruff: noqa: E402

import json
import os
import sys
from unittest import mock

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
from kformer.training.damped_adam import DampedAdam
from kformer.training.muon import Muon
from kformer.training.run_optimizer import RunOptimizer
from tests.helpers import HELD_OUT, TINY, TRAINING, random_model

# Batches of an odd number of rows with unequal token counts, and a ragged last one.
PAIRS = [
    (source, " ".join(target.split()[: 1 + i % 7]))
    for i, (source, target) in enumerate(TRAINING[:37])
]
COMMON = {"model.dropout": 0, "training.batch_tokens": 225, "training.accumulate": accumulate}


def train(**settings):
    """With a smooth activation, as rounding near 0 would switch a ReLU's gradient on or off."""
    settings = TINY | settings | {"model.activation": "swish", "training.devices": "all"}
    return kformer.train(
        PAIRS, valid=HELD_OUT[:2], out=out, steps=12, settings=settings, resume=True
    )


def train_with(name, make, settings):
    """Train with `make` in place of the optimiser called `name`, and check that the run used it."""
    spy = mock.Mock(side_effect=make)
    with mock.patch.dict(optimizer._BUILT_ON_ADAM, {name: spy}):
        train(**settings, **{"training.optimizer": name})
    spy.assert_called_once()


class Descent(RunOptimizer, keras.optimizers.SGD):
    pass


def whole_run():
    """Plain descent shows a wrong scale of the gradient, which Adam would hide."""
    settings = COMMON | {"training.learning_rate": 0.3, "training.clip_norm": 0.8}
    train_with("adam", lambda schedule, **_: Descent(schedule, momentum=0.9), settings)


def with_larger_epsilon(kind):
    """With the usual one, Adam would make whole steps of rounding in the keys' biases."""
    return lambda schedule, **options: kind(schedule, **options | {"epsilon": 1e-3})


def muon():
    settings = {"training.learning_rate": 0.003, "training.weight_decay": 0.5, "training.r_drop": 1}
    train_with("muon", with_larger_epsilon(Muon), COMMON | settings)


def damped_adam():
    settings = COMMON | {"training.learning_rate": 0.02}
    train_with("damped_adam", with_larger_epsilon(DampedAdam), settings)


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
