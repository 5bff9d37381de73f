import keras
import numpy as np
import pytest

import kformer
from kformer.config import Settings
from kformer.presets import preset_values
from tests.helpers import numpy, python, random_model, tensor

SOURCE = np.array([[5, 6, 7, 8, 3], [9, 10, 3, 0, 0]], "int32")
TARGET = np.array([[2, 11, 12, 13], [2, 14, 15, 16]], "int32")


@pytest.fixture(
    scope="module",
    params=[{"norm": "post"}, {"norm": "pre", "d_k": 3, "d_v": 5}],
    ids=["post", "pre"],
)
def model(request):
    return random_model(**request.param)


def logits(model, source=SOURCE, target=TARGET, **options):
    return numpy(model({"source": tensor(source), "target": tensor(target)}, **options))


def parameters(config):
    with keras.StatelessScope(initialize_variables=False):  # shapes only, and no memory
        return kformer.Transformer(config).count_params()


@pytest.mark.parametrize(
    ("changes", "millions"),
    [
        ({}, 65),
        ({"d_k": 16}, 58),
        ({"d_k": 32}, 60),
        ({"encoder_layers": 2, "decoder_layers": 2}, 36),
        ({"encoder_layers": 4, "decoder_layers": 4}, 50),
        ({"encoder_layers": 8, "decoder_layers": 8}, 80),
        ({"d_model": 256, "d_k": 32, "d_v": 32}, 28),
        ({"d_model": 1024, "d_k": 128, "d_v": 128}, 168),
        ({"d_ff": 1024}, 53),
        ({"d_ff": 4096}, 90),
    ],
)
def test_parameters_match_the_papers_table_3(changes, millions):
    assert round(parameters(kformer.ModelConfig(vocab_size=41000, **changes)) / 1e6) == millions


@pytest.mark.parametrize(("preset", "count"), [("base", 63_082_496), ("big", 214_245_376)])
def test_parameters_of_the_papers_presets(preset, count):
    assert parameters(Settings().replace(preset_values(preset)).model) == count


@pytest.mark.every_backend
def test_padding_changes_nothing(model):
    padded = logits(model, np.pad(SOURCE, ((0, 0), (0, 3))), np.pad(TARGET, ((0, 0), (0, 2))))
    np.testing.assert_allclose(padded[:, :4], logits(model), atol=2e-5)
    np.testing.assert_allclose(
        logits(model, SOURCE[1:, :3], TARGET[1:]), logits(model)[1:], atol=2e-5
    )


@pytest.mark.every_backend
def test_later_tokens_change_nothing(model):
    changed = logits(model, target=np.where(np.arange(4) >= 2, 19, TARGET))
    np.testing.assert_allclose(changed[:, :2], logits(model)[:, :2], atol=1e-6)
    assert np.abs(changed[:, 2] - logits(model)[:, 2]).max() > 1e-2


@pytest.mark.every_backend
@pytest.mark.parametrize("filler", [0, 6])
def test_cached_steps_equal_teacher_forcing(model, filler):
    context = model.encode(tensor(SOURCE))
    cache = model.decoder.empty_cache(2, filler)
    steps = []
    for start in range(4):
        step, cache = model.extend(tensor(TARGET[:, start : start + 1]), context, cache, start)
        steps.append(numpy(step))
    np.testing.assert_allclose(np.hstack(steps), logits(model), atol=2e-5)


@pytest.mark.every_backend
def test_every_dropout_acts_in_training_and_only_then(model):
    from kformer.backend.devices import seed_states

    def draws():
        return np.array([numpy(state)[1] for state in seed_states(model)])

    before, plain = draws(), logits(model)
    np.testing.assert_array_equal(draws(), before)
    assert np.abs(logits(model, training=True) - plain).max() > 1e-2
    assert sorted(draws() - before) == [1] * (2 + 2 * 3) + [
        2
    ]  # each sub-layer once, and the embedding for each side


def test_summary_names_the_parts(model):
    lines = []
    model.summary(print_fn=lambda text, **_: lines.append(text))
    for part in (model.embedding, model.encoder, model.decoder):
        assert part.name in lines[0] and f"{part.count_params():,}" in lines[0]


@pytest.mark.every_backend
@pytest.mark.slow
def test_survives_a_keras_file_in_another_process(tmp_path):
    model = random_model(norm="pre")
    model.compile(
        keras.optimizers.Adam(kformer.WarmupSchedule(16, 7, 0.01)),
        kformer.SmoothedCrossEntropy(0.2),
    )
    model.optimizer.build(model.trainable_variables)
    model.save(tmp_path / "x.keras")
    code = f"""
import keras, kformer, numpy as np
model = keras.saving.load_model("x.keras")
print(model.loss.smoothing, model.optimizer.get_config()["learning_rate"]["config"]["warmup_steps"])
inputs = {{"source": np.array({SOURCE.tolist()}), "target": np.array({TARGET.tolist()})}}
np.save("logits.npy", keras.ops.convert_to_numpy(model(inputs)))
"""
    assert python("-c", code, cwd=tmp_path)[0] == "0.2 7\n"
    np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), logits(model), atol=1e-6)
