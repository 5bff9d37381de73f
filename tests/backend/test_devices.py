"""Several devices and processes must train as one device does."""

import csv
import json
import socket
from pathlib import Path

import keras
import numpy as np
import pytest

import kformer
from kformer.backend.cluster import join_cluster
from kformer.backend.devices import Devices, warn_of_unused_gpu
from kformer.config import TrainingConfig
from kformer.data.batching import BatchStream, Layout
from kformer.data.prepare import EncodedPairs
from kformer.training.device_choice import check_against_devices
from kformer.training.whole_update import WholeUpdate
from tests.helpers import TRAINING, finish, random_model, start_python, weights_of

WORKER = Path(__file__).with_name("replica_worker.py")


def start(mode, out, backend, devices, accumulate=1, **env):
    return start_python(
        WORKER, mode, out, devices, accumulate, env={"KERAS_BACKEND": backend} | env
    )


def assert_same_weights(one, other):
    np.testing.assert_allclose(weights_of(one), weights_of(other), atol=2e-5)


def last_loss(run):
    return float(list(csv.DictReader((run / "log.csv").read_text().splitlines()))[-1]["loss"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "accumulate"),
    [
        ("plain_fit", 1),
        ("whole_run", 2),
        pytest.param("muon", 1, marks=pytest.mark.release),
        pytest.param("damped_adam", 1, marks=pytest.mark.release),
    ],
)
def test_two_tensorflow_devices_match_one(tmp_path, mode, accumulate):
    finish(start(mode, tmp_path / "1", "tensorflow", 1, accumulate))
    _, err = finish(start(mode, tmp_path / "2", "tensorflow", 2, accumulate))
    assert_same_weights(tmp_path / "1", tmp_path / "2")
    if mode == "whole_run":
        assert "on cpu:0, cpu:1" in err.lower()
        assert last_loss(tmp_path / "2") == pytest.approx(
            last_loss(tmp_path / "1"), rel=0.03
        )  # filler rows weigh in


@pytest.mark.slow
def test_two_jax_devices_and_two_processes_match_one_device_and_only_the_first_writes(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = {"KERAS_DISTRIBUTION_JOB_ADDRESSES": address, "KERAS_DISTRIBUTION_NUM_PROCESSES": "2"}
    cluster["JAX_COORDINATOR_BIND_ADDRESS"] = address
    finish(start("whole_run", tmp_path / "alone", "jax", 1, 2))
    assert "on cpu:0, cpu:1" in finish(start("whole_run", tmp_path / "two", "jax", 2, 2))[1].lower()
    assert_same_weights(tmp_path / "alone", tmp_path / "two")
    assert last_loss(tmp_path / "two") == pytest.approx(last_loss(tmp_path / "alone"), rel=0.03)

    processes = [
        start("whole_run", tmp_path / i, "jax", 1, 2, **cluster, KERAS_DISTRIBUTION_PROCESS_ID=i)
        for i in "01"
    ]
    try:
        assert all("in 2 processes" in finish(process)[1] for process in processes)
    finally:
        processes[1].kill()
    assert_same_weights(tmp_path / "alone", tmp_path / "0")
    assert not (tmp_path / "1").exists()


@pytest.mark.slow
def test_replicas_draw_their_own_dropout_and_float16_is_refused(tmp_path):
    report = json.loads(finish(start("dropout_and_float16", tmp_path, "tensorflow", 2))[0])
    assert report["difference"] > 0.01 and "use mixed_bfloat16" in report["refusal"]


@pytest.mark.every_backend
@pytest.mark.slow
def test_two_accumulated_halves_match_one_batch(tokenizer):
    pairs = [
        (source, " ".join(target.split()[: 1 + i % 7]))
        for i, (source, target) in enumerate(TRAINING[:37])
    ]
    stream = BatchStream(EncodedPairs(pairs, tokenizer), 225, 0, Layout(), accumulate=2)

    def padded(x, rows):
        return np.pad(x, ((0, rows - len(x)), (0, 48 - x.shape[1])))

    halves = [
        keras.tree.map_structure(lambda x: padded(x, 10), stream[n])
        for n in range(2 * stream.batches_per_epoch)
    ]
    wholes = [
        keras.tree.map_structure(lambda *xs: np.vstack(xs), *halves[n : n + 2])
        for n in range(0, len(halves), 2)
    ]
    results = []
    for accumulate, batches in ((2, halves), (1, wholes)):
        model = random_model(vocab_size=len(tokenizer), dropout=0, decoder_layers=1)
        adam = keras.optimizers.Adam(kformer.WarmupSchedule(16, 3, 0.01), epsilon=1e-3)
        model.compile(
            WholeUpdate(adam, 2, None) if accumulate == 2 else adam, kformer.SmoothedCrossEntropy()
        )
        for (
            inputs,
            labels,
            weights,
        ) in batches:  # a whole batch gets no weights, and finds its own mean
            model.train_on_batch(inputs, labels, weights if accumulate == 2 else None)
        results.append(np.concatenate([weight.ravel() for weight in model.get_weights()]))
    np.testing.assert_allclose(*results, atol=1e-5)


def test_only_jax_joins_a_cluster(monkeypatch):
    monkeypatch.setenv("KERAS_DISTRIBUTION_NUM_PROCESSES", "2")
    with pytest.raises(kformer.KformerError, match="--backend jax"):
        join_cluster()


@pytest.mark.parametrize(
    ("device", "listing", "warns"),
    [("CPU:0", "GPU 0: T4", True), ("GPU:0", "GPU 0: T4", False), ("CPU:0", "No devices", False)],
)
def test_an_unused_gpu_gets_a_warning(tmp_path, monkeypatch, capsys, device, listing, warns):
    (tool := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    warn_of_unused_gpu(Devices((device,)))
    assert ("tensorflow[and-cuda]" in capsys.readouterr().err) == warns


@pytest.mark.parametrize(
    ("backend", "names", "expected"),
    [
        ("tensorflow", ["CPU:0"], [False, True, False]),
        ("tensorflow", ["GPU:0"], [True, True, False]),
        ("tensorflow", ["GPU:0", "GPU:1"], [False, False, False]),
        ("jax", ["cpu:0"], [True, True, False]),
        ("torch", ["cuda:0"], [False, False, False]),
    ],
)
def test_where_xla_is_used(monkeypatch, capsys, backend, names, expected):
    monkeypatch.setattr("keras.backend.backend", lambda: backend)
    assert [
        Devices(tuple(names)).uses_xla(setting) for setting in ("auto", "true", "false")
    ] == expected
    check_against_devices(TrainingConfig(xla=True), Devices(tuple(names)))
    assert ("has no effect" in capsys.readouterr().err) != expected[1]
