"""Finding the words that are copied whole.

Some are not prose, such as `app.py` or `--help`. Others have a character that the model cannot
spell. `CopiedWords.mark` makes a span of each.
"""

import functools
import unicodedata

from kformer.config import UNKNOWN
from kformer.protection.markup import FILE_FILTER
from kformer.protection.spans import LEANING
from kformer.text.markers import (
    AFTER_WORD,
    BEFORE_WORD,
    MARKER,
    MARKERS,
    ORDERED,
    PLACEHOLDER,
    WORD,
    Marked,
)
from kformer.text.patterns import (
    SPACED_LETTER,
    UNSPACED,
    any_of,
    compiled,
    first_kind,
    holding,
    matches,
    replace,
    split_at,
)
from kformer.text.tokenizer import Tokenizer

_PLACEHOLDERS = PLACEHOLDER + ORDERED
_ALNUM = rf"[\p{{L}}\p{{N}}{_PLACEHOLDERS}]"
_TIME = "[0-9]{1,2}(?::[0-9]{2}){1,2}"

# A date pattern has fields that each repeat a letter, as in `MM/DD/YYYY` or `MMM d, yyyy`.
# Some fields could be a word or a unit, so it needs one that cannot.
_FIELD = "(?:y{1,4}|Y{1,4}|M{1,5}|Do|d{1,4}|D{1,4}|E{1,4}|HH?|hh?|mm?|ss?|S{1,3})"
_YEAR = "(?:yyyy|YYYY|yy|YY)"
_LONG_FIELD = f"(?:{_YEAR}|M{{2,5}}|d{{2,4}}|D{{2,4}}|E{{3,4}}|HH|hh)"
_TWELVE_HOURS = "hh?:mm(?::ss)?(?: [aA])?"
_FIELD_GAP = "(?:[/.:-]|,? |'T'|T)"
_FIELD_BEFORE = f"(?:{_FIELD}{_FIELD_GAP})"
_FIELD_AFTER = f"(?:{_FIELD_GAP}(?:{_TWELVE_HOURS}|{_FIELD}))"
_DATE_FIELDS = any_of(
    _TWELVE_HOURS,
    f"{_FIELD_BEFORE}{{0,3}}{_LONG_FIELD}{_FIELD_AFTER}{{1,8}}",  # `MM/DD/YYYY`
    f"{_FIELD_BEFORE}{{1,3}}{_LONG_FIELD}",  # `d MMM`
    "H:mm(?::ss)?|mm?:ss|[Md][/.-][Md][/.-]y",  # the usual ones with no long field
    f"{_YEAR}MM(?:dd|DD)|(?:ddMM|DDMM|MMdd|MMDD){_YEAR}|yyyy|YYYY",  # with no gaps
)
DATE_PATTERN = rf"{_DATE_FIELDS}Z?\b"

# These have their own ends, and may hold a space.
_SELF_CONTAINED = any_of(
    DATE_PATTERN,
    FILE_FILTER,
    rf"{_TIME} ?(?:[ap]\.m\.|[apAP][mM]\b)",  # `9:30 pm`
    ":[a-z_]+:",  # `:tada:`
    r"\$[A-Za-z_]+\$",  # `$NAME$`
    "[⌘⌥⇧⌃]+[A-Z0-9]*",  # `⌘C`
)
_INNER_SIGNS = r"[\\@$*~=+.:?&−-]{0,4}"
_IN_CHUNK = rf"(?:{SPACED_LETTER}|[\p{{N}}{_PLACEHOLDERS}{WORD}_/%#])\p{{M}}*"
CHUNK = any_of(_SELF_CONTAINED, rf"(?:{_INNER_SIGNS}{_IN_CHUNK})+(?:\(\))?", r"\\")
"""A word with the signs in it and before it, but no quote, and no punctuation after it."""

_EXTENSION = r"\.(?:[a-z][a-z0-9]+|[A-Z]{3,4})"
_PATH = rf"(?:~|\.\.?)?/{_ALNUM}.*|.[^/]*/.+/"
_FILE_OR_DOMAIN = rf"(?:.*{_ALNUM}|\*)?{_EXTENSION}(?:[/:?#].*)?"
_C_FILE = rf".*{_ALNUM}{_ALNUM}\.[ch]"
_OPTION = "--[A-Za-z].*|-[a-zB-HJ-Z]"
_SHORTCUT = r"(?i:ctrl|strg|alt|shift|cmd|meta|super|win)\+.+"
_VARIABLE_OR_MENTION = rf"[:$@#]\p{{L}}.*|\$[0-9]|[{_PLACEHOLDERS}][A-Za-z0-9_]+%"
_HEXADECIMAL = "0x[0-9A-Fa-f]{2,}"
_UUID = "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
_TIME_OR_RANGE = f"{_TIME}(?:-{_TIME})?"
_SIGNED_NUMBER = "[-−+][0-9][0-9.]*|#[0-9]*"
_NOT_PROSE = any_of(
    holding(f"{_ALNUM}(?:_+|=|@|&|::){_ALNUM}"),  # `snake_case`, `a=b`, `T&Cs`
    holding(rf"[\\{WORD}]"),  # an escape, or what touches unknown syntax
    r"_+\p{Ll}.*|.+\(\)",  # `_private`, `f()`
    _PATH,
    _FILE_OR_DOMAIN,
    _C_FILE,
    _OPTION,
    _SHORTCUT,
    _VARIABLE_OR_MENTION,
    _HEXADECIMAL,
    _UUID,
    _TIME_OR_RANGE,
    _SIGNED_NUMBER,
    _SELF_CONTAINED,
)
NOT_PROSE = f"(?s:{_NOT_PROSE})"
"""A whole chunk that is copied."""

ATTACHED = (CHUNK, holding(WORD))
"""A word that touches unknown syntax joins its span, before other rules could change it."""

_IN_WORD = rf"(?:{SPACED_LETTER}|[\p{{M}}\p{{N}}{_PLACEHOLDERS}])"
_AMOUNT = rf"(?:[\p{{Sm}}\p{{Sc}}] ?)?\p{{N}}(?:[.,°]?{_IN_WORD}|[/:-]\p{{N}})*(?: ?\p{{Sc}})?"
_SYMBOLS = r"[\p{So}\p{Sk}\p{M}\p{Cf}]+"  # such as emoji, with their modifiers and joiners
_WORD_OR_SIGN = rf"{_AMOUNT}|{_IN_WORD}+|{_SYMBOLS}|[^ ]\p{{M}}*"
_NEXT_PLACEHOLDER = f"[A-Za-z0-9]?[{_PLACEHOLDERS}]"
_UNIT = "(?:[a-z]{1,3}|[A-Z]{1,3}|[kKMGT]i?[Bb])"
_WITH_UNIT = f"{_NEXT_PLACEHOLDER}(?:{_NEXT_PLACEHOLDER})*[0-9]*{_UNIT}?"  # `%dpx`

KINDS = (
    (ORDERED, holding(ORDERED)),
    (PLACEHOLDER, holding(PLACEHOLDER)),
    (WORD, holding(rf"[\p{{L}}\p{{N}}#{WORD}]")),
)
"""A copied word is of the first kind that fits. A bare sign, like an emoji, is placed as a tag."""

_LETTER = rf"[^\P{{L}}{UNSPACED}\p{{Hangul}}]"  # Korean joins its particles to any word
TOUCHING = (
    (f"({_LETTER})[{_PLACEHOLDERS}]", rf"\1{AFTER_WORD}"),
    (f"[{_PLACEHOLDERS}]({_LETTER})", rf"{BEFORE_WORD}\1"),
    *LEANING,
)
"""A placeholder that touches a word of prose, as in `%sRead more%s`, stands for a tag."""

_PLAINER = {"'": "‘’‚ʼ", '"': "“”„«»", "-": "‐‑–—", "...": "…"}
"""Plain punctuation, and the typographic signs that it replaces if the vocabulary lacks them."""

_OTHER_MEANING = ("<super>", "<sub>", "<fraction>", "<font>", "<circle>", "<square>")
"""The kinds of decomposition that change what a character means: NFKC turns `10²` into `102`."""


class CopiedWords:
    """The rules that find the words to copy, for one vocabulary.

    `plainer` replaces typographic signs that the vocabulary lacks. Each of the `passes` is a
    pattern that finds words, and one that says which of those are copied.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        spellable = _spellable_characters(tokenizer)
        self.plainer = _plainer_rules(spellable)
        unspellable_word = f".*[^ {MARKERS}{_as_ranges(spellable)}].*"
        self.passes = (
            (CHUNK, NOT_PROSE),
            (_WORD_OR_SIGN, f"{_WITH_UNIT}|{unspellable_word}"),
            (f"{WORD}(?:[ ,]*{WORD})+", ".*"),  # a run of them, such as a phrase in another script
        )

    def mark(self, sentence: Marked) -> Marked:
        """Return the sentence with a marker in place of each word that is copied."""
        sentence = sentence._replace(text=replace(sentence.text, self.plainer))
        for word, is_copied in self.passes:
            words = compiled(word).findall(sentence.text)
            if any(map(compiled(is_copied).fullmatch, words)):
                sentence = mark_whole(sentence, word, is_copied)
        if not sentence.spans:
            return sentence
        return sentence._replace(text=replace(sentence.text, TOUCHING))


def mark_whole(sentence: Marked, word: str, is_copied: str) -> Marked:
    """Make one span of each match of the pattern `word` that also matches `is_copied`.

    The spans that such a word held become text of the new one.
    """
    remaining = iter(sentence.spans)
    texts = []
    spans = []
    for index, piece in enumerate(split_at(word, sentence.text)):
        held = [next(remaining) for _ in compiled(MARKER).findall(piece)]
        is_word = index % 2 == 1
        if is_word and matches(is_copied, piece):
            texts.append(first_kind(piece, KINDS, default=AFTER_WORD))
            spans.append(Marked(piece, held).filled())
        else:
            texts.append(piece)
            spans += held
    return Marked("".join(texts), spans)


def _plainer_rules(spellable: set[str]) -> list[tuple[str, str]]:
    """Return the rules that replace signs such as `“` where only the plain one can be spelled."""
    rules = []
    for plain, signs in _PLAINER.items():
        lacking = "".join(sorted(set(signs) - spellable))
        if lacking and plain[0] in spellable:
            rules.append((f"[{lacking}]", plain))
    return rules


@functools.lru_cache(4)
def _spellable_characters(tokenizer: Tokenizer) -> set[str]:
    """Return the characters that have a token.

    That may be after a harmless normalisation, such as `，` to `,`.
    """
    # A single byte beyond ASCII is no text by itself.
    token_texts = [text for text in tokenizer.texts if len(text) > 1 or text < b"\x80"]
    in_tokens = set(b"".join(token_texts).decode())
    basic_plane = map(chr, range(0x10000))
    decomposable = set(filter(unicodedata.decomposition, basic_plane))
    candidates = sorted(in_tokens | decomposable)
    unfamiliar = {UNKNOWN, *tokenizer.byte_ids}

    spellable = set()
    for character, ids in zip(candidates, tokenizer.encode_all(candidates), strict=True):
        if not ids or not unfamiliar.isdisjoint(ids):
            continue
        if tokenizer.decode(ids) == character or not _changes_meaning(character):
            spellable.add(character)
    return spellable


def _changes_meaning(character: str) -> bool:
    """Return whether normalising a character would change what it means."""
    return unicodedata.decomposition(character).startswith(_OTHER_MEANING)


def _as_ranges(characters: set[str]) -> str:
    """Return the inside of a character class that holds these characters, as ranges."""
    ranges: list[list[int]] = []  # the first and the last code point of each
    for code in sorted(map(ord, characters)):
        if ranges and ranges[-1][1] == code - 1:
            ranges[-1][1] = code
        else:
            ranges.append([code, code])
    return "".join(f"{_escaped(first)}-{_escaped(last)}" for first, last in ranges)


def _escaped(code: int) -> str:
    """Return a code point as a character class holds it. Only ASCII could be taken for syntax."""
    return rf"\x{code:02x}" if code < 128 else chr(code)
