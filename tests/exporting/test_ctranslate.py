"""CTranslate2 is also an independent implementation of the whole model, to check ours against."""

import numpy as np
import pytest
import sentencepiece

import kformer
from kformer.config import END, START
from tests.helpers import HELD_OUT, LATER, MARIAN, T5, numpy, random_model

SOURCES = [source for source, _ in HELD_OUT]


def opened(version):
    import ctranslate2

    return ctranslate2.Translator(str(version)), sentencepiece.SentencePieceProcessor(
        str(version / "tokenizer.model")
    )


def translate(version, **options):
    engine, pieces = opened(version)
    results = engine.translate_batch(
        pieces.encode(SOURCES, out_type=str), return_scores=True, **options
    )
    return [pieces.decode(r.hypotheses[0]) for r in results], results


def test_greedy_output_and_scores_are_equal(trained, translator, tmp_path):
    texts, results = translate(
        kformer.export(trained, tmp_path, format="ctranslate2"), beam_size=1, length_penalty=0
    )
    ours = translator.search(SOURCES, beam_size=1)
    assert texts == [result.translation for result in ours]
    expected = [r.scores[0] / ((5 + len(r.hypotheses[0]) + 1) / 6) ** 0.6 for r in results]
    np.testing.assert_allclose(
        [result.score for result in ours], expected, atol=5e-3
    )  # it renormalises after a ban


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"norm": "pre"},
        {"attention": "dot", "positions": "learned", "tie": "none"},
        {"d_k": 3, "d_v": 3, "activation": "gelu", "norm_kind": "rms", "norm_epsilon": 0.1},
        {
            "activation": "gated_gelu",
            "positions": "relative",
            "output_bias": True,
            "scale_output": True,
        },
        LATER,
        {"positions": "rotary", "d_k": 5, "d_v": 5, "kv_heads": 1},
        {"positions": "none", "bias": False},
        MARIAN,
        T5,
    ],
    ids=str,
)
def test_every_tokens_log_probability_is_equal(tokenizer, tmp_path, variant):
    model = random_model(vocab_size=len(tokenizer), encoder_layers=2, **variant)
    kformer.save(model, tokenizer, tmp_path / "model")
    engine, pieces = opened(
        kformer.export(tmp_path / "model", tmp_path / "out", format="ctranslate2")
    )
    (theirs,) = engine.score_batch(*([pieces.encode(text, out_type=str)] for text in HELD_OUT[0]))
    source, target = map(tokenizer.encode, HELD_OUT[0])
    logits = numpy(
        model({"source": np.array([[*source, END]]), "target": np.array([[START, *target]])})
    )[0]
    ours = logits[np.arange(len(target) + 1), [*target, END]] - np.logaddexp.reduce(logits, axis=1)
    np.testing.assert_allclose(ours, theirs.log_probs, atol=1e-4)


def test_int8_is_smaller_and_translates_nearly_alike(trained, tmp_path):
    full, small = (
        kformer.export(trained, tmp_path, format="ctranslate2", int8=int8) for int8 in (False, True)
    )
    assert (full / "model.bin").stat().st_size - (small / "model.bin").stat().st_size > 200_000
    assert np.mean(np.array(translate(full)[0]) == np.array(translate(small)[0])) > 0.9


def test_refusals(tokenizer, trained, exported, tmp_path):
    kformer.save(
        random_model(
            vocab_size=len(tokenizer), d_v=3, norm="branch", attention="additive", window=2
        ),
        tokenizer,
        tmp_path / "model",
    )
    with pytest.raises(kformer.KformerError, match=r"model\.d_v = 3.*branch.*additive.*window"):
        kformer.export(tmp_path / "model", tmp_path / "out", format="ctranslate2")
    with pytest.raises(kformer.KformerError, match="holds savedmodel versions"):
        kformer.export(trained, exported.parent, format="ctranslate2")
    with pytest.raises(kformer.KformerError, match="--format litert, or ctranslate2"):
        kformer.export(trained, tmp_path / "out", int8=True)
