"""A row's `Translation`: what the search found for its parts, added up and checked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kformer.config import END, Task
from kformer.protection.faults import MISSING_LETTER, faults_to_report, find_faults
from kformer.protection.rows import Row
from kformer.protection.search.parts import Candidate
from kformer.support.languages import Languages
from kformer.support.messages import warn


@dataclass(frozen=True)
class Translation:
    """The translation of one text, and what is known about its quality.

    Attributes:
        translation: the text.
        score: the log-probability over the length penalty, summed over the sentences.
        truncated: whether the source was too long, a word was cut in two, or the translation of a
            sentence reached its limit.
        ids: the tokens that the search chose, with END after each sentence.
        confidence: the geometric mean of those tokens' probabilities, and less where a letter is
            missing.
        faults: the placeholders, tags, terms and numbers that are not as in the source, and a
            missing letter.
    """

    translation: str
    score: float
    truncated: bool
    ids: tuple[int, ...]
    confidence: float = 1.0
    faults: tuple[str, ...] = ()


def group_by_rank(found: list[list[Candidate]], n: int) -> list[tuple[Candidate, ...]]:
    """Return the best candidate of each of a row's parts, then the second best of each, and so on.

    The part with the fewest candidates decides how many groups there are. A row with nothing to
    search, such as a blank one, gets `n` empty groups.
    """
    if not found:
        return [()] * n
    return list(zip(*found, strict=False))


def assess(
    text: str,
    row: Row,
    candidates: Sequence[Candidate],
    length_penalty: float,
    languages: Languages,
    task: Task,
) -> Translation:
    """Return `text`, which was written from these candidates, with its score and its faults.

    The output of a plain task need not keep anything of its source, so it is not checked.
    """
    faults = []
    if task == "translation":
        faults = [fault.text for fault in find_faults(row.given, text, row.glossary, languages)]
    confidence = _mean_probability(candidates, length_penalty)
    unknown = max((candidate.unknown for candidate in candidates), default=0.0)
    if unknown:
        faults.append(MISSING_LETTER)
        confidence *= 1 - unknown
    return Translation(
        translation=text,
        score=float(sum(candidate.score for candidate in candidates)),
        truncated=row.truncated or any(candidate.at_limit for candidate in candidates),
        ids=_joined_ids(row, candidates),
        confidence=confidence,
        faults=tuple(faults),
    )


def _mean_probability(candidates: Sequence[Candidate], length_penalty: float) -> float:
    """Return the geometric mean of the probabilities of all the tokens, each END included."""
    log_prob = sum(_log_prob(candidate, length_penalty) for candidate in candidates)
    tokens = sum(len(candidate.chosen.ids) + 1 for candidate in candidates)
    return math.exp(min(log_prob, 0) / max(tokens, 1))


def _log_prob(candidate: Candidate, length_penalty: float) -> float:
    """Return a candidate's log-probability, which the search divided by the length penalty."""
    length = len(candidate.chosen.ids) + 1  # with END
    return candidate.score * ((5 + length) / 6) ** length_penalty


def _joined_ids(row: Row, candidates: Sequence[Candidate]) -> tuple[int, ...]:
    """Return the ids of all of a row's sentences, with END after each, even one that was copied."""
    remaining = iter(candidates)
    ids: list[int] = []
    for part in row.parts:
        if not part.has_words:
            continue
        if part.is_searched:
            ids += next(remaining).chosen.ids
        ids.append(END)
    return tuple(ids)


def without_repeats(results: list[Translation]) -> list[Translation]:
    """Keep the first result with each text. Different tokens can spell the same one."""
    by_text: dict[str, Translation] = {}
    for result in results:
        by_text.setdefault(result.translation, result)
    return list(by_text.values())


def warn_of_truncated(flags: list[bool], things: str) -> None:
    """Warn if any of the `things`, such as "pairs", were cut short, and name the first."""
    if any(flags):
        first = flags.index(True) + 1
        warn(f"{sum(flags)} of {len(flags)} {things} were cut short, first number {first}")


def warn_of_faults(results: Sequence[Translation], is_protected: bool | None) -> None:
    """Warn if any of the translations have faults, and quote the first."""
    reported = [faults_to_report(result.faults, is_protected) for result in results]
    faulty = [(number, faults) for number, faults in enumerate(reported, 1) if faults]
    if faulty:
        number, faults = faulty[0]
        warn(
            f"{len(faulty)} of {len(results)} translations have faults, "
            f"first number {number}: {faults[0]}"
        )
