"""Finding a glossary's terms: `kformer.protection.glossary` in graph operations."""

import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_spans import FoundSpans, lookup_table
from kformer.exporting.graph_strings import Pieces, matches, replace, select
from kformer.protection.glossary import EXACT, FOLDING, TERM_WORD, Glossary, fold, words_of
from kformer.protection.words import CHUNK, NOT_PROSE


class GraphGlossary:
    """A glossary in the graph. Its terms are a hash table, so their number costs no time."""

    def __init__(self, glossary: Glossary) -> None:
        self.table = lookup_table(glossary.keys)
        forms = (form for term in glossary.terms for form in (term, term.lower(), fold(term)))
        self._widths = sorted({len(words_of(form)) for form in forms})  # in words

    def find(self, texts: tf.Tensor) -> FoundSpans:
        """Cut the texts into words, with each term's translation in place of its own words.

        Every run of words that is as wide as some term is looked up. Where two hits overlap, the
        longer one wins, and then the earlier one.
        """
        words = _words_of(texts)
        word_count = strings.size(words.text)
        folded = strings.upper(strings.lower(words.text))
        folded_keys = self._ngrams(folded, word_count)  # [words, widths]
        exact_keys = EXACT + self._ngrams(words.text, word_count)
        if_exact = self.table.lookup(exact_keys)
        translations = tf.where(tf.equal(if_exact, ""), self.table.lookup(folded_keys), if_exact)

        hits = tf.where(tf.not_equal(translations, ""))  # [hits, 2]: a word, and a width's index
        start = hits[:, 0]
        end = start + tf.gather(tf.constant(self._widths, tf.int64), hits[:, 1])
        characters = tf.cast(strings.length(tf.gather_nd(folded_keys, hits)), tf.int64)
        priority = characters * word_count - start
        is_in_one_text = tf.equal(tf.gather(words.owner, start), tf.gather(words.owner, end - 1))
        covered = tf.ragged.range(start, end)  # [hits, (words)]
        wins = _winners(covered, priority, is_in_one_text, word_count)  # [hits]

        # A term's first word becomes its translation, and its other words become empty.
        is_of_winner = tf.gather(wins, covered.value_rowids())
        is_in_term = strings.segment_sum(is_of_winner, covered.values, word_count) > 0  # [words]
        starts_term = strings.segment_sum(wins, start, word_count) > 0
        terms = select(tf.gather_nd(translations, hits), wins)
        text = strings.spread(terms, starts_term, tf.where(is_in_term, "", words.text))
        return words._replace(text=text), starts_term

    def _ngrams(self, words: tf.Tensor, word_count: tf.Tensor) -> tf.Tensor:
        """Return the run of each width that starts at each word, `[words, widths]`."""
        padding = tf.fill([self._widths[-1]], "\n")  # which no term holds
        padded = tf.concat([replace(words, FOLDING), padding], 0)
        runs = [tf.strings.ngrams(padded, width, "")[:word_count] for width in self._widths]
        return tf.stack(runs, axis=1)


def _words_of(texts: tf.Tensor) -> Pieces:
    """Cut the texts into the words that terms are made of. What is not prose stays in one piece."""
    chunks = Pieces.at(CHUNK, texts)
    is_whole = chunks.is_match & matches(chunks.text, NOT_PROSE)  # [chunks]

    # A single letter holds the place of such a chunk, so that it comes through as one word.
    words = Pieces.at(TERM_WORD, tf.where(is_whole, "a", chunks.text), skip_empty=True)
    chunk = words.owner  # [words]
    text = tf.where(tf.gather(is_whole, chunk), tf.gather(chunks.text, chunk), words.text)
    return Pieces(
        text=text,
        owner=tf.gather(chunks.owner, chunk),
        place=words.place,
        owner_count=chunks.owner_count,
    )


def _winners(
    covered: tf.RaggedTensor, priority: tf.Tensor, is_open: tf.Tensor, word_count: tf.Tensor
) -> tf.Tensor:
    """Return which hits are taken, as if they were tried one by one in order of priority.

    In each round, an open hit wins if no open one that overlaps it has a higher priority. Those
    that it overlaps then lose. Say that A overlaps B, and B overlaps C, with falling priority. In
    the first round A wins and B loses, and in the second C wins.
    """
    word = covered.values  # an entry for each word of each hit
    hit = covered.value_rowids()
    hit_count = strings.size(priority)

    def highest_overlapping(values: tf.Tensor) -> tf.Tensor:
        by_word = tf.math.unsorted_segment_max(tf.gather(values, hit), word, word_count)
        return tf.math.unsorted_segment_max(tf.gather(by_word, word), hit, hit_count)

    def any_open(is_open: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(is_open)

    def play_round(is_open: tf.Tensor, wins: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        open_priority = tf.where(is_open, priority, 0 * priority)
        wins |= is_open & tf.equal(highest_overlapping(open_priority), priority)
        overlaps_no_winner = tf.equal(highest_overlapping(tf.cast(wins, tf.int64)), 0)
        return is_open & overlaps_no_winner, wins

    _, wins = tf.while_loop(any_open, play_round, (is_open, tf.zeros_like(is_open)))
    return wins
