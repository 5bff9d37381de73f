import errno
import gzip
import os

import pytest

from kformer.support.messages import KformerError
from tests.documents.fakes import Fake, fill, translated

BEFORE, AFTER = 'msgid "Open"\nmsgstr ""\n', '#, fuzzy\nmsgid "Open"\nmsgstr "OPEN"\n'
AFTER = f"# kformer: from the model, confidence 0.50\n{AFTER}"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "de.po").write_text(BEFORE)
    return tmp_path / "de.po"


def test_the_output_may_be_the_input_and_keeps_its_mode_and_links(path):
    path.chmod(0o640)
    (link := path.with_name("link.po")).symlink_to(path)
    summary = fill(link, link, Fake())
    assert path.read_text() == AFTER and link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert "1 of 1 entries" in str(summary)


def test_compression_goes_by_the_name(tmp_path):
    assert (
        gzip.decompress(translated(tmp_path / "a.po.gz", gzip.compress(BEFORE.encode()))).decode()
        == AFTER
    )
    fill(tmp_path / "a.po.gz", tmp_path / "new/a.po", Fake())
    assert (tmp_path / "new/a.po").read_text() == AFTER


def test_an_interruption_or_a_full_disk_leaves_the_old_file(path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    def fill_up(_):
        raise OSError(errno.ENOSPC, "full")

    with pytest.raises(KeyboardInterrupt):
        fill(path, path, interrupt)
    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(KformerError, match="free some space"):
        fill(path, path, Fake())
    assert path.read_text() == BEFORE and list(path.parent.iterdir()) == [path]


def test_progress_counts_each_text_once(path, monkeypatch, capsys):
    monkeypatch.setattr("kformer.text.chunks._SECONDS_BETWEEN_LINES", -1)
    translated(
        path,
        "".join(f'msgctxt "{n}"\nmsgid "a{n % 200}"\nmsgstr ""\n' for n in range(400)),
        search := Fake(),
    )
    assert len(search.asked) == 200 and "200 of 200 translated" in capsys.readouterr().err
