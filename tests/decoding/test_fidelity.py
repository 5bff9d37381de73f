"""What is saved, trained, exported and searched is the user's model, or it is refused."""

import re

import keras
import numpy as np
import pytest
from keras import ops

import kformer
from kformer.layers.blocks import EncoderBlock
from kformer.layers.parts import Parts
from kformer.layers.variants.positions import NoPositions
from tests.helpers import HELD_OUT, SHAPE, TINY, TRAINING, numpy, random_model, randomised

INPUTS = {"source": np.array([[5, 6, 7, 3]]), "target": np.array([[2, 8, 9]])}


def rotated(x, strength):
    """Rotary positions, counted from the first position that `x` holds."""
    angles = strength * ops.cast(ops.arange(ops.shape(x)[2]), x.dtype)[:, None]
    first, second = ops.split(x, 2, axis=-1)
    cos = ops.cos(angles)
    sin = ops.sin(angles)
    return ops.concatenate([first * cos - second * sin, first * sin + second * cos], axis=-1)


@keras.saving.register_keras_serializable("tests")
class RotaryFromZero(kformer.layers.MultiHeadAttention):
    def attend(self, queries, seen, visible):
        return super().attend(
            rotated(queries, 1.0), seen._replace(keys=rotated(seen.keys, 1.0)), visible
        )


@keras.saving.register_keras_serializable("tests")
class LearnsToRotate(kformer.layers.MultiHeadAttention):
    """It starts as plain attention, so only training can show the fault."""

    def build(self, _=None):
        super().build()
        self.strength = self.add_weight((), "zeros", name="strength")

    def attend(self, queries, seen, visible):
        keys = rotated(seen.keys, 100 * self.strength)
        return super().attend(
            rotated(queries, 100 * self.strength), seen._replace(keys=keys), visible
        )


@keras.saving.register_keras_serializable("tests")
class RandomFeatures(kformer.layers.MultiHeadAttention):
    """Its random numbers are no weight, so each model that is built has others."""

    def build(self, _=None):
        super().build()
        self.scales = (
            np.random.default_rng().uniform(0, 9, self.config.head_sizes[0]).astype("float32")
        )

    def attend(self, queries, seen, visible):
        return super().attend(queries * ops.convert_to_tensor(self.scales), seen, visible)


@keras.saving.register_keras_serializable("tests")
class WindowFromZero(kformer.layers.MultiHeadAttention):
    def attend(self, queries, seen, visible):
        distance = ops.arange(ops.shape(queries)[2])[:, None] - ops.arange(ops.shape(seen.keys)[2])
        return super().attend(queries, seen, ops.logical_and(visible, ops.abs(distance) <= 32))


class Sharpened(kformer.Transformer):
    def call(self, inputs, training=None, mask=None):
        return 2 * super().call(inputs, training=training, mask=mask)


class WithoutPositions(kformer.Transformer):
    parts = Parts(positions=NoPositions)


def with_shared_block(config):
    model = kformer.Transformer(config)
    model.encoder.blocks[1] = model.encoder.blocks[0]
    return model


def with_another_block(config):
    model = kformer.Transformer(config)
    model.encoder.blocks[0] = EncoderBlock(config.model_copy(update={"d_ff": 8}), name="narrow")
    return model


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        pytest.param(
            with_shared_block, "one block in several places", marks=pytest.mark.every_backend
        ),
        (Sharpened, "Sharpened has its own `call`"),
        (WithoutPositions, "its own `parts`"),
        (with_another_block, "a layer was replaced"),
    ],
)
def test_save_refuses_a_model_that_would_load_as_another_and_keeps_its_weights(
    tokenizer, tmp_path, build, cause
):
    config = kformer.ModelConfig(**SHAPE | {"vocab_size": len(tokenizer), "encoder_layers": 2})
    model = randomised(build(config))
    for attempt in (1, 2):
        with pytest.raises(kformer.KformerError, match=cause) as refusal:
            kformer.save(model, tokenizer, tmp_path / "model")
        kept = re.search(r"load_weights\('(.*)'\)", str(refusal.value))[1]
        assert kept == str(tmp_path / f"model-weights-{attempt}/model.weights.h5")
    assert not (tmp_path / "model").exists()

    again = build(config)
    again.load_weights(kept)
    np.testing.assert_array_equal(numpy(again(INPUTS)), numpy(model(INPUTS)))
    assert (tmp_path / "model-weights-2/tokenizer.model").read_bytes() == tokenizer.proto


def test_save_takes_a_subclass_that_changes_nothing_and_a_narrow_type(tokenizer, tmp_path):
    class Mine(kformer.Transformer):
        pass

    config = kformer.ModelConfig(**SHAPE, vocab_size=len(tokenizer))
    model = randomised(
        Mine(config, dtype="mixed_bfloat16"), scale=3.0
    )  # such weights make much of its rounding
    kformer.save(model, tokenizer, tmp_path)
    np.testing.assert_equal(kformer.load(tmp_path).model.get_weights(), model.get_weights())


@pytest.mark.every_backend
def test_attention_that_the_cache_breaks_is_neither_saved_nor_searched(tokenizer, tmp_path):
    model = random_model(vocab_size=len(tokenizer), attention="tests>RotaryFromZero")
    with pytest.raises(
        kformer.KformerError, match=r"would decode wrongly.*positions from 0.*load_weights"
    ):
        kformer.save(model, tokenizer, tmp_path / "model")
    translator = kformer.Translator(model, tokenizer)
    with pytest.raises(kformer.KformerError, match="would decode wrongly"):
        translator.translate("the baker")
    assert translator.score(["the baker"], ["der"])[0] < 0  # which needs no cache


def test_a_fault_that_begins_far_into_a_sentence_is_found(tokenizer, tmp_path):
    model = random_model(vocab_size=len(tokenizer), attention="tests>WindowFromZero")
    with pytest.raises(kformer.KformerError, match="would decode wrongly"):
        kformer.save(model, tokenizer, tmp_path / "model")


def test_a_global_mixed_precision_does_not_reach_an_export(trained, tmp_path):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        assert kformer.export(trained, tmp_path, format="ctranslate2").is_dir()
        assert keras.config.dtype_policy().name == "mixed_bfloat16"
    finally:
        keras.config.set_dtype_policy("float32")


def test_a_model_with_its_own_call_is_not_searched_without_it(tokenizer):
    model = Sharpened(kformer.ModelConfig(**SHAPE, vocab_size=len(tokenizer)))
    with pytest.raises(kformer.KformerError, match="own `call`, and the search uses"):
        kformer.Translator(model, tokenizer).translate("the baker")


def train_with(attention, out):
    settings = TINY | {"model.attention": f"tests>{attention}", "training.learning_rate": 0.01}
    kformer.train(TRAINING[:100], valid=HELD_OUT[:2], out=out, steps=4, settings=settings)


@pytest.mark.parametrize(
    ("attention", "cause"),
    [("RotaryFromZero", "positions from 0"), ("RandomFeatures", "values that are not weights")],
)
def test_train_refuses_before_it_begins(tmp_path, attention, cause):
    with pytest.raises(kformer.KformerError, match=f"{cause}.*training did not begin"):
        train_with(attention, tmp_path)
    assert not (tmp_path / "checkpoints").exists()


def test_a_fault_that_only_training_shows_stops_the_run_and_its_export(tmp_path):
    with pytest.raises(
        kformer.KformerError, match=r"would decode wrongly.*step-4 keeps the weights"
    ):
        train_with("LearnsToRotate", tmp_path / "run")
    checkpoint = tmp_path / "run/checkpoints/step-4"
    assert numpy(kformer.load(checkpoint).model.decoder.blocks[0].self_attention.strength) != 0
    with pytest.raises(kformer.KformerError, match=r"would decode wrongly.*nothing was exported"):
        kformer.export(checkpoint, tmp_path / "serving")
    assert not (tmp_path / "serving").exists()


def test_ctranslate2s_export_is_discarded_if_a_weight_goes_astray(trained, tmp_path, monkeypatch):
    from kformer.exporting import ctranslate

    def without_gain(spec, norm):
        spec.gamma = np.ones_like(numpy(norm.gamma))
        spec.beta = numpy(norm.beta)

    monkeypatch.setattr(ctranslate, "_set_norm", without_gain)
    with pytest.raises(kformer.KformerError, match="logits are not the model's"):
        kformer.export(trained, tmp_path, format="ctranslate2", int8=True)
    assert not list(tmp_path.iterdir())


def test_a_translator_takes_the_settings_that_its_model_carries(tokenizer, tmp_path):
    kformer.save(
        random_model(vocab_size=len(tokenizer)),
        tokenizer,
        tmp_path,
        beam_size=5,
        recase=False,
        protect=False,
        extra_length=3,
    )
    loaded = kformer.load(tmp_path)
    texts = ["THE BAKER SELLS BREAD", "the baker"]
    assert kformer.Translator(loaded.model, tokenizer).search(texts) == loaded.search(texts)
    overridden = kformer.Translator(loaded.model, tokenizer, extra_length=1)
    assert overridden.search(texts) == loaded.search(texts, extra_length=1) != loaded.search(texts)


def test_samples_differ_from_call_to_call_unless_there_is_a_seed(translator):
    def drawn(**seed):
        return translator.sample([source for source, _ in HELD_OUT[:8]], temperature=5, **seed)

    assert drawn() != drawn()
    assert drawn(seed=0) == drawn(seed=0)
    keras.utils.set_random_seed(1)
    first = drawn()
    keras.utils.set_random_seed(1)
    assert drawn() == first
