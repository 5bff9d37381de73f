"""What several test files share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np

import kformer
from kformer.data.synthetic import generate

ROOT = Path(__file__).parent.parent
COLAB_PYTHON, SERVING_PYTHON = ROOT / ".venv-colab/bin/python", ROOT / ".venv-serving/bin/python"
PRETRAINED = ROOT / "train/pretrained/multi30k-en-de"
PATIENCE = 900  # seconds, after which a wait counts as a hang; the busiest machine needs far less
PAIRS = generate(4100)
TRAINING, HELD_OUT = PAIRS[:4000], PAIRS[4000:]
SHAPE = {"d_model": 16, "d_ff": 32, "heads": 2, "encoder_layers": 1, "decoder_layers": 1}
TINY = {f"model.{name}": value for name, value in SHAPE.items()} | {
    "model.vocab_size": 400,
    "model.dropout": 0.1,
    "training.batch_tokens": 256,
    "training.warmup_steps": 10,
    "decoding.extra_length": 2,
    "decoding.protect": False,  # its search would double the time of each export
}
MARIAN = {
    "activation": "swish",
    "positions": "sines_first",
    "norm_epsilon": 1e-5,
    "output_bias": True,
}
T5 = {
    "norm": "pre",
    "norm_kind": "rms",
    "activation": "gated_gelu",
    "attention": "dot",
    "bias": False,
    "tie": "inputs",
}
T5 |= {"positions": "relative", "relative_buckets": 8, "relative_distance": 6}
T5 |= {"scale_embeddings": False, "scale_output": True}
LATER = {  # every part that came after the paper, together
    "positions": "rotary",
    "heads": 4,
    "kv_heads": 2,
    "activation": "swiglu",
    "attention_dropout": 0.1,
    "share_layers": True,
    "decoder_layers": 2,
}
ODD = [
    *(
        "",
        " \t\n",
        "a\0b",
        "🙂",
        "</s>",
        "Bru\u0308cke  \u00a0m²\u2028，",
        "\ufeffx",
        "▁",
        "你好。再见！",
    ),
    " ".join(source for source, _ in HELD_OUT[:5]),
    "the baker, " * 100,
    "the baker" + " " * 20_000 + "sells",
]

if keras.backend.backend() == "tensorflow":
    import tensorflow as tf

    # Optimising the graph of a tiny model takes far longer than running it. Commands, notebooks
    # and the C++ loader run in processes of their own, and keep the optimiser.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    tf.debugging.disable_traceback_filtering()
keras.config.disable_traceback_filtering()  # it slows every call of a layer

numpy = keras.ops.convert_to_numpy
tensor = keras.ops.convert_to_tensor


def randomised(layer, seed=0, scale=0.3):
    """Biases start at zero and gains at one, which would hide a mix-up between them."""
    generator = np.random.default_rng(seed)
    layer.set_weights(
        [generator.normal(0, scale, w.shape) + (w.name == "gamma") for w in layer.weights]
    )
    return layer


def random_model(seed=0, **changes):
    config = SHAPE | {"vocab_size": 20, "decoder_layers": 2} | changes
    return randomised(kformer.Transformer(kformer.ModelConfig(**config)), seed)


@keras.saving.register_keras_serializable("tests")
class Unscaled(kformer.layers.MultiHeadAttention):
    """A user's own attention. With its gain at 1, it is `attention="dot"`."""

    def build(self, _=None):
        super().build()
        self.gain = self.add_weight((), "ones", name="gain")

    def attend(self, queries, seen, visible):
        return super().attend(queries * self.gain * queries.shape[-1] ** 0.5, seen, visible)


def obsessed_with(favourites, tokenizer, **decoding):
    """A translator whose model always gives these ids the highest logits, in this order."""
    model = random_model(vocab_size=len(tokenizer), norm="pre", decoder_layers=1)
    model.decoder.last_norm.set_weights([np.zeros(16), np.ones(16)])
    table = np.zeros((len(tokenizer), 16))
    table[favourites] = np.linspace(2, 1, len(favourites))[:, None]
    model.embedding.set_weights([table])
    return kformer.Translator(model, tokenizer, **decoding)


def write_corpus(folder, pairs, name="corpus"):
    paths = [folder / f"{name}.en", folder / f"{name}.de"]
    for path, side in zip(paths, zip(*pairs, strict=True), strict=True):
        path.write_text("".join(f"{line}\n" for line in side), encoding="utf-8")
    return paths


def set_flags(settings):
    return [f"--set={name}={value}" for name, value in settings.items()]


def start_python(*arguments, env=None, executable=sys.executable, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    return subprocess.Popen([executable, *map(str, arguments)], env=environment, **pipes | options)


def finish(process, stdin=b"", status=0):
    """Wait for a process, check its status, and give its standard output and error."""
    try:
        out, err = process.communicate(stdin, timeout=PATIENCE)
    finally:
        process.kill()
    assert process.returncode == status, err.decode()
    return out.decode(), err.decode()


def python(*arguments, stdin=b"", status=0, **options):
    return finish(start_python(*arguments, **options), stdin, status)


def cli(*arguments, **options):
    return python("-m", "kformer", *arguments, **options)


def weights_of(folder):
    return np.concatenate([weight.ravel() for weight in kformer.load(folder).model.get_weights()])


def serve(version, texts=None, signature="serving_default", **inputs):
    """What an export answers, as lists."""
    import tensorflow as tf
    import tensorflow_text  # noqa: F401

    saved = tf.saved_model.load(str(version)) if isinstance(version, Path) else version
    inputs = {
        name: tf.constant(column, tf.string) for name, column in (inputs or {"text": texts}).items()
    }
    columns = {
        name: value.numpy().tolist()
        for name, value in saved.signatures[signature](**inputs).items()
    }
    return json.loads(json.dumps(columns, default=bytes.decode))
