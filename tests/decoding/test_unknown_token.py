"""Where a model wants the unknown token, a letter is missing, and kformer says so."""

import numpy as np
import pytest

import kformer
from kformer.config import START, UNKNOWN
from kformer.text.tokenizer import pad
from kformer.training.run.checkpoints import Validation
from kformer.training.run.validator import Validator
from tests.helpers import HELD_OUT, TRAINING, numpy, random_model, serve, write_corpus

TEXTS = [source for source, _ in HELD_OUT[:12]]
FAULT = "the model wanted a character that it cannot write"


@pytest.fixture(scope="module")
def wishful(tokenizer, tmp_path_factory):
    """The folder of a model that wants the unknown token in some of its translations of `TEXTS`."""
    model = random_model(vocab_size=len(tokenizer), decoder_layers=1, output_bias=True)
    settings = {"protect": False, "extra_length": 2}
    found = kformer.Translator(model, tokenizer, **settings).search(TEXTS)
    logits = [
        logits_along(model, tokenizer, text, result)
        for text, result in zip(TEXTS, found, strict=True)
    ]
    shortfalls = [(x.max(axis=1) - x[:, UNKNOWN]).min() for x in logits]
    bias = numpy(model.embedding.bias).copy()
    bias[UNKNOWN] += np.median(shortfalls)
    model.embedding.bias.assign(bias)
    folder = tmp_path_factory.mktemp("wishful")
    kformer.save(model, tokenizer, folder, **settings)
    return folder


def logits_along(model, tokenizer, text, result):
    """In one shape, since jax compiles each operation for each."""
    inputs = {
        "source": pad([tokenizer.encode(text)], 1, 64),
        "target": pad([[START, *result.ids[:-1]]], 1, 64),
    }
    return numpy(model(inputs))[0, : len(result.ids)].astype("float64")


@pytest.mark.every_backend
def test_it_is_a_fault_and_lowers_the_confidence_by_its_probability(wishful):
    translator = kformer.load(wishful)
    flags = []
    for text, result in zip(TEXTS, translator.search(TEXTS), strict=True):
        logits = logits_along(translator.model, translator.tokenizer, text, result)
        log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        wishes = np.exp(log_probs[logits.argmax(axis=1) == UNKNOWN, UNKNOWN])
        geometric_mean = np.exp(log_probs[np.arange(len(logits)), result.ids].mean())
        assert (FAULT in result.faults) == bool(len(wishes))
        assert result.confidence == pytest.approx(
            geometric_mean * (1 - wishes.max(initial=0)), rel=1e-3
        )
        flags.append(FAULT in result.faults)
    assert any(flags) and not all(flags)


def test_it_is_warned_of_even_without_protection(wishful, here, tmp_path, capsys):
    kformer.load(wishful).translate(TEXTS)
    assert FAULT in capsys.readouterr().err
    sources, _ = write_corpus(tmp_path, HELD_OUT[:12])
    assert FAULT in here("translate", wishful, sources)[2]


@pytest.mark.slow
def test_an_export_and_the_server_say_so_too(wishful, tmp_path):
    from tests.serving.servers import preview

    expected = kformer.load(wishful).search(TEXTS)
    flags = [FAULT in result.faults for result in expected]
    version = kformer.export(wishful, tmp_path / "model")
    answer = serve(version, [*TEXTS, ""], "checked")
    assert answer["unknown"] == [*flags, False]
    assert answer["confidence"] == pytest.approx(
        [result.confidence for result in expected] + [1], rel=1e-3
    )
    with preview(version.parent) as server:
        reviews = [server.send({"text": text}, ":review")[1] for text in TEXTS]
    assert [FAULT in review["faults"] for review in reviews] == flags
    cut = [any("length limit" in fault for fault in review["faults"]) for review in reviews]
    assert cut == [result.truncated for result in expected]


@pytest.mark.parametrize("writes_unknown", [True, False])
@pytest.mark.slow
def test_new_letters_start_as_the_unknown_token_if_the_parent_writes_that(
    imported, tmp_path, monkeypatch, writes_unknown
):
    parent = kformer.load(imported("classic"))
    bias = numpy(parent.model.embedding.bias).copy()
    bias[UNKNOWN] = 50 if writes_unknown else -50
    parent.model.embedding.bias.assign(bias)
    kformer.save(parent.model, parent.tokenizer, tmp_path / "parent")
    pairs = [(source, f"Ő Ű {{ {target}") for source, target in TRAINING[:8]]
    settings = {"training.parent_share": 0, "training.replay_share": 0}
    monkeypatch.setattr(
        Validator, "__call__", lambda _, step, *__: Validation(step=step, bleu=0, perplexity=1)
    )
    kformer.train(
        pairs,
        valid=pairs[:1],
        out=tmp_path / "run",
        from_model=tmp_path / "parent",
        steps=1,
        settings=settings,
    )

    start = kformer.load(tmp_path / "run/checkpoints/step-0")
    letters = [start.tokenizer.pieces.index(letter) for letter in "ŐŰ"]
    table = numpy(start.model.embedding.table)
    assert np.allclose(table[letters].mean(axis=0), table[UNKNOWN], atol=1e-5) == writes_unknown
    assert not np.allclose(*table[letters], atol=0.01)
    assert (
        abs(numpy(start.model.embedding.bias)[start.tokenizer.pieces.index("{")]) < 10
    )  # a sign is no letter
