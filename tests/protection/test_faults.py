import random
import re

import pytest

from kformer.protection.faults import find_faults
from kformer.protection.glossary import open_glossary
from tests.marked_text import sample


def faults(source, translation, terms=None):
    return [fault.text for fault in find_faults(source, translation, open_glossary(terms))]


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
        ("Take 1.5 kg", "Nimm 5,1 kg", "changed number 1.5"),
        ("It is -5 now", "Es ist jetzt 5", "changed number -5"),
        ("At 3 am", "Um 15 Uhr", "changed number 3 to 15"),
        ("The market is empty", "Der Markt ist 500 leer", "invented number 500"),
        ("{:d} of {:s}", "{:s} von {:d}", "placeholders in the wrong order"),
        ("Hello %{name}", "Hallo {name}", "changed placeholder %{name} to {name}"),
        ("{% if a %}Yes{% endif %}", "{% endif %}Ja{% if a %}", "tags in the wrong order"),
        ("{n, plural, other {# dogs}}", "{n, plural, andere {# Hunde}}", "broke the syntax of an ICU message"),
        ("a &lt; b", "a < b", "lost tag &lt;"),
        ("Open notes.txt", "Öffne Notizen.txt", "lost word notes.txt"),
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
        ("Shift+Click: Home", "Umschalt+Klick: Pos1"),
        ("{n, plural, one {# dog} other {# dogs}}", "{n, plural, one {# pies} few {# psy} other {# psów}}"),
    ],
)
def test_a_right_translation_is_not_accused(source, translation):
    assert faults(source, translation) == []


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
