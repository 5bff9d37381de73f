"""`kformer serve`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kformer.messages import KformerError


def serve(
    directory: Annotated[Path, Argument(metavar="DIR", help="The folder of exports. Its name is the model's name.")],
    port: Annotated[int, Option(metavar="P", min=0, max=65535, help="The port for REST.")] = 8501,
    host: Annotated[
        str | None, Option(metavar="H", help="The address to listen on. By default 127.0.0.1, for this machine only.")
    ] = None,
    preview: Annotated[bool, Option("--preview", help="Use the built-in server, which is the default.")] = False,
    tf_serving: Annotated[
        bool, Option("--tf-serving", help="Start TF Serving, which listens on every network interface.")
    ] = False,
    timeout: Annotated[
        float | None,
        Option(metavar="S", help="Stop a REST request after this many seconds: by default 60, or 30 in TF Serving."),
    ] = None,
) -> None:
    """Serve an export over REST: with the built-in server and its web page, or with TF Serving."""
    from kformer.serving import launch

    if preview and tf_serving:
        raise KformerError("--preview and --tf-serving each choose the server; give only one.")
    launch.serve(directory, port, host, tf_serving, timeout)
