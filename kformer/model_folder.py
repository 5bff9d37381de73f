"""The model on disk: `config.json`, `tokenizer.model` and `model.weights.h5`, the same for every backend."""

import hashlib
import io
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import keras
import numpy as np
from pydantic import BaseModel, ValidationError

from kformer.backend.devices import grow_gpu_memory
from kformer.config import DecodingConfig, ModelConfig, describe
from kformer.files import current, explaining_write_errors, replace_together
from kformer.messages import KformerError
from kformer.model import Transformer
from kformer.text.imported import ImportedTokenizer, open_tokenizer
from kformer.text.tokenizer import Tokenizer

FORMAT_VERSION = 2  # the newest that can be read; a model that version 1 can describe is still written as 1
CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.model", "model.weights.h5"
FILES = (TOKENIZER, WEIGHTS, CONFIG)

_VERSION_1 = {  # its settings; a release that knows only these refuses a file with others
    "model": {"vocab_size", "d_model", "d_ff", "heads", "d_k", "d_v", "encoder_layers", "decoder_layers", "dropout"}
    | {"norm", "positions", "max_length", "attention", "window", "tie"},
    "decoding": {"beam_size", "length_penalty", "extra_length", "no_repeat_ngram", "split_sentences"}
    | {"max_source_length"},
}


class Origin(BaseModel, frozen=True):
    """The checkpoint that a model was imported from. Its licence also applies to what is fine-tuned from it."""

    source: str
    revision: str | None = None
    license: str | None = None
    fine_tuned: bool = False


class _Description(BaseModel):
    """The content of `config.json`."""

    format_version: int
    model: ModelConfig
    decoding: DecodingConfig = DecodingConfig()
    tokenizer_sha256: str
    origin: Origin | None = None


class Stored(NamedTuple):
    model: Transformer
    tokenizer: Tokenizer
    decoding: DecodingConfig
    origin: Origin | None = None


class _WeightsInMemory(io.BytesIO):
    """HDF5 can crash the process when a write fails, so it writes here. Keras accepts a file by its name's ending."""

    def __str__(self) -> str:
        return WEIGHTS


def save(model: Transformer, tokenizer: Tokenizer, folder: str | os.PathLike[str], **decoding: Any) -> None:
    """Write a model folder, which `kformer.load` and `kformer.export` take. A model already there is replaced.

    `decoding` settings, such as `max_source_length=60`, are stored with it. The others get their defaults.
    """
    check_vocabulary(model, tokenizer)
    config = DecodingConfig().replace(decoding)
    bare = Transformer(model.config, dtype="float32")  # Keras would save a compiled model's optimiser too
    _copy_weights(model, bare)
    with explaining_write_errors(folder):
        _refuse_to_lose(Path(folder), bare)
    write(Stored(bare, tokenizer, config), Path(folder))


def write(stored: Stored, folder: Path) -> None:
    description = _Description(
        format_version=1 if _fits_version_1(stored) else 2,
        model=stored.model.config,
        decoding=stored.decoding,
        tokenizer_sha256=hashlib.sha256(stored.tokenizer.proto).hexdigest(),
        origin=stored.origin,
    )
    fields: Any = {"format_version": True, "tokenizer_sha256": True, **_VERSION_1} if _fits_version_1(stored) else None
    stored.model.save_weights(weights := _WeightsInMemory())
    config = f"{description.model_dump_json(indent=2, include=fields)}\n".encode()
    replace_together(folder, {TOKENIZER: stored.tokenizer.proto, WEIGHTS: weights.getvalue(), CONFIG: config})


def read(folder: str | os.PathLike[str]) -> Stored:
    folder = Path(folder)
    description, proto = _read_description(folder), _read_bytes(folder, TOKENIZER)
    try:
        if hashlib.sha256(proto).hexdigest() != description.tokenizer_sha256:
            raise KformerError("another checksum")
        tokenizer = open_tokenizer(proto)
    except KformerError:
        raise KformerError(
            f"{folder / TOKENIZER} is damaged or is not the tokenizer of this model; put the original file back."
        ) from None
    grow_gpu_memory()
    model = _read_model(folder, description.model)
    check_vocabulary(model, tokenizer)
    if weight := non_finite_weight(model):
        raise KformerError(
            f"{folder / WEIGHTS} holds NaN or infinity in {weight}, so the model cannot translate; use an earlier "
            "checkpoint, or train again with a lower learning rate."
        )
    return Stored(model, tokenizer, description.decoding, description.origin)


def origin_of(folder: Path) -> Origin | None:
    return _read_description(folder).origin


def check_vocabulary(model: Transformer, tokenizer: Tokenizer) -> None:
    if not isinstance(model, Transformer):
        raise KformerError(
            f"Expected a kformer.Transformer, not a {type(model).__name__}; for a clone, copy its weights into "
            "kformer.Transformer(config) with set_weights."
        )
    if model.config.vocab_size != len(tokenizer):
        raise KformerError(
            f"The model has {model.config.vocab_size} ids and the tokenizer {len(tokenizer)}; "
            "build the model with vocab_size=len(tokenizer)."
        )


def non_finite_weight(model: keras.Model) -> str | None:
    """The path of the first weight that holds NaN or infinity."""
    return next((w.path for w in model.weights if not np.isfinite(keras.ops.convert_to_numpy(w)).all()), None)


def assign_weights(destination: keras.Model, source: keras.Model) -> None:
    """One weight at a time, since `get_weights` would hold another copy of them all."""
    for to, weight in zip(destination.weights, source.weights, strict=True):
        to.assign(keras.ops.convert_to_numpy(weight))


def _fits_version_1(stored: Stored) -> bool:
    model, sections = stored.model.config, {"model": stored.model.config, "decoding": stored.decoding}
    has_new_setting = any(
        set(sections[name].model_dump(exclude_defaults=True)) - old for name, old in _VERSION_1.items()
    )
    has_new_value = model.has_own_attention or model.positions in ("sines_first", "relative") or model.tie == "inputs"
    return not (has_new_setting or has_new_value or stored.origin or isinstance(stored.tokenizer, ImportedTokenizer))


def _refuse_to_lose(folder: Path, model: Transformer) -> None:
    if (config := current(folder, CONFIG)).exists():
        if b"tokenizer_sha256" not in config.read_bytes() and not (folder / WEIGHTS).exists():
            raise KformerError(f"Saving would overwrite {config}, which is not kformer's; choose another folder.")
        if weight := non_finite_weight(model):
            raise KformerError(
                f"The model holds NaN or infinity in {weight}, so it must not replace the one in {folder}."
            )


def _copy_weights(source: keras.layers.Layer, destination: keras.layers.Layer) -> None:
    """By way of Keras's own saving, which merges a LoRA update into its kernel."""
    if source.quantization_mode:
        raise KformerError(
            "A model folder cannot hold a quantised model; save it before `quantize`, or use model.save('x.keras')."
        )
    store: dict[str, Any] = {}
    source.save_own_variables(store)
    destination.load_own_variables(store)
    for pair in zip(getattr(source, "layers", ()), getattr(destination, "layers", ()), strict=True):
        _copy_weights(*pair)


def _read_model(folder: Path, config: ModelConfig) -> Transformer:
    try:
        shapes = _weight_shapes(current(folder, WEIGHTS))
        if names := _sizes_not_in(shapes, config):  # checked first, since a huge model would take long to build
            raise KformerError(
                f"{folder / WEIGHTS} is not of the model in {CONFIG}, whose {names} does not match the weights; "
                "put the original files back."
            )
        model = Transformer(config)
        model.load_weights(current(folder, WEIGHTS))
        if len(shapes) > len(model.weights):  # Keras notices only a weight that the file lacks
            raise ValueError("the file has more weights than the model")
    except KformerError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise KformerError(
            f"{folder / WEIGHTS} is missing, damaged or not of the model in {CONFIG}; copy the folder again."
        ) from error
    return model


def _weight_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        return {name: file[name].shape for name in names if "/vars/" in name and name.startswith("layers/")}


def _sizes_not_in(shapes: dict[str, tuple[int, ...]], config: ModelConfig) -> str | None:
    """The first of the settings that decide a model's size and that the weights contradict."""
    (d_k, d_v), d_model = config.head_sizes, config.d_model
    matrices = {
        "vocab_size or d_model": (config.vocab_size, d_model),
        "d_ff": (d_model, config.inner_width),
        "heads or d_k": (d_model, config.heads * d_k),
        "heads or d_v": (d_model, config.heads * d_v),
        "max_length": (config.position_limit or config.vocab_size, d_model),
    }
    wrong = [name for name, shape in matrices.items() if shape not in shapes.values()]
    for stack, count in (("encoder", config.encoder_layers), ("decoder", config.decoder_layers)):
        blocks = {name.split("/")[3] for name in shapes if name.startswith(f"layers/{stack}/blocks/")}
        wrong += [f"{stack}_layers"] * (len(blocks) != count)
    return wrong[0] if wrong else None


def _read_description(folder: Path) -> _Description:
    path, content = folder / CONFIG, _read_bytes(folder, CONFIG)
    try:
        fields = json.loads(content)
        newer = fields["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError):
        raise KformerError(
            f"{path} is damaged or is not kformer's; give a folder that kformer saved, or convert a Hugging Face "
            "model with `kformer import`."
        ) from None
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
        return current(folder, name).read_bytes()
    except OSError as error:
        raise KformerError(
            f"{folder} is not a model folder ({name}: {error.strerror}); give the --out of a training run "
            "or of `kformer import`."
        ) from None
