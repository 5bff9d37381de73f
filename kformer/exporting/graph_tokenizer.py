"""The tokenizers in graph operations. Each has the `resources` that a SavedModel must track."""

import keras_nlp
import tensorflow as tf
import tensorflow_text

from kformer.backend.internals import vocabulary_resource
from kformer.config import UNKNOWN
from kformer.text.imported import ImportedTokenizer
from kformer.text.tokenizer import SPACE, Tokenizer


class GraphTokenizer:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._pieces = keras_nlp.tokenizers.SentencePieceTokenizer(tokenizer.proto)
        self._widths = tf.constant(tokenizer.widths)
        self.resources = [vocabulary_resource(self._pieces)]

    def encode(self, texts: tf.Tensor, target: bool = False) -> tf.RaggedTensor:
        return self._pieces.tokenize(texts)

    def measure(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        ids = self.encode(texts)
        return ids, ids.with_values(tf.gather(self._widths, ids.values))


class GraphImportedTokenizer:
    def __init__(self, tokenizer: ImportedTokenizer) -> None:
        # `777` is as likely split 7, 77 as 77, 7. Only the n-best search rounds such ties as Python's library does.
        options = {"out_type": tf.string, "nbest_size": 1, "return_nbest": True}
        splitters = {  # each needs its own name, or a loaded SavedModel uses the first for both
            spm: tensorflow_text.SentencepieceTokenizer(spm, name=f"splitter_{i}", **options)
            for i, spm in enumerate(dict.fromkeys(tokenizer.splitters))
        }
        self._splitters = [splitters[spm] for spm in tokenizer.splitters]  # T5's two are one
        pieces, ids = tf.constant(list(tokenizer.ids)), tf.constant(list(tokenizer.ids.values()))
        self._ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(pieces, ids), UNKNOWN)
        self.resources = [*splitters.values(), self._ids]

    def encode(self, texts: tf.Tensor, target: bool = False) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self._ids.lookup, self._splitters[target].tokenize(texts))

    def measure(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        pieces = self._splitters[False].tokenize(texts)
        widths = tf.strings.length(tf.strings.regex_replace(pieces.values, SPACE, ""), "UTF8_CHAR")
        return pieces.with_values(self._ids.lookup(pieces.values)), pieces.with_values(widths)


AnyGraphTokenizer = GraphTokenizer | GraphImportedTokenizer


def graph_tokenizer(tokenizer: Tokenizer) -> AnyGraphTokenizer:
    return GraphImportedTokenizer(tokenizer) if isinstance(tokenizer, ImportedTokenizer) else GraphTokenizer(tokenizer)
