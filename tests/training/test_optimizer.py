import keras
import numpy as np
import pytest

from kformer.training.optimizer import WholeUpdate

pytestmark = pytest.mark.every_backend

GRADIENTS = np.random.default_rng(0).normal(size=(6, 3)).astype("float32")


class Halving(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return keras.ops.power(0.5, keras.ops.cast(step, "float32"))


@pytest.mark.parametrize(("accumulate", "clip_norm"), [(1, 1.0), (2, None), (3, 1.5)])
def test_sums_then_clips_and_counts_updates(accumulate, clip_norm):
    """The loss is `x · w`, so each row of `x` is one batch's gradient. Momentum shows any update not taken back."""
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")])
    optimizer = WholeUpdate(keras.optimizers.SGD(Halving(), momentum=0.5), accumulate, clip_norm)
    model.compile(optimizer, lambda _, output: output)
    model.fit(GRADIENTS, np.zeros(6), batch_size=1, shuffle=False, verbose=0)

    expected = velocity = np.zeros(3)
    for update, gradient in enumerate(GRADIENTS.reshape(-1, accumulate, 3).sum(axis=1)):
        gradient *= min(1, (clip_norm or np.inf) / np.linalg.norm(gradient))
        velocity = 0.5 * velocity - 0.5**update * gradient
        expected = expected + velocity
    np.testing.assert_allclose(model.get_weights()[0][:, 0], expected, atol=1e-5)
