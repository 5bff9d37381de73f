"""The same model in OpenNMT-tf, through its own training loop.

It is fastest with oneDNN on and the default threads.
"""

import itertools
from collections.abc import Iterator

import opennmt
import tensorflow as tf
from opennmt.training import Trainer
from turns import ADAM, BATCHES, FOLDER, MODEL, step_done

vocabulary = FOLDER / "opennmt.vocab"
tokens = range(MODEL["vocab_size"] - 1)  # OpenNMT-tf adds an unknown token
vocabulary.write_text("".join(f"{token}\n" for token in tokens))
model = opennmt.models.Transformer(
    opennmt.inputters.WordEmbedder(embedding_size=MODEL["d_model"]),
    opennmt.inputters.WordEmbedder(embedding_size=MODEL["d_model"]),
    num_layers=(MODEL["encoder_layers"], MODEL["decoder_layers"]),
    num_units=MODEL["d_model"],
    num_heads=MODEL["heads"],
    ffn_inner_dim=MODEL["d_ff"],
    dropout=MODEL["dropout"],
    attention_dropout=0,
    ffn_dropout=0,
    share_embeddings=opennmt.models.EmbeddingsSharingLevel.ALL,
    pre_norm=MODEL["norm"] == "pre",
    output_layer_bias=False,
)
betas = {name: value for name, value in ADAM.items() if name != "learning_rate"}
model.initialize(
    dict.fromkeys(("source_vocabulary", "target_vocabulary"), str(vocabulary)),
    params={
        "optimizer": "Adam",
        "optimizer_params": betas,
        "learning_rate": ADAM["learning_rate"],
        "label_smoothing": 0.1,
        "average_loss_in_time": True,
    },
)


def endless_batches() -> Iterator[tuple[dict, dict]]:
    """Yield the batches again and again, as OpenNMT-tf's features and labels."""
    for source, target, labels in itertools.cycle(BATCHES):
        source_side = {"ids": source, "length": (source > 0).sum(1)}
        target_side = {"ids": target, "ids_out": labels, "length": (labels > 0).sum(1)}
        yield source_side, target_side


ids = tf.TensorSpec((None, None), tf.int64)
length = tf.TensorSpec((None,), tf.int32)
dataset = tf.data.Dataset.from_generator(
    endless_batches,
    output_signature=(
        {"ids": ids, "length": length},
        {"ids": ids, "ids_out": ids, "length": length},
    ),
)
trainer = Trainer(model, model.get_optimizer())
trainer._training_stats = opennmt.training.TrainingStats(model, trainer._optimizer)
# It gets ids, and is spared all work on text.
trainer._training_stats._record_oov_tokens = lambda *_: None
for _ in trainer._steps(dataset.prefetch(2)):
    step_done()
