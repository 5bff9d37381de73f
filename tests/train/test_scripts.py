"""The scripts in `train/`."""

import ast
import hashlib
import io
import re
import urllib.error

import pytest

import kformer
from tests.helpers import ROOT, TRAINING, python, serve, write_corpus
from train import multi30k


def test_what_plain_fit_saves_loads_translates_and_exports(tmp_path):
    corpus = write_corpus(tmp_path, TRAINING[:600])
    out, _ = python(ROOT / "train/plain_fit.py", *corpus, "--out", tmp_path / "model", "--epochs", 3)
    translation = kformer.load(tmp_path / "model").translate(TRAINING[0][0])
    assert translation and out.splitlines()[-1] == translation
    assert serve(kformer.export(tmp_path / "model", tmp_path / "serving"), [TRAINING[0][0]])["translation"] == [
        translation
    ]


@pytest.mark.parametrize(
    "script",
    sorted([*ROOT.glob("train/*.py"), *ROOT.glob("export/*.py")]),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_scripts_use_public_names_only(script):
    for node in ast.walk(ast.parse(script.read_text())):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "kformer":
            assert node.attr in kformer.__all__
        if isinstance(node, ast.ImportFrom | ast.alias):
            assert not (getattr(node, "module", None) or node.name).startswith("kformer.")


@pytest.fixture
def server(monkeypatch):
    """Stands in for the download. It is offline until given content."""
    content = {}

    def urlopen(url, timeout):
        if not content:
            raise urllib.error.URLError("Temporary failure in name resolution")
        return io.BytesIO(content[url.removeprefix(multi30k.URL)])

    monkeypatch.setattr(multi30k.urllib.request, "urlopen", urlopen)
    monkeypatch.setattr(multi30k, "SHA256", {"a.gz": hashlib.sha256(b"right").hexdigest()})
    return content


def test_the_corpus_is_downloaded_once(server, tmp_path):
    server["/a.gz"] = b"right"
    multi30k.fetch(tmp_path / "data")
    server.clear()
    multi30k.fetch(tmp_path / "data")
    assert [(path.name, path.read_bytes()) for path in (tmp_path / "data").iterdir()] == [("a.gz", b"right")]


def test_a_wrong_download_is_not_kept(server, tmp_path):
    server["/a.gz"] = b"wrong"
    with pytest.raises(kformer.KformerError, match="SHA-256"):
        multi30k.fetch(tmp_path)
    assert not list(tmp_path.iterdir())


def test_offline_it_says_so(server, tmp_path):
    with pytest.raises(kformer.KformerError, match=r"offline.*--data"):
        multi30k.fetch(tmp_path)


@pytest.mark.slow
def test_the_ablation_prints_each_change_beside_the_seeds(tmp_path):
    for name, pairs in (("train", TRAINING[:40]), ("val", TRAINING[40:42])):
        for path in write_corpus(tmp_path, pairs, name):
            path.rename(f"{path}.gz")  # compression is known by content
    options = ["--data", tmp_path, "--out", tmp_path / "runs", "--steps", 1, "--only", "model.tie=none"]
    out, _ = python(ROOT / "train/ablation.py", *options)
    assert kformer.load(tmp_path / "runs/1-steps/model.tie=none").model.config.tie == "none"
    assert re.search(r"3 seeds .*\([\d.]+ to [\d.]+\) \|\n\| `model.tie=none` \| [\d.]+ \| [\d.]+ \|\n$", out)
    assert python(ROOT / "train/ablation.py", *options) == (out, "")  # nothing is trained again
