"""English-German pairs from a small grammar, for a demonstration that needs no download.

No word-for-word table translates them. German says the units before the tens, names the coming hour at half
past, puts the day before the month, keeps the verb second, and sends an infinitive to the end.
"""

import random

from kformer.text.cleaning import Pair


def _words(english: str, german: str) -> list[Pair]:
    return list(zip(english.split(","), german.split(","), strict=True))


_SMALL = _words(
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
    """`count` different pairs."""
    generator = random.Random(seed)
    pairs: dict[Pair, None] = {}
    while len(pairs) < count:
        pairs[_sentence(generator)] = None
    return list(pairs)


def _sentence(generator: random.Random) -> Pair:
    person, verb, thing = (generator.choice(words) for words in (_PEOPLE, _VERBS, _THINGS))
    number, when = _number(generator), generator.choice((_time, _date))(generator)
    things = f"{number[0]} {thing[0]}", f"{number[1]} {thing[1]}"
    if generator.random() < 0.5:
        modal = generator.choice(_MODALS)
        english_verb, second, last = f"{modal[0]} {verb[0]}", modal[1], f" {verb[1]}en"
    else:
        english_verb, second, last = f"{verb[0]}s", f"{verb[1]}t", ""
    if generator.random() < 0.5:
        english = f"{when[0]}, {person[0]} {english_verb} {things[0]}."
        german = f"{when[1]} {second} {person[1]} {things[1]}{last}."
    else:
        english = f"{person[0]} {english_verb} {things[0]} {when[0]}."
        german = f"{person[1]} {second} {when[1]} {things[1]}{last}."
    return english[0].upper() + english[1:], german[0].upper() + german[1:]


def _number(generator: random.Random) -> Pair:
    if generator.random() < 0.2:
        return generator.choice(_SMALL[1:] + _TENS)
    tens, unit = generator.choice(_TENS), generator.choice(_SMALL[:9])
    return f"{tens[0]}-{unit[0]}", f"{unit[1].replace('eins', 'ein')}und{tens[1]}"


def _time(generator: random.Random) -> Pair:
    hour = generator.randrange(12)
    (english, german), coming = _SMALL[hour], _SMALL[(hour + 1) % 12][1]
    return generator.choice(
        [
            (f"at {english} o'clock", f"um {german.replace('eins', 'ein')} Uhr"),
            (f"at a quarter past {english}", f"um Viertel nach {german}"),
            (f"at a quarter to {english}", f"um Viertel vor {german}"),
            (f"at half past {english}", f"um halb {coming}"),
        ]
    )


def _date(generator: random.Random) -> Pair:
    day, month = generator.choice(_ORDINALS), generator.choice(_MONTHS)
    return f"on {month[0]} the {day[0]}", f"am {day[1]} {month[1]}"
