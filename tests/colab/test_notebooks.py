"""The notebooks, run as a user would: with their forms filled in, and nothing else changed."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager
from nbclient import NotebookClient

import kformer
from tests.helpers import COLAB_PYTHON, ROOT, TRAINING, write_corpus
from tests.importing.checkpoints import TARGET
from tests.serving.servers import free_port

NOTEBOOKS = ("quick_start", "piece_by_piece")
# The only names beyond the public ones: what a student's own pieces are checked against.
INTERNAL_IMPORTS = (
    "from kformer.layers.attention import split_heads",
    "from kformer.config import DecodingConfig",
    "from kformer.decoding.beam_search import BeamSearch",
)
NO_NETWORK = """
import sys
def refuse(event, arguments):
    assert event != "urllib.Request" or arguments[0].startswith("http://127.0.0.1:"), arguments[0]
sys.addaudithook(refuse)
"""
COLAB_STAND_IN = """
import os, shutil, types
colab = sys.modules["google.colab"] = types.ModuleType("google.colab")
def mount(path):
    os.makedirs(path + "/MyDrive", exist_ok=True)
colab.drive = types.SimpleNamespace(mount=mount)
def upload():  # one file each time, in the order of their names
    name = min(os.listdir("../laptop"))
    shutil.move("../laptop/" + name, name)
    return {name: b""}
colab.files = types.SimpleNamespace(upload=upload)
"""
LABELLED_AXES = """
from matplotlib.figure import Figure
def draw(figure, renderer, draw=Figure.draw):
    plots = [a for a in figure.axes if a.axison and a.get_label() != "<colorbar>"]
    assert all(a.get_xlabel() and a.get_ylabel() for a in plots)
    draw(figure, renderer)
Figure.draw = draw
"""


def read(name, **fields):
    notebook = nbformat.read(ROOT / f"colab/{name}.ipynb", as_version=4)
    for field, value in fields.items():
        form = re.compile(rf"^{field} = .*(?=  # @param)", re.MULTILINE)
        (cell,) = (cell for cell in notebook.cells if form.search(cell.source))
        cell.source = form.sub(f"{field} = {value!r}", cell.source)
    return notebook


def code_of(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


@pytest.fixture
def content(tmp_path):
    """The folder that a notebook runs in."""
    (tmp_path / "content").mkdir()
    return tmp_path / "content"


@pytest.fixture
def execute(content, tmp_path, monkeypatch):
    """Gives all that a notebook printed, and the number of its pictures."""

    def run(notebook, in_colab):
        if in_colab and not COLAB_PYTHON.exists():
            pytest.skip("`make test-release` installs Colab's versions")
        command = [
            str(COLAB_PYTHON if in_colab else sys.executable),
            "-m",
            "ipykernel",
            "-f",
            "{connection_file}",
        ]
        (tmp_path / "kernels/tested").mkdir(parents=True, exist_ok=True)
        (tmp_path / "kernels/tested/kernel.json").write_text(
            json.dumps({"argv": command, "display_name": "tested"})
        )
        monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
        notebook.cells.insert(
            0,
            nbformat.v4.new_code_cell(NO_NETWORK + (COLAB_STAND_IN if in_colab else LABELLED_AXES)),
        )
        try:
            NotebookClient(notebook, timeout=900, kernel_name="tested").execute(cwd=content)
        finally:
            nbformat.write(notebook, tmp_path / "executed.ipynb")  # to look at
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return "".join(o.get("text", "") for o in outputs), sum(
            "image/png" in o.get("data", {}) for o in outputs
        )

    return run


def check_quick_start(printed, model):
    assert re.search(r"^BLEU [\d.]+  nrefs.*\n.*\nBLEU is ", printed, re.MULTILINE)
    assert "By sentence length" in (model.parent / "report.html").read_text()
    translation = re.search(r"^with: +(.*)", printed, re.MULTILINE)[1]
    (served,) = json.loads(re.search(r'^{"predictions.*', printed, re.MULTILINE)[0])["predictions"]
    assert served["translation"] == translation and all(
        kept in translation for kept in ("Vierbeiner", "<b>", "{name}")
    )


@pytest.fixture
def form(imported):
    """A tiny T5 stands in for the download."""
    return {
        "pretrained": str(imported("t5").with_name("checkpoint")),
        "language": TARGET["t5"],
        "port": free_port(),
    }


@pytest.mark.release
def test_quick_start_with_multi30k_and_from_scratch(execute, content, form):
    (cache := content / "runs/datasets").mkdir(parents=True)  # what is there is not downloaded
    for path in write_corpus(cache, TRAINING[:100], "train"):
        (cache / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    printed, pictures = execute(
        read("quick_start", minutes=0.3, scratch_minutes=0.3, **form), in_colab=False
    )
    assert pictures == 2 and printed.count("BLEU is ") == 2
    check_quick_start(printed, content / "runs/first-run/fine-tuned")


@pytest.mark.release
def test_quick_start_in_colabs_versions_with_uploads_and_a_new_runtime(
    execute, content, tmp_path, form
):
    (tmp_path / "laptop").mkdir()
    for number, path in enumerate(write_corpus(tmp_path / "laptop", TRAINING[:100])):
        path.rename(path.with_name(f"{number} by another name"))
    form |= {"corpus": "my pairs.en, my pairs.de", "minutes": 0.3}
    first = read("quick_start", **form)
    first.cells = first.cells[
        : 1 + next(i for i, cell in enumerate(first.cells) if "kformer.train(" in cell.source)
    ]
    assert "starts from step 0" in execute(first, in_colab=True)[0]

    shutil.rmtree(content / "models")
    assert [path.name for path in content.iterdir()] == ["drive"]  # all that a new runtime has
    (content / "kformer").symlink_to(ROOT)  # a checkout here must not hide the installed package
    printed, _ = execute(read("quick_start", **form), in_colab=True)
    assert int(re.search(r"resumed from step (\d+)", printed)[1]) > 0
    assert " → ".join(TRAINING[0]) in printed and "Upload" not in printed
    check_quick_start(printed, content / "drive/MyDrive/kformer-runs/first-run/fine-tuned")


@pytest.mark.release
@pytest.mark.parametrize("in_colab", [False, True], ids=["with no checkout", "in Colab's versions"])
def test_piece_by_piece(execute, content, in_colab):
    if in_colab:
        (content / "kformer").symlink_to(ROOT)
    printed, pictures = execute(
        read("piece_by_piece", epochs=2 if in_colab else 20, longest=256), in_colab
    )
    assert pictures == 16 and len(re.findall("^beam ", printed, re.MULTILINE)) == 4
    assert printed.count(": the same as kformer's") == 8
    assert ("Ein Mädchen" if in_colab else "3 4 7 → drei hundert sieben und vierzig") in printed


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_has_no_output_and_uses_public_names_only(name):
    nbformat.validate(notebook := read(name))
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    code = "\n".join(code_of(notebook))
    for line in INTERNAL_IMPORTS:
        exec(line, {})  # it must still be there
        code = code.replace(line, "")
    for module in (kformer, kformer.layers, kformer.plots):
        used = re.findall(rf"(?<!keras\.)\b{module.__name__.split('.')[-1]}\.(\w+)", code)
        assert set(used) <= set(module.__all__)
    # Both begin with the same cell, so the tests below hold for both.
    assert code_of(notebook)[0] == code_of(read(NOTEBOOKS[0]))[0]


def test_a_corpus_is_found_by_its_path_and_its_columns(content, monkeypatch, capsys):
    monkeypatch.chdir(content)
    (content / "data").mkdir()
    (content / "data/p.csv").write_text(
        "de,en,fr\n" + "".join(f"Hund {i},dog {i},chien {i}\n" for i in range(40))
    )
    cells = code_of(read("quick_start", corpus="data/p.csv", columns="en,de"))
    exec("\n".join(cells[2:4]), names := {"kformer": kformer, "Path": Path})
    assert "dog 0 → Hund 0" in capsys.readouterr().out
    assert sorted(names["training"] + names["test"]) == sorted(
        (f"dog {i}", f"Hund {i}") for i in range(40)
    )
    with pytest.raises(kformer.KformerError, match=r"no file data/q\.csv"):
        exec(cells[3].replace("p.csv", "q.csv"), names)


@pytest.mark.parametrize("failing", ["curl", "apt-get", None])
def test_installing_tf_serving_leaves_no_apt_source_behind(tmp_path, failing):
    """With stand-ins for the three programs, and for the system's folders."""
    (cell,) = (cell for cell in code_of(read("quick_start")) if "APT = " in cell)
    exec(cell, names := {"in_colab": False})
    script = re.sub(r"/etc/apt/sources.list.d|/usr/share/keyrings", str(tmp_path), names["APT"])
    stand_ins = {
        "curl": "echo key",
        "gpg": 'cat > "$4"',
        "apt-get": f"grep -q tensorflow {tmp_path}/serving.list",
    }
    prefix = "".join(
        f"{name}() {{ {'false' if name == failing else body}; }}\n"
        for name, body in stand_ins.items()
    )
    assert subprocess.run(["bash", "-eo", "pipefail", "-c", prefix + script]).returncode == bool(
        failing
    )
    assert not list(tmp_path.iterdir())


@pytest.fixture
def install(content, monkeypatch):
    """Runs the first cell as if kformer were not installed. Gives what a mock pip was asked for."""
    names, asked = {}, []

    class Shell:
        def system(self, command):
            subprocess.run(command.format(**names), shell=True, check=True)

        def run_line_magic(self, name, line):
            asked.append(shlex.split(line.format(**names))[-1])

    def first_cell(folder=content, **fields):
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            patch.setattr("importlib.metadata.distributions", lambda name: [])
            names["get_ipython"] = Shell
            exec(
                TransformerManager().transform_cell(code_of(read(NOTEBOOKS[0], **fields))[0]), names
            )
        return asked[-1]

    return first_cell


def test_a_notebook_in_a_checkout_installs_that(install):
    assert install(ROOT / "colab") == f"{ROOT}[plots,serve]"


def test_a_url_is_cloned_once(install, content, tmp_path):
    (origin := tmp_path / "origin/kformer").mkdir(parents=True)
    (origin / "model.py").touch()
    for command in ("init", "add .", "-c user.name=test -c user.email= commit --message=first"):
        subprocess.run(["git", "-C", origin.parent, *command.split()], check=True)
    for _ in range(2):
        assert install(git_url=origin.parent.as_uri()) == f"{content}/kformer[plots,serve]"


def test_a_wheel_comes_last_and_nothing_is_installed_by_name(install, content):
    with pytest.raises(AssertionError, match="git_url"):
        install()
    (wheel := content / "kformer-0.1.0-py3-none-any.whl").touch()
    assert install() == f"{wheel.name}[plots,serve]"
