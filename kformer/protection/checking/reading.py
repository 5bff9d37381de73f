"""Finding the numbers in a text, in digits and in the words of its language."""

import itertools
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import NamedTuple

import regex

from kformer.protection.checking.conventions import WORD, Conventions, Words, folded, spell_all
from kformer.protection.checking.figures import (
    FIGURE,
    SIGN,
    Number,
    amount_of,
    hours_of,
    plain,
    read_figure,
    read_time,
)
from kformer.text.patterns import UNSPACED

_TOKEN = regex.compile(rf"(?P<sign>{SIGN})?(?P<figure>{FIGURE})|{WORD}")
_JOINING = regex.compile(r"[\s\p{Pd}]*")
_CASED_LETTER = regex.compile(r"[\p{Lu}\p{Ll}]")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_ORDINAL_ENDING = regex.compile(r"-?\p{L}|[.°]")
_LONGEST_NAME = 4  # words in the name of a month or a scale


class _Token(NamedTuple):
    word: str  # without its letter case, and a figure without its sign
    start: int
    end: int
    is_figure: bool
    is_negative: bool


class _Term(NamedTuple):
    """Some tokens that have a value."""

    value: Decimal
    end: int  # the place of the next token


class Reader:
    """Reads one text. It also knows the words for the `expected` amounts, however large."""

    def __init__(
        self, text: str, conventions: Conventions, any_marks: bool, expected: Iterable[Decimal] = ()
    ) -> None:
        self._text = text
        self._conventions = conventions
        self._any_marks = any_marks
        self._tokens = [_token(found) for found in _TOKEN.finditer(text)]
        self._words = tuple(token.word for token in self._tokens)
        self._spelled = spell_all(conventions.speller, expected) | conventions.spelled
        self._longest: dict[str, int] = {}  # the most words in a number that starts with this word
        for words in sorted(self._spelled, key=len):
            self._longest[words[0]] = len(words)
        self._is_after_noon = self.mentions(conventions.after_noon)

    def mentions(self, names: Collection[Words]) -> bool:
        """Return whether the text holds one of these names."""
        firsts = {name[0] for name in names if name}
        return any(
            self._name_at(place, names) for place, word in enumerate(self._words) if word in firsts
        )

    def numbers(self) -> list[Number]:
        """Return the numbers of the text, and the months that it names."""
        words_before = [0, *itertools.accumulate(word[0].isalnum() for word in self._words)]
        numbers = []
        place = 0
        while place < len(self._tokens):
            read = self._in_digits if self._tokens[place].is_figure else self._in_words
            number, end = read(place)
            if number:
                number.words_before = words_before[place]
                number.words_after = words_before[-1] - words_before[end]
                numbers.append(number)
            place = end
        return numbers

    def _in_digits(self, place: int) -> tuple[Number, int]:
        """Return the number that starts with the figure at `place`, and the place after it."""
        token = self._tokens[place]
        half_day = self._name_at(place + 1, self._conventions.half_days)
        if half_day and self._is_joined(place + 1):
            end = place + 1 + len(half_day)
            if time := read_time(
                self._written(place, end), token.word, self._conventions.half_days[half_day]
            ):
                return time, end

        number, end = self._with_scale(place)
        number.text = self._written(place, end)
        number.is_in_name = bool(_CASED_LETTER.fullmatch(self._text[token.start - 1 : token.start]))
        if self._may_be_ordinal(token):
            number.possibly += [("ordinal", meaning) for meaning in number.surely]
        if month := self._month_around(place):
            number.possibly.append(("month", month))
        if token.is_negative:
            number.surely = [_negative(meaning) for meaning in number.surely]
            number.possibly = [_negative(meaning) for meaning in number.possibly]
            number.parts = []
        elif self._words[place - 1 : place] in self._conventions.minus:
            number.possibly += [_negative(meaning) for meaning in number.surely]
        return number, end

    def _with_scale(self, place: int) -> tuple[Number, int]:
        """Return a figure, multiplied by any word such as `million`, and the next place."""
        figure = self._tokens[place].word
        number = read_figure(figure, self._conventions, self._is_after_noon, self._any_marks)
        amount = amount_of(plain(figure), self._conventions.decimal_mark)
        if amount is None and self._name_at(place + 1, self._conventions.scales):
            amount = amount_of(plain(figure), None)  # a `1.5` that was copied into German
        if amount is None:
            return number, place + 1
        total = self._total(_Term(amount, place + 1))
        if total.end == place + 1:
            return number, total.end
        scale = "".join(self._words[place + 1 : total.end])
        if _CASED_LETTER.fullmatch(scale):  # `5m` may be metres
            number.possibly.append(total.value)
            return number, place + 1
        return Number(figure, [total.value]), total.end

    def _in_words(self, place: int) -> tuple[Number | None, int]:
        """Return the number or the month that is spelled at `place`, and the place after it."""
        word = self._words[place]
        if first := self._spelled_at(place):
            return self._spelled_number(place, first)
        if unicodedata.category(word[0]) == "No":  # `²` and `½`
            written = ("written", plain(unicodedata.normalize("NFKC", word)))
            return Number(
                word, [written, Decimal(unicodedata.numeric(word[0]))], is_in_words=True
            ), place + 1
        month = self._name_at(place, self._conventions.months)
        if month and not any(map(str.isdecimal, month)):
            return Number(
                word, [("month", self._conventions.months[month])], is_in_words=True
            ), place + 1
        return None, place + 1

    def _spelled_number(self, place: int, first: _Term) -> tuple[Number, int]:
        """Return the number whose first words give `first`, and the place after it."""
        if self._spelled[self._words[place : first.end]].is_ordinal:
            return Number(
                self._written(place, first.end), [("ordinal", first.value)], is_in_words=True
            ), first.end
        total = self._total(first)
        number = Number(self._written(place, total.end), [total.value], is_in_words=True)
        number.possibly = hours_of(total.value, self._is_after_noon)
        number.may_be_article = self._words[place : total.end] in self._conventions.articles
        if self._words[place - 1 : place] in self._conventions.minus:
            number.possibly.append(-total.value)
        return number, total.end

    def _total(self, first: _Term) -> _Term:
        """Return the whole number that a term begins, so that `five hundred two` is not 5 or 2."""
        addends = [first.value]
        end = first.end
        while end < len(self._tokens) and self._is_joined(end) and addends[0] < 10**24:
            scale = self._name_at(end, self._conventions.scales)
            factor = self._conventions.scales.get(scale, 0)
            if factor > addends[-1] or (factor and len(addends) == 1):
                smaller = [addends.pop()]
                while addends and addends[-1] < factor:
                    smaller.append(addends.pop())
                addends.append(sum(smaller, Decimal()) * factor)
                end += len(scale)
                continue
            term = self._addend_at(end)
            if not term or not _has_room(addends[-1], term.value):
                break
            addends.append(term.value)
            end = term.end
        return _Term(sum(addends, Decimal()), end)

    def _addend_at(self, place: int) -> _Term | None:
        """Return what may be added to the number before it, as in `twenty one` and `1万2000`."""
        before = self._tokens[place - 1]
        token = self._tokens[place]
        if before.is_figure:
            return None
        if not token.is_figure:
            return self._spelled_at(place)
        if _UNSPACED.match(before.word) and before.end == token.start:
            amount = amount_of(plain(token.word), self._conventions.decimal_mark)
            return None if amount is None else _Term(amount, place + 1)
        return None

    def _spelled_at(self, place: int) -> _Term | None:
        words = self._name_at(place, self._spelled, self._longest.get(self._words[place], 0))
        if not words or not all(map(self._is_joined, range(place + 1, place + len(words)))):
            return None
        return _Term(self._spelled[words].amount, place + len(words))

    def _may_be_ordinal(self, figure: _Token) -> bool:
        """Return whether a letter or a full stop touches a figure, as in `3rd`, `3.` and `第3`."""
        before = self._text[figure.start - 1 : figure.start]
        after = self._text[figure.end : figure.end + 2]
        return before.isalpha() or bool(_ORDINAL_ENDING.match(after))

    def _month_around(self, place: int) -> int | None:
        """Return the month whose name holds the figure at `place`, as `5月` and `tháng 5` do."""
        for start in (place, max(place - 1, 0)):
            month = self._name_at(start, self._conventions.months)
            if start + len(month) > place and len(month) > 1:
                return self._conventions.months[month]
        return None

    def _name_at(self, place: int, names: Collection[Words], longest: int = _LONGEST_NAME) -> Words:
        """Return the longest of the names that starts at `place`, or no words."""
        for length in range(longest, 0, -1):
            words = self._words[place : place + length]
            if words in names:
                return words
        return ()

    def _is_joined(self, place: int) -> bool:
        """Return whether only spaces and hyphens part a token from the one before it."""
        return bool(
            _JOINING.fullmatch(self._text, self._tokens[place - 1].end, self._tokens[place].start)
        )

    def _written(self, start: int, end: int) -> str:
        return self._text[self._tokens[start].start : self._tokens[end - 1].end]


def _token(found: regex.Match[str]) -> _Token:
    word = found["figure"] or folded(found[0])
    return _Token(word, found.start(), found.end(), bool(found["figure"]), bool(found["sign"]))


def _has_room(amount: Decimal, addend: Decimal) -> bool:
    """Return whether an amount ends in a zero for each digit of the addend."""
    return 0 < addend < amount and int(amount) % 10 ** len(str(int(addend))) == 0


def _negative(meaning: object) -> object:
    return -meaning if isinstance(meaning, Decimal) else ("negative", meaning)
