"""The model on disk: `config.json`, `tokenizer.model` and `model.weights.h5`, the same for every backend."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import h5py
from pydantic import BaseModel, ValidationError

from kformer.config import DecodingConfig, ModelConfig, describe
from kformer.files import publish, staging
from kformer.messages import KformerError
from kformer.model import Transformer
from kformer.text.tokenizer import Tokenizer

FORMAT_VERSION = 1
CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.model", "model.weights.h5"
FILES = (TOKENIZER, WEIGHTS, CONFIG)  # in the order of writing: the config is what makes a model of a folder


class _Description(BaseModel):
    """The content of `config.json`."""

    format_version: int
    model: ModelConfig
    decoding: DecodingConfig = DecodingConfig()
    tokenizer_sha256: str


class Stored(NamedTuple):
    model: Transformer
    tokenizer: Tokenizer
    decoding: DecodingConfig


def save(model: Transformer, tokenizer: Tokenizer, folder: str | os.PathLike[str], **decoding: Any) -> None:
    """Write a model folder, which `kformer.load` and `kformer.export` take. A model already there is replaced.

    `decoding` settings, such as `max_source_length=60`, are stored with it. The others get their defaults.
    """
    check_vocabulary(model, tokenizer)
    config = DecodingConfig().replace(decoding)
    bare = Transformer(model.config)  # Keras would save a compiled model's optimiser too, at twice its size
    bare.set_weights(model.get_weights())
    write(Stored(bare, tokenizer, config), Path(folder))


def write(stored: Stored, folder: Path) -> None:
    description = _Description(
        format_version=FORMAT_VERSION,
        model=stored.model.config,
        decoding=stored.decoding,
        tokenizer_sha256=hashlib.sha256(stored.tokenizer.proto).hexdigest(),
    )
    with staging(folder) as stage:
        (stage / TOKENIZER).write_bytes(stored.tokenizer.proto)
        (stage / CONFIG).write_text(description.model_dump_json(indent=2) + "\n")
        stored.model.save_weights(stage / WEIGHTS)
        for name in FILES:
            publish(stage / name, folder / name)


def read(folder: str | os.PathLike[str]) -> Stored:
    folder = Path(folder)
    description = _read_description(folder)
    proto = _read_bytes(folder, TOKENIZER)
    if hashlib.sha256(proto).hexdigest() != description.tokenizer_sha256:
        raise KformerError(f"{folder / TOKENIZER} is not the tokenizer of this model; put the original file back.")
    model, tokenizer = Transformer(description.model), Tokenizer(proto)
    check_vocabulary(model, tokenizer)
    try:
        _load_weights(model, folder / WEIGHTS)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise KformerError(
            f"{folder / WEIGHTS} is missing, damaged or not of the model in {CONFIG}; copy the folder again."
        ) from error
    return Stored(model, tokenizer, description.decoding)


def check_vocabulary(model: Transformer, tokenizer: Tokenizer) -> None:
    if model.config.vocab_size != len(tokenizer):
        raise KformerError(
            f"The model has {model.config.vocab_size} ids and the tokenizer {len(tokenizer)}; "
            "build the model with vocab_size=len(tokenizer)."
        )


def _load_weights(model: Transformer, path: Path) -> None:
    """Keras notices a weight that the file lacks, but not one that the model has no place for."""
    model.load_weights(path)
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        if sum("/vars/" in name and not name.startswith("optimizer/") for name in names) > len(model.weights):
            raise ValueError("the file has more weights than the model")


def _read_description(folder: Path) -> _Description:
    path, content = folder / CONFIG, _read_bytes(folder, CONFIG)
    try:
        fields = json.loads(content)
        newer = fields["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise KformerError(f"{path} is damaged or is not kformer's; give a folder that kformer saved.") from None
    if newer:
        raise KformerError(
            f"{path} has format_version {fields['format_version']}, and this kformer reads up to {FORMAT_VERSION}; "
            "upgrade kformer."
        )
    try:
        return _Description.model_validate(fields)
    except ValidationError as error:
        raise KformerError(f"{path} has a bad {describe(error)}; put the original file back.") from None


def _read_bytes(folder: Path, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise KformerError(
            f"{folder} is not a model folder ({name}: {error.strerror}); give the --out of a training run."
        ) from None
