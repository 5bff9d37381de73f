"""How a language writes numbers, all of it from Unicode's CLDR, through Babel and unicode-rbnf."""

import functools
import pickle
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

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
_COMPACT_PATTERN = regex.compile(r"(?P<zeros>0+)(?P<scale>[^0;]+)")  # `00 million`
_PLURAL_SAMPLES = range(200)  # every rule for whole numbers has repeated itself by then


class Spelled(NamedTuple):
    """The value of a number in words."""

    amount: Decimal
    is_ordinal: bool


@dataclass(frozen=True)
class Conventions:
    """How a language writes numbers. The defaults are for an unknown one, and assume nothing."""

    decimal_mark: str | None = None
    is_month_first: bool | None = None  # in a date that ends with its year
    spelled: dict[Words, Spelled] = field(default_factory=dict)  # `five`, `fifth`
    articles: frozenset[Words] = frozenset()  # the cardinals of 1, which may only mean `a`
    scales: dict[Words, int] = field(default_factory=dict)  # `million`, `Mio.`, `万`
    abbreviations: dict[Words, int] = field(default_factory=dict)  # scales as in `50k` and `5bn`
    units: dict[str, set[str]] = field(default_factory=dict)  # CLDR's units that a word may name
    is_percent_first: bool = False  # as in Turkish's `%50`
    exact_plurals: frozenset[str] = frozenset({"zero", "one", "two"})  # each serves one number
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
    if not language:
        return Conventions()
    names = _locale_names(language)
    known = [name for name in names if babel.localedata.exists(name)]
    if not known:
        return Conventions()
    locale = babel.Locale.parse(known[0])
    speller = _speller(names)

    hundreds = _bare_powers(speller)
    spelled = spell_all(speller, map(Decimal, _ALWAYS_SPELLED))
    for words, power in hundreds.items():
        spelled[words] = Spelled(Decimal(power), is_ordinal=False)
    date_pattern = locale.date_formats["short"].pattern
    return Conventions(
        decimal_mark=get_decimal_symbol(locale),
        is_month_first=date_pattern.find("M") < date_pattern.find("d"),
        spelled=spelled,
        articles=_spell(speller, 1),
        scales=hundreds | _scales(locale.compact_decimal_formats.values()),
        abbreviations=_abbreviations(locale),
        units=_units(locale),
        is_percent_first=locale.percent_formats[None].pattern.startswith("%"),
        exact_plurals=_exact_plurals(locale),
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
        for words in _spell(speller, amount):
            cardinals[words] = Spelled(amount, is_ordinal=False)
        for words in _spell(speller, amount, as_ordinal=True):
            ordinals[words] = Spelled(amount, is_ordinal=True)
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


def _scales(tables: Iterable[dict]) -> dict[Words, int]:
    """Return the words that follow a number as in `00 million`, with their factors."""
    scales = {}
    for by_plural in tables:
        for by_size in by_plural.values():
            for size, pattern in by_size.items():
                found = _COMPACT_PATTERN.fullmatch(pattern.pattern.replace("'", ""))
                if found:
                    scales[words_of(found["scale"])] = int(size) // 10 ** (len(found["zeros"]) - 1)
    return scales


def _abbreviations(locale: babel.Locale) -> dict[Words, int]:
    """Return the short scales that a reader of this language knows, with their factors.

    They are the international ones such as `k`, those of each region such as Britain's `bn`, and
    the locale's own.
    """
    prefix = f"{locale.language}_"
    regions = [name for name in babel.localedata.locale_identifiers() if name.startswith(prefix)]
    tables = [_own_short_scales(name) for name in ("root", *sorted(regions))]
    return _scales([*tables, locale.compact_decimal_formats["short"]])


def _own_short_scales(name: str) -> dict:
    """Return a locale's table of short scales, without what it inherits.

    This reads Babel's file itself, as loading each of English's 100 regions would take seconds.
    """
    path = Path(babel.localedata.resolve_locale_filename(name))
    data = pickle.loads(path.read_bytes())
    return data.get("compact_decimal_formats", {}).get("short", {})


def _units(locale: babel.Locale) -> dict[str, set[str]]:
    """Return the units that each word may name. In English, `m` is a metre or a minute."""
    units = defaultdict(set)
    stored: Any = babel.localedata.load(str(locale))
    data = babel.localedata.LocaleDataDict(stored)  # which follows aliases
    for unit, by_width in data["unit_patterns"].items():  # a `Locale` has no property for it
        patterns = {pattern for forms in by_width.values() for pattern in forms.values()}
        for pattern in patterns:
            words = words_of(pattern.replace("{0}", ""))
            if len(words) == 1:
                units[words[0]].add(unit)
    return dict(units)


def _exact_plurals(locale: babel.Locale) -> frozenset[str]:
    """Return the plural forms that serve one number only. Russian's `one` also serves 21."""
    served = Counter(map(locale.plural_form, _PLURAL_SAMPLES))
    return frozenset(form for form, count in served.items() if count == 1)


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
    american_words = set(_LONG_WORD.findall(" ".join(american)))
    australian_words = set(_LONG_WORD.findall(" ".join(australian)))
    shared = american_words & australian_words
    return frozenset(map(words_of, american | shared))


def _currency_names(code: str, locale: babel.Locale) -> set[str]:
    return {get_currency_name(code, count, locale) for count in (1, 2, 5)}  # for each plural form
