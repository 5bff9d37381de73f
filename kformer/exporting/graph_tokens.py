"""The tokenizers and `kformer.protection.stand_ins` in graph operations."""

from typing import NamedTuple

import keras_nlp
import numpy as np
import tensorflow as tf
import tensorflow_text

from kformer.backend.internals import vocabulary_resource
from kformer.config import UNKNOWN
from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_strings import Marked, matches, select
from kformer.protection.stand_ins import (
    HAS_WORD,
    LONGEST_SPAN,
    LONGEST_TERM,
    PADDING,
    PLAIN_NUMBER,
    STATES_NUMBER,
    StandIns,
    with_word,
)
from kformer.text.imported import AS_CHARACTERS, ImportedTokenizer
from kformer.text.markers import NUMBER, PHRASES, TERM
from kformer.text.tokenizer import Tokenizer


class GraphTokenizer:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._layer = keras_nlp.tokenizers.SentencePieceTokenizer(tokenizer.proto)
        self._widths = tf.constant(tokenizer.widths)
        self.resources = [vocabulary_resource(self._layer)]

    def encode(self, texts: tf.Tensor, target: bool = False) -> tf.RaggedTensor:
        return self._layer.tokenize(texts)

    def measure(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        ids = self.encode(texts)
        return ids, ids.with_values(tf.gather(self._widths, ids.values))


class GraphImportedTokenizer:
    def __init__(self, tokenizer: ImportedTokenizer) -> None:
        # `777` is as likely split 7, 77 as 77, 7. Only the n-best search rounds such ties as Python's library does.
        options = {"out_type": tf.string} | (
            {"nbest_size": 1, "return_nbest": True} if tokenizer.is_unigram(False) else {}
        )
        splitters = {  # each needs its own name, or a loaded SavedModel uses the first for both
            spm: tensorflow_text.SentencepieceTokenizer(spm, name=f"splitter_{i}", **options)
            for i, spm in enumerate(dict.fromkeys(tokenizer.splitters))
        }
        self._splitters = [splitters[spm] for spm in tokenizer.splitters]  # T5's two are one
        tokens, ids = tf.constant(list(tokenizer.ids)), tf.constant(list(tokenizer.ids.values()))
        self._ids = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(tokens, ids), UNKNOWN
        )
        self.resources = [*splitters.values(), self._ids]

    def encode(self, texts: tf.Tensor, target: bool = False) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self._ids.lookup, self._splitters[target].tokenize(texts))

    def measure(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        tokens = self._splitters[False].tokenize(texts)
        widths = tf.strings.length(strings.replace(tokens.values, AS_CHARACTERS), "UTF8_CHAR")
        return tokens.with_values(self._ids.lookup(tokens.values)), tokens.with_values(widths)


AnyGraphTokenizer = GraphTokenizer | GraphImportedTokenizer


def graph_tokenizer(tokenizer: Tokenizer) -> AnyGraphTokenizer:
    return (
        GraphImportedTokenizer(tokenizer)
        if isinstance(tokenizer, ImportedTokenizer)
        else GraphTokenizer(tokenizer)
    )


class GraphMarks(NamedTuple):
    """The fields of every `kformer.protection.stand_ins.Mark` of a batch, each as `[marks]`."""

    kind: tf.Tensor
    text: tf.Tensor
    shown: tf.Tensor
    start: tf.Tensor
    end: tf.Tensor
    cost: tf.Tensor
    after: tf.Tensor
    owner: tf.Tensor  # its sentence or part


def encode(
    sentences: Marked, stand_ins: StandIns, tokenizer: AnyGraphTokenizer
) -> tuple[tf.RaggedTensor, GraphMarks]:
    """The ids of the sentences as the model sees them, and their marks. Those count the tokens of the whole batch."""
    pieces, _ = sentences._replace(text=strings.replace(sentences.text, PADDING)).pieces()
    kind, owner = (select(x, pieces.is_match) for x in (pieces.text, pieces.owner))
    shown, cost = _shown(sentences, kind, owner, stand_ins, tokenizer)
    texts = strings.spread(shown, pieces.is_match, pieces.text)
    ids, widths = tokenizer.measure(
        tf.strings.strip(tf.strings.regex_replace(pieces.joined(texts), " +", " "))
    )

    has_marks = (
        tf.gather(strings.total(tf.ones_like(owner), owner, pieces.owners), pieces.owner) > 0
    )
    own = tokenizer.measure(tf.where(has_marks, texts, ""))[1]
    own = strings.total(own.values, own.value_rowids(), own.nrows())
    edges = tf.concat(
        [[0], tf.cumsum(tf.cast(widths.values, tf.int64))], 0
    )  # of the tokens, in characters
    before = tf.cumsum(own, exclusive=True)
    before -= tf.gather(before, tf.range(strings.size(own)) - pieces.place)
    before = select(
        before + tf.gather(edges, tf.gather(ids.row_splits, pieces.owner)), pieces.is_match
    )
    first, last = tf.gather(ids.row_splits, owner), tf.gather(ids.row_splits, owner + 1)
    start = tf.searchsorted(edges[1:], before, "right", tf.int64)
    end = tf.searchsorted(edges[:-1], before + select(own, pieces.is_match), "left", tf.int64)
    start, end = (tf.minimum(tf.maximum(x, first), last) for x in (start, end))
    after = tf.gather(pieces.text, tf.where(pieces.is_match)[:, 0] + 1)
    return ids, GraphMarks(kind, sentences.spans, shown, start, end, cost, after, owner)


def _shown(
    sentences: Marked,
    kind: tf.Tensor,
    owner: tf.Tensor,
    stand_ins: StandIns,
    tokenizer: AnyGraphTokenizer,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return what the model is shown for each span, and what each costs of the length limit."""
    spans = sentences.spans
    is_phrase = matches(kind, f"[{PHRASES}]")
    is_term = tf.equal(kind, TERM)
    is_number = tf.equal(kind, NUMBER)
    is_plain = is_term | matches(spans, PLAIN_NUMBER)

    ids = tokenizer.encode(tf.where(is_phrase, spans, ""))
    first = tf.gather(tf.pad(ids.values, [[0, 1]]), ids.row_starts())
    starts_well = is_plain | is_number | tf.not_equal(first, stand_ins.space_id)
    needs_one = is_phrase & ~(starts_well & _is_spelled(spans, ids, is_term, stand_ins))

    plain = tf.where(is_plain, " " + spans, "")
    seen = sentences.text + tf.strings.unsorted_segment_join(
        plain, owner, strings.size(sentences.text)
    )

    def with_stand_ins(shown: tf.Tensor, wanted: tf.Tensor, choices: list[str]) -> tf.Tensor:
        needy, group = tf.unique(select(owner, wanted))
        return strings.spread(_choose(tf.gather(seen, needy), group, choices), wanted, shown)

    shown = tf.where(is_phrase, spans, "")
    if stand_ins.letters:
        needs_letter = needs_one & ~is_number & ~matches(spans, STATES_NUMBER)
        shown = with_stand_ins(shown, needs_letter, stand_ins.letters)
        needs_one &= ~needs_letter
    shown = with_stand_ins(shown, needs_one, stand_ins.choices)
    lengths = ids.row_lengths()
    return shown, tf.where(is_term, tf.maximum(lengths - 1, 0), 0 * lengths)


def _is_spelled(
    spans: tf.Tensor, ids: tf.RaggedTensor, is_term: tf.Tensor, stand_ins: StandIns
) -> tf.Tensor:
    """Return whether each span has a letter or a digit, and takes only a few, familiar tokens."""
    table = np.isin(np.arange(max(stand_ins.unfamiliar) + 2), list(stand_ins.unfamiliar))
    is_unfamiliar = tf.gather(table, tf.minimum(ids.values, len(table) - 1))
    unfamiliar = strings.total(is_unfamiliar, ids.value_rowids(), ids.nrows())
    lengths = ids.row_lengths()
    is_short = tf.where(is_term, lengths <= LONGEST_TERM, lengths <= LONGEST_SPAN)
    return is_short & tf.equal(unfamiliar, 0) & matches(spans, HAS_WORD)


def _choose(sentences: tf.Tensor, owner: tf.Tensor, choices: list[str]) -> tf.Tensor:
    """For each span in turn, the next of the `choices` that its sentence does not hold."""
    is_unused = tf.stack([~matches(sentences, with_word(choice)) for choice in choices], axis=1)
    is_unused |= ~tf.reduce_any(is_unused, axis=1, keepdims=True)
    so_far = tf.gather(tf.cumsum(tf.cast(is_unused, tf.int32), axis=1), owner)  # [spans, choices]
    turn = (tf.range(tf.size(owner)) - tf.searchsorted(owner, owner)) % so_far[:, -1]
    return tf.gather(choices, tf.reduce_sum(tf.cast(so_far <= turn[:, None], tf.int32), axis=1))
