"""The settings that a run chooses itself, from the size and kind of its corpus and from its own length."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from kformer.config import DataConfig, TrainingConfig
from kformer.presets import preset_values
from kformer.text.cleaning import Pair

_BYTES_A_TOKEN = 4.5
_TOKENS_A_MINUTE_ON_CPU, _TOKENS_A_MINUTE_ELSEWHERE = (
    500_000,
    3_000_000,
)  # only the order of magnitude matters
_PARAMETERS = 1_200_000  # of the model that has those speeds
_FEWEST_STEPS = 600

# Each row holds from its number of pairs, or of epochs, up to the next row's.
_VOCAB_SIZE = {0: 1000, 1000: 2000, 5000: 4000, 200_000: 8000}
_WEIGHT_DECAY = {0: 0.3, 5000: 0.2, 20_000: 0.1, 200_000: 0.05}
_DROPOUT = {0: 0.0, 5: 0.1, 20: 0.15, 40: 0.2, 80: 0.3}
_LARGE_PAIRS, _LARGE_TOKENS = (
    200_000,
    100_000_000,
)  # a run with this much of both gets the `medium` model
_LARGE = dict(preset_values("medium").items() - preset_values("default").items())
_LONG_PAIRS, _LONG_EPOCHS = (
    20_000,
    60,
)  # and one with this much of both, the recipe of the shipped model
_LONG = {
    "model.vocab_size": 6000,
    "model.d_ff": 384,
    "model.encoder_layers": 4,
    "model.decoder_layers": 3,
    "model.dropout": 0.15,
    "training.r_drop": 2.0,
    "training.learning_rate": 0.007,
    "training.warmup_steps": 200,
    "training.weight_decay": 0.1,
}
_FINE_TUNING = {"training.learning_rate": 0.002, "training.warmup_steps": 10}
_FINE_TUNING_IMPORTED = _FINE_TUNING | {
    "training.optimizer": "scaled_adam",
    "training.learning_rate": 0.003,
    "training.weight_decay": 0.0,
    "training.valid_steps": 500,
}
_IMPORTED_ON_CPU = {
    "training.batch_tokens": 768,
    "data.held_out": 250,
}  # steps and validation are both slow there
# A model as large as M2M-100 must fit a GPU of 15 GB, and its checkpoints a Drive of 15 GB.
_HUGE_PARAMETERS, _HUGE = (
    400_000_000,
    {
        "training.optimizer": "adafactor",
        "training.learning_rate": 0.001,
        "training.freeze_embedding": True,
        "training.batch_tokens": 768,
        "training.keep_checkpoints": 2,
    },
)
FEW_TO_VALIDATE = 20  # pairs; with fewer, BLEU is mostly luck
_IMPORTED_DROPOUT, _IMPORTED_EPOCHS, _IMPORTED_FEWEST_STEPS = 0.1, 3, 100
# The rates above are for Muon and scaled Adam. A deep post-norm model, such as Marian, needs the lowest of Adam's.
_ADAM_RATE, _ADAM_RATE_FINE_TUNING, _ADAM_RATE_POST_NORM = 0.004, 0.001, 0.0001
_PARAMETERS_A_CHECKPOINT_MINUTE = (
    30_000_000  # a large model takes long to save, so it is saved less often
)

_CURVE_POINTS, _FEWEST_VALID_STEPS = 4, 10
_FINE_TUNING_VALIDATIONS = (
    2  # the starting model gives a first point, and each also validates the average with it
)

NAMES = frozenset({*_LARGE, *_LONG, *_FINE_TUNING, *_FINE_TUNING_IMPORTED, *_HUGE})
"""Every setting that may be chosen here."""


class Workload(NamedTuple):
    pairs: int
    bytes_a_side: int
    on_cpu: bool
    parent_parameters: int = 0  # the size of the model to fine-tune, if there is one
    parent_is_imported: bool = False
    parent_is_post_norm: bool = False
    sample: Sequence[Pair] = ()

    @property
    def tokens(self) -> float:
        return self.bytes_a_side / _BYTES_A_TOKEN + self.pairs  # with END


def default_steps(workload: Workload, config: TrainingConfig) -> int:
    """For a run with no limit: 20 epochs on 30,000 pairs, more on fewer pairs, and 4 on 4 million."""
    epochs, fewest = max(3, 20 * (30_000 / workload.pairs) ** (1 / 3)), _FEWEST_STEPS
    if workload.parent_is_imported:
        epochs, fewest = _IMPORTED_EPOCHS, _IMPORTED_FEWEST_STEPS
    steps = epochs * workload.tokens / (config.batch_tokens * config.accumulate)
    return max(fewest, int(round(steps, 1 - int(math.log10(max(steps, 1))))))


def choose(workload: Workload, config: TrainingConfig) -> dict[str, Any]:
    values = _for_workload(workload, config)
    if config.optimizer == "adam":
        is_fragile = workload.parent_is_imported and workload.parent_is_post_norm
        rate = _ADAM_RATE_FINE_TUNING if workload.parent_parameters else _ADAM_RATE
        values["training.learning_rate"] = _ADAM_RATE_POST_NORM if is_fragile else rate
    return values


def _for_workload(workload: Workload, config: TrainingConfig) -> dict[str, Any]:
    """The more often a run sees each pair, the more it needs to be kept from learning them by heart."""
    tokens = _tokens_to_train_on(workload, config)
    values = {"model.dropout": _row(_DROPOUT, tokens / workload.tokens)}
    if workload.parent_parameters:
        return _for_fine_tuning(workload, values["model.dropout"])
    if workload.pairs >= _LARGE_PAIRS and tokens >= _LARGE_TOKENS:
        return dict(sorted(_LARGE.items())) | values
    if workload.pairs >= _LONG_PAIRS and tokens >= _LONG_EPOCHS * workload.tokens:
        return dict(_LONG)
    by_pairs: dict[str, dict[int, Any]] = {
        "model.vocab_size": _VOCAB_SIZE,
        "training.weight_decay": _WEIGHT_DECAY,
    }
    return values | {name: _row(table, workload.pairs) for name, table in by_pairs.items()}


def valid_steps(workload: Workload, config: TrainingConfig) -> int:
    """A run too short for three validations at the usual interval gets a shorter one, so that it has a curve to show.

    `patience` counts validations, so a run that has it keeps the usual interval.
    """
    usual = (preset_values("default") | choose(workload, config))["training.valid_steps"]
    steps = _tokens_to_train_on(workload, config) / (config.batch_tokens * config.accumulate)
    if config.patience or steps >= 3 * usual:
        return usual
    validations = _FINE_TUNING_VALIDATIONS if workload.parent_parameters else _CURVE_POINTS
    return max(_FEWEST_VALID_STEPS, math.ceil(round(steps) / validations))


def _for_fine_tuning(workload: Workload, dropout: float) -> dict[str, Any]:
    values: dict[str, Any] = {"model.dropout": dropout} | _FINE_TUNING
    if workload.parent_is_imported:
        values |= {"model.dropout": max(dropout, _IMPORTED_DROPOUT)} | _FINE_TUNING_IMPORTED
        values |= _IMPORTED_ON_CPU if workload.on_cpu else {}
    if workload.parent_parameters >= _HUGE_PARAMETERS:
        values |= _HUGE | {"model.dropout": _IMPORTED_DROPOUT}
    if (share := FEW_TO_VALIDATE / workload.pairs) > DataConfig().held_out_share:
        values["data.held_out_share"] = min(round(share + 0.005, 2), 0.2)
    if (minutes := workload.parent_parameters // _PARAMETERS_A_CHECKPOINT_MINUTE) > 1:
        values["training.checkpoint_minutes"] = minutes
    return values


def _tokens_to_train_on(workload: Workload, config: TrainingConfig) -> float:
    size = max(
        workload.parent_parameters / _PARAMETERS, 1
    )  # a small model leaves an accelerator mostly idle
    speed = (
        _TOKENS_A_MINUTE_ON_CPU / size
        if workload.on_cpu
        else _TOKENS_A_MINUTE_ELSEWHERE / math.sqrt(size)
    )
    steps = config.steps or (math.inf if config.minutes else default_steps(workload, config))
    return min(
        steps * config.batch_tokens * config.accumulate, (config.minutes or math.inf) * speed
    )


def _row(table: dict[int, Any], amount: float) -> Any:
    return table[max(least for least in table if least <= amount)]
