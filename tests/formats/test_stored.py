"""What was stored in each format must open whole. These files are never written again.

`run-v1` is four steps of a tiny run. `interrupted-v1` is three steps of eight, with accumulation,
clipping, R-Drop and averaging. `keras-v1` and `keras-v2` hold what `model.save` wrote. `run-v2` is
`run-v1` with a user's own attention. `imported-v2` has two tiny checkpoints with random weights, as
imported, and four steps of fine-tuning the second. `invisible-v1` is two steps on a corpus with
invisible characters, which cleaning then kept. Each JSON file has what the version that wrote the
files computed. Format 3 is in `test_stored_v3.py`.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest

import kformer
from kformer.storage.migration import FORMAT_VERSION
from kformer.training.run import checkpoints
from tests.helpers import COLAB_PYTHON, numpy, python, serve, tensor, weights_of

HERE = Path(__file__).parent
STORED = json.loads(
    (HERE / "run-v1.json").read_text()
)  # its pairs, and what the version that wrote it computed
FROM_KERAS = json.loads((HERE / "keras-v1.json").read_text())
IMPORTED = json.loads((HERE / "imported-v2.json").read_text())
SOURCE, LABELS = (
    np.array([[5, 6, 7, 3], [9, 3, 0, 0]], "int32"),
    np.array([[8, 9, 3], [4, 3, 0]], "int32"),
)
INPUTS = {"source": SOURCE, "target": np.array([[2, 8, 9], [2, 4, 0]], "int32")}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_every_earlier_format_has_a_stored_run_and_a_keras_file(version):
    for name in ("config.json", "manifest.json"):
        stored = json.loads((HERE / f"run-v{version}/checkpoints/step-4/{name}").read_text())
        assert stored["format_version"] == version
    assert (HERE / f"keras-v{version}/model.keras").is_file()


def test_a_version_1_model_gives_the_same_logits():
    translator = kformer.load(HERE / "run-v1/checkpoints/step-4")
    ids = np.array([translator.tokenizer.encode(STORED["pairs"][0][0])])
    np.testing.assert_allclose(
        translator.model({"source": ids, "target": ids})[0, -1, :8], STORED["logits"], atol=1e-5
    )


def test_a_version_1_model_does_not_protect_spans_unless_asked():
    translator = kformer.load(HERE / "run-v1/checkpoints/step-4")
    assert translator.search(["***"])[0].ids and translator.translate("***") != "***"
    assert translator.translate("***", protect=True) == "***"


@pytest.mark.parametrize("name", ["run-v1", "run-v2"])
def test_a_checkpoint_resumes_to_the_same_weights(tmp_path, name):
    run, expected = (
        shutil.copytree(HERE / name, tmp_path / "run"),
        json.loads((HERE / f"{name}.json").read_text()),
    )
    kformer.train(STORED["pairs"], out=run, resume=True, steps=6)
    assert not json.loads((run / "config.json").read_text())["decoding"].get("protect")
    weights = weights_of(checkpoints.path_of(run, 6))
    np.testing.assert_allclose(
        weights[:: len(weights) // 20], expected["weights_at_step_6"], atol=1e-4
    )


@pytest.mark.slow
def test_a_version_1_run_keeps_the_invisible_characters_that_it_began_with_and_a_new_run_does_not(
    tmp_path,
):
    run, corpus = shutil.copytree(HERE / "invisible-v1", tmp_path / "run"), tmp_path / "pairs.tsv"
    expected = json.loads((HERE / "invisible-v1.json").read_text())
    corpus.write_text(
        "\n".join(expected["lines"]), encoding="utf-8"
    )  # they also hide its header and an empty row
    for steps in 4, 6:
        kformer.train(corpus, out=run, resume=True, steps=steps)
    weights = weights_of(checkpoints.path_of(run, 6))
    np.testing.assert_allclose(
        weights[:: len(weights) // 20], expected["weights_at_step_6"], atol=1e-4
    )

    kformer.train(corpus, out=tmp_path / "new", from_model=run, steps=1)
    kformer.train(corpus, out=tmp_path / "new", resume=True, steps=2)
    old, new = (
        checkpoints.find_newest(folder, set_aside=False).state for folder in (run, tmp_path / "new")
    )
    assert new.step == 2 and new.fingerprints["training"] != old.fingerprints["training"]


@pytest.mark.slow
def test_an_interrupted_version_1_run_ends_as_that_version_ended_it(tmp_path):
    """In a process without lanes, whose number decides the dropout masks."""
    run = shutil.copytree(HERE / "interrupted-v1", tmp_path / "run")
    code = f"import kformer; kformer.train({STORED['pairs']}, out='run', resume=True)"
    _, err = python("-c", code, cwd=tmp_path, env={"KFORMER_LANES": "0"})
    assert "resumed from step 3" in err and "the mean of the last 3 checkpoints" in err
    weights, expected = (
        weights_of(checkpoints.path_of(run, 8)),
        json.loads((HERE / "interrupted-v1.json").read_text()),
    )
    np.testing.assert_allclose(
        weights[:: len(weights) // 20], expected["weights_at_step_8"], atol=1e-4
    )


@pytest.mark.every_backend
def test_a_version_1_keras_file_gives_the_same_logits_and_trains_on():
    model = keras.saving.load_model(HERE / "keras-v1/model.keras")
    assert isinstance(model, kformer.Transformer)
    np.testing.assert_allclose(numpy(model(INPUTS))[0, -1, :8], FROM_KERAS["logits"], atol=1e-5)
    model.train_on_batch(INPUTS, LABELS)
    np.testing.assert_allclose(
        numpy(model(INPUTS))[0, -1, :8], FROM_KERAS["logits_after_another_step"], atol=1e-4
    )


@pytest.mark.every_backend
def test_a_version_1_keras_file_of_ones_own_model_gives_the_same_output():
    model = keras.saving.load_model(HERE / "keras-v1/encoder.keras")
    encoded = model([tensor(SOURCE), tensor((SOURCE != 0)[:, None, None])])
    np.testing.assert_allclose(numpy(encoded)[1, 0], FROM_KERAS["encoded"], atol=1e-5)


def test_importing_kformer_registers_every_class_that_a_keras_file_may_name():
    sources = "".join(path.read_text() for path in Path(kformer.__file__).parent.rglob("*.py"))
    classes = re.findall(
        r'^@keras.saving.register_keras_serializable\("kformer"\)\nclass (\w+)',
        sources,
        re.MULTILINE,
    )
    registered = python("-c", "import keras, kformer; print(*keras.saving.get_custom_objects())")[
        0
    ].split()
    assert len(classes) > 10 and {f"kformer>{name}" for name in classes} <= set(registered)


def test_a_version_1_keras_file_that_a_callback_saved_opens_in_a_new_process():
    code = f"""
import keras, kformer, numpy as np
model = keras.saving.load_model({str(HERE / "keras-v1/from-train.keras")!r})
inputs = {{"source": np.array({SOURCE.tolist()}), "target": np.array({INPUTS["target"].tolist()})}}
print(model(inputs).numpy()[0, -1, :8].tolist())
"""
    np.testing.assert_allclose(
        json.loads(python("-c", code)[0]), FROM_KERAS["from_train_logits"], atol=1e-5
    )


@pytest.mark.release
def test_colabs_versions_open_it_too_and_write_what_the_newest_open(tmp_path):
    if not COLAB_PYTHON.exists():
        pytest.skip("`make test-release` installs Colab's versions")
    run = shutil.copytree(HERE / "run-v1", tmp_path / "run")
    train = f"k.train({STORED['pairs']}, out='run', resume=True, steps=6)"
    code = f"import kformer as k; {train}; k.export('run', 'out')"
    subprocess.run([COLAB_PYTHON, "-c", code], cwd=tmp_path, check=True)
    weights = weights_of(checkpoints.path_of(run, 6))
    np.testing.assert_allclose(
        weights[:: len(weights) // 20], STORED["weights_at_step_6"], atol=1e-4
    )
    assert serve(tmp_path / "out/1", ["the"])["translation"] == kformer.load(run).translate(["the"])


@pytest.mark.parametrize("name", ["tc-big", "flan-t5"])
def test_an_imported_model_gives_the_same_translation(name):
    (found,) = kformer.load(HERE / "imported-v2" / name).search(
        [IMPORTED["pairs"][0][0]], extra_length=2
    )
    assert (list(found.ids), found.translation) == (
        IMPORTED[name]["ids"],
        IMPORTED[name]["translation"],
    )
    assert found.score == pytest.approx(IMPORTED[name]["score"], abs=1e-3)


@pytest.mark.slow
def test_a_fine_tune_with_added_tokens_resumes_to_the_same_weights(tmp_path):
    run, pairs = (
        shutil.copytree(HERE / "imported-v2/fine-tuned", tmp_path / "run"),
        IMPORTED["pairs"],
    )
    kformer.train(pairs, valid=pairs[:2], out=run, resume=True, steps=6)
    weights = weights_of(checkpoints.path_of(run, 6))
    np.testing.assert_allclose(
        weights[:: len(weights) // 20], IMPORTED["weights_at_step_6"], atol=1e-4
    )


@pytest.mark.every_backend
def test_a_version_2_keras_file_gives_the_same_logits_and_trains_on():
    from kformer import Transformer  # as the manual says

    model = keras.saving.load_model(HERE / "keras-v2/model.keras")
    expected = json.loads((HERE / "keras-v2.json").read_text())
    assert isinstance(model, Transformer)
    np.testing.assert_allclose(numpy(model(INPUTS))[0, -1, :8], expected["logits"], atol=1e-5)
    model.train_on_batch(INPUTS, LABELS)
    on_jax = [
        -0.09042969,
        -0.21018864,
        0.25011095,
    ]  # version 2's own step there, which differs from TensorFlow's
    after = (
        expected["logits_after_another_step"] if keras.backend.backend() == "tensorflow" else on_jax
    )
    np.testing.assert_allclose(numpy(model(INPUTS))[0, -1, : len(after)], after, atol=1e-4)
    assert int(model.optimizer.iterations) == 2


@pytest.mark.parametrize(
    ("folder", "source", "languages", "is_protected"),
    [
        ("run-v1/checkpoints/step-4", None, None, False),
        ("imported-v2/flan-t5", None, ["en", "fr"], False),
        ("imported-v2/tc-big", "Helsinki-NLP/opus-mt-tc-big-en-pt", ["en", "pt"], True),
    ],
)
def test_the_migration_finds_the_languages_and_keeps_the_settings(
    tmp_path, folder, source, languages, is_protected
):
    old = json.loads((shutil.copytree(HERE / folder, tmp_path / "old") / "config.json").read_text())
    if source:
        old["origin"]["source"], old["decoding"]["protect"] = source, True
        (tmp_path / "old/config.json").write_text(json.dumps(old))
    translator = kformer.load(tmp_path / "old")
    kformer.save(translator.model, translator.tokenizer, tmp_path / "new")
    new = json.loads((tmp_path / "new/config.json").read_text())
    assert new["format_version"] == FORMAT_VERSION
    assert new["languages"] == languages
    had = {"protect": False, "recase": False, "lookahead": 0, "beam_margin": None} | old["decoding"]
    assert new["decoding"].items() >= (had | {"keep_lines": is_protected}).items()
