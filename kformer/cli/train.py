"""`kformer train`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

import kformer
from kformer.cli import options
from kformer.messages import KformerError
from kformer.presets import PRESETS, parse_assignments


def train(
    corpus: options.Corpus,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the model, its checkpoints and its log.")],
    valid: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="The validation set: one file of pairs, or give it twice for two aligned files. By default, some "
            "training pairs are held out.",
        ),
    ] = None,
    preset: Annotated[str | None, Option(metavar="P", help=f"A set of settings: one of {', '.join(PRESETS)}.")] = None,
    config: Annotated[
        Path | None, Option(metavar="F", help="A recipe: a TOML file of settings, which override the preset.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change a setting, such as model.dropout=0.2. `kformer settings` lists them.",
        ),
    ] = None,
    minutes: Annotated[
        float | None, Option(metavar="M", help="Plan the run so that the whole command takes this many minutes.")
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Stop after this many training steps.")] = None,
    seed: Annotated[
        int | None, Option(metavar="S", help="The random seed for the weights, the data order and dropout.")
    ] = None,
    from_model: Annotated[Path | None, Option("--from", metavar="MODEL", help="A model folder to fine-tune.")] = None,
    languages: options.Languages = None,
    resume: Annotated[bool, Option("--resume", help="Continue from the newest checkpoint in --out.")] = False,
    backend: options.Backend = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Train a model on a parallel corpus, from scratch or by fine-tuning another."""
    if minutes is not None and steps is not None:
        raise KformerError("--minutes and --steps each end the run; give only one.")
    started, settings = time.monotonic(), parse_assignments(assignments or [])
    options.start_backend(backend)
    kformer.train(
        *corpus,
        out=out,
        valid=valid or None,
        preset=preset,
        config=config,
        settings=settings,
        minutes=minutes,
        steps=steps,
        seed=seed,
        from_model=from_model,
        languages=languages,
        resume=resume,
        columns=columns,
        encoding=encoding,
        _started=started,
    )
