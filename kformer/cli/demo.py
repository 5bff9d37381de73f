"""`kformer demo`: the whole job in miniature, with no download."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

import kformer
from kformer.backend.startup import load_text_operations, quiet
from kformer.cli import options
from kformer.data.synthetic import generate
from kformer.support.messages import say

_TRAINING, _VALIDATION, _TEST = 20_000, 200, 500
_SETTINGS = {
    "model": {
        "vocab_size": 800,
        "d_model": 64,
        "d_ff": 128,
        "encoder_layers": 2,
        "decoder_layers": 2,
        "dropout": 0,
    },
    "training": {
        "steps": 500,
        "batch_tokens": 1024,
        "learning_rate": 0.006,
        "warmup_steps": 100,
        "valid_steps": 250,
    },
}


def demo(
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="Keep the model and its export here. By default they are deleted."
        ),
    ] = None,
) -> None:
    """Train on synthetic English-German pairs, export, and translate through the export. Needs no network."""
    if out:
        _demonstrate(out)
        say(f"the model is in {out / 'model'}; try: kformer translate {out / 'model'}")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            _demonstrate(Path(scratch))
        say("these files were temporary; `kformer demo --out DIR` keeps them")


def _demonstrate(out: Path) -> None:
    print(
        "This demo's sentences are synthetic: a small grammar of numbers, times and dates makes them.",
        flush=True,
    )
    options.start_backend("tensorflow")
    with quiet():
        load_text_operations()  # the export needs them, so a problem should show before training
    pairs = generate(_TEST + _VALIDATION + _TRAINING)
    test, validation, training = pairs[:_TEST], pairs[_TEST:-_TRAINING], pairs[-_TRAINING:]
    model = out / "model"
    kformer.train(
        training,
        valid=validation,
        out=model,
        languages="en,de",
        settings=_SETTINGS,
        resume=model.exists(),
    )

    say("exporting")
    version = kformer.export(model, out / "serving")
    translations = _translate_through(version, [source for source, _ in test])
    print(f"\nTranslated by the reloaded SavedModel in {version}:")
    for (source, _), translation in zip(test[:4], translations, strict=False):
        print(f"    {source}\n  → {translation}")
    right = sum(
        translation == target for translation, (_, target) in zip(translations, test, strict=True)
    )
    print(
        f"\nHeld-out accuracy: {right / _TEST:.1%} ({right} of {_TEST} synthetic sentences exactly right)"
    )


def _translate_through(version: Path, sentences: list[str]) -> list[str]:
    import tensorflow as tf

    with quiet():
        saved = tf.saved_model.load(str(version))
        answer = saved.signatures["serving_default"](text=tf.constant(sentences))
    return [translation.decode() for translation in answer["translation"].numpy()]
