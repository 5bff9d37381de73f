"""Format strings: whether a translation keeps the directives that an entry's flags, such as `c-format`, promise.

The test is stricter than `msgfmt --check-format`, since it compares directives as they are written.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from kformer.text.markers import ORDERED, PLACEHOLDER, Marked, Span
from kformer.text.patterns import split_at

# A pattern also matches a stray sign that would start a directive, so that a translation cannot add one.
_PRINTF = (
    r"%(?:\([^()]*\)|\d+\$|[<{]\w+[>}])?[-+ #0'I]*[\d*$]*(?:\.[\d*$]*)?(?:<PRI\w+>|[hlLqjzt]*.)?"
)
_BRACES = r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*\})*\}|[{}]"
_NUMBERED = r"%L?(?:\d+|n)"
_TILDE = r"~[\d,#vV:@]*.?"
_PATTERNS = {
    **dict.fromkeys(("python-brace", "perl-brace", "csharp", "java", "rust", "c++"), _BRACES),
    **dict.fromkeys(("qt", "qt-plural", "kde", "kde-kuit", "ycp", "smalltalk"), _NUMBERED),
    **dict.fromkeys(("lisp", "scheme"), _TILDE),
    "boost": rf"%\d+%|%\|[^|]*\||{_PRINTF}",
    "gcc-internal": r"%(?:\d+\$)?[q+#lw]*(?:\.\*|\.\d+)?.?",
    "sh": r"\$(?:\{\w+\}|\w+)?",
}
_MAY_OMIT_NAMED = {"python", "python-brace", "perl-brace", "java", "csharp", "sh", "qt-plural"}
_MAY_OMIT_LAST = {"c", "objc", "javascript", "php", "perl"}
_LITERALS = ("%%", "{{", "}}", "~~")
_NAMED = re.compile(r"%\(|%\d+[$%]|%[<{]\w|%L?(\d+|n)$|\{\w|\$")  # such a directive may move


def formats_of(flags: Iterable[str]) -> set[str]:
    """`c` for `c-format`, and so on."""
    return {
        found[1]
        for flag in flags
        if (found := re.fullmatch(r"(?!no-)(?:possible-)?(.+)-format", flag))
    }


def fits(translation: str, source: str, flags: Sequence[str], may_omit: bool = False) -> bool:
    """Whether `translation` takes the arguments of `source`, or with `may_omit`, as few as its format allows."""
    for name in formats_of(flags) - {"icu"}:
        (named, ordered), (all_named, all_ordered) = (
            _directives(translation, name),
            _directives(source, name),
        )
        if may_omit and (
            name in _MAY_OMIT_NAMED or (name == "kde" and len(all_named - named) == 1)
        ):
            all_named &= named
        if may_omit and name in _MAY_OMIT_LAST:
            all_ordered = all_ordered[: len(ordered)]
        if (named, ordered) != (all_named, all_ordered):
            return False
    return True


def with_directives(text: str, flags: Sequence[str]) -> Marked:
    """The flags say what is a directive, such as `$HOME`, `~A` or `% d`, so that need not be guessed."""
    pattern = "|".join(
        sorted({_PATTERNS.get(name, _PRINTF) for name in formats_of(flags) - {"icu"}})
    )
    pieces: list[Any] = split_at(pattern or "(?!)", text)
    kinds = [PLACEHOLDER if _NAMED.match(found) else ORDERED for found in pieces[1::2]]
    pieces[1::2] = [
        x if x in _LITERALS else Span(kind, x) for kind, x in zip(kinds, pieces[1::2], strict=True)
    ]
    return Marked.of(pieces)


def quoted_for(flags: Sequence[str], translation: str, source: str) -> str:
    """Doubles apostrophes for Java, where a single one would quote the placeholders after it."""
    is_doubled = "java" in formats_of(flags) and "'" not in source.replace("''", "")
    return re.sub("''?", "''", translation) if is_doubled else translation


def _directives(text: str, name: str) -> tuple[set[str], list[str]]:
    """Those that name or number their argument, and those that take the next one."""
    text = (
        re.sub("'[^']*'?", "", text) if name == "java" else text
    )  # what is quoted is no directive
    found = [
        each
        for each in re.findall(_PATTERNS.get(name, _PRINTF), text, re.DOTALL)
        if each not in _LITERALS
    ]
    return set(filter(_NAMED.match, found)), [
        directive for directive in found if not _NAMED.match(directive)
    ]
