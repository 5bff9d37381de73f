"""T5 and flan-t5."""

import re
from typing import Literal

from pydantic import BaseModel, Field

from kformer.config import ModelConfig, checked
from kformer.importing.family import DECODING, Plan, choose_language, for_each_block, read_splitter
from kformer.importing.source import Source
from kformer.importing.tokenizer_json import rebuild_splitter
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages, language_of
from kformer.text.imported import SPECIAL_TOKENS, ImportedTokenizer

_SPLITTER = "spiece.model"
_PROJECTIONS = {"query": "q", "key": "k", "value": "v", "merge": "o"}


class _Task(BaseModel):
    prefix: str = ""
    num_beams: int = DECODING.beam_size


class _Config(BaseModel):
    vocab_size: int = 32128
    d_model: int
    d_ff: int
    d_kv: int
    num_heads: int
    num_layers: int = Field(le=256)
    num_decoder_layers: int | None = Field(default=None, le=256)
    feed_forward_proj: Literal["relu", "gated-gelu"] = "relu"
    relative_attention_num_buckets: int = 32
    relative_attention_max_distance: int = 128
    layer_norm_epsilon: float = 1e-6
    dropout_rate: float = 0.1
    pad_token_id: int = 0
    eos_token_id: int = 1
    decoder_start_token_id: int | None = None
    tie_word_embeddings: bool = True
    scale_decoder_outputs: bool | None = None  # since transformers 5, which calls every model tied
    task_specific_params: dict[str, _Task] | None = None


def plan(source: Source, wanted: Languages) -> Plan:
    """Plan the import. The checkpoint's last ids are left out: they mark gaps in pretraining, or are unused."""
    theirs = source.read("config.json", _Config)
    splitter = (
        read_splitter(source, _SPLITTER)
        if source.find(_SPLITTER)
        else rebuild_splitter(source, _SPLITTER)
    )
    start = (
        theirs.pad_token_id
        if theirs.decoder_start_token_id is None
        else theirs.decoder_start_token_id
    )
    ordinary = [
        i
        for i in range(splitter.get_piece_size())
        if not (splitter.is_control(i) or splitter.is_unknown(i))
    ]
    rows = [theirs.pad_token_id, splitter.unk_id(), start, theirs.eos_token_id, *ordinary]
    (task, languages), config = (
        _task(source, theirs, wanted.target),
        _model_config(theirs, len(rows)),
    )
    tokens, prefix = (
        [*SPECIAL_TOKENS, *splitter.id_to_piece(ordinary)],
        map(rows.index, splitter.encode(task.prefix)),
    )

    stacks = ("encoder", "decoder")
    names = for_each_block(
        config, {stack: _block(stack, config.activation == "gated_gelu") for stack in stacks}
    )
    for stack in stacks:
        names[f"{stack}/norm"] = (f"{stack}.final_layer_norm",)
        names[f"{stack}/relative"] = (
            f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias",
        )
    return Plan(
        config,
        ImportedTokenizer.of([splitter.serialized_model_proto()] * 2, tokens, list(prefix)),
        DECODING.replace({"beam_size": task.num_beams}),
        languages,
        rows,
        theirs.vocab_size,
        embeddings=("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"),
        names=names,
    )


def _model_config(theirs: _Config, vocab_size: int) -> ModelConfig:
    scale_output = (
        theirs.tie_word_embeddings
        if theirs.scale_decoder_outputs is None
        else theirs.scale_decoder_outputs
    )
    return checked(
        ModelConfig,
        vocab_size=vocab_size,
        d_model=theirs.d_model,
        d_ff=theirs.d_ff,
        heads=theirs.num_heads,
        d_k=theirs.d_kv,
        d_v=theirs.d_kv,
        encoder_layers=theirs.num_layers,
        decoder_layers=theirs.num_decoder_layers or theirs.num_layers,
        dropout=theirs.dropout_rate,
        norm="pre",
        norm_kind="rms",
        norm_epsilon=theirs.layer_norm_epsilon,
        activation=theirs.feed_forward_proj.replace("-", "_"),
        positions="relative",
        relative_buckets=theirs.relative_attention_num_buckets,
        relative_distance=theirs.relative_attention_max_distance,
        attention="dot",
        scale_embeddings=False,
        scale_output=scale_output,
        bias=False,
        tie="inputs",  # unless the tensors turn out to be tied
    )


def _task(source: Source, theirs: _Config, to: str | None) -> tuple[_Task, Languages]:
    """A checkpoint that lists no translation task gets no prefix."""
    tasks = {
        named[2]: (task, Languages(*map(language_of, named.groups())))
        for name, task in (theirs.task_specific_params or {}).items()
        if (named := re.fullmatch(r"translation_(.+)_to_(.+)", name))
    }
    return (
        tasks[choose_language(source, to, list(tasks))] if tasks else (_Task(), UNKNOWN_LANGUAGES)
    )


def _block(stack: str, gated: bool) -> dict[str, str]:
    attentions = [("self", "SelfAttention")] + [("cross", "EncDecAttention")] * (stack == "decoder")
    names: dict[str, str] = {}
    for n, (kind, attention) in enumerate(attentions):
        layer = f"{stack}.block.{{i}}.layer.{n}"
        names |= {
            f"{kind}_attention/{ours}": f"{layer}.{attention}.{theirs}"
            for ours, theirs in _PROJECTIONS.items()
        }
        names[f"around_{kind}/norm"] = f"{layer}.layer_norm"
    layer = f"{stack}.block.{{i}}.layer.{len(attentions)}"
    dense = f"{layer}.DenseReluDense"
    return names | {
        "feed_forward/inner": f"{dense}.wi_0+{dense}.wi_1" if gated else f"{dense}.wi",
        "feed_forward/outer": f"{dense}.wo",
        "around_feed/norm": f"{layer}.layer_norm",
    }
