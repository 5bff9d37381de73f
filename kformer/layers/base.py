"""What the layers are made from."""

from typing import Any, Self

import keras

from kformer.config import ModelConfig

Tensor = Any
"""A tensor of whichever backend is active."""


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
