"""The settings that reach the whole process, and those that must not."""

import random

import pytest

import kformer
from kformer.backend.devices import grow_gpu_memory
from kformer.fast import allocator
from tests.helpers import HELD_OUT, TINY, TRAINING, python, weights_of


@pytest.mark.slow
def test_training_leaves_pythons_random_alone_and_follows_its_own_seed(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        random.seed(name)
        before = random.getstate()
        kformer.train(
            TRAINING[:50],
            valid=HELD_OUT[:1],
            out=tmp_path / name,
            settings=TINY,
            steps=2,
            seed=seed,
        )
        assert random.getstate() == before
    a, b, c = (weights_of(tmp_path / name) for name in "abc")
    assert abs(a - b).max() < 1e-5 and abs(a - c).max() > 0.1


@pytest.mark.parametrize(("variable", "grown"), [(None, ["first", "second"]), ("false", [])])
def test_gpu_memory_grows_unless_the_user_has_chosen(monkeypatch, variable, grown):
    calls = []
    monkeypatch.setattr("os.environ", {"TF_FORCE_GPU_ALLOW_GROWTH": variable} if variable else {})
    monkeypatch.setattr(
        "tensorflow.config.list_physical_devices", lambda kind: {"GPU": ["first", "second"]}[kind]
    )
    monkeypatch.setattr(
        "tensorflow.config.experimental.set_memory_growth", lambda gpu, on: on and calls.append(gpu)
    )
    grow_gpu_memory()
    assert calls == grown


def test_lanes_open_only_when_asked():
    code = """
import os, kformer, tensorflow as tf
from kformer.fast import lanes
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


@pytest.mark.parametrize(
    ("libc", "switch", "calls"), [("glibc", "", 3), ("glibc", "0", 0), ("", "", 0)]
)
def test_the_allocator_is_tuned_only_on_glibc_and_can_be_left_alone(
    monkeypatch, libc, switch, calls
):
    made = []
    monkeypatch.setenv("KFORMER_TUNE_ALLOCATOR", switch)
    monkeypatch.setattr(allocator.platform, "libc_ver", lambda: (libc, ""))
    monkeypatch.setattr(
        allocator.ctypes,
        "CDLL",
        lambda _: type("Libc", (), {"mallopt": lambda *call: made.append(call)}),
    )
    allocator.keep_freed_memory()
    assert len(made) == calls


def test_importing_training_leaves_the_backend_unstarted():
    """Once TensorFlow has run anything, its threads can no longer be set, and no lanes open."""
    code = """
import kformer, tensorflow as tf
kformer.train
tf.config.threading.set_intra_op_parallelism_threads(3)
print("set")
"""
    assert python("-c", code)[0] == "set\n"
