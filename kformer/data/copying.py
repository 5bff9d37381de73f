"""Whether a corpus treats spans and capitals as translators do. One of dates, digits or code may not."""

from collections.abc import Sequence

import regex

from kformer.corpus.reader import Pair
from kformer.text import spans
from kformer.text.capitals import in_capitals

_RECASE = "decoding.recase"
FOR_LANGUAGE = ("decoding.protect", _RECASE, "decoding.keep_lines")
"""The settings that suit only a corpus of real text."""

_FEW = 10  # pairs that could be a corpus's noise


def unsuited_settings(pairs: Sequence[Pair]) -> tuple[list[str], str]:
    """The settings for real text that would spoil this corpus's translations, and the reason."""
    with_words = [pair for pair in pairs if _has_words(pair[0])]
    if len(with_words) > len(pairs) / 4:  # this is prose, and the rest are its table cells, which are often noisy
        pairs = with_words
    verdicts = [verdict for pair in pairs if (verdict := _is_copied(*pair)) is not None]
    changed = verdicts.count(False)
    is_the_rule = changed >= _FEW and changed > len(verdicts) / 2
    is_common = changed > max(len(pairs) / 20, len(verdicts) / 5)
    if is_the_rule or is_common:
        found = f"{len(verdicts):,} sampled pairs with numbers, placeholders, tags or no letters"
        return list(FOR_LANGUAGE), f"in {changed:,} of {found}, the target does not copy them"
    if (capitals := sum(in_capitals(source) for source, _ in pairs)) > len(pairs) / 10:
        return [_RECASE], f"{capitals:,} of {len(pairs):,} sampled sources are in capitals, so the model learns those"
    return [], ""


def _has_words(text: str) -> bool:
    return bool(regex.search(r"\p{L}", spans.hide(text, protect=True, keep_lines=False).text))


def _is_copied(source: str, target: str) -> bool | None:
    """Whether protection would allow this target, or `None` if the pair has nothing to protect."""
    if not _has_words(source):
        return source == target
    ours, theirs = (spans.hide(text, protect=True, keep_lines=False) for text in (source, target))
    numbers, found = _numbers(ours.text), _numbers(theirs.text)
    if not (ours.spans or theirs.spans or numbers):
        return None
    return numbers <= found and sorted(map(str.strip, ours.spans)) == sorted(map(str.strip, theirs.spans))


def _numbers(text: str) -> set[str]:
    """Without the separators of thousands and decimals, which differ between languages."""
    text = regex.sub(r"(?<=[0-9]) (?=[0-9]{3}\b)", "", text.replace("–", "-"))
    return {regex.sub("[.,]", "", number) for number in spans.split_at(spans.NUMBERS, text)[1::2]}
