"""The Transformer: the layers wired together as in the paper's Figure 1."""

from typing import Any

import keras

from kformer.backend import Tensor
from kformer.backend.configured import description_of, rebuild
from kformer.backend.devices import separate_dropout
from kformer.config import ModelConfig
from kformer.layers import Decoder, Encoder, SharedEmbedding, padding_mask
from kformer.layers.parts import Parts
from kformer.layers.stacks import Cache, Context
from kformer.layers.variants.own import build_own_parts


@keras.saving.register_keras_serializable("kformer")
class Transformer(keras.Model):
    """A functional model from `{"source", "target"}` ids to logits `[batch, target, vocab]`.

    Position `t` of the logits predicts the token after `target[t]`. Id 0 is padding, at the
    right-hand end. The embedding marks it with a Keras mask, which attention and metrics follow.
    """

    embedding_class = SharedEmbedding
    parts: Parts | None = None  # by default, those that the config names

    def __init__(
        self,
        config: ModelConfig,
        name: str = "transformer",
        dtype: Any = None,
        *,
        trainable: bool = True,
        metadata: str = "",
        **kwargs: Any,
    ) -> None:
        embedding = self.embedding_class(config, self.parts, name="embedding", dtype=dtype)
        encoder = Encoder(config, self.parts, name="encoder", dtype=dtype)
        decoder = Decoder(config, self.parts, name="decoder", dtype=dtype)

        source = keras.Input((None,), dtype="int32", name="source")
        target = keras.Input((None,), dtype="int32", name="target")
        memory = encoder(embedding(source, source=True))  # [batch, source, d_model]
        decoded = decoder(embedding(target), memory)  # [batch, target, d_model]
        logits = embedding(decoded, reverse=True)  # the same matrix again (section 3.4)

        inputs = {"source": source, "target": target}
        super().__init__(inputs=inputs, outputs=logits, name=name, **kwargs)
        self.config = config
        self.dtype_policy = embedding.dtype_policy
        self.trainable = trainable  # given to Keras's constructor, it would not reach the layers
        self.embedding = embedding
        self.encoder = encoder
        self.decoder = decoder
        self.metadata = metadata  # a loaded model's languages, licence and settings, as JSON
        build_own_parts(self)  # a user's layer may make its weights only when it is called
        separate_dropout(self)  # so that several GPUs do not all drop the same units

    def encode(self, source: Tensor) -> Context:
        """Run the encoder on ids `[batch, source]`, and return all that the decoder needs of it."""
        source_visible = padding_mask(source)
        memory = self.encoder(self.embedding(source, source=True), source_visible)
        return self.decoder.context_of(memory, source_visible)

    def extend(
        self, ids: Tensor, context: Context, cache: Cache | None, start: Tensor
    ) -> tuple[Tensor, Cache]:
        """Decode target `ids` that begin at position `start`, after the positions in `cache`.

        Return their logits, `[batch, target, vocab]`, and the cache with their keys and values.
        """
        embedded = self.embedding(ids, start=start)
        decoded, cache = self.decoder.extend(embedded, context, cache, start)
        return self.embedding.logits(decoded), cache

    def get_config(self) -> dict[str, Any]:
        """Return what Keras needs to build this model again."""
        return {
            "name": self.name,
            "dtype": self.dtype_policy.name,
            "trainable": self.trainable,
            "metadata": self.metadata,
            **description_of(self),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Transformer":
        """Build a model from what `get_config` returned."""
        return rebuild(cls, config)
