"""A tokenizer in a file of its own, as `Tokenizer.save` writes it and `Tokenizer.load` reads it."""

from pathlib import Path

from kformer.config import UNKNOWN
from kformer.support.files import explaining_write_errors, replace_together
from kformer.support.messages import KformerError
from kformer.text.imported import SPECIAL_TOKENS, ImportedTokenizer, open_tokenizer
from kformer.text.tokenizer import Tokenizer

_LARGEST = 64 * 2**20  # bytes; NLLB's, with 256,000 tokens, has about a fifth of that


def read_tokenizer(path: Path) -> Tokenizer:
    """Return the tokenizer in a file, or refuse a file that a model could not use."""
    try:
        with path.open("rb") as file:
            proto = file.read(_LARGEST)
    except OSError as error:
        raise KformerError(
            f"Cannot read the tokenizer {path}: {error.strerror}; give a file such as "
            "MODEL/tokenizer.model."
        ) from None
    try:
        tokenizer = open_tokenizer(proto)
    except KformerError:
        raise KformerError(
            f"{path} is damaged or is not a tokenizer; give a file that Tokenizer.save wrote."
        ) from None
    check_usable(tokenizer)
    return tokenizer


def check_usable(tokenizer: Tokenizer) -> None:
    """Refuse a SentencePiece model from elsewhere that has other special ids, or no byte tokens."""
    if isinstance(tokenizer, ImportedTokenizer):
        return
    has_special_ids = tuple(tokenizer.pieces[: len(SPECIAL_TOKENS)]) == SPECIAL_TOKENS
    if not has_special_ids or UNKNOWN in tokenizer.byte_ids:
        raise KformerError(
            "This SentencePiece model does not suit kformer; train it with pad_id=0, unk_id=1, "
            "bos_id=2, eos_id=3 and byte_fallback=True, or use Tokenizer.train."
        )


def write_tokenizer(tokenizer: Tokenizer, path: Path) -> None:
    """Write a tokenizer's file in one step, unless that would destroy something else."""
    with explaining_write_errors(path):
        if path.exists():
            _check_replaceable(path, tokenizer)
        replace_together(path.parent, {path.name: tokenizer.proto})


def _check_replaceable(path: Path, new: Tokenizer) -> None:
    try:
        old = read_tokenizer(path)
    except KformerError:
        raise KformerError(
            f"{path} already exists and is not a tokenizer's file; choose another name."
        ) from None
    is_a_models = path.name == "tokenizer.model" and path.with_name("model.weights.h5").exists()
    if is_a_models and old.proto != new.proto:
        raise KformerError(
            f"{path} belongs to the model beside it, which is useless without it; "
            "choose another name."
        )
