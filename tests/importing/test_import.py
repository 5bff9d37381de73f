"""Importing, and all that an imported model can then do. `test_against_transformers.py` checks the numbers."""

import functools
import hashlib
import http.server
import json
import os
import pickle
import shutil
import threading
import zipfile

import huggingface_hub
import numpy as np
import pytest
import sentencepiece

import kformer
from kformer.config import END, UNKNOWN
from kformer.data.batching import BatchStream, Layout
from kformer.data.prepare import EncodedPairs
from kformer.importing.family import choose_language
from tests.exporting.test_savedmodel import assert_same, operations_not_allowed
from tests.helpers import HELD_OUT, ODD, SERVING_PYTHON, cli, numpy, serve, weights_of
from tests.importing import checkpoints
from tests.importing.checkpoints import edit_json, edit_tensors
from tests.serving.servers import free_port, through_cpp

SOURCES = [source for source, _ in HELD_OUT[:4]]
COMMIT = "c0ffee" * 6 + "0000"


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


@pytest.mark.parametrize(
    ("name", "to", "prefix"),
    [
        *(
            ("t5", to, "translate English to German:")
            for to in ("de", "DE", "de_AT", "de-DE", "deu", "ger", "German", "german")
        ),
        *(("tc-big", to, ">>por<<") for to in ("por", "pt", "Portuguese", ">>por<<")),
        ("tc-big", "pt_BR", ">>pob<<"),
        *(("classic", to, "") for to in (None, "de", "German")),
    ],
)
def test_a_language_may_be_a_code_or_a_name(imported, tmp_path, name, to, prefix):
    tokenizer = kformer.import_model(
        imported(name).parent / "checkpoint", tmp_path, to=to
    ).tokenizer
    assert tokenizer.decode(tokenizer.prefix) == prefix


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


@pytest.mark.parametrize(
    ("wanted", "codes", "expected"),
    [
        *(
            (wanted, "cmn yue cmn_Hant cmn_Hans", "cmn_Hans")
            for wanted in ("zh", "zh_CN", "Chinese")
        ),
        ("zh_TW", "cmn_Hans cmn cmn_Hant", "cmn_Hant"),
        (">>cmn<<", "cmn_Hans cmn", "cmn"),
        *(
            (wanted, "pt_BR pt_PT pt es", wanted.replace("-", "_"))
            for wanted in ("pt-BR", "pt_PT", "pt")
        ),
        ("tw", "aka_Latn twi_Latn", "twi_Latn"),
        ("ps", "eng_Latn pbt_Arab", "pbt_Arab"),
        ("pt_PT", "pob por", "por"),
        ("pt-BR", "por spa", "por"),
        *(
            (wanted, " ".join(checkpoints.NLLB_CODES), code)
            for wanted, code in (("ko", "kor_Hang"), ("sw", "swh_Latn"))
        ),
    ],
)
def test_the_language_token_is_the_one_that_a_user_means(wanted, codes, expected):
    assert choose_language(None, wanted, codes.split()) == expected


def test_m2m_100_without_its_vocabulary_is_not_taken_for_nllb(tmp_path):
    (source := checkpoints.write("m2m", tmp_path / "checkpoint")).joinpath("vocab.json").unlink()
    (source / "special_tokens_map.json").write_text(
        '{"additional_special_tokens": ["__de__", "__en__"]}'
    )
    with pytest.raises(kformer.KformerError, match=r"vocab\.json"):
        kformer.import_model(source, tmp_path / "model", languages="en,de")


def test_a_multilingual_model_is_fixed_to_a_pair_and_nllb_names_its_licence(here, tmp_path):
    source = checkpoints.write("nllb", tmp_path / "checkpoint")
    (source / "README.md").unlink()
    assert "--languages en,sw" in here("import", source, "--out", tmp_path / "model")[2]
    status, _, err = here("import", source, "--out", tmp_path / "model", "--languages", "en,sw")
    assert not status and "non-commercial" in err and "'eng_Latn'" in err and "'swh_Latn'" in err
    translator = kformer.load(tmp_path / "model")
    assert (
        translator.languages == ("en", "sw")
        and "license: cc-by-nc-4.0" in (tmp_path / "model/README.md").read_text()
    )
    inputs, labels, _ = BatchStream(
        EncodedPairs(HELD_OUT[:1], translator.tokenizer), 99, 0, Layout()
    )[0]
    first = [
        translator.tokenizer.pieces[i]
        for i in (inputs["source"][0, 0], *inputs["target"][0, :2], labels[0, 0])
    ]
    assert first == ["eng_Latn", "<s>", "swh_Latn", "swh_Latn"]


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


@pytest.fixture
def hub(imported, trained):
    """A stand-in for the Hub's file routes, with the checkpoint `tiny/t5` and the model folder `tiny/shared`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            owner, name, _, revision, file, *_ = [*self.path[1:].split("/"), "", "", ""]
            path, error = (
                (trained if name == "shared" else imported("t5").parent / "checkpoint") / file,
                None,
            )
            error = "EntryNotFound" if not path.is_file() else error
            error = "RevisionNotFound" if revision not in ("main", "v1", COMMIT) else error
            error = "RepoNotFound" if owner != "tiny" or name not in ("t5", "shared") else error
            content = b"" if error else path.read_bytes()
            self.send_response(404 if error else 200)
            headers = (
                {"X-Error-Code": error}
                if error
                else {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
            )
            for key, value in (
                headers | {"X-Repo-Commit": COMMIT, "Content-Length": len(content)}
            ).items():
                self.send_header(key, value)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            """Leave standard error to the command."""

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def import_from_hub(hub, here, tmp_path, monkeypatch):
    """`kformer import` in this process, with the stand-in for the Hub and a cache in `tmp_path`."""
    cache = tmp_path / "cache/hub"
    download = functools.partial(huggingface_hub.hf_hub_download, endpoint=hub, cache_dir=cache)
    look_up = functools.partial(huggingface_hub.try_to_load_from_cache, cache_dir=cache)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", look_up)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return functools.partial(here, "import", "--out", tmp_path / "model", "--to", "de")


def import_offline(tmp_path, *arguments, status):
    """Run `kformer import` with that cache and no Hub, in a process that shows all that the Hub's client prints."""
    nowhere = f"http://127.0.0.1:{free_port()}"
    env = {"HF_ENDPOINT": nowhere, "HF_HOME": str(tmp_path / "cache"), "NO_PROXY": "127.0.0.1"}
    _, err = cli(
        "import", *arguments, "--out", tmp_path / "model", "--to", "de", env=env, status=status
    )
    return err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "mention"),
    [
        ("tiny/other", "check the name"),
        ("./no/such/folder", "neither a folder"),
        ("tiny/t5 --revision v2", "no revision v2"),
    ],
)
def test_what_the_hub_lacks_gets_one_sentence(import_from_hub, tmp_path, arguments, mention):
    status, _, err = import_from_hub(*arguments.split())
    assert status == 1 and err.count("\n") == 1 and mention in err
    assert not (tmp_path / "model").exists()


@pytest.mark.slow
def test_no_network_gets_one_sentence(tmp_path):
    err = import_offline(tmp_path, "tiny/t5", status=1)
    assert err.count("\n") == 1 and "check the network" in err
    assert not (tmp_path / "model").exists()


@pytest.mark.slow
def test_a_revision_comes_from_the_hub_and_then_from_the_cache(import_from_hub, imported, tmp_path):
    def check_the_model():
        assert (
            json.loads((tmp_path / "model/config.json").read_text())["origin"]["revision"] == COMMIT
        )
        np.testing.assert_array_equal(weights_of(tmp_path / "model"), weights_of(imported("t5")))

    status, _, err = import_from_hub("tiny/t5", "--revision", "v1")
    assert not status, err
    check_the_model()

    shutil.rmtree(tmp_path / "model")
    for marks in list(
        (tmp_path / "cache").rglob(".no_exist")
    ):  # which `hf download` does not leave
        shutil.rmtree(marks)
    import_offline(tmp_path, "tiny/t5", "--revision", "v1", status=0)
    check_the_model()


@pytest.mark.slow
def test_a_shared_model_comes_from_the_hub_with_its_card(
    import_from_hub, imported, trained, tmp_path
):
    shutil.copytree(imported("t5"), tmp_path / "model")  # an earlier import, which it replaces
    status, _, err = import_from_hub("tiny/shared")
    assert not status, err
    np.testing.assert_array_equal(weights_of(tmp_path / "model"), weights_of(trained))
    assert (tmp_path / "model/README.md").read_text() == (trained / "README.md").read_text()


@pytest.mark.every_backend
@pytest.mark.parametrize("name", ["tc-big", "flan-t5", "m2m"])
@pytest.mark.slow
def test_searching_scoring_sampling_and_attention(imported, name):
    stored = kformer.load(imported(name))
    translator = kformer.Translator(stored.model, stored.tokenizer, extra_length=3)
    text, prefix = "The baker sells. The baker buys 你.", list(stored.tokenizer.prefix)
    results = [
        *translator.n_best([text], 3)[0],
        *translator.sample([text], top_k=1000, temperature=100, seed=0),
    ]
    scores = translator.score([text] * 4, [result.ids for result in results])
    assert scores == pytest.approx([result.score for result in results], abs=1e-3)
    assert not {i for result in results for i in result.ids} & {
        UNKNOWN,
        *(prefix if name == "tc-big" else ()),
    }
    seen = translator.attention(text)
    sentences = " ".join(seen.source).removesuffix(" </s>").split(" </s> ")
    assert len(sentences) == 2 and all(
        s.split()[: len(prefix)] == [stored.tokenizer.pieces[i] for i in prefix] for s in sentences
    )
    np.testing.assert_allclose(seen.weights.sum(axis=-1), 1, atol=1e-5)
    assert translator.search(["\u200b"])[0].translation == ""  # normalisation leaves nothing of it


def test_pieces_are_looked_up_by_their_text(imported):
    tokenizer = kformer.load(imported("classic")).tokenizer
    vocabulary = json.loads((imported("classic").parent / "checkpoint/vocab.json").read_text())
    for target, file in enumerate(("source.spm", "target.spm")):
        splitter = sentencepiece.SentencePieceProcessor(
            str(imported("classic").parent / "checkpoint" / file)
        )
        for text in (*HELD_OUT[0], "1 € – €€ </s>"):
            expected = [
                piece if piece in vocabulary else "<unk>"
                for piece in splitter.encode(text, out_type=str)
            ]
            assert [
                tokenizer.pieces[i] for i in tokenizer.encode(text, target=bool(target))
            ] == expected
    assert (
        "€" in expected
        and tokenizer.decode(tokenizer.encode(HELD_OUT[0][1], target=True)) == HELD_OUT[0][1]
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tc-bible", "flan-t5", "m2m", "nllb"])
def test_the_savedmodel_answers_as_python_does(imported, tmp_path, name):
    import tensorflow as tf

    folder = shutil.copytree(imported(name), tmp_path / "model")
    decoding = json.loads((folder / "config.json").read_text())["decoding"]
    edit_json(
        folder / "config.json", decoding=decoding | {"extra_length": 3, "max_source_length": 30}
    )
    version, translator = kformer.export(folder, tmp_path / "out"), kformer.load(folder)
    texts, saved = (
        [*SOURCES, *ODD, "5 € – €€", "\u200b", ">>pob<< the baker"],
        tf.saved_model.load(str(version)),
    )
    assert_same(serve(saved, texts), translator.search(texts))
    assert serve(saved, [])["translation"] == [] and not operations_not_allowed(version)
    sources, targets = texts[:10], [target for _, target in HELD_OUT[:10]]
    scores = serve(saved, signature="score", source=sources, target=targets)["score"]
    np.testing.assert_allclose(scores, translator.score(sources, targets), atol=1e-3, rtol=1e-4)
    if (
        name != "flan-t5" and SERVING_PYTHON.exists()
    ):  # a real T5 has a test of its own in TF Serving's TensorFlow
        used, (answer,) = through_cpp(
            version, [("serving_default", {"text": sources})], SERVING_PYTHON
        )
        assert used.startswith("2.20.") and answer["translation"] == translator.translate(sources)


@pytest.mark.parametrize("name", ["classic", "tc-big", "t5", "flan-t5", "nllb"])
def test_ctranslate2_gives_the_same_greedy_output(imported, tmp_path, name):
    import ctranslate2

    version, translator = (
        kformer.export(imported(name), tmp_path, format="ctranslate2"),
        kformer.load(imported(name)),
    )
    engine, splitter = (
        ctranslate2.Translator(str(version)),
        sentencepiece.SentencePieceProcessor(str(version / "source.spm")),
    )
    for text, ours in zip(
        SOURCES, translator.search(SOURCES, beam_size=1, extra_length=4), strict=True
    ):
        pieces = splitter.encode(text, out_type=str)
        source = (version / "prefix.txt").read_text().split() + pieces
        given = (version / "target_prefix.txt").read_text().split()
        options = {
            "max_decoding_length": len(given + pieces) + 4,
            "min_decoding_length": len(given) + 1,
        }
        banned = [["▁", "▁"], given] if given else [["▁", "▁"]]
        (theirs,) = engine.translate_batch(
            [source], [given], beam_size=1, suppress_sequences=banned, **options
        )
        assert theirs.hypotheses[0][len(given) :] == [
            translator.tokenizer.pieces[i] for i in ours.ids if i != END
        ]


@pytest.mark.slow
def test_an_imported_model_is_an_ordinary_keras_model(imported, tmp_path):
    import keras

    translator = kformer.load(imported("flan-t5"))
    translator.model.compile("adam", kformer.SmoothedCrossEntropy())
    translator.model.fit(kformer.batches(HELD_OUT[:8], translator.tokenizer), verbose=0)
    translator.model.save(tmp_path / "x.keras")
    kformer.save(
        keras.saving.load_model(tmp_path / "x.keras"), translator.tokenizer, tmp_path / "again"
    )
    inputs = dict.fromkeys(("source", "target"), np.array([[5, 6, 7, 8]]))
    again = kformer.load(tmp_path / "again")
    np.testing.assert_allclose(
        numpy(again.model(inputs)), numpy(translator.model(inputs)), atol=1e-6
    )
    assert again.tokenizer.prefix == translator.tokenizer.prefix
