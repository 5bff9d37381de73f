"""The Transformer: the layers wired together as in the paper's Figure 1."""

from typing import Any

import keras

from kformer.backend.replicas import separate_dropout
from kformer.config import ModelConfig
from kformer.layers import Decoder, Encoder, SharedEmbedding, padding_mask
from kformer.layers.base import Tensor, rebuild, sublayer_changes
from kformer.layers.stacks import Context, Past


@keras.saving.register_keras_serializable("kformer")
class Transformer(keras.Model):
    """A functional model from `{"source", "target"}` ids to logits `[batch, target, vocab]`.

    Id 0 is padding, at the right-hand end. Position `t` of the logits predicts the token after `target[t]`.
    The embedding marks padding with a Keras mask, which attention, the loss and the metrics all follow.
    """

    embedding_class = SharedEmbedding

    def __init__(
        self, config: ModelConfig, name: str = "transformer", dtype: Any = None, metadata: str = "", **kwargs: Any
    ) -> None:
        embedding = self.embedding_class(config, name="embedding", dtype=dtype)
        encoder = Encoder(config, name="encoder", dtype=dtype)
        decoder = Decoder(config, name="decoder", dtype=dtype)

        source = keras.Input((None,), dtype="int32", name="source")
        target = keras.Input((None,), dtype="int32", name="target")
        memory = encoder(embedding(source, source=True))
        decoded = decoder(embedding(target), memory)
        logits = embedding(decoded, reverse=True)

        trainable = kwargs.pop("trainable", True)  # given to Keras's constructor, it would not reach the layers
        super().__init__(inputs={"source": source, "target": target}, outputs=logits, name=name, **kwargs)
        self.config, self.dtype_policy, self.trainable = config, embedding.dtype_policy, trainable
        self.embedding, self.encoder, self.decoder = embedding, encoder, decoder
        self.metadata = metadata  # a loaded model's languages, licence and settings, which `kformer.save` keeps
        separate_dropout(self)

    def encode(self, source: Tensor) -> Context:
        """The first half of the wiring, which a search runs once."""
        source_visible = padding_mask(source)
        return self.decoder.read(self.encoder(self.embedding(source, source=True), source_visible), source_visible)

    def extend(
        self, ids: Tensor, context: Context, past: Past | None, start: Tensor, projection: Tensor = None
    ) -> tuple[Tensor, Past]:
        """The second half, which a search runs at each step: logits for `ids`, which begin at position `start`."""
        decoded, past = self.decoder.extend(self.embedding(ids, start=start), context, past, start)
        return self.embedding.logits(decoded, projection), past

    def get_config(self) -> dict[str, Any]:
        own = {
            "name": self.name,
            "dtype": self.dtype_policy.name,
            "trainable": self.trainable,
            "metadata": self.metadata,
        }
        return own | {"config": self.config.model_dump(), "sublayers": sublayer_changes(self)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Transformer":
        return rebuild(cls, config)
