"""A report as one self-contained HTML page: where a model does well or badly, and what it lost."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sacrebleu.metrics import CHRF

from kformer.data.corpus import Corpus
from kformer.evaluation import quoting
from kformer.evaluation.errors import References
from kformer.evaluation.scores import FEWEST_PAIRS, Against, Comparison, Scores, margins, metrics
from kformer.protection.faults import find_faults
from kformer.protection.glossary import TERM_WORD, Glossary
from kformer.support.languages import Languages
from kformer.support.pages import render
from kformer.text.patterns import compiled

SIGNATURE = rb'(?s)\s*<!doctype html>.*<link rel="icon" href="data:,">\s*<title>Evaluation of '
"""How a report begins, by which kformer knows that it may replace one."""

_EXAMPLES = 10  # in each list
_QUOTED_FAULTS = 100  # later ones get one line each
_LENGTH_LIMITS = (5, 10, 15, 20, 30, 50)  # the most words of a source in each group but the last


class System(NamedTuple):
    """One model's translations of the test set."""

    name: str
    translations: list[str]
    truncated: set[int] | None  # the pairs that were cut short; a file does not say


class LengthGroup(NamedTuple):
    """The scores of the pairs whose sources have about the same length."""

    words: str  # such as `6–10`
    pairs: int
    scores: list[tuple[float, float]]  # each system's BLEU and chrF


class Finding(NamedTuple):
    """The faults of one kind in one translation."""

    pair: int  # its index in the test set
    kind: str  # placeholder, term, number or truncated
    texts: list[str]


def render_report(
    corpus: Corpus,
    places: Sequence[str],
    sources: Sequence[str],
    references: References,
    systems: list[System],
    scores: Scores,
    glossary: Glossary | None,
    languages: Languages,
) -> str:
    """Return the page. `systems` holds the evaluated model, and then any other."""
    totals: list[Scores | Against] = [scores]
    verdicts = []
    error_verdicts = []
    if isinstance(scores, Comparison):
        totals.append(scores.against)
        verdicts = scores.verdicts()
        error_verdicts = scores.error_verdicts()
    faults = [list(faults_of(sources, system, glossary, languages)) for system in systems]
    if scores.task == "plain":  # whose outputs need not keep anything of their sources
        faults = [[fault for fault in found if fault.kind == "truncated"] for found in faults]
    first_references = [text or "" for text in references[0]]  # the only ones that are quoted
    chrf = [sentence_scores(system, references) for system in systems]
    return render(
        "evaluation/report.html",
        test_set=" and ".join(path.name for path in corpus.paths),
        places=places,
        languages=languages,
        quoting=quoting,
        sources=sources,
        references=first_references,
        systems=systems,
        scores=scores,
        verdicts=verdicts,
        error_verdicts=error_verdicts,
        is_small=len(sources) < FEWEST_PAIRS,
        totals=totals,
        margins=[margins(system.translations, references) for system in systems],
        lengths=by_length(sources, references, systems),
        chrf=chrf,
        has_glossary=bool(glossary),
        fault_counts=[Counter(fault.kind for fault in found) for found in faults],
        faults=faults,
        most_faults=_QUOTED_FAULTS,
        **_extremes(chrf, first_references),
    )


def _extremes(chrf: list[list[float]], references: Sequence[str]) -> dict[str, Any]:
    """Return the pairs to show as examples, from each system's chrF for each pair.

    `furthest` are those with the lowest scores. Of two models, `best` and `worst` are those that
    gained and lost most. For one model, the best are those with the highest scores; of equally
    good ones, the longest are the most telling.
    """
    scored = (pair for pair, reference in enumerate(references) if reference)
    by_score = sorted(scored, key=lambda pair: (chrf[0][pair], len(references[pair])))
    half = len(by_score) // 2
    furthest = by_score[:half]
    if len(chrf) > 1:
        gains = [ours - other for ours, other in zip(*chrf, strict=True)]
        by_gain = sorted(range(len(gains)), key=gains.__getitem__)
        best = [pair for pair in reversed(by_gain) if gains[pair] > 0]
        worst = [pair for pair in by_gain if gains[pair] < 0]
    else:
        best = by_score[half:][::-1]
        worst = furthest
    return {
        "furthest": furthest[:_EXAMPLES],
        "best": best[:_EXAMPLES],
        "worst": worst[:_EXAMPLES],
        "better": len(best),
        "worse": len(worst),
    }


def by_length(
    sources: Sequence[str], references: References, systems: Sequence[System]
) -> list[LengthGroup]:
    """Return the scores of the pairs, grouped by the number of words in the source.

    In a script without spaces, each character counts as a word.
    """
    pairs_by_group: dict[int, list[int]] = defaultdict(list)
    for pair, source in enumerate(sources):
        length = sum(word[0].isalnum() for word in compiled(TERM_WORD).findall(source))
        group = bisect.bisect_left(_LENGTH_LIMITS, length)
        pairs_by_group[group].append(pair)

    bleu, chrf = metrics(references)
    # Without this, a group of one-word labels, which has no 4-grams, would score 0.
    bleu.effective_order = True

    groups = []
    for group, pairs in sorted(pairs_by_group.items()):
        group_references = [[texts[pair] for pair in pairs] for texts in references]
        scores = []
        for system in systems:
            translations = [system.translations[pair] for pair in pairs]
            bleu_score = bleu.corpus_score(translations, group_references).score
            chrf_score = chrf.corpus_score(translations, group_references).score
            scores.append((bleu_score, chrf_score))
        groups.append(LengthGroup(_range_of_lengths(group), len(pairs), scores))
    return groups


def _range_of_lengths(group: int) -> str:
    """Return the lengths in a group, such as `6–10`, or `51+` for the last."""
    shortest = _LENGTH_LIMITS[group - 1] + 1 if group > 0 else 1
    if group == len(_LENGTH_LIMITS):
        return f"{shortest}+"
    return f"{shortest}–{_LENGTH_LIMITS[group]}"


def sentence_scores(system: System, references: References) -> list[float]:
    """Return each pair's chrF, which is steadier than BLEU on a single sentence."""
    chrf = CHRF()
    scores = []
    for translation, *answers in zip(system.translations, *references, strict=True):
        given = [answer for answer in answers if answer is not None]
        scores.append(chrf.sentence_score(translation, given).score)
    return scores


def faults_of(
    sources: Sequence[str], system: System, glossary: Glossary | None, languages: Languages
) -> Iterator[Finding]:
    """Yield one finding for each kind of fault in each pair."""
    for pair, (source, translation) in enumerate(zip(sources, system.translations, strict=True)):
        by_kind: dict[str, list[str]] = defaultdict(list)
        for fault in find_faults(source, translation, glossary, languages):
            kind = fault.kind if fault.kind in ("term", "number") else "placeholder"
            by_kind[kind].append(fault.text)
        for kind, texts in by_kind.items():
            yield Finding(pair, kind, texts)
        if system.truncated and pair in system.truncated:
            yield Finding(pair, "truncated", [])
