"""The check's numbers: as values, in each language's own digits, marks and words."""

import random
from datetime import date
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_compact_decimal, format_decimal

import kformer
from tests.helpers import PRETRAINED

# The languages, a source, its right translations, and its wrong ones.
CASES = [
    ("en,de", "Port 8080 is used by default.", [], ["Standardmäßig wird Port verwendet."]),
    (
        "en,de",
        "Take 25 mg regularly",
        ["Fünfundzwanzig mg"],
        ["Regelmäßig mg einnehmen", "Fünf mg"],
    ),
    ("en,de", "Go to page 6.", ["Gehe zu Seite sechs."], ["Gehe zu Seite.", "Gehe zu Seite six."]),
    (
        "en,de",
        "3 matches found",
        ["Drei Treffer gefunden"],
        ["Treffer gefunden", "Der dritte Treffer"],
    ),
    ("en,de", "Hold for 2 seconds.", [], ["Sekunden halten.", "Zwei Millionen Sekunden halten."]),
    (
        "de,en",
        "2 Sekunden halten",
        ["Hold for two seconds"],
        ["Hold for a second", "Hold for twenty-two seconds"],
    ),
    (
        "de,en",
        "500 Leute",
        ["Five hundred people"],
        ["Five hundred two people", "Five hundred thousand people"],
    ),
    ("en,de", "Separate the mesh", [], ["Mesh 50 trennen"]),
    ("en,de", "two dogs and 2 cats", ["zwei Hunde und zwei Katzen"], ["zwei Hunde und Katzen"]),
    ("en,de", "On the 3rd day", ["Am dritten Tag", "Am 3. Tag"], ["Am vierten Tag"]),
    ("en,de", "100 people", ["Hundert Leute", "Einhundert Leute"], ["Hunderte Leute"]),
    ("en,de", "Delete 1 file", ["Eine Datei löschen"], ["Datei löschen"]),
    ("en,de", "A line of text whose length is 1", [], ["Eine Zeile Text mit der Länge"]),
    ("en,de", "Length 1 (a character)", [], ["Eine Länge (ein Zeichen)"]),
    ("en,de", "0.001 mm", ["0,001 mm", "0.001 mm"], ["1 mm", "0,01 mm", "0,0001 mm"]),
    ("en,de", "0.0000001 mm", ["0,0000001 mm"], ["mm"]),
    ("en,de", "1,500.5", ["1.500,5", "1 500,50", "1'500.5"], ["1.500", "-1.500,5", "15.005"]),
    ("en,de", "1,500", ["1.500", "1500", "eintausendfünfhundert"], ["1,500", "1,5", "150"]),
    ("en,de", "Add .5 mm", ["0,5 mm dazu"], ["5 mm dazu"]),
    ("en,de", "Agent 007", [], ["Agent 7"]),
    ("en,de", "Version 4.2.1", ["Version 4.2.1"], ["Version 4.1.2", "Version 42.1", "Version 4.2"]),
    ("en,de", "1/2 cup", ["½ Tasse"], ["2/1 Tasse"]),
    (
        "en,de",
        "At -5 degrees",
        ["Bei −5 Grad", "Bei minus fünf Grad"],
        ["Bei 5 Grad", "Bei fünf Grad"],
    ),
    ("en,de", "5-6 days", ["5–6 Tage", "5 bis 6 Tage"], ["5 Tage"]),
    (
        "en,de",
        "It opens at 9:00 a.m.",
        ["Um 9:00 Uhr.", "Um 9 Uhr.", "Um neun Uhr."],
        ["Um 21 Uhr.", "Um 9:30 Uhr."],
    ),
    (
        "en,de",
        "At 1:30 p.m.",
        ["Um 13:30 Uhr.", "Um 13.30 Uhr", "Um 1:30 nachmittags"],
        ["Um 1:30 Uhr", "Um 13 Uhr"],
    ),
    ("en,fr", "At 1:30 pm", ["À 13 h 30", "À 13h30"], ["À 14 h 30"]),
    ("de,en", "12 am Montag", ["12 on Monday"], ["0 on Monday"]),
    (
        "en,de",
        "05/06/2026",
        ["6.5.2026", "6. Mai 2026", "2026-05-06"],
        ["5.6.2026", "6. Juni 2026"],
    ),
    ("en-GB,de", "05/06/2026", ["5.6.2026"], ["6.5.2026"]),
    ("en,de", "31/10/2013", ["31.10.2013"], ["30.10.2013"]),
    ("en,ja", "On May 7", ["5月7日に"], ["6月7日に", "5月に"]),
    ("en,de", "5 people in May", [], ["Leute im Mai"]),
    (
        "en,de",
        "It costs $5 million.",
        ["Es kostet 5 Millionen Dollar.", "5 Mio. $"],
        ["5 Dollar", "5 Milliarden $"],
    ),
    (
        "en,de",
        "5 million",
        ["5.000.000", "fünf Millionen"],
        ["500.000", "Millionen", "5 Billionen"],
    ),
    ("en,de", "1 million", ["eine Million"], ["Million"]),
    ("en,de", "It costs $2,400.", ["Es kostet 2.400 $."], ["Es kostet 240 $."]),
    ("en,de", "£2m for 5 m", ["2 Millionen Pfund für 5 Meter"], ["2 Milliarden Pfund für 5 Meter"]),
    (
        "en,zh",
        "It costs 5000 yuan.",
        ["要五千元。", "要5千元。"],
        ["要三千元。", "要五千三百元。", "要一万五千元。"],
    ),
    ("en,zh", "5 dogs", ["五只狗", "５只狗"], ["十五只狗", "五十只狗", "五万只狗"]),
    ("en,ja", "120 million", ["1億2000万", "1.2億"], ["120万"]),
    ("en,hi", "1,500,000", ["15,00,000", "१५ लाख"], ["१५ करोड़", "1,50,000"]),
    ("en,ar", "1,234.5", ["١٬٢٣٤٫٥"], ["١٢٣٫٤٥"]),
    ("en,th", "3 dogs", ["หมาสามตัว", "หมา ๓ ตัว"], ["หมาสามสิบตัว"]),
    ("en,ru", "With 2 books", ["С двумя книгами"], ["С двадцатью двумя книгами"]),
    ("en,fr", "20 days", ["Vingt jours"], ["Vingt et un jours", "Quatre-vingts jours"]),
    ("en,nb", "4 days", ["Fire dager"], ["Fem dager"]),
    ("en,de", 'Set "-5"', ["Setze „-5“", "Setze »-5«", "Setze '-5'"], ['Setze "5"']),
    ("en,de", "Balance $-50.00", ["Saldo -50,00 $"], ["Saldo 50,00 $"]),
    ("en,de", '5"-6" for 7$-8$', ["5 bis 6 Zoll für 7 bis 8 $"], []),
    ("ja,en", "温度は－5度", ["It is -5 degrees"], ["It is 5 degrees"]),
    ("en,de", "Take 1/2 tablet", ["Nimm 1⁄2 Tablette"], ["Nimm 1-2 Tabletten"]),
    ("en,de", "Take 1-5 mg", ["Nimm 1 bis 5 mg"], ["Nimm 1.5 mg"]),
    ("de,en", "Nimm 1.5 mg", ["Take 1.5 mg"], ["Take 5 or 1 mg"]),
    ("en,de", "½ cup", ["½ Tasse", "0,5 Tassen", "1/2 Tasse"], ["¼ Tasse", "Tasse", "-½ Tasse"]),
    ("en,de", "2½ cups", ["2½ Tassen", "2 1/2 Tassen"], ["2 Tassen"]),
    ("en,de", "10⁶", ["10⁶", "10^6"], ["10³", "10⁻⁶", "10", "106"]),
    ("en,de", "10¹² m²", ["10¹² m2"], ["10²¹ m²", "10¹² m³"]),
    ("en,de", "50k users", ["50k Nutzer", "50.000 Nutzer"], ["50 Nutzer", "50 Kunden"]),
    ("de,en", "50k Nutzer", ["50K users"], ["50 users"]),
    ("en,de", "$5bn", ["5 Mrd. $", "$5bn"], ["5 $", "5 Mio. $"]),
    ("en,de", "5m high", ["5 m hoch", "fünf Meter hoch"], ["5 hoch"]),
    ("en,de", "Costs money", [], ["Kostet EUR500", "Kostet EUR5", "Kostet Rs500"]),
    ("en,ko", "5 won", ["5원"], ["5만원"]),
    ("en,ko", "50,000 won", ["5만원", "5만 원"], ["5천만원", "5원"]),
    ("en,ko", "120 million won", ["1억2000만원", "1억 2천만 원"], ["1억원"]),
    ("en,ko", "Delete 2 files", ["파일 2개를 삭제"], ["이 파일을 삭제"]),
    (
        "en,it",
        "Are you sure you want to delete 6 files?",
        ["Sei sicuro di voler eliminare sei file?"],
        ["Sei sicuro di voler eliminare i file?"],
    ),
    ("en,de", "PS4/5 pad", ["PS4-/5-Pad"], ["PS4-Pad"]),
    ("en,tlh", "4 days", ["4 jaj"], ["loS jaj"]),
    (
        None,
        "3 of 25,000.5",
        ["3 von 25.000,5", "3 von 25000,5"],
        ["drei von 25.000,5", "three of 25,000.5"],
    ),
    (None, "1,500", ["1,500", "1.500", "1 500"], ["1500", "1,5"]),
]


@pytest.mark.parametrize(
    ("languages", "source", "right", "wrong"), CASES, ids=[case[1] for case in CASES]
)
def test_only_the_wrong_translations_have_faults(languages, source, right, wrong):
    assert [text for text in right + wrong if kformer.check(source, text, languages)] == wrong


@pytest.mark.parametrize("language", ["de", "fr", "de_CH", "es", "ru", "hi", "ar_EG", "fa", "ja"])
def test_numbers_and_dates_are_read_as_babel_writes_them(language):
    generator = random.Random(0)

    def is_accused(source, translation):
        return bool(kformer.check(f"It is {source} now", f"x {translation} y", ("en", language)))

    def written(amount):
        return format_decimal(amount, locale=language, numbering_system="default")

    for _ in range(40):
        amount = Decimal(generator.randrange(1, 10 ** generator.randint(1, 9))).scaleb(
            -generator.randint(0, 3)
        )
        source = format_decimal(amount, locale="en")
        assert not is_accused(source, written(amount))
        for other in (amount + 1, amount * 10, amount * 1000, -amount):
            assert is_accused(source, written(other))
        assert is_accused(source, "")

        large = generator.randint(11, 99) * 10 ** generator.randint(5, 9)
        compact = format_compact_decimal(
            large, format_type="long", fraction_digits=1, locale=language
        )
        assert not is_accused(f"{large:,}", compact)
        assert is_accused(f"{large * 1000:,}", compact)

        day = date(
            generator.randint(1990, 2030), generator.randint(1, 12), generator.randint(1, 28)
        )
        assert not is_accused(day.isoformat(), format_date(day, "long", language))
        assert is_accused(
            day.replace(day=day.day % 28 + 1).isoformat(), format_date(day, "long", language)
        )


def test_a_translator_checks_in_the_languages_of_its_model():
    (result,) = kformer.load(PRETRAINED).search(["2 dogs play in the snow."], beam_size=1)
    assert result.translation.startswith("Zwei ")
    assert result.faults == ()
