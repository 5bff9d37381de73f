import keras
import numpy as np
import pytest

from kformer.config import Settings
from kformer.training.adafactor import Adafactor
from kformer.training.muon import orthogonalise
from kformer.training.optimizer import make_optimizer
from kformer.training.whole_update import WholeUpdate
from tests.helpers import numpy, random_model, tensor

pytestmark = pytest.mark.every_backend

GRADIENTS = np.random.default_rng(0).normal(size=(6, 3)).astype("float32")


class Halving(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return keras.ops.power(0.5, keras.ops.cast(step, "float32"))


@pytest.mark.parametrize(("accumulate", "clip_norm"), [(1, 1.0), (2, None), (3, 1.5)])
def test_sums_then_clips_and_counts_updates(accumulate, clip_norm):
    """The loss is `x · w`, so each row of `x` is one batch's gradient.

    Momentum shows any update that is not taken back.
    """
    model = keras.Sequential(
        [keras.Input((3,)), keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")]
    )
    optimizer = WholeUpdate(keras.optimizers.SGD(Halving(), momentum=0.5), accumulate, clip_norm)
    model.compile(optimizer, lambda _, output: output)
    model.fit(GRADIENTS, np.zeros(6), batch_size=1, shuffle=False, verbose=0)

    expected = velocity = np.zeros(3)
    for update, gradient in enumerate(GRADIENTS.reshape(-1, accumulate, 3).sum(axis=1)):
        gradient *= min(1, (clip_norm or np.inf) / np.linalg.norm(gradient))
        velocity = 0.5 * velocity - 0.5**update * gradient
        expected = expected + velocity
    np.testing.assert_allclose(model.get_weights()[0][:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(shape):
    x = np.random.default_rng(0).normal(size=shape).astype("float32")
    left, _, right = np.linalg.svd(x, full_matrices=False)
    core = left.T @ numpy(orthogonalise(tensor(x))) @ right.T
    np.testing.assert_allclose(core, np.diag(np.diag(core)), atol=1e-4)
    np.testing.assert_allclose(np.diag(core), 1, atol=0.3)


def test_muon_makes_the_updates_of_keras_and_decays_only_matrices():
    values = {"optimizer": "muon", "weight_decay": 0.3, "learning_rate": 0.02, "warmup_steps": 2}
    ours, theirs = (random_model(decoder_layers=1).trainable_variables for _ in range(2))
    optimizer, _ = make_optimizer(Settings().replace({"training": values}))
    decays = {"weight_decay": 0.0, "adam_weight_decay": 0.0}
    reference = keras.optimizers.Muon(adam_beta_2=0.98, epsilon=1e-9, **decays)
    reference.zeropower_via_newtonschulz5 = lambda x, _: orthogonalise(x)
    generator = np.random.default_rng(0)
    for rate in (0.01, 0.02):
        gradients = [
            tensor(generator.normal(size=weight.shape).astype("float32")) for weight in ours
        ]
        optimizer.apply(gradients, ours)
        for weight in theirs:
            weight.assign(weight * (1 - 0.3 * rate * (weight.ndim == 2)))
        reference.learning_rate = rate
        reference.apply(gradients, theirs)
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(numpy(one), numpy(other), atol=1e-5)


def test_scaled_adam_moves_each_weight_by_a_share_of_its_own_size():
    starts = [GRADIENTS[::-1] * size for size in (20, 0.05, 0)]
    weights, plain = [keras.Variable(start) for start in starts], keras.Variable(0 * GRADIENTS)
    values = {"optimizer": "scaled_adam", "learning_rate": 0.1, "warmup_steps": 1}
    make_optimizer(Settings().replace({"training": values}))[0].apply(
        [tensor(GRADIENTS)] * 3, weights
    )
    keras.optimizers.Adam(0.1, beta_2=0.98, epsilon=1e-9).apply([tensor(GRADIENTS)], [plain])
    for start, weight in zip(starts, weights, strict=True):
        np.testing.assert_allclose(
            numpy(weight) - start, numpy(plain) * max(np.sqrt(np.mean(start**2)), 0.01), rtol=1e-4
        )


@pytest.mark.every_backend
def test_damped_adam_follows_its_formula_and_leaves_faint_rows_alone():
    generator = np.random.default_rng(0)
    start = 5 * generator.normal(size=(3, 4)).astype("float32")
    weight, unused = keras.Variable(start), keras.Variable(start)
    values = {"optimizer": "damped_adam", "learning_rate": 0.1, "warmup_steps": 1}
    optimizer, _ = make_optimizer(Settings().replace({"training": values}))
    expected, first, second = start, 0, 0
    for step in (1, 2, 3):
        gradient = (generator.normal(size=(3, 4)) * [[1], [1], [1e-4]]).astype("float32")
        optimizer.apply([tensor(gradient), tensor(0 * gradient)], [weight, unused])
        first = 0.9 * first + 0.1 * gradient
        second = 0.98 * second + 0.02 * gradient**2
        spread = np.sqrt((second + second.mean()) / (1 - 0.98**step))
        rate = 0.1 / np.sqrt(step) * np.sqrt(np.mean(expected**2))
        expected = expected - rate * first / (1 - 0.9**step) / spread
    np.testing.assert_allclose(numpy(weight), expected, atol=1e-4)
    np.testing.assert_array_equal(numpy(unused), start)
    moved = np.abs(numpy(weight) - start).mean(axis=1)
    assert moved[2] < moved[0] / 1000


@pytest.mark.every_backend
def test_adafactor_takes_the_steps_of_keras_own_with_less_state():
    generator = np.random.default_rng(0)
    start, *gradients = (
        [generator.normal(size=shape).astype("float32") for shape in ((6, 5), (5,))]
        for _ in range(4)
    )
    results = []
    for optimizer in (Adafactor(0.01), keras.optimizers.Adafactor(0.01, relative_step=False)):
        weights = [keras.Variable(values) for values in start]
        for step in gradients:
            optimizer.apply(list(map(keras.ops.convert_to_tensor, step)), weights)
        results.append(
            np.concatenate([keras.ops.convert_to_numpy(weight).ravel() for weight in weights])
        )
        assert any(variable.shape == (6, 5) for variable in optimizer.variables) != isinstance(
            optimizer, Adafactor
        )
    np.testing.assert_allclose(*results, atol=1e-5)
