"""TensorFlow's step on one CPU, with its lanes and fused loss, against Keras's own."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import kformer
from kformer.data.batching import BatchStream, Layout
from kformer.data.prepare import EncodedPairs
from kformer.fast.lanes import shares
from kformer.training.in_lanes import TransformerInLanes, in_lanes, is_covered
from kformer.training.r_drop import RDropLoss, twice
from tests.helpers import TRAINING, random_model


@pytest.fixture(scope="module")
def batch(tokenizer):
    return BatchStream(EncodedPairs(TRAINING[:9], tokenizer), 1000, 0, Layout(devices=2))[0]


def plain_and_in_lanes(tokenizer, dtype=None, **changes):
    initial = random_model(vocab_size=len(tokenizer), dropout=0, decoder_layers=1, **changes)
    models = (
        kformer.Transformer(initial.config, dtype=dtype),
        TransformerInLanes(initial.config, dtype=dtype),
    )
    models[1].lanes = 2
    for model in models:
        model.set_weights(initial.get_weights())
    return models


def after_training(model, batch):
    logs = [model.train_on_batch(*batch) for _ in range(3)]
    return np.concatenate([np.ravel(logs), *(weight.ravel() for weight in model.get_weights())])


def test_lanes_with_the_fused_loss_train_as_keras_does(tokenizer, batch):
    plain, fused = plain_and_in_lanes(tokenizer)
    for model in (plain, fused):
        model.compile(
            keras.optimizers.Adam(kformer.WarmupSchedule(16, 2, 0.01), epsilon=1e-3),
            kformer.SmoothedCrossEntropy(0.3),
        )
    assert is_covered(fused)
    np.testing.assert_allclose(
        after_training(fused, batch), after_training(plain, batch), atol=1e-5
    )


@pytest.mark.parametrize(
    ("head", "dtype", "tolerance"),
    [({"tie": tie}, "float32", 1e-5) for tie in ("all", "target", "none")]
    + [({"tie": "inputs", "output_bias": True, "scale_output": True}, "float32", 1e-5)]
    + [({}, "mixed_bfloat16", 0.02), ({}, "mixed_float16", 0.003)],
    ids=str,
)
@pytest.mark.parametrize(("smoothing", "r_drop"), [(0.0, 0), (0.1, 0), (0.1, 2.0)])
def test_the_fused_loss_has_the_plain_value_and_gradients_on_all_that_it_covers(
    tokenizer, batch, head, dtype, tolerance, smoothing, r_drop
):
    inputs, labels, weights = twice(batch)
    inputs["source"][1::2, 0] = 9  # R-Drop's copies must differ, as they would under dropout
    model, _ = plain_and_in_lanes(tokenizer, dtype, **head)
    compiled = RDropLoss(smoothing, r_drop) if r_drop else kformer.SmoothedCrossEntropy(smoothing)
    model.compile("sgd", compiled, auto_scale_loss=False)
    assert is_covered(model)
    with tf.GradientTape() as tape:
        expected = model.loss(labels, model(inputs), weights)
    loss, gradients = in_lanes(model, (inputs, labels, weights), lanes=2)
    assert float(loss) == pytest.approx(float(expected), abs=tolerance)
    for fused, plain in zip(
        gradients, tape.gradient(expected, model.trainable_weights), strict=True
    ):
        np.testing.assert_allclose(
            tf.convert_to_tensor(fused), tf.convert_to_tensor(plain), atol=tolerance
        )


@pytest.mark.parametrize("together", [1, 2])
@pytest.mark.parametrize("lanes", [2, 3, 4])
def test_shares_hold_every_token_once_and_no_column_of_padding(lanes, together):
    generator = np.random.default_rng(lanes)
    for rows in (lanes, 2 * lanes, 7 * lanes):
        lengths = generator.integers(1, 12, (2, rows, 1))
        lengths[:, -1] *= rows == lanes  # a row of filler
        source, target = np.repeat(
            (np.arange(12) < lengths) * np.arange(1, rows + 1)[:, None], together, axis=1
        )
        parts = shares(({"source": source, "target": target}, target, target), lanes, together)
        assert len(parts) == lanes
        for whole, tables in (
            (source, [p[0]["source"] for p in parts]),
            (target, [p[1] for p in parts]),
        ):
            padded = np.concatenate(
                [np.pad(table, [(0, 0), (0, 12 - table.shape[1])]) for table in tables]
            )
            assert sorted(padded.tolist()) == sorted(whole.tolist())
            for table in map(np.asarray, tables):
                assert table[:, -1].any() or table.shape[1] == 1
                np.testing.assert_array_equal(table, np.repeat(table[::together], together, axis=0))


def test_a_lane_of_long_rows_gets_fewer_of_them():
    ids = (np.arange(9) < np.array([3, 9, 3, 3, 3, 9, 3, 3])[:, None]).astype("int32")
    assert [
        labels.shape for _, labels, _ in shares(({"source": ids, "target": ids}, ids, ids), 2)
    ] == [(2, 9), (6, 3)]


class Doubled(kformer.SmoothedCrossEntropy):
    def call(self, y_true, y_pred):
        return 2 * super().call(y_true, y_pred)


def sharpen_the_head(model):
    head = model.embedding.logits
    model.embedding.logits = lambda x: 3 * head(x)


def regularise(model):
    model.embedding.table.regularizer = keras.regularizers.L2(0.01)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (None, {"loss": Doubled()}),
        (None, {"metrics": ["accuracy"]}),
        (None, {"loss_weights": 2.0}),
        (sharpen_the_head, {}),
        (regularise, {}),
    ],
    ids=["loss", "metric", "loss weight", "head", "regulariser"],
)
def test_what_the_fused_loss_does_not_cover_gets_kerass_step(tokenizer, batch, change, options):
    plain, fast = plain_and_in_lanes(tokenizer)
    for model in (plain, fast):
        change and change(model)
        model.compile(
            keras.optimizers.SGD(0.1), **{"loss": kformer.SmoothedCrossEntropy()} | options
        )
    assert not is_covered(fast)
    np.testing.assert_allclose(after_training(fast, batch), after_training(plain, batch), atol=1e-5)


def test_training_scoring_and_the_search_share_the_head(tokenizer):
    model = random_model(vocab_size=len(tokenizer), decoder_layers=1)
    before = kformer.Translator(model, tokenizer, extra_length=2).search(["the baker"])[0]
    sharpen_the_head(model)
    translator = kformer.Translator(model, tokenizer, extra_length=2)
    (found,) = translator.search(["the baker"])
    assert abs(found.score - before.score) > 0.1
    assert translator.score(["the baker"], [found.ids]) == pytest.approx([found.score], abs=1e-3)


def test_a_saved_model_opens_as_a_plain_one(tokenizer, tmp_path):
    plain_and_in_lanes(tokenizer)[1].save(tmp_path / "x.keras")
    assert type(keras.saving.load_model(tmp_path / "x.keras")) is kformer.Transformer
