"""`kformer.protection.glossary` in graph operations. Its terms are a hash table, so their number costs no time."""

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_spans import Found
from kformer.exporting.graph_strings import Pieces, select
from kformer.protection.glossary import FOLDING, WORD, Glossary
from kformer.text.patterns import compiled


class GraphGlossary:
    def __init__(self, glossary: Glossary) -> None:
        keys, values = tf.constant(list(glossary.terms)), tf.constant(list(glossary.terms.values()))
        self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), "")
        self._widths = sorted({len(compiled(WORD).findall(term)) for term in glossary.terms})  # in words

    def find(self, texts: tf.Tensor) -> Found:
        """The words of the texts, with each term's translation in place of its own."""
        words = Pieces.at(WORD, texts, skip_empty=True)
        count, folded = strings.size(words.text), strings.replace(strings.upper(strings.lower(words.text)), FOLDING)
        padded = tf.concat([folded, tf.fill([self._widths[-1]], "\n")], 0)  # so that a run begins at every word
        keys = tf.stack([tf.strings.ngrams(padded, width, separator="")[:count] for width in self._widths], axis=1)
        translations = self.table.lookup(keys)  # [words, widths]
        hits = tf.where(tf.not_equal(translations, ""))
        start, end = hits[:, 0], hits[:, 0] + tf.gather(tf.constant(self._widths, tf.int64), hits[:, 1])
        priority = tf.cast(strings.length(tf.gather_nd(keys, hits)), tf.int64) * count - start
        is_in_one_text = tf.equal(tf.gather(words.owner, start), tf.gather(words.owner, end - 1))

        covered = tf.ragged.range(start, end)
        wins = _winners(covered, priority, is_in_one_text, count)
        is_covered = strings.total(tf.gather(wins, covered.value_rowids()), covered.values, count) > 0
        is_term = strings.total(wins, start, count) > 0
        text = strings.spread(
            select(tf.gather_nd(translations, hits), wins), is_term, tf.where(is_covered, "", words.text)
        )
        return words._replace(text=text), is_term


def _winners(covered: tf.RaggedTensor, priority: tf.Tensor, is_open: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    """In each round, a match wins if no open one that it overlaps comes first. Those that it overlaps then lose."""
    word, match, matches = covered.values, covered.value_rowids(), strings.size(priority)

    def highest_overlapping(x: tf.Tensor) -> tf.Tensor:
        by_word = tf.math.unsorted_segment_max(tf.gather(x, match), word, words)
        return tf.math.unsorted_segment_max(tf.gather(by_word, word), match, matches)

    def play(is_open: tf.Tensor, wins: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        wins |= is_open & tf.equal(highest_overlapping(tf.where(is_open, priority, 0 * priority)), priority)
        return is_open & tf.equal(highest_overlapping(tf.cast(wins, tf.int64)), 0), wins

    return tf.while_loop(lambda is_open, _: tf.reduce_any(is_open), play, (is_open, tf.zeros_like(is_open)))[1]
