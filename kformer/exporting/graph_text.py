"""`kformer.text.segments` in graph operations. No row can make one of them fail, which would fail its whole batch."""

from collections.abc import Iterable

import tensorflow as tf
import tensorflow_text

from kformer.config import PAD, DecodingConfig
from kformer.exporting.graph_tokenizer import graph_tokenizer
from kformer.text.cleaning import SPACES
from kformer.text.segments import RowReader
from kformer.text.sentences import JOINING, LINES, MAX_ROW, SPLITTING
from kformer.text.tokenizer import Tokenizer


class GraphText:
    def __init__(self, tokenizer: Tokenizer, config: DecodingConfig, position_limit: int | None = None) -> None:
        self.tokenizer, self._prefix = graph_tokenizer(tokenizer), tokenizer.prefix
        self._split = config.split_sentences
        reader = RowReader(tokenizer, config, position_limit)
        self._cutter, self._most_pieces = reader.cutter, reader.most_pieces

    def sources(self, text: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """`[batch]` strings to ids, `[batch, (parts), (source)]`, and whether each row was too long."""
        text, truncated = _read(text)
        sentences = _lines(self._marked(text))
        parts, counts = self._cut(self.tokenizer.encode(sentences.values))
        rows = tf.repeat(sentences.value_rowids(), counts)
        parts = self._with_prefix(parts)
        return tf.RaggedTensor.from_value_rowids(parts, rows, sentences.nrows(), validate=False), truncated

    def pairs(self, source: tf.Tensor, target: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        """The same for pairs: sentence for sentence where their numbers agree, and else each side whole."""
        (source, long_source), (target, long_target) = _read(source), _read(target)
        marked, (source, target) = [self._marked(source), self._marked(target)], (_clean(source), _clean(target))
        agree = tf.equal(*(_lines(text).row_lengths() for text in marked))
        blank = tf.equal(source, "") & tf.equal(target, "")
        sides, truncated = [], long_source | long_target
        for whole, split, is_target in zip((source, target), marked, (False, True), strict=True):
            # With the space, a blank side is still one part.
            parts = _lines(tf.where(blank, "", tf.where(agree, split, whole) + " "))
            ids = self.tokenizer.encode(tf.strings.strip(parts.values), is_target)
            truncated |= tf.reduce_any(parts.with_values(ids.row_lengths() > self._most_pieces), axis=1)
            sides.append(parts.with_values(ids[:, : self._most_pieces]))
        return sides[0].with_values(self._with_prefix(sides[0].values)), sides[1], truncated

    def translations(self, ids: tf.Tensor, rows: tf.RaggedTensor) -> tf.Tensor:
        """`[parts, n, target]` padded ids, which belong to `rows`, to `[batch, n]` strings."""
        n, flat = ids.shape[1], tf.reshape(ids, (-1, tf.shape(ids)[2]))
        parts = tf.reshape(self.tokenizer.decode(tf.ragged.boolean_mask(flat, flat != PAD)), (-1, n))
        joined = tf.strings.unsorted_segment_join(parts, rows.value_rowids(), rows.nrows(), "\n")
        return tf.ensure_shape(_clean(_replace(joined, JOINING)), (None, n))

    def _with_prefix(self, parts: tf.RaggedTensor) -> tf.RaggedTensor:
        return tf.concat([tf.tile([self._prefix], [parts.nrows(), 1]), parts], axis=1) if self._prefix else parts

    def _marked(self, text: tf.Tensor) -> tf.Tensor:
        """Clean, with a newline between sentences."""
        return _replace(_clean(_replace(text, LINES)), SPLITTING) if self._split else _clean(text)

    def _cut(self, sentences: tf.RaggedTensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """`Cutter.cut` for all sentences at once. Also gives the number of parts of each."""
        cutter, ids, lengths = self._cutter, sentences.values, sentences.row_lengths()
        counts = tf.where(lengths > cutter.limit, -(-lengths // (cutter.limit - cutter.leeway)), 1)
        even = tf.ragged.range(tf.ones_like(counts), counts)  # [sentences, (cuts)]
        start, length, count = (tf.gather(x, even.value_rowids()) for x in (sentences.row_starts(), lengths, counts))
        latest = start + even.values * length // count
        places = latest[:, None] - tf.range(cutter.leeway + 1, dtype=tf.int64)  # [cuts, choices]
        worth = tf.gather(cutter.after, tf.gather(ids, places - 1)) + tf.gather(cutter.before, tf.gather(ids, places))
        splits = tf.sort(tf.concat([sentences.row_splits, latest - tf.argmax(worth, axis=1)], axis=0))
        return tf.RaggedTensor.from_row_splits(ids, splits, validate=False), counts


def _read(text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """As much as is translated, and whether there was more. Bytes that are not UTF-8 become U+FFFD."""
    text = tf.strings.substr(text, 0, 4 * (MAX_ROW + 1))  # so that a huge row costs no more than a long one
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="replace")
    too_long = tf.strings.length(text, unit="UTF8_CHAR") > MAX_ROW
    return tf.strings.substr(text, 0, MAX_ROW, unit="UTF8_CHAR"), too_long


def _clean(text: tf.Tensor) -> tf.Tensor:
    return tensorflow_text.normalize_utf8(tf.strings.strip(tf.strings.regex_replace(text, SPACES, " ")), "NFC")


def _replace(text: tf.Tensor, rules: Iterable[tuple[str, str]]) -> tf.Tensor:
    for pattern, replacement in rules:
        text = tf.strings.regex_replace(text, pattern, replacement)
    return text


def _lines(text: tf.Tensor) -> tf.RaggedTensor:
    """`[batch, (lines)]`. A blank has none."""
    split = tf.raw_ops.StringSplit(input=text, delimiter="\n", skip_empty=True)
    return tf.RaggedTensor.from_value_rowids(split.values, split.indices[:, 0], tf.size(text, tf.int64), validate=False)
