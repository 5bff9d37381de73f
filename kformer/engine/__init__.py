"""Running a model from Python, from ids to ids: on Keras, or on LiteRT.

A `Translator` stands on an `Engine`, and does all the handling of text above it.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from kformer.config import DecodingConfig, ModelConfig, Sampling
from kformer.protection.search.parts import Step
from kformer.support.messages import KformerError

if TYPE_CHECKING:
    from kformer.model import Transformer

SEARCH_SETTINGS = (
    "beam_size",
    "length_penalty",
    "extra_length",
    "no_repeat_ngram",
    "lookahead",
    "beam_margin",
)
"""The `decoding` settings that an engine reads. The others are for text."""


class Engine(Protocol):
    """What a `Translator` needs of a model."""

    @property
    def config(self) -> ModelConfig:
        """The model's shape."""

    @property
    def model(self) -> "Transformer":
        """The Keras model. An engine that has none raises a `KformerError`."""

    def run(
        self,
        step: Step,
        *sides: Sequence[Sequence[int]],
        config: DecodingConfig,
        n: int = 1,
        sampling: Sampling | None = None,
    ) -> list[Any]:
        """Return a step's result for each sentence.

        A side has a list of ids for each sentence, as the sources do. With `sampling`, the last
        side holds the draws.
        """

    def not_finite_error(self) -> KformerError:
        """Return the error for a search that found nothing, as happens when the logits are NaN."""
