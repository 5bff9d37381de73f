"""`kformer train`, and `kformer settings`, which lists what it can be given."""

import time
from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

from typer import Option

import kformer
from kformer.cli import options
from kformer.presets import PRESETS, parse_assignments, preset_values
from kformer.support.messages import KformerError


def train(
    corpus: options.Corpus,
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for the model, its checkpoints and its log.")
    ],
    valid: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="The validation set: one file of pairs, or give it twice for two aligned files. "
            "By default, some training pairs are held out.",
        ),
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="P", help=f"A set of settings: one of {', '.join(PRESETS)}.")
    ] = None,
    config: Annotated[
        Path | None,
        Option(metavar="F", help="A recipe: a TOML file of settings, which override the preset."),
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
        float | None,
        Option(metavar="M", help="Plan the run so that the whole command takes this many minutes."),
    ] = None,
    steps: Annotated[
        int | None, Option(metavar="N", help="Stop after this many training steps.")
    ] = None,
    seed: Annotated[
        int | None,
        Option(metavar="S", help="The random seed for the weights, the data order and dropout."),
    ] = None,
    from_model: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="A model folder to fine-tune.")
    ] = None,
    target_text: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Untranslated text in the target language, to back-translate."),
    ] = None,
    reverse: Annotated[
        Path | None,
        Option(metavar="MODEL", help="The model that translates --target-text into the source."),
    ] = None,
    source_text: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Untranslated text in the source language, for --teacher."),
    ] = None,
    teacher: Annotated[
        Path | None,
        Option(
            metavar="MODEL", help="The model that translates --source-text; by default, --from."
        ),
    ] = None,
    tokenizer: Annotated[
        Path | None,
        Option(metavar="FILE", help="A tokenizer.model to use, in place of learning a vocabulary."),
    ] = None,
    languages: options.Languages = None,
    resume: Annotated[
        bool, Option("--resume", help="Continue from the newest checkpoint in --out.")
    ] = False,
    modules: options.Modules = None,
    backend: options.Backend = None,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Train a model on a parallel corpus, from scratch or by fine-tuning another."""
    if minutes is not None and steps is not None:
        raise KformerError("--minutes and --steps each end the run; give only one.")
    started = time.monotonic()  # --minutes includes the time that Keras takes to load
    values = parse_assignments(assignments or [])
    options.start_backend(backend, modules)
    kformer.train(
        *corpus,
        out=out,
        valid=valid or None,
        preset=preset,
        config=config,
        settings=values,
        minutes=minutes,
        steps=steps,
        seed=seed,
        from_model=from_model,
        target_text=target_text or None,
        reverse=reverse,
        source_text=source_text or None,
        teacher=teacher,
        tokenizer=tokenizer,
        languages=languages,
        resume=resume,
        columns=columns,
        encoding=encoding,
        _started=started,
    )


def settings(
    preset: Annotated[
        str, Option(metavar="P", help=f"Show the values of one of {', '.join(PRESETS)}.")
    ] = "default",
) -> None:
    """List the keys that --set takes, with their default values. docs/settings.md explains each."""
    # Imported here, so that `kformer --help` does not wait for pydantic.
    from kformer.config import BUILT_IN_PARTS, Settings
    from kformer.training import auto_settings
    from kformer.training.text_rules import RULES_OFF

    automatic = set(RULES_OFF)
    if preset == "default":
        automatic.update(auto_settings.NAMES)
    for section_name, section in Settings().replace(preset_values(preset)):
        for name, value in section:
            key = f"{section_name}.{name}"
            annotation = type(section).model_fields[name].annotation
            notes = []
            if get_origin(annotation) is Literal:
                notes.append(f"one of {', '.join(get_args(annotation))}")
            if section_name == "model" and name in BUILT_IN_PARTS:
                notes.append(f"one of {', '.join(BUILT_IN_PARTS[name])}, or a registered class")
            if key in automatic:
                notes.append("may adapt to the corpus")
            assignment = f"{key}={str(value).lower()}"
            if notes:
                print(f"{assignment:<36}  # {'; '.join(notes)}")
            else:
                print(assignment)
