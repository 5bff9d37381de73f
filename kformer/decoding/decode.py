"""What is asked of a model, from ids to ids, for Python and the export alike. Each row is pieces, END, then padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from keras import ops

from kformer.config import PAD, START, DecodingConfig, Sampling
from kformer.decoding import logit_rules
from kformer.decoding.beam_search import IMPOSSIBLE, Best, Choice, Rule, beam_search, length_penalty
from kformer.layers.base import Tensor
from kformer.layers.stacks import Context, Past
from kformer.layers.variants.folded import FoldedConfig
from kformer.model import Transformer
from kformer.text.tokenizer import Tokenizer


class Decoded(NamedTuple):
    """The translations of each sentence, best first. One that was not found is blank, and scores `IMPOSSIBLE`."""

    ids: Tensor  # [batch, beam, target], padded
    score: Tensor  # [batch, beam]
    at_limit: Tensor  # [batch, beam]: whether the length limit, and not the model, ended the translation


def decode(
    model: Transformer,
    tokenizer: Tokenizer,
    config: DecodingConfig,
    source: Tensor,
    draws: Tensor = None,
    sampling: Sampling | None = None,
    n_best: Tensor = 1,
    fixed_shapes: bool = False,
) -> Decoded:
    """Translate `source`, `[batch, source]`. The search goes on until the first `n_best` translations are certain."""
    steps = source.shape[1] + config.extra_length if fixed_shapes else None
    (source,), limit = within_positions(model, source), length_limit(model, tokenizer, config, source)
    proper_text, choice = logit_rules.ProperText(tokenizer, model.config.vocab_size), None
    if rules := chosen_rules(config, sampling, draws):
        rules.insert(0, proper_text)
    else:
        choice = Choice(proper_text.choose, ())
    context = model.encode(source)
    ids, score, _ = search(model, tokenizer, config, context, rules, limit, config.beam_size, n_best, steps, choice)
    ids = ops.where(score[:, :, None] > IMPOSSIBLE / 2, ids, PAD)
    return Decoded(ids, score, _lengths(ids) >= ops.maximum(limit, 1)[:, None])


def length_limit(model: Transformer, tokenizer: Tokenizer, config: DecodingConfig, source: Tensor) -> Tensor:
    length = _lengths(source) - len(tokenizer.prefix) - 1
    limit = ops.where(length > 0, length + config.extra_length, 0)  # rows of filler end at once
    return ops.minimum(limit, model.config.position_limit - 1) if model.config.position_limit else limit


def chosen_rules(config: DecodingConfig, sampling: Sampling | None, draws: Tensor = None) -> list[Rule]:
    rules = [logit_rules.no_repeats(config.no_repeat_ngram)] if config.no_repeat_ngram else []
    return [*rules, logit_rules.sampled(sampling, draws)] if sampling else rules


def search(
    model: Transformer,
    tokenizer: Tokenizer,
    config: DecodingConfig,
    context: Context,
    rules: Sequence[Rule],
    limit: Tensor,
    beam: int,
    n_best: Tensor,
    fixed_steps: int | None,
    choice: Choice | None = None,
) -> Best:
    """`beam_search` with this model."""
    projection = model.embedding.projection()

    def extend(ids: Tensor, context: Context, past: Past, start: Tensor) -> tuple[Tensor, Past]:
        logits, past = model.extend(ids, context, past, start, projection)
        if rules and logits.shape[-1] > len(tokenizer):  # a folded head is padded
            logits = logits[..., : len(tokenizer)]
        return _without_unscored(logits, model, tokenizer), past

    empty_past, alpha, lookahead = model.decoder.empty_past, config.length_penalty, config.lookahead
    return beam_search(extend, context, empty_past, rules, limit, beam, alpha, n_best, fixed_steps, choice, lookahead)


def score_pairs(
    model: Transformer, tokenizer: Tokenizer, config: DecodingConfig, source: Tensor, target: Tensor
) -> Tensor:
    """What the search would score each `target` if it found it, `[batch]`."""
    source, target = within_positions(model, source, target)
    logits = _without_unscored(model({"source": source, "target": _after_start(target)}), model, tokenizer)
    log_probs = ops.take_along_axis(ops.log_softmax(logits), target[:, :, None], axis=2)[:, :, 0]
    total = ops.sum(ops.where(ops.equal(target, PAD), 0.0, log_probs), axis=1)
    return total / length_penalty(_lengths(target), config.length_penalty)


def cross_attention(model: Transformer, source: Tensor, target: Tensor) -> Tensor:
    """Where the decoder looked as it predicted each piece of `target`: `[batch, blocks, heads, target, source]`."""
    source, target = within_positions(model, source, target)
    return ops.stack(attention_maps(model, model.encode(source), target), axis=1)


def attention_maps(model: Transformer, context: Context, target: Tensor) -> list[Tensor]:
    """Each block's cross-attention, `[batch, heads, target, source]`."""
    x, maps = model.embedding(_after_start(target)), []
    for block, seen in zip(model.decoder.blocks, context.source, strict=True):
        asking = block.around_cross.enter(block.look_back(x)[0])
        maps.append(block.cross_attention.weights_of(asking, seen, context.visible))
        x, _ = block(x, seen, context.visible)
    return maps


def within_positions(model: Transformer, *tables: Tensor) -> Sequence[Tensor]:
    """Padding to a fixed shape may reach past the learned positions."""
    return [ids[:, :limit] for ids in tables] if (limit := model.config.position_limit) else tables


def _without_unscored(logits: Tensor, model: Transformer, tokenizer: Tokenizer) -> Tensor:
    logits = ops.cast(logits, "float32")
    if not tokenizer.unscored_ids or isinstance(model.config, FoldedConfig):  # which has them in its output bias
        return logits
    is_unscored = np.isin(np.arange(len(tokenizer)), tokenizer.unscored_ids)
    return logits + ops.convert_to_tensor(is_unscored * IMPOSSIBLE, "float32")


def _lengths(ids: Tensor) -> Tensor:
    return ops.sum(ops.cast(ops.not_equal(ids, PAD), "int32"), axis=-1)


def _after_start(target: Tensor) -> Tensor:
    return ops.concatenate([ops.full_like(target[:, :1], START), target[:, :-1]], axis=1)
