"""What the model is shown in place of each span, and which tokens of the source those are.

This is `kformer.protection.stand_ins` in graph operations.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kformer.exporting import graph_strings as strings
from kformer.exporting.graph_strings import Marked, Pieces, matches, select
from kformer.exporting.graph_tokens import AnyGraphTokenizer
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
from kformer.text.markers import MARKER, NUMBER, PHRASES, TERM


class GraphMarks(NamedTuple):
    """The fields of every `kformer.protection.stand_ins.Mark` of a batch, each as `[marks]`."""

    kind: tf.Tensor
    text: tf.Tensor  # what the translation gets
    shown: tf.Tensor  # what the model gets: the same, a stand-in, or nothing
    start: tf.Tensor  # its first token
    end: tf.Tensor  # the token after its last
    cost: tf.Tensor  # the tokens that a term takes from the length limit
    after: tf.Tensor  # the source's text up to the next mark
    owner: tf.Tensor  # its sentence or part


def encode(
    sentences: Marked, stand_ins: StandIns, tokenizer: AnyGraphTokenizer
) -> tuple[tf.RaggedTensor, GraphMarks]:
    """Return the ids of the sentences as the model sees them, and their marks.

    A mark's `start` and `end` count the tokens of the whole batch.
    """
    pieces = Pieces.at(MARKER, strings.replace(sentences.text, PADDING))
    kind = pieces.of_matches(pieces.text)  # [marks]
    owner = pieces.of_matches(pieces.owner)
    shown, cost = _shown(sentences, kind, owner, stand_ins, tokenizer)

    piece_texts = strings.spread(shown, pieces.is_match, pieces.text)  # [pieces]
    texts = tf.strings.regex_replace(pieces.joined(piece_texts), " +", " ")  # [sentences]
    ids, token_widths = tokenizer.measure(tf.strings.strip(texts))  # [sentences, (source)]

    has_marks = tf.gather(strings.occurrences(owner, pieces.owner_count), pieces.owner) > 0
    piece_widths = _widths(tf.where(has_marks, piece_texts, ""), tokenizer)  # [pieces]
    start, end = _token_ranges(pieces, piece_widths, token_widths.values, ids.row_splits, owner)
    next_piece = tf.where(pieces.is_match)[:, 0] + 1  # [marks]
    marks = GraphMarks(
        kind=kind,
        text=sentences.spans,
        shown=shown,
        start=start,
        end=end,
        cost=cost,
        after=tf.gather(pieces.text, next_piece),
        owner=owner,
    )
    return ids, marks


def _widths(texts: tf.Tensor, tokenizer: AnyGraphTokenizer) -> tf.Tensor:
    """Return the width of each text, which is the sum of its tokens' widths."""
    _, widths = tokenizer.measure(texts)
    return strings.segment_sum(widths.values, widths.value_rowids(), widths.nrows())


def _token_ranges(
    pieces: Pieces,
    piece_widths: tf.Tensor,
    token_widths: tf.Tensor,
    sentence_splits: tf.Tensor,
    owner: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the first token of each mark, and the token after its last.

    Pieces and tokens divide the same characters, so they are matched by their offsets. The tokens
    `▁a ▁48 17` have the edges 0, 1, 3 and 5. The mark `4817` runs from 1 to 5: tokens 1 and 2.
    """
    edges = tf.concat([[0], tf.cumsum(tf.cast(token_widths, tf.int64))], 0)  # [tokens + 1]

    in_batch = tf.cumsum(piece_widths, exclusive=True)  # [pieces]
    first_piece = tf.range(strings.size(piece_widths)) - pieces.place  # of the same sentence
    in_sentence = in_batch - tf.gather(in_batch, first_piece)
    sentence_offset = tf.gather(edges, tf.gather(sentence_splits, pieces.owner))
    start_offset = pieces.of_matches(in_sentence + sentence_offset)  # [marks]
    end_offset = start_offset + pieces.of_matches(piece_widths)

    start = tf.searchsorted(edges[1:], start_offset, "right", tf.int64)
    end = tf.searchsorted(edges[:-1], end_offset, "left", tf.int64)
    sentence_start = tf.gather(sentence_splits, owner)
    sentence_end = tf.gather(sentence_splits, owner + 1)

    def within_sentence(token: tf.Tensor) -> tf.Tensor:
        return tf.minimum(tf.maximum(token, sentence_start), sentence_end)

    return within_sentence(start), within_sentence(end)


def _shown(
    sentences: Marked,
    kind: tf.Tensor,
    owner: tf.Tensor,
    stand_ins: StandIns,
    tokenizer: AnyGraphTokenizer,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return what the model is shown for each span, and what each costs of the length limit."""
    spans = sentences.spans  # [marks]
    is_phrase = matches(kind, f"[{PHRASES}]")
    is_term = tf.equal(kind, TERM)
    is_number = tf.equal(kind, NUMBER)
    is_plain = is_term | matches(spans, PLAIN_NUMBER)

    shown = tf.where(is_phrase, spans, "")
    ids = tokenizer.encode(shown)  # [marks, (tokens)]
    first_id = tf.gather(tf.pad(ids.values, [[0, 1]]), ids.row_starts())  # the last may have none
    starts_well = is_plain | is_number | tf.not_equal(first_id, stand_ins.space_id)
    needs_stand_in = is_phrase & ~(starts_well & _is_spelled(spans, ids, is_term, stand_ins))

    # A stand-in must differ from what else the model sees of its sentence.
    plain_spans = tf.where(is_plain, " " + spans, "")
    sentence_count = strings.size(sentences.text)
    seen = sentences.text + tf.strings.unsorted_segment_join(plain_spans, owner, sentence_count)

    def with_stand_ins(shown: tf.Tensor, wanted: tf.Tensor, choices: list[str]) -> tf.Tensor:
        needy_sentences, needy_owner = tf.unique(select(owner, wanted))
        chosen = _choose(tf.gather(seen, needy_sentences), needy_owner, choices)
        return strings.spread(chosen, wanted, shown)

    if stand_ins.letters:
        needs_letter = needs_stand_in & ~is_number & ~matches(spans, STATES_NUMBER)
        shown = with_stand_ins(shown, needs_letter, stand_ins.letters)
        needs_stand_in &= ~needs_letter
    shown = with_stand_ins(shown, needs_stand_in, stand_ins.choices)

    lengths = ids.row_lengths()
    cost = tf.where(is_term, tf.maximum(lengths - 1, 0), 0 * lengths)
    return shown, cost


def _is_spelled(
    spans: tf.Tensor, ids: tf.RaggedTensor, is_term: tf.Tensor, stand_ins: StandIns
) -> tf.Tensor:
    """Return whether each span has a letter or a digit, and takes only a few, familiar tokens."""
    # The table's last entry is false, and stands for all higher ids.
    table = np.isin(np.arange(max(stand_ins.unfamiliar) + 2), list(stand_ins.unfamiliar))
    is_unfamiliar = tf.gather(table, tf.minimum(ids.values, len(table) - 1))  # [tokens]
    unfamiliar = strings.segment_sum(is_unfamiliar, ids.value_rowids(), ids.nrows())  # [marks]
    lengths = ids.row_lengths()
    is_short = tf.where(is_term, lengths <= LONGEST_TERM, lengths <= LONGEST_SPAN)
    return is_short & tf.equal(unfamiliar, 0) & matches(spans, HAS_WORD)


def _choose(sentences: tf.Tensor, owner: tf.Tensor, choices: list[str]) -> tf.Tensor:
    """Return, for each span in turn, the next of the choices that its sentence does not hold.

    With the choices 2, 3 and 4, three spans in a sentence that holds a 3 get 2, 4 and 2 again.
    A sentence that holds every choice takes them all in turn.
    """
    lacks_choice = [~matches(sentences, with_word(choice)) for choice in choices]
    is_free = tf.stack(lacks_choice, axis=1)  # [sentences, choices]
    is_free |= ~tf.reduce_any(is_free, axis=1, keepdims=True)
    free_so_far = tf.cumsum(tf.cast(is_free, tf.int32), axis=1)
    free_so_far = tf.gather(free_so_far, owner)  # [spans, choices]

    place_in_sentence = tf.range(tf.size(owner)) - tf.searchsorted(owner, owner)  # [spans]
    turn = place_in_sentence % free_so_far[:, -1]
    is_passed = free_so_far <= turn[:, None]  # [spans, choices]
    return tf.gather(choices, tf.reduce_sum(tf.cast(is_passed, tf.int32), axis=1))
