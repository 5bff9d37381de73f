"""Planning the import of T5 and flan-t5."""

import functools
import re
from typing import Literal

from pydantic import BaseModel, Field

from kformer.config import ModelConfig, checked
from kformer.importing.family import DECODING, LayerNames, Plan, for_each_block, read_splitter
from kformer.importing.language_codes import choose_language
from kformer.importing.source import Source
from kformer.importing.tokenizer_json import rebuild_splitter
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages, language_of
from kformer.text.imported import SPECIAL_TOKENS, ImportedTokenizer

_SPLITTER = "spiece.model"
_EMBEDDINGS = ("shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
_PROJECTIONS = {"query": "q", "key": "k", "value": "v", "merge": "o"}
_TRANSLATION_TASK = re.compile(r"translation_(?P<source>.+)_to_(?P<target>.+)")


class _Task(BaseModel):
    """One of the tasks that a checkpoint lists. A prefix to the source asks for it."""

    prefix: str = ""
    num_beams: int = DECODING.beam_size


class _Config(BaseModel):
    """What kformer reads of a checkpoint's `config.json`."""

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
    """Plan the import.

    The checkpoint's last ids are left out: they mark gaps in pretraining, or are unused.
    """
    theirs = source.read("config.json", _Config)
    if source.find(_SPLITTER):
        splitter = read_splitter(source, _SPLITTER)
    else:
        splitter = rebuild_splitter(source, _SPLITTER)

    start_id = theirs.decoder_start_token_id
    if start_id is None:
        start_id = theirs.pad_token_id
    ordinary_ids = [
        i for i in range(len(splitter)) if not (splitter.is_control(i) or splitter.is_unknown(i))
    ]
    special_ids = [theirs.pad_token_id, splitter.unk_id(), start_id, theirs.eos_token_id]
    their_ids = special_ids + ordinary_ids

    task, languages = _choose_task(source, theirs, wanted.target)
    config = _model_config(theirs, len(their_ids))
    tokens = [*SPECIAL_TOKENS, *splitter.id_to_piece(ordinary_ids)]
    prefix = [their_ids.index(i) for i in splitter.encode(task.prefix)]
    return Plan(
        config=config,
        tokenizer=ImportedTokenizer.of([splitter.serialized_model_proto()] * 2, tokens, prefix),
        decoding=DECODING.replace({"beam_size": task.num_beams}),
        languages=languages,
        their_ids=their_ids,
        their_vocab_size=theirs.vocab_size,
        embedding_names=_EMBEDDINGS,
        layer_names=_layer_names(config),
    )


def _choose_task(source: Source, theirs: _Config, to: str | None) -> tuple[_Task, Languages]:
    """Return the task that translates into `to`, and its languages.

    A checkpoint that lists no translation task gets no prefix.
    """
    by_target = {}
    for name, task in (theirs.task_specific_params or {}).items():
        match = _TRANSLATION_TASK.fullmatch(name)
        if match:
            languages = Languages(language_of(match["source"]), language_of(match["target"]))
            by_target[match["target"]] = (task, languages)
    if not by_target:
        return _Task(), UNKNOWN_LANGUAGES
    return by_target[choose_language(source, to, list(by_target))]


def _model_config(theirs: _Config, vocab_size: int) -> ModelConfig:
    """Return kformer's config for the checkpoint's."""
    scale_output = theirs.scale_decoder_outputs
    if scale_output is None:
        scale_output = theirs.tie_word_embeddings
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


def _layer_names(config: ModelConfig) -> LayerNames:
    """Return the checkpoint's name for each of the model's layers."""
    is_gated = config.activation == "gated_gelu"
    names = for_each_block(config, functools.partial(_block_names, is_gated=is_gated))
    for stack in ("encoder", "decoder"):
        first_attention = f"{stack}.block.0.layer.0.SelfAttention"
        names[f"{stack}/norm"] = (f"{stack}.final_layer_norm",)
        names[f"{stack}/relative"] = (f"{first_attention}.relative_attention_bias",)
    return names


def _block_names(stack: str, number: int, is_gated: bool) -> LayerNames:
    """Return the checkpoint's name for each layer of one block. T5 numbers a block's sublayers."""
    block = f"{stack}.block.{number}"
    attentions = {"self": "SelfAttention"}
    if stack == "decoder":
        attentions["cross"] = "EncDecAttention"

    names: LayerNames = {}
    for place, (kind, attention) in enumerate(attentions.items()):
        sublayer = f"{block}.layer.{place}"
        for ours, theirs in _PROJECTIONS.items():
            names[f"{kind}_attention/{ours}"] = (f"{sublayer}.{attention}.{theirs}",)
        names[f"around_{kind}/norm"] = (f"{sublayer}.layer_norm",)

    sublayer = f"{block}.layer.{len(attentions)}"
    dense = f"{sublayer}.DenseReluDense"
    if is_gated:
        names["feed_forward/inner"] = (f"{dense}.wi_0", f"{dense}.wi_1")
    else:
        names["feed_forward/inner"] = (f"{dense}.wi",)
    names["feed_forward/outer"] = (f"{dense}.wo",)
    names["around_feed/norm"] = (f"{sublayer}.layer_norm",)
    return names
