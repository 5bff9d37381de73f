"""`kformer serve`: the built-in server or, if asked for, TF Serving."""

import importlib.util
import ipaddress
import os
import re
import shlex
import socket
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

import langcodes

from kformer.backend.startup import (
    load_text_operations,
    quiet,
    silence_native_code,
    start,
)
from kformer.fast.allocator import keep_freed_memory
from kformer.serving.tf_serving import become_tf_serving
from kformer.serving.versions import Version, Watcher
from kformer.storage.description import TFLITE
from kformer.support.languages import Languages
from kformer.support.messages import KformerError, say, warn

_DEFAULT_HOST = "127.0.0.1"
_DEFAULT_TIMEOUT = 60  # seconds
_LONGEST_TIMEOUT = 86_400
_MAIN_FILES = ("saved_model.pb", TFLITE)
_SERVE_EXTRA = ("starlette", "uvicorn", "python-multipart", "prometheus-client")


def serve(
    directories: Sequence[Path],
    port: int,
    host: str | None,
    tf_serving: bool,
    timeout: float | None,
    key: str | None,
    allow_anyone: bool,
) -> None:
    """Serve folders of versions until the process is stopped. Each folder names its model."""
    # A link's own name is the model's, so links are not resolved.
    directories = [Path(os.path.abspath(path)) for path in directories]  # noqa: PTH100
    _check_directories(directories)
    _check_options(timeout, key)
    if tf_serving:
        _check_suits_tf_serving(directories, key)
        become_tf_serving(directories[0], port, host, timeout)
    else:
        _run_built_in(
            directories,
            port=port,
            host=_DEFAULT_HOST if host is None else host,
            timeout=timeout or _DEFAULT_TIMEOUT,
            key=key,
            allow_anyone=allow_anyone,
        )


def _check_directories(directories: Sequence[Path]) -> None:
    """Refuse folders that hold no versions, or whose models would have one name."""
    for directory in directories:
        _check_has_versions(directory)
    if len({directory.name for directory in directories}) < len(directories):
        raise KformerError(
            "Two of the folders have the same name, which is their model's; rename one, or link "
            "to it."
        )


def _check_options(timeout: float | None, key: str | None) -> None:
    if timeout is not None and not 0 < timeout <= _LONGEST_TIMEOUT:
        raise KformerError(
            f"--timeout is {timeout:g}; give a number of seconds above 0, up to "
            f"{_LONGEST_TIMEOUT:,}."
        )
    if key and not re.fullmatch("[!-~]+", key):
        raise KformerError(
            "An HTTP header cannot hold this API key; use only ASCII letters, digits and signs."
        )


def _check_suits_tf_serving(directories: Sequence[Path], key: str | None) -> None:
    if key:
        raise KformerError(
            "TF Serving cannot check an API key; leave out --tf-serving, or the key."
        )
    if _holds(directories[0], TFLITE):
        raise KformerError("TF Serving cannot run a LiteRT export; leave out --tf-serving.")
    if len(directories) > 1:
        raise KformerError(
            "--tf-serving takes one folder; for several, give TF Serving a file like "
            "export/models.config."
        )


def _holds(directory: Path, name: str) -> bool:
    """Return whether any version in a folder has a file of this name."""
    return any(path.parent.name.isdecimal() for path in directory.glob(f"*/{name}"))


def _check_has_versions(directory: Path) -> None:
    if any(_holds(directory, name) for name in _MAIN_FILES):
        return
    if any((directory / name).exists() for name in _MAIN_FILES):
        raise KformerError(
            f"{directory} is one version; serve the folder of versions, {directory.parent}."
        )
    raise KformerError(
        f"{directory} holds no SavedModel or LiteRT export; run `kformer export MODEL DIR`, and "
        "serve that DIR."
    )


def _listen(host: str, port: int, may_be_public: bool) -> socket.socket:
    """Return a socket that listens on `host`, which must be loopback unless `may_be_public`."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (may_be_public or ipaddress.ip_address(address[0]).is_loopback):
            raise KformerError(
                f"Other machines can reach {host}; give --api-key, or waive that with "
                "--allow-anyone."
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise KformerError(
            f"Cannot listen on {host}, port {port} ({error}); choose another --port or --host."
        ) from None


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
    # Send small replies at once. asyncio sets this only on the sockets that it opens.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    keep_freed_memory()
    from kformer.serving import connections  # these need the extra
    from kformer.serving.app import Server

    loaders = [_loader_for(directory) for directory in directories]
    silence_native_code()
    models = {}
    for directory, load in zip(directories, loaders, strict=True):
        models[directory.name] = Watcher(directory, load)
    root = _root_url(host, listener.getsockname()[1])
    urls = {name: f"{root}/v1/models/{quote(name)}" for name in models}
    for name, watcher in models.items():
        version = watcher.version
        say(f"serving version {version.number} at {urls[name]}; it translates {version.languages}")
        threading.Thread(target=watcher.watch, daemon=True).start()
    _warn_of_languages({name: watcher.version.languages for name, watcher in models.items()})
    say(f"open {root}/ in a browser, give that address to a client of LibreTranslate, or try:")
    say(f"  {_curl_example(urls[directories[0].name], needs_key=bool(key))}")
    server = Server(models, timeout, key, is_local=not allow_anyone)
    connections.run(server.app(), listener)


def _loader_for(directory: Path) -> Callable[[Path], Version]:
    """Return what opens a folder's versions. Only a SavedModel makes it import TensorFlow."""
    if _holds(directory, TFLITE):
        from kformer.engine.on_litert import check_installed
        from kformer.serving.on_litert import LiteRTVersion

        check_installed()
        return LiteRTVersion
    start("tensorflow")
    with quiet():
        load_text_operations()
        from kformer.serving.on_tensorflow import SavedModelVersion
    return SavedModelVersion


def _check_serve_extra() -> None:
    """Name the packages that the built-in server needs, if any is not installed."""
    missing = []
    for package in _SERVE_EXTRA:
        if not importlib.util.find_spec(package.replace("-", "_")):
            missing.append(package)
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
    """Warn of each model that LibreTranslate's API cannot reach, as it chooses by languages."""
    first: dict[tuple[str, ...], str] = {}
    for name, languages in models.items():
        if not languages.pair:
            warn(
                f"the languages of {name} are not known, so LibreTranslate's API cannot offer it; "
                "name them in the model's config.json, and export it again"
            )
            continue
        pair = tuple(str(langcodes.get(tag or "und").maximize()) for tag in languages)
        if pair in first:
            warn(
                f"{first[pair]} and {name} both translate {languages}; LibreTranslate's API uses "
                "the first"
            )
        else:
            first[pair] = name
