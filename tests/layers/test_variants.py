"""Whole models of each variant against one written in NumPy, a position at a time."""

import math

import keras
import numpy as np
import pytest

import kformer
from tests.helpers import (
    LATER,
    MARIAN,
    T5,
    TINY,
    TRAINING,
    numpy,
    random_model,
    randomised,
    serve,
    tensor,
)
from tests.layers.test_formulas import affine, positions

VARIANTS = [
    {},
    {"norm": "pre"},
    {"norm": "branch"},
    {"positions": "learned", "max_length": 16},
    {"attention": "dot"},
    {"attention": "additive", "d_k": 3},
    {"window": 1},
    {"window": 3},
    {"window": 40},
    {"positions": "rotary", "heads": 4, "kv_heads": 2},
    {"positions": "rotary", "d_k": 5, "window": 2, "attention_dropout": 0.5},
    {"positions": "none", "activation": "swiglu", "share_layers": True, "encoder_layers": 2},
    {"tie": "target", "kv_heads": 1, "attention": "additive"},
    {"tie": "none"},
    {"norm_epsilon": 0.3, "activation": "gelu", "positions": "relative"},
    MARIAN,
    T5,
]
TOGETHER = [
    {
        "norm": "branch",
        "positions": "learned",
        "max_length": 60,
        "attention": "additive",
        "window": 3,
        "tie": "none",
    },
    LATER | {"attention": "dot", "tie": "target"},
    MARIAN,
    T5,
]
SOURCE = np.array([[5, 6, 7, 8, 9, 4, 5, 3], [9, 10, 3, 0, 0, 0, 0, 0]], "int32")
TARGET = np.array([[2, 11, 12, 13, 4, 5, 6], [2, 14, 15, 16, 17, 18, 19]], "int32")


ACTIVATIONS = {
    "relu": lambda x: np.maximum(0, x),
    "swish": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    "swiglu": lambda x: ACTIVATIONS["swish"](np.hsplit(x, 2)[0]) * np.hsplit(x, 2)[1],
    "gated_gelu": lambda x: tanh_gelu(np.hsplit(x, 2)[0]) * np.hsplit(x, 2)[1],
}


def tanh_gelu(x):
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


def normed(layer, x, config):
    x, beta = (
        (x, 0) if config.norm_kind == "rms" else (x - x.mean(-1, keepdims=True), numpy(layer.beta))
    )
    return (
        x / np.sqrt((x**2).mean(-1, keepdims=True) + config.norm_epsilon) * numpy(layer.gamma)
        + beta
    )


def bucket(config, distance, causal):
    count, size = config.relative_buckets // (1 if causal else 2), abs(distance)
    if size >= (exact := count // 2):
        size = min(
            count - 1, exact + int(math.log(size / exact, config.relative_distance / exact) * exact)
        )
    return size + count * (distance > 0)


def turned(x):
    """Su et al.'s equation 12, with columns `i` and `i + half` as one complex number."""
    half = x.shape[1] // 2
    angles = np.outer(np.arange(len(x)), 10000.0 ** (-np.arange(half) / half))
    points = (x[:, :half] + 1j * x[:, half : 2 * half]) * np.exp(1j * angles)
    return np.hstack([points.real, points.imag, x[:, 2 * half :]])


def attended(layer, x, memory, sees, bias=lambda distance, head: 0):
    config, heads = layer.config, []
    groups = config.kv_heads or config.heads
    keys = np.hsplit(affine(layer.key, memory), groups)
    values = np.hsplit(affine(layer.value, memory), groups)
    for head, q in enumerate(np.hsplit(affine(layer.query, x), config.heads)):
        k, v = keys[head * groups // config.heads], values[head * groups // config.heads]
        if config.positions == "rotary" and x is memory:
            q, k = turned(q), turned(k)
        rows = []
        for i, query in enumerate(q):
            near = [j for j in range(len(k)) if sees(i, j)]
            if config.attention == "additive":
                scores = np.tanh(query + k[near]) @ numpy(layer.score.v)[head]
            else:
                scores = k[near] @ query / (1 if config.attention == "dot" else np.sqrt(len(query)))
            scores = scores + [bias(j - i, head) for j in near]
            rows.append(np.exp(scores - np.logaddexp.reduce(scores)) @ v[near])
        heads.append(rows)
    return affine(layer.merge, np.hstack(heads))


def around(residual, x, f):
    norm, config = residual.norm, residual.config
    if config.norm == "pre":
        return x + f(normed(norm, x, config))
    return (
        normed(norm, x + f(x), config) if config.norm == "post" else x + normed(norm, f(x), config)
    )


def block_of(block, x, memory, relative):
    window, feed = block.config.window or 999, block.feed_forward
    ahead, activation = window if memory is None else 0, ACTIVATIONS[block.config.activation]

    def bias(distance, head):
        return (
            numpy(relative.table)[bucket(block.config, distance, memory is not None), head]
            if relative
            else 0
        )

    x = around(
        block.around_self,
        x,
        lambda h: attended(
            block.self_attention, h, h, lambda i, j: -window <= j - i <= ahead, bias
        ),
    )
    if memory is not None:
        x = around(
            block.around_cross,
            x,
            lambda h: attended(block.cross_attention, h, memory, lambda *_: True),
        )
    return around(
        block.around_feed, x, lambda h: affine(feed.outer, activation(affine(feed.inner, h)))
    )


def reference(model, source, target):
    config, tables = (
        model.config,
        {w.name: numpy(w).astype("float64") for w in model.embedding.weights},
    )
    assert (
        len(tables)
        == {"all": 1, "none": 3}.get(config.tie, 2)
        + (config.positions == "learned")
        + config.output_bias
    )
    sinusoids = positions(16, 16)
    others = {
        "sines_first": np.hstack([sinusoids[:, ::2], sinusoids[:, 1::2]]),
        **dict.fromkeys(["relative", "rotary", "none"], 0 * sinusoids),
    }
    added = tables.get("positions", others.get(config.positions, sinusoids))
    memory = None
    for stack, ids, name in (
        (model.encoder, source, "source_table"),
        (model.decoder, target, "table"),
    ):
        x = (
            tables.get(name, tables["table"])[ids] * (4 if config.scale_embeddings else 1)
            + added[: len(ids)]
        )
        for block in stack.blocks:
            x = block_of(block, x, memory, stack.relative)
        memory = normed(stack.last_norm, x, config) if config.norm == "pre" else x
    return memory @ tables.get("output_table", tables["table"]).T / (
        4 if config.scale_output else 1
    ) + tables.get("bias", 0)


@pytest.mark.every_backend
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_teacher_forcing_and_cached_steps_equal_numpy(variant):
    model = random_model(**variant)
    expected = np.array(
        [reference(model, s[s > 0], t) for s, t in zip(SOURCE, TARGET, strict=True)]
    )
    np.testing.assert_allclose(
        numpy(model({"source": SOURCE, "target": TARGET})), expected, atol=5e-4
    )
    context, cache = (
        model.encode(tensor(SOURCE)),
        model.decoder.empty_cache(2, 2),
    )  # with filler, as under XLA
    for start, stop in [(0, 1), (1, 5), (5, 6), (6, 7)]:
        step, cache = model.extend(tensor(TARGET[:, start:stop]), context, cache, start)
        np.testing.assert_allclose(numpy(step), expected[:, start:stop], atol=5e-4)


@pytest.mark.every_backend
def test_groups_cache_fewer_heads_and_shared_layers_have_fewer_weights():
    deep = random_model(heads=4, kv_heads=2, share_layers=True, encoder_layers=3, decoder_layers=3)
    shallow = random_model(heads=4, kv_heads=2, decoder_layers=1)
    assert deep.count_params() == shallow.count_params()
    shapes = [tuple(x.shape) for x in keras.tree.flatten(deep.decoder.empty_cache(5, 7))]
    assert shapes == [(5, 2, 7, 4)] * 6


@pytest.mark.every_backend
def test_attention_dropout_zeroes_or_scales_each_weight_in_training():
    """The values are the identity, so the output shows the weights."""
    config = kformer.ModelConfig(d_model=32, heads=1, attention_dropout=0.25, bias=False)
    layer = kformer.layers.EncoderBlock(config).self_attention
    for dense in (layer.value, layer.merge):
        dense.set_weights([np.eye(32)])
    x = tensor(np.eye(32, dtype="float32")[None])
    arguments = (x, layer.project(x), tensor(np.ones(32, bool)))
    weights = numpy(layer(*arguments))
    dropped = numpy(layer(*arguments, training=True))
    np.testing.assert_allclose(weights.sum(axis=-1), 1, atol=1e-5)
    np.testing.assert_allclose(dropped[dropped > 0], weights[dropped > 0] / 0.75, rtol=1e-5)
    assert np.mean(dropped == 0) == pytest.approx(0.25, abs=0.05)

    model = random_model(dropout=0, attention_dropout=0.5)
    inputs = {"source": SOURCE, "target": TARGET}
    assert np.abs(numpy(model(inputs, training=True)) - numpy(model(inputs))).max() > 0.01


@pytest.mark.slow
@pytest.mark.parametrize("xla", [pytest.param("0", marks=pytest.mark.every_backend), "1"])
def test_the_search_with_rotary_groups_scores_as_the_whole_pass(xla, tokenizer, monkeypatch):
    monkeypatch.setenv("KFORMER_XLA", xla)
    model = random_model(vocab_size=len(tokenizer), positions="rotary", heads=4, kv_heads=2)
    translator = kformer.Translator(model, tokenizer, extra_length=9, protect=False)
    texts = [source for source, _ in TRAINING[:2]]
    results = translator.search(texts)
    scores = translator.score(texts, [result.ids for result in results])
    assert scores == pytest.approx([result.score for result in results], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "variant",
    [
        pytest.param(TOGETHER[0], marks=pytest.mark.every_backend),
        *(pytest.param(variant, marks=pytest.mark.release) for variant in TOGETHER[1:]),
    ],
)
def test_variants_train_translate_and_export(variant, tmp_path):
    settings = TINY | {f"model.{name}": value for name, value in variant.items()}
    first = []
    note = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: first.extend(note.model.get_weights())
    )
    trained = kformer.train(
        TRAINING[:1] * 9, out=tmp_path / "run", steps=30, settings=settings, callbacks=[note]
    )
    for before, after in zip(first, trained.model.weights, strict=True):
        assert "key/bias" in after.path or np.abs(before - numpy(after)).max() > 1e-3, after.path
    texts = [TRAINING[0][0], TRAINING[0][0][:20]]
    results = trained.search(texts)
    assert trained.score(texts, [r.ids for r in results]) == pytest.approx(
        [r.score for r in results], abs=1e-3
    )
    if (
        keras.backend.backend() == "tensorflow"
    ):  # the other backends hand an export to a process on TensorFlow
        served = serve(kformer.export(tmp_path / "run", tmp_path / "out"), texts)
        assert served["translation"] == [r.translation for r in results]


@pytest.mark.every_backend
def test_learned_positions_have_a_clear_limit(tokenizer, tmp_path, capsys):
    model = random_model(vocab_size=len(tokenizer), positions="learned", max_length=12)
    with pytest.raises(kformer.KformerError, match=r"model\.max_length"):
        model.embedding(tensor(np.ones((1, 13), "int32")))
    translator = kformer.Translator(model, tokenizer, beam_size=2)
    (result,) = translator.search(["the baker " * 9])
    assert (
        result.ids.count(3) > 1
        and len(result.ids) <= 12 * result.ids.count(3)
        and np.isfinite(result.score)
    )
    assert (
        np.isfinite(translator.score(["the baker " * 9], ["x" * 40])).all()
        and "cut short" in capsys.readouterr().err
    )
    with pytest.raises(kformer.KformerError, match=r"model\.max_length to \d+"):
        settings = TINY | {"model.positions": "learned", "model.max_length": 12}
        kformer.train(TRAINING[:300], out=tmp_path, steps=1, settings=settings)


def test_local_attention_makes_nothing_that_grows_with_the_square():
    import tensorflow as tf

    model, largest = random_model(window=4), []
    for length in (256, 2048):
        ids = tf.TensorSpec((1, length), tf.int32)
        run = tf.function(
            lambda x, m=model: m.decoder.blocks[0].self_attention.attend_causally(
                m.encoder(m.embedding(x), x[:, None, None] > 0), cache=None, start=0
            )
        )
        operations = run.get_concrete_function(ids).graph.get_operations()
        largest.append(max(t.shape.num_elements() or 0 for op in operations for t in op.outputs))
    assert largest[1] == 8 * largest[0]


@pytest.mark.parametrize(
    ("block", "ahead"), [(kformer.layers.EncoderBlock, 2), (kformer.layers.DecoderBlock, 0)]
)
def test_local_weights_are_the_full_ones_within_the_window(block, ahead):
    full, local = (
        randomised(
            block(kformer.ModelConfig(d_model=8, d_ff=8, heads=2, window=window)).self_attention
        )
        for window in (None, 2)
    )
    x, visible = (
        tensor(np.random.default_rng(0).normal(size=(1, 7, 8)).astype("float32")),
        np.ones(7, bool),
    )
    expected = np.triu(np.tril(numpy(full.weights_of(x, full.project(x), visible)), ahead), -2)
    found = numpy(local.weights_of(x, local.project(x), visible))
    np.testing.assert_allclose(found, expected / expected.sum(axis=-1, keepdims=True), atol=1e-6)


def test_with_no_start_a_causal_mask_shows_all_the_past():
    np.testing.assert_array_equal(numpy(kformer.layers.causal_mask(2, 5)), np.tri(5)[3:])
