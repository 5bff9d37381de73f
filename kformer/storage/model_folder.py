"""Saving and reading a model folder, which is the same for every backend.

It holds `config.json`, `tokenizer.model` and `model.weights.h5`.
"""

import contextlib
import hashlib
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import keras
import numpy as np

from kformer.backend.devices import grow_gpu_memory
from kformer.backend.internals import sublayers
from kformer.config import DecodingConfig, ModelConfig
from kformer.engine.fidelity import Unfaithful, check_cache, check_copy, why_copy_differs
from kformer.fast.model import transformer_for_decoding
from kformer.model import Transformer
from kformer.storage.card import with_cards_licence, write_card
from kformer.storage.description import (
    CONFIG,
    TOKENIZER,
    WEIGHTS,
    Description,
    Metadata,
    holds_model,
    is_litert,
    read_description,
    read_file,
)
from kformer.support.files import StrPath, current, explaining_write_errors, replace_together
from kformer.support.languages import parse_languages
from kformer.support.messages import KformerError
from kformer.text.imported import open_tokenizer
from kformer.text.tokenizer import Tokenizer


class Stored(NamedTuple):
    """What a model folder holds."""

    model: Transformer
    tokenizer: Tokenizer
    metadata: Metadata

    @property
    def decoding(self) -> DecodingConfig:
        """The settings with which the model translates."""
        return self.metadata.decoding


class _WeightsInMemory(io.BytesIO):
    """A file in memory for Keras to save weights to.

    HDF5 can crash the process when a write to disk fails. Keras accepts a file by its name's
    ending, which `__str__` gives.
    """

    def __str__(self) -> str:
        return WEIGHTS


def save(
    model: Transformer,
    tokenizer: Tokenizer,
    folder: StrPath,
    *,
    languages: str | Sequence[str] | None = None,
    **decoding: Any,
) -> None:
    """Write a model folder, which `kformer.load` and `kformer.export` take.

    A kformer model that is already there is replaced.

    A model that came from a folder keeps that folder's origin, languages and `decoding` settings.
    The arguments override them, as in `languages="en,de"` or `max_source_length=60`.

    A model that would load or decode as another is refused, and its weights are then kept beside
    `folder`.
    """
    check_vocabulary(model, tokenizer)
    inherited = metadata_of(model)
    metadata = inherited.fine_tuned(
        languages=parse_languages(languages).filled_from(inherited.languages),
        decoding=inherited.decoding.replace(decoding),
    )
    try:
        copy = _faithful_copy(model)  # Keras would save a compiled model's optimiser too
    except Unfaithful as error:
        kept = _keep_beside(Path(folder), model, tokenizer)
        raise Unfaithful(
            f"{error} So nothing was written to {folder}. What model.save_weights gives is in "
            f"{kept}, beside the tokenizer: build the model with the same code, and call "
            f"model.load_weights({str(kept)!r})."
        ) from None
    with explaining_write_errors(folder):
        if holds_model(Path(folder)):
            _refuse_to_replace_with_non_finite(copy, folder)
    write(Stored(copy, tokenizer, metadata), Path(folder))
    write_card(Path(folder), metadata)


def _refuse_to_replace_with_non_finite(model: Transformer, folder: StrPath) -> None:
    weight = non_finite_weight(model)
    if weight:
        raise KformerError(
            f"The model holds NaN or infinity in {weight}, "
            f"so it must not replace the one in {folder}."
        )


def _faithful_copy(model: Transformer) -> Transformer:
    """Return the model as `read` would build it, once that is known to give the model's logits."""
    copy = Transformer(model.config, dtype="float32")
    try:
        _copy_weights(model, copy)
    except KformerError:
        raise
    except (ValueError, KeyError):
        raise Unfaithful(
            "The model's weights do not fit the model that would be loaded. "
            f"{why_copy_differs(model, copy)}"
        ) from None
    check_copy(model, copy)
    check_cache(copy)
    return copy


def _copy_weights(source: keras.layers.Layer, destination: keras.layers.Layer) -> None:
    """Copy a layer's weights by Keras's own saving, which merges a LoRA update into its kernel."""
    if source.quantization_mode:
        raise KformerError(
            "A model folder cannot hold a quantised model; "
            "save it before `quantize`, or use model.save('x.keras')."
        )
    store: dict[str, Any] = {}
    source.save_own_variables(store)
    destination.load_own_variables(store)
    for layers in zip(sublayers(source), sublayers(destination), strict=True):
        _copy_weights(*layers)


def _keep_beside(folder: Path, model: Transformer, tokenizer: Tokenizer) -> Path:
    """Write the weights and the tokenizer to a new folder, and return the weights' path.

    A refusal usually ends the script that trained the model, so advice alone would come too late.
    """
    folder = folder.resolve()
    names = (folder.parent / f"{folder.name}-weights-{number}" for number in itertools.count(1))
    beside = next(name for name in names if not name.exists())
    replace_together(beside, {WEIGHTS: _weights_file(model), TOKENIZER: tokenizer.proto})
    return beside / WEIGHTS


def _weights_file(model: Transformer) -> bytes:
    """Return the content of `model.weights.h5`."""
    weights = _WeightsInMemory()
    model.save_weights(weights)
    return weights.getvalue()


def write(stored: Stored, folder: Path) -> None:
    """Replace the model's three files in a folder, all together, without the checks of `save`."""
    replace_together(folder, files_of(stored))


def files_of(stored: Stored) -> dict[str, bytes]:
    """Return the name and content of each file of a model's folder."""
    digest = hashlib.sha256(stored.tokenizer.proto).hexdigest()
    description = Description(
        model=stored.model.config, tokenizer_sha256=digest, **dict(stored.metadata)
    )
    return {
        TOKENIZER: stored.tokenizer.proto,
        WEIGHTS: _weights_file(stored.model),
        CONFIG: description.content,
    }


def read(folder: StrPath) -> Stored:
    """Read a model folder.

    A licence on its card joins the origin's, and so passes to what is made from the model.
    """
    folder = Path(folder)
    if is_litert(folder):
        raise KformerError(
            f"{folder} is a LiteRT export, which only translates and scores; give the model folder "
            "that it was exported from."
        )
    description = read_description(folder)
    tokenizer = _read_tokenizer(folder, description.tokenizer_sha256)
    grow_gpu_memory()
    model = _read_model(folder, description.model)
    check_vocabulary(model, tokenizer)
    weight = non_finite_weight(model)
    if weight:
        raise KformerError(
            f"{folder / WEIGHTS} holds NaN or infinity in {weight}, so the model cannot translate; "
            "use an earlier checkpoint, or train again with a lower learning rate."
        )
    return Stored(model, tokenizer, with_cards_licence(description.metadata, folder))


def _read_tokenizer(folder: Path, sha256: str) -> Tokenizer:
    """Return the folder's tokenizer, if it has this checksum and can be opened."""
    proto = read_file(folder, TOKENIZER)
    if hashlib.sha256(proto).hexdigest() == sha256:
        with contextlib.suppress(KformerError):
            return open_tokenizer(proto)
    raise KformerError(
        f"{folder / TOKENIZER} is damaged or is not the tokenizer of this model; "
        "put the original file back."
    )


def _read_model(folder: Path, config: ModelConfig) -> Transformer:
    """Build the model of `config`, and load the folder's weights into it."""
    try:
        # The sizes are checked first, since a huge model would take long to build.
        shapes = _weight_shapes(current(folder, WEIGHTS))
        setting = _contradicted_setting(shapes, config)
        if setting:
            raise KformerError(
                f"{folder / WEIGHTS} is not of the model in {CONFIG}, whose {setting} does not "
                "match the weights; put the original files back."
            )
        model = transformer_for_decoding(config)
        model.load_weights(current(folder, WEIGHTS))
        if len(shapes) > len(model.weights):  # Keras notices only a weight that the file lacks
            raise ValueError("the file has more weights than the model")
    except KformerError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        advice = "copy the folder again"
        if config.own_parts:
            advice += f", or define {' and '.join(config.own_parts.values())} as in training"
        raise KformerError(
            f"{folder / WEIGHTS} is missing, damaged or not of the model in {CONFIG}; {advice}."
        ) from error
    return model


def _weight_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """Return the shape of each weight in a weights file, by its path there, without loading it."""
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        weights = [name for name in names if name.startswith("layers/") and "/vars/" in name]
        return {name: file[name].shape for name in weights}


def _contradicted_setting(shapes: dict[str, tuple[int, ...]], config: ModelConfig) -> str | None:
    """Return the first setting that decides the model's size and that these weights contradict."""
    d_model = config.d_model
    d_k, d_v = config.head_sizes
    matrices = {"vocab_size or d_model": (config.vocab_size, d_model)}
    if "feed_forward" not in config.own_parts:
        matrices["d_ff"] = (d_model, config.inner_width)
    if "attention" not in config.own_parts:
        matrices["heads or d_k"] = (d_model, config.heads * d_k)
        matrices["heads or d_v"] = (config.heads * d_v, d_model)
    if config.position_limit:
        matrices["max_length"] = (config.position_limit, d_model)
    for setting, shape in matrices.items():
        if shape not in shapes.values():
            return setting

    block_counts = {"encoder": config.encoder_layers, "decoder": config.decoder_layers}
    for stack, count in block_counts.items():
        in_stack = [name for name in shapes if name.startswith(f"layers/{stack}/blocks/")]
        blocks = {name.split("/")[3] for name in in_stack}
        if len(blocks) != (1 if config.share_layers else count):
            return f"{stack}_layers"
    return None


def metadata_of(model: Transformer) -> Metadata:
    """Return what the model knows of the folder that it came from.

    It carries that through `fit` and `.keras` files.
    """
    return Metadata.model_validate_json(model.metadata or "{}")


def check_vocabulary(model: Transformer, tokenizer: Tokenizer) -> None:
    """Refuse anything but a `Transformer` that has as many ids as the tokenizer."""
    if not isinstance(model, Transformer):
        raise KformerError(
            f"Expected a kformer.Transformer, not a {type(model).__name__}; for a clone, copy its "
            "weights into kformer.Transformer(config) with set_weights."
        )
    if model.config.vocab_size != len(tokenizer):
        raise KformerError(
            f"The model has {model.config.vocab_size} ids and the tokenizer {len(tokenizer)}; "
            "build the model with vocab_size=len(tokenizer)."
        )


def non_finite_weight(model: keras.Model) -> str | None:
    """Return the path of the first weight that holds NaN or infinity, if any does."""
    for weight in model.weights:
        if not np.isfinite(keras.ops.convert_to_numpy(weight)).all():
            return weight.path
    return None


def assign_weights(destination: keras.Model, source: keras.Model) -> None:
    """Give `destination` the weights of `source`.

    They are copied one at a time, since `get_weights` would hold another copy of them all.
    """
    for variable, weight in zip(destination.weights, source.weights, strict=True):
        variable.assign(keras.ops.convert_to_numpy(weight))
