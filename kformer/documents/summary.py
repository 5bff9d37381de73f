"""What the filling of a file did, as counts and as lines for the user."""

import heapq
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kformer.documents.filling import MODEL, Filling, kind_of
from kformer.formats.document import Document, Filled, Unit
from kformer.formats.notes import quoted

_LISTED = 10  # of the least confident entries


@dataclass(frozen=True)
class FileCounts:
    """What `translate_file` did with a file's entries. Printing it gives the summary."""

    total: int
    from_memory: int
    from_model: int
    left: dict[str, int]  # untranslated, for each reason
    fuzzy: int  # waiting for review, and not touched
    least_confident: list[tuple[int, float]]  # lines of the output, each with its confidence
    summary: str = field(repr=False)

    def __str__(self) -> str:
        return self.summary


def summarise(
    document: Document,
    filling: Filling,
    drafts: Mapping[Unit, Filled],
    output: str,
    draft_list: Path | None,
) -> FileCounts:
    """Return the counts for a document that has been written to `output`."""
    by_model = [unit for unit in drafts if drafts[unit].origin == MODEL]
    from_memory = len(drafts) - len(by_model)
    lines = [
        f"wrote {output}: {len(drafts):,} of {len(document.units):,} {document.done} "
        f"({len(by_model):,} by the model, {from_memory:,} from memory)"
    ]
    if draft_list:
        advice = "to approve one, edit it or delete its line there"
        lines.append(f"the drafts are listed in {draft_list}; {advice}")
    if filling.untouched:
        can_be_redone = any(unit.state == "fuzzy" for unit in filling.untouched)
        advice = "; --redo-fuzzy translates the fuzzy ones again" if can_be_redone else ""
        lines.append(f"not touched: {len(filling.untouched):,} fuzzy or unreviewed{advice}")
    lines += document.original.notes.lines()

    least_confident = []
    if by_model:
        lines.append(f"least confident, by their lines in {output}:")
    for unit in heapq.nsmallest(_LISTED, by_model, key=lambda unit: drafts[unit].confidence):
        line = document.result.new_lines.get(unit, unit.line)
        least_confident.append((line, drafts[unit].confidence))
        lines.append(f"  line {line}, {drafts[unit].confidence:.2f}: {quoted(unit.source)}")

    return FileCounts(
        total=len(document.units),
        from_memory=from_memory,
        from_model=len(by_model),
        left=dict(Counter(map(kind_of, filling.left.values()))),
        fuzzy=len(filling.untouched),
        least_confident=least_confident,
        summary="\n".join(lines),
    )
