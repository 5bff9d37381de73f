"""Each piece written for speed against the plain form that it replaces."""

import keras
import numpy as np
import pytest
from keras import ops
from kformer.backend.fast_layers import Dropout, LayerNorm, Linear

from kformer.backend import kernels
from kformer.fast.beams import Beams
from kformer.fast.top_k import Bans, BanTable, best_tokens, log_sum_exp
from tests.helpers import numpy, tensor

pytestmark = pytest.mark.every_backend


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


class Wrapped(keras.Model):
    """A layer whose input is a weight, so that a step of descent shows the gradient of that too."""

    def __init__(self, layer):
        super().__init__()
        self.x, self.layer = self.add_weight(shape=(2, 3, 8), name="x"), layer

    def call(self, scale, training=False):
        return self.layer(ops.multiply(self.x, scale), training=training)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (Linear(8, 8, "linear"), keras.layers.Dense(8)),
        lambda: (LayerNorm(8, 1e-6), keras.layers.LayerNormalization(epsilon=1e-6)),
    ],
    ids=["linear", "layer norm"],
)
def test_values_and_gradients_equal_kerass(make):
    results, scale = [], np.ones((2, 3, 8), "float32")
    for model in map(Wrapped, make()):
        model(scale)
        model.set_weights([normal(*weight.shape, seed=i) for i, weight in enumerate(model.weights)])
        output = numpy(model(scale))
        model.compile(keras.optimizers.SGD(10.0), "mse")
        model.train_on_batch(scale, normal(2, 3, 8, seed=9))
        results.append([output, *model.get_weights()])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_dropout_keeps_the_mean_and_draws_anew():
    layer, x = Dropout(0.2), tensor(np.ones((10, 100, 100), "float32"))
    first, second = numpy(layer(x, training=True)), numpy(layer(x, training=True))
    np.testing.assert_allclose(np.unique(first), [0, 1.25])
    assert (first == 0).mean() == pytest.approx(0.2, abs=0.01)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.04, abs=0.005)
    assert (numpy(layer(x)) == 1).all()


def test_kernels():
    a, b = normal(2, 3, 4, 5), normal(2, 3, 6, 5, seed=1)
    product = kernels.batched_matmul(tensor(a), tensor(b), transpose_b=True)
    np.testing.assert_allclose(numpy(product), a @ b.swapaxes(-1, -2), atol=1e-5)
    np.testing.assert_allclose(
        numpy(kernels.softmax(tensor(a))), np.exp(a) / np.exp(a).sum(-1)[..., None], atol=1e-6
    )
    np.testing.assert_array_equal(
        numpy(kernels.take_rows(tensor(a), tensor([[1, 0, 1]], "int32"))), a[[[1, 0, 1]]]
    )


@pytest.mark.parametrize("with_bans", [False, True])
@pytest.mark.parametrize(
    ("beam", "vocab"), [(1, 400), (4, 400), (4, 397), (30, 9), (2, 32_015), (2, 58_102)]
)
def test_top_k_by_blocks_equals_sorting(beam, vocab, with_bans):
    x, offsets, case = (
        normal(5, beam, vocab),
        normal(5, beam, seed=1),
        np.arange(5 * beam).reshape(5, beam) % 3,
    )
    x[0, 0, :4] += 10  # all of the highest in one block
    x[1, 0, -1] = x[2, -1, 0] = 9
    is_live = np.arange(5 * beam).reshape(5, beam) % beam != (1 if beam > 2 else -1)
    offsets[~is_live] = -1e9
    beams, words = Beams.of(ops.convert_to_tensor(is_live)), np.arange(vocab)
    allowed = np.array([words > 1, words % 3 > 0, words < vocab // 2]) | (not with_bans)
    bans = Bans(BanTable(allowed), tensor(case, "int32")) if with_bans else None
    values, parent, token = map(
        numpy, best_tokens(tensor(x[is_live]), beams, beam, tensor(offsets), bans)
    )
    total = np.where(allowed[case], x + offsets[:, :, None], -np.inf)
    np.testing.assert_allclose(values, -np.sort(-total.reshape(5, -1))[:, :beam], atol=1e-6)
    np.testing.assert_allclose(total[np.arange(5)[:, None], parent, token], values, atol=1e-6)
    np.testing.assert_allclose(
        numpy(log_sum_exp(tensor(x[0] * 20))), np.logaddexp.reduce(x[0] * 20.0, 1), 1e-5
    )
