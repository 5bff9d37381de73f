"""What format 3 stored must open whole. These files are never written again.

`run-v3` is a finished run of four steps, from `recipe-v3.toml` and the pairs of `run-v1`.
`keras-v3` holds its model after one more step with Adam. `imported-v3` has a tiny NLLB with random
weights, as imported, and four steps of fine-tuning it, with the parent's weights. Each JSON file
has what the version that wrote the files computed.

All but the import have `protect` on and `keep_lines` off. Earlier formats could not say that.
"""

import json
import shutil
import tomllib
from pathlib import Path

import keras
import numpy as np
import pytest

import kformer
from kformer.storage.migration import FORMAT_VERSION, upgraded_state
from kformer.training.preparation import as_first_read
from kformer.training.run import checkpoints
from tests.formats.test_stored import INPUTS, LABELS, STORED
from tests.helpers import numpy, weights_of

HERE = Path(__file__).parent
PAIRS = STORED["pairs"]


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def last_logits(model):
    return numpy(model(INPUTS))[0, -1, :8]


def assert_keeps_the_description(old_folder, new_folder):
    """Assert that the new folder is of the present format, and says all that the old one said."""
    old = read_json(old_folder / "config.json")
    new = read_json(new_folder / "config.json")
    assert old["format_version"] == 3
    assert new["format_version"] == FORMAT_VERSION
    assert new["languages"] == old["languages"]
    assert new["decoding"].items() >= old["decoding"].items()
    assert new["decoding"]["protect"] is True
    assert new["decoding"]["keep_lines"] is False


def test_a_model_gives_the_same_logits():
    model = kformer.load(HERE / "run-v3").model
    np.testing.assert_allclose(
        last_logits(model), read_json(HERE / "run-v3.json")["logits"], atol=1e-5
    )


@pytest.mark.parametrize("name", ["run-v3", "imported-v3/fine-tuned"])
def test_a_model_that_is_saved_again_keeps_its_settings(tmp_path, name):
    translator = kformer.load(HERE / name)
    kformer.save(translator.model, translator.tokenizer, tmp_path)
    assert_keeps_the_description(HERE / name, tmp_path)


def test_an_imported_model_gives_the_same_translation():
    expected = read_json(HERE / "imported-v3.json")["nllb"]
    (found,) = kformer.load(HERE / "imported-v3/nllb").search([PAIRS[0][0]], extra_length=2)
    assert list(found.ids) == expected["ids"]
    assert found.translation == expected["translation"]
    assert found.score == pytest.approx(expected["score"], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "valid", "record"),
    [
        ("run-v3", None, "run-v3.json"),
        pytest.param(
            "imported-v3/fine-tuned", PAIRS[:2], "imported-v3.json", marks=pytest.mark.slow
        ),
    ],
    ids=["from scratch", "fine-tuned"],
)
def test_a_run_resumes_to_the_same_weights_and_keeps_its_settings(tmp_path, name, valid, record):
    run = shutil.copytree(HERE / name, tmp_path / "run")
    kformer.train(PAIRS, valid=valid, out=run, resume=True, steps=6)

    checkpoint = checkpoints.path_of(run, 6)
    weights = weights_of(checkpoint)
    expected = read_json(HERE / record)["weights_at_step_6"]
    np.testing.assert_allclose(weights[:: len(weights) // 20], expected, atol=1e-4)
    assert_keeps_the_description(HERE / name / "checkpoints/step-4", checkpoint)


@pytest.mark.every_backend
def test_a_keras_file_gives_the_same_logits_and_trains_on():
    model = keras.saving.load_model(HERE / "keras-v3/model.keras")
    expected = read_json(HERE / "keras-v3.json")
    np.testing.assert_allclose(last_logits(model), expected["logits"], atol=1e-5)
    model.train_on_batch(INPUTS, LABELS)
    np.testing.assert_allclose(last_logits(model), expected["logits_after_another_step"], atol=1e-4)
    assert int(model.optimizer.iterations) == 2


def test_a_keras_file_keeps_the_settings_of_the_folder_that_it_came_from(tmp_path):
    model = keras.saving.load_model(HERE / "keras-v3/model.keras")
    kformer.save(model, kformer.load(HERE / "run-v3").tokenizer, tmp_path)
    assert_keeps_the_description(HERE / "run-v3", tmp_path)


@pytest.mark.slow
def test_a_recipe_still_sets_all_that_it_names(tmp_path):
    recipe = HERE / "recipe-v3.toml"
    kformer.train(PAIRS, out=tmp_path, config=recipe)

    written = tomllib.loads(recipe.read_text())
    settings = read_json(checkpoints.path_of(tmp_path, 4) / "state.json")["settings"]
    for section in ("model", "training", "decoding"):
        assert settings[section].items() >= written[section].items()


def test_a_run_goes_on_with_its_pairs_as_format_3_read_them(tmp_path):
    written = [
        ("&Open", "Ö&ffnen"),
        ("Set max_depth", "Setze max_tiefe"),
        ("R&D", "F&E"),
        ("_Save", "保存(_S)"),
    ]
    then = [
        ("Open", "Öffnen"),
        ("Set maxdepth", "Setze maxtiefe"),
        ("R&D", "F&E"),
        ("Save", "保存"),
    ]
    (tmp_path / "test.tsv").write_text(
        "".join(f"{source}\t{target}\n" for source, target in written)
    )
    fields = read_json(HERE / "run-v3/checkpoints/step-4/state.json")
    state = checkpoints.RunState(**upgraded_state(fields, version=3))
    assert list(as_first_read(kformer.read_corpus(tmp_path), state)) == then
