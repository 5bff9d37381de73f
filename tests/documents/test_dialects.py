"""A dialect applies only where the file as a whole shows it, and the summary says so."""

import json

import polib
import pytest

import kformer
from kformer.support.languages import Languages
from kformer.support.messages import KformerError
from kformer.text.accelerators import Accelerators
from tests.documents.fakes import Fake, fill
from tests.documents.test_catalogue import entry, header
from tests.documents.test_resources import GERMAN, POLISH, targets, unit, write, xliff12
from tests.helpers import PRETRAINED

JAPANESE = Languages("en", "ja")
COUNTED = {"dog_one": "{{count}} dog", "dog_other": "{{count}} dogs"}


@pytest.fixture
def filled_json(tmp_path):
    def run(messages, so_far=None, model=GERMAN, name="app", search=None):
        source = write(tmp_path / f"source/{name}.json", json.dumps(messages, indent=1))
        out = tmp_path / f"target/{name}.json"
        if so_far is not None:
            write(out, json.dumps(so_far))
        summary = str(fill(source, out, search, model))
        return json.loads(out.read_text()), summary

    return run


@pytest.mark.parametrize(
    ("sources", "stated", "mark"),
    [
        (["&Open", "Save &As", "A dog."], "", "&"),
        (["_Open", "Save _As", "A dog."], "", "_"),
        (["&Open"], "", "&"),
        (["E~xit"], "~", "~"),
        (["Our T&Cs", "R&D", "Q&A", "See /a?b=1&c=2", "&nbsp;", "&Auml;"], "", ""),
        (["Set max_depth", "Call _ready", "_Note_ this", "_Really_ so", "Max_size"], "", ""),
        (["Pass &Node", "A dog.", "A cat."], "", ""),
        (["_Generic", "_Atomic", *map(str, range(500))], "", ""),
        ([], "", ""),
    ],
)
def test_a_file_shows_its_accelerators_by_several_labels(sources, stated, mark):
    assert Accelerators.of(sources, stated).mark == mark


@pytest.mark.parametrize(
    "text", ["Our T&Cs", "R&D", "Drag&Drop", "/a?b=x&c=2", "a &amp; b", "A && B", "&a or &b"]
)
def test_these_are_no_accelerators_even_in_a_file_that_has_them(text):
    assert Accelerators("&").find(text) is None


def test_a_catalogue_loses_its_accelerators_for_training_and_a_table_does_not(tmp_path):
    pairs = [
        ("&Open", "Ö&ffnen"),
        ("&Save", "保存(&S)"),
        ("Set max_depth", "Setze max_tiefe"),
        ("Q&A", "F&A"),
    ]
    catalogue = kformer.read_corpus(
        write(tmp_path / "a.po", header() + "".join(entry(*pair) for pair in pairs))
    )
    assert list(catalogue) == [("Open", "Öffnen"), ("Save", "保存"), *pairs[2:]]
    assert "found accelerators, marked with &" in catalogue.notes()
    table = write(tmp_path / "a.tsv", "".join(f"{source}\t{target}\n" for source, target in pairs))
    assert list(kformer.read_corpus(table)) == list(kformer.read_corpus(pairs)) == pairs


def test_xliff_may_have_accelerators_and_json_never_does(tmp_path, filled_json):
    path = write(tmp_path / "a.xlf", xliff12(unit(1, "&amp;Open"), unit(2, "&amp;Save")))
    assert "found accelerators" in str(
        fill(path, path, search := Fake(), GERMAN)
    ) and search.asked == ["Open", "Save"]
    filled_json({"a": "&Open", "b": "&Save"}, search=(search := Fake()))
    assert search.asked == ["&Open", "&Save"]


def test_a_header_may_state_the_mark(tmp_path):
    path = write(tmp_path / "a.po", header() + '"X-Accelerator-Marker: ~\\n"\n' + entry("E~xit"))
    fill(path, path, Fake({"Exit": "Ende"}), GERMAN)
    assert polib.pofile(str(path))[0].msgstr == "~Ende"


def test_a_key_named_message_does_not_make_a_browser_extension(filled_json):
    result, summary = filled_json({"form": {"name": "a", "message": "b", "send": "c"}})
    assert (
        result == {"form": {"name": "A", "message": "B", "send": "C"}}
        and "extension" not in summary
    )


def test_an_extensions_entry_is_added_with_its_message_or_not_at_all(filled_json):
    messages = {"a": {"message": "dog", "hash": "x"}, "b": {"message": "\x1b", "description": "y"}}
    result, summary = filled_json(messages, name="messages")
    assert result == {"a": {"message": "DOG", "hash": "x"}} and "browser extension" in summary


def test_an_array_of_objects_is_not_added_without_its_texts(filled_json):
    assert filled_json({"a": [{"id": 1, "label": "\x1b"}], "b": "x"})[0] == {"b": "X"}


def test_keys_are_plural_only_in_a_file_that_counts(filled_json):
    options = {"option_one": "a", "option_other": "b"}
    result, summary = filled_json(options, model=POLISH)
    assert result.keys() == options.keys() and "plural keys" not in summary
    result, summary = filled_json(options | COUNTED, model=POLISH, name="counted")
    assert "option_few" in result and "i18next's plural keys" in summary


def test_no_key_is_lost_where_two_messages_look_like_a_plural(filled_json):
    result, _ = filled_json({"option_one": "a", "option_other": "b"} | COUNTED, model=JAPANESE)
    assert result == {"option_one": "A", "option_other": "B", "dog_other": "{{count}} DOGS"}


@pytest.mark.parametrize(
    ("source", "so_far", "added"),
    [
        ({"menu": {"open": "a", "save": "b"}}, {"menu.open": "x"}, {"menu": {"save": "B"}}),
        ({"menu.open": "a", "menu.save": "b"}, {"menu": {"open": "x"}}, {"menu.save": "B"}),
        ({"a": {"b.c": "a"}}, {"a.b": {"c": "x"}}, {}),
    ],
)
def test_a_key_is_the_same_flat_or_nested(filled_json, source, so_far, added):
    assert filled_json(source, so_far)[0] == so_far | added


def test_the_choices_between_bars_are_translated_one_by_one(filled_json):
    search = Fake(lambda text: f"{text.replace('dog', 'Hund')}.")
    result, _ = filled_json({"a": "no dog | one dog|{n} dog", "b": "a {'|'} dog"}, search=search)
    assert (
        result == {"a": "no Hund | one Hund|{n} Hund", "b": "a {'|'} Hund"}
        and len(search.asked) == 4
    )


def test_a_bar_parts_plural_forms_only_in_a_file_that_shows_symfonys(tmp_path):
    filters = [unit(1, "Images|%name% only"), unit(2, "Text|txt"), unit(3, "Yes|No")]
    path = write(tmp_path / "a.xlf", xliff12(*filters, languages='source-language="en"'))
    assert "Symfony" not in str(fill(path, path, model=POLISH))
    assert [text.count("|") for _, text in targets(path)] == [1, 1, 1]


def test_unknown_syntax_comes_back_from_a_real_model(tmp_path):
    kept = ["T&Cs", "/search?q=1&page=2", "{'@'}bob", "@:common.dog", "%1$#@dogs@"]
    source = write(
        tmp_path / "en.json", json.dumps({text: f"A man looks at {text}" for text in kept})
    )
    kformer.load(PRETRAINED).translate_file(source, tmp_path / "de.json")
    result = json.loads((tmp_path / "de.json").read_text())
    assert [text for text in kept if text not in result[text] or "Mann" not in result[text]] == []


def test_only_a_count_allows_dropping_a_singular(filled_json):
    reasons = {"reason_one": "a", "reason_other": "Hello {{name}}"}
    result, _ = filled_json(reasons | COUNTED, model=JAPANESE)
    assert result.keys() == {"reason_one", "reason_other", "dog_other"}


@pytest.mark.parametrize("so_far", [None, {"translations": {}}, {"locale": "de"}])
def test_angulars_locale_is_the_targets(filled_json, so_far):
    messages = {"locale": "en-US", "translations": {"1": "dog", "locale": "place"}}
    result, summary = filled_json(messages, so_far)
    assert result == {"locale": "de", "translations": {"1": "DOG", "locale": "PLACE"}}
    assert "Angular" in summary


@pytest.mark.parametrize(("source", "target"), [("fr", "de"), ("en", "fr")])
def test_angulars_locale_states_a_files_language(filled_json, source, target):
    with pytest.raises(KformerError, match="marked as French"):
        filled_json({"locale": source, "translations": {"1": "dog"}}, {"locale": target})


def test_a_message_may_be_named_locale(filled_json):
    result, _ = filled_json({"locale": "English", "translations": {"title": "a"}})
    assert result["locale"] == "ENGLISH"


@pytest.mark.parametrize("key", ["defaultMessage", "message"])
def test_a_flat_translation_stays_flat(filled_json, tmp_path, key):
    entries = {"a": {key: "dog", "description": "x"}, "b": {key: "cat", "description": "y"}}
    assert filled_json(entries, {"a": "Hund"})[0] == {"a": "Hund", "b": "CAT"}
    corpus = kformer.read_corpus(tmp_path / "source/app.json", tmp_path / "target/app.json")
    assert list(corpus) == [("dog", "Hund")]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("dog", {"defaultMessage": "Hund"}),
        ({"defaultMessage": "dog"}, {"message": "Hund"}),
        ({"defaultMessage": "dog"}, [{"type": 0, "value": "Hund"}]),
    ],
)
def test_a_translation_of_any_other_shape_is_refused(filled_json, ours, theirs):
    with pytest.raises(KformerError, match="another shape"):
        filled_json({"a": ours, "b": ours}, {"a": theirs})


def test_the_summary_is_true_of_docusaurus(filled_json):
    assert "Docusaurus" in filled_json({"a": {"message": "dog"}}, name="code")[1]
