"""The translator as one TensorFlow graph, text in and text out, with no XLA and no Python in it."""

from pathlib import Path

import keras
import keras_nlp
import tensorflow as tf
import tensorflow_text

from kformer.config import END
from kformer.decoding import MAX_SOURCE_PIECES, Decoded, decode, group_tokens
from kformer.folder import Stored
from kformer.text.cleaning import SPACES

_AT_ONCE = 4  # groups of a request


def write_savedmodel(stored: Stored, path: Path) -> None:
    pieces = keras_nlp.tokenizers.SentencePieceTokenizer(stored.tokenizer.proto)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="text")], autograph=False)
    def translate(text: tf.Tensor) -> dict[str, tf.Tensor]:
        source = pieces.tokenize(_clean(text))  # [batch, ragged source]
        decoded = _decode_in_groups(stored, source[:, :MAX_SOURCE_PIECES])
        return {
            "translation": _clean(pieces.detokenize(tf.ragged.boolean_mask(decoded.ids, decoded.ids > 0))),
            "score": decoded.score,
            "truncated": decoded.at_limit | (source.row_lengths() > MAX_SOURCE_PIECES),
        }

    module = tf.Module()
    module.translate = translate
    # Only what hangs from the module is restored by the server's C++ loader. Keras's own tracking would
    # also bring each layer's traced functions, so hang just the variables and the tokenizer's table.
    module.weights = [weight.value for weight in stored.model.weights]
    module.tokenizer = pieces._sentence_piece
    try:
        tf.saved_model.save(module, str(path), signatures={"serving_default": translate})
    except tf.errors.OpError as error:
        raise OSError(error.message) from error


def _clean(text: tf.Tensor) -> tf.Tensor:
    """`kformer.text.cleaning.clean` in graph operations. Bytes that are not UTF-8 become U+FFFD."""
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="replace")
    return tensorflow_text.normalize_utf8(tf.strings.strip(tf.strings.regex_replace(text, SPACES, " ")), "NFC")


def _decode_in_groups(stored: Stored, source: tf.RaggedTensor) -> Decoded:
    """Search in batches of similar length, longest first. That bounds memory, and an empty request runs none."""
    lengths = tf.cast(source.row_lengths(), tf.int32)
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)
    rows, tokens = tf.size(lengths), group_tokens(tf.reduce_sum(lengths + 1))
    source = tf.concat([source, tf.fill([rows, 1], END)], axis=1)
    width = tf.maximum(tf.reduce_max(lengths), 0) + stored.decoding.extra_length + 1

    def next_group(done: tf.Tensor, results: Decoded) -> tuple[tf.Tensor, Decoded]:
        members = order[done : done + tf.maximum(1, tokens // (lengths[order[done]] + 1))]
        new = decode(*stored, tf.gather(source, members).to_tensor())
        new = new._replace(ids=tf.pad(new.ids, [[0, 0], [0, width - tf.shape(new.ids)[1]]]))
        results = tf.nest.map_structure(lambda a, b: tf.tensor_scatter_nd_update(a, members[:, None], b), results, new)
        return done + tf.size(members), results

    empty = Decoded(tf.zeros([rows, width], tf.int32), tf.zeros([rows]), tf.zeros([rows], tf.bool))
    # A loop that reads variables runs its iterations in turn. With the weights read beforehand, groups overlap.
    with keras.StatelessScope([(weight, tf.identity(weight.value)) for weight in stored.model.weights]):
        return tf.while_loop(lambda done, _: done < rows, next_group, (0, empty), parallel_iterations=_AT_ONCE)[1]
