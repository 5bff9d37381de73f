"""From a folder, only files that show the wanted languages are taken, and the rest are named."""

import json

import pytest

import kformer
from kformer.protection.glossary import open_glossary
from kformer.support.languages import Languages
from kformer.support.messages import KformerError
from tests.documents.fakes import fill
from tests.documents.test_catalogue import entry, header
from tests.documents.test_resources import GERMAN, unit, write, xliff12

WANTED = {"en-de.tsv": "Open\tÖffnen\n"}
NO_TARGET = 'source-language="en"'
OTHERS = {
    "en_GB.po": header(language="en_GB") + entry("Open", "Open up"),
    "cs.po": header() + entry("Open", "Otevřít"),
    "app.po": header() + entry("Open", "Abrir"),
    "a.fr.xlf": xliff12(unit(1, "Open", "<target>Ouvrir</target>"), languages=NO_TARGET),
    "a.xlf": xliff12(
        unit(1, "Open", "<target>Open up</target>"),
        languages=f'{NO_TARGET} target-language="en-GB"',
    ),
    "en-fr.tsv": "Open\tOuvrir\n",
    "de-en.tsv": "Offen\tOpen\n",
    "credits.csv": "First Translator,first@example.org\n",
    "prices.csv": "item,price,tax,shop\ntea,low,none,here\n",
    "fr.po": 'msgid "broken\n',
    "test.en-de.tsv": "Open\tTest\n",
    "dev/en-de.tsv": "Open\tValidation\n",
}


def folder_of(tmp_path, files):
    for name, text in files.items():
        write(tmp_path / "c" / name, text)
    return tmp_path / "c"


@pytest.mark.parametrize("other", OTHERS)
def test_corpus_memory_and_glossary_decide_alike(tmp_path, capsys, other):
    folder = folder_of(tmp_path, WANTED | {other: OTHERS[other]})
    corpus = kformer.read_corpus(folder).expecting(GERMAN)
    assert list(corpus) == [("Open", "Öffnen")]
    assert any(other in note and "ignored" in note for note in corpus.notes())
    assert open_glossary(folder, GERMAN).terms == {"Open": "Öffnen"}

    capsys.readouterr()
    fill(
        write(tmp_path / "en.json", '{"a": "Open"}'),
        tmp_path / "de.json",
        model=GERMAN,
        memory=[folder],
    )
    assert (
        json.loads((tmp_path / "de.json").read_text()) == {"a": "Öffnen"}
        and other in capsys.readouterr().err
    )


@pytest.mark.parametrize(
    "name", ["en_GB.po", "cs.po", "a.fr.xlf", "a.xlf", "en-fr.tsv", "de-en.tsv"]
)
def test_such_a_file_is_refused_if_it_is_named(tmp_path, here, name):
    path = write(tmp_path / name, OTHERS[name])
    status, _, error = here("inspect", path, "--languages", "en,de")
    assert status == 1 and "not English (en) to German (de)" in error
    with pytest.raises(KformerError, match="not English"):
        open_glossary(path, GERMAN)
    with pytest.raises(KformerError, match="not English"):
        fill(
            write(tmp_path / "en.json", '{"a": "Open"}'),
            tmp_path / "de.json",
            model=GERMAN,
            memory=[path],
        )


@pytest.mark.parametrize("other", ["en_GB.po", "a.xlf", "credits.csv"])
@pytest.mark.parametrize("languages", [Languages(), Languages("de", "en")])
def test_a_pair_in_one_language_is_no_translation_in_any_direction(tmp_path, other, languages):
    folder = folder_of(
        tmp_path, {"x/de.po": header() + entry("Open", "Öffnen"), other: OTHERS[other]}
    )
    assert [set(pair) for pair in kformer.read_corpus(folder).expecting(languages)] == [
        {"Open", "Öffnen"}
    ]


def test_files_that_show_no_language_are_taken_only_if_none_is_wanted(tmp_path):
    corpus = kformer.read_corpus(folder_of(tmp_path, {"a.tsv": "Yes\tJa\n", "b.tsv": "No\tNein\n"}))
    assert len(list(corpus)) == 2
    with pytest.raises(KformerError, match=r"no pairs.*a\.tsv: ignored"):
        list(corpus.expecting(GERMAN))


def test_a_damaged_file_in_the_wanted_languages_is_an_error(tmp_path):
    with pytest.raises(KformerError, match=r"de\.po, line 1"):
        list(
            kformer.read_corpus(folder_of(tmp_path, WANTED | {"de.po": OTHERS["fr.po"]})).expecting(
                GERMAN
            )
        )


def test_androids_source_is_values_beside_a_regional_english(tmp_path):
    texts = {"values": "color", "values-en-rGB": "colour", "values-de": "Farbe"}
    files = {
        f"{name}/s.xml": f'<resources><string name="a">{text}</string></resources>'
        for name, text in texts.items()
    }
    assert list(kformer.read_corpus(folder_of(tmp_path, files)).expecting(GERMAN)) == [
        ("color", "Farbe")
    ]


def test_a_folders_test_set_is_not_learnt_but_can_be_scored(tmp_path, here):
    files = {
        f"{split}.{side}": f"{split} {side}\n"
        for split in ("train", "val", "test2016")
        for side in ("en", "de")
    }
    files |= {"en/validation.json": '{"a": "Required"}', "de/validation.json": '{"a": "Pflicht"}'}
    assert dict(kformer.read_corpus(folder_of(tmp_path, files))) == {
        "train en": "train de",
        "Required": "Pflicht",
    }

    only_test = folder_of(
        tmp_path / "other", {"test.en": "A dog runs far.\n", "test.de": "Ein Hund rennt weit.\n"}
    )
    assert "BLEU 100" in here("evaluate", only_test / "test.de", only_test)[1]
