"""The search against brute force and greedy loops, which use teacher forcing and no cache."""

import functools
import itertools

import keras
import numpy as np
import pytest
from keras import ops

from kformer.backend.compiling import compile_inference
from kformer.config import END, START
from kformer.decoding.beam_search import IMPOSSIBLE, beam_search
from kformer.decoding.top_k import BlockBans, log_sum_exp, top_k
from tests.helpers import numpy, random_model, tensor

pytestmark = pytest.mark.every_backend

VOCAB, WORDS = 7, (4, 5, 6)
SOURCE = np.array([[4, 5, 6, 3], [6, 3, 0, 0], [5, 5, 3, 0], [6, 4, 4, 3], [4, 3, 0, 0]], "int32")
LIMITS = np.array([4, 2, 3, 4, 1], "int32")
SHAPES = {"tensorflow": [False], "jax": [True], "torch": [False, True]}[keras.backend.backend()]  # fixed or not


def bans(log_probs, live, time):
    """Words until the limit, and END anywhere but first."""
    token = ops.arange(VOCAB, dtype="int32")
    is_word = (token >= WORDS[0]) & (time < live.limit)[:, None]
    is_end = ops.equal(token, END) & ops.not_equal(live.last, START)[:, :, None]
    return ops.where(is_word | is_end, log_probs, IMPOSSIBLE)


def searcher(model, beam, alpha, fixed, n=1, lookahead=0):
    """For each sentence in turn, its `n` best."""

    def search(source, limit):
        context, steps = model.encode(source), 13 if fixed else None
        empty_past, options = model.decoder.empty_past, (beam, alpha, n, steps, None, lookahead)
        best = beam_search(model.extend, context, empty_past, [bans], limit[:, 0], *options)
        return best.ids, best.score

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

    def extend(ids, context, past, start):
        return ops.zeros_like(ids, "float32")[:, :, None] + ops.take(table, start, axis=0), past

    limit, steps = tensor([12], "int32"), 13 if SHAPES[0] else None
    best = beam_search(extend, (), lambda *_: (), [bans], limit, 2, 1.0, 1, steps, lookahead=lookahead)
    assert (numpy(best.ids)[0, 0] > 0).sum() == length


@pytest.mark.parametrize("vocab", [400, 401, 32_015, 58_102])
def test_top_k_is_a_sorts_for_any_size_of_vocabulary_and_any_bans(vocab):
    generator = np.random.default_rng(vocab)
    logits, offsets = (generator.normal(size=shape).astype("float32") for shape in ((3, 2, vocab), (3, 2)))
    logits[1, 1, -1] = logits[2, 0, 0] = logits[0, :, 7:70] = 9 + generator.random()
    logits[0, :, 7:70] += generator.random((2, 63))
    allowed, case = np.ones((3, vocab), bool), np.array([[1, 1], [0, 2], [2, 2]], "int32")
    allowed[1, 5:68] = allowed[2, 3:-3] = False
    for bans, added in ((None, 0), (BlockBans(allowed, vocab), np.where(allowed[case], 0, -np.inf))):
        values, parent, token = map(numpy, top_k(tensor(logits), 4, tensor(offsets), bans, tensor(case)))
        total = logits + offsets[:, :, None] + added
        np.testing.assert_array_equal(values, np.sort(total.reshape(3, -1))[:, :-5:-1])
        np.testing.assert_array_equal(total[np.arange(3)[:, None], parent, token], values)
    np.testing.assert_allclose(numpy(log_sum_exp(tensor(logits * 20))), np.logaddexp.reduce(logits * 20.0, 2), 1e-5)
