"""What a report says beyond the scores: where a model does well or badly, and what it lost."""

import bisect
import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sacrebleu.metrics import CHRF

from kformer.evaluation import metrics
from kformer.text import spans
from kformer.text.cleaning import clean
from kformer.text.glossary import WORD, Glossary, fold
from kformer.text.sentences import MAX_ROW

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


class Fault(NamedTuple):
    pair: int
    kind: str
    lost: list[str]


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


def faults(sources: Sequence[str], system: System, glossary: Glossary | None) -> Iterator[Fault]:
    for i, (source, translation) in enumerate(zip(sources, system.translations, strict=True)):
        marked = spans.hide(source[:MAX_ROW], protect=True, keep_lines=False)
        if lost := _missing(list(map(clean, marked.spans)), clean(translation)):
            yield Fault(i, "placeholder", lost)
        terms = glossary.split(clean(marked.text))[1::2] if glossary else []
        if lost := [term for term in dict.fromkeys(terms) if fold(term) not in fold(translation)]:
            yield Fault(i, "term", lost)
        if i in (system.truncated or ()):
            yield Fault(i, "truncated", [])


def _missing(wanted: list[str], text: str) -> list[str]:
    return [span for span, count in Counter(wanted).items() if text.count(span) < count]


def _words(text: str) -> list[str]:
    return spans.compiled(WORD).findall(text)
