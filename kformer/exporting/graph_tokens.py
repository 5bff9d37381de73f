"""The tokenizers in graph operations: one for kformer's own vocabularies, one for imported ones."""

import keras_nlp
import tensorflow as tf
import tensorflow_text

from kformer.backend.internals import vocabulary_resource
from kformer.config import UNKNOWN
from kformer.exporting import graph_strings as strings
from kformer.text.imported import AS_CHARACTERS, ImportedTokenizer
from kformer.text.tokenizer import Tokenizer


class GraphTokenizer:
    """A `Tokenizer` in the graph. Its `resources` must be saved with the model."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._layer = keras_nlp.tokenizers.SentencePieceTokenizer(tokenizer.proto)
        self._widths = tf.constant(tokenizer.widths)
        self.resources = [vocabulary_resource(self._layer)]

    def encode(self, texts: tf.Tensor, target: bool = False) -> tf.RaggedTensor:
        """Return the ids of each text, `[texts, (tokens)]`. Both languages are split alike."""
        return self._layer.tokenize(texts)

    def measure(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Return the ids of each text, and each token's width in characters other than spaces."""
        ids = self.encode(texts)
        widths = tf.gather(self._widths, ids.values)
        return ids, ids.with_values(widths)


class GraphImportedTokenizer:
    """An `ImportedTokenizer` in the graph: SentencePiece splits, and a table gives the ids."""

    def __init__(self, tokenizer: ImportedTokenizer) -> None:
        options = {"out_type": tf.string}
        if tokenizer.is_unigram(False):
            # `777` is as likely split 7, 77 as 77, 7. Only the n-best search rounds such ties as
            # Python's library does.
            options |= {"nbest_size": 1, "return_nbest": True}

        # Each needs its own name, or a loaded SavedModel uses the first for both.
        distinct = dict.fromkeys(tokenizer.splitters)  # T5's two are one
        splitters = {
            proto: tensorflow_text.SentencepieceTokenizer(proto, name=f"splitter_{i}", **options)
            for i, proto in enumerate(distinct)
        }
        source_proto, target_proto = tokenizer.splitters
        self._source_splitter = splitters[source_proto]
        self._target_splitter = splitters[target_proto]

        tokens = tf.constant(list(tokenizer.ids))
        ids = tf.constant(list(tokenizer.ids.values()))
        entries = tf.lookup.KeyValueTensorInitializer(tokens, ids)
        self._ids = tf.lookup.StaticHashTable(entries, UNKNOWN)
        self.resources = [*splitters.values(), self._ids]

    def encode(self, texts: tf.Tensor, target: bool = False) -> tf.RaggedTensor:
        """Return the ids of each text, `[texts, (tokens)]`, as a source or as a `target`."""
        splitter = self._target_splitter if target else self._source_splitter
        return tf.ragged.map_flat_values(self._ids.lookup, splitter.tokenize(texts))

    def measure(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Return the ids of each source, and each token's width in characters other than spaces."""
        tokens = self._source_splitter.tokenize(texts)
        widths = strings.length(strings.replace(tokens.values, AS_CHARACTERS))
        ids = self._ids.lookup(tokens.values)
        return tokens.with_values(ids), tokens.with_values(widths)


AnyGraphTokenizer = GraphTokenizer | GraphImportedTokenizer


def graph_tokenizer(tokenizer: Tokenizer) -> AnyGraphTokenizer:
    """Return the graph's counterpart of a tokenizer."""
    if isinstance(tokenizer, ImportedTokenizer):
        return GraphImportedTokenizer(tokenizer)
    return GraphTokenizer(tokenizer)
