"""Whole runs of ten minutes on a fake clock, whose first validation is slow."""

import time

import keras
import pytest

import kformer
from kformer.backend import compiling
from kformer.training.run.checkpoints import Validation
from kformer.training.run.validator import Validator
from tests.helpers import HELD_OUT, TRAINING

STEP = 4.0  # seconds


class Clock:
    def __init__(self, monkeypatch):
        self.now = 0.0
        self.steps = 0
        monkeypatch.setattr(time, "monotonic", lambda: self.now)

    def step(self, batch, logs):
        self.now += STEP
        self.steps += 1


def ten_minutes(trained, out, monkeypatch, first, later, is_compiling=False, **training):
    clock = Clock(monkeypatch)
    validations = []

    def validate(_, step, title, samples=True):
        if not validations and is_compiling:
            with compiling._counted_as_compiling():
                clock.now += first - later
            clock.now += later
        else:
            clock.now += later if validations else first
        validations.append(step)
        return Validation(step=step, bleu=step, perplexity=5)

    monkeypatch.setattr(Validator, "__call__", validate)
    tick = keras.callbacks.LambdaCallback(on_train_batch_begin=clock.step)
    settings = {"training": {"batch_tokens": 256, "checkpoint_minutes": 100} | training}
    options = {"from_model": trained, "settings": settings, "callbacks": [tick]}
    kformer.train(TRAINING[:40], valid=HELD_OUT[:20], out=out, minutes=10, **options)
    return clock


@pytest.mark.parametrize("is_compiling", [True, False], ids=["compiling", "a busy machine"])
def test_a_slow_first_validation_costs_only_its_own_time(
    trained, tmp_path, monkeypatch, is_compiling
):
    clock = ten_minutes(trained, tmp_path, monkeypatch, 120, 10, is_compiling, valid_steps=1000)
    assert (
        clock.steps * STEP >= 420
    )  # 120 s go to the start, and 20 s to the last step and its average
    assert 560 <= clock.now <= 600


def test_a_validation_that_would_leave_no_time_after_it_gives_way_to_steps(
    trained, tmp_path, monkeypatch
):
    clock = ten_minutes(trained, tmp_path, monkeypatch, 40, 40, valid_steps=42)
    assert 585 <= clock.now <= 600  # to stop at step 84 would end it after 536 s
