"""The directives of format strings, such as `%s`, and whether a translation keeps them.

An entry's flags, such as gettext's `c-format`, say which syntax it has.
The test is stricter than `msgfmt --check-format`, since it compares directives as they are written.
"""

import re
from collections.abc import Iterable, Sequence

from kformer.text.markers import ORDERED, PLACEHOLDER, Marked, Span
from kformer.text.patterns import split_at

# A pattern also matches a stray sign that would start a directive, so that a translation cannot
# add one.
_ARGUMENT = r"(?:\([^()]*\)|\d+\$|[<{]\w+[>}])"  # `(name)`, `1$`, or Ruby's `<name>` and `{name}`
_FLAGS = "[-+ #0'I]*"
_WIDTH = r"[\d*$]*"
_CONVERSION = r"(?:<PRI\w+>|[hlLqjzt]*.)"
_PRINTF = rf"%{_ARGUMENT}?{_FLAGS}{_WIDTH}(?:\.{_WIDTH})?{_CONVERSION}?"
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
"""The pattern of a directive in each format that is not like printf's."""

# In these formats a translation may leave out a named argument, or the last ones.
_MAY_OMIT_NAMED = {"python", "python-brace", "perl-brace", "java", "csharp", "sh", "qt-plural"}
_MAY_OMIT_LAST = {"c", "objc", "javascript", "php", "perl"}
_LITERALS = ("%%", "{{", "}}", "~~")
_NAMED = re.compile(r"%\(|%\d+[$%]|%[<{]\w|%L?(\d+|n)$|\{\w|\$")  # such a directive may move


def formats_of(flags: Iterable[str]) -> set[str]:
    """Return the formats that an entry's flags name: `c` for `c-format`, and so on."""
    formats = set()
    for flag in flags:
        found = re.fullmatch(r"(?!no-)(?:possible-)?(.+)-format", flag)
        if found:
            formats.add(found[1])
    return formats


def fits(translation: str, source: str, flags: Sequence[str], may_omit: bool = False) -> bool:
    """Return whether a translation takes the same arguments as its source.

    With `may_omit`, it may leave out as many as its format allows.
    """
    formats = _formats_with_directives(flags)
    return all(_fits_format(translation, source, name, may_omit) for name in formats)


def with_directives(text: str, flags: Sequence[str]) -> Marked:
    """Return a text with its directives marked as spans.

    The flags say what a directive is, such as `$HOME`, `~A` or `% d`, so that need not be guessed.
    """
    patterns = {_PATTERNS.get(name, _PRINTF) for name in _formats_with_directives(flags)}
    if not patterns:
        return Marked.of([text])
    pieces: list[str | Span] = []
    for index, piece in enumerate(split_at("|".join(sorted(patterns)), text)):
        is_directive = index % 2 == 1 and piece not in _LITERALS
        if is_directive:
            kind = PLACEHOLDER if _NAMED.match(piece) else ORDERED
            pieces.append(Span(kind, piece))
        else:
            pieces.append(piece)
    return Marked.of(pieces)


def quoted_for(flags: Sequence[str], translation: str, source: str) -> str:
    """Return a translation with its apostrophes doubled, if it is for Java's `MessageFormat`.

    There a single one would quote the placeholders after it. If the source itself has a single
    one, nothing is doubled.
    """
    has_single_apostrophe = "'" in source.replace("''", "")
    if "java" not in formats_of(flags) or has_single_apostrophe:
        return translation
    return re.sub("''?", "''", translation)


def _formats_with_directives(flags: Sequence[str]) -> set[str]:
    """Return the formats that the flags name, but for ICU, which has a parser of its own."""
    return formats_of(flags) - {"icu"}


def _fits_format(translation: str, source: str, name: str, may_omit: bool) -> bool:
    """Return whether a translation takes its source's arguments in the format of this name."""
    named, ordered = _directives(translation, name)
    wanted_named, wanted_ordered = _directives(source, name)
    if may_omit:
        omits_kde_count = name == "kde" and len(wanted_named - named) == 1
        if name in _MAY_OMIT_NAMED or omits_kde_count:
            wanted_named &= named
        if name in _MAY_OMIT_LAST:
            wanted_ordered = wanted_ordered[: len(ordered)]
    return named == wanted_named and ordered == wanted_ordered


def _directives(text: str, name: str) -> tuple[set[str], list[str]]:
    """Return the directives that name or number their argument, and those that take the next."""
    if name == "java":
        text = re.sub("'[^']*'?", "", text)  # what is quoted is no directive
    named = set()
    ordered = []
    for directive in re.findall(_PATTERNS.get(name, _PRINTF), text, re.DOTALL):
        if directive in _LITERALS:
            continue
        if _NAMED.match(directive):
            named.add(directive)
        else:
            ordered.append(directive)
    return named, ordered
