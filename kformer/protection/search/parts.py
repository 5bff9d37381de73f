"""Translating the parts of rows from Python, by taking the steps of `decode.py` in order.

A SavedModel takes the same steps in `exporting/graph_search.py`.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from kformer.config import IMPOSSIBLE, PAD, Sampling
from kformer.protection.restoring import Chosen
from kformer.protection.rows import Part
from kformer.text.markers import TAGS

Step = Literal[
    "translate",
    "keeps_phrases",
    "search_with_phrases",
    "place_marks",
    "place_phrases",  # the same where there are no tags, which needs no model
    "score",
    "attention",
]
"""What an engine can do with ids. Each is a function in `decode.py` here, or in `decoding/`."""

Run = Callable[..., list[Any]]
"""`Engine.run`, with its config."""


class Candidate(NamedTuple):
    """One translation of one part. The last three fields are as in `Found`."""

    chosen: Chosen
    score: float
    at_limit: bool
    unknown: float


class _MarkedCandidate(NamedTuple):
    """A candidate for a part that has marks: where it is in the results, and a step's inputs."""

    part: int
    rank: int
    tables: list[Any]  # the part's tables, and then the candidate's ids


def search_parts(
    run: Run,
    parts: list[Part],
    n: int,
    sampling: Sampling | None,
    draws: Sequence[list[int]],
) -> list[list[Candidate]]:
    """Return up to `n` translations of each part, best first.

    With `sampling`, `draws` holds each part's random numbers.
    """
    sides: list[Sequence[list[int]]] = [[part.ids for part in parts]]
    if sampling:
        sides.append(draws)
    plain = run("translate", *sides, n=n, sampling=sampling)
    candidates = [_candidates(found, n) for found in plain]

    to_repeat = _parts_that_lost_a_phrase(run, parts, candidates)
    inputs = [[*parts[i].tables, draws[i]] if sampling else parts[i].tables for i in to_repeat]
    constrained = _run_on_each(run, "search_with_phrases", inputs, n=n, sampling=sampling)
    for i, found in zip(to_repeat, constrained, strict=True):
        candidates[i] = _candidates(found, n)

    _place_marks(run, parts, candidates)
    return candidates


def _parts_that_lost_a_phrase(
    run: Run, parts: list[Part], candidates: list[list[Candidate]]
) -> list[int]:
    """Return the indices of the parts with a candidate that lacks one of the part's phrases."""
    marked = _with_marks(parts, candidates)
    verdicts = _run_on_each(run, "keeps_phrases", [entry.tables for entry in marked])
    lost = {entry.part for entry, is_kept in zip(marked, verdicts, strict=True) if not is_kept}
    return sorted(lost)


def _place_marks(run: Run, parts: list[Part], candidates: list[list[Candidate]]) -> None:
    """Record in `candidates` where the phrases stand in each, and where the tags go."""
    by_step: dict[Step, list[_MarkedCandidate]] = {"place_marks": [], "place_phrases": []}
    for entry in _with_marks(parts, candidates):
        has_tags = any(mark.kind in TAGS for mark in parts[entry.part].marks)
        by_step["place_marks" if has_tags else "place_phrases"].append(entry)

    for step, marked in by_step.items():
        placed = _run_on_each(run, step, [entry.tables for entry in marked])
        for entry, (begin, end, order) in zip(marked, placed, strict=True):
            candidate = candidates[entry.part][entry.rank]
            chosen = Chosen(candidate.chosen.ids, begin.tolist(), end.tolist(), order.tolist())
            candidates[entry.part][entry.rank] = candidate._replace(chosen=chosen)


def _with_marks(parts: list[Part], candidates: list[list[Candidate]]) -> list[_MarkedCandidate]:
    """Return every candidate of the parts that have marks."""
    return [
        _MarkedCandidate(i, rank, [*part.tables, candidate.chosen.ids])
        for i, part in enumerate(parts)
        if part.marks
        for rank, candidate in enumerate(candidates[i])
    ]


def _run_on_each(run: Run, step: Step, inputs: list[list[Any]], **settings: Any) -> list[Any]:
    """Return a step's result for each list of tables. A step that no part needs is not compiled."""
    if not inputs:
        return []
    sides = zip(*inputs, strict=True)
    return run(step, *sides, **settings)


def _candidates(found: tuple[np.ndarray, ...], n: int) -> list[Candidate]:
    """Return the first `n` translations in one part's row of `Found`, if so many were found."""
    candidates = []
    for ids, score, at_limit, unknown in zip(*found, strict=True):
        if score > IMPOSSIBLE / 2:
            chosen = Chosen(ids[ids != PAD].tolist())
            candidates.append(Candidate(chosen, float(score), bool(at_limit), float(unknown)))
    return candidates[:n]
