import random
import re
import subprocess
import sys

import pytest

import kformer
from kformer.protection.checking.phrases import count_phrases
from kformer.protection.faults import find_faults
from kformer.text.markers import PLACEHOLDER, Marked, Span
from tests.growth import SPECIAL_CHARACTERS, grows_in_proportion, motifs, run_of
from tests.marked_text import sample


def faults(source, translation, terms=None):
    return list(kformer.check(source, translation, "en,de", terms))


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("He is 19.", "Er ist 199.", "changed number 19 to 199"),
        ("Take 7 apples.", "Nimm Äpfel.", "lost number 7"),
        ("Take apples.", "Nimm 40 Äpfel.", "invented number 40"),
        ("%d files", "%%d Dateien", "changed placeholder %d to %%"),
        ("%1 and %10", "und %10", "lost placeholder %1"),
        ("%s has %d", "%d hat %s", "placeholders in the wrong order"),
        ("%s has %d", "%1$d hat %2$s", "placeholders in the wrong order"),
        ("Hello {name}", "Hallo {Name}", "changed placeholder {name} to {Name}"),
        ("Hello :name", "Hallo :Name", "lost placeholder :name"),
        ("Hello", "Hallo {0}", "invented placeholder {0}"),
        ("<b>a <i>b</i></b>", "<b>a <i>b</b></i>", "tags in the wrong order"),
        ("a <b>dog</b>", "ein Hund<b></b>", "lost the words between a pair of tags"),
        ('<a href="x">a</a>', '<a href="y">a</a>', 'changed tag <a href="x"> to <a href="y">'),
        ("See www.a.org now", "Siehe jetzt", "lost link www.a.org"),
        ("Run `make all`", "Starte `mach alles`", "lost code `make all`"),
        ("Take 1.5 kg", "Nimm 5,1 kg", "changed number 1.5 to 5,1"),
        ("It is -5 now", "Es ist jetzt 5", "changed number -5 to 5"),
        ("At 3 am", "Um 15 Uhr", "changed number 3 am to 15"),
        ("The market is empty", "Der Markt ist 500 leer", "invented number 500"),
        ("{:d} of {:s}", "{:s} von {:d}", "placeholders in the wrong order"),
        ("Hello %{name}", "Hallo {name}", "changed placeholder %{name} to {name}"),
        ("{% if a %}Yes{% endif %}", "{% endif %}Ja{% if a %}", "tags in the wrong order"),
        (
            "{n, plural, other {# dogs}}",
            "{n, plural, andere {# Hunde}}",
            "broke the syntax of an ICU message",
        ),
        ("a &lt; b", "a < b", "lost tag &lt;"),
        ("Open notes.txt", "Öffne Notizen.txt", "lost word notes.txt"),
        ("Write to @user now", "Schreib jetzt", "lost placeholder @user"),
        ("See @:common.save now", "Siehe jetzt", "lost placeholder @:common.save"),
        (
            "%1$#@a@ in %2$#@folders@",
            "%1$#@a@ in %2$#@Ordnern@",
            "changed placeholder %#@folders@ to %#@Ordnern@",
        ),
        ("Write to {'@'} now", "Schreib jetzt an ‚@‘)", "lost placeholder {'@'}"),
        ("Hello %user%", "Hallo %uwe%", "changed placeholder %user% to %uwe%"),
        ("Use $1 and $2", "Nutze $1 und 2", "lost placeholder $2"),
        ("Try `a < 0.01`", "Versuche `a < 0.011`", "lost code `a < 0.01`"),
        ("An A320", "Ein B320", "changed number A320"),
    ],
)
def test_a_fault_is_named(source, translation, expected):
    assert faults(source, translation) == [expected]


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("%d/%d", "%d von %d"),
        ("%s has %d", "%2$d hat %1$s"),
        ("{0} of {1}", "{1}: {0}"),
        ('<img src="a.png" alt="A dog">', '<img src="a.png" alt="Ein Hund">'),
        ("<b>a</b> <i>b</i>", "<i>b</i> <b>a</b>"),
        ("At 11 pm", "Um 23 Uhr"),
        ("2 dogs and three cats", "Zwei Hunde und 3 Katzen"),
        ("25,000.50 or 50%", "25 000,50 oder 50 %"),
        ("Use `%s` here", "Nutze „%s“ hier"),
        ("It costs $5.", "Es kostet 5 $."),
        ("{} of {}", "{1} の {0}"),
        ("%Y-%m-%d", "%d.%m.%Y"),
        ("20 dogs, 0.5 cats", "zwanzig Hunde, 0,5 Katzen"),
        ("Rooms 101 102", "Zimmer 101 und 102"),
        ("<empty>", "<leer>"),
        ("Hello {{ name }}", "Hallo {{name}}"),
        ("%user% deleted %file%", "%file% wurde von %user% gelöscht"),
        ("%dx%d", "%d mal %d"),
        ("It costs $5.", "Es kostet fünf Dollar."),
        (
            "{count, plural, one {# dog} other {# dogs}}",
            "{count,plural, one {# Hund} other {# Hunde}}",
        ),
        (
            "{n, plural, one {# of 9} other {# of 9}}",
            "{n, plural, one {# z 9} few {# z 9} other {# z 9}}",
        ),
        ("Shift+Click: Home", "Umschalt+Klick: Pos1"),
        (
            "{n, plural, one {# dog} other {# dogs}}",
            "{n, plural, one {# pies} few {# psy} other {# psów}}",
        ),
    ],
)
def test_a_right_translation_is_not_accused(source, translation):
    assert faults(source, translation) == []


def plural(branches):
    return f"{{n, plural, {branches}}}"


# The languages, a source, its right translations, and its wrong ones.
CASES = [
    (
        "en,de",
        plural("one {# file} other {# files}"),
        [
            plural("one {Eine Datei} other {# Dateien}"),
            plural("=0 {Keine} one {#} other {#}"),
        ],
        [plural("one {# Datei} other {Dateien}"), plural("eins {# Datei} other {# Dateien}")],
    ),
    (
        "en,ru",
        plural("one {# file} other {# files}"),
        [plural("one {# файл} few {# файла} other {# файлов}")],
        [plural("one {файл} other {# файлов}"), plural("one {#} few {файла} other {#}")],
    ),
    ("en,ja", plural("one {# file} other {# files}"), [plural("other {#個}")], []),
    ("en,de", plural("=0 {none} other {#}"), [], [plural("=1 {keine} other {#}")]),
    (
        "en,de",
        "{g, select, female {She} other {They}}",
        ["{g, select, female {Sie} other {Man}}"],
        ["{g, select, weiblich {Sie} other {Man}}"],
    ),
    (
        "en,de",
        "Hello",
        ["Hallo Nutzer:innen"],
        ["Hallo $name", "Hallo :name", "Hallo „:name“", "Hallo @name"],
    ),
    ("en,fi", 'Size of "%s"', ["”%s”:n koko"], []),
    ("en,de", ":count of :count", [":count von :count"], [":count von"]),
    ("en,de", "Hello #{name}", ["Hallo #{name}"], ["Hallo {name}"]),
    ("en,de", r"Type \{ now", [r"Tippe \{"], ["Tippe", "Tippe {"]),
    ("en,de", r"One\nTwo", [r"Eins\nZwei"], ["Eins Zwei"]),
    ("en,de", r"Don\'t say \"no\"", ["Sag nicht „nein“"], []),
    ("en,de", "a &#60; b", ["a &#60; b", "a &lt; b"], ["a b", "a < b"]),
    ("en,de", "&copy; Tom &amp; Jo&nbsp;Ann", ["© Tom und Jo Ann"], ["Tom und Jo Ann"]),
    ("en,ru", "car | cars", ["машина | машины | машин"], ["машины"]),
    ("en,ko", "Hello :name", [":name님 안녕"], [":names님 안녕", "님 안녕"]),
    ("en,ko", "Hello $name", ["$name님 안녕"], ["name님 안녕"]),
    ("en,ko", "Open notes.txt", ["notes.txt를 여세요"], ["note.txt를 여세요"]),
    ("en,ko", "Use --force", ["--force를 쓰세요"], ["--forced를 쓰세요"]),
    ("en,ko", "See https://a.org/b", ["https://a.org/b를 보세요"], ["https://a.org/c를 보세요"]),
    ("ko,en", ":name님, www.a.org를 보세요", [":name, see www.a.org"], ["See www.a.org"]),
    ("en,tr", "12.5% off", ["%12,5 indirim"], ["%12 indirim", "%125 indirim"]),
    ("en,tr", "50 percent", ["%50"], ["%5"]),
    ("en,tr", "5 percent of %1", ["%1 için %5"], ["%2 için %5", "%5"]),
    ("tr,en", "%50 indirim", ["50% off"], ["15% off", "Off"]),
    ("tr,en", "%1 dosya", ["%1 files"], ["1 files"]),
    ("en,de", "50% off", [], ["%50 Rabatt"]),
]


@pytest.mark.parametrize(("languages", "source", "right", "wrong"), CASES)
def test_only_the_wrong_translations_have_faults(languages, source, right, wrong):
    assert [text for text in right + wrong if kformer.check(source, text, languages)] == wrong


def test_a_term_counts_only_as_a_whole_word():
    assert faults("A gate editor", "Ein Editor", {"gate": "Tor"}) == ["lost term Tor"]
    assert faults("A gate editor", "Ein Tor-Editor", {"gate": "Tor"}) == []


def test_every_injected_fault_is_found():
    generator, tried = random.Random(0), 0
    for text, spans, _ in (sample(generator) for _ in range(300)):
        assert faults(text, text) == []
        tags = [tag for tag in re.findall(r"</?[a-z]+/?>", text) if text.count(tag) == 1]
        for span in [*(span for span in spans if span != "&amp;"), *tags]:
            may_repeat = span[0] not in "%{$<[" or span == "%name%"
            for damaged in [text.replace(span, " ")] + [f"{text} and {span}"] * (not may_repeat):
                assert faults(text, damaged), (text, damaged)
                tried += 1
    assert tried > 1000


def test_a_span_that_a_parser_marked_must_come_back_as_often():
    source = Marked.of(["a ", Span(PLACEHOLDER, "«x»"), " b ", Span(PLACEHOLDER, "«x»")])
    assert find_faults(source, "«x» c «x»") == []
    assert find_faults(source, "«x» c") == [("placeholder", "lost placeholder «x»")]


def test_the_public_check_gives_a_tuple_and_imports_no_keras():
    program = """
import sys, kformer
assert kformer.check("Take 3", "Nimm", languages=("en", "de")) == ("lost number 3",)
assert not {"keras", "tensorflow"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a"], ["b"]), "The source is of type list"),
        (("a", None), "The translation is of type NoneType"),
        (("a", "b", "de"), "^`languages` takes the source and the target"),
        (("a", "b", "en,nonsense"), "There is no language 'nonsense'"),
        (("a", "b", "en,de", 5), "A glossary cannot be of type int"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(kformer.KformerError, match=message):
        kformer.check(*arguments)


def test_a_text_is_checked_to_its_end():
    source = "Open %s now. " * 2000 + "Take 7 {fruit}."
    translation = "Öffnen Sie jetzt bitte %s. " * 2000
    assert faults(source, f"{translation}Nimm 7 {{fruit}}.") == []
    assert faults(source, f"{translation}Nimm.") == ["lost placeholder {fruit}", "lost number 7"]


def test_phrases_are_counted_as_a_search_for_each_would_count_them():
    generator = random.Random(0)
    for _ in range(200):
        text = "".join(generator.choices("ab", k=30))
        phrases = ["".join(generator.choices("ab", k=generator.randint(1, 5))) for _ in range(6)]
        expected = {phrase: len(re.findall(f"(?={phrase})", text)) for phrase in phrases}
        assert dict(count_phrases(phrases, text)) == expected


def test_the_cost_of_long_runs_grows_in_proportion():
    def check(text):
        return faults(f"1 %s {text}", f"2 {text}", {"gate": "Tor"})

    runs = [
        *SPECIAL_CHARACTERS,
        *motifs(10),
        "1.",
        "111 ",
        "1/",
        "ten million ",
        "<b>",
        "{a, plural, ",
        "a/",
        "{a, plural, one {",
        "²",
        "$a를",
        "&lt;",
    ]
    assert [
        motif for motif in runs if not grows_in_proportion(check, run_of(motif), size=6000)
    ] == []


def test_the_cost_of_many_different_faults_grows_in_proportion():
    def many(size):
        return " ".join(f"Open file{i}.txt `x{i}` {i}.5 {{a{i}}}" for i in range(size // 40))

    assert grows_in_proportion(
        lambda text: faults(text, text.replace(".", ". ").replace("x", "y")), many, 40_000
    )
