"""The steps of `decode.py` in order, from Python. An export takes the same steps in `exporting/graph_search.py`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kformer.config import PAD, Sampling
from kformer.decoding.beam_search import IMPOSSIBLE
from kformer.decoding.decode import DecodingTask, Found
from kformer.protection.restoring import Chosen
from kformer.protection.rows import Part
from kformer.protection.search.decode import keeps_phrases, place_marks, search_with_phrases
from kformer.text.markers import TAGS

_place_phrases = functools.partial(place_marks, may_have_tags=False)


class Candidate(NamedTuple):
    chosen: Chosen
    score: float
    at_limit: bool
    unknown: float  # as in `Found`


def search_parts(
    run: Callable[..., list[Any]],
    parts: list[Part],
    n: int,
    sampling: Sampling | None,
    draws: Sequence[list[int]],
) -> list[list[Candidate]]:
    """Up to `n` translations of each part, best first. `run` is `CompiledTasks.run`, with its config."""

    def each(step: Callable[..., Any], rows: list[list[Any]], **settings: Any) -> list[Any]:
        """A step that no part needs is never compiled."""
        return run(step, *zip(*rows, strict=True), **settings) if rows else []

    def tables(i: int, rank: int) -> list[Any]:
        return [*parts[i].tables, found[i][rank].chosen.ids]

    def marked() -> list[tuple[int, int]]:
        return [
            (i, rank) for i, part in enumerate(parts) if part.marks for rank in range(len(found[i]))
        ]

    drawn, search = [draws] if sampling else [], {"n": n, "sampling": sampling}
    found = [
        _candidates(x, n)
        for x in run(DecodingTask.translate, [part.ids for part in parts], *drawn, **search)
    ]

    verdicts = zip(marked(), each(keeps_phrases, [tables(*key) for key in marked()]), strict=True)
    again = sorted({i for (i, _), is_kept in verdicts if not is_kept})
    rows = [[*parts[i].tables, *(side[i] for side in drawn)] for i in again]
    for i, better in zip(again, each(search_with_phrases, rows, **search), strict=True):
        found[i] = _candidates(better, n)

    has_tags = any(mark.kind in TAGS for part in parts for mark in part.marks)
    placed = each(place_marks if has_tags else _place_phrases, [tables(*key) for key in marked()])
    for (i, rank), places in zip(marked(), placed, strict=True):
        chosen = Chosen(found[i][rank].chosen.ids, *(table.tolist() for table in places))
        found[i][rank] = found[i][rank]._replace(chosen=chosen)
    return found


def _candidates(found: Found, n: int) -> list[Candidate]:
    """Return the first `n` of one part's translations, without those that were not found."""
    candidates = []
    for ids, score, at_limit, unknown in zip(*found, strict=True):
        if score > IMPOSSIBLE / 2:
            chosen = Chosen(ids[ids != PAD].tolist())
            candidates.append(Candidate(chosen, score, bool(at_limit), float(unknown)))
    return candidates[:n]
