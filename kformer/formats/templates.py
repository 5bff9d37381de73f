"""The tags of template languages and site generators, which a page's parser would take for prose or for markup."""

import re

from kformer.formats.inline import Codes
from kformer.text.markers import LAYOUT, PLACEHOLDER

MASK = "\ue000"
MASKED = re.compile(f"({MASK}+)")


def _between(opening: str, closing: str, any_character: str = ".") -> str:
    return f"{opening}(?:(?!{opening}){any_character})*?{closing}"


_CODE = _between(r"\{[%{][-<]? ?(?:highlight|comment)\b", r"(?:end|/)(?:highlight|comment) ?[->]?[%}]\}", r"[\s\S]")
_TAGS = (r"\{\{", r"\}\}+"), (r"\{%", r"%\}"), (r"\{#", r"#\}"), (r"<\?(?!xml)", r"\?>"), ("<%", "%>")
IN_HTML = re.compile(
    "|".join([_CODE, *(_between(*ends, r"[\s\S]") for ends in _TAGS)])
    + r"|@(?:if|else|for|switch|case|default|empty|defer)\b[^@{<\n]*\{"  # Angular's
)
IN_MARKDOWN = re.compile(
    "|".join([_CODE, *(_between(*ends, r"[^`\r\n]") for ends in _TAGS), r"\{:? ?[#.][^{}\r\n]*\}"])
    + r"""|(?<![^\r\n])(?::::+ ?[\w.]*|:(?= )|\[\[?TOC]]?"""
    + r"""|(?:!!! |\?\?\?\+? |=== "|import [^\r\n]* from ['"])[^\r\n]*)"""
)
_VALUE = re.compile(r"\{\{(?![-\s]*(?:[#/^<%!]|else\b|end\b|if\b|range\b))|<[?%]=")


def masked(text: str, tags: re.Pattern[str]) -> str:
    """Of the same length, so that a parser's offsets hold."""
    return tags.sub(lambda found: MASK * len(found[0]), text)


def with_tokens(prose: str, written: str, mask: str, codes: Codes) -> str:
    """`prose` is what a parser made of `mask`, the masked form of `written`. A statement ends a sentence."""
    tags = (written[slice(*found.span())] for found in MASKED.finditer(mask))

    def token(found: re.Match[str]) -> str:
        tag = next(tags, found[0])
        return codes.add(f"<t{len(codes)}/>", tag, PLACEHOLDER if _VALUE.match(tag) else LAYOUT)

    return MASKED.sub(token, prose)
