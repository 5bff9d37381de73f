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

_TRAINING_PAIRS = 20_000
_VALIDATION_PAIRS = 200
_TEST_PAIRS = 500
_SHOWN_PAIRS = 4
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
    """Train on synthetic English-German pairs, export, and translate through the export.

    It needs no network.
    """
    if out:
        _demonstrate(out)
        say(f"the model is in {out / 'model'}; try: kformer translate {out / 'model'}")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            _demonstrate(Path(scratch))
        say("these files were temporary; `kformer demo --out DIR` keeps them")


def _demonstrate(out: Path) -> None:
    """Train a model in `out`, export it there, and print how well the export translates."""
    print(
        "This demo's sentences are synthetic: "
        "a small grammar of numbers, times and dates makes them.",
        flush=True,
    )
    options.start_backend("tensorflow")
    with quiet():
        load_text_operations()  # the export needs them, so a problem should show before training
    pairs = generate(_TEST_PAIRS + _VALIDATION_PAIRS + _TRAINING_PAIRS)
    test = pairs[:_TEST_PAIRS]
    validation = pairs[_TEST_PAIRS:-_TRAINING_PAIRS]
    training = pairs[-_TRAINING_PAIRS:]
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
    sources = [source for source, _ in test]
    references = [target for _, target in test]
    translations = _translate_through(version, sources)
    print(f"\nTranslated by the reloaded SavedModel in {version}:")
    for source, translation in zip(sources[:_SHOWN_PAIRS], translations, strict=False):
        print(f"    {source}\n  → {translation}")
    right = sum(ours == reference for ours, reference in zip(translations, references, strict=True))
    print(
        f"\nHeld-out accuracy: {right / _TEST_PAIRS:.1%} "
        f"({right} of {_TEST_PAIRS} synthetic sentences exactly right)"
    )


def _translate_through(version: Path, sentences: list[str]) -> list[str]:
    """Load the SavedModel in the folder `version`, and return its translations."""
    import tensorflow as tf

    with quiet():
        saved = tf.saved_model.load(str(version))
        answer = saved.signatures["serving_default"](text=tf.constant(sentences))
    return [translation.decode() for translation in answer["translation"].numpy()]
