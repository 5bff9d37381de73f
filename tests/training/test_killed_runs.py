"""Runs in a process of their own, on TensorFlow. `test_runs.py` resumes a run on every backend."""

import re
import signal
import time

import numpy as np
import pytest

import kformer
from tests.helpers import (
    TINY,
    TRAINING,
    cli,
    finish,
    python,
    set_flags,
    start_python,
    weights_of,
    write_corpus,
)

pytestmark = pytest.mark.slow

# The command, in a process that kills itself. A kill from outside could come after a fast run
# has ended.
KILLED_AT_STEP_57 = """
import functools, signal
import kformer
from kformer.backend import startup
from kformer.cli.main import run

startup.start()
import keras

class Kill(keras.callbacks.Callback):
    steps = 0

    def on_train_batch_end(self, batch, logs=None):
        self.steps += 1
        if self.steps == 57:
            signal.raise_signal(signal.SIGKILL)

kformer.train = functools.partial(kformer.train, callbacks=[Kill()])
run()
"""


def command(tmp_path, out, steps):
    settings = TINY | {
        "training.checkpoint_steps": 10,
        "training.valid_steps": 40,
        "model.dropout": 0.2,
    }
    corpus = write_corpus(tmp_path, TRAINING[:300])
    return [
        "train",
        *corpus,
        "--out",
        tmp_path / out,
        "--steps",
        steps,
        "--seed",
        3,
        *set_flags(settings),
    ]


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path):
    cli(*command(tmp_path, "whole", steps=100))
    python("-c", KILLED_AT_STEP_57, *command(tmp_path, "cut", steps=100), status=-signal.SIGKILL)

    _, err = cli(*command(tmp_path, "cut", steps=100), "--resume")
    assert "resumed from step 50" in err
    for part in (".", "checkpoints/step-100"):
        np.testing.assert_allclose(
            weights_of(tmp_path / "cut" / part), weights_of(tmp_path / "whole" / part), atol=1e-5
        )


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGINT, 130)]
)
def test_a_signal_saves_and_leaves_a_usable_model(tmp_path, number, status):
    process = start_python("-m", "kformer", *command(tmp_path, "run", steps=100_000))
    while not any(tmp_path.glob("run/checkpoints/step-*")):
        assert process.poll() is None, process.stderr.read().decode()
        time.sleep(0.01)
    process.send_signal(number)
    _, err = finish(process, status=status)
    step = re.search(r"saved step (\d+)", err)[1]
    assert (tmp_path / f"run/checkpoints/step-{step}").is_dir() and "Traceback" not in err
    assert kformer.load(tmp_path / "run").translate("The baker")
