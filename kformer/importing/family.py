"""What a family's file makes of a checkpoint, and the parts of that work that the families share."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import langcodes
import sentencepiece

from kformer.config import DecodingConfig, ModelConfig
from kformer.importing.source import Source
from kformer.messages import KformerError
from kformer.text.imported import ImportedTokenizer

DECODING = DecodingConfig(length_penalty=1.0, extra_length=80, max_source_length=160)
"""A length penalty of 1 is the nearest to transformers' search. These models learnt from single sentences."""


class Plan(NamedTuple):
    """All of an import but the weights, so that a mistake is found before they are downloaded."""

    config: ModelConfig
    tokenizer: ImportedTokenizer
    decoding: DecodingConfig
    rows: list[int]  # the checkpoint's id for each of ours
    embeddings: tuple[str, ...]  # the names under which the input embedding may be stored, best first
    names: dict[str, tuple[str, ...]]  # each layer's path here, and the layers there that it joins side by side


def choose_target(source: Source, to: str | None, targets: Collection[str]) -> str:
    """Which of a model's language codes `to` means: `de`, `deu` and `German` are the same."""
    to = to and to.strip("<> ")
    if to is None and len(targets) == 1:
        return next(iter(targets))
    matches = [code for code in targets if code == to]
    matches = matches or [code for code in targets if to and _language(code) == _language(to)]
    if len(matches) == 1:
        return matches[0]
    codes = ", ".join(sorted(matches or targets))
    if to is None or matches:
        raise KformerError(f"{source.name} has several target languages; choose one of {codes} with --to.")
    raise KformerError(f"{source.name} does not translate into {to!r}; give --to one of: {codes}.")


def read_splitter(source: Source, file: str) -> sentencepiece.SentencePieceProcessor:
    try:
        processor = sentencepiece.SentencePieceProcessor(model_proto=source.path(file).read_bytes() or b"\0")
    except RuntimeError:
        raise KformerError(f"{source.path(file)} is not a SentencePiece model; download or copy it again.") from None
    if processor.is_byte(processor.piece_to_id("<0x00>")):
        raise KformerError(f"Cannot import {source.name}: its {file} has byte tokens, which Marian's and T5's lack.")
    return processor


def for_each_block(config: ModelConfig, names: Mapping[str, Mapping[str, str]]) -> dict[str, tuple[str, ...]]:
    """`names` gives each stack's layers of block `{i}`. Layers that are joined have a `+` between them."""
    return {
        f"{stack}/block_{i}/{ours}": tuple(theirs.format(i=i).split("+"))
        for stack, blocks in (("encoder", config.encoder_layers), ("decoder", config.decoder_layers))
        for i in range(blocks)
        for ours, theirs in names[stack].items()
    }


def _language(name: str) -> str:
    if langcodes.tag_is_valid(name):
        return langcodes.standardize_tag(name, macro=True)
    try:
        return str(langcodes.find(name))
    except LookupError:
        return name
