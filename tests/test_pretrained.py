"""The shipped model: a stored folder that must go on opening.

It is the only model here that knows real German.
"""

import hashlib

import h5py
import numpy as np
import pytest
import sacrebleu

import kformer
from tests.helpers import PRETRAINED, serve

# Not from any corpus. The German is a model's own translation, written without seeing this
# model's output.
CAPTIONS = {
    "A brown dog runs through the snow.": "Ein brauner Hund rennt durch den Schnee.",
    "Two women are sitting at a table and drinking coffee.": (
        "Zwei Frauen sitzen an einem Tisch und trinken Kaffee."
    ),
    "A boy in a green shirt climbs a tree.": (
        "Ein Junge in einem grünen Hemd klettert auf einen Baum."
    ),
    "An old man is playing the guitar in front of a shop.": (
        "Ein alter Mann spielt vor einem Geschäft Gitarre."
    ),
    "Three children are swimming in a lake.": "Drei Kinder schwimmen in einem See.",
    "A woman with a black bag is waiting for the bus.": (
        "Eine Frau mit einer schwarzen Tasche wartet auf den Bus."
    ),
    "A little girl is eating an apple in the kitchen.": (
        "Ein kleines Mädchen isst in der Küche einen Apfel."
    ),
    "A group of people is walking over a bridge.": (
        "Eine Gruppe von Menschen geht über eine Brücke."
    ),
}
SHA256 = {
    "config.json": "a60f43a62f8f625b29f34dea8b8c652d2af44a1119769e5c91a30d94daa1ea3d",
    "tokenizer.model": "461629b11eaf8100536d494ac20343256b08056126bb3b73821b0fb5112d3a59",
    "model.weights.h5": "7de8a76381211563ccc434321223dbf9abd64ba82569c49ad9c16b528950e9e6",
}


@pytest.fixture(scope="module")
def translations():
    return kformer.load(PRETRAINED).translate(CAPTIONS)


def test_it_stays_as_first_stored_in_float16_and_under_8_mb():
    assert {
        name: hashlib.sha256((PRETRAINED / name).read_bytes()).hexdigest() for name in SHA256
    } == SHA256
    assert sum(path.stat().st_size for path in PRETRAINED.rglob("*")) < 8_000_000
    with h5py.File(PRETRAINED / "model.weights.h5") as file:
        kinds = set()
        file.visititems(lambda _, item: kinds.add(getattr(item, "dtype", None)))
    assert kinds == {None, np.dtype("float16")}
    assert {weight.dtype for weight in kformer.load(PRETRAINED).model.weights} == {"float32"}


@pytest.mark.every_backend
def test_it_translates_real_sentences(translations):
    assert sacrebleu.corpus_chrf(translations, [list(CAPTIONS.values())]).score > 80


def test_it_prefers_the_right_gender_number_and_meaning():
    wrong = [
        "Eine braune Hund rennt durch den Schnee.",
        "Ein brauner Hund rennen durch den Schnee.",
    ]
    wrong += [
        "Ein schwarzer Hund rennt durch den Schnee.",
        "Ein brauner Hund rennt durch den Sand.",
    ]
    source, right = next(iter(CAPTIONS.items()))
    best, *others = kformer.load(PRETRAINED).score([source] * 5, [right, *wrong])
    assert best > max(others)


def test_ctranslate2_finds_the_same_greedy_translations(tmp_path):
    import ctranslate2

    translator = kformer.load(PRETRAINED)
    engine = ctranslate2.Translator(str(kformer.export(PRETRAINED, tmp_path, format="ctranslate2")))
    pieces = np.array(translator.tokenizer.pieces)
    results = engine.translate_batch(
        [pieces[translator.tokenizer.encode(s)].tolist() for s in CAPTIONS], beam_size=1
    )
    theirs = ["".join(result.hypotheses[0]).replace("▁", " ").strip() for result in results]
    assert theirs == translator.translate(CAPTIONS, beam_size=1)


@pytest.mark.slow
def test_its_export_translates_a_paragraph_as_python_does_its_sentences(
    translations, shipped_export
):
    served = serve(shipped_export, [*CAPTIONS, " ".join(CAPTIONS)])["translation"]
    assert served == [*translations, " ".join(translations)]


@pytest.mark.slow
def test_fine_tuning_teaches_it_a_word_and_keeps_the_rest(tmp_path):
    pairs = [(source, target.replace("Hund", "Köter")) for source, target in CAPTIONS.items()]
    settings = {"training.warmup_steps": 1, "model.dropout": 0}
    valid = [(source.removesuffix("."), target) for source, target in pairs]
    tuned = kformer.train(
        pairs, valid=valid, from_model=PRETRAINED, out=tmp_path / "run", steps=60, settings=settings
    )
    assert tuned.translate(pairs[0][0]) == pairs[0][1]
    assert "Pferd" in tuned.translate("A man is riding a horse.")


@pytest.mark.slow
def test_the_constrained_search_is_only_for_what_the_plain_one_loses():
    translator = kformer.load(PRETRAINED)

    def is_compiled():
        return any(key[0] == "search_with_phrases" for key in translator.engine._functions)

    assert "<b>Hund</b>" in translator.translate("A <b>dog</b> runs on the grass.")
    assert "Pizza" in translator.translate("A man eats a sandwich.", glossary={"sandwich": "Pizza"})
    assert not is_compiled()
    assert "blauer Elefant" in translator.translate(
        "A man and a dog.", glossary={"and": "blauer Elefant"}
    )
    assert is_compiled()
