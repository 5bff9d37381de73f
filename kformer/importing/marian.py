"""Marian, as transformers stores it: the OPUS-MT models, classic and "tc-big"."""

from typing import Literal

from pydantic import AliasChoices, BaseModel, Field

from kformer.config import ModelConfig, checked
from kformer.importing.family import DECODING, Plan, choose_target, for_each_block, read_splitter
from kformer.importing.source import Source
from kformer.languages import Languages, language_of
from kformer.messages import KformerError
from kformer.text.imported import LANGUAGE_TOKEN, SPECIAL_TOKENS, ImportedTokenizer, checkpoint_languages

_PROJECTIONS = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "merge": "out_proj"}


class _Generation(BaseModel):
    num_beams: int | None = None


class _Config(_Generation):
    d_model: int
    encoder_layers: int = Field(le=256, validation_alias=AliasChoices("num_hidden_layers", "encoder_layers"))
    decoder_layers: int = Field(le=256)
    encoder_ffn_dim: int
    decoder_ffn_dim: int
    encoder_attention_heads: int
    decoder_attention_heads: int
    activation_function: Literal["relu", "swish", "silu", "gelu"]
    scale_embedding: bool
    decoder_start_token_id: int = Field(ge=0)
    dropout: float = 0.1
    share_encoder_decoder_embeddings: bool = True
    tie_word_embeddings: bool = True


class _Languages(BaseModel):
    source_lang: str | None = None
    target_lang: str | None = None


def plan(source: Source, to: str | None) -> Plan:
    theirs, vocabulary = source.read("config.json", _Config), source.read("vocab.json", dict[str, int])
    if not vocabulary.keys() >= {"<pad>", "<unk>", "</s>"}:
        raise KformerError(f"{source.name} has a vocab.json without <pad>, <unk> and </s>; give the model's own file.")
    ordinary = sorted(
        (token for token in vocabulary if token and token not in SPECIAL_TOKENS), key=vocabulary.__getitem__
    )
    tokens = [*SPECIAL_TOKENS, *ordinary]
    special = [vocabulary["<pad>"], vocabulary["<unk>"], theirs.decoder_start_token_id, vocabulary["</s>"]]
    splitters = [read_splitter(source, file).serialized_model_proto() for file in ("source.spm", "target.spm")]
    beams = source.read("generation_config.json", _Generation, optional=True).num_beams or theirs.num_beams
    config = _model_config(source, theirs, len(tokens))
    tokenizer = ImportedTokenizer.of(splitters, tokens, _language_token(source, to, tokens))
    return Plan(
        config,
        tokenizer,
        DECODING.replace({"beam_size": beams or DECODING.beam_size}),
        _languages(source, tokenizer),
        rows=special + [vocabulary[token] for token in ordinary],
        embeddings=("model.shared.weight", "model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight"),
        names=for_each_block(config, {stack: _block(stack) for stack in ("encoder", "decoder")}),
    )


def _model_config(source: Source, theirs: _Config, vocab_size: int) -> ModelConfig:
    if not theirs.share_encoder_decoder_embeddings:
        raise KformerError(f"{source.name} has two vocabularies, and kformer shares one; choose another model.")
    d_ff, heads = theirs.encoder_ffn_dim, theirs.encoder_attention_heads
    if (d_ff, heads) != (theirs.decoder_ffn_dim, theirs.decoder_attention_heads):
        raise KformerError(f"{source.name} has an encoder and a decoder of different widths; choose another model.")
    return checked(
        ModelConfig,
        vocab_size=vocab_size,
        d_model=theirs.d_model,
        d_ff=d_ff,
        heads=heads,
        encoder_layers=theirs.encoder_layers,
        decoder_layers=theirs.decoder_layers,
        dropout=theirs.dropout,
        norm_epsilon=1e-5,
        activation=theirs.activation_function.replace("silu", "swish"),
        positions="sines_first",
        scale_embeddings=theirs.scale_embedding,
        output_bias=True,
        tie="all" if theirs.tie_word_embeddings else "inputs",  # some tied checkpoints hold a wrong `lm_head`
    )


def _language_token(source: Source, to: str | None, tokens: list[str]) -> list[int]:
    """A model with one target language has no such token."""
    targets = {match[1]: i for i, token in enumerate(tokens) if (match := LANGUAGE_TOKEN.fullmatch(token))}
    return [targets[choose_target(source, to, targets)]] if targets else []


def _languages(source: Source, tokenizer: ImportedTokenizer) -> Languages:
    """A language token outranks the tokenizer's settings, and those outrank the model's name."""
    listed = source.read("tokenizer_config.json", _Languages, optional=True)
    target = None if tokenizer.prefix else language_of(listed.target_lang)
    return Languages(language_of(listed.source_lang), target).filled_from(checkpoint_languages(tokenizer, source.name))


def _block(stack: str) -> dict[str, str]:
    names = {"feed_forward/inner": "fc1", "feed_forward/outer": "fc2", "around_feed/norm": "final_layer_norm"}
    for kind, attention in [("self", "self_attn")] + [("cross", "encoder_attn")] * (stack == "decoder"):
        names |= {f"{kind}_attention/{ours}": f"{attention}.{theirs}" for ours, theirs in _PROJECTIONS.items()}
        names[f"around_{kind}/norm"] = f"{attention}_layer_norm"
    return {ours: f"model.{stack}.layers.{{i}}.{theirs}" for ours, theirs in names.items()}
