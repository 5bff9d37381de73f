import json

import keras
import numpy as np
import pytest

import kformer
from tests.helpers import random_model, weights_of


@pytest.fixture
def saved(tmp_path, tokenizer):
    kformer.save(random_model(vocab_size=len(tokenizer)), tokenizer, tmp_path / "a model")
    return tmp_path / "a model"


def test_a_folder_is_three_movable_files(saved, tokenizer):
    assert {path.name for path in saved.iterdir()} == {"config.json", "tokenizer.model", "model.weights.h5"}
    config = json.loads((saved / "config.json").read_text())
    assert (config["format_version"], config["model"]["d_model"]) == (1, 16)
    expected = np.concatenate([w.ravel() for w in random_model(vocab_size=len(tokenizer)).get_weights()])
    np.testing.assert_array_equal(weights_of(saved.rename(saved.with_name("moved"))), expected)


def test_the_optimiser_is_left_out(saved, tokenizer, tmp_path):
    model = kformer.load(saved).model
    model.compile(keras.optimizers.Adam(), kformer.SmoothedCrossEntropy())
    model.optimizer.build(model.trainable_variables)
    kformer.save(model, tokenizer, tmp_path / "b")
    assert (tmp_path / "b/model.weights.h5").stat().st_size < 1.05 * (saved / "model.weights.h5").stat().st_size


def test_decoding_settings_are_stored(saved, tokenizer):
    kformer.save(kformer.load(saved).model, tokenizer, saved, extra_length=0, beam_size=1)
    assert len(kformer.load(saved).search(["the"])[0].ids) == len(tokenizer.encode("the")) + 1


def edit(old, new):
    return lambda content: content.replace(old, new)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("tokenizer.model", lambda _: kformer.Tokenizer.train([("a", "b")]).proto, "not the tokenizer of this model"),
        ("config.json", edit(b'"format_version": 1', b'"format_version": 2'), "upgrade kformer"),
        ("config.json", edit(b'"heads": 2', b'"heads": -2'), "model.heads"),
        ("config.json", edit(b'"d_ff": 32', b'"d_ff": 64'), "not of the model"),
        ("config.json", edit(b'"decoder_layers": 2', b'"decoder_layers": 1'), "not of the model"),
        ("config.json", lambda content: content[:40], "damaged"),
        ("config.json", lambda _: b'{"model_type": "bert"}', "not kformer's"),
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


def test_a_failed_save_leaves_the_old_model(saved, tokenizer, monkeypatch):
    def fill_the_disk(self, path):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    before = {path: path.read_bytes() for path in saved.iterdir()}
    monkeypatch.setattr(kformer.Transformer, "save_weights", fill_the_disk)
    with pytest.raises(kformer.KformerError, match="No space left"):
        kformer.save(random_model(vocab_size=len(tokenizer), d_ff=8), tokenizer, saved)
    assert {path: path.read_bytes() for path in saved.iterdir()} == before
