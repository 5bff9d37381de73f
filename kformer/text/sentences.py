"""From a row of text to the parts that are translated one by one, and back."""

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
from kformer.text.patterns import SPACED_LETTER, compiled, replace

MAX_ROW = 16_384
"""Characters of a row that are translated. The rest is left out, and the row is flagged as truncated."""

# Abbreviations that a capital can follow within a sentence.
_ABBREVIATIONS = (
    "Mr Mrs Ms Mx Dr Prof Sr Sra Jr St Mt Ft Gen Col Capt Lt Sgt Rev Hon Gov Sen Rep Pres Messrs Mme Mlle "
    "Inc Ltd Co Corp Bros Dept Univ Ave Blvd Rd Vol pp vs cf etc approx Feb Apr Jun Jul Aug Sep Sept Oct Okt Nov Dec "
    "Hr Fr Nr Str Abb Abs Bd Dipl Ing Mio Mrd bzw ca usw vgl ggf evtl inkl bspw sog Dott Dra"
)
_ALSO_WORDS = (
    "No Nos Fig Art Sec Ch Ed al est med Sig Jan Mar Dez"  # in another case, only before a number
)
# Those that may also end a sentence, as a capital after them shows.
_UNITS_AND_OTHERS = (
    "lb lbs oz sq yd hrs yrs mins avg incl excl esp viz ibid eg ie govt assn misc resp Calif Fla "
    "bzgl zzgl gem lt insb allg ehem Std Tsd Mill Jh env aprox ecc ул руб тыс млн млрд стр др гг"
)
_BEFORE_NUMBER = "min max tel ext ref eq para chap op pg pt ver Mon Tue Tues Wed Thu Thur Thurs Fri Mär Kap Ziff rd pág núm"
_BEFORE_ORDINAL = (
    "am im vom zum zur beim ins der die das den dem des bis ab seit ein eine"  # "am 3. Mai"
)
_MONTHS = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"


def _one_of(words: str) -> str:
    return f"(?:{words.replace(' ', '|')})"


def _any_case(words: str) -> str:
    return f"(?i:{words.replace(' ', '|')})"


def _sentence_terminals() -> str:
    """Unicode's Sentence_Terminal, which RE2 lacks, as literal characters. All are in the first two planes."""
    characters = np.r_[:0xD800, 0xE000:0x20000].astype("<u4").tobytes().decode("utf-32-le")
    return "".join(regex.findall(r"\p{Sentence_Terminal}", characters))


STOPS = _sentence_terminals()
_DOTS, _QUESTIONS, _WIDE_STOPS = ".․﹒．", "!?؟‼‽⁇⁈⁉", "。！？｡︒︕︖﹖﹗"
_SCRIPT_STOPS = "".join(
    stop for stop in STOPS if stop not in _DOTS + _QUESTIONS + _WIDE_STOPS
)  # such as । ۔ ።
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_QUOTES, _END_TAGS, _START_TAGS = "\"'“”‘’«»‹›", CLOSE + AFTER_WORD, OPEN + BEFORE_WORD + APART
_SPANS = PLACEHOLDER + ORDERED + LINK + WORD
_CLOSER = rf"[{_QUOTES})\]{_END_TAGS}]"
_CLOSERS = (
    f"{_CLOSER}*(?: [»›{_END_TAGS}]{_CLOSER}*){{0,2}}"  # French has a space inside its quotes
)
_OPENERS = rf"(?:[«‹{APART}] |[{_QUOTES}„‚(\[¿¡#@\p{{Sc}}{_START_TAGS}{_END_TAGS}])*"
_TAGS = f"(?:{APART} |[{_START_TAGS}{_END_TAGS}])*"
_WORD_START = r"(?:^|[^\p{L}\p{M}\p{N}'’])"
_DOT = rf"[{_END_TAGS}]*\."
_BREAK = "\uffff"  # no character, but it survives cleaning

# A possible end of a sentence is first marked with what comes next. Clean text holds neither these nor a newline.
_ENDS = "\x01\x02\x03\x04\x05"
_CAPITALS, _CAPITAL, _SMALL, _DIGIT, _SPAN = tuple(_ENDS)
_STARTS = {
    _CAPITALS: r"\p{Lu}[\p{Lu}.]",
    _CAPITAL: r"[\p{Lu}\p{Lt}\p{Lo}]",
    _SMALL: r"\p{Ll}",
    _DIGIT: r"\p{Nd}",
    _SPAN: f"[{_SPANS}]",
}


def _goes_on(after: str, ends: str = _ENDS, before: str = "") -> tuple[str, str]:
    """The rule that takes back a mark of one of these `ends`, where it stands between the two patterns."""
    return f"({after}{_CLOSER}*)[{ends}]({before})", r"\1\2"


LINES = (
    (_BREAK, "\ufffd"),
    (rf"\n[ \t\r{INVISIBLE[1:-2]}]*({_TAGS}[\n\p{{Lu}}\p{{N}}•*-])", rf"{_BREAK}\1"),
)
"""Before cleaning: a line such as a heading ends a sentence, unless the next line seems to go on with it."""

SPLITTING = (
    *(
        (f"([{STOPS}]{_CLOSERS})({APART}? {_OPENERS}{start})", rf"\1{end}\2")
        for end, start in _STARTS.items()
    ),
    # Initials and abbreviations
    _goes_on(
        rf"{_WORD_START}(?:[\p{{Lu}}\p{{Ll}}]|{_one_of(f'{_ABBREVIATIONS} {_ALSO_WORDS} dr prof')}){_DOT}"
    ),
    _goes_on(_WORD_START + _any_case(_ABBREVIATIONS) + _DOT, _CAPITALS + _SMALL + _DIGIT + _SPAN),
    _goes_on(
        f"(?:{_WORD_START}(?:{_any_case(_UNITS_AND_OTHERS)}|[IVX]+)|str){_DOT}", _SMALL + _DIGIT
    ),
    _goes_on(_WORD_START + _any_case(f"{_ALSO_WORDS} {_BEFORE_NUMBER}") + _DOT, _DIGIT + _SPAN),
    _goes_on(rf"{_WORD_START}(?:et al\.|[Yy]ahoo!)", _SMALL),
    # Ordinals: in a list, after an article, after a move in chess, after another, and before a month
    _goes_on(
        rf"(?:^|{_BREAK}|(?:[:{_ENDS}]|{_WORD_START}{_any_case(_BEFORE_ORDINAL)}|[a-h][1-8][+#!?]*|O-O) )"
        rf"{_TAGS}[0-9]{{1,3}}{_DOT}"
    ),
    _goes_on(rf"[0-9]\.[{_ENDS}]? (?:und|oder) [0-9]{{1,3}}\."),
    _goes_on(
        f"[0-9]{_DOT}",
        before=f" {_TAGS}(?:{_one_of(_MONTHS)}|{_one_of(_MONTHS.upper())}(?:[^A-Z]|$))",
    ),
    # Dates in any language: "lun. 3", "3 janv. 2020", "févr. 3, 2020", "2020. 3. 4."
    _goes_on(r"^\p{L}{2,4}\.", _DIGIT),
    _goes_on(rf"[0-9]\.?[{_ENDS}]? (?:de )?\p{{L}}{{3,5}}\.", _DIGIT, " [12][0-9]{3}"),
    _goes_on(r"\p{L}\.", _DIGIT, rf" [0-9]{{1,2}}(?:, [12][0-9]{{3}}|\.[{_ENDS}]? [0-9])"),
    _goes_on(r"[0-9]\.", _DIGIT, r" [0-9]{1,2}\."),
    # After a number, only a capital starts a sentence, unless the number is a year in prose.
    (
        rf"(\p{{L}}{{2}},? (?:[0-9]{{1,2}}, )?(?:1[5-9]|20)[0-9]{{2}}\.{_CLOSER}*)[{_SMALL}{_DIGIT}]",
        rf"\1{_CAPITAL}",
    ),
    _goes_on(rf"\p{{Nd}}[{_END_TAGS}]* ?[.!?]{{1,2}}", _SMALL + _DIGIT),
    # An ellipsis, a quoted question (its speaker may follow), an aside in brackets, and a stop that is itself quoted
    _goes_on(rf"(?:\.\.|[{_QUESTIONS}][{_END_TAGS}]*(?:[{_QUOTES}]| »))"),
    _goes_on(rf"(?:\. \.|[.!?][)\]]| [{_QUOTES}„‚][.!?])", _SMALL + _DIGIT),
    (f"[{_ENDS}] ?", "\n"),
    # These stops need no space after them. Japanese goes on after 」.
    (
        f"([{_WIDE_STOPS}][”’）{_END_TAGS}]*) ?({_TAGS}[^{STOPS}”’）」』)\"' \n{_START_TAGS}{_END_TAGS}])",
        "\\1\n\\2",
    ),
    (
        f"((?:[{_SCRIPT_STOPS}]|[{_UNSPACED}][．﹒])[{_END_TAGS}]*)({_TAGS}[\\p{{L}}{_SPANS}])",
        "\\1\n\\2",
    ),
    (f"[ \n]?{_BREAK}[ \n{_BREAK}]*", "\n"),
    ("^\n|\n$", ""),
)
"""Replacements that put a newline between the sentences of clean text. In doubt, they do not."""

JOINING = (
    (
        f"([{_UNSPACED}\u3001-\u303f\ufe10-\ufe19\ufe50-\ufe57\uff01-\uff65][”’{_END_TAGS}]*)\n",
        r"\1",
    ),
)
"""Chinese and Japanese have no space between sentences. Cleaning turns the newlines that are left into spaces."""

_IN_WORD = rf"(?:{SPACED_LETTER}|\p{{Nd}})"
_JOINER = "['’_\u200c\u200d-]"
_WORD_SO_FAR = rf"{_IN_WORD}\p{{M}}*"
_WORD_GOES_ON = rf"(?:{_IN_WORD}|\p{{M}})"
INSIDE_WORD = f".*{_WORD_SO_FAR}(?:{_JOINER}?\n|\n{_JOINER}){_WORD_GOES_ON}.*"
"""Two parts of a sentence with a newline between them, where that lies inside a word of a script with spaces."""

_MAY_SPLIT = regex.compile(f"[{STOPS}].|{_BREAK}")


def split(text: str) -> list[str]:
    """The sentences of a text, cleaned. A blank has none."""
    text = clean(replace(text, LINES))
    if _MAY_SPLIT.search(text):  # most rows are one sentence, with no stop but the last
        text = replace(text, SPLITTING)
    return text.split("\n") if text else []


def join(translations: Iterable[str]) -> str:
    return clean(replace("\n".join(translations), JOINING))


def is_inside_word(before: str, after: str) -> bool:
    """Return whether a cut between these two texts divides a word. A script without spaces may be cut anywhere."""
    return bool(compiled(INSIDE_WORD).fullmatch(f"{before}\n{after}"))


class Cutter(NamedTuple):
    """Cuts a sentence that is longer than `limit` tokens into nearly equal parts, at the best place near each cut."""

    limit: int
    before: np.ndarray  # [vocab]: how good a cut is before each token
    after: np.ndarray  # [vocab]: and after it

    @classmethod
    def of(cls, tokens: Sequence[str], limit: int) -> "Cutter":
        """Rate a cut beside each token. The end of a clause is best, then a space, then a place outside a word."""
        before = list(map(_worth_before, tokens))
        after = list(map(_worth_after, tokens))
        return cls(limit, np.array(before, np.int32), np.array(after, np.int32))

    @property
    def leeway(self) -> int:
        """How far a cut may move back."""
        return self.limit // 4

    def cut(self, ids: list[int]) -> list[list[int]]:
        if len(ids) <= self.limit:
            return [ids]
        count, tokens = math.ceil(len(ids) / (self.limit - self.leeway)), np.array(ids)
        places = (np.arange(1, count) * len(ids) // count)[:, None] - np.arange(
            self.leeway + 1
        )  # [cuts, choices]
        best = (self.after[tokens[places - 1]] + self.before[tokens[places]]).argmax(axis=1)
        return [part.tolist() for part in np.split(tokens, places[:, 0] - best)]


def _worth_before(token: str) -> int:
    if token[0] == "▁":
        return 6
    if regex.fullmatch("<0x[89AB].>", token):  # inside a character's bytes
        return -18
    return 1 if compiled(_WORD_GOES_ON).match(token) else 2


def _worth_after(token: str) -> int:
    if token[-1] in "，、；：":
        return 6
    return 2 if token[-1] in ",;:." else 0
