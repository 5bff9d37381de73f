"""`Dense`, `LayerNormalization`, `Dropout` and some reshapes, in forms that are faster on a CPU.

Each computes what Keras's own layer does, and the tests hold it to that.
"""

from typing import Any

import keras
from keras import ops

from kformer.backend import Tensor
from kformer.backend.beams import Beams
from kformer.backend.configured import dropout_seed, weight_seed


def length_of(x: Tensor) -> Tensor:
    """The positions of `[batch, length, d_model]`. That axis may be left out when there is only one."""
    return ops.shape(x)[1] if len(x.shape) == 3 else 1


def matmul(x: Tensor, matrix: Tensor) -> Tensor:
    """`[batch, length, inputs]` by `[inputs, outputs]`, as one large product and not one for each sentence."""
    if len(x.shape) == 2:
        return ops.matmul(x, matrix)
    product = ops.matmul(ops.reshape(x, (-1, matrix.shape[0])), matrix)
    return ops.reshape(product, (-1, ops.shape(x)[1], matrix.shape[1]))


def split_heads(x: Tensor, heads: int, beams: Beams | None = None) -> Tensor:
    """To `[batch, heads, length, d_head]`. With one position, as in a step of a search, nothing has to move."""
    if beams:
        return beams.split_heads(x, heads)
    if isinstance(length := length_of(x), int) and length == 1:
        return ops.reshape(x, (-1, heads, 1, x.shape[-1] // heads))
    return ops.transpose(ops.reshape(x, (-1, length, heads, x.shape[-1] // heads)), (0, 2, 1, 3))


def join_heads(x: Tensor, like: Tensor, beams: Beams | None = None) -> Tensor:
    """Undo `split_heads`: the heads side by side, with the rows and positions of `like`."""
    shape = (-1, *ops.shape(like)[1:-1], x.shape[1] * x.shape[3])
    if beams:
        return ops.reshape(beams.join_heads(x), shape)
    return ops.reshape(x if x.shape[2] == 1 else ops.transpose(x, (0, 2, 1, 3)), shape)


class Linear(keras.layers.Dense):
    """`xW + b`. Quantisation and LoRA are those of `Dense`."""

    def __init__(self, inputs: int, outputs: int, name: str, bias: bool = True) -> None:
        initializer = keras.initializers.GlorotUniform(weight_seed())
        super().__init__(outputs, use_bias=bias, kernel_initializer=initializer, name=name)
        self.build((None, None, inputs))

    def call(self, x: Tensor) -> Tensor:
        # Added after the reshape, the bias is not fused with the product, which oneDNN would compile for each shape.
        product = matmul(x, self.kernel)
        return ops.add(product, self.bias) if self.use_bias else product

    def quantize(
        self, mode: str | None = None, type_check: bool = True, config: Any = None
    ) -> None:
        super().quantize(
            mode, type_check=False, config=config
        )  # Keras otherwise skips every subclass of `Dense`


class LayerNorm(keras.layers.Layer):
    """Each position's vector to mean 0 and variance 1, then a learnt gain and bias."""

    def __init__(self, d_model: int, epsilon: float) -> None:
        super().__init__(name="norm")
        self.epsilon, self.supports_masking = epsilon, True
        self.build((d_model,))

    def build(self, shape: tuple[int]) -> None:
        self.gamma = self.add_weight(shape=shape, initializer="ones", autocast=False, name="gamma")
        self.beta = self.add_weight(shape=shape, initializer="zeros", autocast=False, name="beta")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        wide = ops.cast(x, "float32")
        standard = (
            _standardise_for_training(wide, self.epsilon)
            if training
            else _standardise(wide, self.epsilon)[0]
        )
        return ops.cast(ops.add(ops.multiply(standard, self.gamma), self.beta), x.dtype)


def _mean(x: Tensor) -> Tensor:
    return ops.mean(x, axis=-1, keepdims=True)


def _standardise(x: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    centred = x - _mean(x)
    scale = ops.rsqrt(_mean(ops.square(centred)) + epsilon)
    return centred * scale, scale


def _standardise_for_training(x: Tensor, epsilon: float) -> Tensor:
    """With the gradient written out, which takes half the passes over `x` that automatic differentiation makes."""

    @ops.custom_gradient
    def standardise(x: Tensor) -> tuple[Tensor, Any]:
        y, scale = _standardise(x, epsilon)

        def gradient(*arguments: Tensor, upstream: Tensor = None) -> Tensor:
            dy = arguments[0] if upstream is None else upstream  # only torch passes it by name
            return (dy - _mean(dy) - y * _mean(dy * y)) * scale

        return y, gradient

    return standardise(x)


class Dropout(keras.layers.Layer):
    """Zeroes a share `rate` of the values in training, and scales up the rest."""

    def __init__(self, rate: float) -> None:
        super().__init__(name="dropout")
        self.rate, self.supports_masking = rate, True
        self.build()

    def build(self, _: Any = None) -> None:
        self.seeds = keras.random.SeedGenerator(dropout_seed(), name="seeds")

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        if not training or not self.rate:
            return x
        kept = keras.random.uniform(ops.shape(x), dtype="float32", seed=self.seeds) >= self.rate
        return x * (ops.cast(kept, x.dtype) * (1 / (1 - self.rate)))
