"""`--backend`, and starting it."""

from typing import Annotated

import typer

from kformer.backend.allocator import keep_freed_memory
from kformer.backend.startup import start

BackendOption = Annotated[
    str | None, typer.Option(metavar="B", help="tensorflow, jax or torch. The default is Keras's own choice.")
]


def start_backend(backend: str | None, many_sentences: bool = False) -> None:
    keep_freed_memory()
    start(backend)
    if many_sentences:
        from kformer.backend.lanes import open_lanes  # imports Keras

        open_lanes()
