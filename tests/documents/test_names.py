"""A path's language is read alike for a memory, a folder, two files and a file to fill."""

import json
from pathlib import Path

import pytest

import kformer
from kformer.formats.file_names import pair_in_name, split_name
from kformer.support.messages import KformerError
from tests.documents.fakes import fill
from tests.documents.test_catalogue import entry, header
from tests.documents.test_resources import GERMAN, unit, write, xliff12

DOG = '{"a": "dog"}'
NAMED = {
    "hi": "messages.hi.xlf hi.po app_hi.arb hi/app.json hi/help.md help.hi.md",
    "fil": "fil.po fil/app.json messages.fil.xlf app_fil.arb fil/help.md",
    "fil-PH": "app_fil_PH.po",
    "pt-BR": "pt-br.json app_pt_br.arb pt-br/help.md film.pt-br.srt",
    "de-CH": "de-ch.json",
    "zh-TW": "zh-tw.json",
    "zh-Hans": "zh-hans.json",
    "fr-CA": "fr-ca.po",
    "en-GB": "en-gb.json",
    "ca-ES": "ca-es.json",
    "de": "en-de.xlf app-de.po de/LC_MESSAGES/hr.po values-de/strings.xml",
    "it": "fr-it.xlf",
}
UNNAMED = (
    "app.json doc.md new.json bar.json out.json sign_in.json say_hi.json send_sms.json "
    "src/app.json hi.md ast.md film.hi.srt film.sdh.srt de/project/app.po values/strings.xml"
)


@pytest.fixture(autouse=True)
def in_a_folder_named_as_french(tmp_path, monkeypatch):
    (tmp_path / "fr").mkdir()
    monkeypatch.chdir(tmp_path / "fr")


@pytest.mark.parametrize(
    ("name", "language"), [(name, tag) for tag, names in NAMED.items() for name in names.split()]
)
def test_these_name_a_language(name, language):
    assert split_name(Path(name)).language == language


@pytest.mark.parametrize("name", UNNAMED.split())
def test_these_name_none(name):
    assert split_name(Path(name)).language is None


def test_a_locale_is_no_pair():
    assert pair_in_name(Path("zh-tw.tsv")).pair is None
    assert pair_in_name(Path("ca-es.tsv")).pair == ("ca", "es")


@pytest.mark.parametrize("name", ["messages.hi.xlf", "fil.po", "fr-ca.po", "en_GB.po"])
def test_a_memory_named_as_another_language_is_refused_with_advice_that_helps(name):
    xliff = xliff12(unit(1, "dog", "<target>x</target>"), languages='source-language="en"')
    memory = write(Path(name), xliff if name.endswith(".xlf") else header() + entry("dog", "x"))
    with pytest.raises(KformerError, match=r"German \(de\); give a memory for the model"):
        fill(write(Path("en.json"), DOG), Path("de.json"), model=GERMAN, memory=[memory])


@pytest.mark.parametrize(
    ("source", "target", "language"),
    [
        ("app_en.arb", "app_hi.arb", "hi"),
        ("en.json", "fil.json", "fil"),
        ("en-us.json", "pt-br.json", "pt-BR"),
        ("en/pages/home.json", "de/pages/home.json", "de"),
        ("en/user_id.json", "de/user_id.json", "de"),
        ("hr/en.json", "hr/de.json", "de"),
        ("de/project/app.json", "de/project/app.pl.json", "pl"),
    ],
)
def test_a_folder_and_two_files_agree(source, target, language):
    paths = [write(Path("c", source), DOG), write(Path("c", target), '{"a": "x"}')]
    for corpus in kformer.read_corpus("c"), kformer.read_corpus(*paths):
        assert list(corpus) == [("dog", "x")]
        assert corpus.languages.target == language


@pytest.mark.parametrize("pattern", ["{language}/{topic}.json", "{topic}/{language}.json"])
def test_topics_that_look_like_languages_are_not_paired(pattern):
    for topic in "hr", "it":
        for language in "en", "de":
            path = Path("c", pattern.format(topic=topic, language=language))
            write(path, json.dumps({"a": f"{topic} {language}"}))
    assert dict(kformer.read_corpus("c")) == {"hr en": "hr de", "it en": "it de"}


def content_for(name):
    contents = {".json": DOG, ".pot": header() + entry("dog")}
    return contents.get(Path(name).suffix, "A dog.\n")


@pytest.mark.parametrize(
    ("source", "out"),
    [
        ("locales/en/pages/home.json", "locales/fr/pages/home.json"),
        ("home.json", "fr/pages/home.json"),
        ("docs/intro.md", "i18n/fr/docusaurus-plugin-content-docs/current/intro.md"),
        ("docs/intro.mdx", "i18n/fr/current/intro.mdx"),
        ("app.pot", "fr/pages/app.po"),
        ("fr/app.pot", "fr/app.po"),
        ("English.json", "French.json"),
    ],
)
@pytest.mark.parametrize("spelled", [Path, lambda name: Path(name).absolute()])
def test_an_output_in_another_languages_folder_is_refused(source, out, spelled):
    with pytest.raises(KformerError, match="named as French"):
        fill(write(Path(source), content_for(source)), spelled(out), model=GERMAN)


@pytest.mark.parametrize(
    ("source", "out"),
    [
        ("en/user_id.json", "de/user_id.json"),
        ("en/hr.json", "de/hr.json"),
        ("en/hr/a.json", "de/hr/b.json"),
        ("user_id.json", "user_id.de.json"),
        ("templates/hr.pot", "de/hr.po"),
        ("project/app.json", "project/out.json"),
        ("docs/intro.mdx", "out/intro.mdx"),
    ],
)
@pytest.mark.parametrize("spelled", [Path, lambda name: Path(name).absolute()])
def test_what_both_paths_share_names_no_language(source, out, spelled):
    write(Path(source), content_for(source))
    fill(spelled(source), Path(out), model=GERMAN)
    assert "DOG" in Path(out).read_text()


def test_the_warning_names_the_file_that_has_the_translations(capsys):
    fill(write(Path("en.json"), DOG), write(Path("out.json"), '{"a": "x"}'), model=GERMAN)
    assert "out.json does not name the language" in capsys.readouterr().err


def test_an_arbs_locale_is_not_taken_from_a_name_that_misleads():
    fill(write(Path("en/hr.arb"), DOG), Path("de/hr.arb"), model=GERMAN)
    assert json.loads(Path("de/hr.arb").read_text())["@@locale"] == "de"
