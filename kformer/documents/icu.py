"""ICU messages, such as `{n, plural, one {# file} other {# files}}`, as whole sentences and the syntax around them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import regex

from kformer.formats.plurals import Plurals
from kformer.languages import Languages
from kformer.text.markers import MARKER, PLACEHOLDER, Marked, Span

MOST_BRANCHES, _DEEPEST = 200, 10
HAS_BRANCHES = regex.compile(r"\{\s*[\w.-]+\s*,\s*(?:plural|select|selectordinal)\s*,")
_CHOICE = regex.compile(r"\{\s*([\w.-]+)\s*,\s*(plural|select|selectordinal)\s*,\s*(?:offset:\s*(\d{1,9}))?")
_BRANCH, _END = regex.compile(r"\s*(=?[\w.-]+)\s*\{"), regex.compile(r"\s*\}")
_TOKEN = regex.compile(
    r"(?P<quote>'')|(?P<span>'[{}](?:''|[^'])*+'?|\{\s*(?P<name>[\w.-]+)\s*(?:,[^{}]*)?\})"
    rf"|(?P<marker>{MARKER})|(?P<number>#)|(?P<text>[^{{}}])"
)


class Argument(NamedTuple):
    name: str
    text: str
    offset: int = 0


class Choice(NamedTuple):
    name: str
    kind: str
    offset: int
    branches: dict[str, list[Any]]  # of text, `Span`, `Argument` and `Choice`


class Sentence(NamedTuple):
    row: Marked
    numbers: tuple[tuple[str, str], ...]  # each placeholder that chose this branch, with a number that does so


def take_apart(message: Marked, languages: Languages) -> list[str | Sentence]:
    """The words around a choice move into each of its branches. Raises `ValueError` for an invalid message."""
    parts, end = _parse(message.text, 0, iter(message.spans), None, 0)
    if end < len(message.text):
        raise ValueError("it has an unmatched brace")
    if len(template := list(islice(_expand(parts, languages, {}, ""), 4 * MOST_BRANCHES))) == 4 * MOST_BRANCHES:
        raise ValueError(f"it has more than {MOST_BRANCHES} branches")
    return template


def quoted(translation: str, source: str) -> str:
    """An apostrophe before a brace would quote it. A typographic one is safe whether or not the program unescapes."""
    if regex.search("'[{}]", source.replace("''", "")):
        return translation
    return translation.replace("'", "''") if "''" in source else regex.sub("'(?=[{}#<|']|$)", "’", translation)


def _parse(text: str, at: int, spans: Iterator[str], plural: Choice | None, depth: int) -> tuple[list[Any], int]:
    parts: list[Any] = []
    while True:
        if head := _CHOICE.match(text, at):
            parts.append(choice := Choice(head[1], head[2], int(head[3] or 0), {}))
            at = head.end()
            while depth < _DEEPEST and (branch := _BRANCH.match(text, at)):
                inner = None if choice.kind == "select" else choice
                choice.branches[branch[1]], at = _parse(text, branch.end(), spans, inner, depth + 1)
                at += text.startswith("}", at)
            if "other" not in choice.branches or not (end := _END.match(text, at)):
                raise ValueError(f"its {choice.kind} is not closed, or has no branch named other")
            at = end.end()
        elif token := _TOKEN.match(text, at):
            if token["number"] and plural:
                parts.append(Argument(plural.name, "#", plural.offset))
            elif token["name"]:
                parts.append(Argument(token["name"], token[0]))
            elif token["span"]:
                parts.append(Span(PLACEHOLDER, regex.sub(MARKER, lambda _: next(spans), token[0])))
            else:
                parts.append(Span(token[0], next(spans)) if token["marker"] else token[0][0])
            at = token.end()
        else:
            return parts, at


def _expand(parts: list[Any], languages: Languages, numbers: dict[str, str], inner: str) -> Iterator[str | Sentence]:
    """A select goes outside a plural, since `#` means the number only directly inside its own plural."""
    choices = [i for i, part in enumerate(parts) if isinstance(part, Choice)]
    if not choices:
        yield _sentence(parts, numbers, inner)
        return
    choice = parts[i := min(choices, key=lambda i: parts[i].kind != "select")]
    yield f"{{{choice.name}, {choice.kind}," + f" offset:{choice.offset}" * bool(choice.offset)
    for selector, branch, number in _branches(choice, languages):
        yield f" {selector} {{"
        shown = numbers | {choice.name: number} if number else numbers
        yield from _expand([*parts[:i], *branch, *parts[i + 1 :]], languages, shown, choice.name)
        yield "}"
    yield "}"


def _branches(choice: Choice, languages: Languages) -> Iterator[tuple[str, list[Any], str]]:
    """The source's exact values, then the target's categories. Each has the source's branch for a number of its own."""
    ours, theirs = (Plurals.of(x, choice.kind == "selectordinal") for x in (languages.source or "en", languages.target))
    if choice.kind == "select" or not (ours and theirs):
        yield from ((selector, branch, "") for selector, branch in choice.branches.items())
        return
    exact = {selector[1:]: branch for selector, branch in choice.branches.items() if selector.startswith("=")}
    yield from ((f"={number}", branch, "" if choice.offset else number) for number, branch in exact.items())
    for form, name in enumerate(theirs.names):
        examples = [number for number in theirs.examples(form) if choice.offset or number not in exact]
        for number in examples or ["2"] * (name == "other"):
            category = ours.names[ours.forms[int(number)]] if number.isdigit() and int(number) < 200 else "other"
            branch = choice.branches.get(category, choice.branches["other"])
            has_number = any(getattr(part, "name", "") == choice.name for part in branch)
            if has_number or number != "1" or len(examples) <= 2:  # Russian's `one` is also for 21
                yield name, branch, number
                break


def _sentence(parts: list[Any], numbers: dict[str, str], inner: str) -> Sentence:
    pieces, shown = [], dict[str, str]()
    for part in parts:
        if isinstance(part, Argument):
            is_hidden = part.text == "#" and part.name != inner
            if is_hidden and part.offset:
                raise ValueError("it has a choice within a plural that has an offset")
            text = f"{{{part.name}, number}}" if is_hidden else part.text
            shown |= {text: numbers[part.name]} if part.name in numbers else {}
            part = Span(PLACEHOLDER, text)
        pieces.append(part)
    return Sentence(Marked.of(pieces), tuple(shown.items()))
