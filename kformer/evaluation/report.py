"""A report as one self-contained HTML page: where a model does well or badly, and what it lost."""

import bisect
import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sacrebleu.metrics import CHRF

from kformer.data.corpus import Corpus
from kformer.evaluation.scores import FEWEST_PAIRS, Comparison, Scores, margins, metrics
from kformer.pages import render
from kformer.protection.faults import find_faults
from kformer.protection.glossary import TERM_WORD, Glossary
from kformer.text.patterns import compiled

SIGNATURE = rb'(?s)\s*<!doctype html>.*<link rel="icon" href="data:,">\s*<title>Evaluation of '
"""How a report begins, by which kformer knows that it may replace one."""

_EXAMPLES, _FAULTS = 10, 100  # quoted in each list; later faults get one line each
SHOWN = 1000  # characters of one text; marking differences takes quadratic time
_LENGTH_LIMITS = (5, 10, 15, 20, 30, 50)


class System(NamedTuple):
    """One model's translations of the test set."""

    name: str
    translations: list[str]
    truncated: set[int] | None  # a file of translations does not say


class LengthGroup(NamedTuple):
    words: str
    pairs: int
    scores: list[tuple[float, float]]  # each system's BLEU and chrF


class Finding(NamedTuple):
    pair: int
    kind: str
    texts: list[str]


def render_report(
    corpus: Corpus,
    places: Sequence[str],
    sources: Sequence[str],
    references: Sequence[str],
    systems: list[System],
    scores: Scores,
    glossary: Glossary | None,
) -> str:
    """`systems` holds the evaluated model, and then any that it is compared with."""
    totals = [scores, scores.against] if isinstance(scores, Comparison) else [scores]
    faults = [list(faults_of(sources, system, glossary)) for system in systems]
    chrf = [sentence_scores(system, references) for system in systems]
    return render(
        "evaluation/report.html",
        test_set=" and ".join(path.name for path in corpus.paths),
        places=places,
        excerpt=excerpt,
        sources=sources,
        references=references,
        systems=systems,
        scores=scores,
        verdicts=scores.verdicts() if isinstance(scores, Comparison) else [],
        is_small=len(sources) < FEWEST_PAIRS,
        totals=totals,
        margins=[margins(system.translations, references) for system in systems],
        lengths=by_length(sources, references, systems),
        chrf=chrf,
        differences=differences,
        shown=SHOWN,
        has_glossary=bool(glossary),
        fault_counts=[Counter(fault.kind for fault in found) for found in faults],
        faults=faults,
        most_faults=_FAULTS,
        **_extremes(chrf, references),
    )


def _extremes(chrf: list[list[float]], references: Sequence[str]) -> dict[str, Any]:
    """The pairs with the largest gains and losses or, for one model, the highest scores; and the lowest scores."""
    order = sorted((i for i, text in enumerate(references) if text), key=lambda i: (chrf[0][i], len(references[i])))
    furthest = order[: len(order) // 2]
    if len(chrf) > 1:
        gains = [ours - other for ours, other in zip(*chrf, strict=True)]
        order = sorted(range(len(gains)), key=gains.__getitem__)
        best, worst = [i for i in reversed(order) if gains[i] > 0], [i for i in order if gains[i] < 0]
    else:  # of equally good ones, the longest are the most telling
        best, worst = order[len(order) // 2 :][::-1], furthest
    lists = {"best": best, "worst": worst, "furthest": furthest}
    return {name: pairs[:_EXAMPLES] for name, pairs in lists.items()} | {"better": len(best), "worse": len(worst)}


def by_length(sources: Sequence[str], references: Sequence[str], systems: Sequence[System]) -> list[LengthGroup]:
    """Grouped by the words in the source. In a script without spaces, each character counts as a word."""
    members: dict[int, list[int]] = {}
    for i, source in enumerate(sources):
        length = sum(word[0].isalnum() for word in _words(source))
        members.setdefault(bisect.bisect_left(_LENGTH_LIMITS, length), []).append(i)
    names = [f"{low + 1}–{high}" for low, high in zip((0, *_LENGTH_LIMITS), _LENGTH_LIMITS, strict=False)]
    names.append(f"{_LENGTH_LIMITS[-1] + 1}+")
    bleu, chrf = metrics(references)
    bleu.effective_order = True  # or a group of one-word labels, which has no 4-grams, would score 0

    def scores(system: System, group: list[int]) -> tuple[float, float]:
        texts = [system.translations[i] for i in group], [[references[i] for i in group]]
        return bleu.corpus_score(*texts).score, chrf.corpus_score(*texts).score

    return [
        LengthGroup(names[key], len(group), [scores(system, group) for system in systems])
        for key, group in sorted(members.items())
    ]


def sentence_scores(system: System, references: Sequence[str]) -> list[float]:
    """chrF, which is steadier than BLEU on a single sentence."""
    chrf, pairs = CHRF(), zip(system.translations, references, strict=True)
    return [chrf.sentence_score(translation, [reference]).score for translation, reference in pairs]


def differences(text: str, other: str) -> list[tuple[str, bool]]:
    """`text` in runs of words, each with whether `other` lacks it there."""
    words = _words(text[:SHOWN])
    edits = difflib.SequenceMatcher(None, words, _words(other[:SHOWN]), autojunk=False)
    runs: list[tuple[str, bool]] = []
    for edit, start, end, *_ in edits.get_opcodes():
        run = "".join(words[start:end])
        differs = edit != "equal" or (run.isspace() and bool(runs) and runs[-1][1])  # a lone space joins two edits
        if runs and runs[-1][1] == differs:
            run = runs.pop()[0] + run
        runs += [(run, differs)] * bool(run)
    return runs + [("…", False)] * (len(text) > SHOWN)


def faults_of(sources: Sequence[str], system: System, glossary: Glossary | None) -> Iterator[Finding]:
    for i, (source, translation) in enumerate(zip(sources, system.translations, strict=True)):
        by_kind: dict[str, list[str]] = {}
        for kind, text in find_faults(source, translation, glossary):
            by_kind.setdefault(kind if kind in ("term", "number") else "placeholder", []).append(text)
        yield from (Finding(i, kind, texts) for kind, texts in by_kind.items())
        if i in (system.truncated or ()):
            yield Finding(i, "truncated", [])


def excerpt(text: str, other: str, faults: Sequence[str]) -> str:
    """The part of a long text that holds what a fault names, or else lies as far into it as that does in `other`."""
    named = [word for fault in faults for word in fault.removesuffix("…").split()[2:] if word != "to"]
    shares = (
        side.find(word) / len(side)
        for side in (text, other)
        for word in named
        if side.count(word) > (side is text and other.count(word))
    )
    start = max(0, min(int(next(shares, 0) * len(text)) - SHOWN // 2, len(text) - SHOWN))
    return "…" * bool(start) + text[start : start + SHOWN] + "…" * (len(text) > start + SHOWN)


def _words(text: str) -> list[str]:
    return compiled(TERM_WORD).findall(text)
