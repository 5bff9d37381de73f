"""Starting TF Serving in place of this process, with the settings that suit an export."""

import os
import shutil
import socket
from pathlib import Path
from urllib.parse import quote

from kformer.backend.startup import prefer_onednn
from kformer.support.messages import KformerError, say, warn

_BATCHING = Path(__file__).with_name("batching.config")
# A search's operations are too small to share. Each core takes its own group of sentences, or its
# own request.
_THREADS = "--tensorflow_intra_op_parallelism=1"


def become_tf_serving(directory: Path, port: int, host: str | None, timeout: float | None) -> None:
    """Replace this process with TF Serving: REST on `port`, and gRPC on the port below it."""
    if host not in (None, "0.0.0.0", "::"):
        raise KformerError(
            "TF Serving always listens on every network interface, so it cannot keep to "
            f"--host {host}; leave out --tf-serving to use the built-in server, or --host to "
            "accept that."
        )
    server = shutil.which("tensorflow_model_server")
    if not server:
        raise KformerError(
            "tensorflow_model_server is not on the PATH; install TF Serving, or leave out "
            "--tf-serving."
        )
    if port < 2:
        raise KformerError(
            "TF Serving uses --port minus 1 for gRPC; choose a higher one, such as 8501."
        )
    grpc_port = port - 1
    _check_is_free(port, "REST")  # TF Serving would stay up without it
    _check_is_free(grpc_port, "gRPC, on --port minus 1")

    route = f"/v1/models/{quote(directory.name)}"
    say(f"starting {server}: REST on port {port}, at {route}, and gRPC on port {grpc_port}")
    warn(
        "TF Serving listens on every network interface, with no password; whoever reaches its "
        "gRPC port can also replace its models and start its profiler, so keep both ports behind "
        "a firewall"
    )
    flags = [
        f"--rest_api_port={port}",
        f"--port={grpc_port}",
        f"--model_name={directory.name}",
        f"--model_base_path={directory}",
        "--enable_batching=true",
        f"--batching_parameters_file={_BATCHING}",
    ]
    if timeout:
        flags.append(f"--rest_api_timeout_in_ms={round(1000 * timeout)}")
    prefer_onednn()
    os.execv(server, [server, *flags, _THREADS])


def _check_is_free(port: int, purpose: str) -> None:
    """Refuse a port that is taken on any network interface."""
    is_dual_stack = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if is_dual_stack else socket.AF_INET
    try:
        socket.create_server(("", port), family=family, dualstack_ipv6=is_dual_stack).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise KformerError(
            f"TF Serving cannot listen on port {port} for {purpose} ({cause}); choose a --port "
            "that is free, with a free one below it."
        ) from None
