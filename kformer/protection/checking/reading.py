"""Finding the numbers in a text, in digits and in the words of its language."""

import itertools
from collections.abc import Collection, Hashable, Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

import regex
from babel.core import get_global

from kformer.protection.checking.conventions import WORD, Conventions, Words, folded, spell_all
from kformer.protection.checking.figures import (
    FIGURE,
    SIGN,
    SYMBOL,
    Number,
    amount_of,
    hours_of,
    negate,
    negative,
    parts_between,
    plain,
    read_figure,
    read_symbol,
    read_time,
)

_TOKEN = regex.compile(rf"(?P<sign>{SIGN})?(?:(?P<figure>{FIGURE})|(?P<symbol>{SYMBOL}))|{WORD}")
_JOINING = regex.compile(r"[\s\p{Pd}]*")
_CASED_LETTER = regex.compile(r"[\p{Lu}\p{Ll}]")
_UNCASED_LETTER = regex.compile(r"\p{Lo}")
_ORDINAL_ENDING = regex.compile(r"-?\p{L}|[.°]")
_CURRENCY_CODE_LENGTH = 3
_LONGEST_NAME = 4  # words in the name of a month or a scale


class _Token(NamedTuple):
    """A word, a sign, a figure or a symbol such as `½`, with its place in the text."""

    word: str  # without its letter case, and a figure without its sign
    start: int
    end: int
    is_figure: bool = False
    is_symbol: bool = False
    is_negative: bool = False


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
        self._tokens = list(_tokens(text, conventions))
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
            number, end = self._number_at(place)
            if number:
                number.words_before = words_before[place]
                number.words_after = words_before[-1] - words_before[end]
                numbers.append(number)
            place = end
        return numbers

    def _number_at(self, place: int) -> tuple[Number | None, int]:
        """Return the number that starts at `place`, if any, and the place after it."""
        token = self._tokens[place]
        if token.is_figure:
            return self._in_digits(place)
        if not token.is_symbol:
            return self._in_words(place)
        number = read_symbol(token.word, self._any_marks)
        number.text = self._written(place, place + 1)
        number.is_in_name = self._is_in_name(token)
        if token.is_negative:
            negate(number)
        return number, place + 1

    def _in_digits(self, place: int) -> tuple[Number, int]:
        """Return the number that starts with the figure at `place`, and the place after it."""
        token = self._tokens[place]
        half_day = self._name_at(place + 1, self._conventions.half_days)
        if half_day and self._is_joined(place + 1):
            end = place + 1 + len(half_day)
            first_hour = self._conventions.half_days[half_day]
            time = read_time(self._written(place, end), token.word, first_hour)
            if time:
                return time, end

        number, end = self._with_scale(place)
        number.text = self._written(place, end)
        number.is_in_name = self._is_in_name(token)
        if number.is_in_name and "/" in token.word:  # `PS4/5` is two names, and no fraction
            number.parts = parts_between(token.word, "/")
        if self._may_be_ordinal(token):
            number.possibly += [("ordinal", meaning) for meaning in number.surely]
        month = self._month_around(place)
        if month:
            number.possibly.append(("month", month))
        if token.is_negative:
            negate(number)
        elif self._follows_minus(place):
            number.possibly += [negative(meaning) for meaning in number.surely]
        return number, end

    def _with_scale(self, place: int) -> tuple[Number, int]:
        """Return a figure, multiplied by any word such as `million`, and the next place."""
        figure = self._tokens[place].word
        number = read_figure(figure, self._conventions, self._is_after_noon, self._any_marks)
        with_unit = self._with_next_word(number, place + 1)
        factor = self._abbreviated_scale(place + 1)
        amount = amount_of(plain(figure), self._conventions.decimal_mark)
        if amount is None and (factor or self._name_at(place + 1, self._conventions.scales)):
            amount = amount_of(plain(figure), None)  # a `1.5` that was copied into German
        if amount is not None and factor:  # `5m` is five million or five metres, but never 5
            return Number(figure, [amount * factor, *with_unit]), place + 2

        number.possibly += with_unit
        if amount is None:
            return number, place + 1
        total = self._total(_Term(amount, place + 1))
        if total.end == place + 1:
            return number, total.end
        scale = "".join(self._words[place + 1 : total.end])
        if _CASED_LETTER.fullmatch(scale):  # `5 m` is more often metres
            number.possibly.append(total.value)
            return number, place + 1
        return Number(figure, [total.value, *with_unit]), total.end

    def _abbreviated_scale(self, place: int) -> int | None:
        """Return the factor of the letters at `place`, if they touch their figure as in `50k`."""
        word = self._words[place : place + 1]
        if not word or not self._touches(place) or not _CASED_LETTER.match(word[0]):
            return None
        return self._conventions.abbreviations.get(word)

    def _with_next_word(self, number: Number, place: int) -> list[Hashable]:
        """Return a number's meanings together with the word at `place`, and each unit it names."""
        if place == len(self._tokens) or not self._is_joined(place):
            return []
        word = self._words[place]
        names = [word, *self._conventions.units.get(word, ())]
        return [("before", name, meaning) for name in names for meaning in number.surely]

    def _in_words(self, place: int) -> tuple[Number | None, int]:
        """Return the number or the month that is spelled at `place`, and the place after it."""
        first = self._spelled_at(place)
        if first:
            return self._spelled_number(place, first)
        month = self._name_at(place, self._conventions.months)
        if not month or any(map(str.isdecimal, month)):
            return None, place + 1
        meaning = ("month", self._conventions.months[month])
        return Number(self._words[place], [meaning], is_in_words=True), place + 1

    def _spelled_number(self, place: int, first: _Term) -> tuple[Number, int]:
        """Return the number whose first words give `first`, and the place after it."""
        if self._spelled[self._words[place : first.end]].is_ordinal:
            text = self._written(place, first.end)
            return Number(text, [("ordinal", first.value)], is_in_words=True), first.end
        total = self._total(first)
        number = Number(self._written(place, total.end), [total.value], is_in_words=True)
        number.possibly = hours_of(total.value, self._is_after_noon)
        number.possibly += self._with_next_word(number, total.end)
        number.may_be_article = self._words[place : total.end] in self._conventions.articles
        if self._follows_minus(place):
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
        has_scale = self._name_at(place + 1, self._conventions.scales)  # as in `1억 2000만`
        if _UNCASED_LETTER.match(before.word) and (self._touches(place) or has_scale):
            amount = amount_of(plain(token.word), self._conventions.decimal_mark)
            return None if amount is None else _Term(amount, place + 1)
        return None

    def _spelled_at(self, place: int) -> _Term | None:
        """Return the longest number in CLDR's words that starts at `place`."""
        words = self._name_at(place, self._spelled, self._longest.get(self._words[place], 0))
        if not words or not all(map(self._is_joined, range(place + 1, place + len(words)))):
            return None
        return _Term(self._spelled[words].amount, place + len(words))

    def _follows_minus(self, place: int) -> bool:
        return self._words[place - 1 : place] in self._conventions.minus

    def _is_in_name(self, figure: _Token) -> bool:
        """Return whether a figure ends a name, as in `CO2`. In `EUR5` it is a price."""
        before = self._text[max(figure.start - _CURRENCY_CODE_LENGTH, 0) : figure.start]
        is_price = before in get_global("all_currencies")
        return bool(_CASED_LETTER.fullmatch(before[-1:])) and not is_price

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
        gap = self._text[self._tokens[place - 1].end : self._tokens[place].start]
        return bool(_JOINING.fullmatch(gap))

    def _touches(self, place: int) -> bool:
        """Return whether nothing parts a token from the one before it."""
        return self._tokens[place - 1].end == self._tokens[place].start

    def _written(self, start: int, end: int) -> str:
        """Return the text of the tokens from `start` up to `end`."""
        return self._text[self._tokens[start].start : self._tokens[end - 1].end]


def _tokens(text: str, conventions: Conventions) -> Iterator[_Token]:
    """Yield the tokens of a text.

    A script without capitals may join a figure, its scales and the next word, as in Korean's
    `5천만원`. Each of those scales is a token of its own.
    """
    scales = [words[0] for words in conventions.scales if len(words) == 1]
    joining_scales = [scale for scale in scales if _UNCASED_LETTER.match(scale)]
    joining_scales.sort(key=len, reverse=True)
    end_of_figure = None
    for found in _TOKEN.finditer(text):
        start, end = found.span()
        is_negative = bool(found["sign"])
        if found["figure"]:
            yield _Token(found["figure"], start, end, is_figure=True, is_negative=is_negative)
            end_of_figure = end
        elif found["symbol"]:
            yield _Token(found["symbol"], start, end, is_symbol=True, is_negative=is_negative)
        elif start == end_of_figure:
            yield from _split_off_scales(found[0], start, joining_scales)
        else:
            yield _Token(folded(found[0]), start, end)


def _split_off_scales(word: str, start: int, scales: list[str]) -> Iterator[_Token]:
    """Yield each of the `scales` that the word at `start` begins with, and then the rest of it."""
    for _ in range(_LONGEST_NAME):
        scale = next(filter(word.startswith, scales), None)
        if not scale:
            break
        yield _Token(scale, start, start + len(scale))
        word = word.removeprefix(scale)
        start += len(scale)
    if word:
        yield _Token(folded(word), start, start + len(word))


def _has_room(amount: Decimal, addend: Decimal) -> bool:
    """Return whether an amount ends in a zero for each digit of the addend."""
    return 0 < addend < amount and int(amount) % 10 ** len(str(int(addend))) == 0
