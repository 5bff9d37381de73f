"""The Transformer: the layers wired together as in the paper's Figure 1."""

from typing import Any

import keras

from kformer.backend.replicas import separate_dropout
from kformer.config import ModelConfig
from kformer.layers import Decoder, Encoder, SharedEmbedding, padding_mask
from kformer.layers.base import Tensor
from kformer.layers.primitives import times
from kformer.layers.stacks import Context, Past


@keras.saving.register_keras_serializable("kformer")
class Transformer(keras.Model):
    """A functional model from `{"source", "target"}` ids to logits `[batch, target, vocab]`.

    Id 0 is padding, at the right-hand end. Position `t` of the logits predicts the token after `target[t]`.
    """

    def __init__(self, config: ModelConfig, name: str = "transformer", **kwargs: Any) -> None:
        embedding = SharedEmbedding(config, name="embedding")
        encoder = Encoder(config, name="encoder")
        decoder = Decoder(config, name="decoder")

        source = keras.Input((None,), dtype="int32", name="source")
        target = keras.Input((None,), dtype="int32", name="target")
        source_visible = keras.layers.Lambda(padding_mask, output_shape=(1, 1, None), name="padding_mask")(source)
        memory = encoder(embedding(source, source=True), source_visible)
        decoded = decoder(embedding(target), memory, source_visible)
        logits = embedding(decoded, reverse=True)

        super().__init__(inputs={"source": source, "target": target}, outputs=logits, name=name, **kwargs)
        self.config = config
        self.embedding, self.encoder, self.decoder = embedding, encoder, decoder
        separate_dropout(self)

    def encode(self, source: Tensor) -> Context:
        """The first half of the wiring, which a search runs once."""
        source_visible = padding_mask(source)
        return self.decoder.read(self.encoder(self.embedding(source, source=True), source_visible), source_visible)

    def extend(
        self, ids: Tensor, context: Context, past: Past | None, start: Tensor, projection: Tensor = None
    ) -> tuple[Tensor, Past]:
        """The second half, which a search runs at each step: logits for `ids`, which begin at position `start`.

        A search makes the embedding's `projection` once: TensorFlow is several times slower if it transposes each time.
        """
        decoded, past = self.decoder.extend(self.embedding(ids, start=start), context, past, start)
        return times(decoded, self.embedding.projection() if projection is None else projection), past

    def get_config(self) -> dict[str, Any]:
        return {"config": self.config.model_dump(), "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Transformer":
        return cls(ModelConfig(**config["config"]), name=config["name"])
