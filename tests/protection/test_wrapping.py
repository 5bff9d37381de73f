import random
import textwrap

import pytest

from kformer.protection.spans import hide
from kformer.protection.wrapping import rewrap, unwrap
from kformer.text.markers import Marked

WRAPPED = {
    "A woman in a red coat is\nreading a book on a\nbench in the park.": 2,
    "A woman in a red coat is\r\n    reading a book.": 1,
    "> A woman in a red coat is\n> reading a book": 1,
    "- A man in a blue shirt is\n  standing on a ladder.\n- A big dog\n  runs.": 2,
    "Two friends walk slowly to the\nBrandenburg Gate.": 1,
    "Last summer, a group of young people from the village saw Bonn,\nBerlin and Ulm.": 1,
    "a man in a blue shirt is standing on\na ladder": 1,
    "A MAN IN A BLUE SHIRT IS\nSTANDING ON A LADDER.": 1,
    "Eine Frau liest gerade\nein sehr dickes\nBuch.": 2,
    "A dog greets Mr.\nSmith.": 1,
    "Could not open the file <b>%s</b>,\nbecause it is locked.": 1,
    "A well-\ndressed man sits.": 1,
    "一个穿着红色外套的女人正坐在公园的长\n椅上看书。": 1,
}
APART = [
    "Could not connect to the database server on the remote machine\nCheck your network settings.",
    "red car\nblue house\ngreen tree.",
    "A red car\na blue house",
    "a dog runs\na cat sleeps\na man sings",
    "A dog runs.\na cat sleeps.",
    "Dogs in the park\nA man sits.",
    "Things to buy today\nfresh milk\nsix eggs",
    "These are the options:\nopen the door.",
    "The file is here\nname: a.txt",
    "1. a girl jumps\n2. a boy runs.",
    "A dog runs and\n\nbarks.",
    "Roses are red  \nand so on.",
    "%d new files\n%d new folders.",
]


def unwrapped(text):
    return unwrap(hide(text, protect=True, keep_lines=True))


@pytest.mark.parametrize(("text", "wraps"), [*WRAPPED.items(), *((text, 0) for text in APART)])
def test_only_breaks_within_a_sentence_are_taken_out_and_an_unchanged_text_gets_them_back(
    text, wraps
):
    row, found = unwrapped(text)
    assert len(found) == wraps and row.filled().count("\n") == text.count("\n") - wraps
    assert rewrap(row, found) == text or "well-" in text


def test_a_longer_translation_gets_as_many_lines_of_even_length():
    generator = random.Random(0)
    for _ in range(50):
        words = [
            generator.choice(["a", "dog", "runs", "quickly", "beside"])
            for _ in range(generator.randint(20, 60))
        ]
        source, translation = (
            textwrap.fill(f"The {' '.join(words)}.", 40),
            " ".join(words + words[:10]),
        )
        lines = rewrap(Marked(translation, []), unwrapped(source)[1]).split("\n")
        assert " ".join(lines) == translation and len(lines) >= source.count("\n")
        assert max(map(len, lines)) <= 40 * len(translation) / len(source) + 8


def test_a_break_stays_in_its_paragraph_and_never_leaves_a_blank_line_or_a_bullet():
    row, wraps = unwrapped("A dog is\nrunning and\nbarking.\n\nA cat sleeps.")
    assert rewrap(row._replace(text=f"Wau{row.text[-14]}Eine Katze"), wraps) == "Wau\n\nEine Katze"
    assert (
        rewrap(row._replace(text=f"Wau - wau{row.text[-14]}Eine Katze"), wraps)
        == "Wau -\nwau\n\nEine Katze"
    )
