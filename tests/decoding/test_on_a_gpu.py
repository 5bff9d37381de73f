"""What a GPU runs, tried on the CPU: TensorFlow's XLA, and larger groups."""

import copy

import keras
import numpy as np
import pytest

import kformer
from kformer.backend import devices
from kformer.backend.compiling import needs_fixed_shapes
from kformer.config import START
from kformer.decoding.decode import DecodingTask
from kformer.engine.fixed_shapes import plan_fixed_groups
from tests.helpers import T5, random_model

pytestmark = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="jax always uses XLA"
)


@pytest.fixture
def a_t4(tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 15360\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(devices, "find_devices", lambda: devices.Devices(("GPU:0",)))
    devices.accelerator_memory.cache_clear()
    yield
    devices.accelerator_memory.cache_clear()


@pytest.mark.slow
def test_xla_gives_what_the_growing_cache_gives(tokenizer, monkeypatch):
    model = random_model(vocab_size=len(tokenizer), decoder_layers=1, **T5)
    texts = ["the baker", "my sister", "a <b>red</b> %s", "sells 4817"]

    def results(xla):
        monkeypatch.setenv("KFORMER_XLA", xla)
        translator = kformer.Translator(model, tokenizer, extra_length=4)
        found = translator.search(texts) + translator.sample(texts[:2], seed=0)
        return [x.translation for x in found], [x.score for x in found] + translator.score(
            texts[:1], ["der"]
        )

    (expected, expected_scores), (translations, scores) = results("0"), results("1")
    assert translations == expected
    np.testing.assert_allclose(scores, expected_scores, atol=1e-3)


def test_a_gpu_gets_xla_and_a_few_large_shapes(tokenizer, a_t4, monkeypatch):
    shapes = []

    def recording(function, *_):
        return lambda source: shapes.append(source.shape) or np.zeros(len(source))

    monkeypatch.setattr("kformer.engine.on_keras.compile_inference", recording)
    tasks = kformer.Translator(random_model(vocab_size=len(tokenizer)), tokenizer).engine
    tasks.run(
        "translate",
        [[5] * (1 + i % 30) for i in range(2000)],
        config=kformer.config.DecodingConfig(),
    )
    assert needs_fixed_shapes()
    assert shapes == [(512, 32)] * 4  # a second shape would take longer to compile than it saves
    tasks.run("translate", [[5], [6]], config=kformer.config.DecodingConfig())
    assert shapes[4:] == [(1, 16)] * 2
    monkeypatch.setenv("KFORMER_XLA", "false")
    assert not needs_fixed_shapes()


def test_a_group_of_a_large_model_fits_the_gpu(tokenizer, a_t4):
    translator = kformer.Translator(model := random_model(vocab_size=len(tokenizer)), tokenizer)
    model.config = kformer.ModelConfig(
        vocab_size=256_000, d_model=1024, heads=16, decoder_layers=12
    )  # as NLLB
    for width in (16, 64, 1024):
        rows = translator.engine._room(kformer.config.DecodingConfig(), width)
        a_position = rows * 4 * 12 * 2 * 1024 * 4  # beam, blocks, keys and values, d_model, bytes
        context_and_two_caches = a_position * (width + 2 * (width + 50))
        assert 1e9 < context_and_two_caches < 4.1e9


def test_a_few_more_sentences_do_not_get_a_shape_of_their_own():
    def shapes(lengths):
        return sorted({(rows, width) for _, rows, width in plan_fixed_groups(lengths)})

    assert shapes([60] * 3 + [30] * 5 + [10] * 9) == [(8, 64)]
    assert shapes([60] * 3 + [10] * 900) == [(8, 64), (32, 16)]
    assert shapes([500] + [10] * 3) == [(1, 512), (32, 16)]


@pytest.mark.parametrize("start", [(START,), (START, 9)], ids=["empty", "after a language token"])
def test_xla_does_not_compute_the_first_cache_as_it_compiles(tokenizer, start):
    """It would keep the result as a constant, which takes a large search minutes to compile."""
    import tensorflow as tf

    tokenizer = copy.copy(tokenizer)
    tokenizer.start = start
    model = random_model(vocab_size=len(tokenizer), decoder_layers=1)
    task = DecodingTask(model, tokenizer, kformer.config.DecodingConfig())
    search = tf.function(lambda ids: task.translate(ids), jit_compile=True, autograph=False)
    before_the_loop = search.get_concrete_function(
        tf.TensorSpec((8, 16), tf.int32)
    ).graph.get_operations()
    caches = [
        op.type for op in before_the_loop if op.outputs and op.outputs[0].shape[:2] == (32, 2)
    ]  # rows, heads
    assert caches and "GatherV2" not in caches


def test_an_export_is_written_and_checked_on_the_cpu_without_xla(
    trained, tmp_path, a_t4, monkeypatch
):
    """A GPU's TF32 products would differ from the export's by more than the check allows."""
    from tensorflow.python.eager import context

    def write(*_):
        raise kformer.KformerError(f"{context.context().device_name} {needs_fixed_shapes()}")

    monkeypatch.setattr("kformer.exporting.savedmodel.write_savedmodel", write)
    with pytest.raises(kformer.KformerError, match="CPU:0 False"):
        kformer.export(trained, tmp_path)
    assert needs_fixed_shapes()
