"""The syntax of templates and formulas, which a page's parser would take for prose or for markup.

It is found first, and masked by as many characters of a private kind, so that offsets still hold.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

WORD = "\ue000"  # masks what stands for a word of its sentence, such as `{{ name }}`
STATEMENT = "\ue001"  # masks what ends a sentence, such as `{% else %}`
QUOTE = "\ue002"  # masks the quotes of `!!! note "Title"`, which also end a sentence
SENTENCE_ENDS = (STATEMENT, QUOTE)
MASKS = WORD + STATEMENT + QUOTE

LETTER = re.compile(r"[^\W\d_]")
BLANK_LINE = r"\n[ \t\r>]*\n"

UNKNOWN_BLOCK = "it is a block whose content may not be prose"
_MAY_BE_FORMULA = "it stands in brackets that may mark a formula"
_IN_BRACES = "it stands in braces"


class Foreign(NamedTuple):
    """A range of a page that is kept as it is."""

    start: int
    stop: int
    mask: str = WORD
    problem: str = ""  # if it may hold prose, why that is not translated


class Tag(NamedTuple):
    """What may open or close a block."""

    name: str
    is_closing: bool
    start: int
    stop: int


def between(opening: str, closing: str, never: str = "(?!)") -> str:
    """Return the pattern of a delimited range. It stops at the next opening, for linear time."""
    return rf"{opening}(?:(?!{opening}|{never})[\s\S])*?{closing}"


_HTML_TAG = "<[A-Za-z/!]"
_NEW_BLOCK = f"{BLANK_LINE}|</[A-Za-z]"

_CODE_TAGS = ("script", "style", "pre", "code", "textarea")
_CODE_ELEMENTS = [between(rf"<{name}[\s>]", f"</{name}") for name in _CODE_TAGS]
_CODE = "|".join([between("<!--", "-->"), *_CODE_ELEMENTS])

_PHP = between(r"<\?(?!xml)", r"\?>")
_ERB = between("<%", "%>")
_JSX_COMMENT = between(r"\{/\*", r"\*/\}")
_PROGRAM = f"{_PHP}|{_ERB}|{_JSX_COMMENT}"

_DOLLARS_IN_LINE = between(r"\$\$", r"\$\$", never=_NEW_BLOCK)
_DOLLARS_AS_FENCE = between(r"\$\$[ \t\r]*\n", r"\$\$", never="</[A-Za-z]")
_DOLLARS = f"{_DOLLARS_IN_LINE}|{_DOLLARS_AS_FENCE}"
_ROUND_BRACKETS = between(r"\\\\?\(", r"\\\)", never=_NEW_BLOCK)
_SQUARE_BRACKETS = between(r"\\\\?\[", r"\\\]", never=_NEW_BLOCK)
_BRACKETS = f"{_ROUND_BRACKETS}|{_SQUARE_BRACKETS}"

_DELIMITED = re.compile(rf"(?P<code>(?i:{_CODE}))|{_PROGRAM}|{_DOLLARS}|(?P<brackets>{_BRACKETS})")
_BARE_WORD = re.compile(r"(?<![\w\\{])[^\W\d_]{3}")
_ENVIRONMENT = re.compile(r"\\(?:begin|(?P<end>end))\{(?P<name>[A-Za-z*]+)\}")

_ANGULAR_KEYWORD = "if|else|for|switch|case|default|empty|defer|placeholder|loading|error"
_ANGULAR = rf"@(?:{_ANGULAR_KEYWORD})\b[^@{{<\n]*\{{"
_BRACE = re.compile(
    rf"(?P<open>{_ANGULAR}|\{{)|(?P<close>\}})"
    r"|(?P<escaped_open>\\\{|&#0*123;|&#[xX]0*7[bB];|&l(?:brace|cub);)"
    r"|(?P<escaped_close>\\\}|&#0*125;|&#[xX]0*7[dD];|&r(?:brace|cub);)"
    r"""|\\\\|"[{}]+"|'[{}]+'"""  # these open and close nothing
    rf"|(?P<tag>{_HTML_TAG})|(?P<blank>{BLANK_LINE})"
)

_GO_OR_MUSTACHE = r"\{\{[-~\s]*(?:[#/^!>]|(?:else|end|if|range|with|define|block)\b)"
_SVELTE_OR_ATTRIBUTES = r"\{ ?[#/:.]"
_STATEMENT = re.compile(rf"\{{%|{_GO_OR_MUSTACHE}|{_SVELTE_OR_ATTRIBUTES}|<[?%](?!=)")
_SHORTCODE = re.compile(r"\{\{[<%]\s*(?P<end>/\s*)?(?P<name>\w[\w./-]*)")
_LIQUID = re.compile(r"\{%[-+~]?\s*(?P<end>end_?|/)?(?P<name>\w[\w-]*)")

# What stands in these blocks is the page's own text. In any other, it may be code.
_CONTROL_FLOW = {
    "if",
    "unless",
    "case",
    "for",
    "tablerow",
    "with",
    "block",
    "macro",
    "autoescape",
    "spaceless",
}
_NEVER_PROSE = {"comment", "highlight"}


def find_foreign(text: str, is_html: bool) -> list[Foreign]:
    """Return the tags, expressions, formulas and unknown blocks of a page. They may overlap."""
    code, delimited = _find_delimited(text)
    text = masked(text, [*code, *delimited])
    environments = list(_find_environments(text))
    text = masked(text, environments)
    pairs = outermost(_find_braces(text, is_html))
    braces = [_reported_if_long(text, pair) for pair in pairs]
    return [*_find_blocks(text, braces), *delimited, *environments, *braces]


def outermost(ranges: Iterable[Foreign]) -> list[Foreign]:
    """Return the ranges in order, each joined with those inside it. Of equals, the first counts."""
    joined: list[Foreign] = []
    for found in sorted(ranges, key=lambda found: (found.start, -found.stop)):
        if joined and found.start < joined[-1].stop:
            joined[-1] = joined[-1]._replace(stop=max(found.stop, joined[-1].stop))
        else:
            joined.append(found)
    return joined


def masked(text: str, ranges: Iterable[Foreign]) -> str:
    """Return the text with each range's mask in place of its characters."""
    parts = []
    position = 0
    for start, stop, mask, _ in outermost(ranges):
        parts += [text[position:start], mask * (stop - start)]
        position = stop
    return "".join([*parts, text[position:]])


def paired(tags: Iterable[Tag]) -> Iterator[tuple[Tag, Tag]]:
    """Yield each closing tag with the nearest open one of its name."""
    opened: dict[str, list[Tag]] = defaultdict(list)
    for tag in tags:
        if not tag.is_closing:
            opened[tag.name].append(tag)
        elif opened[tag.name]:
            yield opened[tag.name].pop(), tag


def reported_if_worded(blocks: Iterable[Foreign], rest: str) -> Iterator[Foreign]:
    """Yield the outermost blocks, with no problem if the masked `rest` has no words there."""
    for block in outermost(blocks):
        if LETTER.search(rest, block.start, block.stop):
            yield block
        else:
            yield block._replace(problem="")


def _find_delimited(text: str) -> tuple[list[Foreign], list[Foreign]]:
    """Return HTML's own code, which its parser must see, and the programs and formulas."""
    code = []
    foreign = []
    for found in _DELIMITED.finditer(text):
        start, stop = found.span()
        if found["code"]:
            code.append(Foreign(start, stop))
        elif found["brackets"] and _BARE_WORD.search(found[0]):
            # In Markdown they are also escaped brackets, around prose.
            foreign.append(Foreign(start, stop, WORD, _MAY_BE_FORMULA))
        else:
            foreign.append(Foreign(start, stop, _mask_of(text, start)))
    return code, foreign


def _find_environments(text: str) -> Iterator[Foreign]:
    r"""Yield each of LaTeX's environments, from its `\begin` to its `\end`."""
    commands = _ENVIRONMENT.finditer(text)
    tags = [Tag(found["name"], bool(found["end"]), *found.span()) for found in commands]
    for opening, closing in paired(tags):
        yield Foreign(opening.start, closing.stop, STATEMENT)


def _find_braces(text: str, is_html: bool) -> Iterator[Foreign]:
    """Yield each pair of braces with its content, and so each pair that is escaped."""
    opened: list[re.Match[str]] = []
    escaped: list[int] = []
    last_tag = -1
    for found in _BRACE.finditer(text):
        if found["open"]:
            opened.append(found)
        elif found["escaped_open"]:
            escaped.append(found.start())
        elif found["escaped_close"] and escaped:
            yield Foreign(escaped.pop(), found.end())
        elif found["tag"] or found["blank"]:
            escaped.clear()
            if found["tag"] and is_html:
                last_tag = found.start()
        elif found["close"] and opened:
            opening = opened.pop()
            yield from _pair_of_braces(text, opening, found, has_html=last_tag > opening.start())


def _pair_of_braces(
    text: str, opening: re.Match[str], closing: re.Match[str], has_html: bool
) -> Iterator[Foreign]:
    """Yield what to mask of one pair. Masking single braces around HTML could cut a tag in two."""
    start = opening.start()
    if opening[0].startswith("@"):  # Angular's control flow, around the page's own text
        yield Foreign(*opening.span(), STATEMENT)
        yield Foreign(*closing.span(), STATEMENT)
    elif text.startswith(("{{", "{%", "{#"), start):
        yield Foreign(start, closing.end(), _mask_of(text, start))
    elif not has_html:
        yield Foreign(start, closing.end(), _mask_of(text, start), _IN_BRACES)


def _reported_if_long(text: str, braces: Foreign) -> Foreign:
    """Keep the problem only of braces that span lines, which may be two stray ones around prose."""
    if text.find("\n", braces.start, braces.stop) < 0:
        return braces._replace(problem="")
    return braces


def _find_blocks(text: str, braces: list[Foreign]) -> Iterator[Foreign]:
    """Yield the paired shortcodes of Hugo, and the blocks of Liquid, Jinja and their like."""
    tags = []
    for start, stop, *_ in braces:
        found = _SHORTCODE.match(text, start, stop) or _LIQUID.match(text, start, stop)
        if found and not text.endswith(("/>}}", "/%}}", "/%}"), start, stop):
            tags.append(Tag(found["name"], bool(found["end"]), start, stop))

    blocks = []
    for opening, closing in paired(tags):
        is_control_flow = text.startswith("{%", opening.start) and opening.name in _CONTROL_FLOW
        if opening.name in _NEVER_PROSE:
            blocks.append(Foreign(opening.start, closing.stop, STATEMENT))
        elif is_control_flow:
            yield Foreign(opening.start, opening.stop, STATEMENT)
            yield Foreign(closing.start, closing.stop, STATEMENT)
        else:
            blocks.append(Foreign(opening.start, closing.stop, WORD, UNKNOWN_BLOCK))
    yield from reported_if_worded(blocks, masked(text, braces))


def _mask_of(text: str, start: int) -> str:
    """Return the mask for the template tag that starts here."""
    return STATEMENT if _STATEMENT.match(text, start) else WORD
