"""Each piece written for speed against the plain form that it replaces."""

import keras
import numpy as np
import pytest
from keras import ops

from kformer import ModelConfig
from kformer.fast import kernels
from kformer.fast.beams import Beams
from kformer.fast.layers import FlatDense, SharedSource
from kformer.fast.model import FastTransformer
from kformer.fast.top_k import BanTable, best_tokens, log_sum_exp
from kformer.layers.residual import Dropout, LayerNorm
from tests.helpers import numpy, random_model, tensor
from tests.layers.test_variants import SOURCE, TARGET, VARIANTS

pytestmark = pytest.mark.every_backend


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


class Wrapped(keras.Model):
    """A layer whose input is a weight, so that a step of descent shows the gradient of that too."""

    def __init__(self, layer):
        super().__init__()
        self.x, self.layer = self.add_weight(shape=(2, 3, 8), name="x"), layer

    def call(self, scale):
        return self.layer(ops.multiply(self.x, scale))


@pytest.mark.parametrize(
    "make",
    [
        lambda: (FlatDense(8), keras.layers.Dense(8)),
        lambda: (LayerNorm(ModelConfig(d_model=8)), keras.layers.LayerNormalization(epsilon=1e-6)),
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
    powers = np.exp(a) * (np.arange(5) < 4)
    weights = kernels.masked_softmax(tensor(a), tensor(np.arange(5) < 4))
    np.testing.assert_allclose(numpy(weights), powers / powers.sum(-1)[..., None], atol=1e-6)


def plain_and_fast(**variant):
    plain = random_model(**variant)
    fast = FastTransformer(plain.config)
    fast.set_weights(plain.get_weights())
    return plain, fast


@pytest.mark.skipif(keras.backend.backend() == "jax", reason="jax runs the paper's model")
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_the_fast_model_has_the_papers_weights_and_logits(variant):
    plain, fast = plain_and_fast(**variant)
    assert [weight.path for weight in fast.weights] == [weight.path for weight in plain.weights]
    inputs = {"source": tensor(SOURCE), "target": tensor(TARGET)}
    np.testing.assert_allclose(numpy(fast(inputs)), numpy(plain(inputs)), atol=1e-4)


def test_three_hypotheses_can_share_two_sources():
    plain, fast = plain_and_fast(d_k=3, d_v=5)
    beams = Beams.of(tensor([[0, 1], [1, 1]], "int32") > 0)
    context = fast.encode(tensor(SOURCE))
    context = context._replace(source=[SharedSource(*seen, beams) for seen in context.source])
    target = tensor([[5], [6], [7]], "int32")
    logits, _ = fast.extend(target, context, None, 0)
    expected = plain({"source": tensor(SOURCE[[0, 1, 1]]), "target": target})
    np.testing.assert_allclose(numpy(logits), numpy(expected), atol=1e-4)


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
    found = best_tokens(
        tensor(x[is_live]), beams, tensor(offsets), BanTable(allowed), tensor(case, "int32")
    )
    values, parent, token = map(numpy, found)
    total = np.where(allowed[case], x + offsets[:, :, None], -np.inf)
    np.testing.assert_allclose(values, -np.sort(-total.reshape(5, -1))[:, :beam], atol=1e-6)
    np.testing.assert_allclose(total[np.arange(5)[:, None], parent, token], values, atol=1e-6)
    np.testing.assert_allclose(
        numpy(log_sum_exp(tensor(x[0] * 20))), np.logaddexp.reduce(x[0] * 20.0, 1), 1e-5
    )
