"""What an import writes. `test_against_transformers.py` checks the numbers."""

import json
import shutil

import numpy as np
import pytest

import kformer
from tests.helpers import weights_of
from tests.importing import checkpoints
from tests.importing.checkpoints import edit_tensors


def test_the_command_writes_a_folder_that_records_its_origin(here, tmp_path):
    source = checkpoints.write("tc-big", tmp_path / "checkpoint")
    status, out, err = here("import", source, "--out", tmp_path / "model", "--to", "pob")
    assert (status, out) == (0, "") and "cc-by-4.0" in err and ">>pob<<" in err
    config = json.loads((tmp_path / "model/config.json").read_text())
    assert config["languages"][1] == "pt-BR" and config["decoding"]["beam_size"] == 3
    assert config["origin"] == {
        "source": str(source),
        "revision": None,
        "license": "cc-by-4.0",
        "fine_tuned": False,
    }


def test_it_replaces_only_an_earlier_import(imported, run, tmp_path):
    source = shutil.copytree(imported("classic").parent / "checkpoint", tmp_path / "checkpoint")
    kformer.import_model(source, shutil.copytree(imported("t5"), tmp_path / "earlier"))
    assert kformer.load(tmp_path / "earlier").model.config.output_bias
    (tmp_path / "earlier/checkpoints").mkdir()  # a run that has kept its starting model
    for taken in (run, source, tmp_path / "earlier"):
        with pytest.raises(
            kformer.KformerError, match=r"already holds a model|which is not kformer's"
        ):
            kformer.import_model(source, taken)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_floats_are_read_and_a_wrong_copy_of_a_tied_matrix_is_ignored(
    imported, tmp_path, dtype
):
    def edit(tensors):
        tensors["model.encoder.embed_tokens.weight"] = tensors.pop("model.shared.weight")
        tensors["lm_head.weight"] = -tensors["model.encoder.embed_tokens.weight"]
        tensors.update({name: tensor.astype(dtype) for name, tensor in tensors.items()})

    edit_tensors(source := checkpoints.write("classic", tmp_path / "checkpoint"), edit)
    kformer.import_model(source, tmp_path / "model")
    np.testing.assert_array_equal(
        weights_of(tmp_path / "model"), weights_of(imported("classic")).astype(dtype)
    )
