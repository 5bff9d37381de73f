"""Finding out whether a parent writes the unknown token for letters that it lacks, as T5 does."""

import numpy as np
from keras import ops

from kformer.config import END, UNKNOWN
from kformer.data.prepare import Data
from kformer.storage.model_folder import Stored

_EXAMPLES = 8  # pairs that are shown to the parent
_SEARCHED_PAIRS = 50_000  # in which those are looked for
_LONGEST = 64  # tokens a side
_LIKELY = 0.1  # a model that never learnt to write the unknown token gives it far less


def writes_unknown(parent: Stored, data: Data, letters: list[int]) -> bool:
    """Return whether the parent expects the unknown token where the targets have a new letter."""
    longest = min(_LONGEST, parent.model.config.position_limit or _LONGEST)
    examples = _find_examples(data, letters, longest)
    if not examples:
        return False

    width = 1 + max(len(side) for pair in examples for side in pair)
    sources = np.zeros((len(examples), width), np.int32)  # [batch, source]
    targets = np.zeros_like(sources)  # [batch, target]
    for row, (source, target) in enumerate(examples):
        sources[row, : len(source) + 1] = [*source, END]
        targets[row, : len(target) + 1] = [parent.tokenizer.start[0], *target]
    is_before_letter = np.isin(targets[:, 1:], letters)  # [batch, target - 1]

    vocab_size = len(parent.tokenizer)
    inputs = {
        "source": np.where(sources < vocab_size, sources, UNKNOWN),
        "target": np.where(targets < vocab_size, targets, UNKNOWN),
    }
    logits = ops.cast(parent.model(inputs), "float32")  # [batch, target, vocab]
    probabilities = ops.softmax(logits)
    of_unknown = ops.convert_to_numpy(probabilities[:, :-1, UNKNOWN])  # [batch, target - 1]
    return bool(of_unknown[is_before_letter].mean() > _LIKELY)


def _find_examples(
    data: Data, letters: list[int], longest: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the first few pairs, shorter than `longest`, whose target has one of the letters."""
    examples = []
    for index in range(min(len(data.training), _SEARCHED_PAIRS)):
        source, target = data.training[index]
        is_short = len(source) < longest and len(target) < longest
        if is_short and np.isin(target, letters).any():
            examples.append((source, target))
            if len(examples) == _EXAMPLES:
                break
    return examples
