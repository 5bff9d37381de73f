"""Which server starts, and where it listens."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, cli
from tests.serving.servers import free_port


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """A folder of versions. On the PATH, a stand-in for TF Serving prints its arguments."""
    (tmp_path / "en-de/1").mkdir(parents=True)
    (tmp_path / "en-de/1/saved_model.pb").touch()
    stand_in = tmp_path / "tensorflow_model_server"
    stand_in.write_text(f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv[1:]))\n")
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path / "en-de"


def test_tf_serving_starts_when_asked_for_with_our_settings_and_says_what_it_exposes(directory):
    out, err = cli("serve", directory, "--tf-serving", "--port", port := free_port())
    flags = dict(flag.split("=") for flag in json.loads(out))
    assert (flags["--rest_api_port"], flags["--port"], flags["--model_name"]) == (
        str(port),
        str(port - 1),
        "en-de",
    )
    assert Path(flags["--model_base_path"]) == directory
    assert (
        Path(flags["--batching_parameters_file"]).read_text()
        == (ROOT / "export/batching.config").read_text()
    )
    assert flags["--tensorflow_intra_op_parallelism"] == "1"
    assert '"--tensorflow_intra_op_parallelism=1"' in (ROOT / "export/Dockerfile").read_text()
    assert "every network interface" in err and "replace its models" in err


def test_the_built_in_server_is_the_default_even_with_tf_serving_on_the_path(directory):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        out, err = cli("serve", directory, "--port", port := taken.getsockname()[1], status=1)
    assert not out and f"Cannot listen on 127.0.0.1, port {port}" in err


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "::1"])
def test_tf_serving_cannot_keep_to_one_address(directory, host):
    out, err = cli("serve", directory, "--tf-serving", "--host", host, status=1)
    assert not out and f"--host {host}" in err


@pytest.mark.parametrize(("above", "name"), [(0, "REST"), (1, "gRPC")])
def test_both_of_tf_servings_ports_must_be_free(directory, above, name):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        out, err = cli("serve", directory, "--tf-serving", "--port", port + above, status=1)
    assert not out and f"port {port} for {name}" in err


def test_other_mistakes(directory, here, monkeypatch):
    assert "only one" in here("serve", directory, "--tf-serving", "--preview")[2]
    assert "the folder of versions" in here("serve", directory / "1")[2]
    assert "--allow-anyone" in here("serve", directory, "--host", "0.0.0.0")[2]
    assert "same name" in here("serve", directory, directory)[2]
    assert (
        "cannot check an API key" in here("serve", directory, "--tf-serving", "--api-key", "k")[2]
    )
    monkeypatch.setenv("PATH", "")
    assert "not on the PATH" in here("serve", directory, "--tf-serving")[2]


def test_the_missing_packages_of_the_serve_extra_are_named(directory, here, monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    assert "run `pip install prometheus-client`" in here("serve", directory)[2]
