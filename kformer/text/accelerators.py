"""The mark before the letter that chooses a menu item, as in `&Open` or `E_xit`. To a model it makes another word."""

import regex

from kformer.text.cleaning import Pair

_IN_BRACKETS = regex.compile(r" ?[(（][&_][A-Za-z0-9][)）]")  # as Chinese and Japanese write it
_AMPERSAND = regex.compile(r"(?<!&|\p{Lu}(?=&\p{Lu}+\b)|\p{Ll}(?=&\p{Lu}))&(?=[\p{L}\p{N}])(?!#?\w+;)")
"""Not `&&`, `R&D`, `Drag&Drop` or an entity."""
_UNDERSCORE = regex.compile(r"""(?<=(?:^|[ "(/-])(?:\p{L}[\p{Ll}-]*)?)_(?=\p{L}\p{Ll}*\b(?![(=]|\.\w))""")
_SURELY_UNDERSCORE = regex.compile(r"(?<!\w)(?:_\p{Lu}|\p{Lu}\p{Ll}*_\p{Ll})")  # and not a name such as `_ready`
_LONGEST = 200  # characters in a label


def find_accelerator(text: str, uses_underscores: bool = False) -> int | None:
    """The place of the mark. In small letters, an underscore counts only if its program is known to use them."""
    if len(text) > _LONGEST or "://" in text:
        return None
    if len(ampersands := list(_AMPERSAND.finditer(text))) == 1:
        return ampersands[0].start()
    found = text.count("_") == 1 and (uses_underscores or _SURELY_UNDERSCORE.search(text)) and _UNDERSCORE.search(text)
    return found.start() if found else None


def without_accelerators(source: str, target: str) -> Pair:
    """A pair to train on. A word that is the same on both sides, such as `max_size`, is a name."""
    if "&" not in source and "_" not in source:
        return source, target
    word = regex.search(r"\w*_\w+", source)
    place = find_accelerator(source, uses_underscores=bool(word and "_" in target and word[0] not in target))
    if place is None:
        return source, target
    mark = regex.escape(source[place])
    target = regex.sub(rf"(?<!&){mark}(?=[\p{{L}}\p{{N}}])(?!#?\w+;)", "", _IN_BRACKETS.sub("", target), count=1)
    return (source[:place] + source[place + 1 :]).replace("&&", "&"), target.replace("&&", "&")
