"""Comparing a translation with its source: what was lost, changed, invented or put out of order."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import regex

from kformer.protection.checking import escapes, icu, names, syntax
from kformer.protection.checking.inventory import Inventory
from kformer.protection.checking.numbers import compare_numbers
from kformer.protection.checking.percentages import with_sign_last
from kformer.protection.checking.phrases import count_phrases
from kformer.protection.glossary import Glossary, GlossarySource, open_glossary
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages, parse_languages
from kformer.support.messages import KformerError
from kformer.text.markers import Marked

MISSING_LETTER = "the model wanted a character that it cannot write"
"""The one fault that comes from the search: the model wanted the unknown token, which is banned."""

_ONLY_PROSE = regex.compile(r"(?:[\p{L}\p{M} ,'!?]++|(?<=\p{L})-)*+[.。]?")
_LONGEST_QUOTED = 60


class Fault(NamedTuple):
    """One thing that is wrong with a translation, and the words that tell a user of it."""

    kind: str  # placeholder, tag, link, code, word, term or number
    text: str

    @property
    def breaks_a_program(self) -> bool:
        """Whether a program that shows the translation could fail, or show raw syntax."""
        return self.kind in ("placeholder", "tag")


def check(
    source: str,
    translation: str,
    languages: str | Sequence[str] | None = None,
    glossary: GlossarySource | None = None,
) -> tuple[str, ...]:
    """Return the faults of a translation, whoever made it, as `Translation.faults` names them.

    They are the placeholders, tags, links, names, terms and numbers that it lost, changed, invented
    or put in the wrong order. `languages`, such as `"en,de"`, say how each text writes numbers.
    Without them no word counts as a number, and only the marks between digits may change.
    """
    for name, text in (("source", source), ("translation", translation)):
        if not isinstance(text, str):
            raise KformerError(
                f"The {name} is of type {type(text).__name__}; check one pair of strings at a time."
            )
    try:
        known = parse_languages(languages)
    except KformerError as error:  # its advice is for the command line
        raise KformerError(str(error).replace("--languages", "`languages`")) from None
    faults = find_faults(source, translation, open_glossary(glossary, known), known)
    return tuple(fault.text for fault in faults)


def faults_to_report(faults: Sequence[str], is_protected: bool | None) -> tuple[str, ...]:
    """Return the faults that a user is warned of.

    A model without protection may rewrite dates or digits on purpose, so only a missing letter
    counts against it.
    """
    return tuple(fault for fault in faults if is_protected or fault == MISSING_LETTER)


def find_faults(
    source: str | Marked,
    translation: str,
    glossary: Glossary | None = None,
    languages: Languages = UNKNOWN_LANGUAGES,
) -> list[Fault]:
    """Return the faults of a translation. It must also hold each span that a parser has marked."""
    parsed: Sequence[str] = ()
    if isinstance(source, Marked):
        parsed = source.spans
        source = source.filled()
    is_prose = _ONLY_PROSE.fullmatch(source) and _ONLY_PROSE.fullmatch(translation)
    if is_prose and not parsed and not glossary:
        return []

    ours = Inventory(with_sign_last(source, languages.source, translation, languages.target))
    theirs = Inventory(with_sign_last(translation, languages.target, source, languages.source))
    may_repeat = icu.have_other_branches(source, translation)
    our_links, their_links = names.without_particles(ours.links, theirs.links)
    faults = [
        *_placeholder_faults(ours, theirs),
        *_tag_faults(ours, theirs),
        *_number_faults(ours, theirs, languages, may_repeat),
        *_message_faults(source, translation, languages),
        *_differences("link", our_links, their_links),
        *(_lost("code", code) for code in names.lost_code(ours, theirs)),
        *_name_faults(ours, theirs, glossary, languages, may_repeat),
        *_term_faults(ours, translation, glossary),
        *_escape_faults(source, translation, theirs),
    ]
    return faults or _parsed_faults(parsed, translation)


def _placeholder_faults(ours: Inventory, theirs: Inventory) -> list[Fault]:
    before = ours.placeholders
    after = theirs.placeholders
    if any(map(icu.BRANCHING.match, before)):  # each branch may repeat them
        before = sorted(set(before))
        after = sorted(set(after))
    if syntax.take_the_same_arguments(before, after):
        return []
    faults = _differences("placeholder", _without_positions(before), _without_positions(after))
    return faults or [Fault("placeholder", "placeholders in the wrong order")]


def _without_positions(placeholders: list[str]) -> list[str]:
    return [regex.sub(r"^%\d+\$", "%", each) for each in placeholders]


def _tag_faults(ours: Inventory, theirs: Inventory) -> list[Fault]:
    before = [tag.text for tag in ours.tags]
    after = [tag.text for tag in theirs.tags]
    faults = _differences("tag", before, after)
    if faults:
        return faults
    if not syntax.keeps_order_of_tags(ours, theirs):
        return [Fault("tag", "tags in the wrong order")]
    if syntax.count_empty_pairs(theirs) > syntax.count_empty_pairs(ours):
        return [Fault("tag", "lost the words between a pair of tags")]
    return []


def _number_faults(
    ours: Inventory, theirs: Inventory, languages: Languages, may_repeat: bool
) -> list[Fault]:
    lost, new = compare_numbers(ours.prose, theirs.prose, languages, may_repeat)
    if lost or new:
        return _described("number", lost, new)
    changed = names.lost_model_numbers(ours.prose, theirs.prose)
    return [Fault("number", f"changed number {_short(name)}") for name in changed]


def _message_faults(source: str, translation: str, languages: Languages) -> list[Fault]:
    if icu.is_broken(source, translation, languages.target):
        return [Fault("placeholder", "broke the syntax of an ICU message")]
    return []


def _name_faults(
    ours: Inventory,
    theirs: Inventory,
    glossary: Glossary | None,
    languages: Languages,
    may_repeat: bool,
) -> list[Fault]:
    """Return the faults in words that are not prose. A glossary may translate such a word."""
    lost = names.lost_names(ours, theirs, languages.target, may_repeat)
    if glossary:
        lost = [name for name in lost if not glossary.occurs_in([name])]
    faults = [_lost("placeholder" if names.is_placeholder(name) else "word", name) for name in lost]
    if any(map(names.is_placeholder, lost)):  # a new one is then most likely the same, misspelled
        return faults
    return faults + _described("placeholder", [], names.invented_placeholders(ours, theirs))


def _term_faults(ours: Inventory, translation: str, glossary: Glossary | None) -> list[Fault]:
    if not glossary:
        return []
    return [_lost("term", term) for term in names.lost_terms(ours, translation, glossary)]


def _escape_faults(source: str, translation: str, theirs: Inventory) -> list[Fault]:
    lost = escapes.lost_escapes(source, translation)
    lost += escapes.lost_references(source, translation, theirs.prose)
    return [_lost("tag", escape) for escape in lost]


def _parsed_faults(spans: Sequence[str], translation: str) -> list[Fault]:
    """Return a fault for each span that a parser marked, and the translation has less often."""
    wanted = Counter(span for span in spans if span.strip())
    found = count_phrases((span.strip() for span in wanted), translation)
    return [
        _lost("placeholder", span) for span, count in wanted.items() if found[span.strip()] < count
    ]


def _differences(kind: str, before: list[str], after: list[str]) -> list[Fault]:
    """Return a fault for each text that one list holds more often than the other."""
    lost = Counter(before) - Counter(after)
    new = Counter(after) - Counter(before)
    return _described(kind, list(lost.elements()), list(new.elements()))


def _described(kind: str, lost: list[str], new: list[str]) -> list[Fault]:
    """Return a change for each lost text that a new one replaces, and then the rest of either."""
    faults = []
    for before, after in zip(lost, new, strict=False):
        if before == after:  # `1,500` is one and a half in German
            change = f"{_short(before)}, which the target language reads otherwise"
        else:
            change = f"{_short(before)} to {_short(after)}"
        faults.append(Fault(kind, f"changed {kind} {change}"))
    faults += [_lost(kind, text) for text in lost[len(new) :]]
    faults += [Fault(kind, f"invented {kind} {_short(text)}") for text in new[len(lost) :]]
    return faults


def _lost(kind: str, text: str) -> Fault:
    return Fault(kind, f"lost {kind} {_short(text)}")


def _short(text: str) -> str:
    if len(text) <= _LONGEST_QUOTED:
        return text
    return f"{text[: _LONGEST_QUOTED - 1]}…"
