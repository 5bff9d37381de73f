import re

import polib
import pytest
import srt

import kformer
from tests.helpers import PRETRAINED

CATALOGUE = """msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\\n"

#, c-format
msgid "A dog runs to %s.\\n"
msgstr ""

msgid "A man."
msgstr "Ein Herr."
"""
SUBTITLES = """1
00:00:01,000 --> 00:00:02,000
<i>A man in a blue shirt</i>

2
00:00:02,000 --> 00:00:04,000
<i>is standing on a ladder.</i>
"""


def test_a_catalogue_is_filled_with_placeholders_and_terms(here, tmp_path):
    (path := tmp_path / "de.po").write_text(CATALOGUE)
    (terms := tmp_path / "terms.tsv").write_text("dog\tKöter\n", encoding="utf-8")
    status, out, err = here("translate-file", PRETRAINED, path, "--out", path, "--glossary", terms)
    assert not status and not out and "1 of 2 entries filled" in err
    filled, approved = polib.pofile(str(path))
    assert filled.fuzzy and "Köter" in filled.msgstr % "x" and filled.msgstr.endswith("\n")
    assert not approved.fuzzy and approved.msgstr == "Ein Herr."


def test_a_sentence_over_two_cues_is_translated_as_one(here, tmp_path):
    (path := tmp_path / "en.srt").write_text(SUBTITLES)
    status, _, _ = here(
        "translate-file", PRETRAINED, path, "--out", tmp_path / "de.srt", "--beam-size", 1
    )
    cues = srt.parse((tmp_path / "de.srt").read_text(encoding="utf-8"))
    first, second = (re.fullmatch("<i>(.+)</i>", cue.content)[1] for cue in cues)
    whole = kformer.load(PRETRAINED).translate(
        "A man in a blue shirt is standing on a ladder.", beam_size=1
    )
    assert not status and f"{first} {second}" == whole


@pytest.mark.parametrize(
    ("arguments", "mention"),
    [
        ("missing.po --out old.po", "missing.po"),
        ("notes.txt --out old.po", "kformer translate"),
        ("old.po --out out.po", "line 1"),
        ("de.po --out .", "not a regular file"),
        ("de.po --out de.srt", "another format"),
        ("de.po --out old.po/de.po", "Cannot write"),
        ("de.po --out old.po --encoding klingon", "klingon"),
        ("de.po --out old.po --to xyzzy", "xyzzy"),
        ("de.po --out old.po", "--overwrite"),
        ("de.po --out old.po --overwrite", "not a model folder"),
    ],
)
def test_a_mistake_is_found_before_the_model_loads_and_changes_nothing(
    here, tmp_path, monkeypatch, arguments, mention
):
    monkeypatch.chdir(tmp_path)
    files = {"de.po": CATALOGUE, "old.po": "old", "notes.txt": "A dog."}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    status, out, err = here("translate-file", "nowhere", *arguments.split())
    assert status == 1 and not out and len(err.splitlines()) == 1 and mention in err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files
