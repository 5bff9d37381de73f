"""Averaging a fine-tuned model with its parent, the model that it started from (Wortsman et al., 2022).

The average forgets far less of other kinds of text, which validation on the run's own corpus cannot show.
"""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np

from kformer.support.files import publish, staging
from kformer.support.messages import KformerError
from kformer.training.run.checkpoints import CHECKPOINTS, Validation

_FILE = "parent.npz"
_GIVEN_UP = 0.2  # the share of its gain that a run may pay for forgetting less


def keep_weights(run: Path, parent: keras.Model) -> None:
    """Store the parent's weights, since a resumed run may no longer have its folder."""
    with staging(run / CHECKPOINTS) as stage:
        np.savez(stage / _FILE, *parent.weights)
        publish(stage / _FILE, run / CHECKPOINTS / _FILE)


def is_kept(run: Path) -> bool:
    return (run / CHECKPOINTS / _FILE).exists()


def check_weights(run: Path) -> None:
    """Read the stored weights through, so that damage shows before any training."""
    for _ in _weights(run):
        pass


def average_into(model: keras.Model, run: Path, share: float) -> None:
    """Move each of the model's weights a `share` of the way back to the parent's. Added tokens keep their rows."""
    for weight, old in zip(model.weights, _weights(run), strict=True):
        values = np.array(keras.ops.convert_to_numpy(weight))
        values[: len(old)] += share * (old - values[: len(old)])
        weight.assign(values)


def keeps_the_gain(start: Validation, trained: Validation, average: Validation) -> bool:
    """Return whether the average is no worse, or keeps most of what training gained in BLEU and in perplexity."""
    if average.bleu >= trained.bleu and average.rank >= trained.rank:
        return True
    bleu_gain = max(trained.bleu - start.bleu, 0)
    perplexity_gain = max(start.perplexity - trained.perplexity, 0)
    keeps_bleu = trained.bleu - average.bleu <= _GIVEN_UP * bleu_gain
    keeps_perplexity = average.perplexity - trained.perplexity <= _GIVEN_UP * perplexity_gain
    return keeps_bleu and keeps_perplexity


def _weights(run: Path) -> Iterator[np.ndarray]:
    """Read one weight at a time. The archive has a checksum for each, which reading verifies."""
    path = run / CHECKPOINTS / _FILE
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            yield from arrays.values()
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        raise KformerError(
            f"{path} is damaged, so the result cannot be averaged with the starting model; put the file back, or "
            "resume with training.parent_share=0 to go on without that average."
        ) from None
