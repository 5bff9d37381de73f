"""The config and the weight names that transformers gives both Marian and M2M-100, after BART."""

from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from kformer.config import DecodingConfig, ModelConfig, checked
from kformer.importing.family import DECODING, LayerNames, for_each_block
from kformer.importing.source import Source
from kformer.support.messages import KformerError

EMBEDDINGS = (
    "model.shared.weight",
    "model.encoder.embed_tokens.weight",
    "model.decoder.embed_tokens.weight",
)
_PROJECTIONS = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "merge": "out_proj"}


class _Generation(BaseModel):
    """What kformer reads of `generation_config.json`. Older checkpoints have it in the config."""

    num_beams: int | None = None


class Config(_Generation):
    """What kformer reads of a checkpoint's `config.json`."""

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
    """Return the settings for the search, with the checkpoint's beam size if it has one."""
    generation = source.read("generation_config.json", _Generation, optional=True)
    beam_size = generation.num_beams or theirs.num_beams or DECODING.beam_size
    return DECODING.replace({"beam_size": beam_size})


def model_config(
    source: Source, theirs: Config, vocab_size: int, **family_settings: Any
) -> ModelConfig:
    """Return kformer's config for the checkpoint's, or refuse a model that it cannot express."""
    if not theirs.share_encoder_decoder_embeddings:
        raise KformerError(
            f"{source.name} has two vocabularies, and kformer shares one; choose another model."
        )
    encoder_widths = (theirs.encoder_ffn_dim, theirs.encoder_attention_heads)
    decoder_widths = (theirs.decoder_ffn_dim, theirs.decoder_attention_heads)
    if encoder_widths != decoder_widths:
        raise KformerError(
            f"{source.name} has an encoder and a decoder of different widths; choose another model."
        )
    # The config decides and not the tensors, since some tied checkpoints hold a wrong `lm_head`.
    tie = "all" if theirs.tie_word_embeddings else "inputs"
    return checked(
        ModelConfig,
        vocab_size=vocab_size,
        d_model=theirs.d_model,
        d_ff=theirs.encoder_ffn_dim,
        heads=theirs.encoder_attention_heads,
        encoder_layers=theirs.encoder_layers,
        decoder_layers=theirs.decoder_layers,
        dropout=theirs.dropout,
        norm_epsilon=1e-5,
        activation=theirs.activation_function.replace("silu", "swish"),
        scale_embeddings=theirs.scale_embedding,
        tie=tie,
        **family_settings,
    )


def special_ids(theirs: Config, vocabulary: dict[str, int]) -> list[int]:
    """Return the checkpoint's ids for our first four: padding, unknown, start and end."""
    start = theirs.decoder_start_token_id
    return [vocabulary["<pad>"], vocabulary["<unk>"], start, vocabulary["</s>"]]


def layer_names(config: ModelConfig) -> LayerNames:
    """Return the checkpoint's name for each of the model's layers."""
    names = for_each_block(config, _block_names)
    names["encoder/norm"] = ("model.encoder.layer_norm",)
    names["decoder/norm"] = ("model.decoder.layer_norm",)
    return names


def _block_names(stack: str, number: int) -> LayerNames:
    """Return the checkpoint's name for each layer of one block."""
    block = f"model.{stack}.layers.{number}"
    names: LayerNames = {
        "feed_forward/inner": (f"{block}.fc1",),
        "feed_forward/outer": (f"{block}.fc2",),
        "around_feed/norm": (f"{block}.final_layer_norm",),
    }
    attentions = {"self": "self_attn"}
    if stack == "decoder":
        attentions["cross"] = "encoder_attn"
    for kind, attention in attentions.items():
        for ours, theirs in _PROJECTIONS.items():
            names[f"{kind}_attention/{ours}"] = (f"{block}.{attention}.{theirs}",)
        names[f"around_{kind}/norm"] = (f"{block}.{attention}_layer_norm",)
    return names
