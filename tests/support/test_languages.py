"""A model knows its languages, and no file is filled, read or scored in others."""

import gettext
import json
import re
import shutil
from pathlib import Path

import pytest

import kformer
from tests.documents.test_resources import unit, xliff12
from tests.helpers import PRETRAINED, TINY, TRAINING, random_model, write_corpus

PLURAL = '\nmsgid "%d file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
QUICK = {"steps": 1, "settings": TINY | {"data.held_out": 2}}


def catalogue(language):
    header = f"Language: {language}\\nContent-Type: text/plain; charset=UTF-8\\n"
    return f'msgid ""\nmsgstr "{header}"\n{PLURAL}'


def model_of(languages):
    config = json.loads((shutil.copytree(PRETRAINED, Path("M")) / "config.json").read_text())
    Path("M/config.json").write_text(json.dumps(config | {"languages": languages}))
    return "M"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def shipped():
    return kformer.load(PRETRAINED)


@pytest.mark.parametrize(
    ("name", "text", "arguments"),
    [
        ("app.po", catalogue("fr"), "--out app.po"),
        ("app.pot", catalogue(""), "--out new.po --to fr"),
        ("app.pot", catalogue(""), "--out fr.po"),
        ("app.po", catalogue("de"), "--out fr.po"),
        ("app.po", catalogue("fr_FR_formal"), "--out app.po"),
        ("plugin-fr_FR.po", catalogue(""), "--out plugin-fr_FR.po"),
        ("messages_fr.po", catalogue(""), "--out new.po"),
        (
            "app.fr.xlf",
            xliff12(unit(1, "a", "<target>b</target>"), languages='source-language="en"'),
            "--out b.xlf",
        ),
        ("en.json", '{"a": "b"}', "--out fr_CA/app.json"),
        (
            "film.vtt",
            "WEBVTT\nLanguage: fr\n\n00:01.000 --> 00:02.000\nUn chien.\n",
            "--out new.vtt",
        ),
        ("film.fr.srt", "1\n00:00:01,000 --> 00:00:02,000\nUn chien.\n", "--out new.srt"),
    ],
)
def test_a_file_in_another_language_is_refused_and_both_are_named(
    here, shouting, name, text, arguments
):
    Path(name).write_text(text)
    status, _, err = here("translate-file", PRETRAINED, name, *arguments.split())
    assert (
        status == 1 and "French" in err and re.search("German|English", err) and not shouting.loads
    )
    assert list(Path().iterdir()) == [Path(name)] and Path(name).read_text() == text


def test_a_country_suits_its_language_but_another_script_does_not(here, shouting):
    for language in "de_AT", "zh_TW":
        Path(f"{language}.po").write_text(catalogue(language))
    assert "warning" not in here("translate-file", PRETRAINED, "de_AT.po", "--out", "de_AT.po")[2]
    assert "%d FILES" in Path("de_AT.po").read_text()
    assert here("translate-file", model_of(["en", "zh"]), "zh_TW.po", "--out", "zh_TW.po")[0] == 1


def test_with_unknown_languages_it_goes_on_and_says_so(here, shouting):
    Path("fr.po").write_text(catalogue("fr"))
    status, _, err = here("translate-file", model_of(None), "fr.po", "--out", "fr.po")
    assert (
        not status
        and "languages are not known" in err
        and shouting.real_load("M").languages is None
    )


@pytest.mark.parametrize(
    "header", ["", r"en\nPlural-Forms: nplurals=2; plural=n != 1;\nLanguage-Team: KDE"]
)
def test_a_template_takes_its_language_and_plural_rule_from_the_model(here, shouting, header):
    Path("app.pot").write_text(catalogue(header))
    out = here("translate-file", model_of(["en", "pl"]), "app.pot", "--out", "-")[1]
    assert "Language: pl" in out and "msgstr[2]" in out
    assert list(map(gettext.c2py(re.search("plural=(.*?);", out)[1]), (1, 2, 5, 22))) == [
        0,
        1,
        2,
        1,
    ]


@pytest.mark.parametrize(
    "content",
    [
        "de,en\nVierbeiner,dog\n",
        "en,fr,de\ndog,chien,Vierbeiner\n",
        "French;German;English\nchien;Vierbeiner;dog\n",
        "dog,chien,EN,FR\ndog,Vierbeiner,EN,DE\nbeach,plage,EN,FR\n",
        "Term (German),Term (English)\nVierbeiner,dog\n",
        "term,translation,language\ndog,chien,fr\ndog,Vierbeiner,de\n",
        "dog,chien,English,French\ndog,Vierbeiner,English,German\n",
        "term,definition,translation\ndog,An animal that barks,Vierbeiner\n",
    ],
)
def test_a_glossarys_columns_follow_the_model(shipped, content):
    Path("terms.csv").write_text(content)
    text = "A dog runs on the beach."
    assert shipped.translate(text, glossary="terms.csv") == shipped.translate(
        text, glossary={"dog": "Vierbeiner"}
    )


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        (b"en,fr\ndog,chien\n", "French"),
        (b"dog,Hund,chien\ncat,Katze,chat\n", "under the header en,de"),
        (b"term,definition\ndog,An animal\n", "no column of translations"),
        (b"en,de\ndoor,T\xfcr\n", "save the glossary as UTF-8"),
    ],
)
def test_an_ambiguous_glossary_is_refused_with_advice_that_can_be_followed(
    shipped, content, mention
):
    Path("terms.csv").write_bytes(content)
    with pytest.raises(kformer.KformerError, match=mention) as error:
        shipped.translate("A dog.", glossary="terms.csv")
    assert "--" not in str(error.value)


def test_a_glossary_that_matches_nothing_is_reported(shipped, capsys):
    shipped.translate(["A dog runs."], glossary={"Hund": "dog"})
    assert "no term of the glossary" in capsys.readouterr().err


def test_kept_translations_are_not_scored_against_the_sources(here):
    Path("test.csv").write_text("de,en\nEin Hund rennt.,A dog runs.\n")
    Path("ours.txt").write_text("Ein Hund rennt.\n")
    assert "give --columns" in here("evaluate", "ours.txt", "test.csv")[2]
    assert "BLEU 100" in here("evaluate", "ours.txt", "test.csv", "--columns", "en,de")[1]


def test_subtitles_may_have_any_name_and_get_their_new_language(here, shouting):
    for name in "my.vtt", "Let.it.be.vtt", "film.en.vtt":
        Path(name).write_text("WEBVTT\nLanguage: en\n\n00:01.000 --> 00:02.000\nA dog.\n")
        status = here("translate-file", PRETRAINED, name, "--out", name, "--overwrite")[0]
        assert not status and "Language: de" in Path(name).read_text()


def test_a_test_sets_columns_follow_the_model(shipped):
    source = "A dog runs on the beach."
    Path("test.csv").write_text(f"de,fr,en\n{shipped.translate(source)},Un chien.,{source}\n")
    assert shipped.evaluate("test.csv").bleu == pytest.approx(100)
    with pytest.raises(kformer.KformerError, match="put the source first"):
        shipped.evaluate(*write_corpus(Path(), TRAINING[:3])[::-1])


@pytest.mark.parametrize(
    ("files", "languages"),
    [
        ({"a.fr": "Oui", "a.pt-BR": "Sim"}, ("fr", "pt-BR")),
        ({"a_en.txt": "Yes", "a_zh_TW.txt": "是"}, ("en", "zh-TW")),
        ({"a.src": "Oui", "a.tgt": "Sim"}, None),
        ({"a.csv": "id,French,Polish\n1,Oui,Tak"}, ("fr", "pl")),
        ({"news.fr-pl.tsv": "Oui\tTak"}, ("fr", "pl")),
        ({"pt-br.tsv": "Yes\tSim"}, None),
        ({"en-fr.tsv": "en\tde\nYes\tJa"}, ("en", "de")),
        ({"a.en": "Good morning.", "a.ts": "Avuxeni."}, ("en", "ts")),
        ({"a.eng": "Yes", "a.arb": "نعم"}, ("en", "ar")),
        (
            {
                "a.fr.xlf": xliff12(
                    unit(1, "a", "<target>b</target>"), languages='source-language="en"'
                )
            },
            ("en", "fr"),
        ),
        ({"a.po": catalogue("uk") + '\nmsgid "Yes"\nmsgstr "Так"'}, ("en", "uk")),
    ],
)
def test_a_corpus_gives_its_languages(files, languages):
    for name, text in files.items():
        Path(name).write_text(text + "\n")
    assert list(corpus := kformer.read_corpus(*files)) and corpus.languages.pair == languages


@pytest.mark.slow
def test_a_run_learns_its_languages_and_passes_them_on(capsys):
    assert kformer.train(*write_corpus(Path(), TRAINING[:60]), out="parent", **QUICK).languages == (
        "en",
        "de",
    )
    Path("backwards.tsv").write_text(
        "de\ten\n" + "".join(f"{de}\t{en}\n" for en, de in TRAINING[:60])
    )
    Path("french.tsv").write_text("en\tfr\n" + "".join(f"{en}\t{de}\n" for en, de in TRAINING[:60]))
    for steps in 1, 2:
        tuned = kformer.train(
            "backwards.tsv", out="tuned", from_model="parent", steps=steps, resume=True
        )
    assert tuned.languages == ("en", "de") and "source is column 2" in capsys.readouterr().err
    kformer.train("backwards.tsv", out="tuned", languages="en,de_AT", resume=True)
    assert kformer.train("backwards.tsv", out="tuned", resume=True).languages == ("en", "de-AT")
    with pytest.raises(kformer.KformerError, match=r"French.*--languages"):
        kformer.train("french.tsv", out="french", from_model="parent", steps=1)
    capsys.readouterr()
    kformer.train("french.tsv", out="french", from_model="parent", steps=1, languages="en,fr")
    assert (
        kformer.load("french").languages == ("en", "fr")
        and "starting model" not in capsys.readouterr().err
    )
    with pytest.raises(kformer.KformerError, match="put the source first"):
        kformer.train("corpus.de", "corpus.en", out="reversed", languages="en,de", **QUICK)


def test_an_import_and_its_export_know_them(imported):
    assert kformer.load(imported("t5")).languages == ("en", "de")
    version = kformer.export(imported("t5"), "out", format="ctranslate2")
    assert json.loads((version / "assets.extra/kformer.json").read_text())["languages"] == [
        "en",
        "de",
    ]


@pytest.mark.slow
def test_load_fit_and_save_keep_what_the_folder_knew(imported):
    import keras

    translator = kformer.load(imported("tc-big"))
    translator.model.compile("adam", kformer.SmoothedCrossEntropy())
    translator.model.fit(
        kformer.batches(TRAINING[:4], translator.tokenizer), verbose=0, shuffle=False
    )
    translator.model.save("model.keras")
    before = json.loads((imported("tc-big") / "config.json").read_text())
    for model in translator.model, keras.saving.load_model("model.keras"):
        kformer.save(model, translator.tokenizer, "saved", extra_length=7)
        after = json.loads(Path("saved/config.json").read_text())
        assert (
            after["origin"] == before["origin"] | {"fine_tuned": True}
            and after["origin"]["license"]
        )
        assert (after["languages"], after["decoding"]) == (
            before["languages"],
            before["decoding"] | {"extra_length": 7},
        )


def test_a_model_of_ones_own_gets_the_safe_settings_and_any_languages_given(tokenizer):
    kformer.save(
        model := random_model(vocab_size=len(tokenizer)), tokenizer, "own", languages="en,sw"
    )
    decoding = json.loads(Path("own/config.json").read_text())["decoding"]
    assert all(decoding[name] for name in ("protect", "recase", "lookahead", "keep_lines"))
    assert kformer.load("own").languages == ("en", "sw")
    assert kformer.Translator(model, tokenizer).translate("  %s:\n\n- 1") == "  %s:\n\n- 1"
