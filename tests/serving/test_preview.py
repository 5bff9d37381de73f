import contextlib
import random
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.helpers import HELD_OUT, ROOT, python
from tests.serving.servers import preview

SOURCES = [source for source, _ in HELD_OUT]
BAD = [
    (b"", 400),
    (b"{", 400),
    (b"[" * 100_000, 400),
    (b'["a"]', 400),
    ({"text": ["a"]}, 400),
    ({"instances": ["a"], "inputs": ["a"]}, 400),
    ({"instances": []}, 400),
    ({"instances": "a"}, 400),
    ({"instances": ["a", None]}, 400),
    ({"instances": [["a"]]}, 400),
    ({"instances": [{"txet": "a"}]}, 400),
    ({"instances": [{"b64": "*"}]}, 400),
    ({"inputs": [1.5]}, 400),
    ({"inputs": {"text": "a"}}, 400),
    ({"inputs": ["a"], "signature_name": "nope"}, 400),
    ({"inputs": ["a"], "signature_name": []}, 400),
    ({"inputs": ["a"], "signature_name": "score"}, 400),
    ({"inputs": {"source": ["a"], "target": []}, "signature_name": "score"}, 400),
    ({"instances": ["a"] * 10_000}, 413),
    ({"instances": ["a" * 10_000] * 30}, 413),
    ({"instances": ["🙂" * 16_384] * 17}, 413),
]


@pytest.fixture(scope="module")
def server(exported):
    with preview(exported.parent) as started:
        yield started


def test_rows_and_columns_in_every_form(server, translator):
    texts = [*SOURCES[:2], ""]
    expected = [
        {
            "translation": r.translation,
            "score": pytest.approx(r.score, abs=1e-4),
            "truncated": False,
        }
        for r in translator.search(texts)
    ]
    for instances in (texts, [{"text": text} for text in texts]):
        assert server.send({"instances": instances}) == (200, {"predictions": expected})
    columns = {name: [row[name] for row in expected] for name in expected[0]}
    for inputs in (texts, {"text": texts}):
        assert server.send({"inputs": inputs}, "/versions/1:predict") == (200, {"outputs": columns})
    assert server.send({"inputs": []}) == (200, {"outputs": {name: [] for name in columns}})

    best = server.send({"signature_name": "n_best", "instances": texts[:1]})[1]["predictions"][0]
    assert best["translation"] == [r.translation for r in translator.n_best(texts[:1], 4)[0]]
    (sure,) = server.send({"signature_name": "with_confidence", "instances": [" ".join(texts)]})[1][
        "predictions"
    ]
    assert sure["confidence"] == pytest.approx(
        translator.search([" ".join(texts)])[0].confidence, abs=1e-4
    )
    pair = {"source": texts[0], "target": best["translation"][0]}
    scored = server.send({"signature_name": "score", "instances": [pair]})[1]["predictions"]
    assert scored == [{"score": expected[0]["score"], "truncated": False}]

    broken = server.send(b'{"inputs": ["the \xff baker", "the \\ud83d baker"]}')[1]["outputs"][
        "translation"
    ]
    assert broken == [translator.translate("the \ufffd baker")] * 2

    address = f"http://127.0.0.1:{server.port}{server.path}"
    assert (
        python(ROOT / "export/rest_client.py", address, *texts)[0].splitlines()
        == columns["translation"]
    )


def test_status_and_refusals(server):
    assert server.path == "/v1/models/serving"
    available = {
        "version": "1",
        "state": "AVAILABLE",
        "status": {"error_code": "OK", "error_message": ""},
    }
    assert (
        server.send(route="")
        == server.send(route="/versions/1")
        == (200, {"model_version_status": [available]})
    )
    routes = [
        (None, "x", 404),
        (b"{}", "/versions/2:predict", 404),
        (b"{}", ":classify", 400),
        (None, "/a/b", 400),
    ]
    routes += [(None, f"/versions/{'9' * 5000}", 400), (b"{}", "/versions/x:predict", 400)]
    routes += [(None, f"/versions/{2**63}/metadata", 400), (None, "/versions/2/metadata", 404)]
    large = [
        (b" " * (5 << 20), 413),
        (iter([b" " * (1 << 20)] * 5), 413),
    ]  # with a length, and in chunks
    for body, route, expected in [
        *routes,
        *((body, ":predict", status) for body, status in [*BAD, *large]),
    ]:
        status, answer = server.send(body, route)
        assert (status, list(answer)) == (expected, ["error"]), (route, str(body)[:80])

    with contextlib.ExitStack() as stack:
        for _ in range(600):  # each promises a body, and sends none
            waiting = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            waiting.sendall(
                f"POST {server.path}:predict HTTP/1.1\r\n"
                "Host: a\r\nContent-Length: 9\r\n\r\n".encode()
            )
        assert server.send({"inputs": []})[0] == 200


def test_metadata_parses_as_tf_servings_message(server):
    from google.protobuf.json_format import ParseDict
    from tensorflow_serving.apis import get_model_metadata_pb2, model_pb2

    status, answer = server.send(route="/metadata")
    assert (status, answer) == server.send(route="/versions/1/metadata") and status == 200
    model = ParseDict(answer["model_spec"], model_pb2.ModelSpec())
    signatures = ParseDict(
        answer["metadata"]["signature_def"], get_model_metadata_pb2.SignatureDefMap()
    ).signature_def
    assert (model.name, model.version.value) == ("serving", 1)
    assert (
        set(signatures["score"].inputs) == {"source", "target"}
        and len(signatures["n_best"].outputs) == 3
    )
    text = answer["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"]["text"]
    assert text["dtype"] == "DT_STRING"
    assert text["tensor_shape"] == {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}


@pytest.mark.slow
def test_concurrent_clients_each_get_their_own_answer_and_memory_stays_flat(server, translator):
    expected = dict(zip(SOURCES, translator.translate(SOURCES), strict=True)) | {"": ""}

    def client(seed):
        generator = random.Random(seed)
        for _ in range(125):
            if generator.random() < 0.4:
                body, status = generator.choice(BAD)
                assert server.send(body)[0] == status
            else:
                texts = generator.sample(list(expected), generator.randint(1, 3))
                assert server.translate(texts)["translation"] == [expected[text] for text in texts]

    megabytes = []
    for turn in range(5):  # of 1,000 requests
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(client, range(8 * turn, 8 * turn + 8)))
        megabytes.append(
            int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
            / 1024
        )
    print(megabytes)
    assert megabytes[-1] < megabytes[1] + 40
