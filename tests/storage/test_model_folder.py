import hashlib
import json

import h5py
import keras
import numpy as np
import pytest

import kformer
from tests.helpers import ROOT, random_model, weights_of


@pytest.fixture
def saved(tmp_path, tokenizer):
    kformer.save(random_model(vocab_size=len(tokenizer)), tokenizer, tmp_path / "a model")
    return tmp_path / "a model"


def test_a_folder_is_three_movable_files_and_a_card(saved, tokenizer):
    assert {path.name for path in saved.iterdir()} == {
        "config.json",
        "tokenizer.model",
        "model.weights.h5",
        "README.md",
    }
    config = json.loads((saved / "config.json").read_text())
    assert (config["format_version"], config["model"]["d_model"]) == (4, 16)
    expected = np.concatenate(
        [w.ravel() for w in random_model(vocab_size=len(tokenizer)).get_weights()]
    )
    np.testing.assert_array_equal(weights_of(saved.rename(saved.with_name("moved"))), expected)


def test_the_optimiser_is_left_out(saved, tokenizer, tmp_path):
    model = kformer.load(saved).model
    model.compile(keras.optimizers.Adam(), kformer.SmoothedCrossEntropy())
    model.optimizer.build(model.trainable_variables)
    kformer.save(model, tokenizer, tmp_path / "b")
    assert (tmp_path / "b/model.weights.h5").stat().st_size < 1.05 * (
        saved / "model.weights.h5"
    ).stat().st_size


def test_decoding_settings_are_stored(saved, tokenizer):
    kformer.save(kformer.load(saved).model, tokenizer, saved, extra_length=0, beam_size=1)
    assert len(kformer.load(saved).search(["the"])[0].ids) == len(tokenizer.encode("the")) + 1


def edit(old, new):
    return lambda content: content.replace(old, new)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (
            "tokenizer.model",
            lambda _: kformer.Tokenizer.train([("a", "b")]).proto,
            "not the tokenizer of this model",
        ),
        ("config.json", edit(b'"format_version": 4', b'"format_version": 99'), "upgrade kformer"),
        ("config.json", edit(b'"heads": 2', b'"heads": -2'), "model.heads"),
        ("config.json", edit(b'"d_ff": 32', b'"d_ff": 64'), "not of the model"),
        ("config.json", edit(b'"decoder_layers": 2', b'"decoder_layers": 1'), "not of the model"),
        ("config.json", lambda content: content[:40], "damaged"),
        ("config.json", lambda _: b'{"model_type": "bert"}', "not kformer's"),
        ("config.json", lambda _: b"[" * 100_000, "damaged"),
        (
            "config.json",
            edit(b'"heads": 2', b'"heads": ' + b"[" * 500 + b"]" * 500),
            r"heads = \[{1,9}\.\.\.",
        ),
        ("config.json", edit(b'"heads"', b'"\\u001b[2J"'), r"model\.\\x1b\[2J"),
        ("tokenizer.model", lambda content: content[:1000], "damaged"),
        ("model.weights.h5", lambda content: content[:5000], "damaged"),
    ],
)
def test_damage_is_named(saved, name, damage, message):
    (saved / name).write_bytes(damage((saved / name).read_bytes()))
    with pytest.raises(kformer.KformerError, match=message):
        kformer.load(saved)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.model", "model.weights.h5"])
def test_a_missing_file_is_named(saved, name):
    (saved / name).unlink()
    with pytest.raises(kformer.KformerError, match=name):
        kformer.load(saved)


def test_a_tokenizer_of_another_size_is_refused(tokenizer, tmp_path):
    with pytest.raises(kformer.KformerError, match=r"vocab_size=len\(tokenizer\)"):
        kformer.save(random_model(), tokenizer, tmp_path)


@pytest.mark.parametrize(
    "name", ["vocab_size", "d_model", "d_ff", "d_k", "d_v", "encoder_layers", "decoder_layers"]
)
def test_a_huge_size_is_refused_before_anything_is_built(saved, name, monkeypatch):
    config = json.loads((saved / "config.json").read_text())
    config["model"][name] = 1_000_000
    (saved / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr("kformer.storage.model_folder.Transformer", None)
    with pytest.raises(kformer.KformerError, match=f"whose .*{name}.* does not match the weights"):
        kformer.load(saved)


def test_a_damaged_tokenizer_with_a_matching_checksum_is_named(saved):
    config = json.loads((saved / "config.json").read_text())
    for content in (b"", b"not a tokenizer", (saved / "tokenizer.model").read_bytes()[:1000]):
        (saved / "tokenizer.model").write_bytes(content)
        (saved / "config.json").write_text(
            json.dumps(config | {"tokenizer_sha256": hashlib.sha256(content).hexdigest()})
        )
        with pytest.raises(kformer.KformerError, match=r"tokenizer\.model is damaged"):
            kformer.load(saved)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_weight_is_refused_on_loading_and_on_export(tokenizer, tmp_path, value):
    model = random_model(vocab_size=len(tokenizer))
    model.decoder.blocks[1].feed_forward.outer.bias.assign([value] + [0.0] * 15)
    kformer.save(model, tokenizer, tmp_path / "model")
    for use in (kformer.load, lambda folder: kformer.export(folder, tmp_path / "serving")):
        with pytest.raises(
            kformer.KformerError, match="NaN or infinity in decoder/block_1/feed_forward/outer/bias"
        ):
            use(tmp_path / "model")
    assert not (tmp_path / "serving").exists()


def test_the_weight_paths_are_those_of_format_1(tmp_path):
    def datasets(folder):
        with h5py.File(folder / "model.weights.h5") as file:
            file.visit((names := []).append)
            return {
                name: file[name][()].tolist()
                for name in names
                if isinstance(file[name], h5py.Dataset)
            }

    released = kformer.load(old := ROOT / "tests/formats/interrupted-v1")
    kformer.save(released.model, released.tokenizer, tmp_path)
    assert datasets(tmp_path) == datasets(old)


def test_a_diverged_model_neither_translates_nor_replaces_a_good_one(saved, tokenizer):
    model, before = random_model(vocab_size=len(tokenizer)), weights_of(saved)
    model.embedding.table.assign(model.embedding.table * np.nan)
    with pytest.raises(kformer.KformerError, match="must not replace"):
        kformer.save(model, tokenizer, saved)
    np.testing.assert_array_equal(weights_of(saved), before)
    with pytest.raises(kformer.KformerError, match="output is NaN"):
        kformer.Translator(model, tokenizer, extra_length=2).translate("the baker")


def test_another_programs_config_is_not_overwritten(tokenizer, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(kformer.KformerError, match="not kformer's"):
        kformer.save(random_model(vocab_size=len(tokenizer)), tokenizer, tmp_path)
    assert (tmp_path / "config.json").read_text() == "{}"
