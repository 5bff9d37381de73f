"""What the manual tells people to type."""

import inspect
import json
import operator
import os
import re
import shlex
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
import typer

import kformer
from kformer.cli.main import app
from tests.documents.fakes import Fake
from tests.documents.test_catalogue import entry, header
from tests.helpers import (
    HELD_OUT,
    PRETRAINED,
    ROOT,
    TRAINING,
    cli,
    finish,
    python,
    serve,
    weights_of,
    write_corpus,
)
from tests.serving.servers import preview

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), PRETRAINED / "README.md"])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def in_miniature(script, imported):
    """Put a tiny T5 in place of the download, and leave time for one step on any machine."""
    assert "google-t5/t5-small" in script and re.search("minutes.10", script)
    checkpoint = str(imported("t5").with_name("checkpoint"))
    return re.sub("(minutes.)10", r"\g<1>0.001", script).replace("google-t5/t5-small", checkpoint)


@pytest.mark.slow
def test_the_readmes_model_is_built_trained_and_exported(tmp_path):
    write_corpus(tmp_path, TRAINING[:60], "train")
    example, _ = blocks(ROOT / "README.md", "python")
    assert "kformer.Transformer(" in example and "epochs=10" in example
    printed, _ = python("-c", example.replace("epochs=10", "epochs=1"), cwd=tmp_path)
    translation = printed.splitlines()[-1]
    assert serve(tmp_path / "serving/first/1", ["A dog runs."])["translation"] == [translation]


@pytest.mark.slow
def test_the_readmes_fine_tuning(tmp_path, imported):
    write_corpus(tmp_path, TRAINING[:100], "train")
    write_corpus(tmp_path, HELD_OUT[:5], "test")
    _, example = blocks(ROOT / "README.md", "python")
    printed, _ = python("-c", in_miniature(example, imported), cwd=tmp_path)
    translation, bleu, _, _, verdict, _ = printed.splitlines()
    assert (
        re.match(r"BLEU \d", bleu)
        and verdict.startswith("BLEU is")
        and (tmp_path / "report.html").exists()
    )
    assert serve(tmp_path / "serving/en-de/1", ["A dog runs."])["translation"] == [translation]


@pytest.mark.release
def test_the_walkthrough(tmp_path, imported):
    (tmp_path / "locale").mkdir()
    entries = [entry(*pair) for pair in dict(TRAINING[:100]).items()] + [
        entry(source) for source, _ in HELD_OUT[:5]
    ]
    (tmp_path / "locale/de.po").write_text(
        header(language="de") + "".join(entries) + entry("the folder %s")
    )
    (tmp_path / "locale/en.json").write_text('{"a": "the folder", "b": "a bridge"}')
    (tmp_path / "locale/de.json").write_text('{"b": "eine Brücke"}')
    *commands, review, serving, request = blocks(ROOT / "docs/walkthrough.md", "sh")
    script, served = in_miniature(
        "".join([*commands, "sed -i '/^#, fuzzy/d' locale/de.po\n", review, serving]), imported
    ).split("kformer serve ")

    def shell(script):
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
        command = ["bash", "-eo", "pipefail", "-c", script]
        return finish(subprocess.Popen(command, cwd=tmp_path, env=os.environ | path, **pipes))[0]

    assert "BLEU is" in shell(script) and (tmp_path / "report.html").exists()
    assert all(
        "Verzeichnis" in (tmp_path / "locale" / name).read_text() for name in ("de.po", "de.json")
    )
    with preview(tmp_path / served.strip()) as server:
        answer = json.loads(shell(request.replace(":8501", f":{server.port}")))
    assert "Verzeichnis" in answer["predictions"][0]["translation"]


@pytest.mark.slow
def test_the_commands_for_little_data(tmp_path, imported, here, monkeypatch):
    """Models that have taken one step write nonsense, so a dictionary makes their pairs."""
    write_corpus(tmp_path, TRAINING[:60], "train")
    write_corpus(tmp_path, TRAINING[60:90], "text")
    dictionary = dict(TRAINING) | {target: source for source, target in TRAINING}
    monkeypatch.setattr(
        "kformer.training.made.texts._Search",
        lambda *_: Fake(lambda line: dictionary.get(line, line)),
    )
    monkeypatch.chdir(tmp_path)
    script = in_miniature("".join(blocks(ROOT / "docs/little-data.md", "sh")), imported)
    for command in script.replace("decoder_layers=2", "decoder_layers=1").splitlines():
        _, *arguments = command.split()
        if arguments[0] == "train":
            arguments.append("--set=decoding.extra_length=2")
        status, _, err = here(*arguments)
        assert not status, err
    assert "sources were made by a model" in (tmp_path / "runs/back/README.md").read_text()
    for run in ("taught", "student"):
        assert "targets were made by a model" in (tmp_path / f"runs/{run}/README.md").read_text()
    assert kformer.load(tmp_path / "runs/student").model.config.decoder_layers == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend",
    ["tensorflow", *(pytest.param(name, marks=pytest.mark.release) for name in ("jax", "torch"))],
)
def test_the_examples_of_ordinary_keras(tmp_path, backend):
    write_corpus(tmp_path, TRAINING[:60], "train")
    python(
        "-c",
        "\n".join(blocks(ROOT / "docs/keras.md", "python")),
        cwd=tmp_path,
        env={"KERAS_BACKEND": backend},
    )
    assert (
        0
        < abs(weights_of(tmp_path / "runs/lora") - weights_of(tmp_path / "runs/plain")).max()
        < 0.1
    )


@pytest.mark.slow
@pytest.mark.release
def test_the_page_from_a_class_to_a_served_model(tmp_path):
    write_corpus(tmp_path, TRAINING[:60], "train")
    write_corpus(tmp_path, HELD_OUT[:3], "val")
    page = ROOT / "docs/your-own.md"
    module, *scripts = blocks(page, "python")
    (tmp_path / "mine.py").write_text(module)
    script = "\n".join(scripts).replace("2000", "2").replace("(0, 1, 2)", "(0,)")
    printed, _ = python("-c", script, cwd=tmp_path)
    assert "chrF is" in printed and (tmp_path / "runs/neighbourly/config.json").exists()

    (commands,) = blocks(page, "sh")
    translate, serving = (line.split()[1:] for line in commands.splitlines())
    translations, _ = cli(*translate, cwd=tmp_path)
    request = json.dumps({"instances": [source for source, _ in HELD_OUT[:3]]}).encode()
    with preview(tmp_path / serving[1]) as server:
        address = f"http://127.0.0.1:{server.port}/v1/models/idea:predict"
        with urllib.request.urlopen(address, request) as answer:
            predictions = json.load(answer)["predictions"]
    assert [row["translation"] for row in predictions] == translations.splitlines()


def test_the_readmes_translation_is_the_models():
    (session,) = blocks(ROOT / "README.md", "console")
    source, model, translation = re.fullmatch(
        r'\$ echo "(.*)" \| \S*kformer translate (\S+)\n(.*)\n', session
    ).groups()
    assert kformer.load(ROOT / model).translate(source) == translation


def test_every_kformer_command_parses():
    commands = typer.main.get_command(app).commands
    script = "".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", "")
    found = re.findall(r"(?:^|\| )kformer ([\w-]+) ?([^|#>\n]*)", script, re.MULTILINE)
    assert {name for name, _ in found} >= {
        "import",
        "inspect",
        "train",
        "translate",
        "evaluate",
        "export",
        "serve",
    }
    for name, arguments in found:
        commands[name].make_context(name, shlex.split(arguments))


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_every_public_name_is_in_the_reference():
    page = (ROOT / "docs/python.md").read_text()
    assert set(re.findall(r"`(\w+)", page)) >= {
        *kformer.__all__,
        *kformer.layers.__all__,
        *kformer.plots.__all__,
    }
    calls = re.findall(r"^\| `([\w.]+)\((.*?)\)`", page, re.MULTILINE)
    assert calls
    for name, arguments in calls:
        parameters = inspect.signature(operator.attrgetter(name)(kformer)).parameters
        assert set(re.findall(r"\w+", arguments)) <= set(parameters), name


@every_page
def test_the_source_files_that_it_names_exist(page):
    files = [
        path.as_posix()
        for folder in ("kformer", "train", "export", "tests")
        for path in (ROOT / folder).rglob("*.py")
    ]
    named = re.findall(r"`(\w+/[\w/]+\.py)`", page.read_text())
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in files)] == []
