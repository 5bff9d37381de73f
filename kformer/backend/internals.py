"""Every use of a private name of Keras or keras-nlp. If an upgrade breaks one, change this file."""

from typing import Any

import keras
from keras.src import backend as keras_backend


def sublayers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """Return the layers directly inside a layer. Keras offers this list for models only."""
    return layer._flatten_layers(include_self=False, recursive=False)


def all_layers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """Return a layer and all those inside it, at any depth."""
    return layer._flatten_layers()


def set_keras_mask(tensor: Any, mask: Any) -> None:
    """Attach a mask to a layer's output. The public `compute_mask` sees only the first argument."""
    keras_backend.set_keras_mask(tensor, mask)


def loss_weights(model: keras.Model) -> Any:
    """Return what `compile` was given under this name. The public way fails in a traced step."""
    return model._compile_config.config["loss_weights"]


def updated_weights(optimizer: keras.optimizers.Optimizer) -> list[keras.Variable]:
    """Return the weights that an optimiser was built for. On jax, `apply` is not given them."""
    return optimizer._trainable_variables


def weight_index(optimizer: keras.optimizers.Optimizer, weight: Any) -> int:
    """Return a weight's place in `updated_weights`, also for a raw variable or a replica's copy."""
    return optimizer._get_variable_index(weight)


def moments(adam: keras.optimizers.Adam, weight: Any) -> tuple[keras.Variable, keras.Variable]:
    """Return Adam's running means of a weight's gradient and of its square."""
    index = weight_index(adam, weight)
    return adam._momentums[index], adam._velocities[index]


def vocabulary_resource(tokenizer: Any) -> Any:
    """Return the one object inside keras-nlp's SentencePiece layer that a SavedModel must track.

    Tracking the whole layer would also save its traced functions.
    """
    return tokenizer._sentence_piece
