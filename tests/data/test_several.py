"""A corpus of several files and folders."""

import pytest

import kformer
from kformer.protection.glossary import open_glossary
from kformer.support.languages import Languages
from kformer.support.messages import KformerError
from tests.documents.test_catalogue import entry, header
from tests.documents.test_resources import unit, write, xliff12

FILES = {
    "a/de.po": header(language="de")
    + entry("One", "Eins")
    + entry("Draft", "Entwurf", flags="fuzzy"),
    "b/de.xlf": xliff12(unit(1, "Two", "<target>Zwei</target>")),
    "c/train.en": "Three\n",
    "c/train.de": "Drei\n",
    "d/en.json": '{"a": "Four"}',
    "d/de.json": '{"a": "Vier"}',
    "e/values/strings.xml": '<resources><string name="a">Five</string></resources>',
    "e/values-de/strings.xml": '<resources><string name="a">Fünf</string></resources>',
    "f.csv": "de,en\nSechs,Six\n",
}
PAIRS = [
    ("One", "Eins"),
    ("Two", "Zwei"),
    ("Three", "Drei"),
    ("Four", "Vier"),
    ("Five", "Fünf"),
    ("Six", "Sechs"),
]


@pytest.fixture
def paths(tmp_path):
    return [write(tmp_path / name, text) for name, text in FILES.items()]


def test_mixed_files_are_read_in_order_and_counted(paths, here):
    assert list(corpus := kformer.read_corpus(*paths)) == PAIRS and corpus.languages.pair == (
        "en",
        "de",
    )
    status, out, _ = here("inspect", *paths)
    assert not status and out.count(": 1 pair\n") == 6 and "fuzzy entry: 1" in out


def test_a_folder_gives_the_files_of_the_languages_asked_for(paths, tmp_path):
    write(tmp_path / "README.md", "Text")
    assert sorted(kformer.read_corpus(tmp_path)) == sorted(PAIRS)
    write(tmp_path / "a/fr.po", header(language="fr") + entry("One", "Un"))
    write(tmp_path / "d/fr.json", '{"a": "Quatre"}')
    with pytest.raises(KformerError, match="--languages"):
        list(kformer.read_corpus(tmp_path))
    assert sorted(kformer.read_corpus(tmp_path).expecting(Languages("en", "fr"))) == [
        ("Four", "Quatre"),
        ("One", "Un"),
    ]


@pytest.mark.parametrize(
    ("places", "mention"),
    [([4], "one language"), ([6], "one language"), ([4, 7], "same format"), ([7, 6], "before")],
)
def test_a_file_of_one_language_needs_its_partner(paths, places, mention):
    write(paths[4], '{\n"a": "Four"}')
    with pytest.raises(KformerError, match=mention):
        list(kformer.read_corpus(*(paths[i] for i in places)))


def test_a_glossary_may_be_several_files(paths):
    assert open_glossary(paths).terms == dict(PAIRS)


@pytest.mark.parametrize("languages", [("en", "de"), ("de", "fr"), ("de", "en")])
def test_a_folders_files_are_chosen_by_their_languages(tmp_path, languages):
    for folder in ("", "-de", "-fr"):
        write(
            tmp_path / f"values{folder}/s.xml",
            f'<resources><string name="a">{folder[1:] or "en"}</string></resources>',
        )
    for language in ("en-GB", "en", "de", "fr"):
        write(tmp_path / f"{language}.json", f'{{"a": "{language}"}}')
    assert set(kformer.read_corpus(tmp_path).expecting(Languages(*languages))) - {
        ("de", "en-GB")
    } == {languages}
