"""Splitting a row into the parts that are translated one by one, and joining their translations.

A *row* is one input string. A *part* is what the model is given at once: a sentence, which `split`
finds, or a piece of a long one, which a `Cutter` makes.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from kformer.text.cleaning import INVISIBLE, clean
from kformer.text.markers import (
    AFTER_WORD,
    APART,
    BEFORE_WORD,
    CLOSE,
    LINK,
    OPEN,
    ORDERED,
    PLACEHOLDER,
    WORD,
)
from kformer.text.patterns import (
    SPACED_LETTER,
    any_of,
    any_word,
    any_word_in_any_case,
    compiled,
    matches,
    replace,
)

MAX_ROW = 16_384
"""How many characters of a row are translated. A longer one is cut, and flagged as truncated."""

# Abbreviations that a capital can follow within a sentence.
_ABBREVIATIONS = (
    "Mr Mrs Ms Mx Dr Prof Sr Sra Jr St Mt Ft Gen Col Capt Lt Sgt Rev Hon Gov Sen Rep Pres Messrs "
    "Mme Mlle Inc Ltd Co Corp Bros Dept Univ Ave Blvd Rd Vol pp vs cf etc approx "
    "Feb Apr Jun Jul Aug Sep Sept Oct Okt Nov Dec "
    "Hr Fr Nr Str Abb Abs Bd Dipl Ing Mio Mrd bzw ca usw vgl ggf evtl inkl bspw sog Dott Dra"
)
# Those that are also words. In another letter case, they count only before a number.
_ALSO_WORDS = "No Nos Fig Art Sec Ch Ed al est med Sig Jan Mar Dez"
# Those that may also end a sentence, as a capital after them shows.
_UNITS_AND_OTHERS = (
    "lb lbs oz sq yd hrs yrs mins avg incl excl esp viz ibid eg ie govt assn misc resp Calif Fla "
    "bzgl zzgl gem lt insb allg ehem Std Tsd Mill Jh env aprox ecc ул руб тыс млн млрд стр др гг"
)
# Those that count only before a number.
_BEFORE_NUMBER = (
    "min max tel ext ref eq para chap op pg pt ver Mon Tue Tues Wed Thu Thur Thurs Fri "
    "Mär Kap Ziff rd pág núm"
)
# German words after which a number with a dot is an ordinal, as in "am 3. Mai".
_BEFORE_ORDINAL = "am im vom zum zur beim ins der die das den dem des bis ab seit ein eine"
_MONTHS = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"


def _sentence_terminals() -> str:
    """Return the characters of Unicode's Sentence_Terminal, a property that RE2 lacks."""
    codes = np.r_[:0xD800, 0xE000:0x20000]  # the first two planes hold them all; no surrogates
    characters = codes.astype("<u4").tobytes().decode("utf-32-le")
    return "".join(regex.findall(r"\p{Sentence_Terminal}", characters))


STOPS = _sentence_terminals()
"""The characters that can end a sentence."""
_DOTS = ".․﹒．"
_QUESTIONS = "!?؟‼‽⁇⁈⁉"
_WIDE_STOPS = "。！？｡︒︕︖﹖﹗"
_COMMON_STOPS = _DOTS + _QUESTIONS + _WIDE_STOPS
_SCRIPT_STOPS = "".join(stop for stop in STOPS if stop not in _COMMON_STOPS)  # such as । ۔ ።
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_QUOTES = "\"'“”‘’«»‹›"
_END_TAGS = CLOSE + AFTER_WORD
_START_TAGS = OPEN + BEFORE_WORD + APART
_SPANS = PLACEHOLDER + ORDERED + LINK + WORD
_CLOSER = rf"[{_QUOTES})\]{_END_TAGS}]"
_SPACED_CLOSER = f" [»›{_END_TAGS}]"  # French has a space inside its quotes
_CLOSERS = f"{_CLOSER}*(?:{_SPACED_CLOSER}{_CLOSER}*){{0,2}}"
_OPENERS = rf"(?:[«‹{APART}] |[{_QUOTES}„‚(\[¿¡#@\p{{Sc}}{_START_TAGS}{_END_TAGS}])*"
_TAGS = f"(?:{APART} |[{_START_TAGS}{_END_TAGS}])*"
_WORD_START = r"(?:^|[^\p{L}\p{M}\p{N}'’])"
_DOT = rf"[{_END_TAGS}]*\."
_BREAK = "\uffff"  # for a line break that ends a sentence: no character, but it survives cleaning

# A possible end of a sentence is first marked with a sign for what comes next. Clean text holds
# neither these signs nor a newline.
_CAPITALS = "\x01"
_CAPITAL = "\x02"
_SMALL = "\x03"
_DIGIT = "\x04"
_SPAN = "\x05"
_ENDS = _CAPITALS + _CAPITAL + _SMALL + _DIGIT + _SPAN
_STARTS = {
    _CAPITALS: r"\p{Lu}[\p{Lu}.]",
    _CAPITAL: r"[\p{Lu}\p{Lt}\p{Lo}]",
    _SMALL: r"\p{Ll}",
    _DIGIT: r"\p{Nd}",
    _SPAN: f"[{_SPANS}]",
}


def _may_end(end: str, start: str) -> tuple[str, str]:
    """Return the rule that puts the sign `end` after each stop that the pattern `start` follows."""
    return f"([{STOPS}]{_CLOSERS})({APART}? {_OPENERS}{start})", rf"\1{end}\2"


def _goes_on(after: str, ends: str = _ENDS, before: str = "") -> tuple[str, str]:
    """Return the rule that a sentence goes on `after` one pattern and `before` another.

    It removes the sign of a possible end from between the two, if that is one of `ends`.
    """
    return f"({after}{_CLOSER}*)[{ends}]({before})", r"\1\2"


LINES = (
    (_BREAK, "\ufffd"),
    (rf"\n[ \t\r{INVISIBLE[1:-2]}]*({_TAGS}[\n\p{{Lu}}\p{{N}}•*-])", rf"{_BREAK}\1"),
)
"""The rules that mark, before cleaning, each line break that ends a sentence.

A line such as a heading ends one, unless the next line seems to go on with it.
"""

_INITIAL = r"[\p{Lu}\p{Ll}]"
_ABBREVIATION = any_word(f"{_ABBREVIATIONS} {_ALSO_WORDS} dr prof")
_ANY_CASE_ABBREVIATION = any_word_in_any_case(_ABBREVIATIONS)
_UNIT_OR_ROMAN = any_of(any_word_in_any_case(_UNITS_AND_OTHERS), "[IVX]+")
_NUMBER_LABEL = any_word_in_any_case(f"{_ALSO_WORDS} {_BEFORE_NUMBER}")

_ARTICLE = _WORD_START + any_word_in_any_case(_BEFORE_ORDINAL)
_CHESS_MOVE = "[a-h][1-8][+#!?]*|O-O"
_PLACE_OF_ORDINAL = f"(?:^|{_BREAK}|(?:[:{_ENDS}]|{_ARTICLE}|{_CHESS_MOVE}) )"
_MONTH = f"(?:{any_word(_MONTHS)}|{any_word(_MONTHS.upper())}(?:[^A-Z]|$))"
_YEAR_IN_PROSE = r"\p{L}{2},? (?:[0-9]{1,2}, )?(?:1[5-9]|20)[0-9]{2}"

_WIDE_END = f"[{_WIDE_STOPS}][”’）{_END_TAGS}]*"
_AFTER_WIDE_END = f"[^{STOPS}”’）」』)\"' \n{_START_TAGS}{_END_TAGS}]"  # Japanese goes on after 」
_SCRIPT_END = f"(?:[{_SCRIPT_STOPS}]|[{_UNSPACED}][．﹒])[{_END_TAGS}]*"

SPLITTING = (
    # First, mark every possible end. The rules after that take back those that are none.
    *(_may_end(end, start) for end, start in _STARTS.items()),
    # Initials and abbreviations
    _goes_on(f"{_WORD_START}(?:{_INITIAL}|{_ABBREVIATION}){_DOT}"),
    _goes_on(f"{_WORD_START}{_ANY_CASE_ABBREVIATION}{_DOT}", _CAPITALS + _SMALL + _DIGIT + _SPAN),
    _goes_on(f"(?:{_WORD_START}{_UNIT_OR_ROMAN}|str){_DOT}", _SMALL + _DIGIT),
    _goes_on(f"{_WORD_START}{_NUMBER_LABEL}{_DOT}", _DIGIT + _SPAN),
    _goes_on(rf"{_WORD_START}(?:et al\.|[Yy]ahoo!)", _SMALL),
    # Ordinals: in a list, after an article or a move in chess; after another; and before a month
    _goes_on(f"{_PLACE_OF_ORDINAL}{_TAGS}[0-9]{{1,3}}{_DOT}"),
    _goes_on(rf"[0-9]\.[{_ENDS}]? (?:und|oder) [0-9]{{1,3}}\."),
    _goes_on(f"[0-9]{_DOT}", before=f" {_TAGS}{_MONTH}"),
    # Dates in any language: "lun. 3", "3 janv. 2020", "févr. 3, 2020", "2020. 3. 4."
    _goes_on(r"^\p{L}{2,4}\.", _DIGIT),
    _goes_on(rf"[0-9]\.?[{_ENDS}]? (?:de )?\p{{L}}{{3,5}}\.", _DIGIT, " [12][0-9]{3}"),
    _goes_on(r"\p{L}\.", _DIGIT, rf" [0-9]{{1,2}}(?:, [12][0-9]{{3}}|\.[{_ENDS}]? [0-9])"),
    _goes_on(r"[0-9]\.", _DIGIT, r" [0-9]{1,2}\."),
    # After a number, only a capital starts a sentence, unless the number is a year in prose.
    (rf"({_YEAR_IN_PROSE}\.{_CLOSER}*)[{_SMALL}{_DIGIT}]", rf"\1{_CAPITAL}"),
    _goes_on(rf"\p{{Nd}}[{_END_TAGS}]* ?[.!?]{{1,2}}", _SMALL + _DIGIT),
    # An ellipsis, and a quoted question, whose speaker may follow
    _goes_on(rf"(?:\.\.|[{_QUESTIONS}][{_END_TAGS}]*(?:[{_QUOTES}]| »))"),
    # An ellipsis with spaces, an aside in brackets, and a stop that is itself quoted
    _goes_on(rf"(?:\. \.|[.!?][)\]]| [{_QUOTES}„‚][.!?])", _SMALL + _DIGIT),
    # The ends that are left are real.
    (f"[{_ENDS}] ?", "\n"),
    # These stops need no space after them.
    (f"({_WIDE_END}) ?({_TAGS}{_AFTER_WIDE_END})", "\\1\n\\2"),
    (rf"({_SCRIPT_END})({_TAGS}[\p{{L}}{_SPANS}])", "\\1\n\\2"),
    # The line breaks that `LINES` marked
    (f"[ \n]?{_BREAK}[ \n{_BREAK}]*", "\n"),
    ("^\n|\n$", ""),
)
"""The rules that put a newline between the sentences of clean text. In doubt, they do not."""

_WIDE_PUNCTUATION = "\u3001-\u303f\ufe10-\ufe19\ufe50-\ufe57\uff01-\uff65"
JOINING = ((f"([{_UNSPACED}{_WIDE_PUNCTUATION}][”’{_END_TAGS}]*)\n", r"\1"),)
"""The rule that joins sentences of Chinese and Japanese, which have no space between them.

Cleaning turns the newlines that are left into spaces.
"""

_IN_WORD = rf"(?:{SPACED_LETTER}|\p{{Nd}})"
_JOINER = "['’_\u200c\u200d-]"
_WORD_SO_FAR = rf"{_IN_WORD}\p{{M}}*"
_WORD_GOES_ON = rf"(?:{_IN_WORD}|\p{{M}})"
INSIDE_WORD = f".*{_WORD_SO_FAR}(?:{_JOINER}?\n|\n{_JOINER}){_WORD_GOES_ON}.*"
"""Two parts with a newline between them that lies inside a word of a script with spaces."""

_MAY_SPLIT = regex.compile(f"[{STOPS}].|{_BREAK}")


def split(text: str) -> list[str]:
    """Return the sentences of a text, cleaned. A blank has none."""
    text = clean(replace(text, LINES))
    if _MAY_SPLIT.search(text):  # most rows are one sentence, with no stop but the last
        text = replace(text, SPLITTING)
    return text.split("\n") if text else []


def join(translations: Iterable[str]) -> str:
    """Return the translations of a row's parts as one clean text."""
    return clean(replace("\n".join(translations), JOINING))


def is_inside_word(before: str, after: str) -> bool:
    """Return whether a cut between these two texts divides a word.

    A script without spaces may be cut anywhere.
    """
    return matches(INSIDE_WORD, f"{before}\n{after}")


class Cutter(NamedTuple):
    """Cuts a sentence of more than `limit` tokens into nearly equal parts.

    Each cut moves back a little, to the best place nearby.
    """

    limit: int
    before: np.ndarray  # [vocab]: how good a cut is before each token
    after: np.ndarray  # [vocab]: and after it

    @classmethod
    def of(cls, tokens: Sequence[str], limit: int) -> "Cutter":
        """Make a cutter for a vocabulary, by rating a cut beside each of its tokens.

        The end of a clause is best, then a space, then a place outside a word.
        """
        before = list(map(_worth_before, tokens))
        after = list(map(_worth_after, tokens))
        return cls(limit, np.array(before, np.int32), np.array(after, np.int32))

    @property
    def leeway(self) -> int:
        """How far a cut may move back."""
        return self.limit // 4

    def cut(self, ids: list[int]) -> list[list[int]]:
        """Return the ids of each part of a sentence. One that is short enough stays whole."""
        if len(ids) <= self.limit:
            return [ids]
        tokens = np.array(ids)
        part_count = math.ceil(len(ids) / (self.limit - self.leeway))
        even_cuts = np.arange(1, part_count) * len(ids) // part_count  # [cuts]
        places = even_cuts[:, None] - np.arange(self.leeway + 1)  # [cuts, choices]
        worth = self.after[tokens[places - 1]] + self.before[tokens[places]]
        steps_back = worth.argmax(axis=1)  # [cuts]
        return [part.tolist() for part in np.split(tokens, even_cuts - steps_back)]


def _worth_before(token: str) -> int:
    """Return how good a cut is just before a token."""
    if token[0] == "▁":  # at a space
        return 6
    if regex.fullmatch("<0x[89AB].>", token):  # inside a character's bytes
        return -18
    if compiled(_WORD_GOES_ON).match(token):  # perhaps inside a word
        return 1
    return 2


def _worth_after(token: str) -> int:
    """Return how good a cut is just after a token."""
    if token[-1] in "，、；：":  # no space follows these, so they count for one
        return 6
    if token[-1] in ",;:.":
        return 2
    return 0
