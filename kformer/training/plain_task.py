"""What differs when a run's task is not translation, but any mapping of strings to strings."""

from typing import Any

import numpy as np

from kformer.config import MAX_TOKENS, Settings
from kformer.training.text_rules import RULES_OFF

_FOR_TRAINING = {
    "data.vocabulary": "characters",
    "data.max_ratio": None,  # a label may be far shorter than its source
    "training.metric": "cer",
}
_SPARE_TOKENS = 10


def plain_values(parent: Settings | None) -> dict[str, Any]:
    """Return the values that `data.task=plain` gives. A plain `parent` keeps its own text rules."""
    if parent and parent.data.task == "plain":
        return dict(_FOR_TRAINING)
    return _FOR_TRAINING | RULES_OFF


def with_room_for_targets(settings: Settings, lengths: np.ndarray) -> Settings:
    """Return the settings with a length limit that every training target is within.

    The paper's limit suits only a translation in subwords. `lengths` is `[pairs, source and
    target]`, in tokens.
    """
    needed = int(np.max(lengths[:, 1] - lengths[:, 0])) + _SPARE_TOKENS
    extra_length = max(settings.decoding.extra_length, min(needed, MAX_TOKENS))
    return settings.replace({"decoding.extra_length": extra_length})
