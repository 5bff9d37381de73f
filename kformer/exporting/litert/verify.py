"""Checking a new LiteRT export against the Keras model, before a server can see it."""

from pathlib import Path

from kformer.decoding.beam_search import length_penalty
from kformer.exporting.litert.convert import refusal
from kformer.exporting.verify import check_scores, check_translation, sample_texts, unoptimised
from kformer.protection.glossary import Glossary, joined
from kformer.storage.model_folder import Stored
from kformer.support.messages import KformerError
from kformer.translator import Translation, load, translator_of

_INT8_TOLERANCE = 0.25  # of a token's log-probability, on average
_UNLIKELY = "Zq 7 x"  # as a term's translation, it makes the constrained search run


def check(stored: Stored, path: Path, glossary: Glossary | None, int8: bool) -> None:
    """Load the export at `path`, run each signature, and refuse it unless it answers as Keras does.

    In int8 it may choose other words, so it must only score its own choice much as Keras does.
    """
    texts = sample_texts(stored.tokenizer, glossary)
    forced = Glossary([(texts[0], _UNLIKELY)])
    all_terms = joined(glossary, forced)
    light = load(path)
    try:
        results = light.search(texts, glossary=forced)
        targets = [result.ids for result in results]
        scores = [score for score, _ in light.scored_pairs(texts, targets, glossary=forced)]
    except RuntimeError as error:
        raise refusal(stored.model.config, f"its interpreter says {str(error)!r:.200}") from error

    original = translator_of(stored)
    with unoptimised():
        expected_pairs = original.scored_pairs(texts, targets, glossary=all_terms)
        expected_scores = [score for score, _ in expected_pairs]
        if int8:
            _check_rounding(results, scores, expected_scores, stored.decoding.length_penalty)
            return
        expected_results = original.search(texts, glossary=all_terms)
    check_scores(scores, expected_scores)
    for text, result, expected in zip(texts, results, expected_results, strict=True):
        check_translation(text, result.translation, result.score, expected)


def _check_rounding(
    results: list[Translation], scores: list[float], expected: list[float], alpha: float
) -> None:
    """Refuse an int8 export whose search, or whose scoring, is far from the model's scores."""
    error = 0.0
    for result, score, expected_score in zip(results, scores, expected, strict=True):
        difference = max(abs(score - expected_score), abs(result.score - expected_score))
        error += difference * float(length_penalty(len(result.ids), alpha))
    per_token = error / sum(len(result.ids) for result in results)
    if not per_token <= _INT8_TOLERANCE:  # which NaN is not
        raise KformerError(
            f"In int8, this model's log-probabilities are off by {per_token:.2f} a token, so the "
            "export was discarded; export it without --int8."
        )
