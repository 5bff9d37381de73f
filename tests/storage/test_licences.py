"""A licence passes to every model that is made from the one that has it."""

import json
import shutil

import huggingface_hub
import keras
import pytest

import kformer
from kformer.exporting.versions import write_record
from kformer.storage import model_folder
from tests.helpers import HELD_OUT, PRETRAINED, random_model
from tests.importing import checkpoints

BOTH = "cc-by-4.0, cc-by-nc-4.0"


def recorded(folder):
    """Return the licence in the folder's config.json."""
    origin = json.loads((folder / "config.json").read_text())["origin"]
    return origin and origin["license"]


def edit_card(folder, old, new):
    card = folder / "README.md"
    assert old in card.read_text()
    card.write_text(card.read_text().replace(old, new))


def save_again(folder, out):
    translator = kformer.load(folder)
    kformer.save(translator.model, translator.tokenizer, out)
    return out


@pytest.fixture
def shared(imported, tmp_path):
    """A model made from one under cc-by-4.0, whose owner has put cc-by-nc-4.0 on its card."""
    folder = shutil.copytree(imported("t5"), tmp_path / "shared")
    edit_card(folder, "license: cc-by-4.0", "license: cc-by-nc-4.0")
    return folder


@pytest.fixture
def own(tokenizer, tmp_path):
    """A model with no origin."""
    kformer.save(random_model(vocab_size=len(tokenizer)), tokenizer, tmp_path / "own")
    return tmp_path / "own"


@pytest.mark.slow
def test_fine_tuning_the_shipped_model_keeps_its_terms(tmp_path):
    settings = {"decoding.extra_length": 1, "decoding.beam_size": 1, "training.parent_share": 0}
    kformer.train(
        HELD_OUT[:4],
        valid=HELD_OUT[4:5],
        out=tmp_path,
        from_model=PRETRAINED,
        steps=1,
        settings=settings,
    )
    assert "non-commercial" in recorded(tmp_path)
    assert f"- Licence: {recorded(tmp_path)}\n" in (tmp_path / "README.md").read_text()


def test_the_shipped_models_card_and_config_state_the_same_terms(tmp_path, capsys):
    kformer.import_model(PRETRAINED, tmp_path)
    assert "non-commercial use only" in capsys.readouterr().err
    assert recorded(tmp_path) == recorded(PRETRAINED)
    assert (
        "non-commercial"
        in huggingface_hub.ModelCard.load(PRETRAINED / "README.md").data.license_name
    )


@pytest.mark.parametrize(
    "place", ["local", "snapshots/0123abc"]
)  # the Hub's cache names a folder by its commit
def test_a_shared_folder_is_imported_with_its_cards_licence_and_its_parents(
    shared, tmp_path, capsys, place
):
    kformer.import_model(shutil.copytree(shared, tmp_path / place), tmp_path / "model")
    assert recorded(tmp_path / "model") == BOTH
    assert "non-commercial use only" in capsys.readouterr().err


def test_a_cards_licence_reaches_saved_models_keras_files_and_exports(shared, tmp_path):
    assert recorded(save_again(shared, tmp_path / "saved")) == BOTH
    assert f"- Licence: {BOTH}\n" in (tmp_path / "saved/README.md").read_text()

    translator = kformer.load(shared)
    translator.model.save(tmp_path / "model.keras")
    kformer.save(
        keras.saving.load_model(tmp_path / "model.keras"),
        translator.tokenizer,
        tmp_path / "from-keras",
    )
    assert recorded(tmp_path / "from-keras") == BOTH

    (tmp_path / "version").mkdir()
    write_record(
        tmp_path / "version", shared, model_folder.read(shared), None, "savedmodel", int8=False
    )
    (record,) = (tmp_path / "version").rglob("*.json")
    assert json.loads(record.read_text())["origin"]["license"] == BOTH


def test_licences_do_not_grow_with_saves_imports_or_an_edited_card(shared, tmp_path):
    folder = save_again(shared, tmp_path / "saved")
    edit_card(folder, "A kformer", "Our")
    assert recorded(save_again(folder, folder)) == BOTH

    edit_card(
        folder, "license: other", "license: [MIT, 'Terms, version 2']"
    )  # kformer's own slug stays beside it
    for n in range(2):
        kformer.import_model(folder, tmp_path / f"copy-{n}")
        folder = save_again(tmp_path / f"copy-{n}", tmp_path / f"copy-{n}")
        assert recorded(folder) == f"{BOTH}, MIT, Terms, version 2"


def test_a_model_with_no_origin_passes_on_its_cards_licence_and_is_not_overwritten(
    own, imported, tmp_path
):
    assert recorded(save_again(own, tmp_path / "before")) is None
    edit_card(own, "library_name:", "license: mit\nlibrary_name:")
    kformer.import_model(own, tmp_path / "copy")
    assert recorded(tmp_path / "copy") == "mit"
    assert str(tmp_path) not in (tmp_path / "copy/config.json").read_text()
    with pytest.raises(kformer.KformerError, match="already holds a model"):
        kformer.import_model(imported("t5"), tmp_path / "copy")


@pytest.mark.parametrize(
    ("on_card", "expected"),
    [("apache-2.0", "cc-by-nc-4.0, apache-2.0"), ("[CC-BY-NC-4.0, mit]", "cc-by-nc-4.0, mit")],
)
def test_nllbs_licence_is_joined_with_its_cards(tmp_path, on_card, expected):
    source = checkpoints.write("nllb", tmp_path / "checkpoint")
    edit_card(source, "cc-by-4.0", on_card)
    kformer.import_model(source, tmp_path / "model", languages="en,de")
    assert recorded(tmp_path / "model") == expected


CARDS = {
    "Windows": (b"\xef\xbb\xbf---\r\nlicense: mit\r\n---\r\nText", "mit"),
    "a name": (b"---\nlicense: other\nlicense_name: ours\n---", "ours"),
    "no name": (b"---\nlicense: other\n---\n", "other"),
    "a number": (b"---\nlicense: 2.0\n---\n", "2.0"),
    "a bad date and bad bytes": (
        b"---\ndate: 2024-13-45\nby: Ren\xe9\nlicense: mit\n---\n\xff",
        "mit",
    ),
    "unprintable": (b'---\nlicense: "our\\n terms\\ud800"\n---\n', "our terms"),
    "null": (b"---\nlicense: null\nlicense_name:\n---\n", None),
    "a mapping": (b"---\nlicense: {a: [b]}\n---\n", None),
    "a list that holds itself": (b"---\nlicense: &a [*a]\n---\n", None),
    "no mapping": (b"---\n- license\n---\n", None),
    "only in the text": (b"# Title\n---\nlicense: mit\n---\n", None),
    "unclosed": (b"---\nlicense: mit\n", None),
    "no such character": (b'---\nlicense: "\\UFFFFFFFF"\n---\n', None),
    "deep": (b"---\nlicense: " + b"[" * 600 + b"\n---\n", None),
    "empty": (b"", None),
}


def test_no_card_stops_a_model_from_loading(own):
    found = {}
    for name, (content, _) in CARDS.items():
        (own / "README.md").write_bytes(content)
        origin = json.loads(kformer.load(own).model.metadata)["origin"]
        found[name] = origin and origin["license"]
    assert found == {name: licence for name, (_, licence) in CARDS.items()}

    (own / "README.md").unlink()
    (own / "README.md").mkdir()
    kformer.load(own)


def test_a_licence_that_cannot_be_read_is_not_dropped_in_silence(own, capsys):
    (own / "README.md").write_text("---\nlicense: mit\ntitle: a: b\n---\n")
    kformer.load(own)
    assert "is not valid YAML" in capsys.readouterr().err
