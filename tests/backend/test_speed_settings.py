"""The faster training step against Keras's own, and the settings that reach the whole process."""

import keras
import numpy as np
import pytest

import kformer
from kformer.backend import allocator, lanes
from kformer.backend.adam import FusedAdam
from kformer.data.batching import BatchStream, Layout
from kformer.data.encoded import EncodedPairs
from kformer.training.fused_loss import fused_loss
from kformer.training.r_drop import RDropLoss, twice
from tests.helpers import TRAINING, python, random_model


def test_lanes_with_the_fused_loss_and_adam_train_as_keras_does(tokenizer):
    stream = BatchStream(EncodedPairs(TRAINING[:9], tokenizer), 1000, 0, Layout(devices=2))
    results = []
    for adam in (FusedAdam, keras.optimizers.Adam):
        model = random_model(vocab_size=len(tokenizer), dropout=0, decoder_layers=1)
        model.compile(
            adam(kformer.WarmupSchedule(16, 2, 0.01), beta_2=0.98, epsilon=1e-3), kformer.SmoothedCrossEntropy()
        )
        if adam is FusedAdam:
            lanes.train_in_lanes(model, 2, fused_loss(model, 0.1))
        losses = [model.train_on_batch(*stream[0]) for _ in range(4)]
        results.append(np.concatenate([losses, *(weight.ravel() for weight in model.get_weights())]))
    np.testing.assert_allclose(*results, atol=1e-5)


def test_the_fused_loss_has_r_drops_gradient(tokenizer):
    import tensorflow as tf

    inputs, labels, weights = twice(BatchStream(EncodedPairs(TRAINING[:3], tokenizer), 1000, 0, Layout())[0])
    inputs["source"][1::2, 0] = 9  # the copies must differ, as they would under dropout
    model = random_model(vocab_size=len(tokenizer), dropout=0, decoder_layers=1, tie="none")
    with tf.GradientTape(persistent=True) as tape:
        losses = (
            fused_loss(model, 0.1, 2.0)(inputs, labels, weights),
            RDropLoss(0.1, 2.0)(labels, model(inputs), weights),
        )
    for fused, plain in zip(*(tape.gradient(loss, model.trainable_weights) for loss in losses), strict=True):
        np.testing.assert_allclose(tf.convert_to_tensor(fused), tf.convert_to_tensor(plain), atol=1e-5)


def test_lanes_open_only_when_asked():
    code = """
import os, kformer, tensorflow as tf
from kformer.backend import lanes
lanes._cores, threads = lambda: 2, tf.config.threading.get_intra_op_parallelism_threads
kformer.train
os.environ["KFORMER_LANES"] = "0"
print(lanes.open_lanes(), threads())
del os.environ["KFORMER_LANES"]
print(lanes.open_lanes(), threads(), int(tf.ones(()) + 1), lanes.open_lanes())
"""
    assert python("-c", code, env={"CUDA_VISIBLE_DEVICES": ""})[0] == "1 0\n2 1 2 2\n"


def test_feeding_leaves_the_allocator_alone(tokenizer):
    """TensorFlow's generator dataset sets glibc's trim threshold, and says so only in its log."""
    graph = kformer.batches(TRAINING[:9], tokenizer)._as_serialized_graph().numpy()
    assert b"MapDataset" in graph and b"GeneratorDataset" not in graph


@pytest.mark.parametrize(("libc", "switch", "calls"), [("glibc", "", 3), ("glibc", "0", 0), ("", "", 0)])
def test_the_allocator_is_tuned_only_on_glibc_and_can_be_left_alone(monkeypatch, libc, switch, calls):
    made = []
    monkeypatch.setenv("KFORMER_TUNE_ALLOCATOR", switch)
    monkeypatch.setattr(allocator.platform, "libc_ver", lambda: (libc, ""))
    monkeypatch.setattr(
        allocator.ctypes, "CDLL", lambda _: type("Libc", (), {"mallopt": lambda *call: made.append(call)})
    )
    allocator.keep_freed_memory()
    assert len(made) == calls
