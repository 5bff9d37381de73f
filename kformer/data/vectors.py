"""Reading pretrained word vectors in word2vec's text format.

The file has an optional line of two counts, and then a word and its numbers on each line.
"""

from pathlib import Path

import numpy as np

from kformer.formats.lines import TextFile
from kformer.formats.notes import Notes
from kformer.support.messages import KformerError, say
from kformer.text.cleaning import clean
from kformer.text.tokenizer import SPACE, Tokenizer


def read_vectors(path: Path, tokenizer: Tokenizer, d_model: int) -> dict[int, np.ndarray]:
    """Return the vector of each token that the file has one for, by the token's id.

    The file's `word` is the token `▁word`, and its first line wins.
    """
    word_ids = {
        token: token_id
        for token_id, token in enumerate(tokenizer.pieces)
        if token.startswith(SPACE)
    }
    vectors: dict[int, np.ndarray] = {}
    has_checked_width = False
    lines = TextFile(path, None, Notes(str(path))).lines()
    for number, line in enumerate(lines, 1):
        word, _, numbers = line.replace("\t", " ").strip(" ").partition(" ")
        is_header = number == 1 and word.isdecimal() and numbers.isdecimal()
        if is_header or not numbers:
            continue
        token_id = word_ids.get(SPACE + clean(word).removeprefix(SPACE))
        is_wanted = token_id is not None and token_id not in vectors
        if has_checked_width and not is_wanted:  # most lines of a large file are not worth parsing
            continue
        place = f"{path}, line {number}"
        vector = _parse_vector(numbers, place)
        if len(vector) != d_model:
            raise KformerError(
                f"{place} has a vector of width {len(vector)}, and model.d_model is {d_model}; "
                "set that to the vectors' width, or use other vectors."
            )
        has_checked_width = True
        if token_id is not None:
            vectors[token_id] = vector
    if not vectors:
        raise KformerError(
            f"No word of {path} is in the vocabulary; check that it is a word2vec text file."
        )
    share = len(vectors) / len(tokenizer)
    say(f"{path} has vectors for {len(vectors):,} of {len(tokenizer):,} tokens ({share:.1%})")
    return vectors


def _parse_vector(text: str, place: str) -> np.ndarray:
    """Return the numbers in a text, which must all be finite. `place` is for the error."""
    try:
        vector = np.array(text.split(), np.float32)
        if np.isfinite(vector).all():
            return vector
    except ValueError:
        pass
    raise KformerError(
        f"{place} is not a word and its finite numbers; give vectors in word2vec's text format."
    )
