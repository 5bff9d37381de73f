"""Keeping a source's spellings: `kformer.protection.spelling` in graph operations."""

from typing import Any, NamedTuple

import tensorflow as tf
import tensorflow_text

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_strings import Pieces, replace
from kformer.protection import references
from kformer.protection.guards import UNGUARDING
from kformer.protection.spelling import CEDILLAS, LATIN_WORD


class Entries(NamedTuple):
    """A table of spellings for each row of a batch. Each field is `[entries]`."""

    key: tf.Tensor  # what a translation may hold
    written: tf.Tensor  # how the source wrote that
    row: tf.Tensor


class Spellings(NamedTuple):
    """How the rows of a batch wrote their words, and the characters that they escaped."""

    words: Entries
    references: Entries


def spellings_of(sources: tf.Tensor, characters: Any) -> Spellings:
    """Collect each source's spellings. `characters` is a table of `references.CHARACTERS`."""
    words, word_rows = _find_all(LATIN_WORD, strings.clean(sources))
    escaped, escaped_rows = _find_all(references.IN_WORD, replace(sources, references.GUARDING))
    return Spellings(
        words=Entries(_folded(words), words, word_rows),
        references=Entries(characters.lookup(escaped), replace(escaped, UNGUARDING), escaped_rows),
    )


def respell(translations: tf.Tensor, spellings: Spellings) -> tf.Tensor:
    """Return the translations with their sources' spelling of words and character references."""
    words = Pieces.at(LATIN_WORD, translations)
    translations = _looked_up(words, _folded(words.text), spellings.words)
    characters = Pieces.at(references.ANY_CHARACTER, translations)
    return _looked_up(characters, characters.text, spellings.references)


def _find_all(pattern: str, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return every match in the texts, and the text that each is from."""
    pieces = Pieces.at(pattern, texts)
    return pieces.of_matches(pieces.text), pieces.of_matches(pieces.owner)


def _folded(words: tf.Tensor) -> tf.Tensor:
    """Return the form that a word's spellings share, such as `Ĳs` and `IJs`."""
    return replace(tensorflow_text.normalize_utf8(words, "NFKC"), CEDILLAS)


def _looked_up(pieces: Pieces, keys: tf.Tensor, entries: Entries) -> tf.Tensor:
    """Join the pieces, with each match replaced by the first entry of its row that has its key."""
    # The entries go before the pieces, so a piece's first equal is an entry if there is any.
    entry_count = strings.size(entries.key)
    all_keys = tf.concat([entries.key, keys], 0)  # [entries + pieces]
    all_rows = tf.concat([entries.row, pieces.owner], 0)
    all_written = tf.concat([entries.written, pieces.text], 0)
    first = strings.first_equal(all_keys, all_rows)[entry_count:]  # [pieces]
    has_entry = pieces.is_match & (first < entry_count)
    return pieces.joined(tf.where(has_entry, tf.gather(all_written, first), pieces.text))
