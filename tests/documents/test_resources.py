"""XLIFF, Android and JSON files, read back by standard tree parsers that kformer does not use."""

import json
import re
from xml.etree import ElementTree

import pytest

import kformer
from kformer.support.languages import Languages
from kformer.support.messages import KformerError
from tests.documents.fakes import Fake, fill

GERMAN, POLISH = Languages("en", "de"), Languages("en", "pl")
SAVED = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: f"\ufeff{text}".encode("utf-16-be"),
}


def write(path, text, saved="plain"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(SAVED[saved](text))
    return path


def keeps(old, new):
    """Whether `new` is `old` with bytes added."""
    remaining = iter(new)
    return all(byte in remaining for byte in old)


def xliff12(*units, languages='source-language="en" target-language="de"'):
    body = "".join(f"\n   {unit}" for unit in units)
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">\n'
        f' <file {languages} datatype="plaintext" original="a">\n'
        f"  <body>{body}\n  </body>\n </file>\n</xliff>\n"
    )


def xliff20(*units, languages='srcLang="en"'):
    body = "".join(f"\n  {unit}" for unit in units)
    root = f'<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" {languages}>'
    return f'{root}\n <file id="f">{body}\n </file>\n</xliff>'


def unit(id, source, rest="", attributes=""):
    return f'<trans-unit id="{id}"{attributes}><source>{source}</source>{rest}</trans-unit>'


def targets(path):
    root = ElementTree.fromstring(path.read_bytes())
    return [
        (target.get("state"), "".join(target.itertext())) for target in root.findall(".//{*}target")
    ]


UNITS = (
    unit(1, "Open"),
    unit(2, "Café", '<target state="final">Kaffee</target>'),
    unit(3, "Close", '<target state="needs-review-translation">Nah</target>'),
    unit(4, "Save", '<target state="new">Save</target><note>A verb</note>'),
    unit(5, "Brand", attributes=' translate="no"'),
    f'<group translate="no">{unit(6, "Code")}</group>',
    unit(7, "a &lt; b &amp; c", "<target/><alt-trans><target>x</target></alt-trans>"),
)


@pytest.mark.parametrize("saved", SAVED)
def test_xliff_gets_its_empty_targets_marked_for_review(tmp_path, saved):
    path = write(tmp_path / "A.XLF", xliff12(*UNITS), saved)
    counts, review = fill(path, path, model=GERMAN), "needs-review-translation"
    expected = [
        (review, "OPEN"),
        ("final", "Kaffee"),
        (review, "Nah"),
        (review, "SAVE"),
        (review, "A < B & C"),
    ]
    assert targets(path) == [*expected, (None, "x")] and (counts.from_model, counts.fuzzy) == (3, 1)
    assert keeps(SAVED[saved](xliff12(*UNITS[:3])), path.read_bytes())
    assert list(kformer.read_corpus(path)) == [("Café", "Kaffee")]
    assert fill(path, path, model=GERMAN).from_model == 0


def test_redoing_a_draft_keeps_its_text_in_a_note(tmp_path):
    path = write(tmp_path / "a.xlf", xliff12(UNITS[2]))
    for _ in range(2):
        fill(path, path, model=GERMAN, redo_fuzzy=True)
    notes = [note.text for note in ElementTree.parse(path).findall(".//{*}note")]
    assert targets(path)[0][1] == "CLOSE"
    assert sorted(notes) == ["kformer: from the model, confidence 0.50", "kformer: was: Nah"]


@pytest.mark.parametrize(
    "source",
    [
        'A <g id="1" ctype="bold">{}</g> <x id="2" equiv-text="{{{{ a }}}}"/>',
        '<bpt id="1">&lt;b&gt;</bpt>{}<ept id="1">&lt;/b&gt;</ept> <ph id="2">%s</ph> '
        '<mrk mtype="protected">cat</mrk>',
        '{{VAR_PLURAL, plural, one {{{0}}} other {{<x id="INTERPOLATION"/> {0}}}}}',
        "<![CDATA[<b>{}</b> & B]]>",
    ],
)
def test_xliff_keeps_inline_elements(tmp_path, source):
    path = write(tmp_path / "a.xlf", xliff12(unit(1, source.format("dog"))))
    fill(path, path, model=GERMAN)
    assert f">{source.format('DOG')}</target>" in path.read_text()


def test_xliff_2_has_its_own_states_and_notes(tmp_path):
    source = '<source>A <pc id="1">{0}</pc> <ph id="2"/></source>'
    segments = f"<segment>{source.format('dog')}</segment><ignorable><source>a</source></ignorable>"
    done = '<segment state="reviewed"><source>Cat</source><target>Katze</target></segment>'
    path = write(tmp_path / "a.xlf", xliff20(f'<unit id="a">{segments}{done}</unit>'))
    fill(path, path, model=GERMAN)
    root = ElementTree.parse(path).getroot()
    assert (
        root.get("trgLang") == "de"
        and source.format("DOG").replace("source", "target") in path.read_text()
    )
    assert [re.sub("{.*}", "", x.tag) for x in root.find(".//{*}unit")] == [
        "notes",
        "segment",
        "ignorable",
        "segment",
    ]
    assert root.find(".//{*}segment").attrib == {"state": "translated", "subState": "kformer:mt"}
    assert list(kformer.read_corpus(path)) == [("Cat", "Katze")]


def test_xliff_with_keys_as_sources_takes_its_text_from_the_other_file(tmp_path):
    texts = {"a.open": "Open", "a.close": "Close", "a.save": "Save"}
    units = [unit(key, key, f"<target>{text}</target>") for key, text in texts.items()]
    english = write(
        tmp_path / "m.en.xlf",
        xliff12(*units, languages='source-language="en" target-language="en"'),
    )
    german = write(
        tmp_path / "m.de.xlf",
        xliff12(unit("a.close", "a.close", "<target>Zu</target>"), unit("a.save", "a.save")),
    )
    assert fill(german, german, model=GERMAN).left == {"its source is only a key": 1}
    assert (
        list(kformer.read_corpus(english, german))
        == list(kformer.read_corpus(tmp_path))
        == [("Close", "Zu")]
    )
    fill(english, german, model=GERMAN)
    assert [text for _, text in targets(german)] == ["Zu", "SAVE", "OPEN"]
    fill(english, new := tmp_path / "new.xlf", model=GERMAN)
    assert [text for _, text in targets(new)] == [
        "OPEN",
        "CLOSE",
        "SAVE",
    ] and 'target-language="de"' in new.read_text()


def test_symfonys_plurals_get_the_targets_forms(tmp_path):
    path = write(
        tmp_path / "a.xlf",
        xliff12(unit(1, "{{ n }} red file|{{ n }} red files"), languages='source-language="en"'),
    )
    fill(
        path,
        path,
        Fake({"1 red file": "1 plik", "2 red files": "2 pliki", "5 red files": "5 plików"}),
        POLISH,
    )
    assert targets(path)[0][1] == "{{ n }} plik|{{ n }} pliki|{{ n }} plików"


STRINGS = r"""<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
  <string name="app" translatable="false">Brand</string>
  <string name="link">@string/app</string>
  <string name="open">Open
     now</string>
  <string name="quote">"It's  here"\n\"a\" &amp; b&amp;c</string>
  <string name="bold"><b>Hello</b> <xliff:g id="n" example="x">%1$s</xliff:g></string>
  <string name="html"><![CDATA[<i>It\'s</i>]]></string>
  <plurals name="files">
    <item quantity="one">%d file</item><item quantity="other">%d files</item></plurals>
  <string-array name="days"><item>Monday</item><item>@string/app</item></string-array>
</resources>
"""


@pytest.mark.parametrize("saved", SAVED)
def test_android_gains_the_keys_that_it_lacks(tmp_path, saved):
    source = write(tmp_path / "values/strings.xml", STRINGS, saved)
    out = write(
        tmp_path / "values-pl/strings.xml",
        '<resources>\n\t<string name="open">Otwórz</string>\n</resources>',
        saved,
    )
    before = out.read_bytes()
    fill(source, out, model=POLISH)
    root = ElementTree.fromstring(out.read_bytes())
    assert keeps(before, out.read_bytes()) and [item.get("quantity") for item in root[4]] == [
        "one",
        "few",
        "many",
        "other",
    ]
    assert {x.get("name"): "".join(x.itertext()) for x in root.iter("string")} == {
        "open": "Otwórz",
        "quote": r"IT\'S \u0020HERE\n\"A\" & B&C",
        "bold": "HELLO %1$s",
        "html": r"<i>IT\'S</i>",
    }
    assert [len(root[2]), len(root[3])] == [2, 0] and [item.text for item in root[5]] == [
        "MONDAY",
        "@string/app",
    ]
    assert list(kformer.read_corpus(source, out)) == [("Open now", "Otwórz")]
    after = out.read_bytes()
    assert (
        fill(source, out, model=POLISH, overwrite=True).from_model == 0
        and out.read_bytes() == after
    )


def test_a_list_is_added_whole_or_not_at_all(tmp_path):
    items = "<item>One</item><item>Two %s</item>"
    strings = f'<resources><string-array name="a">{items}</string-array></resources>'
    counts = fill(
        write(tmp_path / "a.xml", strings), tmp_path / "b.xml", Fake(lambda _: "@ja"), GERMAN
    )
    assert (
        len(ElementTree.parse(tmp_path / "b.xml").getroot()) == 0 and sum(counts.left.values()) == 2
    )


MESSAGES = {
    "a/b": "Open",
    "menu": {
        "close": 'Close "{{name}}"',
        "size": 3,
        "days": ["Monday", "Friday"],
        "deep": {"end": "End"},
    },
    "file_one": "{{count}} file",
    "file_other": "{{count}} files",
    "kind_other": "Other",
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_gains_the_keys_that_it_lacks(tmp_path, saved, indent):
    source = write(tmp_path / "en/app.json", json.dumps(MESSAGES, indent=indent), saved)
    so_far = {"menu": {"close": "Zamknij {{name}}", "deep": {}}, "file_one": "plik", "own": "ó"}
    before = write(
        out := tmp_path / "pl/app.json", json.dumps(so_far, indent=indent), saved
    ).read_bytes()
    assert list(kformer.read_corpus(source, out)) == [
        ('Close "{{name}}"', "Zamknij {{name}}"),
        ("{{count}} file", "plik"),
    ]
    fill(source, out, model=POLISH)
    assert keeps(before, out.read_bytes()) and json.loads(out.read_bytes()) == so_far | {
        "a/b": "OPEN",
        "menu": {
            "close": "Zamknij {{name}}",
            "size": 3,
            "days": ["MONDAY", "FRIDAY"],
            "deep": {"end": "END"},
        },
        **{f"file_{name}": "{{count}} FILES" for name in ("few", "many", "other")},
        "kind_other": "OTHER",
    }


def test_older_plural_keys_follow_the_target(tmp_path):
    source = write(tmp_path / "a.json", '{"a": "{{count}} dog", "a_plural": "{{count}} dogs"}')
    for model, keys in (GERMAN, ["a", "a_plural"]), (POLISH, ["a_0", "a_1", "a_2"]):
        fill(source, out := tmp_path / f"{model.target}.json", model=model)
        assert list(json.loads(out.read_text())) == keys


def test_arb_keeps_its_metadata_out_and_skips_an_invalid_message(tmp_path, capsys):
    messages = {
        "@@locale": "en",
        "a": "Of {x}",
        "@a": {"description": "Text"},
        "b": "{n, plural, one {x}}",
    }
    source = write(tmp_path / "app_en.arb", json.dumps(messages, indent=2))
    fill(source, out := tmp_path / "app_fr.arb", Fake(lambda _: "D'{x}"), Languages("en", "fr"))
    mark = {"x-kformer": "kformer: from the model, confidence 0.50"}
    assert json.loads(out.read_text()) == {"@@locale": "fr", "a": "D’{x}", "@a": mark}
    assert "line 7: left untranslated, because it is not a valid ICU" in capsys.readouterr().err
    with pytest.raises(KformerError, match="unreviewed"):
        list(kformer.read_corpus(source, out))


@pytest.mark.parametrize(
    ("name", "content", "out", "mention"),
    [
        ("a.xlf", '<!DOCTYPE x [<!ENTITY a "b">]><xliff>&a;</xliff>', "b.xlf", "not expanded"),
        ("a.xlf", "<xliff>\n<file></xliff>", "b.xlf", "line 2 is not well-formed"),
        ("a.xlf", "<xliff>" + "<group>" * 200, "b.xlf", "100 elements deep"),
        (
            "a.xlf",
            xliff12(languages='source-language="en" target-language="fr"'),
            "b.xlf",
            "French",
        ),
        ("a.xml", "<TS/>", "b.xml", "XLIFF or gettext"),
        ("a.xml", "<resources/>", "values-fr/a.xml", "French"),
        ("a.json", '{"a": "b",\n}', "b.json", "line 2 is not valid JSON"),
        ("a.json", '{"a":' * 5000, "b.json", "100 deep"),
        ("a.json", "[]", "b.json", "object of messages"),
        ("a.json", "{}", "a.json", "holds the source"),
        ("a.json", "{}", "fr/a.json", "French"),
        ("a.strings", '"a" = "b";', "b.strings", "XLIFF or gettext, as with xcodebuild"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, out, mention):
    with pytest.raises(KformerError, match=mention):
        fill(write(tmp_path / name, content), tmp_path / out, model=GERMAN)


def test_units_with_one_id_and_different_keys_are_not_joined(tmp_path):
    same = 'source-language="en" target-language="en"'
    english = write(
        tmp_path / "a.xlf", xliff12(unit(1, "a.save", "<target>Save</target>"), languages=same)
    )
    german = write(tmp_path / "b.xlf", xliff12(unit(1, "a.delete", "<target>Weg</target>")))
    fill(english, german, model=GERMAN, overwrite=True)
    assert [text for _, text in targets(german)] == ["Weg", "SAVE"]
    assert (
        len({each.get("id") for each in ElementTree.parse(german).findall(".//{*}trans-unit")}) == 2
    )


def test_a_unit_with_anothers_source_and_its_own_name_is_added(tmp_path):
    verb = unit(1, "Open", "<target>{}</target>", ' resname="verb"')
    status = unit(2, "Open", "<target>Open</target>", ' resname="status"')
    english = xliff12(verb.format("Open"), status, languages='source-language="en"')
    german = write(tmp_path / "m.de.xlf", xliff12(verb.format("Öffnen")))
    fill(write(tmp_path / "m.en.xlf", english), german, model=GERMAN)
    units = ElementTree.parse(german).findall(".//{*}trans-unit")
    assert [each.get("resname") for each in units] == ["verb", "status"] and targets(german)[1][0]


@pytest.mark.parametrize("notes", ["<notes/>", "<notes></notes>", "<notes>\n</notes>"])
def test_xliff_2_keeps_one_element_of_notes(tmp_path, notes):
    path = write(
        tmp_path / "a.xlf",
        xliff20(f'<unit id="a">{notes}<segment><source>Dog</source></segment></unit>'),
    )
    fill(path, path, model=GERMAN)
    assert [len(each) for each in ElementTree.parse(path).findall(".//{*}notes")] == [1]


@pytest.mark.parametrize(
    ("of_unit", "of_target", "is_learnt"),
    [
        ("", "", True),
        ("", 'state="translated"', True),
        ("", 'state="final" state-qualifier="mt-suggestion"', True),
        ("", 'state="signed-off"', True),
        ('approved="yes"', 'state="translated" state-qualifier="mt-suggestion"', True),
        ("", 'state="translated" state-qualifier="exact-match"', True),
        ("", 'state="translated" state-qualifier="mt-suggestion"', False),
        ("", 'state-qualifier="fuzzy-match"', False),
        ("", 'state="x-rejected"', False),
        ("", 'state="needs-l10n"', False),
        ('approved="no"', 'state="translated"', False),
    ],
)
def test_only_states_that_mean_approval_are_learnt(tmp_path, of_unit, of_target, is_learnt):
    sure = unit(1, "Cat", '<target state="final">Katze</target>')
    path = write(
        tmp_path / "a.xlf",
        xliff12(sure, unit(2, "Dog", f"<target {of_target}>Hund</target>", f" {of_unit}")),
    )
    assert (("Dog", "Hund") in list(kformer.read_corpus(path))) == is_learnt
    assert fill(path, path, model=GERMAN).from_model == 0


def test_androids_other_elements_are_translated_or_counted(tmp_path):
    strings = (
        '<resources><item type="string" name="a">Open</item><item type="id" name="b"/>'
        '<array name="c"><item>16dp</item></array>'
        '<array name="d"><item>@color/red</item></array></resources>'
    )
    counts = fill(write(tmp_path / "a.xml", strings), tmp_path / "b.xml", model=GERMAN)
    (item,) = ElementTree.parse(tmp_path / "b.xml").getroot()
    assert (item.tag, item.attrib, item.text) == ("item", {"type": "string", "name": "a"}, "OPEN")
    assert counts.left == {"an <array> may hold colours or sizes": 1}


def test_json_keeps_its_numbers_as_they_are_written(tmp_path):
    numbers = ["1e400", "1.10", "-0", "9" * 5000]
    fill(
        write(tmp_path / "a.json", f'{{"a": "x", "b": [{", ".join(numbers)}]}}'),
        tmp_path / "b.json",
        model=GERMAN,
    )
    assert (
        json.loads((tmp_path / "b.json").read_text(), parse_int=str, parse_float=str)["b"]
        == numbers
    )


@pytest.mark.parametrize(
    ("name", "language", "locale"),
    [
        ("app_es_419", "es", "es_419"),
        ("a_zh_Hant_TW", "zh-TW", "zh_Hant_TW"),
        ("a_no", "nb", "no"),
        ("x", "de", "de"),
    ],
)
def test_arbs_locale_is_spelled_as_in_its_name(tmp_path, name, language, locale):
    fill(
        write(tmp_path / "app_en.arb", '{"a": "x"}'),
        out := tmp_path / f"{name}.arb",
        model=Languages("en", language),
    )
    assert json.loads(out.read_text())["@@locale"] == locale


def test_a_segmented_unit_keeps_its_segments(tmp_path):
    segments = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'
    segmented = segments.format("A dog.", "A cat.")
    rest = f"<seg-source>{segmented}</seg-source><target>{segments.format('', '')}</target>"
    fill(
        path := write(tmp_path / "a.xlf", xliff12(unit(1, "A dog. A cat.", rest))),
        path,
        model=GERMAN,
    )
    assert f"{segments.format('A DOG.', 'A CAT.')}</target>" in path.read_text()


@pytest.mark.parametrize(
    ("name", "source", "so_far", "added"),
    [
        (
            "json",
            {"a": {"message": "dog", "description": "x"}},
            {},
            {"a": {"message": "DOG", "description": "x"}},
        ),
        (
            "json",
            {"a_one": "x", "a_two": "y", "a_other": "z"},
            {},
            {"a_one": "X", "a_two": "Y", "a_other": "Z"},
        ),
        (
            "json",
            {"a_one": "{{count}} x", "a_other": "{{count}} y"},
            {"a_one": "", "a_other": ""},
            {},
        ),
        (
            "arb",
            {"a": "x"},
            {"@a": {}},
            {"a": "X", "@a": {"x-kformer": "kformer: from the model, confidence 0.50"}},
        ),
    ],
)
def test_only_messages_are_translated_and_counted(tmp_path, name, source, so_far, added):
    paths = [
        write(tmp_path / f"{stem}.{name}", json.dumps(x))
        for stem, x in (("a", source), ("b", so_far))
    ]
    assert bool(fill(*paths, model=GERMAN).from_model) == bool(added)
    assert json.loads(paths[1].read_text()) == so_far | added
