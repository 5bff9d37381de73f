"""Whether the translation of an ICU message keeps its branches, and the number in each."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import regex

from kformer.protection.checking.conventions import conventions_of

BRANCHING = regex.compile(r"\{\s*+(?P<name>\w++) ?, ?(?P<kind>plural|selectordinal|select)")
"""How an ICU message with branches begins."""
_BRANCH = regex.compile(r"(?<![\w=])[\w=]++\s*+\{")
_OTHER_BRANCH = regex.compile(r"other\s*+\{")
_ITS_NUMBER = regex.compile(r"#|\{\w++(?:, ?number)?\}")
_VALUE = regex.compile(r"\{\s*+(?P<name>\w++)")
_SYNTAX = regex.compile("[{}#]")
_EXACT_SELECTOR = regex.compile(r"=\d+")
_PLURAL_FORMS = ("zero", "one", "two", "few", "many", "other")  # ICU's own keywords


class _Argument(NamedTuple):
    """What chooses a branch, as `count, plural` does."""

    name: str
    kind: str


_Branches = dict[str, list[bool]]
"""For each selector, whether each of its branches shows the number. Nesting repeats a selector."""


@dataclass
class _Brace:
    """A brace that is still open: of an argument, of one of its branches, or of a plain value."""

    counted: str | None = None  # the name of the number that `#` stands for here
    argument: _Argument | None = None
    selector: str | None = None  # only a branch has one
    shows_number: bool = False


def is_broken(source: str, translation: str, language: str | None) -> bool:
    """Return whether the source has branches, and its translation into `language` breaks them."""
    if not BRANCHING.search(source):
        return False
    if _outline_of(source) != _outline_of(translation):
        return True
    theirs = _arguments_of(translation)
    return not all(
        _keeps_branches(argument.kind, branches, theirs[argument], language)
        for argument, branches in _arguments_of(source).items()
        if argument in theirs  # or else it is reported as a lost placeholder
    )


def have_other_branches(source: str, translation: str) -> bool:
    """Return whether an ICU message has more or fewer branches in its translation."""
    if not BRANCHING.search(source):
        return False
    return len(_BRANCH.findall(source)) != len(_BRANCH.findall(translation))


def _outline_of(message: str) -> tuple[int, bool, bool]:
    """Return what an ICU message has in any language: open braces, `other`, and its number."""
    left_open = message.count("{") - message.count("}")
    return left_open, bool(_OTHER_BRANCH.search(message)), bool(_ITS_NUMBER.search(message))


def _keeps_branches(kind: str, ours: _Branches, theirs: _Branches, language: str | None) -> bool:
    """Return whether an argument keeps its selectors, and its number wherever that is needed.

    Each language has its own plural forms. A branch that serves one number only may spell it.
    """
    lost = ours.keys() - theirs.keys()
    if kind == "select":
        return not lost
    new = theirs.keys() - ours.keys()
    if "other" in lost or not lost.issubset(_PLURAL_FORMS):
        return False
    if not all(each in _PLURAL_FORMS or _EXACT_SELECTOR.fullmatch(each) for each in new):
        return False

    exact_forms = conventions_of(language).exact_plurals if kind == "plural" else frozenset()
    for selector, shown in theirs.items():
        if selector in exact_forms or _EXACT_SELECTOR.fullmatch(selector):
            continue
        shown_before = ours.get(selector) or ours.get("other", [])
        if any(shown_before) and shown.count(False) > shown_before.count(False):
            return False
    return True


def _arguments_of(message: str) -> dict[_Argument, _Branches]:
    """Return the branches of each argument of a message."""
    arguments: dict[_Argument, _Branches] = defaultdict(dict)
    opened = [_Brace()]
    last_end = 0
    for sign in _SYNTAX.finditer(message):
        if sign[0] == "#":
            opened[-1].shows_number = True
        elif sign[0] == "{":
            text_before = message[last_end : sign.start()]
            opened.append(_open_brace(opened[-1], text_before, message, sign.start()))
        elif len(opened) > 1:
            closed = opened.pop()
            if closed.shows_number and closed.counted == opened[-1].counted:
                opened[-1].shows_number = True
            if closed.argument and closed.selector is not None:
                branches = arguments[closed.argument]
                branches.setdefault(closed.selector, []).append(closed.shows_number)
        last_end = sign.end()
    return dict(arguments)


def _open_brace(outer: _Brace, text_before: str, message: str, start: int) -> _Brace:
    """Return what the brace at `start` opens, inside `outer`."""
    if outer.argument and outer.selector is None:
        words = text_before.replace(",", " ").split()
        selector = words[-1] if words else ""
        return _Brace(outer.counted, outer.argument, selector)

    head = BRANCHING.match(message, start)
    if head:
        counted = outer.counted if head["kind"] == "select" else head["name"]
        return _Brace(counted, _Argument(head["name"], head["kind"]))

    value = _VALUE.match(message, start)
    is_number = value is not None and value["name"] == outer.counted
    return _Brace(outer.counted, shows_number=is_number)
