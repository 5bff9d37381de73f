import numpy as np
import pytest

import kformer
from kformer.training import student
from kformer.training.run import checkpoints
from tests.helpers import HELD_OUT, T5, TRAINING, numpy, random_model

QUICK = {"decoding.extra_length": 2, "decoding.beam_size": 1, "decoding.protect": False}


def values_of(layer):
    return [numpy(weight) for weight in layer.weights]


@pytest.mark.parametrize("variant", [{}, T5], ids=["paper", "t5"])
@pytest.mark.parametrize(("count", "places"), [(1, [0]), (2, [0, 2]), (3, [0, 1, 3])])
def test_a_student_keeps_evenly_spaced_blocks(variant, count, places):
    parent = random_model(decoder_layers=5, **variant)
    child = random_model(seed=1, decoder_layers=count, **variant)
    child.set_weights([numpy(weight) for weight in student.kept_weights(parent, child.config)])
    for block, place in zip(child.decoder.blocks, places, strict=True):
        np.testing.assert_equal(values_of(block), values_of(parent.decoder.blocks[place]))
    np.testing.assert_equal(values_of(child.encoder), values_of(parent.encoder))
    np.testing.assert_equal(values_of(child.embedding), values_of(parent.embedding))


def test_a_student_cannot_be_deeper(trained, tmp_path):
    with pytest.raises(kformer.KformerError, match="can lose blocks but not gain any"):
        kformer.train(
            TRAINING[:50], out=tmp_path, from_model=trained, settings={"model.decoder_layers": 2}
        )


@pytest.mark.slow
@pytest.mark.every_backend
def test_a_student_learns_from_its_parent_and_what_is_frozen_stays(tokenizer, tmp_path, capsys):
    parent = random_model(vocab_size=len(tokenizer), encoder_layers=2, decoder_layers=3)
    kformer.save(parent, tokenizer, tmp_path / "parent", beam_size=1)
    frozen = {"training.freeze_encoder": True, "training.freeze_embedding": True}
    settings = QUICK | frozen | {"model.decoder_layers": 2}
    options = {"valid": HELD_OUT[:5], "out": tmp_path / "run", "settings": settings}
    kformer.train(TRAINING[:50], from_model=tmp_path / "parent", steps=2, **options)
    assert "the student keeps 1, 2" in capsys.readouterr().err
    result = kformer.train(TRAINING[:50], resume=True, steps=3, **options)

    last = kformer.load(checkpoints.path_of(tmp_path / "run", 3)).model
    assert result.model.config.decoder_layers == 2
    np.testing.assert_equal(values_of(last.encoder), values_of(parent.encoder))
    np.testing.assert_equal(values_of(last.embedding), values_of(parent.embedding))
    for new, old in zip(
        *map(values_of, (last.decoder.blocks[1], parent.decoder.blocks[1])), strict=True
    ):
        assert np.abs(new - old).max() < 0.05
    assert not np.array_equal(*(values_of(model.decoder)[0] for model in (last, parent)))
