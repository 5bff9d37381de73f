import math

import numpy as np
import pytest
import sacrebleu

import kformer
from kformer.config import END, START
from kformer.engine.fixed_shapes import plan_fixed_groups
from tests.helpers import HELD_OUT, TRAINING, numpy, obsessed_with, write_corpus

SOURCES, REFERENCES = map(list, zip(*HELD_OUT, strict=True))


def test_it_has_learnt_to_translate(translator):
    assert np.mean(np.array(translator.translate(SOURCES)) == np.array(REFERENCES)) > 0.7


def test_lines_keep_their_order_and_blanks(translator):
    lines = ["", *SOURCES * 3, " \t", "My sister", "\u2028"]
    alone = {line: translator.translate(line) for line in set(lines)}
    assert translator.translate(iter(lines)) == [alone[line] for line in lines]
    assert [line for line in lines if not alone[line].strip("\u2028")] == ["", " \t", "\u2028"]
    assert translator.translate([]) == []


def test_the_score_is_the_log_probability_over_the_length_penalty(translator):
    (result,) = translator.search(SOURCES[:1])
    source, ids = map(translator.tokenizer.encode, (SOURCES[0], result.translation))
    logits = numpy(
        translator.model(
            {"source": np.array([[*source, END]]), "target": np.array([[START, *ids]])}
        )
    )[0]
    log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    expected = (
        log_probs[np.arange(len(ids) + 1), [*ids, END]].sum() / ((5 + len(ids) + 1) / 6) ** 0.6
    )
    assert result.score == pytest.approx(expected, abs=1e-4) and not result.truncated


def test_no_translation_is_empty_or_holds_a_line_break(tokenizer):
    newline, word = tokenizer.pieces.index("<0x0A>"), tokenizer.pieces.index("x")
    translator = obsessed_with(
        [0, 1, START, newline, END, tokenizer.space_id, word], tokenizer, beam_size=1
    )
    assert translator.translate("anything.") == "x"


def test_each_sentence_has_its_own_length_limit(tokenizer, capsys):
    translator = obsessed_with([tokenizer.pieces.index("x")], tokenizer, beam_size=1)
    results = translator.search(["the", SOURCES[0]])
    assert [len(r.translation) for r in results] == [
        len(tokenizer.encode(s)) + 50 for s in ("the", SOURCES[0])
    ]
    assert all(r.truncated and -100 < r.score < 0 for r in results)
    translator.translate(["", "the"])
    assert "1 of 2 translations were cut short, first number 2" in capsys.readouterr().err


def test_a_paragraph_is_its_sentences_unless_splitting_is_off(translator):
    (whole,), each = translator.search([" ".join(SOURCES[:4])]), translator.search(SOURCES[:4])
    assert whole.translation == " ".join(r.translation for r in each) and not whole.truncated
    assert whole.score == pytest.approx(sum(r.score for r in each), abs=1e-4)
    (unsplit,) = translator.search(
        [" ".join(SOURCES[:4])], split_sentences=False, max_source_length=200
    )
    assert unsplit.ids.count(END) == 1


def test_a_sentence_longer_than_any_in_training_is_translated_in_parts(translator):
    longest = max(len(translator.tokenizer.encode(source)) for source, _ in TRAINING)
    word = max((piece for piece in translator.tokenizer.pieces if piece[0] == "▁"), key=len)[1:]
    results = translator.search(
        [" ".join([word] * count) for count in (longest - 2, longest + 1, 6 * longest)]
    )
    assert [r.ids.count(END) for r in results[:2]] == [1, 2] and results[2].ids.count(END) >= 6


def test_evaluate_scores_every_pair(translator, tmp_path):
    pairs = [("", "Nicht übersetzt."), (SOURCES[0], ""), *HELD_OUT[:20]]
    sources, references = zip(*pairs, strict=True)
    expected = sacrebleu.corpus_bleu(translator.translate(sources), [references]).score
    assert translator.evaluate(*write_corpus(tmp_path, pairs)).bleu == pytest.approx(expected)
    assert translator.evaluate(pairs).bleu == pytest.approx(expected)


def test_evaluate_scores_what_translate_gives_for_a_source_of_several_lines(translator):
    source = "\n\n".join(text.rstrip(".") for text in SOURCES[:2])
    translation = translator.translate(source)
    assert translation != translator.translate(" ".join(source.split()))
    assert translator.evaluate([(source, translation)]).chrf == pytest.approx(100)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, {}, "NoneType"),
        (b"x", {}, "bytes"),
        (["a", 1.5], {}, "Sentence 2"),
        ("a", {"beam_size": 0}, "beam_size"),
    ],
)
def test_bad_input_is_named(translator, text, options, message):
    with pytest.raises(kformer.KformerError, match=message):
        translator.translate(text, **options)


def test_fixed_shapes_are_few_whatever_the_input():
    """On jax, each is one compilation."""
    generator, shapes = np.random.default_rng(0), set()
    for count in generator.geometric(0.05, 300):
        lengths = np.minimum(generator.lognormal(3, 1.5, count), 1024).astype(int).tolist()
        groups = list(plan_fixed_groups(lengths))
        assert sorted(i for members, _, _ in groups for i in members) == list(range(count))
        assert all(
            len(members) <= rows and lengths[members[0]] < width for members, rows, width in groups
        )
        shapes |= {(rows, width) for _, rows, width in groups}
    assert len(shapes) <= 13


def test_the_types_of_results_are_public(translator):
    assert type(translator.search(["the"])[0]) is kformer.Translation
    assert type(translator.evaluate([("the", "der")])) is kformer.Scores
    assert type(translator.attention("the")) is kformer.Attention


def test_confidence_is_the_geometric_mean_of_the_tokens_probabilities(translator):
    text = " ".join(source for source, _ in HELD_OUT[:2])
    (result,) = translator.search([text])
    (log_probability,) = translator.score([text], [result.ids], length_penalty=0)
    assert result.confidence == pytest.approx(math.exp(log_probability / len(result.ids)), rel=1e-3)
