"""Filled catalogues are read back by Babel's parser and GNU msgfmt, which kformer does not use."""

import codecs
import gettext
import io
import itertools
import shutil
import subprocess

import pytest
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

from kformer.support.messages import KformerError
from tests.documents.fakes import Fake, shout, translated

RUSSIAN = (
    "nplurals=3; "
    "plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2;"
)
ARABIC = (
    "nplurals=6; "
    "plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5;"
)
GERMAN, JAPANESE = "nplurals=2; plural=n != 1;", "nplurals=1; plural=0;"
PLACEHOLDER = "nplurals=INTEGER; plural=EXPRESSION;"


def header(rule=GERMAN, charset="UTF-8", language=""):
    fields = (
        f"Language: {language}",
        f"Content-Type: text/plain; charset={charset}",
        f"Plural-Forms: {rule}",
    )
    return '# A title.\nmsgid ""\nmsgstr ""\n' + "".join(f'"{field}\\n"\n' for field in fields)


def entry(msgid, *forms, plural=None, flags=None, context=None):
    lines = (
        [f"#, {flags}"] * bool(flags)
        + [f'msgctxt "{context}"'] * bool(context)
        + [f'msgid "{msgid}"']
    )
    if plural:
        lines += [
            f'msgid_plural "{plural}"',
            *(f'msgstr[{n}] "{form}"' for n, form in enumerate(forms or ("", ""))),
        ]
    else:
        lines += [f'msgstr "{"".join(forms)}"']
    return "\n" + "".join(f"{line}\n" for line in lines)


def parsed(content):
    return read_po(
        io.BytesIO(content if isinstance(content, bytes) else content.encode()), abort_invalid=True
    )


def compiled(content):
    """What a running program would get."""
    write_mo(mo := io.BytesIO(), parsed(content), use_fuzzy=True)
    return gettext.GNUTranslations(io.BytesIO(mo.getvalue()))


def msgfmt(content, *flags):
    if not shutil.which("msgfmt"):
        pytest.skip("GNU gettext's msgfmt is not installed")
    command = ["msgfmt", "--check-format", "--use-fuzzy", *flags, "--output-file=-", "-"]
    done = subprocess.run(command, input=content.encode(), capture_output=True, check=False)
    return done.stderr.decode() if done.returncode else ""


@pytest.fixture
def fill(tmp_path):
    return lambda *arguments, **options: translated(tmp_path / "app.po", *arguments, **options)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_only_untranslated_entries_change(fill, end):
    template = header() + (
        '\n#, fuzzy\n#~| msgid "Older"\n#~ msgid "Old"\n#~ msgstr ""\n'
        '\n#  Odd   spacing\n#: a.c:1\n{}#| msgid "Opens"\nmsgid\t"Op"\n  "en"\nmsgstr "{}"\n'
        'msgid "Kept"\nmsgstr  ""\n"Be" \n"hal\u2028ten"\n\n\n'
        '#, fuzzy\nmsgid "Unsure"\nmsgstr "Unsicher"\n'
        '\n#,{}c-format\nmsgctxt "menu"\nmsgid "\\nSave \\"%s\\" \\n"\nmsgstr {}'
    )
    before = template.format("", "", "", '""')
    after = template.format("#, fuzzy\n", "OPEN", " fuzzy,", '""\n"\\n"\n"SAVE \\"%s\\" \\n"')
    assert fill(before.replace("\n", end), Fake(lambda text: shout(text).strip())) == after.replace(
        "\n", end
    )
    assert fill(after) == after


@pytest.mark.parametrize(
    ("rule", "forms"),
    [
        (JAPANESE, ["%d FILES"]),
        (GERMAN, ["ONE FILE", "%d FILES"]),
        (RUSSIAN, ["%d FILES"] * 3),  # the first form also serves 21
        (ARABIC, ["%d FILES", "ONE FILE", *["%d FILES"] * 4]),
        (PLACEHOLDER, ["ONE FILE", "%d FILES"]),
    ],
)
def test_there_is_a_form_for_each_plural(fill, rule, forms):
    result = fill(header(rule) + entry("One file", plural="%d files", flags="c-format"))
    assert result == header(rule) + entry(
        "One file", *forms, plural="%d files", flags="fuzzy, c-format"
    )


def test_a_template_gets_its_language_plural_rule_and_charset(fill):
    template = header(PLACEHOLDER, "CHARSET") + entry(
        "%d café", plural="%d cafés", flags="c-format"
    )
    polish = compiled(fill(template, to="pl"))
    assert [polish.plural(n) for n in (1, 2, 5, 22)] == [0, 1, 2, 1]
    assert [polish.ngettext("%d café", "", n) % n for n in (1, 5)] == ["1 CAFÉ", "5 CAFÉS"]
    assert polish.info()["language"] == "pl"
    assert "nplurals=1;" in fill(header(PLACEHOLDER, language="ja") + entry("a cat", plural="cats"))


def test_a_missing_plural_rule_is_a_warning_and_a_missing_header_is_added(fill, capsys):
    assert parsed(fill(entry("café", plural="cafés")))["café"].string == ("CAFÉ", "CAFÉS")
    assert "--to" in capsys.readouterr().err
    assert "charset=UTF-8" in fill(entry("café"))


def test_a_partly_filled_entry_loses_nothing(fill):
    result = fill(
        header(RUSSIAN) + entry("cat", "кот", "", plural="cats") + entry("dog", flags="fuzzy")
    )
    cat = entry("cat", "кот", "CATS", "CATS", plural="cats", flags="fuzzy")
    assert result == header(RUSSIAN) + cat + entry("dog", "DOG", flags="fuzzy")


def test_approved_translations_are_reused(fill):
    approved = entry("Open", "Öffnen", context="verb") + entry(
        "%s of %d", "%2$d: %1$s", flags="c-format"
    )
    approved += entry("cat", "Katze", "Katzen", plural="cats") + entry(
        "Close", "Nah", flags="fuzzy"
    )
    new = (
        entry("Open")
        + entry("%s of %d", flags="c-format", context="x")
        + entry("cat", plural="cats", context="x")
    )
    new += (
        entry("cat", context="y")
        + entry("Close", context="x")
        + entry("Open", plural="Opens", context="y")
    )
    result = parsed(fill(header() + new + approved, search := Fake()))
    messages = list(result)[1:7]
    expected = ["Öffnen", "%2$d: %1$s", ("Katze", "Katzen"), "Katze", "CLOSE", ("Öffnen", "OPENS")]
    assert [message.string for message in messages] == expected and all(
        message.fuzzy for message in messages
    )
    assert search.asked == ["Close", "Opens"]


def test_a_translation_is_not_reused_where_it_would_break_the_format(fill):
    result = fill(
        header() + entry("%d left", "Übrig") + entry("%d left", flags="c-format", context="x")
    )
    assert compiled(result).pgettext("x", "%d left") % 3 == "3 LEFT"


FORMATS = {
    "c": ("%s", "%d"),
    "python": ("%(name)s", "%(count)d"),
    "python-brace": ("{name}", "{count}"),
    "possible-python": ("%s", "%d"),
    "javascript": ("%s", "%d"),
    "php": ("%1$s", "%2$d"),
    "java": ("{0}", "{1}"),
    "csharp": ("{0}", "{1}"),
    "qt": ("%1", "%2"),
    "kde": ("%1", "%2"),
    "perl": ("%s", "%d"),
    "objc": ("%s", "%d"),
    "perl-brace": ("{name}", "{count}"),
    "sh": ("$name", "${count}"),
    "lisp": ("~a", "~d"),
}
CARELESS = [
    lambda text: " ".join(reversed(text.split())),
    lambda text: text.split()[0],
    lambda text: f"{text} 100% {{ $ ~",
    lambda text: f"{text} {text}",
    lambda text: f"l'{text}",
]


def every_format(rule):
    entries = []
    for kind, (name, count) in FORMATS.items():
        flags, many = f"{kind}-format", f"in {name} are {count} files\\n"
        for number, one in enumerate([many, f"in {name} is one\\n", "one\\n", f"just {count}\\n"]):
            entries += [entry(one, plural=many, flags=flags, context=f"{kind} {number}")]
        entries += [entry(many, flags=flags, context=kind)]
    return header(rule) + "".join(entries)


@pytest.mark.parametrize(
    ("rule", "translate"), list(itertools.product([GERMAN, RUSSIAN, JAPANESE], [shout, *CARELESS]))
)
def test_msgfmt_accepts_the_result_whatever_the_model_says(fill, rule, translate):
    result = fill(every_format(rule), Fake(translate))
    assert not msgfmt(result, "--check-header")
    assert translate is not shout or result.count("#, fuzzy") == 5 * len(FORMATS)


@pytest.mark.parametrize("translate", [shout, *CARELESS])
def test_python_can_format_the_result_whatever_the_model_says(fill, translate):
    result = compiled(fill(every_format(GERMAN), Fake(translate)))
    text = "in %s are %d files\n"
    assert "7" in result.pgettext("possible-python", text) % ("x", 7)
    assert "7" in result.pgettext("python-brace", "in {name} are {count} files\n").format(
        name="x", count=7
    )


def test_java_gets_its_apostrophes_doubled(fill):
    result = fill(
        header() + entry("The tree {0}", flags="java-format"), Fake({"The tree {0}": "L'arbre {0}"})
    )
    assert parsed(result)["The tree {0}"].string == "L''arbre {0}"


def test_what_cannot_be_translated_stays_empty_with_a_warning(fill, capsys):
    source = (
        header()
        + entry("\\033[1mBold")
        + entry("%d left", flags="c-format")
        + entry("word " * 4000)
        + entry("x")
    )
    assert fill(source, Fake(lambda text: {"%d left": "übrig", "x": ""}.get(text, text))) == source
    warnings = [
        line for line in capsys.readouterr().err.splitlines() if ": left untranslated" in line
    ]
    numbers = [n for n, line in enumerate(source.split("\n"), 1) if line.startswith("msgid")][1:]
    assert len(warnings) == 4 and all(
        f"line {n}:" in line for n, line in zip(numbers, warnings, strict=True)
    )


def test_a_truncated_translation_is_written_with_a_warning(fill, capsys):
    assert parsed(fill(header() + entry("Open"), Fake(truncated=["Open"])))["Open"].string == "OPEN"
    assert "app.po, line 8: the translation was cut" in capsys.readouterr().err


@pytest.mark.parametrize(("word", "charset"), [("Œuvre", "iso-8859-15"), ("„Łódź“", "utf-8")])
def test_the_charset_changes_only_if_it_must(fill, word, charset):
    source = (header(charset="ISO-8859-15") + entry("Price", "Prix en €") + entry("Work")).encode(
        "iso-8859-15"
    )
    result = parsed(fill(source, Fake({"Work": word})))
    assert (result.charset, result["Price"].string, result["Work"].string) == (
        charset,
        "Prix en €",
        word,
    )


def test_a_filled_catalogue_has_no_byte_order_mark(fill):
    done = codecs.BOM_UTF8 + (header() + entry("a", "b")).encode()
    assert fill(done) == done
    assert fill(done + entry("c").encode()) == done[3:] + entry("c", "C", flags="fuzzy").encode()


@pytest.mark.parametrize(
    ("text", "language", "mention"),
    [
        ('msgid "a"\nmsgstr "b\n', None, "line 2"),
        ('msgid "a"\nmsgstr ""\n\nmsgid "b"\n', None, "line 4"),
        ('msgid "a"\nmsgid "b"\nmsgstr ""\n', None, "line 1"),
        ('msgid "a"\nmsgid_plural "b"\nmsgstr[1] ""\n', None, "line 1"),
        ('msgid "a"\nmsgstr ""\n<<<<<<< HEAD\n', None, "line 3"),
        ("", None, "no gettext entries"),
        (header(charset="klingon"), None, "klingon"),
        (header(), "xyzzy", "xyzzy"),
        (header(language="de"), "fr", "Language of .* is German"),
    ],
)
def test_a_bad_catalogue_is_refused(fill, text, language, mention):
    with pytest.raises(KformerError, match=mention):
        fill(text, to=language)


def test_escapes_in_a_header_stay_as_they_are_when_it_gains_a_field(fill):
    text = (
        'msgid ""\nmsgstr ""\n"Last-Translator: J\\303\\274rgen\\n"\n'
        '"Content-Type: text/plain; charset=UTF-8\\n"\n'
    )
    result = fill(text + entry("Open"), to="de")
    assert result.startswith(text) and "Language: de" in result


def test_approved_text_means_the_same_after_the_switch_to_utf8(fill):
    text = (
        header(charset="cp1252")
        + entry("quote", "„a“")
        + '\nmsgid "door"\nmsgstr "T\\374r"\n'
        + entry("city")
    )
    messages = compiled(fill(text.encode("cp1252"), Fake({"city": "Łódź"})).decode())
    assert list(map(messages.gettext, ["quote", "door", "city"])) == ["„a“", "Tür", "Łódź"]


@pytest.mark.parametrize("approved", [b"\x84a\x93", b"\\204a\\223"])
def test_bytes_that_the_declared_charset_has_no_letter_for_are_not_converted(fill, approved):
    text = (
        (header(charset="ISO-8859-1") + entry("quote", "X") + entry("city"))
        .encode()
        .replace(b"X", approved)
    )
    with pytest.raises(KformerError, match="--encoding"):
        fill(text, Fake({"city": "Łódź"}))
    assert (
        compiled(fill(text, Fake({"city": "Łódź"}), encoding="cp1252").decode()).gettext("quote")
        == "„a“"
    )
