"""How a language writes numbers, all of it from Unicode's CLDR, through Babel and unicode-rbnf."""

import functools
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

import babel
import langcodes
import regex
from babel.core import get_global
from babel.numbers import get_currency_name, get_decimal_symbol
from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

from kformer.text.cleaning import clean
from kformer.text.patterns import SPACED_LETTER

Words = tuple[str, ...]

WORD = rf"(?:{SPACED_LETTER}\p{{M}}*)+|[^\s\p{{Pd}}.\d]\p{{M}}*"
"""A word or a sign. In a script without spaces, each character counts as a word."""
_WORDS = regex.compile(rf"\d+|{WORD}")
_LONG_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")

_ALWAYS_SPELLED = (*range(100), *range(100, 1001, 100))
_MOST_SPELLED = 10**15  # unicode-rbnf chooses its rules by a float


class Spelled(NamedTuple):
    amount: Decimal
    is_ordinal: bool


@dataclass(frozen=True)
class Conventions:
    """The defaults are those of an unknown language, about which nothing is assumed."""

    decimal_mark: str | None = None
    is_month_first: bool | None = None  # in a date that ends with its year
    spelled: dict[Words, Spelled] = field(default_factory=dict)  # `five`, `fifth`
    articles: frozenset[Words] = frozenset()  # the cardinals of 1, which may only mean `a`
    scales: dict[Words, int] = field(default_factory=dict)  # `million`, `Mio.`, `万`
    minus: frozenset[Words] = frozenset()
    months: dict[Words, int] = field(default_factory=dict)
    half_days: dict[Words, int] = field(default_factory=dict)  # the hour at which `pm` begins
    after_noon: frozenset[Words] = frozenset()  # `evening`, `abends`
    dollars: frozenset[Words] = frozenset()
    speller: RbnfEngine | None = None


def words_of(text: str) -> Words:
    """Return the words of a name in the form in which names are looked up."""
    return tuple(map(folded, _WORDS.findall(text)))


def folded(word: str) -> str:
    """Return a word without its letter case, and with its accents composed."""
    return unicodedata.normalize("NFC", word[:100].casefold())  # no number's word is longer


@functools.lru_cache(64)
def conventions_of(language: str | None) -> Conventions:
    """Return what CLDR says of a language, which may be nothing."""
    names = _locale_names(language) if language else []
    known = [name for name in names if babel.localedata.exists(name)]
    if not known:
        return Conventions()
    locale = babel.Locale.parse(known[0])
    speller = _speller(names)

    hundreds = _bare_powers(speller)
    spelled = spell_all(speller, map(Decimal, _ALWAYS_SPELLED))
    spelled |= {
        words: Spelled(Decimal(power), is_ordinal=False) for words, power in hundreds.items()
    }
    date_pattern = locale.date_formats["short"].pattern
    return Conventions(
        decimal_mark=get_decimal_symbol(locale),
        is_month_first=date_pattern.find("M") < date_pattern.find("d"),
        spelled=spelled,
        articles=_spell(speller, 1),
        scales=hundreds | _scales(locale),
        minus=_minus(speller),
        months=_months(locale),
        half_days=_half_days(locale, babel.Locale.parse(known[-1])),
        after_noon=_after_noon(locale),
        dollars=_dollars(locale),
        speller=speller,
    )


def spell_all(speller: RbnfEngine | None, amounts: Iterable[Decimal]) -> dict[Words, Spelled]:
    """Return the words for these amounts. A form that is both counts as a cardinal."""
    cardinals: dict[Words, Spelled] = {}
    ordinals: dict[Words, Spelled] = {}
    for amount in amounts:
        cardinals |= dict.fromkeys(_spell(speller, amount), Spelled(amount, is_ordinal=False))
        ordinals |= dict.fromkeys(
            _spell(speller, amount, as_ordinal=True), Spelled(amount, is_ordinal=True)
        )
    return ordinals | cardinals


@functools.lru_cache(4096)
def _spell(
    speller: RbnfEngine | None, amount: Decimal | int, as_ordinal: bool = False
) -> frozenset[Words]:
    """Return an amount in words, in each gender and case."""
    if speller is None or abs(int(amount)) >= _MOST_SPELLED:
        return frozenset()
    if amount == int(amount):
        amount = int(amount)  # or `5.0` would be "five point zero"
    forms = set()
    for name, rules in speller.rulesets.items():
        if rules.is_private or not name.startswith("spellout") or ("ordinal" in name) != as_ordinal:
            continue
        try:
            text = "".join(speller.iter_format_number(amount, name))
        except (RbnfError, RecursionError):  # not every set of rules has every number
            continue
        except ValueError:  # unicode-rbnf cannot read a fraction that Python writes as `1E-7`
            continue
        forms.add(words_of(clean(text)))
    return frozenset(words for words in forms if words and not any(map(str.isdecimal, words)))


def _locale_names(language: str) -> list[str]:
    """Return the names under which CLDR may have a language, the most exact first."""
    given = langcodes.get(language)
    script = given.maximize().script
    choices = [(script, given.territory), (given.territory,), (script,), ()]
    return ["_".join([str(given.language), *map(str, parts)]) for parts in choices if all(parts)]


def _speller(names: list[str]) -> RbnfEngine | None:
    """Return the rules for the first of these locales that has any, or for their parent."""
    parent = get_global("parent_exceptions").get(names[-1])  # as `no` is of `nb`
    supported = RbnfEngine.get_supported_languages()
    for name in (*names, parent):
        if name in supported:
            return RbnfEngine.for_language(name)
    return None


def _bare_powers(speller: RbnfEngine | None) -> dict[Words, int]:
    """Return `hundred` and `thousand`, which CLDR spells only with a `one` before them."""
    ones = [" ".join(words) for words in _spell(speller, 1)]
    bare = {}
    for power in (100, 1000):
        twice = [" ".join(words) for words in _spell(speller, 2 * power)]
        for words in _spell(speller, power):
            for one in ones:
                rest = " ".join(words).removeprefix(one).strip()
                if rest and any(double.endswith(rest) for double in twice):
                    bare[words_of(rest)] = power
    return bare


def _scales(locale: babel.Locale) -> dict[Words, int]:
    """Return the words that follow a number as in `00 million`, with their factors."""
    scales = {}
    for by_plural in locale.compact_decimal_formats.values():
        for by_size in by_plural.values():
            for size, pattern in by_size.items():
                found = regex.fullmatch(r"(0+)([^0;]+)", pattern.pattern.replace("'", ""))
                if found:
                    scales[words_of(found[2])] = int(size) // 10 ** (len(found[1]) - 1)
    return scales


def _minus(speller: RbnfEngine | None) -> frozenset[Words]:
    """Return what stands before a number to make it negative."""
    negatives = _spell(speller, -2)
    positives = _spell(speller, 2)
    return frozenset(
        words[:-1] for words in negatives if len(words) > 1 and words[-1:] in positives
    )


def _months(locale: babel.Locale) -> dict[Words, int]:
    return {words_of(name): month for month, name in _names(locale.months.values())}


def _half_days(locale: babel.Locale, language: babel.Locale) -> dict[Words, int]:
    """Return `am` and `pm`, if the language has a clock of 12 hours. In German, `am` is no time."""
    if "h" not in language.time_formats["short"].pattern.split("'")[0]:
        return {}
    half_days = {}
    for period, name in _names(locale.day_periods.values()):
        letters = "".join(words_of(name))
        if period in ("am", "pm") and len(letters) > 1:  # Arabic's `م` also means metres
            for words in (words_of(name), (letters,), tuple(letters)):  # `pm` and `p.m.`
                half_days[words] = 12 if period == "pm" else 0
    return half_days


def _after_noon(locale: babel.Locale) -> frozenset[Words]:
    """Return the names of the parts of the day in which 7 o'clock may be 19:00."""
    periods = _names(locale.day_periods.values())
    return frozenset(
        words_of(name) for period, name in periods if not period.startswith(("am", "morning"))
    )


def _names(contexts: Iterable[dict]) -> Iterator[tuple]:
    """Yield the wide and the abbreviated names in a table of CLDR's, each after its key."""
    for by_width in contexts:
        for width in ("wide", "abbreviated"):
            yield from by_width.get(width, {}).items()


def _dollars(locale: babel.Locale) -> frozenset[Words]:
    """Return the names of the US dollar, and their words that the Australian one's share."""
    american = _currency_names("USD", locale)
    australian = _currency_names("AUD", locale)
    shared = set(_LONG_WORD.findall(" ".join(american))) & set(
        _LONG_WORD.findall(" ".join(australian))
    )
    return frozenset(map(words_of, american | shared))


def _currency_names(code: str, locale: babel.Locale) -> set[str]:
    return {get_currency_name(code, count, locale) for count in (1, 2, 5)}  # for each plural form
