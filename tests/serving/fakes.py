"""The built-in server in a thread of the test, with a model that answers at once."""

import contextlib
import http.client
import json
import re
import socket
import threading
from types import SimpleNamespace

from prometheus_client.parser import text_string_to_metric_families

from kformer.serving.app import Server
from kformer.serving.connections import http_server
from kformer.support.languages import Languages
from tests.helpers import PATIENCE

KEY = "s3cret-k3y"
SIGNED = {"Authorization": f"Bearer {KEY}"}
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}


class Shouting:
    """Stands in for a `Version`, and translates the words outside tags into capitals.

    It is unsure of the word `xyzzy`, and cuts the word `toolong` in two. As in an export, a row's
    confidence is a mean over its words.
    """

    fullest_signature = "checked"

    def __init__(self, name="m", **decoding):
        self.name = name
        self.number = 1
        self.languages = Languages("en", "de")
        self.record = {"decoding": decoding}
        self.inputs = {"serving_default": ["text"]}
        self.outputs = {"serving_default": ["translation"]}
        self.may_answer = threading.Event()
        self.may_answer.set()

    def run(self, predict, queue, deadline):
        assert self.may_answer.wait(PATIENCE)
        rows = [self._outputs(row["text"].decode(errors="replace")) for row in predict.rows]
        if predict.signature == "n_best":
            return [{name: [value] for name, value in row.items()} for row in rows]
        return rows

    def _outputs(self, text):
        pieces = re.split("(<[^<>]*>|&[a-z]+;)", text)
        pieces[::2] = [piece.upper() for piece in pieces[::2]]
        certainties = [0.1 if "xyzzy" in word.lower() else 0.9 for word in text.split()] or [1]
        return {
            "translation": "".join(pieces).encode(),
            "score": 0.0,
            "truncated": "toolong" in text,
            "confidence": sum(certainties) / len(certainties),
        }


class Client:
    def __init__(self, port):
        self.port = port

    def request(self, method, path, body=None, headers=None):
        """Return the status and the text of the answer."""
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        ) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def post(self, path, body, headers=None):
        """Return the status and the JSON of the answer."""
        if isinstance(body, dict):
            body = json.dumps(body)
        if isinstance(body, str):
            body = body.encode()
        status, text = self.request("POST", path, body, headers)
        return status, json.loads(text)

    def translate(self, q, **fields):
        """Ask as Weblate does, with the key in the body."""
        return self.post(
            "/translate", {"q": q, "source": "en", "target": "de", "api_key": KEY} | fields, JSON
        )

    def begin(self, path, body=b"", length=None, headers=None):
        """Return a connection that has sent `body`, and has promised `length` bytes."""
        headers = {"Host": "localhost", "Content-Length": length or len(body)} | (headers or {})
        lines = [
            f"POST {path} HTTP/1.1",
            *(f"{name}: {value}" for name, value in headers.items()),
            "",
            "",
        ]
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)
        connection.sendall("\r\n".join(lines).encode() + body)
        return connection

    def samples(self):
        """Return the metrics, as Prometheus's own parser reads them."""
        status, text = self.request("GET", "/metrics", headers=SIGNED)
        assert status == 200
        return [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def metric(self, name, **labels):
        """Return the sum of a metric's samples that have these labels."""
        return sum(
            x.value for x in self.samples() if x.name == name and labels.items() <= x.labels.items()
        )


def status_of(connection):
    """Wait for the answer on a connection from `begin`, and return its status."""
    return int(connection.recv(100).split()[1])


@contextlib.contextmanager
def serving(*versions, key=KEY, log=lambda line: None):
    """Serve these stand-ins on loopback, and give a `Client`."""
    models = {
        version.name: SimpleNamespace(version=version) for version in versions or [Shouting()]
    }
    server = http_server(Server(models, PATIENCE, key, is_local=True, log=log).app())
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield Client(listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join(PATIENCE)


def multipart(*fields):
    """Return a form with these `(name, value)` pairs, for the headers `MULTIPART`."""
    parts = [
        f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
        for name, value in fields
    ]
    return "".join(parts) + "--b--\r\n"
