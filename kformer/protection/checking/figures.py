"""What a number in digits may mean: an amount, a time of day, a date, or only itself."""

import unicodedata
from collections.abc import Hashable
from dataclasses import dataclass, field
from decimal import Decimal

import regex

from kformer.protection.checking.conventions import Conventions
from kformer.text.patterns import SPACED_LETTER

_ARABIC_DECIMAL_MARK = "٫"
_SPACE = "[ \xa0\u2009\u202f]"
_PLAINER = str.maketrans("\xa0\u2009\u202f’٬．：⁄", "   ''.:/")

_DATE_WITH_HYPHENS = r"(?:\d{4}-\d\d-\d\d|\d\d?-\d\d?-\d{4})(?!\d)"
_WITH_SPACED_GROUPS = rf"(?!0)\d{{1,3}}(?:{_SPACE}\d{{3}}(?!\d))++(?:[.,]\d++)?"
_FRACTION_OR_DATE = r"\d++(?:[/⁄]\d++)++(?![.,]\d)"
_WITH_MARKS = r"\d++(?:[.,:٫٬．：]\d++|['’]\d{3}(?!\d))*+"
_LEADING_POINT = r"(?<![^\s(=$−-])\."
_DECIMAL = f"(?:{_LEADING_POINT})?{_WITH_MARKS}"
FIGURE = f"{_DATE_WITH_HYPHENS}|{_WITH_SPACED_GROUPS}|{_FRACTION_OR_DATE}|{_DECIMAL}"

_SUPERSCRIPT = "⁻?[⁰¹²³⁴-⁹]++"
_SUBSCRIPT = "₋?[₀-₉]++"
SYMBOL = rf"{_SUPERSCRIPT}|{_SUBSCRIPT}|\p{{No}}"
"""A number that is not in ordinary digits, such as `⁶`, `½` or `①`."""

_END_OF_WORD = rf"(?:{SPACED_LETTER}|[\p{{N}}\p{{M}}\p{{Pe}}\p{{Pd}}%°+./])"
_CLOSING_QUOTE = rf"{_END_OF_WORD}\p{{Quotation_Mark}}"
_END_OF_PRICE = rf"\d{_SPACE}?\p{{Sc}}"
_MINUS = "[-−–‐‑‒﹣－]"
SIGN = rf"(?<!{_END_OF_WORD}|{_CLOSING_QUOTE}|{_END_OF_PRICE}){_MINUS}\p{{Sc}}?"
"""A minus, as in `"-5"` and `$-5`, and not the hyphen in `A-4`, `5-6`, `5"-6"` or `5$-6$`."""

_THOUSANDS = r"[1-9]\d{0,2}(?P<mark>[.,' ])\d{3}(?:(?P=mark)\d{3})*"
_LAKHS = r"[1-9]\d?(?P<mark>,)(?:\d\d,)+\d{3}"
_AMOUNT = regex.compile(
    rf"(?P<whole>{_THOUSANDS}|{_LAKHS}|\d*)(?:(?P<point>[.,٫])(?P<fraction>\d+))?"
)
_DEPENDS_ON_LANGUAGE = regex.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # a thousand times more in another
_CLOCK = regex.compile(
    r"(?P<hour>[01]?\d|2[0-4])(?:(?P<mark>[:.])(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?"
)
_YEAR_FIRST = regex.compile(r"(\d{4})([./-])(\d\d?)\2(\d\d?)")
_YEAR_LAST = regex.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)")
_MOST_DIGITS = 24  # which `Decimal` computes with exactly; a longer figure must stay as written


@dataclass(eq=False)
class Number:
    """A number in a text. Two are the same if they share a meaning that one of them surely has.

    A meaning is a `Decimal` for an amount, and otherwise a tuple such as `("time", 13, 30, 0)`.
    """

    text: str
    surely: list[Hashable] = field(default_factory=list)
    possibly: list[Hashable] = field(default_factory=list)
    parts: list["Number"] = field(default_factory=list)  # may be written apart, as in `13 h 30`
    is_in_words: bool = False
    is_in_name: bool = False  # as in `CO2`
    may_be_article: bool = False  # as `ein` may
    words_before: int = 0
    words_after: int = 0


def plain(figure: str) -> str:
    """Return a figure in ASCII digits, with one form of each mark."""
    if figure.isascii():
        return figure
    return "".join(str(unicodedata.decimal(sign, sign)) for sign in figure.translate(_PLAINER))


def amount_of(figure: str, decimal_mark: str | None) -> Decimal | None:
    """Return the value of a plain figure, if it has one in a language with this decimal mark."""
    if len(figure) > _MOST_DIGITS or regex.match(r"0\d\d", figure):  # `007` is not 7
        return None
    if _DEPENDS_ON_LANGUAGE.fullmatch(figure):
        if decimal_mark is None:
            return None
        if decimal_mark in figure:
            return Decimal(figure.replace(decimal_mark, "."))
    found = _AMOUNT.fullmatch(figure)
    if not found or (found["mark"] and found["mark"] == found["point"]):
        return None
    is_foreign = decimal_mark and found["point"] not in (None, decimal_mark, _ARABIC_DECIMAL_MARK)
    if is_foreign and not found["mark"]:  # in German, `1.5` is a version
        return None
    whole = regex.sub(r"\D", "", found["whole"])
    return Decimal(f"{whole or 0}.{found['fraction'] or 0}")


def read_figure(
    text: str, conventions: Conventions, is_after_noon: bool, any_marks: bool
) -> Number:
    """Return the meanings of a figure that has no sign and no word such as `million` or `pm`.

    `is_after_noon` says that its text speaks of the later half of a day. With `any_marks`, it also
    equals the same digits with other marks between them.
    """
    figure = plain(text)
    number = Number(text)
    if any_marks:
        number.surely.append(("written", regex.sub(r"\D", ".", figure)))
    elif not _DEPENDS_ON_LANGUAGE.fullmatch(figure):
        number.surely.append(("written", figure))

    amount = amount_of(figure, conventions.decimal_mark)
    if amount is not None:
        number.surely.append(amount)
    if " " in figure:  # `101 102` may be two numbers
        number.parts = parts_between(figure, " ")
    _add_time(number, figure, is_after_noon)
    _add_date(number, figure, conventions.is_month_first)
    return number


def read_symbol(text: str, any_marks: bool) -> Number:
    """Return the meanings of a `SYMBOL`: those of its ordinary digits, and its own value."""
    spelled_out = unicodedata.normalize("NFKC", text)  # `1⁄2` for `½`, and `−6` for `⁻⁶`
    number = Number(text)
    digits = regex.search(FIGURE, spelled_out)
    if digits:
        as_digits = read_figure(digits[0], Conventions(), is_after_noon=False, any_marks=any_marks)
        number.surely = as_digits.surely
    if len(text) == 1:
        number.surely.append(Decimal(unicodedata.numeric(text, 0)))
    if spelled_out.startswith("−"):
        negate(number)
    return number


def parts_between(figure: str, mark: str) -> list[Number]:
    """Return the numbers that a figure is a list of, if `mark` parts them."""
    return [_part(digits) for digits in plain(figure).split(mark)]


def negate(number: Number) -> None:
    """Give a number the meanings that it has after a minus."""
    number.surely = [negative(meaning) for meaning in number.surely]
    number.possibly = [negative(meaning) for meaning in number.possibly]
    number.parts = []


def negative(meaning: Hashable) -> Hashable:
    """Return what a meaning becomes after a minus."""
    return -meaning if isinstance(meaning, Decimal) else ("negative", meaning)


def read_time(text: str, figure: str, first_hour: int) -> Number | None:
    """Return the time that a figure gives in the half day from `first_hour`, if any."""
    clock = _CLOCK.fullmatch(plain(figure))
    if not clock or int(clock["hour"]) > 12:
        return None
    hour = int(clock["hour"]) % 12 + first_hour
    return Number(text, [_time(hour, clock)], parts=_parts_of_time(hour, clock))


def hours_of(amount: Decimal, is_after_noon: bool) -> list[Hashable]:
    """Return the full hours that a bare number may stand for."""
    if amount not in range(25):
        return []
    hours = [int(amount)]
    if is_after_noon and amount <= 12:
        hours.append(int(amount) + 12)
    return [("time", hour % 24, 0, 0) for hour in hours]


def _add_time(number: Number, figure: str, is_after_noon: bool) -> None:
    """Add the times of day that a figure gives. Only one with a colon is surely a time."""
    clock = _CLOCK.fullmatch(figure)
    if not clock:
        return
    hour = int(clock["hour"])
    if clock["mark"] == ":":
        number.surely.append(_time(hour, clock))
        number.parts = _parts_of_time(hour, clock)
    else:
        number.possibly.append(_time(hour, clock))
    if is_after_noon and hour <= 12:
        number.possibly.append(_time(hour + 12, clock))


def _time(hour: int, clock: regex.Match[str]) -> Hashable:
    """Return the meaning of a time with this hour, and the minutes and seconds of `clock`."""
    return ("time", hour % 24, int(clock["minute"] or 0), int(clock["second"] or 0))


def _parts_of_time(hour: int, clock: regex.Match[str]) -> list[Number]:
    rest = [_part(digits) for digits in (clock["minute"], clock["second"]) if digits]
    return [Number(clock["hour"], [("time", hour % 24, 0, 0)]), *rest]


def _add_date(number: Number, figure: str, is_month_first: bool | None) -> None:
    """Add a figure's date: in its language's order, unless only another is possible."""
    if found := _YEAR_FIRST.fullmatch(figure):
        year, mark, month, day = found.groups()
    elif found := _YEAR_LAST.fullmatch(figure):
        day, mark, month, year = found.groups()
        is_ambiguous = int(day) <= 12 and int(month) <= 12
        if is_ambiguous and is_month_first is None:
            return
        if int(month) > 12 or (is_ambiguous and is_month_first):
            day, month = month, day
    else:
        return
    if not (1 <= int(month) <= 12 and 1 <= int(day) <= 31):
        return
    date = ("date", year, int(month), int(day))
    may_be_version = mark == "." and len(year) == 2
    if may_be_version:
        number.possibly.append(date)
    else:
        number.surely.append(date)
    number.parts = [_part(year), Number(month, [("month", int(month)), Decimal(month)]), _part(day)]


def _part(digits: str) -> Number:
    """Return one group of a figure's digits as a number of its own."""
    amount = amount_of(digits, None)
    return Number(digits, [("written", digits) if amount is None else amount])
