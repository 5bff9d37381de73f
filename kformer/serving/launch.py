"""`kformer serve`: the built-in server or, if asked for, TF Serving."""

import importlib.util
import ipaddress
import os
import re
import shlex
import shutil
import socket
import threading
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import langcodes

from kformer.backend.startup import (
    load_text_operations,
    prefer_onednn,
    quiet,
    silence_native_code,
    start,
)
from kformer.fast.allocator import keep_freed_memory
from kformer.support.languages import Languages
from kformer.support.messages import KformerError, say, warn

BATCHING = Path(__file__).with_name("batching.config")
# A search's operations are too small to share. Each core takes its own group of sentences, or its own request.
THREADS = "--tensorflow_intra_op_parallelism=1"
_TIMEOUT, _LONGEST_TIMEOUT = 60, 86_400
_SERVE_EXTRA = ("starlette", "uvicorn", "python-multipart", "prometheus-client")
_EITHER = socket.AF_INET6 if socket.has_dualstack_ipv6() else socket.AF_INET


def serve(
    directories: Sequence[Path],
    port: int,
    host: str | None,
    tf_serving: bool,
    timeout: float | None,
    key: str | None,
    allow_anyone: bool,
) -> None:
    directories = [Path(os.path.abspath(path)) for path in directories]  # noqa: PTH100 (a link's name is the model's)
    for directory in directories:
        _check_has_versions(directory)
    if len({directory.name for directory in directories}) < len(directories):
        raise KformerError(
            "Two of the folders have the same name, which is their model's; rename one, or link to it."
        )
    if timeout is not None and not 0 < timeout <= _LONGEST_TIMEOUT:
        raise KformerError(
            f"--timeout is {timeout:g}; give a number of seconds above 0, up to {_LONGEST_TIMEOUT:,}."
        )
    if key and not re.fullmatch("[!-~]+", key):
        raise KformerError(
            "An HTTP header cannot hold this API key; use only ASCII letters, digits and signs."
        )
    if not tf_serving:
        return _run_built_in(
            directories,
            port,
            "127.0.0.1" if host is None else host,
            timeout or _TIMEOUT,
            key,
            allow_anyone,
        )
    if key:
        raise KformerError(
            "TF Serving cannot check an API key; leave out --tf-serving, or the key."
        )
    if len(directories) > 1:
        raise KformerError(
            "--tf-serving takes one folder; for several, give TF Serving a file like export/models.config."
        )
    return _become_tf_serving(directories[0], port, host, timeout)


def _check_has_versions(directory: Path) -> None:
    if any(path.parent.name.isdecimal() for path in directory.glob("*/saved_model.pb")):
        return
    if (directory / "saved_model.pb").exists():
        raise KformerError(
            f"{directory} is one version; serve the folder of versions, {directory.parent}."
        )
    raise KformerError(
        f"{directory} holds no SavedModel; run `kformer export MODEL DIR`, and serve that DIR."
    )


def _listen(host: str, port: int, may_be_public: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (may_be_public or ipaddress.ip_address(address[0]).is_loopback):
            raise KformerError(
                f"Other machines can reach {host}; give --api-key, or waive that with --allow-anyone."
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise KformerError(
            f"Cannot listen on {host}, port {port} ({error}); choose another --port or --host."
        ) from None


def _become_tf_serving(directory: Path, port: int, host: str | None, timeout: float | None) -> None:
    if host not in (None, "0.0.0.0", "::"):
        raise KformerError(
            f"TF Serving always listens on every network interface, so it cannot keep to --host {host}; leave out "
            "--tf-serving to use the built-in server, or --host to accept that."
        )
    if not (server := shutil.which("tensorflow_model_server")):
        raise KformerError(
            "tensorflow_model_server is not on the PATH; install TF Serving, or leave out --tf-serving."
        )
    if port < 2:
        raise KformerError(
            "TF Serving uses --port minus 1 for gRPC; choose a higher one, such as 8501."
        )
    for name, number in (
        ("REST", port),
        ("gRPC, on --port minus 1", port - 1),
    ):  # it would stay up without its REST port
        try:
            socket.create_server(
                ("", number), family=_EITHER, dualstack_ipv6=_EITHER == socket.AF_INET6
            ).close()
        except OSError as error:
            raise KformerError(
                f"TF Serving cannot listen on port {number} for {name} ({os.strerror(error.errno or 0)}); choose a "
                "--port that is free, with a free one below it."
            ) from None
    say(
        f"starting {server}: REST on port {port}, at /v1/models/{quote(directory.name)}, and gRPC on port {port - 1}"
    )
    warn(
        "TF Serving listens on every network interface, with no password; whoever reaches its gRPC port can also "
        "replace its models and start its profiler, so keep both ports behind a firewall"
    )
    model = [f"--model_name={directory.name}", f"--model_base_path={directory}"]
    batching = ["--enable_batching=true", f"--batching_parameters_file={BATCHING}"]
    deadline = [f"--rest_api_timeout_in_ms={round(1000 * timeout)}"] if timeout else []
    prefer_onednn()
    os.execv(
        server,
        [
            server,
            f"--rest_api_port={port}",
            f"--port={port - 1}",
            *model,
            *batching,
            *deadline,
            THREADS,
        ],
    )


def _run_built_in(
    directories: list[Path],
    port: int,
    host: str,
    timeout: float,
    key: str | None,
    allow_anyone: bool,
) -> None:
    """Load the models, and serve them until the process is stopped."""
    _check_serve_extra()
    listener = _listen(host, port, may_be_public=bool(key or allow_anyone))
    # asyncio does this only for its own sockets.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    keep_freed_memory()
    start("tensorflow")
    with quiet():
        load_text_operations()
        from kformer.serving import connections
        from kformer.serving.app import Server
        from kformer.serving.versions import Watcher

    silence_native_code()
    models = {directory.name: Watcher(directory) for directory in directories}
    root = _root_url(host, listener.getsockname()[1])
    urls = {name: f"{root}/v1/models/{quote(name)}" for name in models}
    for name, watcher in models.items():
        say(
            f"serving version {watcher.version.number} at {urls[name]}; it translates {watcher.version.languages}"
        )
        threading.Thread(target=watcher.watch, daemon=True).start()
    _warn_of_languages({name: watcher.version.languages for name, watcher in models.items()})
    say(f"open {root}/ in a browser, give that address to a client of LibreTranslate, or try:")
    say(f"  {_curl_example(urls[directories[0].name], needs_key=bool(key))}")
    server = Server(models, timeout, key, is_local=not allow_anyone)
    connections.run(server.app(), listener)


def _check_serve_extra() -> None:
    missing = [
        package
        for package in _SERVE_EXTRA
        if not importlib.util.find_spec(package.replace("-", "_"))
    ]
    if missing:
        raise KformerError(
            f"The built-in server needs the `serve` extra; run `pip install {' '.join(missing)}`."
        )


def _root_url(host: str, port: int) -> str:
    is_ipv6 = ":" in host
    return f"http://[{host}]:{port}" if is_ipv6 else f"http://{host}:{port}"


def _curl_example(model_url: str, needs_key: bool) -> str:
    command = ["curl", f"{model_url}:predict"]
    if needs_key:
        command += ["-H", "Authorization: Bearer KEY"]
    command += ["-d", '{"instances": ["A dog runs."]}']
    return shlex.join(command)


def _warn_of_languages(models: dict[str, Languages]) -> None:
    first: dict[tuple[str, ...], str] = {}
    for name, languages in models.items():
        pair = tuple(str(langcodes.get(tag or "und").maximize()) for tag in languages)
        if not languages.pair:
            warn(
                f"the languages of {name} are not known, so LibreTranslate's API cannot offer it; name them in the "
                "model's config.json, and export it again"
            )
        elif first.setdefault(pair, name) != name:
            warn(
                f"{first[pair]} and {name} both translate {languages}; LibreTranslate's API uses the first"
            )
