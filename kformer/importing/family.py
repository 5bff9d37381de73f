"""What a family's file makes of a checkpoint, and the parts of that work that the families share."""

import contextlib
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import langcodes
import sentencepiece
from langcodes.data_dicts import MACROLANGUAGES

from kformer.config import DecodingConfig, ModelConfig
from kformer.importing.source import Source
from kformer.support.languages import Languages, language_of, suits
from kformer.support.messages import KformerError
from kformer.text.imported import ImportedTokenizer

DECODING = DecodingConfig(extra_length=80, max_source_length=160)
"""These models learnt from single sentences. The length penalty stays the paper's: transformers' is nearer to 1, but
our search does not stop early, and at 1 it finds the endless repetitions that t5-small thinks likely."""

_LEAST_KNOWN = 0.8  # of a tokenizer's tokens; sound checkpoints have over 99%


class Plan(NamedTuple):
    """All of an import but the weights, so that a mistake is found before they are downloaded."""

    config: ModelConfig
    tokenizer: ImportedTokenizer
    decoding: DecodingConfig
    languages: Languages
    rows: list[int]  # the checkpoint's id for each of ours
    vocab_size: int  # the checkpoint's own
    embeddings: tuple[
        str, ...
    ]  # the names under which the input embedding may be stored, best first
    names: dict[
        str, tuple[str, ...]
    ]  # each layer's path here, and the layers there that it joins side by side
    license: str | None = None  # the family's, which no model card can loosen


def choose_language(
    source: Source, wanted: str | None, codes: Sequence[str], option: str = "--to"
) -> str:
    """Which of a model's language codes a user means: `de`, `de_AT`, `deu` and `German` are the same.

    The same country comes first, and then no country. `cmn_Hans` comes before `cmn`, which holds what was left over
    when the data was sorted by script. After that the first wins, which in OPUS-MT is the most frequent.
    """
    if (wanted := wanted and wanted.strip("<> ")) in codes or (wanted is None and len(codes) == 1):
        return wanted or codes[0]
    tag, listed = language_of(wanted), ", ".join(sorted(codes))
    if wanted is None:
        raise KformerError(
            f"{source.name} has several target languages; choose one of {listed} with {option}."
        )
    tags = {code: own for code in codes if tag and (own := language_of(code)) and suits(own, tag)}
    members = (
        code for code in codes if tag and MACROLANGUAGES.get(code[:3]) == tag
    )  # as NLLB's `pbt` is of `ps`
    if not (tag and (tags := tags or dict.fromkeys(members, tag))):
        raise KformerError(
            f"{source.name} does not translate {wanted!r}; give {option} one of: {listed}."
        )

    def distance(code: str) -> tuple[bool, ...]:
        country = langcodes.get(tags[code]).territory
        is_other = _language(code) != _language(wanted)  # both `aka` and `twi` are Akan
        return (
            country != langcodes.get(tag).territory,
            bool(country),
            not re.search("_[A-Z][a-z]{3}", code),
            is_other,
        )

    return min(tags, key=distance)


def _language(code: str) -> str | None:
    with contextlib.suppress(ValueError, LookupError):
        return langcodes.get(code, normalize=False).to_alpha3()
    return None


def read_splitter(source: Source, file: str) -> sentencepiece.SentencePieceProcessor:
    try:
        return sentencepiece.SentencePieceProcessor(
            model_proto=source.path(file).read_bytes() or b"\0"
        )
    except RuntimeError:
        raise KformerError(
            f"{source.path(file)} is not a SentencePiece model; download or copy it again."
        ) from None


def check_fit(source: Source, file: str, vocabulary: Collection[str]) -> None:
    """OPUS-MT's "sepvoc" models have two vocabularies, but are published with one, and so translate nonsense."""
    splitter = read_splitter(source, file)
    share = sum(splitter.id_to_piece(i) in vocabulary for i in range(len(splitter))) / len(splitter)
    if share < _LEAST_KNOWN:
        raise KformerError(
            f"The vocabulary of {source.name} has only {share:.0%} of the tokens in its {file}, so the model would "
            "translate nonsense; choose another model."
        )


def for_each_block(
    config: ModelConfig, names: Mapping[str, Mapping[str, str]]
) -> dict[str, tuple[str, ...]]:
    """`names` gives each stack's layers of block `{i}`. Layers that are joined have a `+` between them."""
    return {
        f"{stack}/block_{i}/{ours}": tuple(theirs.format(i=i).split("+"))
        for stack, blocks in (
            ("encoder", config.encoder_layers),
            ("decoder", config.decoder_layers),
        )
        for i in range(blocks)
        for ours, theirs in names[stack].items()
    }
