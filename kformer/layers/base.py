"""What the layers are made from."""

from typing import Any, Self

import keras

from kformer.config import ModelConfig

Tensor = Any
"""A tensor of whichever backend is active."""

EPSILON = 1e-6


class ConfiguredLayer(keras.layers.Layer):
    """A layer that takes its sizes from a `ModelConfig`, so that it is built at once and is easily saved."""

    def __init__(self, config: ModelConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.build()  # within which Keras names the weights by their path; torch needs those to be distinct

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
    layer = keras.layers.LayerNormalization(epsilon=EPSILON, name="norm")
    layer.build((None, None, d_model))
    return layer
