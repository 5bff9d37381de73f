"""What a family's file makes of a checkpoint, and the parts of that work that the families share."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import langcodes
import sentencepiece

from kformer.config import DecodingConfig, ModelConfig
from kformer.importing.source import Source
from kformer.languages import Languages, language_of
from kformer.messages import KformerError
from kformer.text.imported import ImportedTokenizer

DECODING = DecodingConfig(extra_length=80, max_source_length=160)
"""These models learnt from single sentences. The length penalty stays the paper's: transformers' is nearer to 1, but
our search does not stop early, and at 1 it finds the endless repetitions that t5-small thinks likely."""


class Plan(NamedTuple):
    """All of an import but the weights, so that a mistake is found before they are downloaded."""

    config: ModelConfig
    tokenizer: ImportedTokenizer
    decoding: DecodingConfig
    languages: Languages
    rows: list[int]  # the checkpoint's id for each of ours
    embeddings: tuple[str, ...]  # the names under which the input embedding may be stored, best first
    names: dict[str, tuple[str, ...]]  # each layer's path here, and the layers there that it joins side by side


def choose_target(source: Source, to: str | None, targets: Collection[str]) -> str:
    """Which of a model's language codes `to` means: `de`, `deu` and `German` are the same."""
    to = to and to.strip("<> ")
    if to is None and len(targets) == 1:
        return next(iter(targets))
    matches = [code for code in targets if code == to] or (_nearest(to, targets) if to else [])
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


def _nearest(to: str, targets: Collection[str]) -> list[str]:
    """Those with the same language tag, or else those that differ only in their country, as `de-AT` from `de`."""
    wanted, tags = language_of(to), {code: language_of(code) for code in targets}
    same = [code for code, tag in tags.items() if wanted and tag == wanted]
    return same or [code for code, tag in tags.items() if wanted and tag and langcodes.tag_distance(wanted, tag) <= 5]
