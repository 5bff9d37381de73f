"""The same model in OpenNMT-tf, through its own training loop. oneDNN on and the default threads are its fastest."""

import itertools

import opennmt
import tensorflow as tf
from opennmt.training import Trainer
from turns import ADAM, BATCHES, FOLDER, MODEL, step_done

vocabulary = FOLDER / "opennmt.vocab"
vocabulary.write_text(
    "".join(f"{i}\n" for i in range(MODEL["vocab_size"] - 1))
)  # it adds an unknown token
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

ids, length = tf.TensorSpec((None, None), tf.int64), tf.TensorSpec((None,), tf.int32)
dataset = tf.data.Dataset.from_generator(
    lambda: (
        (
            {"ids": source, "length": (source > 0).sum(1)},
            {"ids": target, "ids_out": labels, "length": (labels > 0).sum(1)},
        )
        for source, target, labels in itertools.cycle(BATCHES)
    ),
    output_signature=(
        {"ids": ids, "length": length},
        {"ids": ids, "ids_out": ids, "length": length},
    ),
)
trainer = Trainer(model, model.get_optimizer())
trainer._training_stats = opennmt.training.TrainingStats(model, trainer._optimizer)
trainer._training_stats._record_oov_tokens = lambda *_: (
    None
)  # it gets ids, and is spared all work on text
for _ in trainer._steps(dataset.prefetch(2)):
    step_done()
