"""Finding out whether a parent writes the unknown token for the letters that its vocabulary lacks, as T5 does."""

import itertools

import numpy as np
from keras import ops

from kformer.config import END, UNKNOWN
from kformer.data.prepare import Data
from kformer.storage.model_folder import Stored

_PAIRS = 8  # that are shown to the parent
_SEARCHED = 50_000  # pairs, in which those are looked for
_LONGEST = 64  # tokens a side
_LIKELY = 0.1  # a model that never learnt to write the unknown token gives it far less


def writes_unknown(parent: Stored, data: Data, letters: list[int]) -> bool:
    """Return whether the parent expects the unknown token where the corpus's targets have one of these new ids."""
    pairs = (data.training[i] for i in range(min(len(data.training), _SEARCHED)))
    short = (
        pair
        for pair in pairs
        if max(map(len, pair)) < min(_LONGEST, parent.model.config.position_limit or _LONGEST)
    )
    with_letters = list(
        itertools.islice((pair for pair in short if np.isin(pair[1], letters).any()), _PAIRS)
    )
    if not with_letters:
        return False

    width = 1 + max(len(side) for pair in with_letters for side in pair)
    sources = np.zeros((len(with_letters), width), np.int32)
    targets = np.zeros_like(sources)
    for row, (source, target) in enumerate(with_letters):
        sources[row, : len(source) + 1] = [*source, END]
        targets[row, : len(target) + 1] = [parent.tokenizer.start[0], *target]
    is_before_letter = np.isin(targets[:, 1:], letters)

    known = len(parent.tokenizer)
    inputs = {
        "source": np.where(sources < known, sources, UNKNOWN),
        "target": np.where(targets < known, targets, UNKNOWN),
    }
    probabilities = ops.softmax(ops.cast(parent.model(inputs), "float32"))[:, :-1, UNKNOWN]
    return bool(ops.convert_to_numpy(probabilities)[is_before_letter].mean() > _LIKELY)
