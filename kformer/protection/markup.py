"""The patterns of markup: placeholders, links, numbers, tags and layout.

`span_pattern` joins them into the one pattern that finds a row's spans, and `KINDS` says which
marker each span gets. `GUARDING` runs before both. The exported graph uses the same patterns.

Each repetition is bounded, or stops at the sign that begins another such span, so that Python's
matcher does not take quadratic time. A Unicode class is never bounded, as RE2 would copy it for
each repeat and run out of memory.
"""

import regex

from kformer.protection import quotes, references
from kformer.protection.guards import (
    ANY_KNOWN,
    BACKSLASH,
    BRACKET,
    CARET,
    EMPHASIS_CLOSE,
    EMPHASIS_OPEN,
    KNOWN,
    LINK_CLOSE,
    LINK_OPEN,
    PERCENT,
    QUOTE,
    SEAM,
    STAR,
)
from kformer.text import markers
from kformer.text.markers import CLOSE, MARKERS, OPEN, ORDERED, PLACEHOLDER
from kformer.text.patterns import (
    ATOMIC,
    SPACED_LETTER,
    UNSPACED,
    any_of,
    any_word_in_any_case,
    holding,
)

# Most letters. With each `\p{L}`, RE2 would come nearer to its limit on memory.
_LETTERS = "A-Za-zÀ-ÖØ-öø-\u1fff\u3040-\ud7ff"

# Placeholders

_WIDTH = r"(?:[0-9]{1,4}|\*(?:[0-9]{1,2}\$)?)?"
_FLAGS = "[-+#0']{0,4}"
_PRECISION = rf"(?:\.{_WIDTH})?"
_SIZE = "(?:hh|ll|I64|I32|[hlLqjzt])?"
_CONVERSION = f"{_FLAGS}{_WIDTH}{_PRECISION}{_SIZE}[A-Za-z@]"  # what follows the `%` of `%-5.2lf`
_POSITION = r"(?:[0-9]{1,2}\$)"
_PLAIN = rf"%(?:{_CONVERSION}|<PRI[A-Za-z0-9]{{1,12}}>)"  # `%s`, `%<PRIu64>`
PRINTF = any_of(
    "%%",
    f"%{_POSITION}?#@[A-Za-z0-9_]+@",  # Xcode's `%1$#@dogs@`
    rf"%(?:{_POSITION}|\([{_LETTERS}0-9_.-]+\)){_CONVERSION}",  # `%1$s`, `%(name)s`
    "%[A-Z_]{3,64}%",  # `%PATH%`
    "%L[1-9]",  # Qt's `%L1`
    _PLAIN,
    "%[1-9][0-9]?",  # `%1`
)
"""A placeholder that begins with a percent sign."""

_IN_BRACES = rf"[^{{}}\n{MARKERS}]"
_KEY = rf"[{_LETTERS}0-9_$.\[\]-]"
_KEYS = f"{_KEY}+(?: {_KEY}+)*"
_FORMAT_SPEC = f"[!:,]{_IN_BRACES}*"
_ARGUMENT = any_of(
    rf"\{{\{{\{{{_IN_BRACES}+\}}\}}\}}",  # `{{{name}}}`
    rf"\{{\{{{_IN_BRACES}+\}}\}}",  # `{{name}}`
    rf"\$\{{{_IN_BRACES}+\}}",  # `${name}`
    rf"\$t\([^()\n{MARKERS}]+\)",  # i18next's `$t(key)`
    rf"\{{[ /]?(?:{_KEYS})?(?:{_FORMAT_SPEC})? ?\}}",  # `{}`, `{first name}`, `{0:>8}`, `{/b}`
    rf"\{{{_PLAIN}\}}",  # `{%s}`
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
BRACES = any_of(_ARGUMENT, _ANY_BRACES)
ENTITY = references.ENTITY
MASK = any_of(
    r"\[[A-Z_]{1,16}[0-9]{1,6}[A-Z_]{0,16}\]",  # Weblate's `[X7X]`
    "&lt;/?[A-Za-z][A-Za-z0-9]{0,16}&gt;",  # an escaped tag
    r"\[\[[A-Za-z0-9_.]{1,64}\]\]",  # `[[name]]`
    r"\*\|[A-Z0-9_:]{1,64}\|\*",  # `*|FNAME|*`
    r"\$\([A-Z_][A-Z0-9_]{1,63}(?::[a-z0-9]{1,32}){0,4}\)",  # Xcode's and make's `$(PRODUCT_NAME)`
    "###[A-Z][A-Z0-9_]{0,63}###",  # WordPress's `###USERNAME###`
)
"""A placeholder that a tool has put in, in a syntax of its own."""

# Placeholders that touch, as in `%dx%d`, `1/{total}` or `%s.txt`, are one span with the signs and
# digits beside them.
_PLACEHOLDER = f"[$%#]{{0,2}}?(?:{PRINTF}|{_ARGUMENT}|{MASK}|{ENTITY}|{CARET}[1-9]|[{ANY_KNOWN}])"
_PREFIX = "(?:[0-9]{1,9}[./:-]?)?"
_SUFFIX = r"(?:[./:-]?[0-9]+)*(?:\.[a-z][a-z0-9]+)?%{0,2}"
_PLACEHOLDERS = f"{_PREFIX}{_PLACEHOLDER}(?:[x./:,_+*=-]?{_PLACEHOLDER})*{_SUFFIX}"
HAS_ORDER = holding(any_of(_PLAIN, KNOWN[ORDERED], r"\{(?:[!:][^{}]*)?\}"))
"""A span that takes the next argument, and so must keep its place among the others."""

_MESSAGE_KEY = f"[{_LETTERS}0-9_$/-]+"
_MESSAGE_PATH = rf"{_MESSAGE_KEY}(?:[.:]{_MESSAGE_KEY}|\[[0-9]+\])*"
LINKED_MESSAGE = rf"@(?:\.[A-Za-z]+)?:(?:{_ANY_BRACES}|\({_MESSAGE_PATH}\)|{_MESSAGE_PATH})"
"""A reference to another message in vue-i18n, such as `@:key` or `@.lower:key.path`."""

# Syntax that kformer does not know. The word that touches it is copied with it, as in `{'@'}bob`.
# `words` finds a backslash before a letter or a digit, as in `\textbf`.

_PUNCTUATION = "\"'.,:;!?"
_ESCAPED_PUNCTUATION = rf"\\[{_PUNCTUATION}]"  # placed like a tag, so that its word is translated
_ESCAPED_SPAN = any_of(_ANY_BRACES, PRINTF, ENTITY, rf"<[^<>\n{MARKERS}]*>")  # as in `{dir}\{file}`
_ESCAPED_SIGN = rf"[{EMPHASIS_OPEN}{EMPHASIS_CLOSE}]?[^A-Za-z0-9 \r\n{_PUNCTUATION}{MARKERS}]"
_ESCAPE = rf"\\(?:{_ESCAPED_SPAN}|{_ESCAPED_SIGN})|{BACKSLASH}."
_UNKNOWN = any_of(_ANY_BRACES, _ESCAPE, references.IN_WORD, quotes.GUARDED)

# Links and numbers

_NOT_IN_URL = (
    rf"\x00-\x20\x7f-\xa0\p{{Z}}<>\"\[\](){MARKERS}{LINK_OPEN}{LINK_CLOSE}{EMPHASIS_CLOSE}"
    rf"\p{{Pi}}\p{{Pf}}„‚…{QUOTE}"
    "\u3000-\u303f\uff00-\uff65"
)
_UNSPACED_PATH = f"[/=#][{UNSPACED}]+"  # anywhere else, such a script ends the address
_URL_BRACKETS = rf"\([^{_NOT_IN_URL}]*\)"
_IN_URL = any_of(
    _UNSPACED_PATH,
    f"[^{_NOT_IN_URL}{UNSPACED}]",
    _URL_BRACKETS,
    r"\[[0-9a-f:]*\]",  # an IPv6 address
    r"\[[A-Za-z_]+\]=",  # as in `?filter[name]=`
)
_URL_END = any_of(_UNSPACED_PATH, f"[^{_NOT_IN_URL}{UNSPACED}.,;:!?'*]", _URL_BRACKETS)
_URL_START = any_of("[A-Za-z][A-Za-z0-9+]{1,15}://", r"(?i:www\.|mailto:)")
_URL = f"{_URL_START}{_IN_URL}*{_URL_END}"
_MAILBOX = "[A-Za-z0-9À-ɏ_][A-Za-z0-9À-ɏ._+'-]{0,63}"
_DOMAIN_LABEL = f"(?:{SPACED_LETTER}|[0-9-])+"
_EMAIL = rf"{_MAILBOX}@{_DOMAIN_LABEL}(?:\.{_DOMAIN_LABEL})+"
LINKS = any_of(_URL, _EMAIL)

_THREE_DIGITS = r"\p{Nd}(?:[.,]?\p{Nd}){2,}"
_GROUPS_BEFORE = "(?:[0-9]{1,2}[.,/:-]){0,3}"
_GROUPS_AFTER = "(?:[/:-][0-9]+(?:[.,][0-9]+)*)*"
NUMBERS = f"[A-Za-z]{{0,20}}{_GROUPS_BEFORE}{_THREE_DIGITS}{_GROUPS_AFTER}[A-Z]{{0,20}}"
"""Three digits or more, with what is joined to them, as in `A320`, `500GB` or `2026-01-05`."""

# Tags

_QUOTED = f'"[^"{MARKERS}]*"'
_VALUE = any_of(_QUOTED, f"'[^'{MARKERS}]*'", f"""[^<>"'{MARKERS}]""")
_ATTRIBUTES = rf"""(?:[ \t\r\n=](?:[^<>"={MARKERS}]|{_QUOTED}|={_VALUE})*)?"""
_NAME = f"[{_LETTERS}][{_LETTERS}0-9_:.-]*"
ANGLE_TAG = any_of(
    f"</?(?:{_NAME}{_ATTRIBUTES}|[0-9][0-9:.]*)/?>",  # `<a href="x">`, `</a>`, `<br/>`, `<0>`
    f"<!--(?:-?[^-{MARKERS}])*-->",  # a comment
    f"<[!?][^<>{MARKERS}]*>",  # `<!DOCTYPE html>`, `<?xml ?>`
)
_BB_NAME = "[A-Za-z][A-Za-z0-9_]{0,30}"  # of a tag in BBCode
_BB_VALUE = rf"(?: [A-Za-z0-9_ ]{{0,64}})?=[^\[\]\n{MARKERS}]*"
_BB_TAG = any_of(
    rf"\[{_BB_NAME}(?:{_BB_VALUE})?\]",  # `[b]`, `[color=red]`, `[font size=9]`
    rf"\[/{_BB_NAME}\]",
)
_COMMAND = any_of(
    rf"\{{%{_IN_BRACES}+%\}}",  # `{% url x %}`
    rf"\{{\\{_IN_BRACES}+\}}",  # `{\an8}`
    r"\[\^[A-Za-z0-9_-]+\]",  # `[^1]`
)
_LINK_LABEL = r"\[[A-Za-z0-9 _.-]*\]"
_IN_ADDRESS = rf"[^() \n{MARKERS}]"
_SPACED_VARIABLE = rf"\{{\{{[^{{}}() \n{MARKERS}]*[() ]{_IN_BRACES}*\}}\}}"  # `{{ site.url }}`
_LINK_TITLE = r' "[^"\n]*"'
_LINK_TARGET = rf"\((?:{_IN_ADDRESS}|\({_IN_ADDRESS}*\)|{_SPACED_VARIABLE})*(?:{_LINK_TITLE})?\)"
_INFLECTION = r"\(inflect: ?true\)"  # of Apple's `^[%lld item](inflect: true)`
_TAG = any_of(
    ANGLE_TAG,
    _BB_TAG,
    _COMMAND,
    f"[!^]?{LINK_OPEN}",  # Markdown's `[` or `![`, or Apple's `^[`
    f"{LINK_CLOSE}(?:{_LINK_TARGET}|{_LINK_LABEL}|{_INFLECTION})",  # `](address)`, `][label]`
    f"[{EMPHASIS_OPEN}{EMPHASIS_CLOSE}](?:{STAR}+|__?|~~)",  # Markdown's emphasis
)

# What looks like tags, but stands for a word, or holds no prose

_IN_TAG = f"[^<>{MARKERS}]"
_NO_TRANSLATE = r"""(?:\btranslate=["']?no\b|\bnotranslate\b)"""
_NO_PROSE = any_of(
    f"(?i:code|kbd|samp|var|tt|pre){_ATTRIBUTES}",
    f"{_NAME} {ATOMIC}{_IN_TAG}*{_NO_TRANSLATE}){_IN_TAG}*",
)


def _element_content(depth: int) -> str:
    """Return the pattern of an element's content, in which others may be nested `depth` deep."""
    text = f"[^<{MARKERS}]"
    if depth == 0:
        return f"{text}*"
    element = f"<[A-Za-z][^<>]*>{_element_content(depth - 1)}</[^<>]*>"
    return any_of(text, element, "<[^<>]*/>", "<br>") + "*"


_TICKS = any_of(
    f"```(?:`?`?[^`{MARKERS}])+```",
    rf"``(?:`?[^`\n{MARKERS}])+``",
    rf"(?::[a-z:]{{1,24}}:)?`[^`'\n{MARKERS}]+`",  # with a role of reStructuredText
)
_PATH_ROOT = any_of(r"\b[A-Z]:", "%[A-Z_]{3,64}%", r"\\")
_NOT_IN_PATH = rf""" \n<>"。，{MARKERS}{QUOTE}"""
VERBATIM = any_of(
    rf"<[A-Za-z0-9._+-]+(?:://|@)[^<> \n{MARKERS}]+>",  # `<info@example.org>`
    f"<%{_IN_TAG}*%>",  # `<%= name %>`
    f"<{_NO_PROSE}>{_element_content(2)}</[^<>]*>",  # `<code>ls</code>`
    rf"\[(?:img|code)\][^\[{MARKERS}]*\[/(?:img|code)\]",
    _TICKS,
    rf"{_PATH_ROOT}\\[^{_NOT_IN_PATH}]*[^{_NOT_IN_PATH}.,;:!?')]",  # a path on Windows
)
"""Code, or the like, which is one span together with the tags or backticks around it."""

# What ends a sentence

_BLOCK_NAMES = (
    "address article aside blockquote body br caption dd div dl dt figcaption figure footer form "
    "h[1-6] head header hr html li main nav ol option p pre section table tbody td tfoot th thead "
    "title tr ul"
)
_BLOCK_TAG = f"</?{any_word_in_any_case(_BLOCK_NAMES)}{_ATTRIBUTES}/?>"
_SCRIPT_CONTENT = f"(?:[^<{MARKERS}]|<[^/sS{MARKERS}])*"
_SCRIPT = f"<(?i:script|style){_ATTRIBUTES}>{_SCRIPT_CONTENT}</(?i:script|style)>"
_BRANCH_KEYWORD = "(?:end)?(?:if|elif|elsif|else|for|unless|case|when|plural)"
_TEMPLATE_BRANCH = any_of(
    rf"\{{%-? *{_BRANCH_KEYWORD}\b{_IN_BRACES}*%\}}",  # `{% if user %}`
    rf"\{{\{{ ?(?:[#/^]|else\b){_IN_BRACES}*\}}\}}",  # `{{#each dogs}}`
)
_GAP = "[ \t\r\n]{0,99}"
_SELECTOR = "=?[0-9A-Za-z_-]{1,40}"
_COMMON_SELECTOR = "(?:other|zero|one|two|few|many|male|female|=[0-9]+)"
_ICU_TYPE = "(?:plural|select|selectordinal)"
_ICU_OFFSET = f"offset: ?[0-9]+{_GAP}"
_ICU_HEAD = rf"\{{{_GAP}{_SELECTOR} ?, ?{_ICU_TYPE} ?,{_GAP}(?:{_ICU_OFFSET})?"
ICU = any_of(
    rf"{_ICU_HEAD}{_SELECTOR} ?\{{",  # `{n, plural, one {`
    rf"\}}(?:{_GAP}\}})+(?:{_GAP}{_COMMON_SELECTOR} ?\{{)?",  # `}}`, perhaps inside another branch
    rf"\}}{_GAP}{_SELECTOR} ?\{{",  # `} other {`
)
"""The syntax before, after and between the branches of an ICU message."""

_EXTENSION = r"\.[A-Za-z0-9*]{1,16}"
_WILDCARD = rf"\*(?:{_EXTENSION}){{1,3}}"
FILE_FILTER = rf"\({_WILDCARD}(?:[,; ] ?{_WILDCARD})*\)"
"""The kinds of file that a dialog offers, such as `(*.png *.jpg)`."""

_BREAK = any_of(
    rf"(?:{FILE_FILTER}|\(\*\))(?:;;|\z)",  # after each name in Qt's `Text (*.txt);;All files (*)`
    r"<!\[CDATA\[|\]\]>",
    r"\[(?:\*|(?i:br|hr))\]",  # BBCode's `[*]`, `[br]` and `[hr]`
    r"(?:\\r)?\\n",  # a line break that is written as an escape
    f"[{SEAM}→⇒▸]",  # between elements that touch, or the steps through a menu
    r"\|(?:\{[0-9]+\}|\[[0-9]+,[0-9*]+\])?",  # between cells, or plural forms with their ranges
)
_BLOCK = f" ?{any_of(_BLOCK_TAG, _SCRIPT, _TEMPLATE_BRANCH, ICU, _BREAK)} ?"

# Lines

_BLANK = " \t\xa0\u2000-\u200a\u3000"
_NEWLINE = "\n\r\x0b\x0c\x85\u2028\u2029"
_LIST_SIGN = "[-*+•–—‣·>#←-⇿■-◿☐-☒✅✓-✘]{1,6}"
_LIST_NUMBER = r"\(?(?:[0-9]{1,3}(?:\.[0-9]{1,3})*|[A-Za-z]|[ivx]{2,4}|[IVX]{2,4})[.)]"
_LIST_BOX = r"\[(?:[ xX]|[0-9]+)\]"
_WIDE_BULLET = "(?:[・①-⑳]|[0-9]{1,3}、) ?"  # these need no space after them
_BULLET = any_of(f"{any_of(_LIST_SIGN, _LIST_NUMBER, _LIST_BOX)}[{_BLANK}]+", _WIDE_BULLET)
_LINE_START = any_of(f"^[{_BLANK}]", f"[{_BLANK}]{{0,99}}[{_NEWLINE}]", f"^{_BULLET}")
_LINES = any_of(
    f"{_LINE_START}[{_BLANK}{_NEWLINE}]*{_BULLET}*",  # with the indent and bullets that follow
    f"[{_BLANK}]{{1,99}}$",  # at the end of the row
    rf"(?: {{0,2}}\t|   )[{_BLANK}]*",  # between columns
)

# Which marker a span gets

KINDS = (
    (ORDERED, VERBATIM),
    (markers.WORD, f"{BACKSLASH} "),  # though it ends in a blank
    (markers.LAYOUT, f"{_BLOCK}|(?s:.*[{_BLANK}{_NEWLINE}])"),  # or whatever ends in a blank
    (PLACEHOLDER, MASK),
    (markers.AFTER_WORD, quotes.GUARDED),
    (markers.JOINT, "(?:&nbsp;|&#160;|&#x[aA]0;|&thinsp;)+"),
    (CLOSE, rf"(?s:[<\[]/.*|[{LINK_CLOSE}{EMPHASIS_CLOSE}].*)"),  # `</b>`, `[/b]`
    (markers.AFTER_WORD, f"(?s:<.*/>|<[!?].*)|{_COMMAND}"),  # `<img/>`, a comment
    (OPEN, f"(?s:[!^]?[<{LINK_OPEN}{EMPHASIS_OPEN}].*)|{_BB_TAG}"),  # `<b>`, `[b]`
    (ORDERED, HAS_ORDER),
    (markers.LINK, LINKS),
    (PLACEHOLDER, _ARGUMENT),
    (markers.WORD, _UNKNOWN),
)
"""A span is of the first kind whose pattern it matches, and else a PLACEHOLDER."""

TAG_NAME = ((r"(?s)^(?:[<\[]/?([^ \t\r\n=.>\]]*))?.*", r"\1"),)
"""The rule that reduces a tag to its name. Markdown's tags have none."""

NO_TAG_IF_ALONE = rf"\[{_BB_NAME}\]|<\p{{L}}+(?: [^<>= {ANY_KNOWN}]+){{3,}}>"
"""With no closing tag in its row, this is text, as in `[sic]` or `x<y and also y>z`."""

# The rules that replace ambiguous signs with the characters of `guards`


def _emphasis_rule(sign: str, written: str) -> tuple[str, str]:
    """Return the rule that guards Markdown's emphasis with `sign`, such as `**`.

    `written` takes the sign's place in the guarded text.
    """
    character = sign[0]
    before = rf"^|[^\p{{L}}\p{{N}}/_*%=.\\~-]|[{UNSPACED}]"
    first = r"[^ \n*_~.,/|)]"
    middle = rf"(?:[^{character}\n\\]|\\.)*"  # an escaped sign closes nothing
    any_words = rf"{first}(?:{middle}(?:[^ \n{character}%\\]|\\.))?"
    several_words = rf"{first}[^{character}\n ]* {middle}[^ \n{character}\\]"
    inside = several_words if sign == "__" else any_words  # `__init__` is Python's
    after = r"\b" if character == "_" else ""
    pattern = f"({before}){regex.escape(sign)}({inside}){regex.escape(sign)}{after}"
    return pattern, rf"\1{EMPHASIS_OPEN}{written}\2{EMPHASIS_CLOSE}{written}"


_ASIDE_IN_BB_TAGS = (rf"(\[{_BB_NAME}\])\(([^\[\]\n]*\[/)", rf"\1{BRACKET}\2")
_AS_LINK = rf"{LINK_OPEN}\1{LINK_CLOSE}\2"
_INLINE_LINK = (rf"\[([^\[\]\n]*)\]({_LINK_TARGET})", _AS_LINK)
_REFERENCE_LINK = (rf"\[([^\[\]\n= ]+ [^\[\]\n=]*)\]({_LINK_LABEL})", _AS_LINK)
_INFLECTED = (rf"\^\[([^\[\]\n]*)\]({_INFLECTION})", f"^{_AS_LINK}")
_NO_BASE = rf"^|[^\p{{L}}\p{{N}})\[\]}}|^\\]|[{UNSPACED}]"  # of a power, as in `x^2`
_NUMBERED_CARET = (rf"({_NO_BASE})\^([1-9])\b", rf"\1{CARET}\2")  # Android's `^1`
_END_TAGS = rf"(?:</{_BB_NAME}>|\[/{_BB_NAME}\]|{CLOSE})+"
_START_TAGS = rf"(?:<[A-Za-z][^<>]*>|\[{_BB_NAME}\]|{OPEN})+"
_TOUCHING_ELEMENTS = (rf"([^ \n>\]{CLOSE}]{_END_TAGS})({_START_TAGS}\p{{L}})", rf"\1{SEAM}\2")
"""Two elements with no space between their words, as in `<b>Yes</b><b>No</b>`."""

_WORD_ENDING = "-[a-z]{2}|[a-gi-km-yA-Z][A-Za-z]|[hlz][aeo][a-z]"  # and no conversion, as `lu` is
PERCENT_IN_PROSE = ((f"([0-9])%({_WORD_ENDING})", rf"\1{PERCENT}\2"),)
"""The rule that guards a percent sign within a word, as in German `50%ig`."""

BLANK_ROW = (("^[ \t\xa0\u3000]+(\n*)$", r"\1"),)
"""The rule that takes the blanks out of a row with nothing else, which has no indent to keep."""

GUARDING = (
    *BLANK_ROW,
    _ASIDE_IN_BB_TAGS,  # `[i](aside)[/i]` is no link
    _INFLECTED,
    *[_INLINE_LINK] * 2,  # an image, then its link
    _REFERENCE_LINK,  # `[two words][label]`, but not `[b][i]`
    *(_emphasis_rule("*" * count, STAR * count) for count in (3, 2, 1, 2)),
    *(_emphasis_rule(sign, sign) for sign in ("__", "_", "~~")),
    *[_TOUCHING_ELEMENTS] * 2,  # an element between two others is in only one match each time
    *PERCENT_IN_PROSE,
    _NUMBERED_CARET,
    *references.GUARDING,
    *quotes.GUARDING,
    (rf"(\p{{L}})\\([{_PUNCTUATION} ]\p{{L}})", rf"\1{BACKSLASH}\2"),  # `a\.b`, `my\ file`
    (r"(^|[ \n{])\\(n[a-z])", rf"\1{BACKSLASH}\2"),  # `\noindent` is no line break
)
"""The rules that decide, before spans are looked for, what each ambiguous sign means."""

MAY_HAVE_SPAN = regex.compile(
    rf"[%{{}}<>\[&@:`$\\*_~|^→⇒▸{CLOSE}{PERCENT}-{KNOWN[ORDERED]}]|[Ww]\.|###"
)
"""Every span but a number or a word holds one of these signs.

Most text holds none, which this shows far faster than the pattern of all spans would.
"""


def span_pattern(protect: bool, keep_lines: bool) -> str:
    """Return the pattern of all spans: markup with `protect`, and line layout with `keep_lines`.

    Of two spans that begin at one place, the one that is listed first wins.
    """
    alternatives = []
    if keep_lines:
        alternatives.append(_LINES)
    if protect:
        alternatives += [VERBATIM, _BLOCK, MASK, _TAG, LINKS, _PLACEHOLDERS]
        alternatives += [LINKED_MESSAGE, _ESCAPED_PUNCTUATION, _UNKNOWN]
    return "|".join(alternatives)
