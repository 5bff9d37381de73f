"""`kformer.protection.glossary` in graph operations. Its terms are a hash table, so their number costs no time."""

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_spans import Found, lookup_table
from kformer.exporting.graph_strings import Pieces, matches, replace, select
from kformer.protection.glossary import EXACT, FOLDING, TERM_WORD, Glossary, fold, words_of
from kformer.protection.words import CHUNK, NOT_PROSE


class GraphGlossary:
    def __init__(self, glossary: Glossary) -> None:
        self.table = lookup_table(glossary.keys)
        forms = (form for term in glossary.terms for form in (term, term.lower(), fold(term)))
        self._widths = sorted({len(words_of(form)) for form in forms})  # in words

    def find(self, texts: tf.Tensor) -> Found:
        """The words of the texts, with each term's translation in place of its own."""
        words = _words_of(texts)
        count, folded = strings.size(words.text), strings.upper(strings.lower(words.text))
        padded = [
            tf.concat([replace(x, FOLDING), tf.fill([self._widths[-1]], "\n")], 0)
            for x in (folded, words.text)
        ]
        keys, exact = (
            tf.stack([tf.strings.ngrams(x, n, "")[:count] for n in self._widths], axis=1)
            for x in padded
        )
        own = self.table.lookup(EXACT + exact)
        translations = tf.where(tf.equal(own, ""), self.table.lookup(keys), own)  # [words, widths]
        hits = tf.where(tf.not_equal(translations, ""))
        start, end = (
            hits[:, 0],
            hits[:, 0] + tf.gather(tf.constant(self._widths, tf.int64), hits[:, 1]),
        )
        priority = tf.cast(strings.length(tf.gather_nd(keys, hits)), tf.int64) * count - start
        is_in_one_text = tf.equal(tf.gather(words.owner, start), tf.gather(words.owner, end - 1))

        covered = tf.ragged.range(start, end)
        wins = _winners(covered, priority, is_in_one_text, count)
        is_covered = (
            strings.total(tf.gather(wins, covered.value_rowids()), covered.values, count) > 0
        )
        is_term = strings.total(wins, start, count) > 0
        text = strings.spread(
            select(tf.gather_nd(translations, hits), wins),
            is_term,
            tf.where(is_covered, "", words.text),
        )
        return words._replace(text=text), is_term


def _words_of(texts: tf.Tensor) -> Pieces:
    chunks = Pieces.at(CHUNK, texts)
    is_whole = chunks.is_match & matches(chunks.text, NOT_PROSE)
    words = Pieces.at(TERM_WORD, tf.where(is_whole, "a", chunks.text), skip_empty=True)
    is_whole, whole, owner = (
        tf.gather(x, words.owner) for x in (is_whole, chunks.text, chunks.owner)
    )
    return Pieces(tf.where(is_whole, whole, words.text), owner, words.place, chunks.owners)


def _winners(
    covered: tf.RaggedTensor, priority: tf.Tensor, is_open: tf.Tensor, words: tf.Tensor
) -> tf.Tensor:
    """In each round, a match wins if no open one that it overlaps comes first. Those that it overlaps then lose."""
    word, match, matches = covered.values, covered.value_rowids(), strings.size(priority)

    def highest_overlapping(x: tf.Tensor) -> tf.Tensor:
        by_word = tf.math.unsorted_segment_max(tf.gather(x, match), word, words)
        return tf.math.unsorted_segment_max(tf.gather(by_word, word), match, matches)

    def play(is_open: tf.Tensor, wins: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        wins |= is_open & tf.equal(
            highest_overlapping(tf.where(is_open, priority, 0 * priority)), priority
        )
        return is_open & tf.equal(highest_overlapping(tf.cast(wins, tf.int64)), 0), wins

    return tf.while_loop(
        lambda is_open, _: tf.reduce_any(is_open), play, (is_open, tf.zeros_like(is_open))
    )[1]
