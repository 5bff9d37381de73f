"""Parts as a user would write them, with only the names that the docs show."""

import keras
import numpy as np
from keras import ops

from kformer import layers

register = keras.saving.register_keras_serializable("own")


@register
class Experts(layers.FeedForward):
    """Each position takes the best of three experts. Its Keras layers are not built by hand."""

    def build(self, _=None):
        self.router = keras.layers.Dense(3, name="router")
        self.inner = keras.layers.EinsumDense("bld,edf->blef", (None, 3, self.config.d_ff))
        self.outer = keras.layers.EinsumDense("blef,efd->bled", (None, 3, self.config.d_model))
        self.inner.supports_masking = self.outer.supports_masking = True
        self.dropout = keras.layers.Dropout(0.1, seed=1)

    def call(self, x, training=False):
        chances = ops.softmax(self.router(x))  # [batch, length, experts]
        is_chosen = ops.one_hot(ops.argmax(chances, axis=-1), 3, dtype=chances.dtype)
        if training:
            load = ops.mean(is_chosen, axis=(0, 1)) * ops.mean(chances, axis=(0, 1))
            self.add_loss(0.03 * ops.sum(load))
        outputs = self.outer(self.dropout(ops.relu(self.inner(x))))
        return ops.sum(outputs * ops.expand_dims(chances * is_chosen, -1), axis=2)


@register
class Alibi(layers.ScoredAttention):
    def scores(self, queries, seen):
        scores = super().scores(queries, seen)
        if not self.is_self_attention:
            return scores
        slopes = 2.0 ** (-8 * np.arange(1, self.heads + 1, dtype="float32") / self.heads)
        distance = ops.abs(seen.key_positions - seen.query_positions[:, None])
        return scores - ops.multiply(slopes[:, None, None], ops.cast(distance, "float32"))


@register
class Tanh(layers.LayerNorm):
    def build(self, _=None):
        super().build()
        self.slope = self.add_weight((), "ones", name="slope")

    def call(self, x):
        return ops.tanh(self.slope * x) * self.gamma + self.beta


@register
class MixedWaves(layers.PositionalEncoding):
    def build(self, _=None):
        self.mix = keras.layers.Dense(self.config.d_model)

    def rows(self, length, start=0):
        return self.mix(super().rows(length, start))


@register
class Diagonal(layers.ScoredAttention):
    """Cross-attention that prefers the source position with the target's number."""

    def scores(self, queries, seen):
        distance = ops.abs(seen.key_positions - seen.query_positions[:, None])
        return super().scores(queries, seen) - ops.cast(distance, "float32") * (
            self.role == "cross"
        )


@register
class Latent(layers.MultiHeadAttention):
    """It caches three numbers a position for the keys and two for the values, for all heads."""

    def build(self, _=None):
        super().build()
        self.down = self.new_dense(self.config.d_model, 5, "down")
        self.up_keys = self.new_dense(3, self.config.d_model, "up_keys")
        self.up_values = self.new_dense(2, self.config.d_model, "up_values")

    def project(self, x, start=0):
        latent = ops.expand_dims(self.down(x), 1)
        return layers.KeysAndValues(latent[..., :3], latent[..., 3:])

    def recall(self, kept, queries, start):
        keys = layers.split_heads(self.up_keys(kept.keys[:, 0]), self.heads)
        values = layers.split_heads(self.up_values(kept.values[:, 0]), self.heads)
        return super().recall(layers.KeysAndValues(keys, values), queries, start)


@register
class Averaging(layers.MultiHeadAttention):
    """In the decoder it takes the mean of the positions so far, so its cache is one sum."""

    def empty_cache(self, batch, padding):
        return {"sum": ops.zeros((batch, self.config.d_model))}

    def attend_causally(self, x, cache, start):
        sums = ops.cumsum(self.value(x), axis=1)
        if cache is not None:
            sums += ops.expand_dims(cache["sum"], 1)
        counts = ops.cast(layers.position_range(ops.shape(x)[1], start) + 1, x.dtype)
        return self.merge(sums / counts[:, None]), {"sum": sums[:, -1]}


ALL_FOUR = {
    "feed_forward": "own>Experts",
    "attention": "own>Alibi",
    "norm_kind": "own>Tanh",
    "positions": "own>MixedWaves",
}
