"""The escapes, character references and separators that a translation must keep."""

import html
from collections import Counter

import regex

from kformer.protection import markup
from kformer.text.patterns import compiled

_ESCAPE_OR_BAR = regex.compile(r"\\.|\|")
_ESCAPED_PROSE = regex.compile(r"""\\(?!n)[\p{L}\p{N}\s"'.,:;!?]""")
"""Each language has its own punctuation, and `names` checks a word such as `\\textbf`."""

_PROSE = regex.compile(r"[\p{L}\p{M}\p{N}\p{Z}\p{Cf}\p{Pd}\p{Quotation_Mark}\s&….,:;!?¡¿]+")
"""A reference to one of these may go with the wording, as `&amp;` does in "and"."""
_UNSAFE_IF_BARE = ("<", "&")


def lost_escapes(source: str, translation: str) -> list[str]:
    r"""Return each escape such as `\{` or `\n`, and each `|`, that the translation has less often.

    It may have more, since a `|` also parts plural forms, of which some languages have more.
    """
    lost = Counter(_ESCAPE_OR_BAR.findall(source)) - Counter(_ESCAPE_OR_BAR.findall(translation))
    return [escape for escape in lost if not _ESCAPED_PROSE.fullmatch(escape)]


def lost_references(source: str, translation: str, their_prose: str) -> list[str]:
    """Return the references whose sign is gone, or is now the bare `<` or `&` that they avoided."""
    ours = _references(source)
    if not ours:
        return []
    theirs = _references(translation)
    missing = Counter(html.unescape(source)) - Counter(html.unescape(translation))
    lost = []
    for sign, references in ours.items():
        if len(theirs.get(sign, [])) >= len(references):
            continue
        is_bare = sign in _UNSAFE_IF_BARE and sign in their_prose
        is_gone = sign in missing and not _PROSE.fullmatch(sign)
        if is_bare or is_gone:
            lost.append(references[0])
    return lost


def _references(text: str) -> dict[str, list[str]]:
    """Return the references to each sign, but for those in a placeholder such as `&lt;b&gt;`."""
    by_sign: dict[str, list[str]] = {}
    for reference in compiled(markup.ENTITY).findall(compiled(markup.MASK).sub(" ", text)):
        by_sign.setdefault(html.unescape(reference), []).append(reference)
    return by_sign
