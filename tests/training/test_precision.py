"""Mixed precision cannot spoil a model."""

import keras
import numpy as np
import pytest

import kformer
from tests.helpers import T5, TINY, TRAINING, numpy, random_model


@pytest.mark.parametrize(
    "changes", [T5, {"positions": "learned", "tie": "none"}], ids=["T5", "learned, untied"]
)
def test_an_overflow_in_any_row_of_a_lookup_reaches_the_check_for_overflow(changes):
    """Keras's check sees only the last of a sparse gradient's repeated rows."""
    import tensorflow as tf

    model = kformer.Transformer(random_model(**changes).config, dtype="mixed_float16")
    ids = np.full((2, 6), 5, "int32")
    with tf.GradientTape() as tape:
        logits = model({"source": ids, "target": ids})
    weights = np.ones(logits.shape, "float16")
    weights[0, 0] = np.inf  # the last token of the last row is finite
    gradients = tape.gradient(logits, model.trainable_weights, tf.constant(weights))
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam())
    for weight, gradient in zip(model.trainable_weights, gradients, strict=True):
        is_finite = np.isfinite(numpy(tf.convert_to_tensor(gradient))).all()
        assert bool(optimizer.check_finite([gradient])) == is_finite, weight.path


@pytest.mark.every_backend
def test_a_model_that_overflows_float16_is_refused_before_training(tokenizer, tmp_path):
    model = random_model(vocab_size=len(tokenizer), **T5)
    outer = model.encoder.blocks[0].feed_forward.outer
    outer.set_weights([outer.get_weights()[0] * 5e4])  # as flan-t5's residual stream grows
    kformer.save(model, tokenizer, tmp_path / "parent")
    settings = {
        "training.precision": "mixed_float16",
        "training.batch_tokens": TINY["training.batch_tokens"],
    }
    with pytest.raises(kformer.KformerError, match=r"overflow float16.*mixed_bfloat16"):
        kformer.train(
            TRAINING[:60],
            out=tmp_path / "run",
            from_model=tmp_path / "parent",
            steps=1,
            settings=settings,
        )
    assert not (tmp_path / "run/checkpoints").exists()
