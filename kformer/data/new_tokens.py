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
_FREQUENT = 5  # a character that normalisation rewrites gets its own token if the targets hold it this often
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and in Indic scripts
_NOISE = 0.5  # of the embeddings' spread; without it, `{` and `<` could start out as the same token
_BAD_FIT = 0.6  # the share of a side's tokens that are single letters, bytes or new
_SINGLE_LETTER = regex.compile(
    r"(?![\p{Han}\p{Hangul}])[\p{L}\p{M}]"
)  # a character of those two is a whole syllable


def with_missing_tokens(tokenizer: Tokenizer, pairs: Iterable[tuple[str, str]]) -> Tokenizer:
    """A tokenizer that can spell all of `pairs`. New ids follow the old ones. One with byte fallback needs none."""
    if not isinstance(tokenizer, ImportedTokenizer):
        return tokenizer
    remaining, missing, written = iter(pairs), set[str](), Counter[str]()
    while chunk := list(itertools.islice(remaining, _CHUNK)):
        for target in (False, True):
            tokens = set(
                itertools.chain.from_iterable(
                    tokenizer.split([pair[target] for pair in chunk], target)
                )
            )
            for token in tokens - tokenizer.ids.keys():
                missing.update([token] if tokenizer.can_split_off(token, target) else token)
        written.update("".join(pair[1] for pair in chunk))
    frequent = (
        c
        for c, count in written.items()
        if count >= _FREQUENT and (c.isprintable() or c in _JOINERS)
    )
    missing.update(
        c for c in frequent if c not in (" ", SPACE) and tokenizer.rewrites(c, target=True)
    )
    if not missing:
        return tokenizer
    added = sorted(missing)
    shown = " ".join(added[:20]) + " ..." * (len(added) > 20)
    say(f"tokens added for what the corpus has and the vocabulary lacks ({len(added):,}): {shown}")
    return tokenizer.with_tokens(added)


def unknown_letters(old: Tokenizer, new: Tokenizer) -> list[int]:
    """Return the ids of the letters that `new` has added, and for which `old` has only the unknown token."""
    added = enumerate(new.pieces[len(old) :], len(old))
    return [
        i for i, token in added if token.isalpha() and UNKNOWN in old.encode(token, target=True)
    ]


def with_new_rows(
    table: np.ndarray, old: Tokenizer, new: Tokenizer, like_unknown: Sequence[int] = ()
) -> np.ndarray:
    """Return an embedding matrix or an output bias for `new`. A new token starts near the mean of tokens like it.

    The ids in `like_unknown` start around the unknown token instead, since the model already knows where that goes
    and what follows it. They differ from each other as the tokens like them do, so `Ä` is to `Ö` as `a` is to `o`.
    """
    if len(new) == len(old):
        return table
    similar = np.stack(
        [table[ids].mean(axis=0) for ids in _similar_tokens(old, new.pieces[len(old) :])]
    )
    rows = similar.copy()
    if table.ndim == 2:
        rows += _NOISE * table.std(axis=0) * np.random.default_rng(0).standard_normal(rows.shape)
    if letters := [i - len(old) for i in like_unknown]:
        rows[letters] = table[UNKNOWN] + similar[letters] - similar[letters].mean(axis=0)
    return np.concatenate([table, rows])


def _similar_tokens(old: Tokenizer, tokens: Sequence[str]) -> list[list[int]]:
    """The first that exists: the old spelling (`...` for `…`), the letter without its accent or in the other case,
    the characters of the same Unicode category (`(` and `[` for `{`), or all characters."""
    characters = {
        token: i for i, token in enumerate(old.pieces) if len(token) == 1 and token != SPACE
    }
    by_category = defaultdict(list)
    for character, i in characters.items():
        by_category[unicodedata.category(character)].append(i)

    def similar(token: str) -> list[int]:
        spelling = [i for i in old.encode(token, target=True) if i != old.space_id]
        if spelling and UNKNOWN not in spelling:
            return spelling
        parts = [
            characters[c]
            for c in unicodedata.normalize("NFKD", token) + token.swapcase()
            if c in characters
        ]
        return (
            parts
            or by_category[unicodedata.category(token[-1])]
            or list(characters.values())
            or [END]
        )

    return [similar(token) for token in tokens]


def warn_of_bad_fit(
    tokenizer: Tokenizer, pretrained: int, pairs: Sequence[tuple[np.ndarray, np.ndarray]]
) -> None:
    """Text in another script falls apart into bytes, single letters and new tokens, whose ids are from `pretrained`."""
    fragment = np.array([bool(_SINGLE_LETTER.fullmatch(token)) for token in tokenizer.pieces])
    fragment[tokenizer.byte_ids] = fragment[pretrained:] = True
    is_counted = fragment | [any(map(str.isalpha, token)) for token in tokenizer.pieces]
    for side, name, skipped in ((0, "sources", len(tokenizer.prefix)), (1, "targets", 0)):
        ids = np.concatenate([pair[side][skipped:] for pair in pairs])
        if (share := fragment[ids].sum() / max(is_counted[ids].sum(), 1)) > _BAD_FIT:
            warn(
                f"the {name} fit this model's vocabulary badly: {share:.0%} of their tokens are single letters, bytes "
                "or new, as with a script that it has not learnt; start from a model for this language, "
                "or leave out --from"
            )
