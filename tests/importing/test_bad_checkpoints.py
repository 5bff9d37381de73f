"""Checkpoints that are damaged, hostile or not for kformer, and how each is refused."""

import os
import pickle
import shutil
import zipfile

import numpy as np
import pytest

import kformer
from tests.importing import checkpoints
from tests.importing.checkpoints import edit_json, edit_tensors


def remove(name):
    return lambda folder: (folder / name).unlink()


def replace(name, content):
    return lambda folder: (folder / name).write_bytes(content)


def configure(**changes):
    return lambda folder: edit_json(folder / "config.json", **changes)


@pytest.mark.parametrize(
    ("name", "to", "damage", "message"),
    [
        ("t5", None, None, "choose one of de, fr with --to"),
        ("t5", "Finnish", None, "does not translate 'Finnish'.*de, fr"),
        ("tc-big", None, None, "pob, por"),
        ("classic", "fr", None, "to German .*, not English .* to French"),
        ("classic", None, configure(model_type="bart"), "'bart' model"),
        ("classic", None, configure(share_encoder_decoder_embeddings=False), "two vocabularies"),
        ("classic", None, configure(activation_function="mish"), "activation_function = 'mish'"),
        ("classic", None, configure(encoder_layers=4), r"lack model\.encoder\.layers\.3"),
        ("classic", None, configure(encoder_layers=2), r"hold model\.encoder\.layers\.2"),
        ("classic", None, configure(d_model=2**30), "smaller than"),
        ("t5", "de", configure(d_ff=20), "shape"),
        ("classic", None, replace("config.json", b"{"), "not valid JSON"),
        ("classic", None, replace("config.json", b"[]"), "config.json"),
        ("classic", None, replace("model.safetensors", b"version https://git-lfs"), "git lfs pull"),
        ("classic", None, replace("target.spm", b""), "not a SentencePiece model"),
        (
            "classic",
            None,
            lambda folder: edit_json(folder / "vocab.json", new=9999),
            "more ids than its model",
        ),
        (
            "classic",
            None,
            replace("vocab.json", b'{"<pad>": 0, "<unk>": 1, "</s>": 2, "a": 3}'),
            "would translate nonsense",
        ),
        (
            "t5",
            "de",
            lambda folder: edit_tensors(folder, lambda t: t["shared.weight"].fill(np.nan)),
            "NaN",
        ),
        *(
            ("classic", None, remove(file), f"has no {file}")
            for file in ("config.json", "vocab.json", "source.spm")
        ),
        ("t5", "de", remove("spiece.model"), "has no spiece.model"),
        (
            "t5",
            "de",
            remove("model.safetensors"),
            "neither model.safetensors nor pytorch_model.bin",
        ),
    ],
)
def test_a_mistake_gets_one_sentence_and_leaves_no_folder(
    imported, tmp_path, name, to, damage, message
):
    source = shutil.copytree(imported(name).parent / "checkpoint", tmp_path / "checkpoint")
    damage and damage(source)
    with pytest.raises(kformer.KformerError, match=message) as error:
        kformer.import_model(source, tmp_path / "model", to=to)
    assert "\n" not in str(error.value) and not (tmp_path / "model").exists()


def test_a_checkpoint_given_as_a_model_points_to_import(imported):
    for model in (imported("t5").parent / "checkpoint", "google-t5/t5-small"):
        with pytest.raises(kformer.KformerError, match="kformer import"):
            kformer.load(model)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_pytorch_file_cannot_run_code(tmp_path, zipped):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    folder, content = (
        checkpoints.write("classic", tmp_path / "checkpoint"),
        pickle.dumps({"a": MakesAFolder()}, 2),
    )
    path = (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    path.write_bytes(content * 5)
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive/data.pkl", content)
    with pytest.raises(kformer.KformerError, match="other than weights"):
        kformer.import_model(folder, tmp_path / "model")
    assert not (tmp_path / "made").exists()


def test_m2m_100_without_its_vocabulary_is_not_taken_for_nllb(tmp_path):
    (source := checkpoints.write("m2m", tmp_path / "checkpoint")).joinpath("vocab.json").unlink()
    (source / "special_tokens_map.json").write_text(
        '{"additional_special_tokens": ["__de__", "__en__"]}'
    )
    with pytest.raises(kformer.KformerError, match=r"vocab\.json"):
        kformer.import_model(source, tmp_path / "model", languages="en,de")
