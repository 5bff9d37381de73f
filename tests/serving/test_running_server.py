"""The preview server over time: new versions, costly requests, and stopping."""

import contextlib
import hashlib
import json
import os
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest

import kformer
from tests.helpers import HELD_OUT, PATIENCE
from tests.serving.servers import preview, wait_for

SHORT = [HELD_OUT[0][0]]
COSTLY = {
    "instances": ["Ab! " * 4000] * 16
}  # 64,000 sentences, which cost several times the server's start


def seconds_of_work(server):
    """Return the server's processor time so far, which other programs' load does not change."""
    fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
    ticks = int(fields[11]) + int(fields[12])  # in the program, and in the kernel
    return ticks / os.sysconf("SC_CLK_TCK")


def wait_until_at_work(server):
    before = seconds_of_work(server)
    wait_for(lambda: seconds_of_work(server) > before + 0.5)


def is_idle(server):
    before = seconds_of_work(server)
    time.sleep(1)
    return seconds_of_work(server) < before + 0.15


def work_until_idle(server):
    before = seconds_of_work(server)
    wait_for(lambda: is_idle(server))
    return seconds_of_work(server) - before


def first_bytes(connection):
    """Return the start of the answer so far, which is empty if there is none."""
    with contextlib.suppress(BlockingIOError, ConnectionResetError):
        return connection.recv(100, socket.MSG_DONTWAIT | socket.MSG_PEEK)
    return b""


def send_without_waiting(server, content):
    connection, body = socket.create_connection(("127.0.0.1", server.port)), json.dumps(content)
    head = f"POST {server.path}:predict HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n"
    connection.sendall((head + body).encode())
    return connection


@pytest.mark.slow
def test_new_versions_are_served_and_damaged_ones_are_not(exported, tmp_path):
    def damaged_copy(number):
        shutil.copytree(exported, tmp_path / "new")
        os.truncate(next(tmp_path.glob("new/variables/*.data-*")), 1000)
        (tmp_path / "new").rename(folder / number)

    def serving():
        return server.send(route="")[1]["model_version_status"][0]["version"]

    shutil.copytree(exported, (folder := tmp_path / "models") / "1")
    damaged_copy("2")
    with preview(folder) as server:
        assert "2 cannot be loaded" in server.next_message("warning: /")
        expected = server.translate(SHORT)
        assert " POST /v1/models/{name}:predict 200 " in server.next_message(
            "2"
        )  # the log's line starts with a date
        assert serving() == "1"
        (folder / "3").mkdir()
        assert (
            "3 cannot be loaded" in server.next_message("warning: /")
            and server.translate(SHORT) == expected
        )

        shutil.copytree(exported, folder / "3", dirs_exist_ok=True)  # the copy is completed
        assert server.next_message("now serving") == "now serving version 3 of models\n"
        assert serving() == "3" and server.translate(SHORT) == expected
        assert server.send({"inputs": SHORT}, "/versions/1:predict")[0] == 404

        shutil.rmtree(folder)  # what is loaded needs no file
        assert server.translate(SHORT * 100)["translation"] == expected["translation"] * 100


@pytest.mark.slow
def test_short_requests_pass_costly_ones_which_stop_when_their_clients_leave(exported):
    with preview(exported.parent, "--timeout", 3600) as server:
        cost_of_starting = seconds_of_work(server)
        expected = server.translate(SHORT)
        with contextlib.ExitStack() as stack:
            waiting = [stack.enter_context(send_without_waiting(server, COSTLY)) for _ in range(4)]
            wait_until_at_work(server)
            assert server.translate(SHORT) == expected
            assert server.translate(SHORT * 100)["translation"] == expected["translation"] * 100
            assert not first_bytes(waiting[0]), "not costly enough"
        assert work_until_idle(server) < 2 * cost_of_starting
        assert server.translate(SHORT * 1000)["translation"] == expected["translation"] * 1000

        with send_without_waiting(server, COSTLY) as connection:
            wait_until_at_work(server)
            server.process.send_signal(signal.SIGINT)
            assert (
                server.process.wait(PATIENCE) == 130
                and b"Traceback" not in server.process.stderr.read()
            )
            assert b"200 OK" not in first_bytes(connection)  # it did not finish the work first


@pytest.mark.slow
def test_work_stops_at_the_deadline(exported):
    with preview(exported.parent, "--timeout", 2) as server:
        cost_of_starting = seconds_of_work(server)
        status, answer = server.send(COSTLY)
        assert status == 504 and "--timeout" in answer["error"]
        assert work_until_idle(server) < cost_of_starting
        wait_for(
            lambda: server.send({"inputs": SHORT})[0] == 200
        )  # on a busy machine, it too may be late


def test_an_export_records_what_it_was_made_from(exported, trained):
    record, config = (
        json.loads(p.read_text())
        for p in (exported / "assets.extra/kformer.json", trained / "config.json")
    )
    assert (
        record["weights_sha256"]
        == hashlib.sha256((trained / "model.weights.h5").read_bytes()).hexdigest()
    )
    assert (record["model"], record["decoding"]) == (config["model"], config["decoding"])
    assert (record["kformer_version"], record["model_folder"]) == (kformer.__version__, "trained")
