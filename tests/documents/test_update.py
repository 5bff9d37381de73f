"""The monthly update: memories, fuzzy entries, the summary and interruptions."""

import json
import os
import signal

import polib
import pytest

import kformer
from kformer.support.languages import Languages
from kformer.support.messages import KformerError
from tests.documents.fakes import Fake, Result, fill
from tests.documents.test_catalogue import RUSSIAN, entry, header
from tests.documents.test_resources import GERMAN, STRINGS, write
from tests.helpers import PRETRAINED


def catalogue(path, *entries):
    return write(path, header() + "".join(entries))


@pytest.mark.parametrize(
    ("old", "approved", "new", "expected"),
    [
        ("File name", "Dateiname", "File name:", "Dateiname:"),
        ("Done.", "Fertig.", "Done!", "Fertig!"),
        ("Open...", "Öffnen …", "Open", "Öffnen"),
        ("No", "Nr.", "No:", "Nr.:"),
        ("&Open file", "Datei ö&ffnen", "Open File", "Datei öffnen"),
        ("Open file", "Datei öffnen", "Open &file", "Datei ö&ffnen"),
        ("open {x}", "öffne {x}", "OPEN {x}", "ÖFFNE {x}"),
        ("open it", "öffne es", "Open it", "Öffne es"),
        ("{a} of {b}", "{b}: {a}", "{x} of {y}", "{y}: {x}"),
        ("Delete %s", "%s löschen", "Delete {name}?", "{name} löschen?"),
        ("{a} of {b}", "{b}: {a}", "%s of %s", "%s OF %s"),
        ("OPEN IT", "MACH AUF", "Open it", "OPEN IT"),
        ("Take 2", "Nimm 2", "Take 3", "TAKE 3"),
        ("Open files", "Dateien öffnen", "Open file", "OPEN FILE"),
        ("Hello {x}", "Hallo", "Hello {x}", "HELLO {x}"),
    ],
)
@pytest.mark.parametrize("is_own", [False, True])
def test_a_match_is_adapted_or_else_the_model_translates(
    tmp_path, old, approved, new, expected, is_own
):
    menu = entry("&Help", "&Hilfe") + entry("&Quit", "&Ende")
    memory = catalogue(tmp_path / "old.po", entry(old, approved), menu)
    path = catalogue(tmp_path / "a.po", entry(new), entry(old, approved) if is_own else "", menu)
    counts = fill(path, path, search := Fake(), GERMAN, memory=[] if is_own else [memory])
    filled = polib.pofile(str(path))[0]
    assert filled.msgstr == expected and filled.fuzzy and counts.from_memory == (not search.asked)
    assert (
        "confidence 0.50" if search.asked else "this file" if is_own else "old.po"
    ) in filled.tcomment


@pytest.mark.parametrize(
    ("context", "expected"), [("status", "Offen..."), ("menu", "OPEN..."), (None, "OPEN...")]
)
def test_a_near_match_does_not_cross_contexts(tmp_path, context, expected):
    path = catalogue(
        tmp_path / "a.po",
        entry("Open...", context=context),
        entry("Open", "Offen", context="status"),
    )
    fill(path, path, model=GERMAN)
    assert polib.pofile(str(path))[0].msgstr == expected


def test_a_translation_that_a_memory_has_for_another_source_is_reported_and_not_reused(
    tmp_path, capsys
):
    source = write(
        tmp_path / "en.json", '{"a": "Keep it",\n"b": "Keep it",\n"c": "Close:",\n"d": "Close:"}'
    )
    out = write(tmp_path / "de.json", '{"a": "Löschen", "c": "Zu"}')
    fill(
        source,
        out,
        model=GERMAN,
        memory=[write(tmp_path / "old.tsv", "Delete it\tLöschen\nClose\tZu\n")],
    )
    assert json.loads(out.read_text()) == {"a": "Löschen", "b": "KEEP IT", "c": "Zu", "d": "Zu"}
    warnings = [line for line in capsys.readouterr().err.splitlines() if line.startswith("warning")]
    assert len(warnings) == 1 and "line 1" in warnings[0] and "Delete it" in warnings[0]


def test_a_memory_is_any_corpus_in_the_right_languages(tmp_path):
    files = [
        write(tmp_path / "a.csv", "de,en\nOffen,Open now\n"),
        catalogue(tmp_path / "b.po", entry("Monday", "Mo")),
    ]
    source = write(tmp_path / "values/strings.xml", STRINGS)
    assert (
        fill(source, tmp_path / "values-de/strings.xml", model=GERMAN, memory=files).from_memory
        == 2
    )
    with pytest.raises(KformerError, match="French"):
        fill(
            source,
            tmp_path / "c.xml",
            model=GERMAN,
            memory=[write(tmp_path / "c.csv", "en,fr\nOpen,Ouvrir\n")],
        )


def test_a_catalogue_as_memory_gives_every_plural_form(tmp_path):
    memory = write(
        tmp_path / "old.po", header(RUSSIAN) + entry("cat", "кот", "кота", "котов", plural="cats")
    )
    path = write(tmp_path / "a.po", header(RUSSIAN) + entry("cat", "", "", "", plural="cats"))
    fill(path, path, model=Languages("en", "ru"), memory=[memory])
    assert list(polib.pofile(str(path))[0].msgstr_plural.values()) == ["кот", "кота", "котов"]


def test_fuzzy_entries_are_counted_and_redone_only_on_request(tmp_path):
    path = catalogue(
        tmp_path / "a.po", entry("Close", 'Nah\\n\\"a\\"', flags="fuzzy"), entry("Open")
    )
    counts = fill(path, path)
    assert (counts.fuzzy, counts.from_model) == (1, 1) and "--redo-fuzzy" in str(counts)
    for _ in range(2):
        fill(path, path, redo_fuzzy=True)
    redone = polib.pofile(str(path))[0]
    assert redone.msgstr == "CLOSE" and redone.fuzzy
    assert (
        redone.tcomment == 'kformer: from the model, confidence 0.50\nkformer: was "Nah\\n\\"a\\""'
    )


@pytest.mark.parametrize("name", ["a.po", "a.json", "a.xml", "a.md"])
def test_the_least_confident_are_listed_by_their_lines_in_the_output(tmp_path, name):
    words = ["a" * size for size in range(30, 0, -1)]
    strings = "".join(f"<string name={word!r}>{word}</string>" for word in words)
    text = {
        "a.po": header() + "".join(map(entry, words)),
        "a.json": str({"x": dict(zip(words, words, strict=True))}).replace("'", '"'),
        "a.xml": f"<resources>{strings}</resources>",
        "a.md": "b\nb " + "b" * 99 + "\n\n" + "\n\n".join(words),
    }[name]

    def search(rows, **_):
        return [
            Result(row.text.upper(), False, confidence=min(len(row.text) / 100, 1)) for row in rows
        ]

    counts = fill(write(tmp_path / name, text), out := tmp_path / f"out-{name}", search)
    lines = out.read_text().split("\n")
    assert [lines[line - 1].count("A") for line, _ in counts.least_confident] == list(range(1, 11))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_what_is_finished(tmp_path, number):
    path, fake = catalogue(tmp_path / "a.po", *(entry(f"dog {n}") for n in range(100))), Fake()

    def search(rows, **_):
        if rows:
            os.kill(os.getpid(), number)
        return fake(rows)

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fill(path, path, search)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert len(polib.pofile(str(path)).fuzzy_entries()) == len(fake.asked) == 32
    assert fill(path, path).from_model == 68


def test_python_fills_a_file_and_gives_the_counts(tmp_path):
    source = write(tmp_path / "en.json", '{"a": "A <b>dog</b> runs.", "b": "Open:"}')
    memory = write(tmp_path / "old.tsv", "Open\tÖffnen\n")
    counts = kformer.load(PRETRAINED).translate_file(
        source, out=tmp_path / "de.json", memory=memory, glossary={"dog": "Köter"}
    )
    assert (counts.total, counts.from_model, counts.from_memory, counts.left) == (2, 1, 1, {})
    assert "<b>Köter</b>" in (text := (tmp_path / "de.json").read_text()) and '"Öffnen:"' in text
