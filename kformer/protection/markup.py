"""What placeholders, links, tags and layout look like.

Each repetition is bounded, or stops at the sign that begins another such span, so that Python's matcher does not take
quadratic time. A Unicode class is never bounded, as RE2 would copy it for each repeat and run out of memory.
"""

import html.entities

import regex

from kformer.text import markers
from kformer.text.markers import CLOSE, MARKERS, OPEN, ORDERED, PLACEHOLDER
from kformer.text.patterns import SPACED_LETTER, UNSPACED

# The patterns cannot look around, so these characters first replace the signs whose meaning depends on their context.
PERCENT, _STAR, _BRACKET = "\ufde0", "\ufde1", "\ufde2"  # a `%` that is text, a `*` of emphasis, a `(` of no link
_LINK_OPEN, _LINK_CLOSE = "\ufde3", "\ufde4"  # the square brackets of a Markdown link
_STRESS_OPEN, _STRESS_CLOSE, _SEAM = "\ufde5", "\ufde6", "\ufde7"  # before Markdown's emphasis; between two elements
KNOWN = {PLACEHOLDER: "\ufde8", ORDERED: "\ufde9"}  # a parser's, which may be part of a longer span, such as a tag
ANY_KNOWN = "".join(KNOWN.values())
_BACKSLASH = "\ufdea"  # one that is part of a word
_AMPERSAND = "\ufdeb"  # of a reference that is part of a word

_LETTERS = "A-Za-zÀ-ÖØ-öø-\u1fff\u3040-\ud7ff"  # roughly; with each `\p{L}`, RE2 comes nearer to its limit on memory
_WIDTH = r"(?:[0-9]{1,4}|\*(?:[0-9]{1,2}\$)?)?"
_CONVERSION = rf"[-+#0']{{0,4}}{_WIDTH}(?:\.{_WIDTH})?(?:hh|ll|I64|I32|[hlLqjzt])?[A-Za-z@]"
_PLAIN = rf"%(?:{_CONVERSION}|<PRI[A-Za-z0-9]{{1,12}}>)"
_XCODE_VARIABLE = r"%(?:[0-9]{1,2}\$)?#@[A-Za-z0-9_]+@"
_NAMED = rf"{_XCODE_VARIABLE}|%(?:[0-9]{{1,2}}\$|\([{_LETTERS}0-9_.-]+\)){_CONVERSION}|%[A-Z_]{{3,64}}%"
PRINTF = rf"%%|{_NAMED}|%L[1-9]|{_PLAIN}|%[1-9][0-9]?"
_IN_BRACES, _KEY = rf"[^{{}}\n{MARKERS}]", rf"[{_LETTERS}0-9_$.\[\]-]"
_ARGUMENT = (
    rf"\{{\{{\{{{_IN_BRACES}+\}}\}}\}}|\{{\{{{_IN_BRACES}+\}}\}}|\$\{{{_IN_BRACES}+\}}|\$t\([^()\n{MARKERS}]+\)"
    rf"|\{{[ /]?(?:{_KEY}+(?: {_KEY}+)*)?(?:[!:,]{_IN_BRACES}*)? ?\}}|\{{{_PLAIN}\}}"
)
BRACE_DEPTH = 8
"""Braces may be nested so deep within one span."""


def _balanced_braces(depth: int) -> str:
    """Return the pattern of a pair of braces with anything in it, nested at most `depth` deep."""
    content = f"[^{{}}{MARKERS}]"
    if depth > 1:
        content += f"|{_balanced_braces(depth - 1)}"
    return rf"\{{(?:{content})*\}}"


_ANY_BRACES = _balanced_braces(BRACE_DEPTH)
BRACES = f"{_ARGUMENT}|{_ANY_BRACES}"
ENTITY = "&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
MASK = r"\[[A-Z_]{1,16}[0-9]{1,6}[A-Z_]{0,16}\]|&lt;/?[A-Za-z][A-Za-z0-9]{0,16}&gt;"  # as Weblate's `[X7X]`
MASK += r"|\[\[[A-Za-z0-9_.]{1,64}\]\]|\*\|[A-Z0-9_:]{1,64}\|\*"
# Placeholders that touch, as in `%dx%d`, `1/{total}` or `%s.txt`, are one span with the signs and digits beside them.
_ONE = f"[$%#]{{0,2}}?(?:{PRINTF}|{_ARGUMENT}|{MASK}|{ENTITY}|[{ANY_KNOWN}])"
_SUFFIX = r"(?:[./:-]?[0-9]+)*(?:\.[a-z][a-z0-9]+)?%{0,2}"
_PLACEHOLDERS = rf"(?:[0-9]{{1,9}}[./:-]?)?{_ONE}(?:[x./:,_+*=|-]?{_ONE})*{_SUFFIX}"
HAS_ORDER = rf"(?s:.*(?:{_PLAIN}|{KNOWN[ORDERED]}|\{{(?:[!:][^{{}}]*)?\}}).*)"  # it takes the next argument

# A reference to a letter or an apostrophe is prose where it is part of a word, as in `caf&eacute;`.
_LETTER_CODES = [code for code in range(0xC0, 0x500) if chr(code).isalpha()]  # up to Cyrillic
_LETTER_NAMES = [name for name, code in html.entities.name2codepoint.items() if code in _LETTER_CODES]
_LETTER_NUMBER = "#(?:19[2-9]|[2-9][0-9]{2}|1[0-2][0-9]{2}|x(?:[C-Fc-f]|[1-4][0-9A-Fa-f])[0-9A-Fa-f])"
_LETTER_REFERENCE = f"(?:{'|'.join(_LETTER_NAMES)}|{_LETTER_NUMBER});"
_APOSTROPHE_REFERENCE = "(?:apos|rsquo|#0?39|#x27|#8217|#x2019);"


def _references_in_words() -> dict[str, str]:
    """Return the character of each reference that may be part of a word."""
    names = [*_LETTER_NAMES, "apos", "rsquo"]
    for code in (*_LETTER_CODES, ord("'"), ord("’")):
        names += [f"#{code}", f"#{code:03}", f"#x{code:x}", f"#x{code:X}"]
    return {f"{_AMPERSAND}{name};": html.unescape(f"&{name};") for name in names}


CHARACTERS = _references_in_words()

# Syntax that kformer does not know. The word that touches it is copied with it, as in `{'@'}bob`.
_PUNCTUATION = "\"'.,:;!?"
_ESCAPED_PUNCTUATION = rf"\\[{_PUNCTUATION}]"  # this is placed like a tag, so that its word is translated
_ESCAPED_SIGN = rf"[{_STRESS_OPEN}{_STRESS_CLOSE}]?[^A-Za-z0-9\r\n{_PUNCTUATION}{MARKERS}]"
_ESCAPED_SPAN = rf"{_ANY_BRACES}|{PRINTF}|{ENTITY}|<[^<>\n{MARKERS}]*>"
_ESCAPE = rf"\\(?:{_ESCAPED_SPAN}|{_ESCAPED_SIGN})|{_BACKSLASH}."  # `words` finds those of letters, as `\textbf`
_UNKNOWN = f"{_ANY_BRACES}|{_ESCAPE}|{_AMPERSAND}[#A-Za-z0-9]+;"

_MESSAGE_KEY = f"[{_LETTERS}0-9_$/-]+"
_MESSAGE_PATH = rf"{_MESSAGE_KEY}(?:[.:]{_MESSAGE_KEY}|\[[0-9]+\])*"
LINKED_MESSAGE = rf"@(?:\.[A-Za-z]+)?:(?:{_ANY_BRACES}|\({_MESSAGE_PATH}\)|{_MESSAGE_PATH})"
"""A reference to another message in vue-i18n, such as `@:key` or `@.lower:key.path`."""

_NOT_IN_URL = (
    rf"\x00-\x20\x7f-\xa0\p{{Z}}<>\"\[\](){MARKERS}{_LINK_OPEN}{_LINK_CLOSE}{_STRESS_CLOSE}"
    r"\p{Pi}\p{Pf}„‚…"
    "\u3000-\u303f\uff00-\uff65"
)
_IN_URL = rf"[/=#][{UNSPACED}]+|[^{_NOT_IN_URL}{UNSPACED}]|\([^{_NOT_IN_URL}]*\)|\[[0-9a-f:]*\]|\[[A-Za-z_]+\]="
_URL_END = rf"[/=#][{UNSPACED}]+|[^{_NOT_IN_URL}{UNSPACED}.,;:!?'*]|\([^{_NOT_IN_URL}]*\)"
_URL = rf"(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|(?i:www\.|mailto:))(?:{_IN_URL})*(?:{_URL_END})"
_LABEL = f"(?:{SPACED_LETTER}|[0-9-])+"
LINKS = rf"{_URL}|[A-Za-z0-9À-ɏ_][A-Za-z0-9À-ɏ._+'-]{{0,63}}@{_LABEL}(?:\.{_LABEL})+"

NUMBERS = r"[A-Za-z]{0,20}(?:[0-9]{1,2}[.,/:-]){0,3}\p{Nd}(?:[.,]?\p{Nd}){2,}(?:[/:-][0-9]+(?:[.,][0-9]+)*)*[A-Z]{0,20}"
"""Three digits or more, with what is joined to them, as in `A320`, `500GB` or `2026-01-05`."""

_QUOTED = rf'"[^"{MARKERS}]*"'
_ATTRIBUTES = rf"""(?:[ \t\r\n=](?:[^<>"={MARKERS}]|{_QUOTED}|=(?:{_QUOTED}|'[^'{MARKERS}]*'|[^<>"'{MARKERS}]))*)?"""
_NAME, _BB_NAME = f"[{_LETTERS}][{_LETTERS}0-9_:.-]*", "[A-Za-z][A-Za-z0-9_]{0,30}"
_COMMENT = f"<!--(?:-?[^-{MARKERS}])*-->"
ANGLE_TAG = rf"</?(?:{_NAME}{_ATTRIBUTES}|[0-9][0-9:.]*)/?>|{_COMMENT}|<[!?][^<>{MARKERS}]*>"
_BB_TAG = rf"\[{_BB_NAME}(?:(?: [A-Za-z0-9_ ]{{0,64}})?=[^\[\]\n{MARKERS}]*)?\]|\[/{_BB_NAME}\]"
_COMMAND = rf"\{{(?:%{_IN_BRACES}+%|\\{_IN_BRACES}+)\}}|\[\^[A-Za-z0-9_-]+\]"  # `{% url x %}`, `{\an8}`, `[^1]`
_LINK_LABEL = r"\[[A-Za-z0-9 _.-]*\]"
_LINK_TARGET = rf"""\((?:[^() \n{MARKERS}]|\([^() \n{MARKERS}]*\)|\{{\{{{_IN_BRACES}*\}}\}})*(?: "[^"\n]*")?\)"""
_STRESS = f"[{_STRESS_OPEN}{_STRESS_CLOSE}](?:{_STAR}+|__?|~~)"
_TAG = rf"{ANGLE_TAG}|{_BB_TAG}|{_COMMAND}|!?{_LINK_OPEN}|{_LINK_CLOSE}(?:{_LINK_TARGET}|{_LINK_LABEL})|{_STRESS}"

# These look like tags, but stand for a word, or hold no prose.
_CODE, _TEXT = "(?i:code|kbd|samp|var|tt|pre)", f"[^<{MARKERS}]"
_NO_PROSE = rf"""{_CODE}{_ATTRIBUTES}|{_NAME} [^<>{MARKERS}]*(?:\btranslate=["']?no\b|\bnotranslate\b)[^<>{MARKERS}]*"""
_INNER = "<[A-Za-z][^<>]*>(?:{})*</[^<>]*>|<[^<>]*/>|<br>"
_CONTENT = f"{_TEXT}|{_INNER.format(f'{_TEXT}|{_INNER.format(_TEXT)}')}"
_TICKS = rf"```(?:`?`?[^`{MARKERS}])+```|``(?:`?[^`\n{MARKERS}])+``|(?::[a-z:]{{1,24}}:)?`[^`'\n{MARKERS}]+`"
_WINDOWS_PATH = rf"""(?:\b[A-Z]:|%[A-Z_]{{3,64}}%|\\)\\[^ \n<>"。，{MARKERS}]*[^ \n<>".,;:!?')。，{MARKERS}]"""
VERBATIM = (
    rf"<[A-Za-z0-9._+-]+(?:://|@)[^<> \n{MARKERS}]+>|<%[^<>{MARKERS}]*%>|<(?:{_NO_PROSE})>(?:{_CONTENT})*</[^<>]*>"
    rf"|\[(?:img|code)\][^\[{MARKERS}]*\[/(?:img|code)\]|{_TICKS}|{_WINDOWS_PATH}"
)

_BLOCKS = (
    "address article aside blockquote body br caption dd div dl dt figcaption figure footer form h[1-6] head "
    "header hr html li main nav ol option p pre section table tbody td tfoot th thead title tr ul"
)
_SCRIPT = rf"<(?i:script|style){_ATTRIBUTES}>(?:[^<{MARKERS}]|<[^/sS{MARKERS}])*</(?i:script|style)>"
_BLOCK_TAG = rf"</?(?i:{_BLOCKS.replace(' ', '|')}){_ATTRIBUTES}/?>"
# What parts the branches of a template or of an ICU message.
_TEMPLATE = (
    rf"\{{%-? *(?:end)?(?:if|elif|elsif|else|for|unless|case|when|plural)\b{_IN_BRACES}*%\}}"
    rf"|\{{\{{ ?(?:[#/^]{_IN_BRACES}*|else\b{_IN_BRACES}*)\}}\}}"
)
_GAP, _SELECTOR = "[ \t\r\n]{0,99}", "=?[0-9A-Za-z_-]{1,40}"
ICU = (
    rf"\{{{_GAP}{_SELECTOR} ?, ?(?:plural|select|selectordinal) ?,{_GAP}(?:offset: ?[0-9]+{_GAP})?{_SELECTOR} ?\{{"
    rf"|\}}(?:{_GAP}\}})+(?:{_GAP}(?:other|zero|one|two|few|many|male|female|=[0-9]+) ?\{{)?|\}}{_GAP}{_SELECTOR} ?\{{"
)
_BREAK = rf"<!\[CDATA\[|\]\]>|\[(?:\*|(?i:br|hr))\]|(?:\\r)?\\n|{_SEAM}|[→⇒▸]|\|(?:\{{[0-9]+\}}|\[[0-9]+,[0-9*]+\])"
_BLOCK = f" ?(?:{_BLOCK_TAG}|{_SCRIPT}|{_TEMPLATE}|{ICU}|{_BREAK}) ?"

_BLANK, _NEWLINE = " \t\xa0\u2000-\u200a\u3000", "\n\r\x0b\x0c\x85\u2028\u2029"
_LIST_NUMBER = r"\(?(?:[0-9]{1,3}(?:\.[0-9]{1,3})*|[A-Za-z]|[ivx]{2,4}|[IVX]{2,4})[.)]"
_WIDE = "(?:[・①-⑳]|[0-9]{1,3}、) ?"  # these need no space after them
_BULLETS = rf"(?:(?:[-*+•–—‣·>#←-⇿■-◿☐-☒✅✓-✘]{{1,6}}|{_LIST_NUMBER}|\[(?:[ xX]|[0-9]+)\])[{_BLANK}]+|{_WIDE})"
_LINES = (
    rf"(?:^[{_BLANK}]|[{_BLANK}]{{0,99}}[{_NEWLINE}]|^{_BULLETS})[{_BLANK}{_NEWLINE}]*{_BULLETS}*|[{_BLANK}]{{1,99}}$"
    rf"|(?: {{0,2}}\t|   )[{_BLANK}]*"  # between columns
)

KINDS = (
    (ORDERED, VERBATIM),
    (markers.WORD, r"\\ "),
    (markers.LAYOUT, f"{_BLOCK}|(?s:.*[{_BLANK}{_NEWLINE}])"),
    (PLACEHOLDER, MASK),
    (markers.JOINT, "(?:&nbsp;|&#160;|&#x[aA]0;|&thinsp;)+"),
    (CLOSE, rf"(?s:[<\[]/.*|[{_LINK_CLOSE}{_STRESS_CLOSE}].*)"),
    (markers.AFTER_WORD, rf"(?s:<.*/>|<[!?].*)|{_COMMAND}"),
    (OPEN, rf"(?s:!?[<{_LINK_OPEN}{_STRESS_OPEN}].*)|{_BB_TAG}"),
    (ORDERED, HAS_ORDER),
    (markers.LINK, LINKS),
    (PLACEHOLDER, _ARGUMENT),
    (markers.WORD, _UNKNOWN),
)
"""A span is of the first kind whose pattern it matches, and else a PLACEHOLDER."""

TAG_NAME = ((r"(?s)^(?:[<\[]/?([^ \t\r\n=.>\]]*))?.*", r"\1"),)  # Markdown's have none
NO_TAG_IF_ALONE = rf"\[{_BB_NAME}\]|<\p{{L}}+(?: [^<>= {ANY_KNOWN}]+){{3,}}>"
"""With no closing tag in its row, this is ordinary text, such as `[sic]`, or the middle of `x<y and also y>z`."""


def _stress(sign: str, written: str) -> tuple[str, str]:
    """Two underscores around a single word are Python's, as in `__init__`."""
    before, first, own = rf"^|[^\p{{L}}\p{{N}}/_*%=.\\~-]|[{UNSPACED}]", r"[^ \n*_~.,/|]", sign[0]
    middle = rf"(?:[^{own}\n\\]|\\.)*"  # an escaped sign closes nothing
    if sign == "__":
        inside = rf"{first}[^{own}\n ]* {middle}[^ \n{own}\\]"
    else:
        inside = rf"{first}(?:{middle}(?:[^ \n{own}%\\]|\\.))?"
    pattern = f"({before}){regex.escape(sign)}({inside}){regex.escape(sign)}" + r"\b" * (own == "_")
    return pattern, rf"\1{_STRESS_OPEN}{written}\2{_STRESS_CLOSE}{written}"


_ENDS, _STARTS = rf"(?:</{_BB_NAME}>|\[/{_BB_NAME}\]|{CLOSE})+", rf"(?:<[A-Za-z][^<>]*>|\[{_BB_NAME}\]|{OPEN})+"
PERCENT_IN_PROSE = ((r"([0-9])%(-[a-z]{2}|[a-gi-km-yA-Z][A-Za-z]|[hlz][aeo][a-z])", rf"\1{PERCENT}\2"),)  # `50%ig`
_WITHIN_WORDS = (
    (rf"(\p{{L}})\\([{_PUNCTUATION}]\p{{L}})", rf"\1{_BACKSLASH}\2"),  # `don\'t`
    (r"(^|[ \n{])\\(n[a-z])", rf"\1{_BACKSLASH}\2"),  # `\noindent` is no line break
    (f"&({_LETTER_REFERENCE})", rf"{_AMPERSAND}\1"),
    *((rf"(^|[^\p{{L}};]){_AMPERSAND}([#A-Za-z0-9]+;(?:[^\p{{L}}{_AMPERSAND}]|$))", r"\1&\2"),) * 2,  # a lone `&pi;`
    (rf"([\p{{L}};])&((?:{_APOSTROPHE_REFERENCE}|amp;|#38;)\p{{L}})", rf"\1{_AMPERSAND}\2"),
)
GUARDING = (
    ("^[ \t\xa0\u3000]+(\n*)$", r"\1"),  # a blank row has no indent to keep
    (rf"(\[{_BB_NAME}\])\(([^\[\]\n]*\[/)", rf"\1{_BRACKET}\2"),
    *((rf"\[([^\[\]\n]*)\]({_LINK_TARGET})", rf"{_LINK_OPEN}\1{_LINK_CLOSE}\2"),) * 2,  # an image, then its link
    (rf"\[([^\[\]\n= ]+ [^\[\]\n=]*)\]({_LINK_LABEL})", rf"{_LINK_OPEN}\1{_LINK_CLOSE}\2"),  # not `[b][i]`
    *(_stress("*" * count, _STAR * count) for count in (3, 2, 1, 2)),
    *(_stress(sign, sign) for sign in ("__", "_", "~~")),
    *((rf"([^ \n>\]{CLOSE}]{_ENDS})({_STARTS}\p{{L}})", rf"\1{_SEAM}\2"),) * 2,
    *PERCENT_IN_PROSE,
    *_WITHIN_WORDS,
)
UNGUARDING = (
    *((PERCENT, "%"), (_STAR, "*"), (_BRACKET, "("), (_LINK_OPEN, "["), (_LINK_CLOSE, "]")),
    (f"[{_STRESS_OPEN}{_STRESS_CLOSE}{_SEAM}]", ""),
    (_BACKSLASH, r"\\"),
    (_AMPERSAND, "&"),
)

MAY_HAVE_SPAN = regex.compile(rf"[%{{}}<>\[&@:`$\\*_~→⇒▸{CLOSE}{PERCENT}-{KNOWN[ORDERED]}]|[Ww]\.")
"""Every span but a number or a word holds one of these. Most text does not, which this shows far faster."""


def span_pattern(protect: bool, keep_lines: bool) -> str:
    """Return the pattern of all spans. Of two that begin at one place, the earlier alternative wins."""
    alternatives = []
    if keep_lines:
        alternatives.append(_LINES)
    if protect:
        alternatives += [VERBATIM, _BLOCK, MASK, _TAG, LINKS, _PLACEHOLDERS]
        alternatives += [LINKED_MESSAGE, _ESCAPED_PUNCTUATION, _UNKNOWN]
    return "|".join(alternatives)
