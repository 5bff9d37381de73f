import random
import re

import pytest

from kformer.protection.glossary import open_glossary
from kformer.support.messages import KformerError


def marked(terms, text):
    pieces = open_glossary(terms).split(text)
    return "".join(f"[{piece}]" if place % 2 else piece for place, piece in enumerate(pieces))


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        ({"dog": "x"}, "Dog, hotdog, dogs, dog_tag, (DOG)", "[x], hotdog, dogs, dog_tag, ([x])"),
        (
            {"hot dog": "x", "dog": "y", "dog stand owner": "z"},
            "hot dog, hot dog stand owner",
            "[x], hot [z]",
        ),
        ({"Straße": "x", "οδός": "y", "istanbul": "z"}, "STRASSE ΟΔΌΣ İstanbul", "[x] [y] [z]"),
        ({"C++": "x", ".NET": "y", "don't": "z"}, "C++ or .NET, don’t", "[x] or [y], [z]"),
        ({"狗": "x", "热狗": "y", "API": "z"}, "狗吃热狗的API吗", "[x]吃[y]的[z]吗"),
        ({"หมา": "x", "ก": "y"}, "หมากิน", "[x]กิน"),
        (
            {"IT": "x", "app": "y"},
            "IT has it, in app.py of the App",
            "[x] has it, in app.py of the [y]",
        ),
        ({"Apple": "x", "apple": "y"}, "Apple, apple, APPLE", "[x], [y], [y]"),
        ({"black&white": "x"}, "in black&white", "in [x]"),
        ({"कम": "x"}, "कम कमी", "[x] कमी"),
        ({"cafe\u0301  noir ": "x"}, "un café noir", "un [x]"),
    ],
)
def test_whole_words_in_any_case_longest_first(terms, text, expected):
    assert marked(terms, text) == expected


def test_it_finds_what_replacing_the_terms_one_by_one_finds():
    generator = random.Random(0)
    for _ in range(200):
        phrases = (
            " ".join(generator.choices(["a", "bb", "cccc"], k=generator.randint(1, 3)))
            for _ in range(9)
        )
        terms = {
            phrase: str(size)
            for size, phrase in {len(phrase): phrase for phrase in phrases}.items()
        }
        text = expected = " ".join(generator.choices(["a", "bb", "cccc", "ab"], k=20))
        for term in sorted(terms, key=len, reverse=True):
            expected = re.sub(rf"\b{term}\b", f"[{terms[term]}]", expected)
        assert marked(terms, text) == expected


def test_a_file_is_read_again_when_it_changes(tmp_path):
    path = tmp_path / "terms.tsv"
    path.write_text("en\tde\ndog\tHund\n")
    assert open_glossary(path) is open_glossary(path) and marked(path, "a dog") == "a [Hund]"
    path.write_text("en\tde\ndog\tVierbeiner\n")
    assert marked(path, "a dog") == "a [Vierbeiner]"


def test_a_mapping_may_change_between_calls():
    terms = {"dog": "Hund"}
    assert marked(terms, "dog") == "[Hund]"
    terms["dog"] = "Köter"
    assert marked(terms, "dog") == "[Köter]"


def test_entries_that_cannot_be_used_are_named(capsys):
    assert marked([("dog", "Hund"), ("dog", "Köter"), ("cat", "")], "dog cat") == "[Hund] cat"
    assert "skipped 2 of the glossary's entries" in capsys.readouterr().err


@pytest.mark.parametrize("glossary", [5, b"dog", {"dog": 5}, ["dog"], "no-such-file.csv"])
def test_a_bad_glossary_is_a_user_error(glossary):
    with pytest.raises(KformerError):
        open_glossary(glossary)
