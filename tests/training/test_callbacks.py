"""Keras's own callbacks work in `kformer.train` with their defaults."""

import math
import signal

import keras
import numpy as np
import pytest

import kformer
from kformer.config import Settings
from kformer.training.optimizer import make_optimizer
from kformer.training.run.checkpoints import Validation
from kformer.training.run.validator import Validator
from tests.helpers import HELD_OUT, TINY, TRAINING, numpy, random_model

pytestmark = pytest.mark.filterwarnings("error:.*(Skipping variable loading|val_loss)")


def train(out, steps, callbacks):
    settings = TINY | {"training.valid_steps": 3}
    kformer.train(
        TRAINING[:100],
        valid=HELD_OUT[:2],
        out=out,
        steps=steps,
        settings=settings,
        callbacks=callbacks,
    )


def test_early_stopping_goes_by_the_validation_loss(tmp_path, monkeypatch, capsys):
    perplexities = iter([9, 7, 8, 1])

    def validate(_, step, title, samples=True):
        return Validation(step=step, bleu=0, perplexity=next(perplexities))

    monkeypatch.setattr(Validator, "__call__", validate)
    history = keras.callbacks.History()
    weights = []
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, logs: weights.append(watch.model.get_weights())
    )
    train(tmp_path, 30, [keras.callbacks.EarlyStopping(restore_best_weights=True), history, watch])
    assert "stopped at step 9: a callback ended the run" in capsys.readouterr().err
    assert history.history["val_loss"] == pytest.approx([math.log(9), math.log(7), math.log(8)])
    np.testing.assert_equal(
        kformer.load(tmp_path / "checkpoints/step-9").model.get_weights(), weights[-1]
    )


def test_an_interrupted_epoch_has_a_validation_loss_for_a_checkpoints_name(tmp_path):
    stop = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda batch, logs: signal.raise_signal(signal.SIGINT)
    )
    with pytest.raises(KeyboardInterrupt):
        train(
            tmp_path, 30, [stop, keras.callbacks.ModelCheckpoint(tmp_path / "{val_loss:.2f}.keras")]
        )
    assert (tmp_path / "inf.keras").exists() and (tmp_path / "checkpoints/step-1").exists()


def test_a_callback_for_the_learning_rate_is_refused_at_once(tmp_path):
    with pytest.raises(
        kformer.KformerError, match="ReduceLROnPlateau cannot set the learning rate"
    ):
        train(tmp_path / "run", 30, [keras.callbacks.ReduceLROnPlateau()])
    assert not (tmp_path / "run").exists()


@pytest.mark.every_backend
@pytest.mark.slow
def test_a_keras_checkpoint_has_the_last_step_and_its_optimiser_and_tensorboard_gets_events(
    tmp_path,
):
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True)
    board = (
        [keras.callbacks.TensorBoard(tmp_path / "board")]
        if keras.backend.backend() == "tensorflow"
        else []
    )
    train(tmp_path / "run", 5, [checkpoint, *board])
    model = keras.saving.load_model(tmp_path / "best.keras")
    with np.load(tmp_path / "run/checkpoints/step-5/training.npz") as arrays:
        expected = [arrays[name] for name in arrays if name.startswith("optimizer")]
    np.testing.assert_equal([numpy(variable) for variable in model.optimizer.variables], expected)
    if board:
        assert b"epoch_loss" in next((tmp_path / "board/validation").iterdir()).read_bytes()


@pytest.mark.parametrize(
    "training",
    [
        pytest.param({"optimizer": "adam"}, marks=pytest.mark.every_backend),
        {"optimizer": "muon", "clip_norm": 1.0, "accumulate": 2},
        {"optimizer": "scaled_adam", "schedule": "inverse_sqrt"},
        {"optimizer": "damped_adam"},
        {"optimizer": "adafactor"},
        {"optimizer": "adam", "precision": "mixed_float16"},
    ],
    ids=lambda training: "-".join(map(str, training.values())),
)
def test_a_saved_optimiser_takes_the_step_that_the_original_takes(tmp_path, training):
    common = {"schedule": "linear", "warmup_steps": 1, "learning_rate": 0.05, "weight_decay": 0.5}
    settings = Settings().replace({"training": common | training})
    model = kformer.Transformer(
        random_model(decoder_layers=1).config, dtype=settings.training.precision
    )
    optimizer, last_step = make_optimizer(settings)
    last_step.assign(6)
    model.compile(optimizer, kformer.SmoothedCrossEntropy())
    model.optimizer.build(model.trainable_variables)

    def step(model):
        generator = np.random.default_rng(0)
        gradients = [
            generator.normal(size=weight.shape).astype("float32")
            for weight in model.trainable_variables
        ]
        model.optimizer.apply(
            list(map(keras.ops.convert_to_tensor, gradients)), model.trainable_variables
        )

    step(model)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    step(model)
    step(loaded)
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())
