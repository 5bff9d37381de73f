"""`training.xla=true` on a CPU, which takes the step that an accelerator takes."""

import re
import signal

import keras
import numpy as np
import pytest

import kformer
from tests.helpers import HELD_OUT, TINY, TRAINING, weights_of

RECIPES = {
    "muon": {},
    "adam": {"training.optimizer": "adam"},
    "accumulation and clipping": {"training.accumulate": 2, "training.clip_norm": 0.5},
    "r-drop": {"training.r_drop": 1.0},
}
slow = pytest.mark.slow


def train(out, xla, settings, steps=8, callbacks=(), **options):
    """Gives each batch's loss, and checks which step was taken."""
    losses, compiled = [], set()

    class Watch(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            losses.append(float(logs["loss"]))
            compiled.add(
                (self.model.jit_compile, type(self.model).train_step is keras.Model.train_step)
            )

    settings = TINY | {"training.xla": xla} | settings
    callbacks = [Watch(), *callbacks]
    kformer.train(
        TRAINING[:60],
        valid=HELD_OUT[:1],
        out=out,
        steps=steps,
        settings=settings,
        callbacks=callbacks,
        **options,
    )
    assert compiled == {(xla, xla)}
    return losses


def logits_of(folder):
    """Compared in place of the weights.

    Adam makes whole steps of the rounding errors in the keys' idle biases.
    """
    ids = np.arange(260, 300, dtype="int32").reshape(2, 20)
    return kformer.load(folder).model({"source": ids, "target": ids}).numpy()


@slow
@pytest.mark.parametrize(
    "name",
    [
        "accumulation and clipping",
        "muon",
        *(pytest.param(name, marks=pytest.mark.release) for name in ("adam", "r-drop")),
    ],
)
def test_float32_matches_the_run_without_xla(tmp_path, name):
    """Without dropout, whose masks depend on a batch's padding."""
    losses = [
        train(tmp_path / str(xla), xla, RECIPES[name] | {"model.dropout": 0})
        for xla in (True, False)
    ]
    np.testing.assert_allclose(
        logits_of(tmp_path / "True"), logits_of(tmp_path / "False"), atol=2e-3
    )
    assert losses[0][0] == pytest.approx(losses[1][0], rel=1e-5) and losses[0][-1] < losses[0][0]


@slow
def test_a_run_resumes_and_says_when_it_compiles(tmp_path, capsys):
    settings = RECIPES["accumulation and clipping"] | RECIPES["r-drop"]
    train(tmp_path / "whole", True, settings)
    told = re.findall(
        r"compiling the training step for batch shape (\d) of (\d)", capsys.readouterr().err
    )
    assert [int(number) for number, _ in told] == list(range(1, int(told[0][1]) + 1))
    stop = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda n, logs: n == 4 and signal.raise_signal(signal.SIGINT)
    )
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "cut", True, settings, callbacks=[stop])
    assert len(train(tmp_path / "cut", True, settings, resume=True)) == 10
    np.testing.assert_allclose(
        weights_of(tmp_path / "cut"), weights_of(tmp_path / "whole"), atol=1e-5
    )
    train(
        tmp_path / "cut", False, settings, steps=9, resume=True
    )  # the way out, if XLA fails on some device


@slow
@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
@pytest.mark.parametrize(
    "recipe",
    [
        pytest.param({}, marks=pytest.mark.release),
        RECIPES["adam"] | RECIPES["accumulation and clipping"] | RECIPES["r-drop"],
    ],
    ids=["plain", "all"],
)
def test_mixed_precision_learns(tmp_path, precision, recipe):
    losses = train(
        tmp_path,
        True,
        recipe | {"training.precision": precision, "training.learning_rate": 0.02},
        steps=40,
    )
    assert losses[-1] < 0.85 * losses[1]


@slow
def test_the_variants_compile(tmp_path):
    variants = {
        "model.window": 2,
        "model.positions": "learned",
        "model.max_length": 44,
        "model.attention": "additive",
    }
    losses = train(tmp_path, True, variants | {"model.tie": "none", "data.subword_sampling": 0.1})
    assert losses[-1] < losses[0]
