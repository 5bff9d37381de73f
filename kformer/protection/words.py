"""The words that are copied whole: those that are not prose, and those that the model cannot spell."""

import functools
import unicodedata
from itertools import groupby

from kformer.config import UNKNOWN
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
    holding,
    replace,
    split_at,
)
from kformer.text.tokenizer import Tokenizer

_ANY = PLACEHOLDER + ORDERED
_ALNUM = rf"[\p{{L}}\p{{N}}{_ANY}]"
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
    f"{_FIELD_BEFORE}{{0,3}}{_LONG_FIELD}{_FIELD_AFTER}{{1,8}}",
    f"{_FIELD_BEFORE}{{1,3}}{_LONG_FIELD}",
    "H:mm(?::ss)?|mm?:ss|[Md][/.-][Md][/.-]y",
    f"{_YEAR}MM(?:dd|DD)|(?:ddMM|DDMM|MMdd|MMDD){_YEAR}|yyyy|YYYY",
)
DATE_PATTERN = rf"{_DATE_FIELDS}Z?\b"

# These have their own ends, and may hold a space.
_CLOSED = any_of(
    DATE_PATTERN,
    rf"{_TIME} ?(?:[ap]\.m\.|[apAP][mM]\b)",
    ":[a-z_]+:",  # `:tada:`
    r"\$[A-Za-z_]+\$",
    "[⌘⌥⇧⌃]+[A-Z0-9]*",
)
_INNER_SIGNS = r"[\\@$*~=+.:?&−-]{0,4}"
_IN_CHUNK = rf"(?:{SPACED_LETTER}|[\p{{N}}{_ANY}{WORD}_/%#])\p{{M}}*"
CHUNK = any_of(_CLOSED, rf"(?:{_INNER_SIGNS}{_IN_CHUNK})+(?:\(\))?", r"\\")
"""A word with the signs in it and before it, but no quote, and no punctuation after it."""

_EXTENSION = r"\.(?:[a-z][a-z0-9]+|[A-Z]{3,4})"
_NOT_PROSE = any_of(
    holding(f"{_ALNUM}(?:_+|=|@|&|::){_ALNUM}"),  # `snake_case`, `a=b`, `T&Cs`
    holding(rf"[\\{WORD}]"),  # an escape, or what touches unknown syntax
    r"_+\p{Ll}.*|.+\(\)",  # `_private`, `f()`
    rf"(?:~|\.\.?)?/{_ALNUM}.*|.[^/]*/.+/",  # paths
    rf"(?:.*{_ALNUM}|\*)?{_EXTENSION}(?:[/:?#].*)?|.*{_ALNUM}{_ALNUM}\.[ch]",  # files, domains
    r"--[A-Za-z].*|-[a-zB-HJ-Z]|(?i:ctrl|strg|alt|shift|cmd|meta|super|win)\+.+",  # options and shortcuts
    rf"[:$@#]\p{{L}}.*|\$[0-9]|[{_ANY}][A-Za-z0-9_]+%",  # other placeholders, mentions
    "0x[0-9A-Fa-f]{2,}|[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}",  # hexadecimal numbers, UUIDs
    rf"{_TIME}(?:-{_TIME})?|[-−+][0-9][0-9.]*|#[0-9]*",  # times and signs
    _CLOSED,
)
NOT_PROSE = f"(?s:{_NOT_PROSE})"
"""A whole chunk that is copied."""

ATTACHED = (CHUNK, holding(WORD))
"""A word that touches unknown syntax joins its span, before other rules could change it."""

_IN_WORD = rf"(?:{SPACED_LETTER}|[\p{{M}}\p{{N}}{_ANY}])"
_AMOUNT = rf"(?:[\p{{Sm}}\p{{Sc}}] ?)?\p{{N}}(?:[.,°]?{_IN_WORD}|[/:-]\p{{N}})*(?: ?\p{{Sc}})?"
_UNIT = rf"{_AMOUNT}|{_IN_WORD}+|[\p{{So}}\p{{Sk}}\p{{M}}\p{{Cf}}]+|[^ ]\p{{M}}*"
_WITH_UNIT = f"[A-Za-z0-9]?[{_ANY}](?:[A-Za-z0-9]?[{_ANY}])*[0-9]*(?:[a-z]{{1,3}}|[A-Z]{{1,3}}|[kKMGT]i?[Bb])?"  # %dpx

KINDS = (
    (ORDERED, holding(ORDERED)),
    (PLACEHOLDER, holding(PLACEHOLDER)),
    (WORD, holding(rf"[\p{{L}}\p{{N}}#{WORD}]")),
)
"""A copied word is of the first kind that fits. A bare sign, such as an emoji, is placed like a tag."""

_LETTER = rf"[^\P{{L}}{UNSPACED}\p{{Hangul}}]"  # Korean joins its particles to any word
TOUCHING = (
    (f"({_LETTER})[{_ANY}]", rf"\1{AFTER_WORD}"),
    (f"[{_ANY}]({_LETTER})", rf"{BEFORE_WORD}\1"),
    *LEANING,
)
"""A placeholder that touches a word of prose, as in `%sRead more%s`, stands for a tag."""

_PLAINER = {"'": "‘’‚ʼ", '"': "“”„«»", "-": "‐‑–—", "...": "…"}
_OTHER_MEANING = (
    "<super>",
    "<sub>",
    "<fraction>",
    "<font>",
    "<circle>",
    "<square>",
)  # NFKC makes `10²` 102


class CopiedWords:
    """The rules for one vocabulary."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        known = _spellable(tokenizer)
        lacking = {
            plain: set(signs) - known for plain, signs in _PLAINER.items() if plain[0] in known
        }
        self.plainer = [
            (f"[{''.join(sorted(signs))}]", plain) for plain, signs in lacking.items() if signs
        ]
        is_unspellable = f".*[^ {MARKERS}{_as_ranges(known)}].*"
        self.passes = (
            (CHUNK, NOT_PROSE),
            (_UNIT, f"{_WITH_UNIT}|{is_unspellable}"),
            (f"{WORD}(?:[ ,]*{WORD})+", ".*"),  # such as a phrase in another script
        )
        """How a sentence is cut into words, and which of those are copied."""

    def mark(self, sentence: Marked) -> Marked:
        sentence = sentence._replace(text=replace(sentence.text, self.plainer))
        for word, is_copied in self.passes:
            if any(map(compiled(is_copied).fullmatch, compiled(word).findall(sentence.text))):
                sentence = mark_whole(sentence, word, is_copied)
        return (
            sentence._replace(text=replace(sentence.text, TOUCHING)) if sentence.spans else sentence
        )


def mark_whole(sentence: Marked, word: str, is_copied: str) -> Marked:
    """Make one span of each `word` that matches `is_copied`, with the spans that it held."""
    pieces = split_at(word, sentence.text)
    remaining = iter(sentence.spans)
    spans = []
    for i, piece in enumerate(pieces):
        own = [next(remaining) for _ in compiled(MARKER).findall(piece)]
        if i % 2 and compiled(is_copied).fullmatch(piece):
            own = [Marked(piece, own).filled()]
            pieces[i] = next(
                (kind for kind, pattern in KINDS if compiled(pattern).fullmatch(piece)), AFTER_WORD
            )
        spans += own
    return Marked("".join(pieces), spans)


@functools.lru_cache(4)
def _spellable(tokenizer: Tokenizer) -> set[str]:
    """The characters that have a token, perhaps after a harmless normalisation such as `，` to `,`."""
    own = set(
        b"".join(text for text in tokenizer.texts if len(text) > 1 or text < b"\x80").decode()
    )
    rewritten = {c for c in map(chr, range(0x10000)) if unicodedata.decomposition(c)}
    characters, unfamiliar = sorted(own | rewritten), {UNKNOWN, *tokenizer.byte_ids}
    return {
        c
        for c, ids in zip(characters, tokenizer.encode_all(characters), strict=True)
        if ids
        and unfamiliar.isdisjoint(ids)
        and (tokenizer.decode(ids) == c or not _changes_meaning(c))
    }


def _changes_meaning(character: str) -> bool:
    return unicodedata.decomposition(character).startswith(_OTHER_MEANING)


def _as_ranges(characters: set[str]) -> str:
    runs = groupby(enumerate(sorted(map(ord, characters))), key=lambda place: place[1] - place[0])
    ends = ((codes[0][1], codes[-1][1]) for codes in (list(run) for _, run in runs))
    return "".join(
        "-".join(rf"\x{code:02x}" if code < 128 else chr(code) for code in pair) for pair in ends
    )
