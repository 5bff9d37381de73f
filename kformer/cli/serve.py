"""`kformer serve`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def serve(
    directory: Annotated[Path, Argument(metavar="DIR", help="The folder of exports. Its name is the model's name.")],
    port: Annotated[int, Option(metavar="P", min=0, max=65535, help="The port for REST.")] = 8501,
    host: Annotated[str, Option(metavar="H", help="The address that the preview server listens on.")] = "127.0.0.1",
    preview: Annotated[
        bool, Option("--preview", help="Use the preview server even if TF Serving is installed.")
    ] = False,
    timeout: Annotated[
        float | None,
        Option(metavar="S", help="Stop a REST request after this many seconds: by default 60, or 30 in TF Serving."),
    ] = None,
) -> None:
    """Serve an export with TF Serving or, if that is not installed, with a preview server and a web page."""
    from kformer.serving import launch

    launch.serve(directory, port, host, preview, timeout)
