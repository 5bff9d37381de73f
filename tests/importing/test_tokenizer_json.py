"""T5 and NLLB as transformers 5 saves them, with `tokenizer.json` and no SentencePiece model."""

import base64
import json
import shutil

import numpy as np
import pytest

import kformer
from kformer.config import START
from tests.conftest import made_once
from tests.helpers import HELD_OUT, serve, weights_of
from tests.importing import checkpoints

pytestmark = pytest.mark.slow  # only `make test-all` installs transformers

FAMILIES = ["t5", "nllb"]
TEXTS = [
    *(text for pair in HELD_OUT[:40] for text in pair),
    *(
        "5 € or €€ – m² …",
        "a <b>{0}</b> \\ ^~ œ",
        "你好，世界 🙂",
        "ﬁne Ａ  x\u00a0y",
        "Ärger ẞ",
        "A\u0308pfel",
        "€",
        "",
    ),
    *(
        "THE BAKER'S (twenty-one)",
        "einundzwanzigtausendsiebenhundert",
        "مرحبا the שלום",
        "x" + "ten" * 50,
    ),
]


@pytest.fixture(scope="module")
def resaved(imported, tmp_path_factory):
    """Gives the folder into which transformers saved a tiny checkpoint, by name. Only read it."""

    def folder_of(name):
        def make(out):
            checkpoints.save_with_transformers(name, imported(name).parent / "checkpoint", out)
            assert not list(out.glob("*.model"))

        return made_once(tmp_path_factory, f"{name}-resaved", make)

    return folder_of


@pytest.fixture
def edited(resaved, tmp_path):
    """Gives a copy of such a folder, in which `edit` has changed `tokenizer.json`."""

    def folder_of(name, edit):
        folder = shutil.copytree(resaved(name), tmp_path / "checkpoint")
        content = json.loads((folder / "tokenizer.json").read_bytes())
        edit(content)
        (folder / "tokenizer.json").write_text(json.dumps(content))
        return folder

    return folder_of


def import_as(name, folder, tmp_path):
    return kformer.import_model(folder, tmp_path / "model", **checkpoints.languages(name))


def assert_splits_as_its_file_says(tokenizer, folder, texts=TEXTS):
    import tokenizers

    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    expected = [theirs.encode(text, add_special_tokens=False).ids for text in texts]
    their_id = [theirs.token_to_id(token) for token in tokenizer.pieces]
    assert [[their_id[i] for i in ids] for ids in tokenizer.encode_all(texts)] == expected


@pytest.mark.parametrize("name", FAMILIES)
def test_token_ids_are_those_of_transformers(resaved, tmp_path, name):
    import transformers

    ours = import_as(name, resaved(name), tmp_path).tokenizer
    theirs = transformers.AutoTokenizer.from_pretrained(resaved(name))
    their_id = np.array(theirs.convert_tokens_to_ids(ours.pieces))
    task = "translate English to German: " if name == "t5" else ""
    for text in filter(None, TEXTS):
        found = their_id[[*ours.prefix, *ours.encode(text)]].tolist()
        assert [*found, theirs.eos_token_id] == theirs(task + text)["input_ids"]


@pytest.mark.parametrize("name", FAMILIES)
def test_the_model_is_the_one_that_the_sentencepiece_file_gives(imported, resaved, tmp_path, name):
    rebuilt = import_as(name, resaved(name), tmp_path).tokenizer
    original = kformer.load(imported(name)).tokenizer
    assert rebuilt.pieces == original.pieces
    assert rebuilt.prefix == original.prefix
    assert rebuilt.start == original.start
    np.testing.assert_array_equal(weights_of(tmp_path / "model"), weights_of(imported(name)))

    texts = [
        *TEXTS,
        " the\tbaker \n",
        "</s> <pad> <extra_id_0> deu_Latn",
    ]  # special tokens are ordinary text here
    assert rebuilt.encode_all(texts) == original.encode_all(texts)
    assert rebuilt.with_tokens(["€", "…"]).encode_all(texts) == original.with_tokens(
        ["€", "…"]
    ).encode_all(texts)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_graph_splits_text_as_python_does(resaved, tmp_path, name):
    import tensorflow as tf

    from kformer.exporting.graph_tokens import graph_tokenizer

    tokenizer = import_as(name, resaved(name), tmp_path).tokenizer
    assert graph_tokenizer(tokenizer).encode(tf.constant(TEXTS)).to_list() == tokenizer.encode_all(
        TEXTS
    )


@pytest.mark.release
def test_the_export_translates_as_python_does(resaved, tmp_path):
    translator = import_as("nllb", resaved("nllb"), tmp_path)
    kformer.save(
        translator.model, translator.tokenizer, tmp_path / "short", extra_length=2, protect=False
    )
    kformer.export(tmp_path / "short", tmp_path / "serving")
    texts = [HELD_OUT[0][0], "ﬁne Ａ 你好"]
    assert serve(tmp_path / "serving/1", texts)["translation"] == kformer.load(
        tmp_path / "short"
    ).translate(texts)


def test_nllbs_languages_are_found_beside_a_sentencepiece_file_too(imported, resaved, tmp_path):
    folder = shutil.copytree(resaved("nllb"), tmp_path / "checkpoint")
    shutil.copy(imported("nllb").parent / "checkpoint/sentencepiece.bpe.model", folder)
    tokenizer = import_as("nllb", folder, tmp_path).tokenizer
    assert tokenizer.start == (START, tokenizer.pieces.index("deu_Latn"))
    np.testing.assert_array_equal(weights_of(tmp_path / "model"), weights_of(imported("nllb")))


def top(**changes):
    return lambda content: content.update(changes)


def model(**changes):
    return lambda content: content["model"].update(changes)


def metaspace(**changes):
    return {"type": "Metaspace", "replacement": "▁"} | changes


def as_transformers_4_wrote_nllb(content):
    content["model"]["merges"] = [" ".join(pair) for pair in content["model"]["merges"]]
    content["model"]["vocab"] |= {
        token["content"]: token["id"] for token in content["added_tokens"]
    }
    content["pre_tokenizer"] = metaspace(add_prefix_space=True)


def as_transformers_4_wrote_t5(content):
    strip = {"type": "Strip", "strip_left": False, "strip_right": True}
    join = {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": "▁"}
    content["normalizer"] = {
        "type": "Sequence",
        "normalizers": [content["normalizer"], strip, join],
    }
    content["pre_tokenizer"] = metaspace(prepend_scheme="first")
    del content["model"]["type"]


@pytest.mark.parametrize(
    ("name", "edit"), [("nllb", as_transformers_4_wrote_nllb), ("t5", as_transformers_4_wrote_t5)]
)
def test_older_files_give_the_same_model(imported, edited, tmp_path, name, edit):
    folder = edited(name, edit)
    assert_splits_as_its_file_says(import_as(name, folder, tmp_path).tokenizer, folder)
    np.testing.assert_array_equal(weights_of(tmp_path / "model"), weights_of(imported(name)))


def test_a_file_with_no_normalizer_leaves_text_as_written(edited, tmp_path):
    folder = edited("nllb", top(normalizer=None))
    tokenizer = import_as("nllb", folder, tmp_path).tokenizer
    assert tokenizer.encode("ﬁve") != tokenizer.encode("five")
    assert_splits_as_its_file_says(tokenizer, folder, [text for text in TEXTS if "  " not in text])


def rename_padding(content):
    content["model"]["vocab"]["[PAD]"] = content["model"]["vocab"].pop("<pad>")


def add_piece(text):
    return lambda content: content["model"]["vocab"].append([text, -9.0])


def precompiled(character_map):
    return top(normalizer={"type": "Precompiled", "precompiled_charsmap": character_map})


FIRST_WORD_ONLY = [{"type": "WhitespaceSplit"}, metaspace(prepend_scheme="first")]
REFUSED = {
    "added token": ("t5", top(added_tokens=[{"id": 250, "content": "{"}]), "the added token '{'"),
    "lower case": ("t5", top(normalizer={"type": "Lowercase"}), "the normalizer 'Lowercase'"),
    "bytes": ("t5", top(pre_tokenizer={"type": "ByteLevel"}), "pre-tokenizers.*ByteLevel"),
    "no first space": (
        "t5",
        top(pre_tokenizer=metaspace(prepend_scheme="never")),
        "does not start every word",
    ),
    "one space": (
        "t5",
        top(pre_tokenizer={"type": "Sequence", "pretokenizers": FIRST_WORD_ONLY}),
        "every word",
    ),
    "byte fallback": ("t5", model(byte_fallback=True), "byte_fallback set"),
    "no unknown": ("t5", model(unk_id=None), "no unknown token"),
    "two words": ("t5", add_piece("▁of▁the"), "'▁of▁the', which spans words"),
    "word pieces": ("nllb", model(type="WordPiece"), "'WordPiece' model"),
    "separate unknowns": ("nllb", model(fuse_unk=False), "fuse_unk"),
    "fewer merges": (
        "nllb",
        lambda content: content["model"]["merges"].pop(),
        "merges that do not follow",
    ),
    "other order": (
        "nllb",
        lambda content: content["model"]["merges"].reverse(),
        "merges that do not follow",
    ),
    "gap": ("nllb", lambda content: content["model"]["vocab"].pop("er"), "gaps or repeats"),
    "no padding": ("nllb", rename_padding, "lacks one of <s>, <pad>"),
    "no languages": (
        "nllb",
        lambda content: content.update(added_tokens=content["added_tokens"][:4]),
        "languages",
    ),
    "repeated token": ("t5", add_piece("▁"), "is damaged"),
    "not base64": ("t5", precompiled("?"), "is damaged"),
    "cut map": ("t5", precompiled(base64.b64encode(b"\xff" * 40).decode()), "is damaged"),
    "nameless step": ("t5", top(normalizer={}), "is damaged"),
    "no vocabulary": ("t5", model(vocab=None), "its tokenizer.json has"),
    "bad score": (
        "t5",
        lambda content: content["model"]["vocab"][9].append(0),
        "its tokenizer.json has",
    ),
}


@pytest.mark.parametrize(("name", "edit", "message"), REFUSED.values(), ids=REFUSED)
def test_a_tokenizer_that_cannot_be_followed_is_refused_in_one_sentence(
    edited, tmp_path, name, edit, message
):
    with pytest.raises(kformer.KformerError, match=message) as error:
        import_as(name, edited(name, edit), tmp_path)
    assert "\n" not in str(error.value)
    assert len(str(error.value).replace(str(tmp_path), "")) < 300
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("name", "file"), [("t5", "spiece.model"), ("nllb", "sentencepiece.bpe.model")]
)
def test_with_neither_file_the_error_names_both(resaved, tmp_path, name, file):
    folder = shutil.copytree(resaved(name), tmp_path / "checkpoint")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(kformer.KformerError, match=f"has no {file} and no tokenizer.json"):
        import_as(name, folder, tmp_path)
