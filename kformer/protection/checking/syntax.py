"""Whether the placeholders and tags of a translation stand in an order that its program accepts."""

import itertools
from collections import Counter
from collections.abc import Iterator

import regex

from kformer.protection import markup
from kformer.protection.checking.inventory import Inventory
from kformer.text.markers import CLOSE, LAYOUT, OPEN, Span
from kformer.text.patterns import compiled, replace

_OF_A_DATE = {"%Y", "%y", "%H", "%B"}  # `strftime`'s directives name their values
_NAMED = regex.compile(r"%\w+%|%#@.+")


def take_the_same_arguments(before: list[str], after: list[str]) -> bool:
    """Return whether placeholders give the same values, as `%s %d` and `%2$d %1$s` do."""
    if _OF_A_DATE.intersection(before):
        return Counter(before) == Counter(after)
    return Counter(_numbered(before)) == Counter(_numbered(after))


def _numbered(placeholders: list[str]) -> Iterator[str]:
    """Yield the placeholders, with a position in each that takes the next argument."""
    positions = itertools.count()
    for each in placeholders:
        if not compiled(markup.HAS_ORDER).fullmatch(each) or _NAMED.fullmatch(each):
            yield each
        elif each.startswith("%"):
            yield f"%{next(positions) + 1}${each[1:]}"
        else:
            yield each.replace("{", f"{{{next(positions)}", 1)


def keeps_order_of_tags(ours: Inventory, theirs: Inventory) -> bool:
    """Return whether the blocks are in the source's order, and pairs of tags still nest."""
    if _blocks(ours.tags) != _blocks(theirs.tags):
        return False
    return _are_nested(theirs.tags) or not _are_nested(ours.tags)


def count_empty_pairs(inventory: Inventory) -> int:
    """Return how many pairs of tags enclose nothing."""
    return len(regex.findall(rf"{OPEN}\s*+{CLOSE}", inventory.marked.text))


def _blocks(tags: list[Span]) -> list[str]:
    """Return the tags that end a sentence, such as `<p>`, but for line breaks."""
    return [tag.text for tag in tags if tag.kind == LAYOUT and "br" not in tag.text]


def _are_nested(tags: list[Span]) -> bool:
    """Return whether each closing tag closes the tag that was opened last."""
    opened = []
    for kind, text in tags:
        has_name = text.startswith("<") or text.endswith("]")
        name = replace(text, markup.TAG_NAME).lower() if has_name else ""
        if kind == OPEN:
            opened.append(name)
        elif kind == CLOSE and (not opened or opened.pop() != name):
            return False
    return True
