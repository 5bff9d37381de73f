"""Averaging a fine-tuned model with its parent, the model that it started from.

The average forgets far less of other kinds of text (Wortsman et al., 2022), which validation on
the run's own corpus cannot show.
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
_MOST_GIVEN_UP = 0.2  # the share of its gain that a run may pay for forgetting less


def keep_weights(run: Path, parent: keras.Model) -> None:
    """Store the parent's weights, since a resumed run may no longer have its folder."""
    with staging(run / CHECKPOINTS) as stage:
        np.savez(stage / _FILE, *parent.weights)
        publish(stage / _FILE, run / CHECKPOINTS / _FILE)


def is_kept(run: Path) -> bool:
    """Return whether the run has stored its parent's weights."""
    return (run / CHECKPOINTS / _FILE).exists()


def check_weights(run: Path) -> None:
    """Read the stored weights through, so that damage shows before any training."""
    for _ in _read_weights(run):
        pass


def average_into(model: keras.Model, run: Path, share: float) -> None:
    """Move each of the model's weights a `share` of the way back to the parent's.

    The rows of added tokens, which the parent lacks, stay as they are.
    """
    for weight, parent_values in zip(model.weights, _read_weights(run), strict=True):
        values = np.array(keras.ops.convert_to_numpy(weight))
        shared = tuple(map(slice, parent_values.shape))
        values[shared] += share * (parent_values - values[shared])
        weight.assign(values)


def keeps_the_gain(start: Validation, trained: Validation, average: Validation) -> bool:
    """Return whether the average is no worse, or keeps most of the gain in score and perplexity."""
    if average.merit >= trained.merit and average.rank >= trained.rank:
        return True
    score_gain = max(trained.merit - start.merit, 0)
    perplexity_gain = max(start.perplexity - trained.perplexity, 0)
    keeps_score = trained.merit - average.merit <= _MOST_GIVEN_UP * score_gain
    keeps_perplexity = average.perplexity - trained.perplexity <= _MOST_GIVEN_UP * perplexity_gain
    return keeps_score and keeps_perplexity


def _read_weights(run: Path) -> Iterator[np.ndarray]:
    """Yield one weight at a time. The archive has a checksum for each, which reading verifies."""
    path = run / CHECKPOINTS / _FILE
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            yield from arrays.values()
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        raise KformerError(
            f"{path} is damaged, so the result cannot be averaged with the starting model; put the "
            "file back, or resume with training.parent_share=0 to go on without that average."
        ) from None
