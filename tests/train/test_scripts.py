"""The scripts in `train/`."""

import ast
import gzip
import hashlib
import io
import re
import urllib.error

import numpy as np
import pytest

import kformer
from tests.helpers import ROOT, TRAINING, python, serve, weights_of, write_corpus
from train import halve, multi30k, score_multi30k

FILES = {"raw/a.gz": hashlib.sha256(b"right").hexdigest()}


@pytest.mark.slow
def test_what_plain_fit_saves_loads_translates_and_exports(tmp_path):
    corpus = write_corpus(tmp_path, TRAINING[:600])
    out, _ = python(
        ROOT / "train/plain_fit.py", *corpus, "--out", tmp_path / "model", "--epochs", 3
    )
    translation = kformer.load(tmp_path / "model").translate(TRAINING[0][0])
    assert translation and out.splitlines()[-1] == translation
    assert serve(kformer.export(tmp_path / "model", tmp_path / "serving"), [TRAINING[0][0]])[
        "translation"
    ] == [translation]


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
    return content


def test_the_corpus_is_downloaded_once(server, tmp_path):
    server["/raw/a.gz"] = b"right"
    multi30k.fetch(tmp_path / "data", FILES)
    server.clear()
    multi30k.fetch(tmp_path / "data", FILES)
    assert [(path.name, path.read_bytes()) for path in (tmp_path / "data").iterdir()] == [
        ("a.gz", b"right")
    ]


def test_a_wrong_download_is_not_kept(server, tmp_path):
    server["/raw/a.gz"] = b"wrong"
    with pytest.raises(kformer.KformerError, match="SHA-256"):
        multi30k.fetch(tmp_path, FILES)
    assert not list(tmp_path.iterdir())


def test_offline_it_says_so(server, tmp_path):
    with pytest.raises(kformer.KformerError, match=r"offline.*--data"):
        multi30k.fetch(tmp_path, FILES)


def test_the_published_protocol_lowercases_normalises_tokenises_and_escapes():
    assert score_multi30k.as_published("Ein Mann, der „Große Äpfel“ & Eis kauft.") == (
        "ein mann , der &quot; große äpfel &quot; &amp; eis kauft ."
    )


def test_only_the_published_score_ignores_case(tmp_path):
    (tmp_path / "val.de.gz").write_bytes(gzip.compress(b"Ein Hund rennt am Strand.\n"))
    (tmp_path / "val.lc.norm.tok.de").write_text("ein hund rennt am strand .\n")
    command = [ROOT / "train/score_multi30k.py", "val", "--data", tmp_path]
    out, _ = python(*command, stdin=b"Ein Hund rennt am STRAND.\n")
    published, cased = map(float, re.findall(r"BLEU +([\d.]+)", out))
    assert published == 100 and cased == pytest.approx(
        100 * (5 / 6 * 3 / 5 * 2 / 4 * 1 / 3) ** 0.25, abs=0.01
    )
    assert "2 translations" in python(*command, stdin=b"Ein\nHund\n", status=1)[1]


def test_halving_rounds_each_weight_and_keeps_only_the_model(trained, tmp_path):
    halve.halve(trained, tmp_path / "half")
    assert {path.name for path in (tmp_path / "half").iterdir()} == {
        "config.json",
        "tokenizer.model",
        halve.WEIGHTS,
    }
    np.testing.assert_array_equal(
        weights_of(tmp_path / "half"), weights_of(trained).astype(np.float16)
    )
    with pytest.raises(FileExistsError):
        halve.halve(trained, tmp_path / "half")


def test_halving_refuses_a_weight_that_float16_cannot_hold(trained, tmp_path):
    translator = kformer.load(trained)
    translator.model.embedding.table.assign(translator.model.embedding.table * 1e6)
    kformer.save(translator.model, translator.tokenizer, tmp_path / "large")
    with pytest.raises(ValueError, match="float16"):
        halve.halve(tmp_path / "large", tmp_path / "half")
    assert not (tmp_path / "half").exists()


@pytest.mark.release
def test_the_ablation_prints_each_change_beside_the_seeds(tmp_path):
    for name, pairs in (("train", TRAINING[:40]), ("val", TRAINING[40:42])):
        for path in write_corpus(tmp_path, pairs, name):
            path.rename(f"{path}.gz")  # compression is known by content
    options = [
        "--data",
        tmp_path,
        "--out",
        tmp_path / "runs",
        "--steps",
        1,
        "--only",
        "model.tie=none",
    ]
    out, _ = python(ROOT / "train/ablation.py", *options)
    assert kformer.load(tmp_path / "runs/steps=1/model.tie=none/seed-0").model.config.tie == "none"
    assert re.search(
        r"none .*\([\d.]+ to [\d.]+\) \|\n\| `model.tie=none` \| 1 \| [\d.]+ \| [\d.]+ \|\n$", out
    )
    assert python(ROOT / "train/ablation.py", *options) == (out, "")  # nothing is trained again


@pytest.mark.release
def test_the_device_check_passes_on_a_cpu():
    out, _ = python(ROOT / "train/check_device.py")
    checks = ["train", "resume", "translate", "export", "mixed_bfloat16", "mixed_float16"]
    assert re.findall(r"^ok +(\w+)", out, re.MULTILINE) == checks and "backend tensorflow" in out
