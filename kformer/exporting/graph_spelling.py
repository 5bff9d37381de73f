"""`kformer.protection.spelling` in graph operations."""

from typing import Any, NamedTuple

import tensorflow as tf
import tensorflow_text

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_strings import Pieces, replace, select
from kformer.protection import references
from kformer.protection.guards import UNGUARDING
from kformer.protection.spelling import CEDILLAS, LATIN_WORD


class Entries(NamedTuple):
    """A table for each row of a batch. All three are `[entries]`."""

    key: tf.Tensor
    written: tf.Tensor
    row: tf.Tensor


class Spellings(NamedTuple):
    """How the rows of a batch wrote their words, and the characters that they escaped."""

    words: Entries
    references: Entries


def spellings_of(sources: tf.Tensor, characters: Any) -> Spellings:
    """Collect each source's spellings. `characters` is a table of `references.CHARACTERS`."""
    words, word_rows = _matches(LATIN_WORD, strings.clean(sources))
    escaped, escaped_rows = _matches(references.IN_WORD, replace(sources, references.GUARDING))
    return Spellings(
        Entries(_folded(words), words, word_rows),
        Entries(characters.lookup(escaped), replace(escaped, UNGUARDING), escaped_rows),
    )


def respell(translations: tf.Tensor, spellings: Spellings) -> tf.Tensor:
    """Return the translations with their sources' spelling of words and character references."""
    words = Pieces.at(LATIN_WORD, translations)
    translations = _looked_up(words, _folded(words.text), spellings.words)
    characters = Pieces.at(references.ANY_CHARACTER, translations)
    return _looked_up(characters, characters.text, spellings.references)


def _matches(pattern: str, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return every match in the texts, and the text that each is from."""
    pieces = Pieces.at(pattern, texts)
    return select(pieces.text, pieces.is_match), select(pieces.owner, pieces.is_match)


def _folded(words: tf.Tensor) -> tf.Tensor:
    return replace(tensorflow_text.normalize_utf8(words, "NFKC"), CEDILLAS)


def _looked_up(pieces: Pieces, keys: tf.Tensor, entries: Entries) -> tf.Tensor:
    """Join the pieces, with each match replaced by the first entry of its row that has its key."""
    count = strings.size(entries.key)
    rows = tf.concat([entries.row, pieces.owner], 0)  # [entries + pieces]
    first = strings.first_equal(tf.concat([entries.key, keys], 0), rows)[count:]  # [pieces]
    written = tf.gather(tf.concat([entries.written, pieces.text], 0), first)
    return pieces.joined(tf.where(pieces.is_match & (first < count), written, pieces.text))
