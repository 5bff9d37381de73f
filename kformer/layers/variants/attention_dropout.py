"""Dropout on the weights of attention, which the paper's own code has and its text leaves out."""

from typing import Any

from kformer.backend import Tensor
from kformer.layers.attention import Seen
from kformer.layers.residual import Dropout
from kformer.layers.variants.scoring import ScoredAttention


class DroppingAttention(ScoredAttention):
    """In training, each query overlooks a random share `attention_dropout` of the keys."""

    def build(self, _: Any = None) -> None:
        """Make the projections and the dropout."""
        super().build()
        self.weight_dropout = Dropout(self.config.attention_dropout)

    def weigh(self, queries: Tensor, seen: Seen, visible: Tensor) -> Tensor:
        """Return the weights, less those dropped. Keras tells the dropout when it is training."""
        return self.weight_dropout(super().weigh(queries, seen, visible))
