"""Fitting a model's vocabulary to the corpus that it is fine-tuned on."""

import itertools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import regex

from kformer.config import END, UNKNOWN
from kformer.support.messages import say, warn
from kformer.text.imported import ImportedTokenizer
from kformer.text.tokenizer import SPACE, Tokenizer

_CHUNK = 10_000  # pairs split at a time
_SHOWN = 20  # added tokens that the message lists
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and in Indic scripts
_NOISE = 0.5  # of the embeddings' spread; without it, `{` and `<` could start out as the same token
_BAD_FIT = 0.6  # the share of a side's tokens that are single letters, bytes or new

# A character that normalisation rewrites gets its own token if the targets hold it this often.
_FREQUENT = 5

# A character of Han or Hangul is a whole syllable, so it does not count as a single letter.
_SINGLE_LETTER = regex.compile(r"(?![\p{Han}\p{Hangul}])[\p{L}\p{M}]")


def with_missing_tokens(tokenizer: Tokenizer, pairs: Iterable[tuple[str, str]]) -> Tokenizer:
    """Return a tokenizer that can spell all of `pairs`. New ids follow the old ones.

    Only an imported tokenizer can lack tokens, as kformer's own fall back on bytes.
    """
    if not isinstance(tokenizer, ImportedTokenizer):
        return tokenizer
    missing: set[str] = set()
    target_characters: Counter[str] = Counter()
    remaining = iter(pairs)
    while chunk := list(itertools.islice(remaining, _CHUNK)):
        sources = [pair[0] for pair in chunk]
        targets = [pair[1] for pair in chunk]
        missing |= _missing_tokens(tokenizer, sources, is_target=False)
        missing |= _missing_tokens(tokenizer, targets, is_target=True)
        target_characters.update("".join(targets))
    missing |= _rewritten_characters(tokenizer, target_characters)
    if not missing:
        return tokenizer

    added = sorted(missing)
    shown = " ".join(added[:_SHOWN])
    if len(added) > _SHOWN:
        shown += " ..."
    say(f"tokens added for what the corpus has and the vocabulary lacks ({len(added):,}): {shown}")
    return tokenizer.with_tokens(added)


def _missing_tokens(tokenizer: ImportedTokenizer, texts: list[str], is_target: bool) -> set[str]:
    """Return the tokens to add for these texts: each whole, or else as its characters."""
    tokens = set(itertools.chain.from_iterable(tokenizer.split(texts, is_target)))
    missing = set()
    for token in tokens - tokenizer.ids.keys():
        if tokenizer.can_split_off(token, is_target):
            missing.add(token)
        else:
            missing.update(token)
    return missing


def _rewritten_characters(tokenizer: ImportedTokenizer, counts: Counter[str]) -> set[str]:
    """Return the targets' frequent characters that the tokenizer's normalisation would change."""
    rewritten = set()
    for character, count in counts.items():
        if count < _FREQUENT or character in (" ", SPACE):
            continue
        is_text = character.isprintable() or character in _JOINERS
        if is_text and tokenizer.rewrites(character, target=True):
            rewritten.add(character)
    return rewritten


def unknown_letters(old: Tokenizer, new: Tokenizer) -> list[int]:
    """Return the ids of the letters that `new` has added, and that `old` encodes as unknown."""
    added = enumerate(new.pieces[len(old) :], start=len(old))
    return [
        token_id
        for token_id, token in added
        if token.isalpha() and UNKNOWN in old.encode(token, target=True)
    ]


def with_new_rows(
    table: np.ndarray, old: Tokenizer, new: Tokenizer, like_unknown: Sequence[int] = ()
) -> np.ndarray:
    """Return an embedding matrix or an output bias, with a row for each token that `new` adds.

    A new token starts near the mean of the tokens like it. The ids in `like_unknown` start around
    the unknown token instead, since the model already knows where that goes and what follows it.
    They differ from each other as the tokens like them do, so `Ä` is to `Ö` as `a` is to `o`.
    """
    if len(new) == len(old):
        return table
    similar_ids = _similar_tokens(old, new.pieces[len(old) :])
    means = np.stack([table[ids].mean(axis=0) for ids in similar_ids])  # a row for each new token
    rows = means.copy()
    is_embedding = table.ndim == 2
    if is_embedding:
        noise = np.random.default_rng(0).standard_normal(rows.shape)
        rows += _NOISE * table.std(axis=0) * noise
    letters = [token_id - len(old) for token_id in like_unknown]
    if letters:
        rows[letters] = table[UNKNOWN] + means[letters] - means[letters].mean(axis=0)
    return np.concatenate([table, rows])


def _similar_tokens(old: Tokenizer, tokens: Sequence[str]) -> list[list[int]]:
    """Return, for each new token, the ids of old tokens that are like it.

    They are the first of these that exists:
    1. its old spelling, such as `...` for `…`;
    2. the letter without its accent, or in the other case;
    3. the characters of the same Unicode category, such as `(` and `[` for `{`;
    4. all characters.
    """
    character_ids = {
        token: token_id
        for token_id, token in enumerate(old.pieces)
        if len(token) == 1 and token != SPACE
    }
    ids_by_category = defaultdict(list)
    for character, token_id in character_ids.items():
        ids_by_category[unicodedata.category(character)].append(token_id)

    def similar(token: str) -> list[int]:
        encoded = old.encode(token, target=True)
        spelling = [token_id for token_id in encoded if token_id != old.space_id]
        if spelling and UNKNOWN not in spelling:
            return spelling
        variants = unicodedata.normalize("NFKD", token) + token.swapcase()
        variant_ids = [character_ids[variant] for variant in variants if variant in character_ids]
        if variant_ids:
            return variant_ids
        same_category = ids_by_category[unicodedata.category(token[-1])]
        return same_category or list(character_ids.values()) or [END]

    return [similar(token) for token in tokens]


def warn_of_bad_fit(
    tokenizer: Tokenizer, pretrained: int, pairs: Sequence[tuple[np.ndarray, np.ndarray]]
) -> None:
    """Warn if the sources or the targets fall apart into fragments, as another script does.

    A fragment is a byte, a single letter, or a new token, whose id is `pretrained` or more. In a
    vocabulary of characters, a letter is none.
    """
    is_fragment = np.array([bool(_SINGLE_LETTER.fullmatch(token)) for token in tokenizer.pieces])
    is_fragment &= not tokenizer.has_only_characters
    is_fragment[tokenizer.byte_ids] = True
    is_fragment[pretrained:] = True
    has_letter = [any(map(str.isalpha, token)) for token in tokenizer.pieces]
    is_counted = is_fragment | has_letter  # so not digits or punctuation

    sides = {
        "sources": [source[len(tokenizer.prefix) :] for source, _ in pairs],
        "targets": [target for _, target in pairs],
    }
    for name, sequences in sides.items():
        ids = np.concatenate(sequences)
        share = is_fragment[ids].sum() / max(is_counted[ids].sum(), 1)
        if share > _BAD_FIT:
            warn(
                f"the {name} fit this model's vocabulary badly: {share:.0%} of their tokens are "
                "single letters, bytes or new, as with a script that it has not learnt; start from "
                "a model for this language, or leave out --from"
            )
