"""Accelerators, labels, plurals and ICU messages: what the model is asked, and what is written."""

import pytest

from kformer.support.languages import Languages
from tests.documents.fakes import Fake, translated
from tests.documents.test_catalogue import RUSSIAN, compiled, entry, header, parsed
from tests.documents.test_subtitles import subtitles, texts_of


@pytest.fixture
def message(tmp_path):
    def run(source, search=None, language="de", others=""):
        content = translated(
            tmp_path / "a.po",
            header() + entry(source) + others,
            search,
            model=Languages("en", language),
        )
        return parsed(content)[source].string

    return run


@pytest.mark.parametrize(
    ("source", "asked", "answer", "expected"),
    [
        ("&Load files", "Load files", "Dateien laden", "Dateien &laden"),
        ("E_xit", "Exit", "Beenden", "_Beenden"),
        ("&Open %s", "Open %s", "%s zeigen", "%s &zeigen"),
        ("&Open...", "Open", "打开", "打开(&O)..."),
        ("&Cut && paste", "Cut & paste", "Kopieren & einfügen", "&Kopieren && einfügen"),
        ("R&D and max_size", "R&D and max_size", "F&E und max_size", "F&E und max_size"),
        ("Drag && drop", "Drag & drop", "Ziehen & ablegen", "Ziehen && ablegen"),
        ("File name: ", "File name", "Dateiname.", "Dateiname: "),
        ("Save as…", "Save as", "Speichern unter:", "Speichern unter…"),
        ("A red dog", "A red dog", "Ein roter Hund.", "Ein roter Hund"),
        ("And so on", "And so on", "Und usw.", "Und usw."),
    ],
)
def test_a_label_is_translated_without_its_marks(message, source, asked, answer, expected):
    mark = "_" if source == "E_xit" else "&"
    menu = entry(f"{mark}Help", f"{mark}Hilfe") + entry(f"{mark}Quit", f"{mark}Ende")
    assert message(source, Fake({asked: answer}), others=menu) == expected


def test_a_name_is_no_accelerator_even_where_underscores_are(tmp_path):
    sources = ["_Open", "_Save", "Show hi_dden files", "It is hidden", "The user_id is wrong"]
    translated(tmp_path / "a.po", header() + "".join(map(entry, sources)), search := Fake(str))
    assert search.asked == ["Open", "Save", "Show hidden files", *sources[3:]]


def test_credits_are_left_to_the_translators(message):
    assert message("translator-credits") == ""


def test_each_plural_form_is_translated_with_a_number_that_takes_it(tmp_path):
    search = Fake({"1 file": "1 файл", "2 files": "2 файла", "5 files": "5 файлов"})
    content = header(RUSSIAN) + entry("%d file", "", "", "", plural="%d files", flags="c-format")
    program = compiled(translated(tmp_path / "a.po", content, search))
    assert [program.ngettext("%d file", "", n) % n for n in (21, 3, 11)] == [
        "21 файл",
        "3 файла",
        "11 файлов",
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{n, plural, one {# dog} other {# dogs}}", "{n, plural, one {# DOG} other {# DOGS}}"),
        (
            "I see {n, plural, one {a dog} other {# dogs}}.",
            "{n, plural, one {I SEE A DOG.} other {I SEE # DOGS.}}",
        ),
        (
            "{n, plural, =0 {none} one {{n} dog} other {{n} dogs}}",
            "{n, plural, =0 {NONE} one {{n} DOG} other {{n} DOGS}}",
        ),
        (
            "{g, select, male {he} other {they}} left {x}",
            "{g, select, male {HE LEFT {x}} other {THEY LEFT {x}}}",
        ),
        ("{n, plural, other {see '#'{id}}}", "{n, plural, one {SEE '#'{id}} other {SEE '#'{id}}}"),
        ("{g, select, other {use '<'b'>' or '{'}}", "{g, select, other {USE '<'b'>' OR '{'}}"),
        (
            "{VAR_SELECT, select, male {he} female {she}}",
            "{VAR_SELECT, select, male {HE} female {SHE}}",
        ),
        ("No. #{id} is {g, select, other {theirs}}", "{g, select, other {NO. #{id} IS THEIRS}}"),
        (
            "{n, selectordinal, one {#st place} other {# place}}",
            "{n, selectordinal, other {# PLACE}}",
        ),
        (
            "{n, plural, offset:1 =1 {you} other {you and # more}}",
            "{n, plural, offset:1 =1 {YOU} one {YOU AND # MORE} other {YOU AND # MORE}}",
        ),
        (
            "{n, plural, other {# for {g, select, male {him} other {them}}}}",
            "{n, plural, one {{g, select, male {{n, number} FOR HIM} "
            "other {{n, number} FOR THEM}}} "
            "other {{g, select, male {{n, number} FOR HIM} other {{n, number} FOR THEM}}}}",
        ),
        (
            "{n, plural, one {<b>#</b> day, {d, date, short}} other {<b>#</b> days}}",
            "{n, plural, one {<b>#</b> DAY, {d, date, short}} other {<b>#</b> DAYS}}",
        ),
    ],
)
def test_an_icu_message_is_translated_by_whole_sentences(message, source, expected):
    assert message(source) == expected


def test_an_icu_message_gets_the_targets_categories(message):
    search = Fake(
        {"1 file": "1 plik", "2 files": "2 pliki", "5 files": "5 plików", "1.5 files": "1.5 pliku"}
    )
    assert message("{n, plural, one {# file} other {# files}}", search, "pl") == (
        "{n, plural, one {# plik} few {# pliki} many {# plików} other {# pliku}}"
    )


def test_an_apostrophe_does_not_quote_an_argument(message):
    assert (
        message("{g, select, other {of {x}}}", Fake(lambda _: "d'{x}"), "fr")
        == "{g, select, other {d’{x}}}"
    )


@pytest.mark.parametrize(
    ("source", "answer", "warning"),
    [
        ("{n, plural, one {# dog}}", "", "not a valid ICU message"),
        ("{g, select, male {he}}", "", "not a valid ICU message"),
        ("Issue #42 has {n, plural, one {# note} other {# notes}}", "", "its # is only a sign"),
        (
            "{n, plural, other {# for {g, select, other {team #1}}}} {m, plural, other {#}}",
            "",
            "its # is only a sign",
        ),
        ("{n, plural, other {number one}}", "#1", "take for syntax"),
        ("Hello {name}", "Hallo", "lost placeholder {name}"),
        ("A <b>dog</b>", "Ein <b>Hund", "tag </b>"),
    ],
)
def test_what_would_break_a_program_is_left_empty(message, capsys, source, answer, warning):
    assert message(source, Fake(lambda _: answer)) == ""
    assert warning in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cue", "asked", "expected"),
    [
        ("A dog\\Nruns.", "A dog runs.", "A DOG\\NRUNS."),
        ("# we sing #", "we sing", "# WE SING #"),
        ("A {\\i1}dog{\\i0} runs.", "A {\\i1}dog{\\i0} runs.", "A {\\i1}DOG{\\i0} RUNS."),
        ("BOB: [door slams]", "door slams", "BOB: [DOOR SLAMS]"),
    ],
)
def test_the_signs_of_subtitles_survive(tmp_path, cue, asked, expected):
    assert texts_of(
        "srt", translated(tmp_path / "a.srt", subtitles("srt", cue), search := Fake())
    ) == [expected]
    assert search.asked == [asked]
