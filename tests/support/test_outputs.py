"""kformer replaces only what it wrote, or what it was told to replace."""

import os
import shutil
from pathlib import Path

import pytest

import kformer
from tests.documents.fakes import shout
from tests.helpers import PATIENCE, PRETRAINED, start_python

TEMPLATE = (
    'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\nmsgid "Open"\nmsgstr ""\n'
)
SUBTITLES = "1\n00:00:01,000 --> 00:00:02,000\nA dog.\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(PRETRAINED, "M")
    made = {
        "app.pot": TEMPLATE,
        "de.po": TEMPLATE,
        "film.srt": SUBTITLES,
        "test.tsv": "A dog.\tEin Hund.\n",
    }
    made |= dict.fromkeys(
        ["keep.po", "film.mkv", "terms.csv", "deepl.de", "ours.de"], "Ein Hund.\n"
    )
    for name, content in made.items():
        (tmp_path / name).write_text(content)
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        "translate-file M app.pot --out keep.po",
        "translate-file M film.srt --out film.mkv",
        "translate-file M film.srt --out terms.csv",
        "translate-file M film.srt --out M/model.weights.h5",
        "evaluate M test.tsv --translations deepl.de",
        "evaluate M test.tsv --report keep.po",
    ],
)
def test_a_file_is_replaced_only_with_overwrite(here, files, shouting, command):
    before = files()
    status, _, err = here(*command.split())
    assert status == 1 and "--overwrite" in err and files() == before and not shouting.loads
    assert not here(*command.split(), "--overwrite")[0] and files() != before


def test_python_follows_the_same_rule(translator, files):
    before, pairs = files(), [("the baker", "der Bäcker")]
    for output in {"report": "keep.po"}, {"translations": "deepl.de"}:
        with pytest.raises(kformer.KformerError, match="already exists"):
            translator.evaluate(pairs, **output)
    assert files() == before
    Path("theirs").mkdir()
    shutil.copy("keep.po", "theirs/tokenizer.model")
    with pytest.raises(kformer.KformerError, match="not kformer's"):
        kformer.save(translator.model, translator.tokenizer, "theirs")


def test_a_report_of_kformers_is_replaced_with_no_flag_but_never_the_test_set(here):
    for _ in range(2):
        assert not here("evaluate", "ours.de", "test.tsv", "--report", "report.html")[0]
    assert (
        "another file of this evaluation"
        in here("evaluate", "ours.de", "test.tsv", "--report", "test.tsv", "--overwrite")[2]
    )


def test_an_edit_that_is_saved_while_a_catalogue_is_filled_stays_and_so_do_the_translations(
    here, shouting, tmp_path
):
    edited = TEMPLATE + '\nmsgid "Close"\nmsgstr "Zu"\n'
    shouting.translate = lambda text: (tmp_path / "de.po").write_text(edited) and shout(text)
    assert not here("translate-file", "M", "de.po", "--out", "de.po")[0]
    assert all(
        text in (tmp_path / "de.po").read_text() for text in ('msgstr "OPEN"', 'msgstr "Zu"')
    )


@pytest.mark.parametrize("out", ["film.srt", "new.srt"])
def test_where_an_edit_cannot_be_merged_the_result_goes_beside_it(here, shouting, tmp_path, out):
    shouting.translate = lambda text: (tmp_path / out).write_text("mine") and shout(text)
    status, _, err = here("translate-file", "M", "film.srt", "--out", out, "--overwrite")
    assert status == 1 and f"kformer-1-{out}" in err and (tmp_path / out).read_text() == "mine"
    assert "A DOG." in (tmp_path / f"kformer-1-{out}").read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner_group_and_mode(here, shouting, tmp_path):
    for path in tmp_path / "de.po", tmp_path / "M/config.json":
        os.chown(path, 1234, 4321)
        path.chmod(0o640)
    assert not here("translate-file", "M", "de.po", "--out", "de.po")[0]
    original = shouting.real_load("M")
    kformer.save(original.model, original.tokenizer, "M")
    for status in (tmp_path / "de.po").stat(), (tmp_path / "M/config.json").stat():
        assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 4321, 0o640)


def test_a_dash_is_standard_output(here, shouting, files):
    before = files()
    assert here("translate-file", "M", "film.srt", "--out", "-")[:2] == (
        0,
        SUBTITLES.replace("A dog", "A DOG"),
    )
    assert files() == before


def test_dev_stdout_is_written_to_and_not_replaced(tmp_path):
    with (tmp_path / "log").open("w+") as log:
        log.write("before\n")
        log.flush()
        process = start_python(
            "-m",
            "kformer",
            "evaluate",
            "ours.de",
            "test.tsv",
            "--report",
            "/dev/stdout",
            stdout=log,
        )
        assert process.wait(PATIENCE) == 0
    assert (
        (text := (tmp_path / "log").read_text()).startswith("before\n")
        and "</html>" in text
        and "BLEU 0" in text
    )


@pytest.mark.parametrize(
    ("out", "mention"), [("newdir/", "not a regular file"), ("loop.po", "symbolic links")]
)
def test_what_cannot_be_a_file_is_refused(here, shouting, tmp_path, out, mention):
    (tmp_path / "loop.po").symlink_to("loop.po")
    status, _, err = here("translate-file", "M", "de.po", "--out", out)
    assert (
        status == 1 and mention in err and not (tmp_path / "newdir").exists() and not shouting.loads
    )
