"""The `Plan` that each family's module makes of a checkpoint, and the work that they share."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from sentencepiece import SentencePieceProcessor

from kformer.config import DecodingConfig, ModelConfig
from kformer.importing.source import Source
from kformer.support.languages import Languages
from kformer.support.messages import KformerError
from kformer.text.imported import ImportedTokenizer

DECODING = DecodingConfig(extra_length=80, max_source_length=160)
"""The search's settings for an imported model. These models learnt from single sentences.

The length penalty stays the paper's. That of transformers is nearer to 1, but our search does not
stop early, and at 1 it finds the endless repetitions that t5-small thinks likely.
"""

LayerNames = dict[str, tuple[str, ...]]
"""For each layer's path in kformer, the checkpoint's layers that it joins side by side."""

_LEAST_KNOWN = 0.8  # of a tokenizer's tokens; sound checkpoints have over 99%


class Plan(NamedTuple):
    """All of an import but the weights, so that a mistake is found before they are downloaded."""

    config: ModelConfig
    tokenizer: ImportedTokenizer
    decoding: DecodingConfig
    languages: Languages
    their_ids: list[int]  # the checkpoint's id for each of ours
    their_vocab_size: int
    embedding_names: tuple[str, ...]  # under which the input embedding may be stored, best first
    layer_names: LayerNames
    license: str | None = None  # the family's, which no model card can loosen


def read_splitter(source: Source, file: str) -> SentencePieceProcessor:
    """Return the SentencePiece model in a file of the checkpoint, which splits text into tokens."""
    path = source.path(file)
    proto = path.read_bytes() or b"\0"  # SentencePiece would not notice an empty file
    try:
        return SentencePieceProcessor(model_proto=proto)
    except RuntimeError:
        raise KformerError(
            f"{path} is not a SentencePiece model; download or copy it again."
        ) from None


def check_vocabulary(source: Source, file: str, vocabulary: Collection[str]) -> None:
    """Refuse a vocabulary that lacks many tokens of the SentencePiece model in `file`.

    OPUS-MT's "sepvoc" models have two vocabularies, but are published with one, and so translate
    nonsense.
    """
    splitter = read_splitter(source, file)
    known = sum(splitter.id_to_piece(i) in vocabulary for i in range(len(splitter)))
    share = known / len(splitter)
    if share < _LEAST_KNOWN:
        raise KformerError(
            f"The vocabulary of {source.name} has only {share:.0%} of the tokens in its {file}, "
            "so the model would translate nonsense; choose another model."
        )


def for_each_block(
    config: ModelConfig, block_names: Callable[[str, int], LayerNames]
) -> LayerNames:
    """Return the names of the layers of all blocks. `block_names(stack, number)` has one's."""
    block_counts = {"encoder": config.encoder_layers, "decoder": config.decoder_layers}
    names = {}
    for stack, count in block_counts.items():
        for number in range(count):
            for ours, theirs in block_names(stack, number).items():
                names[f"{stack}/block_{number}/{ours}"] = theirs
    return names
