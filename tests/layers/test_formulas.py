"""The layers against NumPy, written from the paper's formulas."""

import numpy as np
import pytest

from kformer import ModelConfig, layers
from tests.helpers import numpy, randomised, tensor

pytestmark = pytest.mark.every_backend


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def attention(q, k, v, visible):
    """One head of one sentence, a query at a time, with hidden keys left out altogether."""
    rows = []
    for query, keep in zip(q, visible, strict=True):
        weights = np.exp(k[keep] @ query / np.sqrt(len(query)))
        rows.append(weights / weights.sum() @ v[keep])
    return np.array(rows)


def positions(length, d):
    table = np.zeros((length, d))
    for p in range(length):
        for i in range((d + 1) // 2):
            table[p, 2 * i] = np.sin(p / 10000 ** (2 * i / d))
            table[p, 2 * i + 1 : 2 * i + 2] = np.cos(p / 10000 ** (2 * i / d))
    return table


def affine(layer, x):
    return x @ numpy(layer.kernel) + (numpy(layer.bias) if layer.use_bias else 0)


def test_scaled_dot_product_attention():
    q, k, v = normal(2, 3, 4, 6), normal(2, 3, 5, 6), normal(2, 3, 5, 7)
    visible = (normal(4, 5) > 0) | np.eye(4, 5, dtype=bool)
    result = numpy(layers.scaled_dot_product_attention(*map(tensor, (q, k, v, visible))))
    for at in np.ndindex(2, 3):
        np.testing.assert_allclose(result[at], attention(q[at], k[at], v[at], visible), atol=1e-5)


def test_attention_over_nothing_but_padding_stays_finite():
    x = tensor(normal(1, 1, 3, 4))
    assert np.isfinite(
        numpy(layers.scaled_dot_product_attention(x, x, x, tensor(np.zeros((3, 3), bool))))
    ).all()


@pytest.mark.parametrize(("d_k", "d_v"), [(4, 4), (5, 2)])
def test_multi_head_attention(d_k, d_v):
    layer = randomised(
        layers.MultiHeadAttention(ModelConfig(d_model=12, heads=3, d_k=d_k, d_v=d_v))
    )
    x, memory, ids = (
        normal(2, 4, 12),
        normal(2, 5, 12),
        np.array([[4, 5, 6, 7, 8], [4, 5, 0, 0, 0]]),
    )
    result = numpy(
        layer(tensor(x), layer.project(tensor(memory)), layers.padding_mask(tensor(ids)))
    )
    for row in range(2):
        projected = (
            affine(layer.query, x[row]),
            affine(layer.key, memory[row]),
            affine(layer.value, memory[row]),
        )
        per_head = zip(*(np.split(part, 3, axis=1) for part in projected), strict=True)
        heads = [attention(q, k, v, [ids[row] != 0] * 4) for q, k, v in per_head]
        np.testing.assert_allclose(result[row], affine(layer.merge, np.hstack(heads)), atol=1e-4)


def test_causal_mask_is_a_triangle_at_the_right_hand_end():
    np.testing.assert_array_equal(numpy(layers.causal_mask(4, 4)), np.tri(4, dtype=bool))
    assert numpy(layers.causal_mask(2, 5, start=3)).tolist() == [[1, 1, 1, 1, 0], [1, 1, 1, 1, 1]]
    assert numpy(layers.causal_mask(1, 5, start=1)).tolist() == [[0, 0, 0, 1, 1]]


@pytest.mark.parametrize("d", [16, 7])
def test_positions(d):
    np.testing.assert_allclose(
        numpy(layers.sinusoidal_positions(600, d)), positions(600, d), atol=1e-4
    )
    np.testing.assert_allclose(
        numpy(layers.sinusoidal_positions(2, d, start=9)), positions(11, d)[9:], atol=1e-5
    )


def test_an_offset_is_a_fixed_rotation():
    table = numpy(layers.sinusoidal_positions(50, 8))
    turns = table[:, 1::2] + 1j * table[:, 0::2]
    np.testing.assert_allclose(turns[7:], turns[:-7] * turns[7], atol=1e-5)


def test_embedding_is_scaled_and_tied():
    layer = layers.SharedEmbedding(ModelConfig(vocab_size=11, d_model=8))
    (table,), ids, x = layer.get_weights(), np.array([[3, 10, 5]], "int32"), normal(1, 3, 8)
    np.testing.assert_allclose(
        numpy(layer(tensor(ids))), table[ids] * np.sqrt(8) + positions(3, 8), atol=1e-5
    )
    np.testing.assert_allclose(numpy(layer(tensor(x), reverse=True)), x @ table.T, atol=1e-5)


def test_feed_forward():
    layer, x = randomised(layers.FeedForward(ModelConfig(d_model=8, d_ff=20))), normal(2, 3, 8)
    expected = affine(layer.outer, np.maximum(0, affine(layer.inner, x)))
    np.testing.assert_allclose(numpy(layer(tensor(x))), expected, atol=1e-5)
