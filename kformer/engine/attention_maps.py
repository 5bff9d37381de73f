"""One map of the decoder's attention to the source for a whole text, from its sentences' maps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kformer.config import END, MAX_TOKENS, ModelConfig
from kformer.support.messages import KformerError
from kformer.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Attention:
    """A translation, with the weights with which each of its tokens looked at the source."""

    translation: str
    source: list[str]  # tokens, with `</s>` after each sentence
    target: list[str]
    weights: np.ndarray  # [blocks, heads, target, source]; each row adds up to 1


def tokens_of(sentences: list[list[int]], tokenizer: Tokenizer) -> list[str]:
    """Return the tokens along one side of a map: those of each sentence, and then `</s>`."""
    pieces = tokenizer.pieces
    return [pieces[i] for ids in sentences for i in (*ids, END)]


def check_length(source_tokens: list[str]) -> None:
    """Refuse a text that is too long, since its map grows with the square of its length."""
    if len(source_tokens) > MAX_TOKENS:
        raise KformerError(
            f"A text of {len(source_tokens):,} tokens is too long for an attention map; send less."
        )


def join(
    maps: Sequence[np.ndarray],
    sources: list[list[int]],
    targets: list[list[int]],
    config: ModelConfig,
) -> np.ndarray:
    """Return the sentences' padded maps as one of `[blocks, heads, target, source]`.

    They lie along its diagonal, and the rest is zero, since no sentence looks at another.
    """
    heights = [len(ids) + 1 for ids in targets]  # with END
    widths = [len(ids) + 1 for ids in sources]
    joined = np.zeros((config.decoder_layers, config.heads, sum(heights), sum(widths)), np.float32)
    top = 0
    left = 0
    for padded, height, width in zip(maps, heights, widths, strict=True):
        joined[..., top : top + height, left : left + width] = padded[..., :height, :width]
        top += height
        left += width
    return joined
