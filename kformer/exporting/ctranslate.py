"""Writing a model in the format of CTranslate2, a fast and small engine for a CPU.

CTranslate2 describes a model with a tree of *specs*, one for each layer, which get its weights.
"""

import importlib.util
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from kformer.config import END, IMPOSSIBLE, MAX_TOKENS, ModelConfig
from kformer.layers.variants import rotary
from kformer.storage import model_folder
from kformer.storage.description import TOKENIZER
from kformer.support.messages import KformerError
from kformer.text.imported import SPLITTERS, ImportedTokenizer
from kformer.text.tokenizer import Tokenizer

_ACTIVATIONS = {
    "relu": "RELU",
    "swish": "SWISH",
    "gelu": "GELU",
    "gated_gelu": "GELUTanh",
    "swiglu": "SWISH",
}


def write_ctranslate2(stored: model_folder.Stored, path: Path, int8: bool) -> None:
    """Write the model and its tokenizer to the new folder `path`, and check what was written.

    CTranslate2 takes and gives plain tokens, and adds the start and end tokens itself.
    """
    _refuse_what_it_cannot_express(stored.model.config)
    if not importlib.util.find_spec("ctranslate2"):
        raise KformerError(
            "This format needs the `ctranslate2` extra; run `pip install ctranslate2`."
        )
    _write(stored, path, quantization=None)
    _check_log_probs(stored, path)  # in float32, since int8's rounding would hide a wrong weight
    if int8:
        shutil.rmtree(path)
        _write(stored, path, quantization="int8")


def _write(stored: model_folder.Stored, path: Path, quantization: str | None) -> None:
    """Fill a spec with the model's vocabulary and weights, and save it with the tokenizer."""
    model = stored.model
    tokenizer = stored.tokenizer
    spec = _empty_spec(model.config)
    spec.register_source_vocabulary(tokenizer.pieces)
    spec.register_target_vocabulary(tokenizer.pieces)
    _set_embeddings(spec, stored)
    _set_output(spec.decoder, stored)
    _set_stack(spec.encoder, model.encoder, model.config)
    _set_stack(spec.decoder, model.decoder, model.config)

    spec.validate()
    spec.optimize(quantization=quantization)
    path.mkdir()
    spec.save(str(path))
    for name, content in _tokenizer_files(tokenizer).items():
        (path / name).write_bytes(content)


def _check_log_probs(stored: model_folder.Stored, path: Path) -> None:
    """Refuse the export unless it gives a made-up pair's tokens the model's log-probabilities."""
    import ctranslate2

    tokenizer = stored.tokenizer
    printable = np.setdiff1d(np.arange(END + 1, len(tokenizer)), tokenizer.unprintable_ids)
    source, target = np.random.default_rng(0).choice(printable, (2, 6)).tolist()
    target = [*tokenizer.start[1:], *target]
    inputs = {
        "source": np.array([[*source, END]]),
        "target": np.array([[tokenizer.start[0], *target]]),
    }
    logits = ops.cast(stored.model(inputs)[0], "float32")  # [target, vocab]
    logits = logits + ops.convert_to_tensor(_bans(tokenizer))
    log_probs = ops.convert_to_numpy(ops.log_softmax(logits))
    expected = log_probs[np.arange(len(log_probs)), [*target, END]]  # [target]

    source_tokens = [tokenizer.pieces[i] for i in source]
    target_tokens = [tokenizer.pieces[i] for i in target]
    (scored,) = ctranslate2.Translator(str(path)).score_batch([source_tokens], [target_tokens])
    if not np.allclose(scored.log_probs, expected, rtol=1e-2, atol=1e-2):
        raise KformerError(
            "CTranslate2's logits are not the model's, so the export was discarded; try the "
            "version of ctranslate2 in constraints.txt, or export a SavedModel."
        )


def _bans(tokenizer: Tokenizer) -> np.ndarray:
    """Return what to add to the logits, so that a model never writes the unknown token.

    Only an imported model needs it, since it has no byte tokens.
    """
    bans = np.zeros(len(tokenizer), np.float32)
    if isinstance(tokenizer, ImportedTokenizer):
        bans[tokenizer.unprintable_ids] = IMPOSSIBLE
        bans[list(tokenizer.start[1:])] = 0  # a prefix is scored too
    return bans


def _refuse_what_it_cannot_express(config: ModelConfig) -> None:
    d_k, d_v = config.head_sizes
    unsupported = [f"model.{setting} = {name}" for setting, name in config.own_parts.items()]
    if d_k != d_v:
        unsupported.append(f"model.d_k = {d_k} beside model.d_v = {d_v}")
    if config.norm == "branch":
        unsupported.append("model.norm = branch")
    if config.attention == "additive":
        unsupported.append(f"model.attention = {config.attention}")
    if config.window:
        unsupported.append(f"model.window = {config.window}")
    if unsupported:
        raise KformerError(
            f"CTranslate2 cannot express {' or '.join(unsupported)}; "
            "export this model as a SavedModel."
        )


def _empty_spec(config: ModelConfig) -> Any:
    """Return the spec of a model with this config, with no weights yet."""
    from ctranslate2.specs import Activation, TransformerSpec

    spec = TransformerSpec.from_config(
        (config.encoder_layers, config.decoder_layers),
        config.heads,
        pre_norm=config.norm == "pre",
        activation=Activation[_ACTIVATIONS[config.activation]],
        ffn_glu=config.is_gated,
        relative_attention_bias=config.positions == "relative",
        rms_norm=config.norm_kind == "rms",
    )
    if config.positions == "rotary":
        for block_spec in (*spec.encoder.layer, *spec.decoder.layer):
            block_spec.self_attention = _rotary_attention_spec(config)
    spec.config.add_source_eos = True
    spec.config.layer_norm_epsilon = config.norm_epsilon
    return spec


def _rotary_attention_spec(config: ModelConfig) -> Any:
    """Return the spec of self-attention with rotary positions, which `from_config` cannot make."""
    from ctranslate2.specs.attention_spec import MultiHeadAttentionSpec

    d_k, _ = config.head_sizes
    return MultiHeadAttentionSpec(
        self_attention=True,
        rms_norm=config.norm_kind == "rms",
        rotary_dim=d_k - d_k % 2,
        rotary_interleave=False,
        rotary_base=rotary.BASE,
    )


def _tokenizer_files(tokenizer: Tokenizer) -> dict[str, bytes]:
    """Return the name and content of each of the tokenizer's files.

    They are plain SentencePiece models, as CTranslate2 looks tokens up itself. It has no place for
    a prefix, so an imported model's prefixes get a text file each.
    """
    if not isinstance(tokenizer, ImportedTokenizer):
        return {TOKENIZER: tokenizer.proto}
    files = dict(zip(SPLITTERS, tokenizer.splitters, strict=True))
    prefixes = {"prefix.txt": tokenizer.prefix, "target_prefix.txt": tokenizer.start[1:]}
    for name, ids in prefixes.items():
        line = " ".join(tokenizer.pieces[i] for i in ids)
        files[name] = f"{line}\n".encode()
    return files


def _set_embeddings(spec: Any, stored: model_folder.Stored) -> None:
    """Give both stacks their tables of tokens and of positions."""
    embedding = stored.model.embedding
    config = stored.model.config
    spec.encoder.embeddings[0].weight = ops.convert_to_numpy(embedding.source_table)
    spec.decoder.embeddings.weight = ops.convert_to_numpy(embedding.table)

    longest_output = MAX_TOKENS + len(stored.tokenizer.prefix) + stored.decoding.extra_length + 1
    for stack_spec in (spec.encoder, spec.decoder):
        stack_spec.scale_embeddings = config.scale_embeddings
        if config.positions != "relative":  # even zeros, or it adds sinusoids of its own
            positions = embedding.positions.rows(config.position_limit or longest_output)
            stack_spec.position_encodings.encodings = ops.convert_to_numpy(positions)


def _set_output(decoder_spec: Any, stored: model_folder.Stored) -> None:
    """Give the decoder its projection to logits, with the bans as part of its bias."""
    embedding = stored.model.embedding
    decoder_spec.projection.weight = ops.convert_to_numpy(embedding.output_table)
    if stored.model.config.scale_output:
        decoder_spec.scale_outputs = embedding.output_scale
    bias = _bans(stored.tokenizer)
    if embedding.bias is not None:
        bias = ops.convert_to_numpy(embedding.bias) + bias
    if bias.any():
        decoder_spec.projection.bias = bias


def _set_stack(spec: Any, stack: Any, config: ModelConfig) -> None:
    """Fill the spec of the encoder or of the decoder. Each block gets the relative positions."""
    if config.norm == "pre":
        _set_norm(spec.layer_norm, stack.last_norm)
    for block_spec, block in zip(spec.layer, stack.blocks, strict=True):
        _set_block(block_spec, block, config)
        if stack.relative:
            attention_spec = block_spec.self_attention
            attention_spec.relative_attention_bias = ops.convert_to_numpy(stack.relative.table)
            attention_spec.relative_attention_max_distance = np.int32(config.relative_distance)


def _set_block(spec: Any, block: Any, config: ModelConfig) -> None:
    """Fill the spec of one block. CTranslate2 joins the projections that share an input."""
    d_k, _ = config.head_sizes
    queries_scale = 1.0 if config.attention == "dot" else d_k**-0.5

    attention = block.self_attention
    query_key_value, merge = spec.self_attention.linear
    _set_projections(query_key_value, attention, "query", "key", "value")
    _set_linear(merge, attention.merge)
    _set_norm(spec.self_attention.layer_norm, block.around_self.norm)
    spec.self_attention.queries_scale = queries_scale

    cross_attention = getattr(block, "cross_attention", None)
    if cross_attention:
        query, key_value, merge = spec.attention.linear
        _set_linear(query, cross_attention.query)
        _set_projections(key_value, cross_attention, "key", "value")
        _set_linear(merge, cross_attention.merge)
        _set_norm(spec.attention.layer_norm, block.around_cross.norm)
        spec.attention.queries_scale = queries_scale

    _set_linear(spec.ffn.linear_0, block.feed_forward.inner)
    _set_linear(spec.ffn.linear_1, block.feed_forward.outer)
    _set_norm(spec.ffn.layer_norm, block.around_feed.norm)
    if config.is_gated:  # CTranslate2 keeps the gate and the values apart
        gate = spec.ffn.linear_0
        values = spec.ffn.linear_0_noact
        gate.weight, values.weight = np.split(gate.weight, 2)
        if config.bias:
            gate.bias, values.bias = np.split(gate.bias, 2)


def _set_linear(spec: Any, layer: Any) -> None:
    """Fill a linear spec from a dense layer."""
    spec.weight = ops.convert_to_numpy(layer.kernel).T.copy()  # [outputs, inputs]
    if layer.use_bias:
        spec.bias = ops.convert_to_numpy(layer.bias)


def _set_projections(spec: Any, attention: Any, *names: str) -> None:
    """Fill one linear spec from several of attention's projections, side by side.

    Heads that share their keys and values each get a copy of the weights.
    """

    def joined(kind: str) -> np.ndarray:
        columns = []
        for name in names:
            heads = attention.heads if name == "query" else attention.key_heads
            weight = ops.convert_to_numpy(getattr(getattr(attention, name), kind))
            for head in np.split(weight, heads, axis=-1):
                columns += [head] * (attention.heads // heads)
        return np.concatenate(columns, axis=-1)

    spec.weight = joined("kernel").T.copy()  # [outputs, inputs]
    if attention.config.bias:
        spec.bias = joined("bias")


def _set_norm(spec: Any, norm: Any) -> None:
    """Give a norm's spec its `gamma`, and its `beta` if it has one."""
    for weight in norm.weights:
        setattr(spec, weight.name, ops.convert_to_numpy(weight))
