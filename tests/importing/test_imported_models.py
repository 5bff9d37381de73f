"""What an imported model can do: translate, be exported, and be trained with Keras."""

import json
import shutil

import numpy as np
import pytest
import sentencepiece

import kformer
from kformer.config import END, UNKNOWN
from tests.exporting.test_savedmodel import assert_same, operations_not_allowed
from tests.helpers import HELD_OUT, ODD, SERVING_PYTHON, numpy, serve
from tests.importing.checkpoints import edit_json
from tests.serving.servers import through_cpp

SOURCES = [source for source, _ in HELD_OUT[:4]]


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
@pytest.mark.parametrize(
    "name",
    [
        "nllb",
        *(pytest.param(name, marks=pytest.mark.release) for name in ("flan-t5", "tc-bible", "m2m")),
    ],
)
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
