"""`--module` runs what the user names, and nothing else."""

import sys

import pytest

from kformer import KformerError
from kformer.support.modules import import_module


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    (tmp_path / "ideas").mkdir()
    (tmp_path / "ideas/my_helper.py").write_text("VALUE = 7")
    (tmp_path / "ideas/my-idea.py").write_text("from my_helper import VALUE")
    (tmp_path / "ideas/random.py").write_text("raise SystemExit")
    (tmp_path / "ideas/v1.2.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("ideas", "ideas.my_helper", "my_helper", "my-idea"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("given", "name"), [("ideas/my-idea.py", "my-idea"), ("ideas.my_helper", "ideas.my_helper")]
)
def test_a_file_or_a_name_is_imported(given, name):
    import_module(given)
    assert sys.modules[name].VALUE == 7


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("absent.py", "is not a file"),
        ("absent.idea", "no module"),
        ("", "no module"),
        ("ideas/random.py", "rename the file"),
        ("ideas/v1.2.py", "rename the file"),
    ],
)
def test_what_cannot_be_imported_is_refused(given, message):
    with pytest.raises(KformerError, match=message):
        import_module(given)
