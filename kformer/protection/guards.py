"""The guards: characters that stand for a sign whose meaning depends on its context.

The patterns cannot look around, since RE2 cannot. So `markup.GUARDING` marks such signs before
spans are looked for, and `UNGUARDING` puts them back. All are among `markers.RESERVED`.
"""

from kformer.text.markers import ORDERED, PLACEHOLDER

PERCENT = "\ufde0"  # a `%` that is text
STAR = "\ufde1"  # a `*` of emphasis
BRACKET = "\ufde2"  # a `(` of no link
LINK_OPEN = "\ufde3"  # the square brackets of a Markdown link
LINK_CLOSE = "\ufde4"
EMPHASIS_OPEN = "\ufde5"  # before the signs of Markdown's emphasis
EMPHASIS_CLOSE = "\ufde6"
SEAM = "\ufde7"  # between two elements that touch
BACKSLASH = "\ufdea"  # a `\` that is part of a word
AMPERSAND = "\ufdeb"  # the `&` of a reference that is part of a word
QUOTE = "\ufdec"  # before an escaped quotation mark or apostrophe that is prose
CARET = "\ufded"  # the `^` of a placeholder

KNOWN = {PLACEHOLDER: "\ufde8", ORDERED: "\ufde9"}
"""These replace a parser's placeholders, which may be part of a longer span, such as a tag."""
ANY_KNOWN = "".join(KNOWN.values())

UNGUARDING = (
    (PERCENT, "%"),
    (STAR, "*"),
    (BRACKET, "("),
    (LINK_OPEN, "["),
    (LINK_CLOSE, "]"),
    (BACKSLASH, r"\\"),
    (AMPERSAND, "&"),
    (CARET, "^"),
    (f"[{EMPHASIS_OPEN}{EMPHASIS_CLOSE}{SEAM}{QUOTE}]", ""),
)
"""The rules that turn the guards back into the signs that they stood for."""
