"""Pretrained word vectors in word2vec's text format: an optional line of two counts, then a word and its numbers."""

from pathlib import Path

import numpy as np

from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes
from kformer.support.messages import KformerError, say
from kformer.text.cleaning import clean
from kformer.text.tokenizer import SPACE, Tokenizer


def read_vectors(path: Path, tokenizer: Tokenizer, d_model: int) -> dict[int, np.ndarray]:
    """The vector of each token that the file has one for. `word` is the token `▁word`, and its first line wins."""
    ids = {token: i for i, token in enumerate(tokenizer.pieces) if token.startswith(SPACE)}
    found: dict[int, np.ndarray] = {}
    width_seen = False
    for number, line in enumerate(TextFile(path, None, Notes(str(path))).lines(), 1):
        word, _, rest = line.replace("\t", " ").strip(" ").partition(" ")
        if not rest or (number == 1 and word.isdecimal() and rest.isdecimal()):
            continue
        token = ids.get(SPACE + clean(word).removeprefix(SPACE))
        if width_seen and (
            token is None or token in found
        ):  # most lines of a large file are not worth parsing
            continue
        vector = _numbers(rest, f"{path}, line {number}")
        if len(vector) != d_model:
            raise KformerError(
                f"{path}, line {number} has a vector of width {len(vector)}, and model.d_model is {d_model}; "
                "set that to the vectors' width, or use other vectors."
            )
        width_seen = True
        if token is not None:
            found[token] = vector
    if not found:
        raise KformerError(
            f"No word of {path} is in the vocabulary; check that it is a word2vec text file."
        )
    say(
        f"{path} has vectors for {len(found):,} of {len(tokenizer):,} tokens ({len(found) / len(tokenizer):.1%})"
    )
    return found


def _numbers(text: str, place: str) -> np.ndarray:
    try:
        vector = np.array(text.split(), np.float32)
        if np.isfinite(vector).all():
            return vector
    except ValueError:
        pass
    raise KformerError(
        f"{place} is not a word and its finite numbers; give vectors in word2vec's text format."
    )
