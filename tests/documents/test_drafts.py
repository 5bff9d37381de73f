"""A draft is never taken for approved, and its note helps the reviewer."""

import json
from xml.etree import ElementTree

import polib
import pytest

import kformer
from kformer.documents.nearest import nearest_entries
from kformer.formats.document import Original
from kformer.formats.draft_list import read_drafts
from kformer.formats.json_tree import parse_json
from kformer.support.messages import KformerError
from tests.documents.fakes import Fake, fill
from tests.documents.test_catalogue import entry, header
from tests.documents.test_resources import GERMAN, POLISH, unit, write, xliff12

APPROVED = ("Delete the layer", "Ebene -- <löschen>")


@pytest.fixture
def project(tmp_path):
    """Return the paths of a source, its translation with two drafts, and their list."""
    source = write(tmp_path / "en.json", '{"a": "dog", "b": {"c": "cat", "d": ["cow"]}}')
    out = write(tmp_path / "de.json", '{"a": "Hund"}')
    assert "de.drafts.txt" in str(fill(source, out, model=GERMAN))
    return source, out, tmp_path / "de.drafts.txt"


def listed(path):
    return [json.loads(line) for line in path.read_text().splitlines() if not line.startswith("#")]


def test_plain_jsons_drafts_are_listed_and_not_learnt_in_either_direction(project):
    source, out, drafts = project
    assert [(line["key"], line["draft"]) for line in listed(drafts)] == [
        (["b", "c"], "CAT"),
        (["b", "d", 0], "COW"),
    ]
    assert (
        list(kformer.read_corpus(source, out))
        == list(kformer.read_corpus(source.parent))
        == [("dog", "Hund")]
    )
    assert list(kformer.read_corpus(out, source)) == [("Hund", "dog")]


def test_a_draft_is_not_reused_and_stays_listed(project):
    source, out, drafts = project
    write(source, json.dumps(json.loads(source.read_text()) | {"e": "cat"}))
    counts = fill(source, out, model=GERMAN)
    assert (counts.from_model, counts.from_memory, counts.fuzzy) == (1, 0, 2) and len(
        listed(drafts)
    ) == 3


@pytest.mark.parametrize("saved", ["plain", "crlf", "bom", "utf-16"])
def test_editing_a_draft_or_deleting_its_line_approves_it(project, saved):
    source, out, drafts = project
    write(out, out.read_text().replace("CAT", "Katze"))
    assert dict(kformer.read_corpus(source, out)) == {"dog": "Hund", "cat": "Katze"}
    write(
        drafts,
        "".join(line for line in drafts.read_text().splitlines(True) if "COW" not in line),
        saved,
    )
    assert len(list(kformer.read_corpus(source, out))) == 3
    fill(source, out, model=GERMAN)
    assert not drafts.exists()


@pytest.mark.parametrize(
    "line", ["<<<<<<< HEAD", '{"key": "a"}', '{"key": [[]], "draft": ""}', "[" * 100_000]
)
def test_a_damaged_list_is_refused_and_stays(project, line):
    source, out, drafts = project
    before = write(drafts, f"{drafts.read_text()}{line}\n").read_bytes()
    with pytest.raises(KformerError, match=r"de\.drafts\.txt, line 4"):
        fill(source, out, model=GERMAN)
    assert drafts.read_bytes() == before


def test_a_near_match_is_a_draft(tmp_path):
    source = write(tmp_path / "en.json", '{"status": "Open", "menu": "Open..."}')
    out = write(tmp_path / "de.json", '{"status": "Offen"}')
    fill(source, out, model=GERMAN)
    (draft,) = listed(tmp_path / "de.drafts.txt")
    assert (
        draft["draft"] == "Offen..."
        and "a near match; nearest approved: Open -> Offen" in draft["note"]
    )
    assert list(kformer.read_corpus(source, out)) == [("Open", "Offen")]


def note_of(tmp_path, kind, source, search=None):
    """Fill one message in this kind of file, and return its note as another reader finds it."""
    options = {
        "search": search,
        "model": GERMAN,
        "memory": [write(tmp_path / "old.tsv", "\t".join(APPROVED))],
    }
    contents = {
        "po": header() + entry(source),
        "xlf": xliff12(unit(1, source)),
        "xml": f'<resources><string name="a">{source}</string></resources>',
    }
    out = tmp_path / f"b.{kind}"
    fill(
        write(tmp_path / f"a.{kind}", contents.get(kind, json.dumps({"a": source}))), out, **options
    )
    if kind == "po":
        return polib.pofile(str(out))[0].tcomment
    if kind == "json":
        return listed(tmp_path / "b.drafts.txt")[0]["note"]
    if kind == "arb":
        return json.loads(out.read_text())["@a"]["x-kformer"]
    parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
    texts = (element.text or "" for element in ElementTree.parse(out, parser).iter())
    return next(text for text in texts if "kformer" in text).replace("- -", "--")


@pytest.mark.parametrize("kind", ["po", "xlf", "xml", "json", "arb"])
def test_a_drafts_note_gives_its_nearest_approved_entry(tmp_path, kind):
    assert " -> ".join(APPROVED) in note_of(tmp_path, kind, "Delete all layers")


def test_the_reviewer_is_told_of_a_draft_that_equals_its_source(tmp_path, capsys):
    assert "same as its source" in note_of(tmp_path / "a", "po", "Viewport", Fake(str))
    assert "the draft is the same as its source: 1 (line 8)" in capsys.readouterr().err
    fill(write(tmp_path / "a.md", "\nViewport\n"), tmp_path / "b.md", Fake(str), GERMAN)
    assert "line 2: check the translation: it is the same as its source" in capsys.readouterr().err
    assert "same" not in note_of(tmp_path / "b", "po", "%s: %d", Fake(str))


def test_the_nearest_entry_shares_the_rare_words():
    approved = [(f"Open the {thing}", thing) for thing in ("file", "door", "menu", "folder")]
    approved += [("Bake lightmaps", "bake"), ("删除图层", "layer")]
    nearest = nearest_entries(["Open the lightmap", "删除图层吗", "Quux"], approved)
    assert {source: pair[1] for source, pair in nearest.items()} == {
        "Open the lightmap": "bake",
        "删除图层吗": "layer",
    }


@pytest.mark.parametrize(
    ("moved", "keys"),
    [
        ({"b.c": "CAT", "b.d": ["COW"]}, [["b.c"], ["b.d", 0]]),
        ({"b": {"c": "CAT", "d": ["Ochse", "COW"]}}, [["b", "c"], ["b", "d", 1]]),
        ({"b.c": "CAT", "b.d": ["Ochse", "COW"]}, [["b.c"], ["b.d", 1]]),
        ({"b": {"x": "CAT", "y": ["COW"]}}, [["b", "x"], ["b", "y", 0]]),
        ({"b": {"c": {"x": "CAT"}, "d": []}, "y": "COW"}, [["b", "c", "x"], ["y"]]),
    ],
)
def test_a_draft_that_has_moved_stays_a_draft(project, moved, keys):
    source, out, drafts = project
    write(out, json.dumps({"a": "Hund"} | moved))
    write(source, json.dumps({"a": "dog"} | moved).lower())
    assert "CAT" not in dict(kformer.read_corpus(source, out)).values()
    assert fill(source, out, model=GERMAN).fuzzy == 2
    assert [line["key"] for line in listed(drafts)] == keys


def test_an_edited_draft_is_approved_though_its_text_stands_elsewhere(project):
    source, out, drafts = project
    write(out, json.dumps({"a": "CAT", "b": {"c": "Katze", "d": ["Kuh"]}}))
    fill(source, out, model=GERMAN)
    assert not drafts.exists()


def test_many_equal_drafts_are_followed_with_a_line_each(tmp_path):
    count = 20_000  # at which comparing each line with each string would take minutes
    lines = (json.dumps({"key": ["old", number], "draft": "X"}) for number in range(count))
    write(tmp_path / "de.drafts.txt", "\n".join(lines))
    root = parse_json(Original.of(json.dumps({"new": ["X"] * count})))
    drafts = read_drafts(tmp_path / "de.json", root)
    assert [line["key"] for line in drafts.values()] == [["new", number] for number in range(count)]


def test_a_draft_whose_source_has_changed_is_reported(tmp_path, capsys):
    messages = {"a": "cat", "n_one": "{{count}} dog", "n_other": "{{count}} dogs"}
    source = write(tmp_path / "en.json", json.dumps(messages, indent=1))
    for _ in range(2):
        fill(source, tmp_path / "pl.json", model=POLISH)
    assert "another source" not in capsys.readouterr().err

    write(source, json.dumps(messages | {"a": "cow", "n_one": "{{count}} ox"}, indent=1))
    counts = fill(source, tmp_path / "pl.json", model=POLISH)
    warning = "en.json, line 2: check its draft, which was made for another source: 'cat'"
    assert warning in capsys.readouterr().err
    assert "drafted for another source: 2 (lines 2, 4)" in str(counts)
