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

# By default, seeds come from Python's `random`, which `keras.utils.set_random_seed` fixes.
_seed_source: ContextVar[Any] = ContextVar("seed_source", default=random)


class ConfiguredLayer(keras.layers.Layer):
    """A layer that takes its sizes from a `ModelConfig`. It is built at once, and easily saved."""

    def __init__(self, config: ModelConfig, *, trainable: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.supports_masking = True
        default_policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy(self.dtype_policy)  # for this thread, so sublayers inherit it
        try:
            self.build()  # in which Keras names weights by their path; torch needs distinct names
        finally:
            keras.config.set_dtype_policy(default_policy)
        if not trainable:
            self.trainable = False  # set here, it freezes the sublayers too

    def new_dense(self, inputs: int, outputs: int, name: str) -> keras.layers.Dense:
        """Return a layer that computes `xW + b`, or `xW` if the config has no `bias`."""
        return dense(inputs, outputs, name, self.config.bias)

    @property
    def layers(self) -> Sequence[keras.layers.Layer]:
        """The sublayers, for `summary`. Keras would save a real list's layers under other paths."""
        return UserList(sublayers(self))

    def get_config(self) -> dict[str, Any]:
        """Return what Keras needs to build this layer again."""
        return super().get_config() | description_of(self)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Build a layer from what `get_config` returned."""
        return rebuild(cls, config)


def dense(inputs: int, outputs: int, name: str, bias: bool, kind: type = keras.layers.Dense) -> Any:
    """Return a `keras.layers.Dense`, which computes `xW + b`, already built and seeded."""
    initializer = keras.initializers.GlorotUniform(weight_seed())
    layer = kind(outputs, use_bias=bias, kernel_initializer=initializer, name=name)
    layer.build((None, None, inputs))
    return layer


def description_of(layer: keras.layers.Layer) -> dict[str, Any]:
    """Return a layer's config, and what has been done to its sublayers since they were built."""
    return {"config": layer.config.model_dump(), "sublayers": _sublayer_changes(layer)}


def _sublayer_changes(layer: keras.layers.Layer) -> dict[str, Any]:
    """Return, by name, the sublayers that are frozen, have another dtype or have LoRA."""
    changes = {}
    for sublayer in getattr(layer, "layers", ()):
        own: dict[str, Any] = {}
        if sublayer.trainable != layer.trainable:
            own["trainable"] = sublayer.trainable
        if sublayer.dtype_policy.name != layer.dtype_policy.name:
            own["dtype"] = sublayer.dtype_policy.name
        if getattr(sublayer, "lora_enabled", False):
            own["lora"] = [sublayer.lora_rank, sublayer.lora_alpha]
        if within := _sublayer_changes(sublayer):
            own["sublayers"] = within
        if own:
            changes[sublayer.name] = own
    return changes


def rebuild(kind: type, config: dict[str, Any]) -> Any:
    """Build a layer or a model from what its `get_config` returned."""
    options = {key: value for key, value in config.items() if key not in ("config", "sublayers")}
    layer = kind(ModelConfig(**config["config"]), **options)
    _apply_changes(layer, config.get("sublayers", {}))
    return layer


def _apply_changes(layer: keras.layers.Layer, changes: dict[str, Any]) -> None:
    for sublayer in getattr(layer, "layers", ()):
        own = changes.get(sublayer.name, {})
        sublayer.dtype_policy = own.get("dtype", layer.dtype_policy)  # which may quantise it
        if "trainable" in own:
            sublayer.trainable = own["trainable"]
        if "lora" in own:
            sublayer.enable_lora(*own["lora"])
        _apply_changes(sublayer, own.get("sublayers", {}))


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the layers built in this block from `seed`, and leave Python's `random` alone."""
    token = _seed_source.set(random.Random(seed))
    try:
        yield
    finally:
        _seed_source.reset(token)


@contextlib.contextmanager
def seeded_keras(seed: int) -> Iterator[None]:
    """Seed the Keras layers and initialisers that are made in this block with no seed of their own.

    They draw from Python's `random`, whose state is put back afterwards.
    """
    state = random.getstate()
    random.seed(f"keras {seed}")  # not the numbers that `seeded` gives to our own layers
    try:
        yield
    finally:
        random.setstate(state)


def weight_seed() -> int:
    """Return a new seed for an initialiser."""
    return _seed_source.get().randint(1, 10**9)


def dropout_seed() -> int:
    """Return a new seed for a dropout layer."""
    return _seed_source.get().randrange(2**30)


def attention_mask(source: Tensor, given: Tensor, keras_mask: Tensor) -> Tensor:
    """Return the mask for attention over `source`: the `given` one, or else Keras's.

    With neither, it hides nothing. `[batch, length]` gets axes for the heads and the queries.
    """
    mask = given if given is not None else keras_mask
    if mask is None:
        mask = ops.ones_like(source[:, :, 0])
    mask = ops.cast(mask, "bool")
    if len(mask.shape) != 2:
        return mask
    rows = mask.shape[0]
    batch = source.shape[0]
    if None not in (rows, batch) and rows not in (1, batch):
        raise KformerError(
            "A mask with two axes is [batch, length]; give one of [queries, keys] as "
            "mask[None, None]."
        )
    return ops.expand_dims(ops.expand_dims(mask, 1), 1)


def with_keras_mask(output: Tensor, given: Tensor) -> Tensor:
    """Attach a `given` mask of `[batch, length]` to an output, so that pooling skips the padding.

    Keras passes on only its own masks.
    """
    if given is not None and len(given.shape) == 2:
        set_keras_mask(output, ops.cast(given, "bool"))
    return output
