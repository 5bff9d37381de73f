"""A form for several numbers holds the number, and numbered forms are in their own tool's order."""

import json
import re
from xml.etree import ElementTree

import pytest

from kformer.support.languages import Languages
from tests.documents.fakes import Fake, fill, translated
from tests.documents.test_catalogue import entry, header, parsed
from tests.documents.test_resources import targets, unit, write, xliff12

ANDROID = (
    '<resources><plurals name="a"><item quantity="one">One dog</item>'
    '<item quantity="other">%d dogs</item></plurals></resources>'
)


def telling_the_number():
    """Return a translator that shows the number that it was given in letters: `12` gives `bc`."""
    return Fake(
        lambda text: (
            f"{text.split()[0]} " + "".join(chr(97 + int(x)) for x in re.findall(r"\d", text))
        )
    )


def shown(form):
    return int("".join(str(ord(letter) - 97) for letter in form.split()[-1]))


@pytest.mark.parametrize(
    ("language", "needs"), [("de", False), ("fr", True), ("pt", True), ("hi", True), ("sl", True)]
)
def test_the_singular_holds_the_number_where_it_serves_another(tmp_path, language, needs):
    model = Languages("en", language)
    fill(write(tmp_path / "a.xml", ANDROID), tmp_path / "b.xml", model=model)
    assert (
        "%d" in ElementTree.parse(tmp_path / "b.xml").find(".//item[@quantity='one']").text
    ) == needs

    message = "{n, plural, one {one dog} other {# dogs}}"
    result = translated(tmp_path / "c.po", header() + entry(message), model=model)
    assert ("#" in re.search(r"one \{(.*?)\}", parsed(result)[message].string)[1]) == needs


def test_a_catalogues_own_rule_decides_that(tmp_path):
    french = header("nplurals=2; plural=n > 1;") + entry(
        "One dog", plural="%d dogs", flags="c-format"
    )
    assert parsed(translated(tmp_path / "a.po", french))["One dog"].string == ("%d DOGS", "%d DOGS")


# The number that i18next 19 and Symfony 5.4 themselves give each form for.
@pytest.mark.parametrize(
    ("language", "numbers"),
    [
        ("sl", {"a_0": 5, "a_1": 1, "a_2": 2, "a_3": 3}),
        ("lv", {"a_0": 1, "a_1": 2, "a_2": 0}),
        ("he", {"a_0": 1, "a_1": 2, "a_2": 20, "a_3": 3}),
        ("cy", {"a_0": 1, "a_1": 2, "a_2": 3, "a_3": 8}),
        ("fa", {"a_0": 2}),
        ("tr", {"a": 1, "a_plural": 2}),
        ("kw", {}),
    ],
)
def test_i18nexts_numbered_keys_follow_its_table_or_are_left(tmp_path, language, numbers):
    source = write(tmp_path / "a.json", '{"a": "{{count}} dog", "a_plural": "{{count}} dogs"}')
    counts = fill(source, tmp_path / "b.json", telling_the_number(), Languages("en", language))
    result = json.loads((tmp_path / "b.json").read_text())
    assert {key: shown(form) for key, form in result.items()} == numbers and bool(counts.left) == (
        not numbers
    )


@pytest.mark.parametrize(
    ("language", "numbers"),
    [("he", [1, 2]), ("tr", [2]), ("lv", [0, 1, 2]), ("sl", [1, 2, 3, 5]), ("gd", [])],
)
def test_symfonys_forms_follow_its_table_or_are_left(tmp_path, language, numbers):
    path = write(
        tmp_path / "a.xlf",
        xliff12(unit(1, "%count% dog|%count% dogs"), languages='source-language="en"'),
    )
    counts = fill(path, path, telling_the_number(), Languages("en", language))
    assert [shown(form) for _, text in targets(path) for form in text.split("|")] == numbers
    assert bool(counts.left) == (not numbers) and "Symfony's plural forms" in str(counts)


def test_a_memorys_forms_go_by_the_numbers_that_they_serve(tmp_path):
    latvian = "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n!=0 ? 1 : 2;"
    forms = entry(
        "%count% dog", "%count% one", "%count% other", "%count% zero", plural="%count% dogs"
    )
    path = write(
        tmp_path / "a.xlf",
        xliff12(unit(1, "%count% dog|%count% dogs"), languages='source-language="en"'),
    )
    fill(
        path,
        path,
        model=Languages("en", "lv"),
        memory=[write(tmp_path / "old.po", header(latvian) + forms)],
    )
    assert targets(path)[0][1] == "%count% zero|%count% one|%count% other"
