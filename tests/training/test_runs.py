"""Short runs of `kformer.train` that end in each of the ways that a run can."""

import os
import signal
from types import SimpleNamespace

import keras
import numpy as np
import pytest

import kformer
from kformer.config import TrainingConfig
from kformer.training.run import checkpoints
from tests.helpers import HELD_OUT, TINY, TRAINING, weights_of


def train(out, settings=None, **options):
    return kformer.train(
        TRAINING[:300], valid=HELD_OUT[:4], out=out, settings=TINY | (settings or {}), **options
    )


def after_batch(number, action):
    class Act(keras.callbacks.Callback):
        seen = 0

        def on_train_batch_end(self, batch, logs=None):
            self.seen += 1
            if self.seen == number:
                action(self.model)

    return [Act()]


@pytest.mark.slow
@pytest.mark.every_backend
def test_ctrl_c_saves_and_resuming_ends_as_an_unbroken_run(tmp_path, capsys):
    settings = {
        "training.checkpoint_steps": 4,
        "training.valid_steps": 8,
        "training.average": 3,
        "training.accumulate": 2,
    }
    settings |= {"data.subword_sampling": 0.1, "training.clip_norm": 0.5}
    train(tmp_path / "whole", settings, steps=26)
    with pytest.raises(KeyboardInterrupt):
        train(
            tmp_path / "cut",
            settings,
            steps=26,
            callbacks=after_batch(9, lambda _: signal.raise_signal(signal.SIGINT)),
        )
    np.testing.assert_array_equal(
        weights_of(tmp_path / "cut"), weights_of(tmp_path / "cut/checkpoints/step-5")
    )
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler

    kformer.train(TRAINING[:300], valid=HELD_OUT[:4], out=tmp_path / "cut", resume=True)
    assert "resumed from step 5" in capsys.readouterr().err
    for part in (".", "checkpoints/step-26"):
        np.testing.assert_allclose(
            weights_of(tmp_path / "cut" / part), weights_of(tmp_path / "whole" / part), atol=1e-5
        )


def test_early_stopping_keeps_the_best_and_callbacks_see_the_scores(tmp_path, monkeypatch, capsys):
    scores, seen = iter([1, 5, 2, 4, 3]), []
    monkeypatch.setattr(
        "kformer.training.run.validator.score",
        lambda *_: kformer.Scores(next(scores), 0, "", "", 0, 0),
    )
    callback = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: seen.append(logs["val_bleu"])
    )
    settings = {"training.patience": 2, "training.valid_steps": 3, "training.checkpoint_steps": 3}
    translator = train(tmp_path, settings, minutes=10, callbacks=[callback])
    assert "stopped at step 12: no better score in 2 validations" in capsys.readouterr().err
    assert seen == [1, 5, 2, 4]
    np.testing.assert_array_equal(weights_of(tmp_path), weights_of(tmp_path / "checkpoints/step-6"))
    np.testing.assert_equal(
        translator.model.get_weights(), kformer.load(tmp_path).model.get_weights()
    )


def test_a_non_finite_loss_stops_and_keeps_the_last_good_state(tmp_path):
    poison = after_batch(5, lambda model: model.weights[0].assign(model.weights[0] * np.nan))
    with pytest.raises(
        kformer.KformerError, match=r"non-finite at step 6.*from step 4.*learning_rate"
    ):
        train(tmp_path, {"training.checkpoint_steps": 2}, steps=20, callbacks=poison)
    assert checkpoints.steps(tmp_path) == [2, 4] and np.isfinite(weights_of(tmp_path)).all()


def test_a_full_disk_stops_and_keeps_the_last_good_state(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    fill = after_batch(3, lambda _: monkeypatch.setattr(os, "fsync", full))
    with pytest.raises(kformer.KformerError, match="No space left on device"):
        train(tmp_path, {"training.checkpoint_steps": 2}, steps=20, callbacks=fill)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["step-2"]
    np.testing.assert_array_equal(
        weights_of(tmp_path), weights_of(checkpoints.find_newest(tmp_path, False).path)
    )


@pytest.mark.slow
def test_out_of_memory_names_the_setting_to_lower(tmp_path):
    too_much = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: keras.ops.ones((2**25, 2**25))
    )
    with pytest.raises(kformer.KformerError, match=r"lower training\.batch_tokens"):
        train(tmp_path, steps=1, callbacks=[too_much])
    assert not checkpoints.steps(tmp_path)  # so the same folder can be used again


def test_fine_tuning_starts_from_the_model_and_time_ends_a_run(trained, tmp_path, capsys):
    tuned = kformer.train(HELD_OUT, out=tmp_path, from_model=trained, minutes=0.001)
    assert "stopped at step 1: 0.001 minutes are up" in capsys.readouterr().err
    assert tuned.tokenizer.proto == (trained / "tokenizer.model").read_bytes()
    moved = weights_of(checkpoints.path_of(tmp_path, 1)) - weights_of(trained)
    assert 0 < np.abs(moved).max() < 0.005  # one step, at a fine-tuning rate


@pytest.mark.every_backend
@pytest.mark.slow
def test_a_time_budget_ends_the_decay_on_time_and_a_resumed_run_plans_anew(tmp_path, monkeypatch):
    """By a clock on which a step takes a second, and later two."""
    now, rates = [0.0], []
    for module in ("training.run.time_budget", "training.run.callback", "training.pipeline"):
        monkeypatch.setattr(f"kformer.{module}.time", SimpleNamespace(monotonic=lambda: now[0]))

    class Clock(keras.callbacks.Callback):
        def on_train_batch_begin(self, batch, logs=None):
            rates.append(float(self.model.optimizer.learning_rate))
            now[0] += 1 if len(rates) <= 40 else 2
            if len(rates) == 40:
                signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, {"training.learning_rate": 0.01}, minutes=2, callbacks=[Clock()])
    now[0] += 1000  # time between the two commands does not count
    kformer.train(
        TRAINING[:300], valid=HELD_OUT[:4], out=tmp_path, resume=True, callbacks=[Clock()]
    )
    assert 105 <= now[0] - 1000 <= 120
    assert (
        rates[9] == pytest.approx(0.01)
        and (np.diff(rates[20:]) < 0).all()
        and 0 < rates[-1] < 0.0003
    )


@pytest.mark.slow
@pytest.mark.every_backend
@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_learns_and_saves_float32(tmp_path, precision):
    losses, dtypes = [], []
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: losses.append(float(logs["loss"]))
    )
    peek = after_batch(1, lambda model: dtypes.append(model.decoder.compute_dtype))
    settings = {
        "training.precision": precision,
        "training.learning_rate": 0.02,
        "training.accumulate": 2,
    }
    train(tmp_path, settings, steps=30, callbacks=[watch, *peek])
    assert dtypes == [precision.removeprefix("mixed_")] and losses[-1] < 0.85 * losses[1]
    assert (
        keras.config.dtype_policy().name == "float32" and weights_of(tmp_path).dtype == np.float32
    )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [3, 6, 8]),
        ({"training.checkpoint_minutes": 2}, [5, 8]),
        ({"training.checkpoint_steps": 4}, [4, 8]),
    ],
)
@pytest.mark.slow
def test_checkpoints_come_by_time_unless_steps_are_given(tmp_path, monkeypatch, settings, expected):
    """By a clock on which a step takes 25 seconds."""
    now = [0.0]
    monkeypatch.setattr(
        "kformer.training.run.best_model.time", SimpleNamespace(monotonic=lambda: now[0])
    )
    tick = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda batch, logs: now.insert(0, now[0] + 25)
    )
    train(tmp_path, settings, steps=8, callbacks=[tick])
    assert checkpoints.steps(tmp_path) == expected


@pytest.mark.parametrize(("average", "expected"), [(1, []), (3, [9500, 9750, 10_000])])
def test_a_fast_run_writes_only_the_checkpoints_that_its_average_needs(average, expected):
    config = TrainingConfig(average=average)
    assert [
        step for step in range(1, 10_100) if checkpoints.is_due(config, step, 10_100, 1.0)
    ] == expected
