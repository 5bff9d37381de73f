r"""Escaped quotation marks and apostrophes, as in `&quot;dog&quot;`, `\"dog\"` or `don\'t`.

The model reads each as its sign, since it translates worse without them. It may write other signs,
such as `„` for `"`, so all the signs of that family are escaped in the translation.
"""

import html.entities
from collections.abc import Mapping, Sequence

from kformer.protection.guards import QUOTE
from kformer.text.patterns import any_of, holding, matches

DOUBLE = '"“”„«»'  # each family begins with its plain sign
SINGLE = "'‘’‚"
SIGNS = DOUBLE + SINGLE
ONLY_SIGNS = f"[{SIGNS}]+"
HAS_DOUBLE = holding(f"[{DOUBLE}]")

_NAMES = html.entities.codepoint2name | {ord("'"): "apos"}


def _references(family: str) -> dict[str, str]:
    """Return each reference to a sign of the family, with its sign."""
    signs = {}
    for sign in family:
        code = ord(sign)
        for name in (_NAMES[code], f"#{code}", f"#{code:03}", f"#x{code:x}", f"#x{code:X}"):
            signs[f"&{name};"] = sign
    return signs


DOUBLE_ESCAPES = _references(DOUBLE) | {r"\"": '"'}
SINGLE_ESCAPES = _references(SINGLE) | {r"\'": "'"}
_ESCAPES = DOUBLE_ESCAPES | SINGLE_ESCAPES
CHARACTERS = {QUOTE + escape: sign for escape, sign in _ESCAPES.items()}
"""The sign of each escape that `GUARDING` has marked."""
GUARDED = rf"""{QUOTE}(?:\\["']|&[#0-9A-Za-z]{{3,6}};)"""


def _pair_rule(escape: str) -> tuple[str, str]:
    """Return the rule that marks two matches of `escape` that enclose something."""
    before = rf"^|[^A-Za-z0-9\\{QUOTE}]"  # so `5&quot;` opens nothing
    content = rf"(?s:.*?)[^\\{QUOTE}]"
    return f"({before})({escape}{content})({escape})", rf"\1{QUOTE}\2{QUOTE}\3"


_APOSTROPHE = (r"([\p{L}\p{N}}>])(\\'\p{L})", rf"\1{QUOTE}\2")
GUARDING = (
    *[_APOSTROPHE] * 2,  # of two that share a letter, each pass finds one
    _pair_rule(r"\\'"),
    (r"((?:^| )[A-Za-z]+s)(\\' )", rf"\1{QUOTE}\2"),  # `the users\' files`
    _pair_rule(r'\\"'),
    _pair_rule(any_of(*_references(DOUBLE))),
    _pair_rule(any_of(*_references(SINGLE))),
    (f"={QUOTE}([^{QUOTE}]*){QUOTE}", r"=\1"),  # the value of an attribute is no quotation
)
"""These mark the escapes that are prose. Any other, such as a lone `&quot;`, stays a span."""


def written_like(model: str, sign: str) -> str:
    """Return a sign, escaped in the manner of the escape `model`. With no model, it stays bare.

    If the model stands for a plain sign, so does the result: XML has no `&bdquo;`.
    """
    if not model:
        return sign
    if _ESCAPES[model] in (DOUBLE[0], SINGLE[0]):
        sign = DOUBLE[0] if sign in DOUBLE else SINGLE[0]
    code = ord(sign)
    if model.startswith("\\"):
        return f"\\{sign}"
    if model.startswith("&#x"):
        return f"&#x{code:x};" if model.islower() else f"&#x{code:X};"
    if model.startswith("&#"):
        return f"&#{code:03};" if model.startswith("&#0") else f"&#{code};"
    return f"&{_NAMES[code]};"


def escaping_table(escapes: Sequence[str], prose: str) -> Mapping[int, str]:
    """Return the table for `str.translate` that escapes a translation's signs as its source did.

    `escapes` are those that the source's `prose` had. The first of each family sets its manner.
    """
    double = next((escape for escape in escapes if escape in DOUBLE_ESCAPES), "")
    single = next((escape for escape in escapes if escape in SINGLE_ESCAPES), "")
    if single and not matches(HAS_DOUBLE, prose):
        double = single  # the model may write double marks for single ones
    families = ((DOUBLE, double), (SINGLE, single))
    return {
        ord(sign): written_like(model, sign)
        for family, model in families
        if model
        for sign in family
    }
