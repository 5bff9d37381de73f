"""`--backend`, and starting it."""

from typing import Annotated

import typer

from kformer.backend.allocator import keep_freed_memory
from kformer.backend.startup import start

BackendOption = Annotated[
    str | None, typer.Option(metavar="B", help="tensorflow, jax or torch. The default is Keras's own choice.")
]


def start_backend(backend: str | None) -> None:
    keep_freed_memory()
    start(backend)
