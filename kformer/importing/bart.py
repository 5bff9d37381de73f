"""The config and the weight names that transformers gives both Marian and M2M-100, after BART."""

from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from kformer.config import DecodingConfig, ModelConfig, checked
from kformer.importing.family import DECODING, for_each_block
from kformer.importing.source import Source
from kformer.support.messages import KformerError

EMBEDDINGS = (
    "model.shared.weight",
    "model.encoder.embed_tokens.weight",
    "model.decoder.embed_tokens.weight",
)
_PROJECTIONS = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "merge": "out_proj"}


class _Generation(BaseModel):
    num_beams: int | None = None


class Config(_Generation):
    vocab_size: int
    d_model: int
    encoder_layers: int = Field(
        le=256, validation_alias=AliasChoices("num_hidden_layers", "encoder_layers")
    )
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


def decoding(source: Source, theirs: Config) -> DecodingConfig:
    beams = (
        source.read("generation_config.json", _Generation, optional=True).num_beams
        or theirs.num_beams
    )
    return DECODING.replace({"beam_size": beams or DECODING.beam_size})


def model_config(source: Source, theirs: Config, vocab_size: int, **own: Any) -> ModelConfig:
    if not theirs.share_encoder_decoder_embeddings:
        raise KformerError(
            f"{source.name} has two vocabularies, and kformer shares one; choose another model."
        )
    d_ff, heads = theirs.encoder_ffn_dim, theirs.encoder_attention_heads
    if (d_ff, heads) != (theirs.decoder_ffn_dim, theirs.decoder_attention_heads):
        raise KformerError(
            f"{source.name} has an encoder and a decoder of different widths; choose another model."
        )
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
        scale_embeddings=theirs.scale_embedding,
        tie="all"
        if theirs.tie_word_embeddings
        else "inputs",  # some tied checkpoints hold a wrong `lm_head`
        **own,
    )


def names(config: ModelConfig) -> dict[str, tuple[str, ...]]:
    stacks = ("encoder", "decoder")
    last_norms = {f"{stack}/norm": (f"model.{stack}.layer_norm",) for stack in stacks}
    return for_each_block(config, {stack: _block(stack) for stack in stacks}) | last_norms


def _block(stack: str) -> dict[str, str]:
    names = {
        "feed_forward/inner": "fc1",
        "feed_forward/outer": "fc2",
        "around_feed/norm": "final_layer_norm",
    }
    for kind, attention in [("self", "self_attn")] + [("cross", "encoder_attn")] * (
        stack == "decoder"
    ):
        names |= {
            f"{kind}_attention/{ours}": f"{attention}.{theirs}"
            for ours, theirs in _PROJECTIONS.items()
        }
        names[f"around_{kind}/norm"] = f"{attention}_layer_norm"
    return {ours: f"model.{stack}.layers.{{i}}.{theirs}" for ours, theirs in names.items()}
