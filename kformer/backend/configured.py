"""What makes our layers ordinary Keras layers: building, seeds, saving and the forms of a mask."""

import contextlib
import random
from collections import UserList
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Self

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.internals import set_keras_mask, sublayers
from kformer.config import ModelConfig
from kformer.support.messages import KformerError

# By default seeds come from Python's `random`, as Keras's own do, so `keras.utils.set_random_seed` fixes them.
_seed_source: ContextVar[Any] = ContextVar("seed_source", default=random)


class ConfiguredLayer(keras.layers.Layer):
    """A layer that takes its sizes from a `ModelConfig`, so that it is built at once and is easily saved."""

    def __init__(self, config: ModelConfig, *, trainable: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config, self.supports_masking = config, True
        default_policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(
            self.dtype_policy
        )  # for this thread, so that the sublayers inherit it
        try:
            self.build()  # within which Keras names the weights by their path; torch needs those to be distinct
        finally:
            keras.config.set_dtype_policy(default_policy)
        if not trainable:
            self.trainable = False  # set here, it freezes the sublayers too

    @property
    def layers(self) -> Sequence[keras.layers.Layer]:
        """The sublayers, for `summary`. Keras would save a real list's layers under `layers/`, changing their paths."""
        return UserList(sublayers(self))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | description_of(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return rebuild(cls, config)


def description_of(layer: keras.layers.Layer) -> dict[str, Any]:
    return {"config": layer.config.model_dump(), "sublayers": _sublayer_changes(layer)}


def _sublayer_changes(layer: keras.layers.Layer) -> dict[str, Any]:
    """What was done to the sublayers after they were built: freezing, another dtype or quantisation, and LoRA."""
    changes = {}
    for part in getattr(layer, "layers", ()):
        own = {
            "trainable": part.trainable if part.trainable != layer.trainable else None,
            "dtype": part.dtype_policy.name
            if part.dtype_policy.name != layer.dtype_policy.name
            else None,
            "lora": [part.lora_rank, part.lora_alpha]
            if getattr(part, "lora_enabled", False)
            else None,
            "sublayers": _sublayer_changes(part) or None,
        }
        changes[part.name] = {key: value for key, value in own.items() if value is not None}
    return {name: own for name, own in changes.items() if own}


def rebuild(kind: type, config: dict[str, Any]) -> Any:
    """A layer or model from what its `get_config` gave."""
    options = {key: value for key, value in config.items() if key not in ("config", "sublayers")}
    _apply_changes(
        layer := kind(ModelConfig(**config["config"]), **options), config.get("sublayers", {})
    )
    return layer


def _apply_changes(layer: keras.layers.Layer, changes: dict[str, Any]) -> None:
    for part in getattr(layer, "layers", ()):
        own = changes.get(part.name, {})
        part.dtype_policy = own.get(
            "dtype", layer.dtype_policy
        )  # a quantised policy quantises the layer
        if "trainable" in own:
            part.trainable = own["trainable"]
        if "lora" in own:
            part.enable_lora(*own["lora"])
        _apply_changes(part, own.get("sublayers", {}))


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers built in this block take their seeds from `seed`, and leave Python's `random` alone."""
    token = _seed_source.set(random.Random(seed))
    try:
        yield
    finally:
        _seed_source.reset(token)


def weight_seed() -> int:
    return _seed_source.get().randint(1, 10**9)


def dropout_seed() -> int:
    return _seed_source.get().randrange(2**30)


def attention_mask(source: Tensor, *masks: Tensor) -> Tensor:
    """The first mask that is given, or one that hides nothing. `[batch, length]` gets axes for heads and queries."""
    mask = next((mask for mask in masks if mask is not None), None)
    mask = ops.cast(ops.ones_like(source[:, :, 0]) if mask is None else mask, "bool")
    if (
        len(mask.shape) == 2
        and None not in (mask.shape[0], source.shape[0])
        and mask.shape[0] not in (1, source.shape[0])
    ):
        raise KformerError(
            "A mask with two axes is [batch, length]; give one of [queries, keys] as mask[None, None]."
        )
    return mask[:, None, None] if len(mask.shape) == 2 else mask


def with_keras_mask(output: Tensor, given: Tensor) -> Tensor:
    """Keras passes its own masks on. A plain one must be attached, or pooling would count the padding."""
    if given is not None and len(given.shape) == 2:
        set_keras_mask(output, ops.cast(given, "bool"))
    return output
