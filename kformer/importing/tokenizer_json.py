"""Rebuilding a SentencePiece model from `tokenizer.json`.

That file is all that transformers 5 saves of T5's or NLLB's tokenizer. It can describe many
tokenizers, and one that SentencePiece would not follow is refused.
"""

import base64
import re
from typing import Any

import sentencepiece
from pydantic import BaseModel, FiniteFloat

from kformer.importing.source import Source
from kformer.support.messages import KformerError
from kformer.text.sentencepiece_proto import Algorithm, Kind, Piece, model_proto
from kformer.text.tokenizer import SPACE

TOKENIZER_JSON = "tokenizer.json"

_SPANS_WORDS = re.compile(f"[^{SPACE}]{SPACE}")
# Every SentencePiece model does what these normalizers do.
_SPACE_RULES = (
    {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "},
    {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": SPACE},
    {"type": "Strip", "strip_left": False, "strip_right": True},
)

_UNSUPPORTED_OPTIONS = (
    "byte_fallback",
    "ignore_merges",
    "continuing_subword_prefix",
    "end_of_word_suffix",
)

_Step = dict[str, Any]  # of normalising, or of cutting text into words


class _NotSentencePiece(Exception):
    """The file has something that a SentencePiece model cannot hold. The message names that."""


class _AddedToken(BaseModel):
    id: int
    content: str
    special: bool = False


class _Model(BaseModel):
    """The part of the file that splits a word into tokens."""

    type: str = "Unigram"  # the oldest files do not say
    # Unigram's tokens and scores, or BPE's tokens and ids.
    vocab: list[tuple[str, FiniteFloat]] | dict[str, int]
    merges: list[tuple[str, str] | str] = []
    unk_id: int | None = None
    unk_token: str | None = None
    fuse_unk: bool = True
    byte_fallback: bool = False
    ignore_merges: bool = False
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None


class _File(BaseModel):
    """What kformer reads of `tokenizer.json`."""

    added_tokens: list[_AddedToken] = []
    normalizer: _Step | None = None
    pre_tokenizer: _Step | None = None
    model: _Model


def rebuild_splitter(source: Source, missing_file: str) -> sentencepiece.SentencePieceProcessor:
    """Return the SentencePiece model that stands in for `missing_file`, with the checkpoint's ids.

    Special tokens, such as T5's sentinels and NLLB's languages, become control tokens, so that no
    text yields them.
    """
    if not source.find(TOKENIZER_JSON):
        raise source.lacking(f"no {missing_file} and no {TOKENIZER_JSON}")
    file = source.read(TOKENIZER_JSON, _File)
    try:
        return sentencepiece.SentencePieceProcessor(model_proto=_as_proto(file))
    except _NotSentencePiece as error:
        raise KformerError(
            f"The {TOKENIZER_JSON} of {source.name} has {error}, so kformer would split text "
            "differently from how the model learnt it; choose a checkpoint that has its family's "
            "own tokenizer."
        ) from None
    except (RuntimeError, ValueError, TypeError, KeyError, OverflowError):
        raise KformerError(
            f"{source.path(TOKENIZER_JSON)} is damaged; download or copy it again."
        ) from None


def read_added_tokens(source: Source) -> dict[str, int]:
    """Return the ids of the tokens added to the vocabulary. Without the file, there are none."""
    if not source.find(TOKENIZER_JSON):
        return {}
    file = source.read(TOKENIZER_JSON, _File)
    return {token.content: token.id for token in file.added_tokens}


def _as_proto(file: _File) -> bytes:
    """Return the file's tokenizer as the content of a SentencePiece model file."""
    special = _special_tokens(file.added_tokens)
    if file.model.type == "Unigram" and isinstance(file.model.vocab, list):
        algorithm = Algorithm.UNIGRAM
        pieces = _pieces(file.model.vocab, file.model.unk_id, special)
    elif file.model.type == "BPE" and isinstance(file.model.vocab, dict):
        algorithm = Algorithm.BPE
        unknown_id = file.model.vocab.get(file.model.unk_token or "")
        pieces = _pieces(_scored_by_rank(file.model.vocab), unknown_id, special)
        _check_merges(file.model.merges, pieces)
    else:
        raise _NotSentencePiece(f"a {file.model.type!r} model that is not SentencePiece's")
    _check_options(file.model)
    _check_word_marks(_steps(file.pre_tokenizer, "pretokenizers"))
    character_map = _character_map(_steps(file.normalizer, "normalizers"))
    return model_proto(pieces, algorithm, character_map)


def _special_tokens(added: list[_AddedToken]) -> set[str]:
    """Return the special tokens, and refuse any other added token.

    transformers would start a new word after it.
    """
    for token in added:
        if not token.special:
            raise _NotSentencePiece(f"the added token {token.content!r}")
    return {token.content for token in added}


def _scored_by_rank(ids: dict[str, int]) -> list[tuple[str, float]]:
    """Return the tokens in order of id, with scores that fall as the ids rise.

    SentencePiece's BPE makes the token with the highest score first.
    """
    if sorted(ids.values()) != list(range(len(ids))):
        raise _NotSentencePiece("gaps or repeats among its ids")
    in_order = sorted(ids, key=lambda token: ids[token])
    return [(token, -ids[token]) for token in in_order]


def _pieces(
    scored: list[tuple[str, float]], unknown_id: int | None, special: set[str]
) -> list[Piece]:
    """Return the tokens as SentencePiece's pieces, each with its score and its kind."""
    if unknown_id not in range(len(scored)):
        raise _NotSentencePiece("no unknown token")
    pieces = []
    for i, (text, score) in enumerate(scored):
        if i == unknown_id:
            kind = Kind.UNKNOWN
        elif text in special:
            kind = Kind.CONTROL
        elif _SPANS_WORDS.search(text):
            raise _NotSentencePiece(f"the token {text!r}, which spans words")
        else:
            kind = Kind.NORMAL
        pieces.append(Piece(text, score, kind))
    return pieces


def _check_merges(merges: list[tuple[str, str] | str], pieces: list[Piece]) -> None:
    """Refuse merges other than SentencePiece's.

    It joins any two tokens that make a third, in order of score.
    """
    scores = {piece.text: piece.score for piece in pieces if piece.kind == Kind.NORMAL}
    possible: set[tuple[str, str]] = set()
    for token in scores:
        for cut in range(1, len(token)):
            left, right = token[:cut], token[cut:]
            if left in scores and right in scores:
                possible.add((left, right))

    pairs = (tuple(merge.split(" ")) if isinstance(merge, str) else merge for merge in merges)
    listed = [pair for pair in pairs if pair in possible]  # the others make special tokens
    merged_scores = [scores["".join(pair)] for pair in listed]
    if set(listed) != possible or merged_scores != sorted(merged_scores, reverse=True):
        raise _NotSentencePiece("merges that do not follow from its vocabulary")


def _check_options(model: _Model) -> None:
    """Refuse the options of a model that the rebuilt one would not have."""
    for option in _UNSUPPORTED_OPTIONS:
        if getattr(model, option):
            raise _NotSentencePiece(f"{option} set")
    if not model.fuse_unk:
        raise _NotSentencePiece("fuse_unk turned off")


def _check_word_marks(steps: list[_Step]) -> None:
    """Refuse a pre-tokenizer that does anything but start every word with the mark for a space."""
    kinds = [step["type"] for step in steps]
    if kinds == ["Metaspace"]:
        schemes = ["always", "first"]
    elif kinds == ["WhitespaceSplit", "Metaspace"]:
        # The spaces are gone by then, so "first" would mark only the first word.
        schemes = ["always"]
    else:
        raise _NotSentencePiece(f"the pre-tokenizers {kinds}")
    marking = steps[-1]
    scheme = marking.get("prepend_scheme", "always")
    marks_the_start = marking.get("add_prefix_space", True) and scheme in schemes
    if marking["replacement"] != SPACE or not marks_the_start:
        raise _NotSentencePiece(f"a pre-tokenizer that does not start every word with {SPACE}")


def _character_map(steps: list[_Step]) -> bytes:
    """Return the normalisation that SentencePiece compiled, which is empty if the file has none."""
    character_map = b""
    for step in steps:
        if step["type"] == "Precompiled" and not character_map:
            character_map = base64.b64decode(step["precompiled_charsmap"] or "", validate=True)
        elif step not in _SPACE_RULES:
            raise _NotSentencePiece(f"the normalizer {step['type']!r}")
    return character_map


def _steps(stage: _Step | None, list_name: str) -> list[_Step]:
    """Return the steps of a stage: none, one, or those that a sequence lists under `list_name`."""
    if stage is None:
        return []
    if stage["type"] == "Sequence":
        return list(stage[list_name])
    return [stage]
