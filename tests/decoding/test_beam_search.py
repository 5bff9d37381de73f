"""The search against brute force and greedy loops, which use teacher forcing and no cache."""

import copy
import functools
import itertools
import os
import types
from unittest import mock

import keras
import numpy as np
import pytest
from keras import ops

from kformer.backend.compiling import compile_inference
from kformer.backend.indexing import take_all
from kformer.config import END, IMPOSSIBLE, START, DecodingConfig
from kformer.decoding.beam_search import BeamSearch
from kformer.decoding.decode import DecodingTask
from kformer.decoding.translation_search import TranslationSearch
from kformer.fast.decode import FastTask
from kformer.fast.model import FastTransformer
from kformer.fast.search import run_shrinking
from tests.helpers import T5, numpy, random_model, tensor

pytestmark = pytest.mark.every_backend

VOCAB, WORDS = 7, (4, 5, 6)
SOURCE = np.array([[4, 5, 6, 3], [6, 3, 0, 0], [5, 5, 3, 0], [6, 4, 4, 3], [4, 3, 0, 0]], "int32")
LIMITS = np.array([4, 2, 3, 4, 1], "int32")
# Whether the shapes are fixed, as in the paper's search, or shrink, which jax cannot compile.
SHAPES = [True] if keras.backend.backend() == "jax" else [False, True]


def only_words(log_probs, state, time):
    """Allow words until the limit, and END anywhere but first."""
    cases = np.array([np.isin(range(VOCAB), tokens) for tokens in ((*WORDS, END), WORDS, [END])])
    case = ops.where(time < state.limit, ops.cast(ops.equal(state.last, START), "int32"), 2)
    return ops.where(ops.take(ops.convert_to_tensor(cases), case, axis=0), log_probs, IMPOSSIBLE)


def task_for(model, config, fixed):
    tokenizer = types.SimpleNamespace(start=(START,), unscored_ids=())
    return (DecodingTask if fixed else FastTask)(model, tokenizer, config)


def compiled_for(function, model, fixed, arguments=1):
    """Compile a function. TensorFlow runs the paper's search as a GPU does, under XLA."""
    with mock.patch.dict(os.environ, KFORMER_XLA=str(int(fixed))):
        return compile_inference(function, model, arguments)


def searcher(model, beam, alpha, fixed, n=1, lookahead=0, margin=None):
    """Return a function that gives the `n` best of each sentence in turn."""
    config = DecodingConfig(
        beam_size=beam,
        length_penalty=alpha,
        extra_length=11,
        lookahead=lookahead,
        beam_margin=margin,
    )
    kind = TranslationSearch if lookahead or margin else BeamSearch

    def search(source, limit):
        beam_search = kind(config, [only_words], n)
        return task_for(model, config, fixed).run(beam_search, source, limit[:, 0])[:2]

    compiled = compiled_for(search, model, fixed, arguments=2)

    def run(source, limits):
        ids, scores = compiled(source, limits[:, None])
        return [tuple(row[row > 0]) for best in ids for row in best[:n]], scores[:, :n].ravel()

    return run


def log_probs(model, source, prefixes):
    target = np.array([[START, *prefix] for prefix in prefixes], "int32")
    rows, width = target.shape
    padded = np.pad(
        target, [(0, -rows % 9), (0, -width % 3)]
    )  # jax compiles each operation for each shape
    inputs = {"source": tensor(np.tile(source, (len(padded), 1))), "target": tensor(padded)}
    logits = numpy(model(inputs))[:rows, :width].astype("float64")
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def brute_force(model, source, limit, alpha):
    scores = {}
    for length in range(1, limit + 1):
        sentences = list(itertools.product(WORDS, repeat=length))
        for words, table in zip(sentences, log_probs(model, source, sentences), strict=True):
            scores[words] = (
                table[np.arange(length + 1), [*words, END]].sum() / ((5 + length + 1) / 6) ** alpha
            )
    return sorted(scores.items(), key=lambda item: -item[1])


@functools.cache
def model_for(seed):
    return random_model(seed, vocab_size=VOCAB, norm="pre", decoder_layers=1)


@pytest.mark.parametrize("fixed", SHAPES)
@pytest.mark.parametrize(
    ("seed", "alpha", "n"), [(0, 0.6, 1), (1, 4.0, 1), (0, 0.6, 3)]
)  # 4 favours late ones
def test_a_wide_beam_equals_brute_force(seed, alpha, n, fixed):
    sentences, scores = searcher(model_for(seed), 3**4 + 3**3, alpha, fixed, n)(SOURCE, LIMITS)
    expected = [
        x
        for row in zip(SOURCE, LIMITS, strict=True)
        for x in brute_force(model_for(seed), *row, alpha)[:n]
    ]
    assert sentences == [words for words, _ in expected]
    np.testing.assert_allclose(scores, [score for _, score in expected], atol=1e-4)


def textbook_search(model, source, limit, beam, margin):
    """The best translation, and how many hypotheses were extended at each step."""
    live, finished, counts = [(0.0, ())], [], []
    while live:
        counts.append(len(live))
        tables = log_probs(model, source, [words for _, words in live])[:, -1]
        allowed = [END] if len(counts) > limit else WORDS if len(counts) == 1 else (*WORDS, END)
        offers = [
            (p + table[i], (*words, i))
            for (p, words), table in zip(live, tables, strict=True)
            for i in allowed
        ]
        kept = [
            offer
            for offer in sorted(offers, reverse=True)[:beam]
            if offer[0] >= max(offers)[0] - margin
        ]
        finished += [
            (p / ((5 + len(words)) / 6) ** 2, words[:-1]) for p, words in kept if words[-1] == END
        ]
        live = [offer for offer in kept if offer[1][-1] != END]
    return max(finished)[1], counts


@pytest.mark.parametrize("fixed", SHAPES)
def test_a_margin_drops_what_is_that_far_behind_but_not_for_n_best(fixed):
    def expected(seed, margin):
        return [
            textbook_search(model_for(seed), *row, 4, margin)[0]
            for row in zip(SOURCE, 2 * LIMITS, strict=True)
        ]

    for seed, margin in (0, 0.5), (4, 1.0):
        assert searcher(model_for(seed), 4, 2.0, fixed, margin=margin)(SOURCE, 2 * LIMITS)[
            0
        ] == expected(seed, margin)
    best = searcher(model_for(0), 4, 2.0, fixed, n=2, margin=0.5)(SOURCE, 2 * LIMITS)[0][::2]
    assert best == expected(0, 99) != expected(0, 0.5)


@pytest.mark.skipif(SHAPES[0], reason="with fixed shapes, the dead keep their rows")
def test_only_live_hypotheses_go_through_the_decoder():
    model, rows = model_for(4), []

    def extend(ids, context, cache, time, beams):
        rows.append(len(ids))
        assert len(cache[0].keys) == len(ids)
        return model.extend(ids, take_all(context, beams.sentence), cache, time)

    config = DecodingConfig(length_penalty=2, lookahead=0, beam_margin=1)
    search = TranslationSearch(config, [only_words])
    context = model.encode(tensor(SOURCE[:1]))
    state = search.start(START, tensor([8], "int32"), steps=9)
    run_shrinking(search, extend, context, model.decoder.empty_cache(1, 0), state)
    assert rows == textbook_search(model, SOURCE[0], 8, 4, 1)[1][: len(rows)]
    assert len(set(rows)) > 1


@pytest.mark.skipif(SHAPES[0], reason="jax has only the paper's search")
@pytest.mark.parametrize(
    "settings", [{}, {"beam_margin": None, "lookahead": 0}, {"no_repeat_ngram": 2}], ids=str
)
def test_the_fast_path_finds_what_the_papers_finds(tokenizer, settings):
    plain = random_model(vocab_size=len(tokenizer), norm="pre", decoder_layers=1)
    fast = FastTransformer(plain.config)
    fast.set_weights(plain.get_weights())
    config = DecodingConfig(extra_length=4, **settings)
    source = tensor(np.where(SOURCE > END, 60 * SOURCE, SOURCE))
    expected = DecodingTask(plain, tokenizer, config).translate(source)
    for model in (plain, fast):
        found = FastTask(model, tokenizer, config).translate(source)
        width = found.ids.shape[2]
        np.testing.assert_array_equal(numpy(found.ids), numpy(expected.ids)[:, :, :width])
        for ours, theirs in zip(found[1:], expected[1:], strict=True):
            np.testing.assert_allclose(numpy(ours), numpy(theirs), atol=1e-4)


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


@pytest.mark.parametrize(("lookahead", "margin"), [(0, None), (1, 3.0)])
def test_a_sentence_alone_equals_itself_in_any_batch(lookahead, margin):
    fixed = SHAPES[0]
    search, limits = (
        searcher(model_for(1), 2, 2.0, fixed, lookahead=lookahead, margin=margin),
        3 * LIMITS,
    )
    alone = [
        search(SOURCE[i : i + 1, : (SOURCE[i] > 0).sum()], limits[i : i + 1]) for i in range(5)
    ]
    assert (
        len({len(sentences[0]) for sentences, _ in alone}) > 1
    )  # so some leave the batch before others
    for seed in range(4):
        rows = np.random.default_rng(seed).choice(5, size=6)
        sentences, scores = search(SOURCE[rows], limits[rows])
        assert sentences == [alone[row][0][0] for row in rows]
        np.testing.assert_allclose(scores, [alone[row][1][0] for row in rows], atol=1e-4)


@pytest.mark.parametrize(
    ("p_end", "lookahead", "length"),
    [(0.6, 0, 11), (0.999999, 0, 1), (0.6, 5, 1), (0.6, 6, 11), (0.6, 99, 11)],
)
def test_stops_only_when_no_live_beam_can_win(p_end, lookahead, length):
    """After one word END is likeliest, but more words then cost nothing, and raise the penalty.

    With 2 + n tokens a sentence would win if `log 0.4 / (7 + n) > log 0.6 / 7`, so a lookahead must
    be 6 or more to see it.
    """
    table = np.full((13, VOCAB), -50, "float32")
    table[:11, 4] = table[11:, END] = 0
    table[1, [4, END]] = np.log([1 - p_end, p_end])

    def extend(ids, cache, time):
        return ops.zeros_like(ids, "float32")[:, :, None] + ops.take(table, time, axis=0), cache

    config = DecodingConfig(beam_size=2, length_penalty=1.0, lookahead=lookahead, beam_margin=None)
    search = TranslationSearch(config, [only_words])
    best = search.run(extend, (), search.start(START, tensor([12], "int32"), steps=13))
    assert (numpy(best.ids)[0, 0] > 0).sum() == length


@pytest.mark.parametrize("fixed", SHAPES)
@pytest.mark.parametrize(
    "variant", [{"positions": "learned", "max_length": 9}, T5], ids=["learned", "relative"]
)
def test_the_decoder_can_start_from_given_tokens(tokenizer, variant, fixed):
    model, tokenizer = random_model(vocab_size=len(tokenizer), **variant), copy.copy(tokenizer)
    tokenizer.start = (START, 300, 301)
    kind = DecodingTask if fixed else FastTask
    task = kind(model, tokenizer, DecodingConfig(extra_length=4, length_penalty=0))
    source = SOURCE[:2]
    found = compiled_for(task.translate, model, fixed)(source)
    for row, ids, score in zip(source, found.ids[:, 0], found.score[:, 0], strict=True):
        tokens = [*ids[ids > 0], END]
        table = log_probs(model, row, [[300, 301, *tokens[:-1]]])[0, 2:]
        assert score == pytest.approx(table[np.arange(len(tokens)), tokens].sum(), abs=1e-3)
        pair = tensor(row[None]), tensor([tokens], "int32")
        assert numpy(task.score(*pair)) == pytest.approx(score, abs=1e-3)
        assert task.attention(*pair).shape[3] == len(tokens)
