"""N-best lists, scoring, sampling, blocking and attention, against teacher forcing or a count."""

import collections

import numpy as np
import pytest

import kformer
from kformer.config import END, START
from kformer.engine.fixed_shapes import plan_fixed_groups
from kformer.engine.length_batches import plan_groups
from tests.helpers import HELD_OUT, numpy, obsessed_with, random_model

pytestmark = pytest.mark.every_backend

SOURCES = [source for source, _ in HELD_OUT]


@pytest.fixture(scope="module")
def untrained(tokenizer):
    model = random_model(vocab_size=len(tokenizer), decoder_layers=2, norm="pre")
    return kformer.Translator(model, tokenizer, extra_length=3, max_source_length=12)


def log_probs(translator, source, target):
    inputs = {
        "source": np.array([[*translator.tokenizer.encode(source), END]]),
        "target": np.array([[START, *target]]),
    }
    logits = numpy(translator.model(inputs))[0].astype("float64")
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def test_every_n_best_score_is_the_score_of_its_ids(untrained):
    texts = [
        "the baker",
        SOURCES[0],
        "",
        "The baker. The sister.",
    ]  # whole, cut into parts, blank, and split
    lists = untrained.n_best(texts, 6)
    assert [results[0].ids for results in lists] == [
        best.ids for best in untrained.search(texts, beam_size=6, beam_margin=None)
    ]
    for text, results in zip(texts, lists, strict=True):
        scores = [result.score for result in results]
        assert len(results) == (6 if text else 1) and scores == sorted(scores, reverse=True)
        ids = [result.ids for result in results]
        np.testing.assert_allclose(untrained.score([text] * len(ids), ids), scores, atol=1e-4)


def test_n_best_keeps_only_the_best_of_the_results_that_spell_one_text(untrained, monkeypatch):
    (distinct,) = untrained.n_best(["the baker"], 6)
    spellings = iter("abacbd")
    monkeypatch.setattr("kformer.translator.write_row", lambda *_: next(spellings))
    (results,) = untrained.n_best(["the baker"], 6)
    assert [result.translation for result in results] == list("abcd")
    assert [result.ids for result in results] == [distinct[rank].ids for rank in (0, 1, 3, 5)]


def test_text_is_scored_by_the_formula_and_sentence_for_sentence(untrained):
    def formula(source, target):
        ids = untrained.tokenizer.encode(target)
        return (
            log_probs(untrained, source, ids)[np.arange(len(ids) + 1), [*ids, END]].sum()
            / ((6 + len(ids)) / 6) ** 0.6
        )

    whole = [("the baker", "der Bäcker"), ("the", ""), ("", "der"), ("Go! Go!", "Los!")]
    expected = [*(formula(*pair) for pair in whole), 2 * formula("Go!", "Los!"), 0]
    scores = untrained.score(*zip(*whole, ("Go! Go!", "Los! Los!"), ("", " "), strict=True))
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_samples_follow_the_tempered_top_k(untrained):
    first = log_probs(untrained, "the", [])[0]
    first[[*untrained.tokenizer.unprintable_ids, END]] = -np.inf
    top = np.argsort(-first)[:3]
    expected = np.exp(first[top] / 0.2 - np.logaddexp.reduce(first[top] / 0.2))
    samples = untrained.sample(["the"] * 1500, top_k=3, temperature=0.2, seed=0)
    counts = collections.Counter(sample.ids[0] for sample in samples)
    assert set(counts) <= set(top) and len(counts) > 1
    np.testing.assert_allclose([counts[piece] / 1500 for piece in top], expected, atol=0.04)
    assert untrained.score(["the"], [samples[0].ids]) == [pytest.approx(samples[0].score, abs=1e-4)]


def test_a_seed_fixes_the_samples_however_they_are_batched(untrained):
    def drawn(texts, seed):
        return [
            sample.ids for sample in untrained.sample(texts, top_k=3, temperature=0.2, seed=seed)
        ]

    texts, stream = ["the", "the baker", "", "the", "my sister"], np.random.default_rng(7)
    assert (
        drawn(texts, 7)
        == [ids for text in texts for ids in drawn([text], stream)]
        != drawn(texts, 8)
    )


@pytest.mark.parametrize("n", [1, 3])
def test_blocking_equals_a_greedy_loop_that_skips_repeats(tokenizer, n):
    favourites = [tokenizer.pieces.index(letter) for letter in "abcdefghiklmnopr"]
    translator = obsessed_with(
        favourites, tokenizer, beam_size=1, extra_length=10, no_repeat_ngram=n
    )
    expected = []
    while len(expected) < len(tokenizer.encode("the")) + 10:
        seen = {tuple(expected[i : i + n]) for i in range(len(expected) - n + 1)}
        expected.append(next(i for i in favourites if tuple([*expected, i][-n:]) not in seen))
    assert translator.search(["the"])[0].ids == (*expected, END)


def test_attention_is_the_softmax_of_what_cross_attention_is_given(untrained, monkeypatch):
    found, given = untrained.attention("the baker"), []
    assert "".join(found.source) == "▁the▁baker</s>" and found.translation == untrained.translate(
        "the baker"
    )
    real = kformer.layers.attention.scaled_dot_product_attention
    monkeypatch.setattr(
        "kformer.layers.attention.scaled_dot_product_attention",
        lambda *xs: given.append(xs) or real(*xs),
    )
    log_probs(
        untrained,
        "the baker",
        [untrained.tokenizer.pieces.index(piece) for piece in found.target[:-1]],
    )
    for weights, (queries, keys, *_) in zip(
        found.weights, given[2::2], strict=True
    ):  # after one encoder block
        powers = np.exp(numpy(queries)[0] @ numpy(keys)[0].swapaxes(1, 2) / np.sqrt(8))
        np.testing.assert_allclose(weights, powers / powers.sum(-1, keepdims=True), atol=1e-5)


def test_attention_stays_within_each_sentence(untrained):
    found = untrained.attention("Go! The baker.")
    row, column = found.target.index("</s>") + 1, found.source.index("</s>") + 1
    assert (
        not found.weights[..., :row, column:].any() and not found.weights[..., row:, :column].any()
    )
    np.testing.assert_allclose(found.weights.sum(-1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.n_best(["a"], 0), "1 or more"),
        (lambda t: t.sample(["a"], temperature=0), "temperature"),
        (lambda t: t.sample(["a"], seed=-1), "seed"),
        (lambda t: t.score(["a"], []), "one for each"),
        (lambda t: t.score(["a"], [None]), "neither text nor ids"),
        (lambda t: t.score(["a"], [[9, 9]]), "closed by"),
        (lambda t: t.translate("a", beam=2), "did you mean decoding.beam_size"),
    ],
)
def test_mistakes_are_named(untrained, call, message):
    with pytest.raises(kformer.KformerError, match=message):
        call(untrained)


@pytest.mark.parametrize("plan", [plan_groups, plan_fixed_groups])
@pytest.mark.parametrize("beam", [1, 8, 64, 1024])
def test_a_batch_shrinks_as_its_beam_grows(plan, beam):
    lengths = [3, 10, 30] * 300
    groups = list(plan(lengths, beam))
    assert sorted(member for members, _, _ in groups for member in members) == list(range(900))
    assert all(rows == 1 or rows * width * beam <= 8 * 1100 for _, rows, width in groups)


def test_none_turns_the_margin_off_and_n_best_never_has_one(untrained):
    narrow = kformer.Translator(
        untrained.model, untrained.tokenizer, extra_length=3, beam_margin=1e-6
    )
    full = [best.ids for (best,) in narrow.n_best(SOURCES[:8], 1)]
    assert [x.ids for x in narrow.search(SOURCES[:8])] != full
    assert [x.ids for x in narrow.search(SOURCES[:8], beam_margin=None)] == full
    assert (
        kformer.config.Settings().replace({"decoding.beam_margin": "none"}).decoding.beam_margin
        is None
    )
