"""The characters that hold a span's place in a text while the rest is cleaned, split and translated.

They are Unicode noncharacters, which cleaning leaves alone. Each also says what kind of span it stands for.
"""

# The model is shown these, and its translation must hold each once.
PLACEHOLDER, ORDERED, LINK, NUMBER, TERM = PHRASES = tuple("\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4")
# These are hidden from the model, and placed afterwards. A tag without a partner leans on the word after it, on the
# word before it, or on neither.
OPEN, CLOSE, BEFORE_WORD, AFTER_WORD, APART = TAGS = tuple("\ufdd5\ufdd6\ufdd7\ufdd8\ufdd9")
# This one divides a row into parts: a line break with its indentation, or a tag such as `<p>`.
LAYOUT = "\ufdda"

MARKERS = "".join((*PHRASES, *TAGS, LAYOUT))
