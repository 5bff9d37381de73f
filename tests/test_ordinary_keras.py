"""What a Keras user takes for granted, on every backend."""

import keras
import numpy as np
import pytest
from keras import ops

import kformer
from kformer import layers
from tests.helpers import SHAPE, TINY, TRAINING, numpy, random_model, randomised, serve, tensor

pytestmark = [
    pytest.mark.every_backend,
    pytest.mark.filterwarnings("error:.*does not support masking"),
]

CONFIG = kformer.ModelConfig(**SHAPE, vocab_size=20, dropout=0)
SOURCE = np.array(
    [[5, 6, 7, 3], [9, 3, 0, 0], [8, 8, 3, 0], [3, 0, 0, 0]], "int32"
)  # as many rows as columns
INPUTS = {
    "source": SOURCE,
    "target": np.array([[2, 8, 9], [2, 4, 0], [2, 0, 0], [2, 7, 0]], "int32"),
}
LABELS = np.array([[8, 9, 3], [4, 3, 0], [3, 0, 0], [7, 3, 0]], "int32")


def logits(model):
    return numpy(ops.cast(model(keras.tree.map_structure(tensor, INPUTS)), "float32"))


def reloaded(model, folder):
    model.save(folder / "x.keras")
    return keras.saving.load_model(folder / "x.keras")


def trainable_paths(model):
    return [weight.path for weight in model.trainable_weights]


def projections(model):
    return [block.self_attention.query for block in (*model.encoder.blocks, *model.decoder.blocks)]


@pytest.mark.parametrize("option", ["metrics", "weighted_metrics"])
def test_accuracy_counts_real_tokens_only(translator, option):
    model = kformer.Transformer(translator.model.config)
    model.set_weights(translator.model.get_weights())
    pairs = [
        (source, " ".join(target.split()[: 1 + i % 9]))
        for i, (source, target) in enumerate(TRAINING[:21])
    ]
    right = []
    for source, target in (map(translator.tokenizer.encode, pair) for pair in pairs):
        padded = {
            "source": [*source, 3] + [0] * (47 - len(source)),
            "target": [2, *target] + [0] * (47 - len(target)),
        }
        guesses = numpy(model({name: np.array([ids], "int32") for name, ids in padded.items()}))[
            0
        ].argmax(axis=1)
        right += list(guesses[: len(target) + 1] == [*target, 3])
    model.compile("sgd", kformer.SmoothedCrossEntropy(), **{option: ["accuracy"]})
    found = model.evaluate(
        kformer.batches(pairs, translator.tokenizer), verbose=0, return_dict=True
    )
    assert 0.3 < np.mean(right) < 1 and found["accuracy"] == pytest.approx(np.mean(right))


def test_kerass_own_loss_ignores_padding_and_sums_the_batches_weights():
    model, real = random_model(dropout=0), LABELS != 0
    log_probs = logits(model) - np.logaddexp.reduce(logits(model), axis=2, keepdims=True)
    expected = -np.take_along_axis(log_probs, LABELS[..., None], axis=2)[real].mean()
    for reduction, weights in (
        ("sum_over_batch_size", None),
        ("sum", (real / real.sum()).astype("float32")),
    ):
        model.compile(
            "sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True, reduction=reduction)
        )
        assert model.test_on_batch(INPUTS, LABELS, weights) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "embedding",
    [
        lambda: keras.layers.Embedding(20, 16, mask_zero=True),
        lambda: layers.SharedEmbedding(CONFIG),
    ],
)
def test_a_classifier_does_not_depend_on_padding(embedding, tmp_path):
    parts = [
        embedding(),
        layers.Encoder(CONFIG),
        keras.layers.GlobalAveragePooling1D(),
        keras.layers.Dense(3),
    ]
    classifier = randomised(keras.Sequential([keras.Input((None,), dtype="int32"), *parts]))
    alone = [numpy(classifier(row[None, row != 0]))[0] for row in SOURCE]
    for model in (classifier, reloaded(classifier, tmp_path)):
        np.testing.assert_allclose(
            model.predict(np.pad(SOURCE, ((0, 0), (0, 3))), verbose=0), alone, atol=1e-5
        )


@pytest.mark.parametrize("window", [None, 1])
def test_the_stacks_take_each_kind_of_mask(window):
    config = CONFIG.model_copy(update={"window": window})
    encoder, decoder = randomised(layers.Encoder(config)), randomised(layers.Decoder(config))
    embedding = randomised(
        keras.layers.Embedding(20, 16, mask_zero=True, weights=np.zeros((20, 16)))
    )
    plain, visible = tensor(SOURCE != 0), layers.padding_mask(tensor(SOURCE))

    def x(masked=False):
        return embedding(tensor(SOURCE)) if masked else tensor(numpy(embedding(tensor(SOURCE))))

    memory, decoded = numpy(encoder(x(), visible)), numpy(decoder(x(), x(), visible))
    for found in (
        encoder(x(True)),
        encoder(x(), plain),
        encoder(x(), mask=plain),
        encoder(x(), ops.cast(plain, "int32")),
    ):
        np.testing.assert_allclose(numpy(found), memory, atol=1e-6)
    for found in (
        decoder(x(), x(True)),
        decoder(x(), x(), plain),
        decoder(x(), x(), memory_mask=plain),
    ):
        np.testing.assert_allclose(numpy(found), decoded, atol=1e-6)
    unmasked = numpy(encoder(x()))
    np.testing.assert_allclose(unmasked[0], memory[0], atol=1e-6)
    assert np.abs(unmasked[1] - memory[1]).max() > 1e-2


def test_a_mask_with_two_axes_is_always_for_padding():
    """Even a triangle, which sentences of one, two and three tokens make."""
    encoder, triangle = randomised(layers.Encoder(CONFIG)), np.tri(3, dtype=bool)
    x = np.random.default_rng(0).normal(size=(3, 3, 16)).astype("float32")
    encoded = numpy(encoder(tensor(x), tensor(triangle)))
    np.testing.assert_allclose(encoded[1, :2], numpy(encoder(tensor(x[1:2, :2])))[0], atol=1e-5)
    causal = numpy(encoder(tensor(x[:2]), tensor(triangle[None, None])))
    np.testing.assert_allclose(causal[1, 0], numpy(encoder(tensor(x[1:2, :1])))[0, 0], atol=1e-5)
    with pytest.raises(ValueError, match=r"mask\[None, None]"):
        encoder(tensor(x[:2]), tensor(triangle))


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_a_plain_mask_reaches_the_pooling_after_the_encoder(norm):
    ids, encoder = (
        keras.Input((None,), dtype="int32"),
        layers.Encoder(CONFIG.model_copy(update={"norm": norm})),
    )
    encoded = encoder(keras.layers.Embedding(20, 16)(ids), ops.not_equal(ids, 0))
    model = randomised(keras.Model(ids, keras.layers.GlobalAveragePooling1D()(encoded)))
    alone = [numpy(model(row[None, row != 0]))[0] for row in SOURCE]
    np.testing.assert_allclose(model.predict(SOURCE, verbose=0), alone, atol=1e-5)


def test_what_is_frozen_stays_frozen(tmp_path):
    model = random_model(dropout=0)
    model.encoder.trainable = False
    model.encoder.blocks[0].feed_forward.trainable = True
    model.decoder.blocks[1].trainable = False
    model.compile(keras.optimizers.Adam(0.01), kformer.SmoothedCrossEntropy())
    model.train_on_batch(INPUTS, LABELS)
    loaded = reloaded(model, tmp_path)
    assert not loaded.encoder.trainable and trainable_paths(loaded) == trainable_paths(model)
    assert trainable_paths(keras.models.clone_model(model)) == trainable_paths(model)
    before = loaded.decoder.blocks[1].get_weights()
    loaded.train_on_batch(INPUTS, LABELS)
    np.testing.assert_equal(loaded.decoder.blocks[1].get_weights(), before)
    assert int(loaded.optimizer.iterations) == 2


def test_a_wholly_frozen_model_has_frozen_parts(tmp_path):
    (model := random_model()).trainable = False
    for frozen in (reloaded(model, tmp_path), kformer.Transformer(CONFIG, trainable=False)):
        assert not frozen.trainable and not frozen.encoder.blocks[0].trainable_weights
    assert not layers.Encoder(CONFIG, trainable=False).blocks[0].trainable_weights


def test_a_clone_has_the_same_graph_and_its_own_weights(tokenizer):
    clone = keras.models.clone_model(model := random_model(norm="pre"))
    assert np.abs(logits(clone) - logits(model)).max() > 0.1
    clone.set_weights(model.get_weights())
    np.testing.assert_allclose(logits(clone), logits(model), atol=1e-6)
    with pytest.raises(kformer.KformerError, match="for a clone, copy its weights"):
        kformer.Translator(clone, tokenizer)


@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16", "bfloat16"])
def test_a_dtype_reaches_every_layer_and_is_saved(policy, tmp_path):
    exact = random_model(norm="pre", positions="learned", attention="additive")
    model = kformer.Transformer(exact.config, dtype=policy)
    model.set_weights(exact.get_weights())
    for one in (model, reloaded(model, tmp_path)):
        inner = one.decoder.blocks[1].cross_attention
        assert {
            layer.dtype_policy.name
            for layer in (one, one.embedding.learned, inner.key, inner.score)
        } == {policy}
        assert keras.backend.standardize_dtype(one(INPUTS).dtype) == policy.removeprefix("mixed_")
        np.testing.assert_allclose(logits(one), logits(exact), atol=0.15)
    assert keras.config.dtype_policy().name == "float32"


def test_the_nested_summary_reaches_the_projections():
    lines = []
    random_model().summary(
        expand_nested=True, line_length=200, print_fn=lambda text, **_: lines.append(text)
    )
    assert lines[0].count("query (Dense)") == 5 and "block_1 (DecoderBlock)" in lines[0]


@pytest.mark.filterwarnings("ignore:.*does not have a `quantize` method")
@pytest.mark.slow
def test_int8_quantises_every_projection(trained, tmp_path):
    translator, texts = kformer.load(trained), [source for source, _ in TRAINING[:3]]
    model, before, exact = translator.model, translator.search(texts), logits(translator.model)
    model.quantize("int8")
    assert {weight.dtype for weight in model.weights if weight.name == "kernel"} == {"int8"}
    assert 0 < np.abs(logits(model) - exact).max() < 0.3
    assert (
        0
        < max(abs(a.score - b.score) for a, b in zip(translator.search(texts), before, strict=True))
        < 0.3
    )
    np.testing.assert_allclose(logits(reloaded(model, tmp_path)), logits(model), atol=1e-5)
    with pytest.raises(kformer.KformerError, match="cannot hold a quantised model"):
        kformer.save(model, translator.tokenizer, tmp_path / "folder")


def test_lora_trains_only_its_own_weights_and_is_merged_on_saving(tokenizer, tmp_path):
    model = random_model(vocab_size=len(tokenizer), dropout=0)
    for part in model.layers:
        part.trainable = False
    for layer in projections(model):
        layer.trainable = True
        layer.enable_lora(2, lora_alpha=4)
    kernels, before = [numpy(w) for w in model.weights if w.name == "kernel"], logits(model)
    model.compile(keras.optimizers.Adam(0.05), kformer.SmoothedCrossEntropy())
    losses = [model.train_on_batch(INPUTS, LABELS) for _ in range(3)]
    assert {weight.name for weight in model.trainable_weights} == {
        "bias",
        "lora_kernel_a",
        "lora_kernel_b",
    }
    assert losses[-1] < losses[0] and np.abs(logits(model) - before).max() > 0.01
    np.testing.assert_equal([numpy(w) for w in model.weights if w.name == "kernel"], kernels)

    kformer.save(model, tokenizer, tmp_path / "folder")
    loaded = reloaded(model, tmp_path)
    assert (
        trainable_paths(loaded) == trainable_paths(model) and projections(loaded)[0].lora_alpha == 4
    )
    for saved in (loaded, kformer.load(tmp_path / "folder").model):
        np.testing.assert_allclose(logits(saved), logits(model), atol=1e-4)


def test_ones_own_attention_is_in_every_block(tmp_path):
    built_in = random_model(attention="dot")
    own = kformer.Transformer(built_in.config.model_copy(update={"attention": "tests>Unscaled"}))
    shared = [weight for weight in own.weights if weight.name != "gain"]
    for weight, value in zip(shared, built_in.get_weights(), strict=True):
        weight.assign(value)
    assert len(own.weights) - len(shared) == 5
    for model in (own, reloaded(own, tmp_path)):
        np.testing.assert_allclose(logits(model), logits(built_in), atol=1e-4)


@pytest.mark.slow
def test_ones_own_attention_trains_translates_and_needs_its_class(tmp_path):
    settings, texts = TINY | {"model.attention": "tests>Unscaled"}, [TRAINING[0][0]]
    translator = kformer.train(
        TRAINING[:50], valid=TRAINING[:1], out=tmp_path / "run", steps=3, settings=settings
    )
    assert float(translator.model.decoder.blocks[0].cross_attention.gain.numpy()) != 1
    if keras.backend.backend() == "tensorflow":
        assert serve(kformer.export(tmp_path / "run", tmp_path / "out"), texts)[
            "translation"
        ] == translator.translate(texts)
    config = tmp_path / "run/config.json"
    config.write_text(config.read_text().replace("Unscaled", "Missing"))
    with pytest.raises(kformer.KformerError, match="'tests>Missing', but no class"):
        kformer.load(tmp_path / "run")
