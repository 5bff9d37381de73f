"""An ICU message as whole sentences, which a model can translate, and the syntax around them."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from kformer.documents.icu.syntax import Argument, Choice, Part, parse
from kformer.formats.document import Unfit
from kformer.formats.plurals import NUMBERS, Plurals
from kformer.support.languages import Languages
from kformer.text.markers import PLACEHOLDER, Marked, Span

MOST_BRANCHES = 200
# Each branch has a selector, a sentence and a brace, and its choice has two pieces.
_MOST_PIECES = 4 * MOST_BRANCHES


class Sentence(NamedTuple):
    """The text for one way through a message's choices."""

    row: Marked
    # Each placeholder that chose this way, with a number that does so.
    numbers: tuple[tuple[str, str], ...]


class _Branch(NamedTuple):
    selector: str
    parts: list[Part]
    number: str = ""  # that leads to it


def take_apart(message: Marked, languages: Languages) -> list[str | Sentence]:
    """Return the message for the target language, with the words around a choice in each branch.

    Raises `Unfit` for a message that is not valid, or cannot be rearranged so.
    """
    try:
        parts = parse(message)
    except ValueError as error:
        raise Unfit(f"it is not a valid ICU message: {error}") from None
    pieces = list(islice(_expanded(parts, languages, {}, None), _MOST_PIECES))
    if len(pieces) == _MOST_PIECES:
        raise Unfit(f"it has more than {MOST_BRANCHES} branches")
    return pieces


def _expanded(
    parts: list[Part], languages: Languages, numbers: dict[str, str], within: Choice | None
) -> Iterator[str | Sentence]:
    """Yield the pieces for parts that stand directly `within` a choice, or in none."""
    choices = [(at, part) for at, part in enumerate(parts) if isinstance(part, Choice)]
    if not choices:
        yield _sentence(parts, numbers, within)
        return
    # A select goes outside, since `#` is the number only directly inside its own plural.
    at, choice = min(choices, key=lambda place: place[1].is_by_number)
    offset = f" offset:{choice.offset}" if choice.offset else ""
    yield f"{{{choice.name}, {choice.kind},{offset}"
    for branch in _branches(choice, languages):
        shown = numbers | {choice.name: branch.number} if branch.number else numbers
        yield f" {branch.selector} {{"
        branch_in_place = [*parts[:at], *branch.parts, *parts[at + 1 :]]
        yield from _expanded(branch_in_place, languages, shown, choice)
        yield "}"
    yield "}"


def _branches(choice: Choice, languages: Languages) -> Iterator[_Branch]:
    """Yield the source's exact values, and then the target language's categories."""
    is_ordinal = choice.kind == "selectordinal"
    ours = Plurals.of(languages.source or "en", is_ordinal)
    theirs = Plurals.of(languages.target, is_ordinal)
    if not choice.is_by_number or ours is None or theirs is None:
        yield from (_Branch(selector, parts) for selector, parts in choice.branches.items())
        return

    exact = [selector[1:] for selector in choice.branches if selector.startswith("=")]
    for number in exact:
        yield _Branch(f"={number}", choice.branches[f"={number}"], "" if choice.offset else number)
    for form, category in enumerate(theirs.names):
        served = theirs.examples(form)
        if not choice.offset:
            served = [number for number in served if number not in exact]
        if served:
            yield _branch_for(category, served, choice, ours)
        elif category == "other":
            yield _Branch(category, choice.branches["other"], "2")


def _branch_for(category: str, served: list[str], choice: Choice, source_rule: Plurals) -> _Branch:
    """Return the source's branch for one of the numbers that a category serves.

    A category for several numbers must show which it is, so `a dog` does not do for 1 and 21.
    """
    branches = (
        _Branch(category, _parts_for(number, choice, source_rule), number) for number in served
    )
    first = next(branches)
    if _shows(first.parts, choice.name):
        return first
    return next((branch for branch in branches if _shows(branch.parts, choice.name)), first)


def _parts_for(number: str, choice: Choice, rule: Plurals) -> list[Part]:
    """Return the source's branch that a number takes under the source language's rule."""
    is_listed = number.isdigit() and int(number) in NUMBERS
    category = rule.names[rule.forms[int(number)]] if is_listed else "other"
    return choice.branches.get(category, choice.branches["other"])


def _shows(parts: list[Part], name: str) -> bool:
    """Return whether these parts show the value of an argument, whichever way is taken."""
    for part in parts:
        if isinstance(part, Argument) and part.name == name:
            return True
        branches = part.branches.values() if isinstance(part, Choice) else ()
        if branches and all(_shows(branch, name) for branch in branches):
            return True
    return False


def _sentence(parts: list[Part], numbers: dict[str, str], within: Choice | None) -> Sentence:
    """Return parts without choices as a row. A `#` must mean what it did before it moved."""
    plural = within if within and within.is_by_number else None
    pieces: list[str | Span] = []
    shown = {}
    for part in parts:
        if isinstance(part, Argument):
            text = _argument_text(part, plural)
            pieces.append(Span(PLACEHOLDER, text))
            if part.name in numbers:
                shown[text] = numbers[part.name]
        elif not isinstance(part, Choice):
            if _would_change(part, is_in_plural=plural is not None):
                raise Unfit(
                    "its # is only a sign, "
                    "and would change its meaning if the sentence were rearranged"
                )
            pieces.append(part)
    return Sentence(Marked.of(pieces), tuple(shown.items()))


def _would_change(part: str | Span, is_in_plural: bool) -> bool:
    """Return whether this is a bare `#` that has moved into a plural, or a quoted one out of it."""
    if isinstance(part, str):
        return is_in_plural and part == "#"
    return not is_in_plural and part.text.startswith("'#")


def _argument_text(argument: Argument, plural: Choice | None) -> str:
    """Return an argument as it is written within this plural. Another's `#` needs its name."""
    if argument.text != "#" or (plural and plural.name == argument.name):
        return argument.text
    if argument.offset:
        raise Unfit("it has a choice within a plural that has an offset")
    return f"{{{argument.name}, number}}"
