"""Starting servers on loopback, and talking to them."""

import base64
import contextlib
import http.client
import json
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

from tests.helpers import PATIENCE, start_python


class Server(NamedTuple):
    port: int
    path: str
    process: subprocess.Popen = None

    @property
    def pid(self):
        return self.process.pid

    def next_message(self, start):
        while not (line := next_line(self.process)).startswith(start):
            assert line, "the server has stopped"
        return line

    def send(self, body=None, route=":predict", **options):
        """The status and the JSON of the answer. With no body it is a GET."""
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        ) as connection:
            connection.request(
                "GET" if body is None else "POST", self.path + route, body, **options
            )
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def translate(self, texts):
        status, answer = self.send({"inputs": [{"b64": text} for text in in_base64(texts)]})
        assert status == 200, answer
        return answer["outputs"]


def next_line(process):
    """Return a line of its standard error. A process that is silent for too long is killed."""
    (deadline := threading.Timer(PATIENCE, process.kill)).start()
    try:
        return process.stderr.readline().decode()
    finally:
        deadline.cancel()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def in_base64(texts):
    return [
        base64.b64encode(text if isinstance(text, bytes) else text.encode()).decode()
        for text in texts
    ]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def preview(directory, *flags, **options):
    process = start_python(
        "-m", "kformer", "serve", directory, "--port", 0, "--timeout", PATIENCE, *flags, **options
    )
    try:
        line = next_line(process)
        found = re.search(r"at http://127\.0\.0\.1:(\d+)(\S+);", line)
        assert found, line + (process.kill() or process.stderr.read().decode())
        yield Server(int(found[1]), found[2], process)
    finally:
        process.kill()
        process.wait()


def with_languages(exported, folder, *languages):
    """A folder of versions with a copy of this export, as if it were for those languages."""
    record = shutil.copytree(exported, folder / "1") / "assets.extra/kformer.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"languages": languages}))
    return folder


def through_cpp(version, requests, python=sys.executable, **options):
    """TensorFlow's version, and its answer to each `(signature, inputs)`."""
    encoded = [
        (name, {key: in_base64(texts) for key, texts in inputs.items()})
        for name, inputs in requests
    ]
    command = [python, Path(__file__).with_name("cpp_loader.py"), version]
    stdin = json.dumps(encoded)
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=PATIENCE, **options
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout).values()
