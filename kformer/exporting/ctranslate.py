"""The model in CTranslate2's format: the fastest way to run it on a CPU, outside TF Serving."""

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from kformer import model_folder
from kformer.config import MAX_PIECES, ModelConfig
from kformer.layers import sinusoidal_positions
from kformer.layers.primitives import EPSILON
from kformer.messages import KformerError


def write_ctranslate2(stored: model_folder.Stored, path: Path, int8: bool) -> None:
    """It takes and gives plain pieces, and adds the start and end tokens itself. The tokenizer lies beside it."""
    model, config = stored.model, stored.model.config
    _refuse_what_it_cannot_express(config)
    from ctranslate2.specs import TransformerSpec

    blocks = config.encoder_layers, config.decoder_layers
    spec = TransformerSpec.from_config(blocks, config.heads, pre_norm=config.norm == "pre")
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = EPSILON
    spec.register_source_vocabulary(stored.tokenizer.pieces)
    spec.register_target_vocabulary(stored.tokenizer.pieces)

    embedding = model.embedding
    spec.encoder.embeddings[0].weight, spec.decoder.embeddings.weight, spec.decoder.projection.weight = map(
        ops.convert_to_numpy, (embedding.source_table, embedding.table, embedding.output_table)
    )
    # Its own sinusoids put all sines before all cosines, where the paper interleaves them.
    positions = sinusoidal_positions(MAX_PIECES + stored.decoding.extra_length + 1, config.d_model)
    positions = embedding.learned.table if embedding.learned else positions
    for stack_spec, stack in ((spec.encoder, model.encoder), (spec.decoder, model.decoder)):
        stack_spec.position_encodings.encodings = ops.convert_to_numpy(positions)
        if config.norm == "pre":
            _set_norm(stack_spec.layer_norm, stack.last_norm)
        for block_spec, block in zip(stack_spec.layer, stack.blocks, strict=True):
            _set_block(block_spec, block)

    spec.validate()
    spec.optimize(quantization="int8" if int8 else None)
    path.mkdir()
    spec.save(str(path))
    (path / model_folder.TOKENIZER).write_bytes(stored.tokenizer.proto)


def _refuse_what_it_cannot_express(config: ModelConfig) -> None:
    sizes = zip(("d_k", "d_v"), config.head_sizes, strict=True)
    unknown = [f"model.{name} = {size}" for name, size in sizes if size * config.heads != config.d_model]
    unknown += ["model.norm = branch"] * (config.norm == "branch")
    unknown += [f"model.attention = {config.attention}"] * (config.attention not in ("scaled_dot", "dot"))
    unknown += [f"model.window = {config.window}"] * bool(config.window)
    if unknown:
        raise KformerError(f"CTranslate2 cannot express {' or '.join(unknown)}; export this model as a SavedModel.")
    if not importlib.util.find_spec("ctranslate2"):
        raise KformerError("This format needs the `ctranslate2` extra; run `pip install ctranslate2`.")


def _set_block(spec: Any, block: Any) -> None:
    own = block.self_attention
    _set_linears(spec.self_attention.linear, [own.query, own.key, own.value], [own.merge])
    _set_norm(spec.self_attention.layer_norm, block.around_self.norm)
    if cross := getattr(block, "cross_attention", None):
        _set_linears(spec.attention.linear, [cross.query], [cross.key, cross.value], [cross.merge])
        _set_norm(spec.attention.layer_norm, block.around_cross.norm)
    if block.config.attention == "dot":  # it always divides by √d_k, so multiply the queries by that first
        for attention in (spec.self_attention, spec.attention) if cross else (spec.self_attention,):
            for part in (attention.linear[0].weight, attention.linear[0].bias):
                part[: block.config.d_model] *= block.config.head_sizes[0] ** 0.5
    _set_linears([spec.ffn.linear_0, spec.ffn.linear_1], [block.feed_forward.inner], [block.feed_forward.outer])
    _set_norm(spec.ffn.layer_norm, block.around_feed.norm)


def _set_linears(specs: list[Any], *groups: list[Any]) -> None:
    """CTranslate2 joins the projections that share an input, and stores them transposed."""
    for spec, layers in zip(specs, groups, strict=True):
        kernels, biases = zip(*(layer.get_weights() for layer in layers), strict=True)
        spec.weight, spec.bias = np.hstack(kernels).T.copy(), np.hstack(biases)


def _set_norm(spec: Any, norm: Any) -> None:
    spec.gamma, spec.beta = norm.get_weights()
