"""Source ids to translated ids: the model, the search and the rules of text, for Python and the export alike."""

from typing import NamedTuple

import numpy as np
from keras import ops

from kformer.backend.kernels import take_rows
from kformer.config import END, PAD, START, DecodingConfig
from kformer.layers.base import Tensor
from kformer.model import Transformer
from kformer.search import IMPOSSIBLE, Bans, beam_search
from kformer.text.tokenizer import Tokenizer

MAX_SOURCE_PIECES = 1024
"""A longer source is cut, and flagged as truncated: attention's memory grows with the square of the length."""

BATCH_TOKENS = 1024
"""Source tokens, padding included, that are searched together."""


class Decoded(NamedTuple):
    ids: Tensor  # [batch, target], padded
    score: Tensor  # [batch]
    at_limit: Tensor  # [batch]: whether the length limit, and not the model, ended the translation


def decode(
    model: Transformer, tokenizer: Tokenizer, config: DecodingConfig, source: Tensor, fixed_shapes: bool = False
) -> Decoded:
    """Translate `source`, `[batch, source]`: pieces, then END, then padding. A blank row gives a blank, scored 0."""
    length = ops.sum(ops.cast(ops.not_equal(source, PAD), "int32"), axis=1) - 1
    blank = length <= 0
    limit = ops.where(blank, 0, length + config.extra_length)
    ids, score = beam_search(
        model.extend,
        model.encode(source),
        model.decoder.empty_past,
        text_bans(tokenizer),
        limit,
        config.beam_size,
        config.length_penalty,
        source.shape[1] + config.extra_length if fixed_shapes else None,
    )
    at_limit = ops.sum(ops.cast(ops.not_equal(ids, PAD), "int32"), axis=1) >= limit
    return Decoded(ids, ops.where(blank, 0.0, score), at_limit & ~blank)


def group_tokens(total: Tensor) -> Tensor:
    """How many of a request's `total` tokens to search together: an even number of groups keeps two cores busy."""
    return total // (2 * (total // (2 * BATCH_TOKENS) + 1)) + 64  # the margin is for padding, and small requests


def text_bans(tokenizer: Tokenizer) -> Bans:
    """The rules that keep a translation from being empty, from holding control characters, and from running on."""
    anywhere, at_start, after_space, at_limit = range(4)
    table = np.zeros((4, len(tokenizer)), "float32")
    table[:, tokenizer.unprintable_ids] = IMPOSSIBLE
    table[[at_start, after_space], END] = IMPOSSIBLE
    table[after_space, tokenizer.space_id] = IMPOSSIBLE
    table[at_limit] = np.where(np.arange(len(tokenizer)) == END, 0, IMPOSSIBLE)
    rules = ops.convert_to_tensor(table)

    def bans(last: Tensor, must_end: Tensor) -> Tensor:
        rule = ops.where(ops.equal(last, tokenizer.space_id), after_space, anywhere)
        rule = ops.where(ops.equal(last, START), at_start, rule)
        return take_rows(rules, ops.where(must_end[:, None], at_limit, rule))

    return bans
