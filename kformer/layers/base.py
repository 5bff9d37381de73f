"""What the layers are made from."""

from typing import Any, Self

import keras

from kformer.config import ModelConfig

Tensor = Any
"""A tensor of whichever backend is active."""


class ConfiguredLayer(keras.layers.Layer):
    """A layer that takes its sizes from a `ModelConfig`, and so can be saved in a `.keras` file."""

    def __init__(self, config: ModelConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"config": self.config.model_dump()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"config": ModelConfig(**config["config"])})


def dense(inputs: int, outputs: int, name: str) -> keras.layers.Dense:
    """`xW + b`."""
    layer = keras.layers.Dense(outputs, name=name)
    layer.build((None, inputs))
    return layer


def layer_norm(d_model: int) -> keras.layers.LayerNormalization:
    layer = keras.layers.LayerNormalization(epsilon=1e-6, name="norm")
    layer.build((None, None, d_model))
    return layer
