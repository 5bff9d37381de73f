"""Filling never costs the only copy of a source, another file, or another run's work."""

import json
import os
import signal

import pytest

import kformer
from kformer.support.messages import KformerError
from tests.documents.fakes import Fake, fill
from tests.documents.test_catalogue import entry, header
from tests.documents.test_resources import GERMAN, keeps, unit, write, xliff12

SYMFONY = xliff12(unit(1, "a.dog", "<target>A dog</target>"), languages='source-language="en"')
PAGES = {
    "a.md": "A dog.\n",
    "a.html": "<p>A dog.</p>",
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\nA dog.\n",
}


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_a_page_is_replaced_by_its_translation_only_on_request(tmp_path, name, link):
    out = path = write(tmp_path / name, PAGES[name])
    if link:
        link(path, out := tmp_path / f"other-{name}")
    with pytest.raises(KformerError, match=r"is the source.*--overwrite"):
        fill(path, out, model=GERMAN)
    assert path.read_text() == PAGES[name]
    fill(path, out, model=GERMAN, overwrite=True)
    assert "A DOG." in out.read_text()


def test_symfonys_source_file_is_never_filled_in_place(tmp_path):
    path = write(tmp_path / "messages.en.xlf", SYMFONY)
    with pytest.raises(KformerError, match="holds the source"):
        fill(path, path, model=GERMAN, overwrite=True)
    fill(path, out := tmp_path / "messages.de.xlf", model=GERMAN)
    assert (
        path.read_text() == SYMFONY
        and "A DOG" in out.read_text()
        and 'target-language="de"' in out.read_text()
    )


@pytest.mark.parametrize(
    ("name", "source", "other"),
    [
        ("en.json", '{"a": "A dog"}', '{"name": "shop", "private": true}'),
        (
            "en.json",
            '{"name": "A cat", "a": "A dog"}',
            json.dumps(dict.fromkeys(["name", *"bcde"], "x")),
        ),
        (
            "a.xml",
            '<resources><string name="a">A dog</string></resources>',
            '<resources><color name="b"/></resources>',
        ),
        ("a.en.xlf", SYMFONY, xliff12(unit(1, "b.cat", "<target>Katze</target>"))),
    ],
)
def test_a_file_that_is_not_this_translation_is_added_to_only_on_request(
    tmp_path, name, source, other
):
    path = write(tmp_path / name, source)
    out = write(path.with_stem("other"), other)
    with pytest.raises(KformerError, match="too few of the keys"):
        fill(path, out, model=GERMAN)
    assert out.read_text() == other and len(list(tmp_path.iterdir())) == 2
    fill(path, out, model=GERMAN, overwrite=True)
    assert "A DOG" in out.read_text() and keeps(other.encode(), out.read_bytes())


def test_overwrite_does_not_mix_two_languages(tmp_path):
    source = write(tmp_path / "en.json", '{"a": "A dog", "b": "A cat"}')
    with pytest.raises(KformerError, match="French"):
        fill(source, write(tmp_path / "fr.json", '{"a": "Un chien"}'), model=GERMAN, overwrite=True)


def test_an_interrupted_overwrite_leaves_the_old_file(tmp_path):
    template = write(tmp_path / "a.pot", header() + "".join(entry(f"dog {n}") for n in range(100)))
    before = write(out := tmp_path / "de.po", header() + entry("dog 1", "Hund 1")).read_bytes()

    def search(rows, **_):
        if rows:
            os.kill(os.getpid(), signal.SIGINT)
        return Fake()(rows)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fill(template, out, search, GERMAN, overwrite=True)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert out.read_bytes() == before


@pytest.mark.parametrize("exists", [False, True])
def test_two_runs_at_once_keep_both_their_keys_and_drafts(tmp_path, exists):
    sources = [
        write(tmp_path / f"{key}.json", json.dumps({"old": "old", key: "dog"})) for key in "ab"
    ]
    out = tmp_path / "de.json"
    if exists:
        write(out, '{"old": "alt"}')

    def search(rows, **_):
        if rows:
            fill(sources[1], out, model=GERMAN)
        return Fake()(rows)

    fill(sources[0], out, search, GERMAN)
    assert json.loads(out.read_text()).keys() == {"old", "a", "b"}
    for source in sources:
        corpus = kformer.read_corpus(source, out)
        if exists:
            assert list(corpus) == [("old", "alt")]
        else:
            with pytest.raises(KformerError, match="unreviewed entry: 2"):
                list(corpus)
