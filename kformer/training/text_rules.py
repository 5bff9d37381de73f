"""Deciding which rules for running text suit a corpus.

The rules copy spans, recase, keep lines, split sentences and cut long sources. Each overrides the
model, so it is right only where the targets do the same. Both sides of a sample show that.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import regex

from kformer.config import MAX_TOKENS, Settings
from kformer.protection import spans
from kformer.protection.markup import NUMBERS
from kformer.support.messages import say
from kformer.text import sentences
from kformer.text.capitals import AS_WRITTEN, capitals_of, in_capitals, with_first_capital
from kformer.text.cleaning import Pair
from kformer.text.patterns import SPACED_LETTER, compiled, split_at

_PROTECT = "decoding.protect"
_RECASE = "decoding.recase"
_KEEP_LINES = "decoding.keep_lines"
_SPLIT = "decoding.split_sentences"
_CUT = "decoding.max_source_length"

RULES_OFF: dict[str, Any] = {
    _PROTECT: False,
    _RECASE: False,
    _KEEP_LINES: False,
    _SPLIT: False,
    _CUT: MAX_TOKENS,
}
"""The setting of each text rule, and the value that turns the rule off."""

_FEW = 10  # pairs that could be a corpus's noise
_SOURCES_PER_LABEL = 10  # a translation has about one
_SHOWN = 60  # characters of each side of a pair in a message

_LETTER = rf"{SPACED_LETTER}\p{{M}}*"
_HAS_LETTER = r"(?=.*\p{L})"
_ALSO_IN_WORD = r"[\p{M}\p{N}\u200c\u200d'’._/-]"  # marks, digits, joiners and some punctuation
_WORD = rf"{_HAS_LETTER}(?:{SPACED_LETTER}|{_ALSO_IN_WORD})+"
_SPELLED_OUT = rf"{_LETTER}(?: {_LETTER})+"  # such as "c a t"
_CASELESS = r"[\p{Lo}\p{Georgian}]"
_WITHOUT_STOPS = r"[\p{Thai}\p{Lao}]"  # these scripts do not mark the end of a sentence
_SPACE_IN_THOUSANDS = r"(?<=[0-9]) (?=[0-9]{3}\b)"  # as in "10 000"


class Objection(NamedTuple):
    """Evidence from a sample that some rules would spoil a model's output."""

    rules: Sequence[str]  # the names of their settings
    against: list[Pair]  # the pairs that speak against them
    reason: str


class Votes(NamedTuple):
    """How the pairs that a rule would act on compare with what it would do."""

    against: list[Pair]  # the pairs whose target differs from what the rule would do
    cast: int  # the number of pairs that the rule would act on
    sampled: int  # the number of all pairs

    @classmethod
    def of(cls, pairs: Sequence[Pair], agrees: Callable[[str, str], bool | None]) -> "Votes":
        """Count the verdicts of `agrees`, which is `None` if a pair says nothing of the rule."""
        verdicts = [agrees(*pair) for pair in pairs]
        against = [pair for pair, verdict in zip(pairs, verdicts, strict=True) if verdict is False]
        return cls(against, cast=len(pairs) - verdicts.count(None), sampled=len(pairs))

    def exceed(self, of_cast: float, of_sampled: float = 0) -> bool:
        """Return whether the pairs against are more than noise, and more than both these shares."""
        count = len(self.against)
        is_noise = count < _FEW and count <= self.sampled / 2
        return not is_noise and count > of_cast * self.cast and count > of_sampled * self.sampled

    @property
    def are_common(self) -> bool:
        """Whether most votes are against, or a fair share of them in a fair share of the sample."""
        return self.exceed(of_cast=1 / 2) or self.exceed(of_cast=1 / 5, of_sampled=1 / 20)

    def __str__(self) -> str:
        return f"{len(self.against):,} of {self.cast:,}"


def turn_off_unsuited(
    sample: Sequence[Pair], parent: Settings | None, given: Collection[str]
) -> dict[str, Any]:
    """Return the settings that turn off the rules that do not suit the sample, and say why.

    A rule stays as it is if the user has `given` its setting, or the `parent` has it off already.
    """
    objections = _fine_tuning_objections(sample) if parent else _new_model_objections(sample)
    before = (parent or Settings()).flat()
    changeable = {
        name for name, off in RULES_OFF.items() if name not in given and before[name] != off
    }
    changes: dict[str, Any] = {}
    for objection in objections:
        rules = [name for name in objection.rules if name in changeable and name not in changes]
        if rules:
            say(_explain(objection._replace(rules=rules)))
            changes |= {name: RULES_OFF[name] for name in rules}
    return changes


def _new_model_objections(sample: Sequence[Pair]) -> list[Objection]:
    """Return the objections for a model that will know nothing but this corpus."""
    found = (
        _labels(sample),
        _single_words(sample),
        _fewer_sentences(sample),
        _changed_spans(sample, rules=(_PROTECT, _RECASE, _KEEP_LINES)),
        _changed_capitals(sample),
        _ordinary_targets(sample),
        _no_ordinary_sources(sample),
    )
    return [objection for objection in found if objection]


def _fine_tuning_objections(sample: Sequence[Pair]) -> list[Objection]:
    """Return the objections that most pairs raise.

    The parent knows running text, and a few pairs do not undo that.
    """
    found = (
        _fewer_sentences(sample),
        _changed_spans(sample, rules=(_PROTECT, _KEEP_LINES)),
        _changed_capitals(sample),
    )
    majority = max(len(sample) // 2 + 1, _FEW)
    return [objection for objection in found if objection and len(objection.against) >= majority]


def _explain(objection: Objection) -> str:
    """Return the message for rules that are turned off, with an example and how to undo it."""
    names = []
    flags = []
    for rule in objection.rules:
        if rule == _CUT:
            names.append("cutting long sources")
            flags.append(f"--set {rule}=none")
        else:
            names.append(rule)
            flags.append(f"--set {rule}=true")
    source, target = map(_quoted, _example(objection.against))
    return (
        f"turned off {', '.join(names)}: {objection.reason}, as in {source} -> {target}; "
        f"to keep that on, give {' '.join(flags)}"
    )


def _example(pairs: list[Pair]) -> Pair:
    """Return the first pair that can be shown whole, or else the shortest."""
    for source, target in pairs:
        if len(source) <= _SHOWN and len(target) <= _SHOWN:
            return source, target
    return min(pairs, key=lambda pair: max(map(len, pair)))


def _quoted(text: str) -> str:
    """Return a text in quotation marks, cut short if it is long."""
    if len(text) > _SHOWN:
        text = text[:_SHOWN] + "..."
    return f'"{text}"'


def _labels(sample: Sequence[Pair]) -> Objection | None:
    """Object if a few targets serve all sources, as in classifying.

    A label takes nothing over from its source.
    """
    sources = {source for source, _ in sample}
    targets = {target for _, target in sample}
    if len(targets) < 2 or len(sources) < _SOURCES_PER_LABEL * len(targets):
        return None
    reason = (
        f"{len(sources):,} sampled sources have only {len(targets):,} different targets, "
        "as labels do"
    )
    return Objection(tuple(RULES_OFF), list(sample), reason)


def _single_words(sample: Sequence[Pair]) -> Objection | None:
    """Object if one side is single words, as with spelling or phonemes.

    Protection copies a word that the vocabulary cannot spell, and here spelling is the whole task.
    Nor can such a source be cut, as half a word is no source.
    """
    for side, name in enumerate(("sources", "targets")):
        words = [pair for pair in sample if _is_one_word(pair[side])]
        if len(words) >= _FEW and len(words) > len(sample) * 4 / 5:
            reason = (
                f"{len(words):,} of {len(sample):,} sampled {name} are single words and not "
                "running text"
            )
            return Objection((_PROTECT, _KEEP_LINES, _CUT), words, reason)
    return None


def _is_one_word(text: str) -> bool:
    return bool(compiled(f"{_WORD}|{_SPELLED_OUT}").fullmatch(text))


def _fewer_sentences(sample: Sequence[Pair]) -> Objection | None:
    """Object if sentences are merged as a rule, as in a summary.

    Translators merge them too, but only now and then.
    """
    votes = Votes.of(sample, _keeps_sentences)
    if not votes.exceed(of_cast=3 / 4, of_sampled=1 / 5):
        return None
    reason = f"in {votes} sampled pairs with several sentences, the target has fewer"
    return Objection((_SPLIT, _KEEP_LINES, _CUT), votes.against, reason)


def _keeps_sentences(source: str, target: str) -> bool | None:
    """Return whether the target has as many sentences as the source, if that has several."""
    count = len(sentences.split(source))
    if count < 2 or compiled(_WITHOUT_STOPS).search(target):
        return None
    return len(sentences.split(target)) >= count


def _changed_spans(sample: Sequence[Pair], rules: Sequence[str]) -> Objection | None:
    """Object if the targets rewrite what protection would copy, as in a task on dates."""
    with_words = [pair for pair in sample if _has_words(pair[0])]
    # In prose, the pairs without words are table cells, which are often noisy.
    is_prose = len(with_words) > len(sample) / 4
    votes = Votes.of(with_words if is_prose else sample, _copies_spans)
    # Any translator writes some numbers in words.
    is_rare = len(votes.against) <= votes.sampled / 50
    if is_rare or not votes.are_common:
        return None
    reason = (
        f"in {votes} sampled pairs with numbers, placeholders, tags or no letters, the target "
        "does not copy them"
    )
    return Objection(rules, votes.against, reason)


def _copies_spans(source: str, target: str) -> bool | None:
    """Return whether protection would allow this target, if the pair has anything to protect."""
    if not _has_words(source):
        return source == target
    hidden_source = spans.hide(source, protect=True, keep_lines=False)
    hidden_target = spans.hide(target, protect=True, keep_lines=False)
    source_spans = sorted(span.strip() for span in hidden_source.spans)
    target_spans = sorted(span.strip() for span in hidden_target.spans)
    source_numbers = _numbers(hidden_source.text)
    if not (source_spans or target_spans or source_numbers):
        return None
    return source_spans == target_spans and source_numbers <= _numbers(hidden_target.text)


def _numbers(text: str) -> set[str]:
    """Return a text's numbers without their separators, which differ between languages."""
    text = text.replace("–", "-")
    text = regex.sub(_SPACE_IN_THOUSANDS, "", text)
    numbers = split_at(NUMBERS, text)[1::2]  # the rest is the text between them
    return {regex.sub("[.,]", "", number) for number in numbers}


def _changed_capitals(sample: Sequence[Pair]) -> Objection | None:
    """Object if the targets do not take the capitals of their sources, as with phonemes."""
    votes = Votes.of(sample, _follows_capitals)
    if not votes.are_common:
        return None
    reason = (
        f"in {votes} sampled pairs that start with a capital or are in capitals, the target does "
        "not follow"
    )
    return Objection((_RECASE,), votes.against, reason)


def _ordinary_targets(sample: Sequence[Pair]) -> Objection | None:
    """Object if many sources in capitals have ordinary targets, even though first letters agree."""
    votes = Votes.of(sample, _follows_all_capitals)
    if not votes.exceed(of_cast=1 / 2, of_sampled=1 / 10):
        return None
    reason = f"in {votes} sampled pairs with a source in capitals, the target is not in capitals"
    return Objection((_RECASE,), votes.against, reason)


def _no_ordinary_sources(sample: Sequence[Pair]) -> Objection | None:
    """Object if nearly all sources are in capitals.

    Recasing would show the model small letters that it never saw.
    """
    capitals = [pair for pair in sample if in_capitals(pair[0])]
    if len(capitals) <= len(sample) * 4 / 5:
        return None
    reason = (
        f"{len(capitals):,} of {len(sample):,} sampled sources are in capitals, so the model "
        "learns only those"
    )
    return Objection((_RECASE,), capitals, reason)


def _follows_capitals(source: str, target: str) -> bool | None:
    """Return whether recasing would allow this target, if the source has capitals to pass on."""
    source_prose = _prose(source)
    if in_capitals(source_prose):
        return _follows_all_capitals(source, target)
    if capitals_of(source_prose) == AS_WRITTEN or not _has_case(target):
        return None
    target_prose = _prose(target)
    return with_first_capital(target_prose) == target_prose


def _follows_all_capitals(source: str, target: str) -> bool | None:
    """Return whether the target is in capitals, if the source is and the target could be."""
    if not in_capitals(_prose(source)) or not _has_case(target):
        return None
    target_prose = _prose(target)
    return target_prose.upper() == target_prose


def _has_case(text: str) -> bool:
    """Return whether a text is written in a script with capitals.

    A Latin name in a Chinese text does not make it so.
    """
    return _has_words(text) and not compiled(_CASELESS).search(text)


def _has_words(text: str) -> bool:
    return bool(regex.search(r"\p{L}", _prose(text)))


def _prose(text: str) -> str:
    """Return a text with a marker in place of each placeholder, tag and link."""
    return spans.hide(text, protect=True, keep_lines=False).text
