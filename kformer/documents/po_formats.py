"""Format strings: whether a translation keeps the directives that an entry's flags, such as `c-format`, promise.

The test is stricter than `msgfmt --check-format`, since it compares directives as they are written.
"""

import re
from collections.abc import Iterable

# A pattern also matches a stray sign that would start a directive, so that a translation cannot add one.
_PRINTF = r"%(?:\([^()]*\)|\d+\$|[<{]\w+[>}])?[-+ #0'I]*[\d*$]*(?:\.[\d*$]*)?(?:<PRI\w+>|[hlLqjzt]*.)?"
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
# The translator protects these itself, apart from printf's space flag, which it takes for text such as "5% discount".
_UNPROTECTED = {_PRINTF: r"(?<!%)%(?:\d+\$)?[-+#0']* [-+#0']*[\d.*$]*[hlLqjzt]*[A-Za-z]", _BRACES: "(?!)"}
_MAY_OMIT_NAMED = {"python", "python-brace", "perl-brace", "java", "csharp", "sh", "qt-plural"}
_MAY_OMIT_LAST = {"c", "objc", "javascript", "php", "perl"}
_LITERALS = ("%%", "{{", "}}", "~~")
_NAMED = re.compile(r"%\(|%\d+[$%]|%[<{]\w|%L?(\d+|n)$|\{\w|\$")  # such a directive may move
_STAND_IN = re.compile(r"\{kformer(\d+)\}")


def formats_of(flags: Iterable[str]) -> set[str]:
    """`c` for `c-format`, and so on."""
    return {found[1] for flag in flags if (found := re.fullmatch(r"(?!no-)(?:possible-)?(.+)-format", flag))}


def fits(translation: str, source: str, flags: list[str], may_omit: bool = False) -> bool:
    """Whether `translation` takes the arguments of `source`, or with `may_omit`, as few as its format allows."""
    for name in formats_of(flags):
        (named, ordered), (all_named, all_ordered) = _directives(translation, name), _directives(source, name)
        if may_omit and (name in _MAY_OMIT_NAMED or (name == "kde" and len(all_named - named) == 1)):
            all_named &= named
        if may_omit and name in _MAY_OMIT_LAST:
            all_ordered = all_ordered[: len(ordered)]
        if (named, ordered) != (all_named, all_ordered):
            return False
    return True


def masked(source: str, flags: list[str]) -> str:
    """`source` with a brace placeholder, which the translator keeps, for each directive such as `$HOME` or `~A`."""
    numbers = iter(range(len(source)))
    return re.sub(_rare(flags), lambda _: f"{{kformer{next(numbers)}}}", source)


def unmasked(translation: str, source: str, flags: list[str]) -> str:
    """Also doubles apostrophes for Java, where a single one would quote the placeholders after it."""
    if "java" in formats_of(flags) and "'" not in source.replace("''", ""):
        translation = re.sub("''?", "''", translation)
    directives = {str(number): found for number, found in enumerate(re.findall(_rare(flags), source))}
    return _STAND_IN.sub(lambda found: directives.get(found[1], found[0]), translation)


def with_edges_of(source: str, translation: str) -> str:
    """gettext demands the source's leading and trailing newlines, and programs rely on its spaces too."""
    return source[: len(source) - len(source.lstrip())] + translation.strip() + source[len(source.rstrip()) :]


def _rare(flags: list[str]) -> str:
    patterns = {_PATTERNS.get(name, _PRINTF) for name in formats_of(flags)}
    return "|".join(sorted(_UNPROTECTED.get(pattern, pattern) for pattern in patterns)) or "(?!)"


def _directives(text: str, name: str) -> tuple[set[str], list[str]]:
    """Those that name or number their argument, and those that take the next one."""
    text = re.sub("'[^']*'?", "", text) if name == "java" else text  # what is quoted is no directive
    found = [each for each in re.findall(_PATTERNS.get(name, _PRINTF), text, re.DOTALL) if each not in _LITERALS]
    return set(filter(_NAMED.match, found)), [directive for directive in found if not _NAMED.match(directive)]
