"""The model in the format of CTranslate2, a fast and small engine for a CPU."""

import importlib.util
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from kformer.config import END, MAX_TOKENS, ModelConfig
from kformer.decoding.beam_search import IMPOSSIBLE
from kformer.storage import model_folder
from kformer.storage.description import TOKENIZER
from kformer.support.messages import KformerError
from kformer.text.imported import SPLITTERS, ImportedTokenizer
from kformer.text.tokenizer import Tokenizer

_ACTIVATIONS = {"relu": "RELU", "swish": "SWISH", "gelu": "GELU", "gated_gelu": "GELUTanh"}


def write_ctranslate2(stored: model_folder.Stored, path: Path, int8: bool) -> None:
    """It takes and gives plain tokens, and adds the start and end tokens itself. The tokenizer lies beside it."""
    _refuse_what_it_cannot_express(stored.model.config)
    _write(stored, path, quantization=None)
    _check_log_probs(stored, path)  # in float32, since int8's rounding would hide a wrong weight
    if int8:
        shutil.rmtree(path)
        _write(stored, path, quantization="int8")


def _write(stored: model_folder.Stored, path: Path, quantization: str | None) -> None:
    model = stored.model
    config = model.config
    tokenizer = stored.tokenizer
    spec = _empty_spec(config)
    spec.register_source_vocabulary(tokenizer.pieces)
    spec.register_target_vocabulary(tokenizer.pieces)
    _set_embeddings(spec, stored)
    for stack_spec, stack in ((spec.encoder, model.encoder), (spec.decoder, model.decoder)):
        if config.norm == "pre":
            _set_norm(stack_spec.layer_norm, stack.last_norm)
        for block_spec, block in zip(stack_spec.layer, stack.blocks, strict=True):
            _set_block(block_spec, block)
            if stack.relative:
                block_spec.self_attention.relative_attention_bias = ops.convert_to_numpy(
                    stack.relative.table
                )
                block_spec.self_attention.relative_attention_max_distance = np.int32(
                    config.relative_distance
                )

    spec.validate()
    spec.optimize(quantization=quantization)
    path.mkdir()
    spec.save(str(path))
    for name, content in _tokenizer_files(tokenizer).items():
        (path / name).write_bytes(content)


def _check_log_probs(stored: model_folder.Stored, path: Path) -> None:
    """Refuse the export unless CTranslate2 gives each token of a made-up pair the model's own log-probability."""
    import ctranslate2

    tokenizer = stored.tokenizer
    printable = np.setdiff1d(np.arange(END + 1, len(tokenizer)), tokenizer.unprintable_ids)
    source, target = np.random.default_rng(0).choice(printable, (2, 6)).tolist()
    target = [*tokenizer.start[1:], *target]
    inputs = {
        "source": np.array([[*source, END]]),
        "target": np.array([[tokenizer.start[0], *target]]),
    }
    logits = ops.cast(stored.model(inputs)[0], "float32") + ops.convert_to_tensor(_bans(tokenizer))
    log_probs = ops.convert_to_numpy(ops.log_softmax(logits))
    expected = log_probs[np.arange(len(log_probs)), [*target, END]]

    source_tokens = [tokenizer.pieces[i] for i in source]
    target_tokens = [tokenizer.pieces[i] for i in target]
    (scored,) = ctranslate2.Translator(str(path)).score_batch([source_tokens], [target_tokens])
    if not np.allclose(scored.log_probs, expected, rtol=1e-2, atol=1e-2):
        raise KformerError(
            "CTranslate2's logits are not the model's, so the export was discarded; try the version of ctranslate2 "
            "in constraints.txt, or export a SavedModel."
        )


def _bans(tokenizer: Tokenizer) -> np.ndarray:
    """Return what to add to the logits of a model that has no byte tokens, so that it never writes the unknown one."""
    bans = np.zeros(len(tokenizer), np.float32)
    if isinstance(tokenizer, ImportedTokenizer):
        bans[tokenizer.unprintable_ids] = IMPOSSIBLE
        bans[list(tokenizer.start[1:])] = 0  # a prefix is scored too
    return bans


def _refuse_what_it_cannot_express(config: ModelConfig) -> None:
    d_k, d_v = config.head_sizes
    unknown = [f"model.d_k = {d_k} beside model.d_v = {d_v}"] * (d_k != d_v)
    unknown += ["model.norm = branch"] * (config.norm == "branch")
    unknown += [f"model.attention = {config.attention}"] * (
        config.attention not in ("scaled_dot", "dot")
    )
    unknown += [f"model.window = {config.window}"] * bool(config.window)
    if unknown:
        raise KformerError(
            f"CTranslate2 cannot express {' or '.join(unknown)}; export this model as a SavedModel."
        )
    if not importlib.util.find_spec("ctranslate2"):
        raise KformerError(
            "This format needs the `ctranslate2` extra; run `pip install ctranslate2`."
        )


def _empty_spec(config: ModelConfig) -> Any:
    from ctranslate2.specs import Activation, TransformerSpec

    spec = TransformerSpec.from_config(
        (config.encoder_layers, config.decoder_layers),
        config.heads,
        pre_norm=config.norm == "pre",
        activation=Activation[_ACTIVATIONS[config.activation]],
        ffn_glu=config.activation == "gated_gelu",
        relative_attention_bias=config.positions == "relative",
        rms_norm=config.norm_kind == "rms",
    )
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = config.norm_epsilon
    return spec


def _tokenizer_files(tokenizer: Tokenizer) -> dict[str, bytes]:
    """Plain SentencePiece models, as CTranslate2 looks tokens up itself. It has no place for a prefix."""
    if not isinstance(tokenizer, ImportedTokenizer):
        return {TOKENIZER: tokenizer.proto}
    tokens, prefixes = (
        tokenizer.pieces,
        {"prefix.txt": tokenizer.prefix, "target_prefix.txt": tokenizer.start[1:]},
    )
    lines = {
        name: f"{' '.join(tokens[i] for i in ids)}\n".encode() for name, ids in prefixes.items()
    }
    return dict(zip(SPLITTERS, tokenizer.splitters, strict=True)) | lines


def _set_embeddings(spec: Any, stored: model_folder.Stored) -> None:
    embedding, config, tokenizer = stored.model.embedding, stored.model.config, stored.tokenizer
    (
        spec.encoder.embeddings[0].weight,
        spec.decoder.embeddings.weight,
        spec.decoder.projection.weight,
    ) = map(ops.convert_to_numpy, (embedding.source_table, embedding.table, embedding.output_table))
    for stack in (spec.encoder, spec.decoder):
        stack.scale_embeddings = config.scale_embeddings
        if config.positions != "relative":  # its own sinusoids are Marian's alone
            longest = (
                config.position_limit
                or MAX_TOKENS + len(tokenizer.prefix) + stored.decoding.extra_length + 1
            )
            stack.position_encodings.encodings = ops.convert_to_numpy(
                embedding.positions.rows(longest)
            )
    if config.scale_output:
        spec.decoder.scale_outputs = embedding.output_scale
    bias = (
        np.zeros(config.vocab_size, np.float32)
        if embedding.bias is None
        else ops.convert_to_numpy(embedding.bias)
    )
    bias = bias + _bans(tokenizer)
    if bias.any():
        spec.decoder.projection.bias = bias


def _set_block(spec: Any, block: Any) -> None:
    config, own = block.config, block.self_attention
    _set_linears(spec.self_attention.linear, [own.query, own.key, own.value], [own.merge])
    _set_norm(spec.self_attention.layer_norm, block.around_self.norm)
    if cross := getattr(block, "cross_attention", None):
        _set_linears(spec.attention.linear, [cross.query], [cross.key, cross.value], [cross.merge])
        _set_norm(spec.attention.layer_norm, block.around_cross.norm)
    for attention in (spec.self_attention, spec.attention) if cross else (spec.self_attention,):
        attention.queries_scale = 1.0 if config.attention == "dot" else config.head_sizes[0] ** -0.5
    _set_linears(
        [spec.ffn.linear_0, spec.ffn.linear_1],
        [block.feed_forward.inner],
        [block.feed_forward.outer],
    )
    _set_norm(spec.ffn.layer_norm, block.around_feed.norm)
    if config.activation == "gated_gelu":  # it keeps the gate and the values apart
        gate, values = spec.ffn.linear_0, spec.ffn.linear_0_noact
        gate.weight, values.weight = np.split(gate.weight, 2)
        if config.bias:
            gate.bias, values.bias = np.split(gate.bias, 2)


def _set_linears(specs: list[Any], *groups: list[Any]) -> None:
    """CTranslate2 joins the projections that share an input, and stores them transposed."""
    for spec, layers in zip(specs, groups, strict=True):
        spec.weight = np.hstack([ops.convert_to_numpy(layer.kernel) for layer in layers]).T.copy()
        if layers[0].use_bias:
            spec.bias = np.hstack([ops.convert_to_numpy(layer.bias) for layer in layers])


def _set_norm(spec: Any, norm: Any) -> None:
    for weight in norm.weights:  # `gamma`, and `beta` if it has one
        setattr(spec, weight.name, ops.convert_to_numpy(weight))
