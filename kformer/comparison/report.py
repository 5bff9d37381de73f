"""The findings as one self-contained HTML page."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from kformer.comparison import findings
from kformer.comparison.findings import System
from kformer.comparison.significance import FEWEST_PAIRS, Comparison, margins
from kformer.corpus.reader import Corpus
from kformer.evaluation import Scores
from kformer.pages import render
from kformer.text.glossary import Glossary

SIGNATURE = rb'(?s)\s*<!doctype html>.*<link rel="icon" href="data:,">\s*<title>Evaluation of '
"""How a report begins, by which kformer knows that it may replace one."""

_EXAMPLES, _FAULTS = 10, 25  # shown in each list


def render_report(
    corpus: Corpus,
    sources: Sequence[str],
    references: Sequence[str],
    systems: list[System],
    scores: Scores,
    glossary: Glossary | None,
) -> str:
    """`systems` holds the evaluated model, and then any that it is compared with."""
    if len(systems) > 1 and systems[0].name == systems[1].name:
        systems = [systems[0], systems[1]._replace(name=f"{systems[1].name} (the other)")]
    totals = [scores, scores.against] if isinstance(scores, Comparison) else [scores]
    faults = [list(findings.faults(sources, system, glossary)) for system in systems]
    chrf = [findings.sentence_scores(system, references) for system in systems]
    return render(
        "report.html",
        test_set=" and ".join(path.name for path in corpus.paths),
        sources=sources,
        references=references,
        systems=systems,
        scores=scores,
        verdicts=scores.verdicts() if isinstance(scores, Comparison) else [],
        is_small=len(sources) < FEWEST_PAIRS,
        totals=totals,
        margins=[margins(system.translations, references) for system in systems],
        lengths=findings.by_length(sources, references, systems),
        chrf=chrf,
        differences=findings.differences,
        shown=findings.SHOWN,
        has_glossary=bool(glossary),
        fault_counts=[Counter(fault.kind for fault in found) for found in faults],
        faults=faults,
        most_faults=_FAULTS,
        **_extremes(chrf, references),
    )


def _extremes(chrf: list[list[float]], references: Sequence[str]) -> dict[str, Any]:
    """The pairs with the largest gains and losses or, for one model, with the highest and lowest scores."""
    if len(chrf) > 1:
        gains = [ours - other for ours, other in zip(*chrf, strict=True)]
        order = sorted(range(len(gains)), key=gains.__getitem__)
        best, worst = [i for i in reversed(order) if gains[i] > 0], [i for i in order if gains[i] < 0]
    else:  # of equally good ones, the longest are the most telling
        order = sorted((i for i, text in enumerate(references) if text), key=lambda i: (chrf[0][i], len(references[i])))
        best, worst = order[len(order) // 2 :][::-1], order[: len(order) // 2]
    return {"best": best[:_EXAMPLES], "worst": worst[:_EXAMPLES], "better": len(best), "worse": len(worst)}
