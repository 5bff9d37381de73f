"""The blocks against keras-nlp's, given the same weights."""

import numpy as np
import pytest

from kformer import ModelConfig, layers
from kformer.layers.variants.rotary import rotate
from tests.helpers import numpy, randomised, tensor

SOURCE_IDS = np.array([[4, 5, 6, 7, 8], [4, 5, 6, 0, 0]])
SOURCE, TARGET = (
    np.random.default_rng(n).normal(size=(2, n, 12)).astype("float32") for n in (5, 4)
)


def both(name, ours, norm):
    import keras_nlp

    theirs = getattr(keras_nlp.layers, name)(
        20, 3, layer_norm_epsilon=1e-6, normalize_first=norm == "pre"
    )
    return randomised(ours(ModelConfig(d_model=12, d_ff=20, heads=3, norm=norm))), theirs


def attention_parts(ours, theirs):
    return [
        (ours.query, theirs.query_dense),
        (ours.key, theirs.key_dense),
        (ours.value, theirs.value_dense),
        (ours.merge, theirs.output_dense),
    ]


def copy_weights(ours, theirs, extra=()):
    parts = [
        *attention_parts(ours.self_attention, theirs._self_attention_layer),
        (ours.around_self, theirs._self_attention_layer_norm),
        (ours.feed_forward.inner, theirs._feedforward_intermediate_dense),
        (ours.feed_forward.outer, theirs._feedforward_output_dense),
        (ours.around_feed, theirs._feedforward_layer_norm),
        *extra,
    ]
    assert (
        sum(part.count_params() for _, part in parts)
        == theirs.count_params()
        == ours.count_params()
    )
    for source, destination in parts:
        values = zip(source.get_weights(), destination.weights, strict=True)
        destination.set_weights([value.reshape(weight.shape) for value, weight in values])


def test_rotary_positions():
    import keras_nlp

    expected = keras_nlp.layers.RotaryEmbedding()(SOURCE, start_index=7)
    np.testing.assert_allclose(
        numpy(rotate(tensor(SOURCE[:, None]), 7))[:, 0], numpy(expected), atol=2e-5
    )


@pytest.mark.parametrize("norm", ["post", "pre"])
def test_encoder_block(norm):
    ours, theirs = both("TransformerEncoder", layers.EncoderBlock, norm)
    theirs(SOURCE)
    copy_weights(ours, theirs)
    result = ours(tensor(SOURCE), layers.padding_mask(SOURCE_IDS))
    np.testing.assert_allclose(
        numpy(result), numpy(theirs(SOURCE, padding_mask=SOURCE_IDS != 0)), atol=2e-5
    )


@pytest.mark.parametrize("norm", ["post", "pre"])
def test_decoder_block(norm):
    ours, theirs = both("TransformerDecoder", layers.DecoderBlock, norm)
    theirs(TARGET, SOURCE)
    cross = attention_parts(ours.cross_attention, theirs._cross_attention_layer)
    copy_weights(ours, theirs, [*cross, (ours.around_cross, theirs._cross_attention_layer_norm)])
    result, _ = ours(
        tensor(TARGET),
        ours.cross_attention.project(tensor(SOURCE)),
        layers.padding_mask(SOURCE_IDS),
    )
    expected = theirs(TARGET, SOURCE, encoder_padding_mask=SOURCE_IDS != 0)
    np.testing.assert_allclose(numpy(result), numpy(expected), atol=2e-5)
