"""English-German pairs from a small grammar, for a demonstration that needs no download.

No word-for-word table translates them. German says the units before the tens, names the coming
hour at half past, puts the day before the month, keeps the verb second, and sends an infinitive to
the end.
"""

import random
from typing import NamedTuple

from kformer.text.cleaning import Pair


class _Phrase(NamedTuple):
    """A word or a few words in both languages."""

    english: str
    german: str


def _words(english: str, german: str) -> list[_Phrase]:
    """Return the phrases of two lists that are separated by commas."""
    pairs = zip(english.split(","), german.split(","), strict=True)
    return [_Phrase(*pair) for pair in pairs]


_ONE_TO_TWELVE = _words(
    "one,two,three,four,five,six,seven,eight,nine,ten,eleven,twelve",
    "eins,zwei,drei,vier,fünf,sechs,sieben,acht,neun,zehn,elf,zwölf",
)
_TENS = _words(
    "twenty,thirty,forty,fifty,sixty,seventy,eighty,ninety",
    "zwanzig,dreißig,vierzig,fünfzig,sechzig,siebzig,achtzig,neunzig",
)
_ORDINALS = _words(
    "first,second,third,fourth,fifth,sixth,seventh,eighth,ninth,tenth,eleventh,twelfth",
    "ersten,zweiten,dritten,vierten,fünften,sechsten,siebten,achten,neunten,zehnten,elften,zwölften",
)
_MONTHS = _words(
    "January,February,March,April,May,June,July,August,September,October,November,December",
    "Januar,Februar,März,April,Mai,Juni,Juli,August,September,Oktober,November,Dezember",
)
_PEOPLE = _words(
    "the baker,the teacher,the child,my sister,my brother,our neighbour",
    "der Bäcker,die Lehrerin,das Kind,meine Schwester,mein Bruder,unser Nachbar",
)
_THINGS = _words(
    "apples,books,chairs,candles,bottles,tickets,eggs,letters",
    "Äpfel,Bücher,Stühle,Kerzen,Flaschen,Karten,Eier,Briefe",
)
_VERBS = _words("buy,sell,count,bring,order", "kauf,verkauf,zähl,bring,bestell")
_MODALS = _words("will,must,can,wants to", "wird,muss,kann,will")


def generate(count: int, seed: int = 0) -> list[Pair]:
    """Return `count` different pairs, which depend only on the seed."""
    generator = random.Random(seed)
    pairs: dict[Pair, None] = {}  # a set that keeps its order
    while len(pairs) < count:
        pairs[_sentence(generator)] = None
    return list(pairs)


def _sentence(generator: random.Random) -> Pair:
    """Return a sentence such as "The baker buys six eggs at half past two." in both languages."""
    person = generator.choice(_PEOPLE)
    verb = generator.choice(_VERBS)
    thing = generator.choice(_THINGS)
    number = _number(generator)
    time_or_date = generator.choice((_time, _date))
    when = time_or_date(generator)
    things = _Phrase(f"{number.english} {thing.english}", f"{number.german} {thing.german}")

    if generator.random() < 0.5:
        modal = generator.choice(_MODALS)
        finite_verb = _Phrase(f"{modal.english} {verb.english}", modal.german)
        infinitive = f" {verb.german}en"
    else:
        finite_verb = _Phrase(f"{verb.english}s", f"{verb.german}t")
        infinitive = ""

    if generator.random() < 0.5:
        english = f"{when.english}, {person.english} {finite_verb.english} {things.english}."
        german = f"{when.german} {finite_verb.german} {person.german} {things.german}{infinitive}."
    else:
        english = f"{person.english} {finite_verb.english} {things.english} {when.english}."
        german = f"{person.german} {finite_verb.german} {when.german} {things.german}{infinitive}."
    return _with_first_capital(english), _with_first_capital(german)


def _with_first_capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _number(generator: random.Random) -> _Phrase:
    """Return a number from two to ninety-nine."""
    if generator.random() < 0.2:
        return generator.choice(_ONE_TO_TWELVE[1:] + _TENS)
    tens = generator.choice(_TENS)
    unit = generator.choice(_ONE_TO_TWELVE[:9])
    german_unit = unit.german.replace("eins", "ein")
    return _Phrase(f"{tens.english}-{unit.english}", f"{german_unit}und{tens.german}")


def _time(generator: random.Random) -> _Phrase:
    """Return a time of day, to a quarter of an hour."""
    index = generator.randrange(12)
    hour = _ONE_TO_TWELVE[index]
    next_hour = _ONE_TO_TWELVE[(index + 1) % 12]
    times = [
        _Phrase(f"at {hour.english} o'clock", f"um {hour.german.replace('eins', 'ein')} Uhr"),
        _Phrase(f"at a quarter past {hour.english}", f"um Viertel nach {hour.german}"),
        _Phrase(f"at a quarter to {hour.english}", f"um Viertel vor {hour.german}"),
        _Phrase(f"at half past {hour.english}", f"um halb {next_hour.german}"),
    ]
    return generator.choice(times)


def _date(generator: random.Random) -> _Phrase:
    """Return one of the first twelve days of a month."""
    day = generator.choice(_ORDINALS)
    month = generator.choice(_MONTHS)
    return _Phrase(f"on {month.english} the {day.english}", f"am {day.german} {month.german}")
