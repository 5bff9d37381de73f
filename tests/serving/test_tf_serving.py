"""An export against TF Serving's loader, its messages and, where there is one, the server."""

import contextlib
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.helpers import HELD_OUT, ODD, ROOT, SERVING_PYTHON, TRAINING, cli, python, start_python
from tests.serving.servers import Server, free_port, preview, through_cpp

SOURCES = [source for source, _ in HELD_OUT + TRAINING[:100]]


def docker_works():
    return (
        shutil.which("docker")
        and subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    )


def warm_up_requests(version):
    import tensorflow as tf
    from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

    for record in tf.data.TFRecordDataset(str(version / "assets.extra/tf_serving_warmup_requests")):
        request = PredictionLog.FromString(record.numpy()).predict_log.request
        yield (
            request.model_spec.signature_name,
            {name: list(x.string_val) for name, x in request.inputs.items()},
        )


@pytest.mark.slow
def test_the_cpp_loader_replays_the_warm_up_records(exported, translator):
    requests = dict(warm_up_requests(exported))
    assert set(requests) == {"serving_default", "with_confidence", "checked", "n_best", "score"}
    _, answers = through_cpp(
        exported, requests.items(), SERVING_PYTHON if SERVING_PYTHON.exists() else sys.executable
    )
    texts = [text.decode() for text in requests["serving_default"]["text"]]
    assert answers[0]["translation"] == translator.translate(texts)
    assert np.isfinite(answers[4]["score"]).all() and len(answers[3]["translation"][0]) == 4


@pytest.mark.slow
def test_tensorflow_2_20_the_preview_and_the_command_line_agree(exported, trained):
    if not SERVING_PYTHON.exists():
        pytest.skip("`make test-all` installs TensorFlow 2.20")
    texts = [text.encode() for text in SOURCES + ODD if "\n" not in text] + [
        b"the \xff\xe2\x82 baker"
    ]
    requests = [("serving_default", {"text": texts}), ("serving_default", {"text": []})]
    version, (answer, empty) = through_cpp(exported, requests, SERVING_PYTHON)
    assert version.startswith("2.20.") and empty == {
        "translation": [],
        "score": [],
        "truncated": [],
    }
    with preview(exported.parent) as server:
        served = server.translate(texts)
    printed, _ = cli("translate", trained, stdin=b"".join(text + b"\n" for text in texts))
    assert answer["translation"] == served["translation"] == printed.split("\n")[:-1]
    assert answer["truncated"] == served["truncated"]


@pytest.mark.slow
def test_a_huge_row_and_a_huge_request_finish_within_4_gb(exported, translator):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))

    rows = [
        text.encode() * (10**6 // len(text.encode()))
        for text in (SOURCES[0] + " ", "the ", "x", "🙂")
    ]
    requests = [("serving_default", {"text": texts}) for texts in (rows, SOURCES * 50)]
    _, (long, many) = through_cpp(exported, requests, preexec_fn=cap)
    assert all(long["truncated"]) and many["translation"] == translator.translate(SOURCES) * 50


def test_the_model_config_is_tf_servings_and_matches_the_dockerfile():
    from google.protobuf import text_format
    from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

    config = text_format.Parse((ROOT / "export/models.config").read_text(), ModelServerConfig())
    assert (
        f" {config.model_config_list.config[0].base_path}/\n"
        in (ROOT / "export/Dockerfile").read_text()
    )


@pytest.mark.slow
def test_the_grpc_client_against_tf_servings_service_definition(exported, translator):
    import grpc
    import tensorflow as tf
    import tensorflow_text  # noqa: F401
    from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

    saved = tf.saved_model.load(str(exported))

    class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            inputs = {name: tf.constant(tf.make_ndarray(x)) for name, x in request.inputs.items()}
            outputs = saved.signatures[request.model_spec.signature_name](**inputs)
            return predict_pb2.PredictResponse(
                outputs={k: tf.make_tensor_proto(x) for k, x in outputs.items()}
            )

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        out, _ = python(ROOT / "export/grpc_client.py", address, "any", *SOURCES[:2])
    finally:
        server.stop(0)
    assert out.splitlines() == translator.translate(SOURCES[:2])


@contextlib.contextmanager
def real_server(directory):
    """The REST server and the gRPC address: from `kformer serve`, or else the Dockerfile."""
    port = free_port()
    if shutil.which("tensorflow_model_server"):
        process = start_python(
            "-m",
            "kformer",
            "serve",
            directory,
            "--port",
            port,
            "--tf-serving",
            stdout=None,
            stderr=None,
        )
        name, grpc_port = directory.name, port - 1
    elif docker_works():
        build = [
            "docker",
            "build",
            "--quiet",
            "--build-context",
            f"model={directory}",
            ROOT / "export",
        ]
        image, name, grpc_port = (
            subprocess.check_output(build, text=True).strip(),
            "translator",
            free_port(),
        )
        ports = [f"--publish=127.0.0.1:{port}:8501", f"--publish=127.0.0.1:{grpc_port}:8500"]
        process = subprocess.Popen(["docker", "run", "--rm", "--init", *ports, image])
    else:
        pytest.skip("there is neither tensorflow_model_server nor a Docker engine")
    server = Server(port, f"/v1/models/{name}")
    try:
        for _ in range(120):
            with contextlib.suppress(OSError):
                if "AVAILABLE" in str(server.send(route="")):
                    break
            assert process.poll() is None
            time.sleep(1)
        yield server, (f"127.0.0.1:{grpc_port}", name)
    finally:
        process.terminate()
        process.wait()


@pytest.mark.slow
def test_the_real_server(exported, translator):
    with real_server(exported.parent) as (server, grpc):
        assert server.translate(SOURCES + ODD)["translation"] == translator.translate(SOURCES + ODD)
        assert server.send({"instances": []})[0] == 400
        for client in (
            ["rest_client.py", f"http://127.0.0.1:{server.port}{server.path}"],
            ["grpc_client.py", *grpc],
        ):
            out, _ = python(ROOT / "export" / client[0], *client[1:], SOURCES[0])
            assert out == translator.translate(SOURCES[0]) + "\n"
