"""Importing from a stand-in for the Hugging Face Hub, and from its cache."""

import functools
import hashlib
import http.server
import json
import shutil
import threading

import huggingface_hub
import numpy as np
import pytest

from tests.helpers import cli, weights_of
from tests.serving.servers import free_port

COMMIT = "c0ffee" * 6 + "0000"


@pytest.fixture
def hub(imported, trained):
    """A stand-in for the Hub's files: the checkpoint `tiny/t5` and the model `tiny/shared`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            owner, name, _, revision, file, *_ = [*self.path[1:].split("/"), "", "", ""]
            path, error = (
                (trained if name == "shared" else imported("t5").parent / "checkpoint") / file,
                None,
            )
            error = "EntryNotFound" if not path.is_file() else error
            error = "RevisionNotFound" if revision not in ("main", "v1", COMMIT) else error
            error = "RepoNotFound" if owner != "tiny" or name not in ("t5", "shared") else error
            content = b"" if error else path.read_bytes()
            self.send_response(404 if error else 200)
            headers = (
                {"X-Error-Code": error}
                if error
                else {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
            )
            for key, value in (
                headers | {"X-Repo-Commit": COMMIT, "Content-Length": len(content)}
            ).items():
                self.send_header(key, value)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            """Leave standard error to the command."""

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def import_from_hub(hub, here, tmp_path, monkeypatch):
    """`kformer import` in this process, with the stand-in for the Hub and a cache in `tmp_path`."""
    cache = tmp_path / "cache/hub"
    download = functools.partial(huggingface_hub.hf_hub_download, endpoint=hub, cache_dir=cache)
    look_up = functools.partial(huggingface_hub.try_to_load_from_cache, cache_dir=cache)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", look_up)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return functools.partial(here, "import", "--out", tmp_path / "model", "--to", "de")


def import_offline(tmp_path, *arguments, status):
    """Run `kformer import` with that cache and no Hub.

    It gets a process of its own, which shows all that the Hub's client prints.
    """
    nowhere = f"http://127.0.0.1:{free_port()}"
    env = {"HF_ENDPOINT": nowhere, "HF_HOME": str(tmp_path / "cache"), "NO_PROXY": "127.0.0.1"}
    _, err = cli(
        "import", *arguments, "--out", tmp_path / "model", "--to", "de", env=env, status=status
    )
    return err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "mention"),
    [
        ("tiny/other", "check the name"),
        ("./no/such/folder", "neither a folder"),
        ("tiny/t5 --revision v2", "no revision v2"),
    ],
)
def test_what_the_hub_lacks_gets_one_sentence(import_from_hub, tmp_path, arguments, mention):
    status, _, err = import_from_hub(*arguments.split())
    assert status == 1 and err.count("\n") == 1 and mention in err
    assert not (tmp_path / "model").exists()


@pytest.mark.slow
def test_no_network_gets_one_sentence(tmp_path):
    err = import_offline(tmp_path, "tiny/t5", status=1)
    assert err.count("\n") == 1 and "check the network" in err
    assert not (tmp_path / "model").exists()


@pytest.mark.slow
def test_a_revision_comes_from_the_hub_and_then_from_the_cache(import_from_hub, imported, tmp_path):
    def check_the_model():
        assert (
            json.loads((tmp_path / "model/config.json").read_text())["origin"]["revision"] == COMMIT
        )
        np.testing.assert_array_equal(weights_of(tmp_path / "model"), weights_of(imported("t5")))

    status, _, err = import_from_hub("tiny/t5", "--revision", "v1")
    assert not status, err
    check_the_model()

    shutil.rmtree(tmp_path / "model")
    for marks in list(
        (tmp_path / "cache").rglob(".no_exist")
    ):  # which `hf download` does not leave
        shutil.rmtree(marks)
    import_offline(tmp_path, "tiny/t5", "--revision", "v1", status=0)
    check_the_model()


@pytest.mark.slow
def test_a_shared_model_comes_from_the_hub_with_its_card(
    import_from_hub, imported, trained, tmp_path
):
    shutil.copytree(imported("t5"), tmp_path / "model")  # an earlier import, which it replaces
    status, _, err = import_from_hub("tiny/shared")
    assert not status, err
    np.testing.assert_array_equal(weights_of(tmp_path / "model"), weights_of(trained))
    assert (tmp_path / "model/README.md").read_text() == (trained / "README.md").read_text()
