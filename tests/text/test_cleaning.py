import random
import re
import unicodedata

import pytest

from kformer.text.cleaning import INVISIBLE, SPACES, clean

# Marks of several classes, signs that decompose into marks, and what may interrupt a run of them.
MARKS = (
    "\u0301\u0323\u0327\u0338\u0344\u0345\u05b0\u0f71\u0f73\u0f75\u0dd9\u0dcf\u3099"
    "≠=΅.\u200d\ufeff\0"
)


def test_a_long_run_of_marks_is_composed_as_unicodedata_does_it():
    rng = random.Random(0)
    for _ in range(200):
        runs = (
            "".join(rng.choices(MARKS[: rng.randint(2, len(MARKS))], k=rng.randrange(400)))
            for _ in range(4)
        )
        text = "".join(rng.choice("aệかᄀ ") + run for run in runs)
        for keep_invisible, left in (True, text), (False, re.sub(INVISIBLE, "", text)):
            assert clean(text, keep_invisible) == unicodedata.normalize(
                "NFC", re.sub(SPACES, " ", left).strip(" ")
            )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("chil\xaddren bas\u200bket\ufeffball", "children basketball"),
        ("\u200e \u202aone \u2060 two\u202c \u061c", "one two"),
        ("Bru\xad\u0308cke", "Brücke"),
        ("\u2066\u2069", ""),
    ],
)
def test_invisible_characters_go_before_spaces_are_collapsed_and_accents_composed(text, expected):
    assert clean(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "می\u200cروم",
        "👩\u200d🔬 ❤\ufe0f",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "\u0600١٢ \u06dd٣",
        "ᠬᠠᠷ\u180eᠠ ᠭ\u180b",
        "葛\U000e0100",
    ],
    ids=["Persian", "emoji", "flag", "Arabic number signs", "Mongolian", "variant of a kanji"],
)
def test_characters_that_change_what_is_written_stay(text):
    assert clean(f"{text}\u200e") == text


def test_only_format_characters_are_invisible():
    """`clean` relies on this: it does not search printable text for them."""
    found = "".join(re.findall(INVISIBLE, "".join(map(chr, range(0x110000)))))
    assert set(map(unicodedata.category, found)) == {"Cf"}
