"""The Transformer: the layers wired together as in the paper's Figure 1."""

from typing import Any

import keras

from kformer.backend import Tensor
from kformer.backend.beams import Beams
from kformer.backend.configured import description_of, rebuild
from kformer.backend.devices import separate_dropout
from kformer.config import ModelConfig
from kformer.layers import Decoder, Encoder, SharedEmbedding, padding_mask
from kformer.layers.parts import Parts
from kformer.layers.stacks import Cache, Context


@keras.saving.register_keras_serializable("kformer")
class Transformer(keras.Model):
    """A functional model from `{"source", "target"}` ids to logits `[batch, target, vocab]`.

    Id 0 is padding, at the right-hand end. Position `t` of the logits predicts the token after `target[t]`.
    The embedding marks padding with a Keras mask, which attention, the loss and the metrics all follow.
    """

    embedding_class = SharedEmbedding
    parts: Parts | None = None  # by default, those that the config names

    def __init__(
        self, config: ModelConfig, name: str = "transformer", dtype: Any = None, **kwargs: Any
    ) -> None:
        embedding = self.embedding_class(config, self.parts, name="embedding", dtype=dtype)
        encoder = Encoder(config, self.parts, name="encoder", dtype=dtype)
        decoder = Decoder(config, self.parts, name="decoder", dtype=dtype)

        source = keras.Input((None,), dtype="int32", name="source")
        target = keras.Input((None,), dtype="int32", name="target")
        memory = encoder(
            embedding(source, source=True)
        )  # Keras hands the padding mask on, to both stacks
        decoded = decoder(embedding(target), memory)
        logits = embedding(
            decoded, reverse=True
        )  # the same matrix again (3.4); the softmax is in the loss

        trainable = kwargs.pop(
            "trainable", True
        )  # given to Keras's constructor, it would not reach the layers
        metadata = kwargs.pop(
            "metadata", ""
        )  # a loaded model's languages, licence and settings, for `kformer.save`
        super().__init__(
            inputs={"source": source, "target": target}, outputs=logits, name=name, **kwargs
        )
        self.config, self.dtype_policy, self.trainable = config, embedding.dtype_policy, trainable
        self.embedding, self.encoder, self.decoder, self.metadata = (
            embedding,
            encoder,
            decoder,
            metadata,
        )
        separate_dropout(self)

    def encode(self, source: Tensor) -> Context:
        """The first half of the wiring, which a search runs once."""
        source_visible = padding_mask(source)
        return self.decoder.read(
            self.encoder(self.embedding(source, source=True), source_visible), source_visible
        )

    def extend(
        self,
        ids: Tensor,
        context: Context,
        cache: Cache | None,
        start: Tensor,
        beams: Beams | None = None,
        head: Tensor = None,
    ) -> tuple[Tensor, Cache]:
        """The second half, which a search runs at each step: logits for `ids`, which begin at position `start`."""
        decoded, cache = self.decoder.extend(
            self.embedding(ids, start=start), context, cache, start, beams, training=False
        )
        return self.embedding.logits(decoded, head), cache

    def get_config(self) -> dict[str, Any]:
        own = {"name": self.name, "dtype": self.dtype_policy.name, "trainable": self.trainable}
        return own | {"metadata": self.metadata} | description_of(self)

    from_config: Any = classmethod(rebuild)
