"""`kformer serve`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def serve(
    directory: Annotated[Path, Argument(metavar="DIR", help="What `kformer export` wrote to. It names the model.")],
    port: Annotated[int, Option(metavar="P", min=0, max=65535, help="The port for REST.")] = 8501,
    host: Annotated[str, Option(metavar="H", help="The address that the preview server listens on.")] = "127.0.0.1",
    preview: Annotated[bool, Option("--preview", help="Use the preview server even if TF Serving is there.")] = False,
) -> None:
    """Serve an export with TF Serving, or, where that is not installed, with a preview of its REST interface."""
    from kformer.serving import launch

    launch.serve(directory, port, host, preview)
