"""The search against brute force and greedy loops, which use teacher forcing and no cache."""

import copy
import functools
import itertools

import keras
import numpy as np
import pytest
from keras import ops

from kformer.backend.compiling import compile_inference
from kformer.backend.top_k import Bans, BanTable, best_tokens, log_sum_exp
from kformer.config import END, START, DecodingConfig
from kformer.decoding.beam_search import BeamSearch
from kformer.decoding.decode import DecodingTask
from tests.helpers import T5, numpy, random_model, tensor

pytestmark = pytest.mark.every_backend

VOCAB, WORDS = 7, (4, 5, 6)
SOURCE = np.array([[4, 5, 6, 3], [6, 3, 0, 0], [5, 5, 3, 0], [6, 4, 4, 3], [4, 3, 0, 0]], "int32")
LIMITS = np.array([4, 2, 3, 4, 1], "int32")
SHAPES = {"tensorflow": [False], "jax": [True], "torch": [False, True]}[keras.backend.backend()]  # fixed or not


def bans_of_words():
    """Words until the limit, and END anywhere but first."""
    table = BanTable(np.array([np.isin(range(VOCAB), tokens) for tokens in ((*WORDS, END), WORDS, [END])]))
    return lambda live, time: Bans(
        table, ops.where(time < live.limit, ops.cast(ops.equal(live.last, START), "int32"), 2)
    )


def searcher(model, beam, alpha, fixed, n=1, lookahead=0):
    """For each sentence in turn, its `n` best."""

    def search(source, limit):
        config, steps = DecodingConfig(beam_size=beam, length_penalty=alpha, lookahead=lookahead), 13 if fixed else None
        cache = model.decoder.empty_cache(ops.shape(limit)[0], steps or 0 * ops.max(limit))
        beam_search = BeamSearch(config, bans_of_words(), n_best=n, fixed_steps=steps)
        return beam_search.run(model.extend, model.encode(source), cache, START, limit[:, 0])[:2]

    compiled = compile_inference(search, model, arguments=2)

    def run(source, limits):
        ids, scores = compiled(source, limits[:, None])
        return [tuple(row[row > 0]) for best in ids for row in best[:n]], scores[:, :n].ravel()

    return run


def log_probs(model, source, prefixes):
    target = np.array([[START, *prefix] for prefix in prefixes], "int32")
    inputs = {"source": tensor(np.tile(source, (len(target), 1))), "target": tensor(target)}
    logits = numpy(model(inputs)).astype("float64")
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def brute_force(model, source, limit, alpha):
    scores = {}
    for length in range(1, limit + 1):
        sentences = list(itertools.product(WORDS, repeat=length))
        for words, table in zip(sentences, log_probs(model, source, sentences), strict=True):
            scores[words] = table[np.arange(length + 1), [*words, END]].sum() / ((5 + length + 1) / 6) ** alpha
    return sorted(scores.items(), key=lambda item: -item[1])


@functools.cache
def model_for(seed):
    return random_model(seed, vocab_size=VOCAB, norm="pre", decoder_layers=1)


@pytest.mark.parametrize("fixed", SHAPES)
@pytest.mark.parametrize(("seed", "alpha", "n"), [(0, 0.6, 1), (1, 4.0, 1), (0, 0.6, 3)])  # 4 favours late ones
def test_a_wide_beam_equals_brute_force(seed, alpha, n, fixed):
    sentences, scores = searcher(model_for(seed), 3**4 + 3**3, alpha, fixed, n)(SOURCE, LIMITS)
    expected = [x for row in zip(SOURCE, LIMITS, strict=True) for x in brute_force(model_for(seed), *row, alpha)[:n]]
    assert sentences == [words for words, _ in expected]
    np.testing.assert_allclose(scores, [score for _, score in expected], atol=1e-4)


def test_a_beam_of_one_is_greedy():
    model, expected = model_for(2), []
    for source in SOURCE:
        words = ()
        while len(words) < 6:
            allowed = [*WORDS, END] if words else list(WORDS)
            choice = allowed[log_probs(model, source, [words])[0, -1, allowed].argmax()]
            if choice == END:
                break
            words += (choice,)
        expected.append(words)
    assert searcher(model, 1, 0.6, SHAPES[0])(SOURCE, np.full(5, 6, "int32"))[0] == expected


@pytest.mark.parametrize("fixed", SHAPES)
@pytest.mark.parametrize("lookahead", [0, 1])
def test_a_sentence_alone_equals_itself_in_any_batch(fixed, lookahead):
    search, limits = searcher(model_for(1), 2, 2.0, fixed, lookahead=lookahead), 3 * LIMITS
    alone = [search(SOURCE[i : i + 1, : (SOURCE[i] > 0).sum()], limits[i : i + 1]) for i in range(5)]
    assert len({len(sentences[0]) for sentences, _ in alone}) > 1  # so some leave the batch before others
    for seed in range(4):
        rows = np.random.default_rng(seed).choice(5, size=6)
        sentences, scores = search(SOURCE[rows], limits[rows])
        assert sentences == [alone[row][0][0] for row in rows]
        np.testing.assert_allclose(scores, [alone[row][1][0] for row in rows], atol=1e-4)


@pytest.mark.parametrize(
    ("p_end", "lookahead", "length"), [(0.6, 0, 11), (0.999999, 0, 1), (0.6, 5, 1), (0.6, 6, 11), (0.6, 99, 11)]
)
def test_stops_only_when_no_live_beam_can_win(p_end, lookahead, length):
    """After one word END is the likeliest, but a longer sentence then costs nothing more and has a larger penalty.

    With 2 + n tokens it would win if `log 0.4 / (7 + n) > log 0.6 / 7`, so a lookahead must be 6 or more to see it.
    """
    table = np.full((13, VOCAB), -50, "float32")
    table[:11, 4] = table[11:, END] = 0
    table[1, [4, END]] = np.log([1 - p_end, p_end])

    def extend(ids, context, cache, start):
        return ops.zeros_like(ids, "float32")[:, :, None] + ops.take(table, start, axis=0), cache

    limit, steps = tensor([12], "int32"), 13 if SHAPES[0] else None
    config = DecodingConfig(beam_size=2, length_penalty=1.0, lookahead=lookahead)
    best = BeamSearch(config, bans_of_words(), fixed_steps=steps).run(extend, (), (), START, limit)
    assert (numpy(best.ids)[0, 0] > 0).sum() == length


@pytest.mark.parametrize("fixed", SHAPES)
@pytest.mark.parametrize("variant", [{"positions": "learned", "max_length": 9}, T5], ids=["learned", "relative"])
def test_the_decoder_can_start_from_given_tokens(tokenizer, variant, fixed):
    model, tokenizer = random_model(vocab_size=len(tokenizer), **variant), copy.copy(tokenizer)
    tokenizer.start = (START, 300, 301)
    task, source = DecodingTask(model, tokenizer, DecodingConfig(extra_length=4, length_penalty=0), fixed), SOURCE[:2]
    found = compile_inference(task.translate, model)(source)
    for row, ids, score in zip(source, found.ids[:, 0], found.score[:, 0], strict=True):
        tokens = [*ids[ids > 0], END]
        table = log_probs(model, row, [[300, 301, *tokens[:-1]]])[0, 2:]
        assert score == pytest.approx(table[np.arange(len(tokens)), tokens].sum(), abs=1e-3)
        pair = tensor(row[None]), tensor([tokens], "int32")
        assert numpy(task.score(*pair)) == pytest.approx(score, abs=1e-3)
        assert task.attention(*pair).shape[3] == len(tokens)


@pytest.mark.parametrize("vocab", [400, 401, 32_015, 58_102])
def test_top_k_is_a_sorts_for_any_size_of_vocabulary_and_any_bans(vocab):
    generator = np.random.default_rng(vocab)
    logits, offsets = (generator.normal(size=shape).astype("float32") for shape in ((3, 2, vocab), (3, 2)))
    logits[1, 1, -1] = logits[2, 0, 0] = logits[0, :, 7:70] = 9 + generator.random()
    logits[0, :, 7:70] += generator.random((2, 63))
    allowed, case = np.ones((3, vocab), bool), np.array([[1, 1], [0, 2], [2, 2]], "int32")
    allowed[1, 5:68] = allowed[2, 3:-3] = False
    for bans, added in ((None, 0), (Bans(BanTable(allowed), tensor(case)), np.where(allowed[case], 0, -np.inf))):
        values, parent, token = map(numpy, best_tokens(tensor(logits), 4, tensor(offsets), bans))
        total = logits + offsets[:, :, None] + added
        np.testing.assert_array_equal(values, np.sort(total.reshape(3, -1))[:, :-5:-1])
        np.testing.assert_array_equal(total[np.arange(3)[:, None], parent, token], values)
    np.testing.assert_allclose(numpy(log_sum_exp(tensor(logits * 20))), np.logaddexp.reduce(logits * 20.0, 2), 1e-5)
