"""The same model from keras-nlp's layers. XLA is left off, as it is slower on a CPU."""

from typing import Any

import keras
import keras_nlp
import tensorflow as tf
from turns import ADAM, BATCHES, MODEL, step_done

IS_PRE_NORM = MODEL["norm"] == "pre"
embedding = keras_nlp.layers.ReversibleEmbedding(MODEL["vocab_size"], MODEL["d_model"])


def embed(ids: Any) -> Any:
    """Return the scaled embeddings plus their positions, after dropout."""
    embedded = embedding(ids) * MODEL["d_model"] ** 0.5
    positions = keras_nlp.layers.SinePositionEncoding()(embedded)
    return keras.layers.Dropout(MODEL["dropout"])(embedded + positions)


def block(kind: Any, *inputs: Any, **masks: Any) -> Any:
    """Apply a new encoder or decoder block, with dropout only where the paper has it."""
    layer = kind(
        MODEL["d_ff"], MODEL["heads"], dropout=MODEL["dropout"], normalize_first=IS_PRE_NORM
    )
    output = layer(*inputs, **masks)
    # keras-nlp also drops attention weights, which the paper and the others do not.
    for part in layer._flatten_layers():
        if isinstance(part, keras.layers.MultiHeadAttention):
            part._dropout = 0.0
            part._dropout_layer.rate = 0.0
    return output


def last_norm(hidden: Any) -> Any:
    """Normalise a stack's output, unless its last block has done so."""
    return keras.layers.LayerNormalization()(hidden) if IS_PRE_NORM else hidden


source = keras.Input((None,), dtype="int32")
target = keras.Input((None,), dtype="int32")
mask = keras.ops.not_equal(source, 0)
memory = embed(source)  # [batch, source, d_model]
hidden = embed(target)  # [batch, target, d_model]
for _ in range(MODEL["encoder_layers"]):
    memory = block(keras_nlp.layers.TransformerEncoder, memory, padding_mask=mask)
memory = last_norm(memory)
for _ in range(MODEL["decoder_layers"]):
    hidden = block(keras_nlp.layers.TransformerDecoder, hidden, memory, encoder_padding_mask=mask)
logits = embedding(last_norm(hidden), reverse=True)  # [batch, target, vocab]
model = keras.Model((source, target), logits)


def smoothed(labels: Any, logits: Any) -> Any:
    """Return the cross-entropy with label smoothing."""
    one_hot = keras.ops.one_hot(keras.ops.cast(labels, "int32"), MODEL["vocab_size"])
    return keras.losses.categorical_crossentropy(
        one_hot, logits, from_logits=True, label_smoothing=0.1
    )


def batch(number: Any) -> Any:
    """Return one batch as `fit` takes it: the inputs, the labels and their weights."""
    sources, targets, labels = (
        tf.ensure_shape(part[number].to_tensor(), (None, None)) for part in PARTS
    )
    return (sources, targets), labels, tf.cast(labels > 0, tf.float32)


# All sources, all targets and all labels, as three ragged tensors. `from_generator` is avoided,
# since it sets glibc's allocator so that training is slower.
PARTS = [tf.ragged.constant([ids.tolist() for ids in part]) for part in zip(*BATCHES, strict=True)]
dataset = tf.data.Dataset.range(len(BATCHES)).repeat().map(batch)
model.compile(keras.optimizers.Adam(**ADAM), smoothed)
turns = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: step_done())
model.fit(dataset.prefetch(2), callbacks=[turns], shuffle=False, verbose=0)
