"""Spans, tags and terms survive with any weights."""

import itertools
import random
import re

import keras
import numpy as np
import pytest

import kformer
from kformer.config import END
from kformer.protection.search.tables import Amounts, Marks
from kformer.text.markers import CLOSE, NUMBER, OPEN, ORDERED, PLACEHOLDER, Marked, Span
from tests import marked_text
from tests.helpers import HELD_OUT, numpy, obsessed_with, random_model, randomised, tensor
from tests.marked_text import GLOSSARY, check, sample

COUNT = 40 if keras.backend.backend() == "tensorflow" else 8


@pytest.fixture(scope="module")
def signs():
    """A vocabulary that spells placeholders, so that a model can also write stray ones."""
    generator = random.Random(0)
    return kformer.Tokenizer.train(
        [(sample(generator).text, " ".join(GLOSSARY.values())) for _ in range(300)], 420
    )


@pytest.fixture(scope="module")
def compiled_once(signs):
    model = random_model(vocab_size=len(signs), decoder_layers=1, norm="pre")
    return kformer.Translator(
        model, signs, protect=True, extra_length=12, beam_size=2, max_source_length=60
    )


@pytest.fixture
def untrained(compiled_once):
    randomised(compiled_once.model)  # a test may have given it other weights
    return compiled_once


def samples(seed, count=COUNT):
    generator = random.Random(seed)
    return [sample(generator, more=marked_text.UNSPELLABLE) for _ in range(count)]


def terms_in(text):
    text = re.sub("red bridge", "|", text)
    words = re.findall(r"\b(?:baker|bridge)\b|好|\|", text)
    return [GLOSSARY["red bridge" if word == "|" else word] for word in words]


@pytest.mark.every_backend
@pytest.mark.parametrize("seed", range(3))
def test_spans_tags_and_terms_survive_random_weights(untrained, seed):
    generator = np.random.default_rng(seed)
    untrained.model.set_weights(
        [generator.normal(0, 0.2 + seed, w.shape) for w in untrained.model.weights]
    )
    sources = samples(seed)
    for source, result in zip(
        sources, untrained.search([s.text for s in sources], glossary=GLOSSARY), strict=True
    ):
        check(source, result.translation)
        for term in terms_in(source.text):
            assert result.translation.lower().count(term.lower()) >= terms_in(source.text).count(
                term
            )


@pytest.mark.every_backend
def test_a_translation_does_not_depend_on_its_batch(untrained):
    texts = [source.text for source in samples(5, COUNT // 4)] + [
        "sells a bridge",
        "my sister",
        "***",
    ]
    together = untrained.search(texts, glossary=GLOSSARY)
    alone = [untrained.search([text], glossary=GLOSSARY)[0] for text in texts]
    assert [r.translation for r in together] == [r.translation for r in alone]
    np.testing.assert_allclose([r.score for r in together], [r.score for r in alone], rtol=1e-4)


def test_the_score_is_the_models_own_and_the_term_is_among_the_ids(untrained):
    texts = ["the baker sells %s", "a <b>red bridge</b> 4817"]
    results = untrained.search(texts, glossary=GLOSSARY)
    scores = untrained.score(texts, [result.ids for result in results], glossary=GLOSSARY)
    np.testing.assert_allclose([result.score for result in results], scores, rtol=1e-3)
    assert "Konditor" in untrained.tokenizer.decode(results[0].ids)


def test_another_glossary_compiles_nothing(untrained):
    untrained.search(["the baker"], glossary={"baker": "Steg"})
    compiled = dict(untrained.engine._functions)
    many = {f"word{i}": f"Wort{i}" for i in range(50_000)} | {"sister": "gut"}
    assert (
        "gut"
        in untrained.search(["my sister"], glossary=many, keep_lines=True, protect=False)[
            0
        ].translation
    )
    assert untrained.engine._functions == compiled


@pytest.mark.parametrize("method", ["n_best", "sample", "greedy", "no_repeats"])
def test_they_survive_every_way_of_decoding(untrained, method):
    sources = samples(7)
    texts = [source.text for source in sources]
    results = {
        "n_best": lambda: untrained.n_best(texts, 3),
        "sample": lambda: untrained.sample(texts, top_k=50, seed=0),
        "greedy": lambda: untrained.search(texts, beam_size=1),
        "no_repeats": lambda: untrained.search(texts, no_repeat_ngram=1),
    }[method]()
    for source, found in zip(sources, results, strict=True):
        for result in found if method == "n_best" else [found]:
            check(source, result.translation)


@pytest.mark.parametrize(
    "favourites",
    [["%", "s"], ["4", "8"], ["{", "0", "}"], ["<", "b", ">"], ["</s>", "a"]],
    ids="".join,
)
@pytest.mark.slow
def test_they_survive_a_model_that_writes_little_else(signs, favourites):
    translator = obsessed_with(
        [signs.pieces.index(p) for p in favourites], signs, protect=True, extra_length=6
    )
    for source, result in zip(
        sources := samples(8), translator.search([s.text for s in sources]), strict=True
    ):
        check(source, result.translation)


@pytest.mark.parametrize("name", ["t5", "classic"])
@pytest.mark.slow
def test_they_survive_a_vocabulary_that_cannot_spell_them(imported, name):
    translator = kformer.load(imported(name))
    assert 1 in translator.tokenizer.encode("{0}")
    for source, result in zip(
        sources := samples(9), translator.search([s.text for s in sources]), strict=True
    ):
        check(source, result.translation)
        assert 1 not in result.ids


def test_the_search_finds_the_best_translation_that_holds_the_term(tokenizer):
    """With a beam that holds every prefix of the three tokens that this model knows."""
    a, b, term = [i for i, piece in enumerate(tokenizer.pieces) if re.fullmatch("▁[a-z]+", piece)][
        :3
    ]
    model = random_model(3, vocab_size=len(tokenizer), output_bias=True, decoder_layers=1)
    model.embedding.bias.assign(
        np.where(np.isin(np.arange(len(tokenizer)), [a, b, term, END]), 0, -50)
    )
    translator, glossary = (
        kformer.Translator(model, tokenizer, extra_length=2, beam_size=90),
        {"x": tokenizer.decode([term])},
    )
    allowed = [
        (*ids, END)
        for n in range(1, 5)
        for ids in itertools.product((a, b, term), repeat=n)
        if term in ids
    ]
    scores = translator.score(["the x"] * len(allowed), allowed, glossary=glossary)
    assert translator.search(["the x"], glossary=glossary)[0].ids == allowed[np.argmax(scores)]


def test_tags_change_nothing_else(translator):
    sources = [source for source, _ in HELD_OUT[:30]]
    tagged = [re.sub(r" (\w+)", r" <b>\1</b>", source, count=1) for source in sources]
    assert [
        re.sub("</?b>", "", text) for text in translator.translate(tagged)
    ] == translator.translate(sources)


def test_a_term_too_long_for_the_limit_is_flagged_and_not_lost(untrained):
    term = " ".join(["Rialto di Venezia"] * 20)
    (result,) = untrained.search(["the bridge and %s"], glossary={"bridge": term})
    assert result.truncated and term in result.translation and "%s" in result.translation


def test_the_samples_are_not_trivial():
    sources = samples(0, 100)
    assert {span for source in sources for span in source.spans} >= set(marked_text.PLAIN)
    assert any(children for source in sources for _, children in source.tree)


@pytest.mark.every_backend
def test_a_number_is_recognised_in_other_tokens(signs):
    amounts, source = Amounts(signs), signs.encode("1,024,817")
    marks = Marks(*(tensor([[x]], "int32") for x in (ord(NUMBER), 0, len(source), 0)))
    wanted = numpy(amounts.of_marks(tensor([source], "int32"), marks)).item()
    for text, is_same in {
        "a 1.024.817": True,
        "1024817": True,
        "1.24.817": False,
        "1.024 a817": False,
    }.items():
        last = tensor([[[0, 0]]], "int32")
        for time, token in enumerate(signs.encode(text)):
            value, since, _ = amounts.after(
                last, tensor([[[token]]], "int32"), tensor(time, "int32")
            )
            last = keras.ops.concatenate([value, since], axis=2)
        assert (numpy(value).item() == wanted) == is_same


def test_spans_that_a_parser_has_marked_need_no_pattern(untrained):
    text = 'the ~A sells «red $x» <a href="~A">bridge</a>'
    kinds = {"~A": ORDERED, "$x": PLACEHOLDER, "«": OPEN, "»": CLOSE}
    pieces = [Span(kinds[x], x) if x in kinds else x for x in re.split(r"(~A|\$x|[«»])", text)]
    (result,) = untrained.search([Marked.of(pieces)])
    assert all(
        result.translation.count(span) == text.count(span) for span in [*kinds, '<a href="~A">']
    )
    assert result.translation.index("«") < result.translation.index("»")
