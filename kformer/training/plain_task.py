"""What differs when a run's task is not translation, but any mapping of strings to strings."""

from typing import Any

import numpy as np

from kformer.config import MAX_TOKENS, Settings
from kformer.training.text_rules import RULES_OFF

PLAIN_TASK: dict[str, Any] = {
    **RULES_OFF,
    "data.vocabulary": "characters",
    "data.max_ratio": None,  # a label may be far shorter than its source
    "training.metric": "cer",
}
"""The values that `data.task=plain` gives. A recipe or a flag overrides each."""

_SPARE_TOKENS = 10


def with_room_for_targets(settings: Settings, lengths: np.ndarray) -> Settings:
    """Return the settings with a length limit that every training target is within.

    The paper's limit is for subwords of a translation, and other runs keep it. `lengths` is
    `[pairs, source and target]`, in tokens.
    """
    if settings.data.task != "plain" and settings.data.vocabulary != "characters":
        return settings
    needed = int(np.max(lengths[:, 1] - lengths[:, 0])) + _SPARE_TOKENS
    extra_length = max(settings.decoding.extra_length, min(needed, MAX_TOKENS))
    return settings.replace({"decoding.extra_length": extra_length})
