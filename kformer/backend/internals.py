"""Every use of a private name of Keras or keras-nlp. If an upgrade breaks one, this is the file to change."""

from typing import Any

import keras
from keras.src import backend as keras_backend


def sublayers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """The layers directly inside a layer. Keras offers this list for models only."""
    return layer._flatten_layers(include_self=False, recursive=False)


def all_layers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """A layer and all those inside it, at any depth."""
    return layer._flatten_layers()


def set_keras_mask(tensor: Any, mask: Any) -> None:
    """Attach a mask to a layer's output. The public `compute_mask` sees only the layer's first argument."""
    keras_backend.set_keras_mask(tensor, mask)


def loss_weights(model: keras.Model) -> Any:
    """What `compile` was given under this name. The public `get_compile_config` fails inside a traced step."""
    return model._compile_config.config["loss_weights"]


def updated_weights(optimizer: keras.optimizers.Optimizer) -> list[keras.Variable]:
    """The weights that an optimiser was built for. On jax, `apply` is called without them."""
    return optimizer._trainable_variables


def weight_index(optimizer: keras.optimizers.Optimizer, weight: Any) -> int:
    """A weight's place in `updated_weights`. TensorFlow's `update_step` gets a raw variable, or a replica's copy."""
    return optimizer._get_variable_index(weight)


def moments(adam: keras.optimizers.Adam, weight: Any) -> tuple[keras.Variable, keras.Variable]:
    """Adam's running means of a weight's gradient and of its square, which a subclass's `update_step` must update."""
    index = weight_index(adam, weight)
    return adam._momentums[index], adam._velocities[index]


def vocabulary_resource(tokenizer: Any) -> Any:
    """The one object inside keras-nlp's SentencePiece layer that a SavedModel must track.

    Tracking the whole layer would also save its traced functions.
    """
    return tokenizer._sentence_piece
