"""Train with ordinary Keras: build, `compile`, `fit` and save.

`kformer.train` does the same, with care for long runs.
"""

import argparse

import keras

import kformer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", nargs="+", help="two aligned files, or one file of pairs")
parser.add_argument("--out", required=True, help="the model folder to write")
parser.add_argument("--epochs", type=int, default=10)
arguments = parser.parse_args()

keras.utils.set_random_seed(0)
corpus = kformer.read_corpus(*arguments.corpus)
pairs = list(corpus)
tokenizer = kformer.Tokenizer.train(pairs, vocab_size=4000)

config = kformer.ModelConfig(
    vocab_size=len(tokenizer),
    d_model=128,
    d_ff=256,
    heads=4,
    encoder_layers=3,
    decoder_layers=2,
    norm="pre",
)
model = kformer.Transformer(config)
model.summary()

schedule = kformer.WarmupSchedule(d_model=config.d_model, warmup_steps=400)
model.compile(
    keras.optimizers.Adam(schedule, beta_1=0.9, beta_2=0.98, epsilon=1e-9),
    kformer.SmoothedCrossEntropy(0.1),
)
batches = kformer.batches(pairs, tokenizer, batch_tokens=1536)
model.fit(batches, epochs=arguments.epochs, shuffle=False)  # the batches shuffle themselves

kformer.save(model, tokenizer, arguments.out, languages=corpus.languages.pair)
print(kformer.load(arguments.out).translate(pairs[0][0]))
