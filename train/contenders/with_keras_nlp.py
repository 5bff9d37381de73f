"""The same model from keras-nlp's layers. XLA is left off, as it is slower on a CPU."""

from typing import Any

import keras
import keras_nlp
import tensorflow as tf
from turns import ADAM, BATCHES, MODEL, step_done

PRE = MODEL["norm"] == "pre"
embedding = keras_nlp.layers.ReversibleEmbedding(MODEL["vocab_size"], MODEL["d_model"])


def embed(ids: Any) -> Any:
    x = embedding(ids) * MODEL["d_model"] ** 0.5
    return keras.layers.Dropout(MODEL["dropout"])(x + keras_nlp.layers.SinePositionEncoding()(x))


def block(kind: Any, *inputs: Any, **masks: Any) -> Any:
    layer = kind(MODEL["d_ff"], MODEL["heads"], dropout=MODEL["dropout"], normalize_first=PRE)
    output = layer(*inputs, **masks)
    for part in (
        layer._flatten_layers()
    ):  # it also drops attention weights, which the paper and the others do not
        if isinstance(part, keras.layers.MultiHeadAttention):
            part._dropout = part._dropout_layer.rate = 0.0
    return output


def last_norm(x: Any) -> Any:
    return keras.layers.LayerNormalization()(x) if PRE else x


source, target = keras.Input((None,), dtype="int32"), keras.Input((None,), dtype="int32")
real = keras.ops.not_equal(source, 0)
memory, x = embed(source), embed(target)
for _ in range(MODEL["encoder_layers"]):
    memory = block(keras_nlp.layers.TransformerEncoder, memory, padding_mask=real)
memory = last_norm(memory)
for _ in range(MODEL["decoder_layers"]):
    x = block(keras_nlp.layers.TransformerDecoder, x, memory, encoder_padding_mask=real)
model = keras.Model((source, target), embedding(last_norm(x), reverse=True))


def smoothed(labels: Any, logits: Any) -> Any:
    one_hot = keras.ops.one_hot(keras.ops.cast(labels, "int32"), MODEL["vocab_size"])
    return keras.losses.categorical_crossentropy(
        one_hot, logits, from_logits=True, label_smoothing=0.1
    )


def batch(n: Any) -> Any:
    a, b, labels = (tf.ensure_shape(side[n].to_tensor(), (None, None)) for side in SIDES)
    return (a, b), labels, tf.cast(labels > 0, tf.float32)


# Not `from_generator`, which sets glibc's allocator so that training is slower.
SIDES = [tf.ragged.constant([one[i].tolist() for one in BATCHES]) for i in range(3)]
dataset = tf.data.Dataset.range(len(BATCHES)).repeat().map(batch)
model.compile(keras.optimizers.Adam(**ADAM), smoothed)
turns = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: step_done())
model.fit(dataset.prefetch(2), callbacks=[turns], shuffle=False, verbose=0)
