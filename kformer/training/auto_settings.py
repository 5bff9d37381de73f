"""The settings that a run chooses itself, from its corpus and from its own length."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from kformer.config import DataConfig, TrainingConfig
from kformer.presets import preset_values
from kformer.text.cleaning import Pair

FEW_TO_VALIDATE = 20  # pairs; with fewer, BLEU is mostly luck

# Estimating how much a run will train on. Only the order of magnitude matters.
_BYTES_PER_TOKEN = 4.5
_TOKENS_PER_MINUTE_ON_CPU = 500_000
_TOKENS_PER_MINUTE_ON_ACCELERATOR = 3_000_000
_REFERENCE_PARAMETERS = 1_200_000  # of the model that has those speeds
_SLOWING_ON_CPU = 0.8  # a model that is 50 times as large takes 50 ** 0.8 = 23 times as long

# The length of a run that has no limit.
_FEWEST_STEPS = 600
_IMPORTED_FEWEST_STEPS = 100
_IMPORTED_EPOCHS = 3

# Each value holds from its number of pairs, or of epochs, up to the next one's.
_VOCAB_SIZE_BY_PAIRS = {0: 1000, 1000: 2000, 5000: 4000, 200_000: 8000}
_WEIGHT_DECAY_BY_PAIRS = {0: 0.3, 5000: 0.2, 20_000: 0.1, 200_000: 0.05}
_DROPOUT_BY_EPOCHS = {0: 0.0, 5: 0.1, 20: 0.15, 40: 0.2, 80: 0.3}

# A run with this many pairs, and this many tokens to train on, gets the `medium` model.
_LARGE_PAIRS = 200_000
_LARGE_TOKENS = 100_000_000
_LARGE = dict(sorted(preset_values("medium").items() - preset_values("default").items()))

# A run with this many pairs, and this many epochs, gets the recipe of the shipped model.
_LONG_PAIRS = 20_000
_LONG_EPOCHS = 60
_LONG = {
    "model.vocab_size": 6000,
    "model.d_ff": 384,
    "model.encoder_layers": 4,
    "model.decoder_layers": 3,
    "model.positions": "sinusoidal",
    "model.dropout": 0.15,
    "training.r_drop": 2.0,
    "training.learning_rate": 0.007,
    "training.warmup_steps": 200,
    "training.weight_decay": 0.1,
}

_FINE_TUNING = {"training.learning_rate": 0.002, "training.warmup_steps": 10}
_FINE_TUNING_IMPORTED = _FINE_TUNING | {
    "training.optimizer": "damped_adam",
    "training.learning_rate": 0.004,
    "training.label_smoothing": 0.0,
    "training.weight_decay": 0.0,
    "training.valid_steps": 500,
}
_IMPORTED_DROPOUT = 0.1

# Replay does most of what averaging with the parent is for, and costs less on the new corpus.
_REPLAY = {"training.replay_share": 0.25, "training.parent_share": 0.15}

# A student's blocks have to take over the work of those that it drops, so they move much further.
# Its steps are quick, and so it soon learns the pairs by heart.
_STUDENT = {"training.learning_rate": 0.012, "training.label_smoothing": 0.1, "model.dropout": 0.2}

_LEAST_REAL_SHARE = 0.25

# On a CPU, an imported model's steps and validations are both slow.
_IMPORTED_ON_CPU = {"training.batch_tokens": 768, "data.held_out": 250}

# A model as large as M2M-100 must fit a GPU of 15 GB, and its checkpoints a Drive of 15 GB.
_HUGE_PARAMETERS = 400_000_000
_HUGE = {
    "training.optimizer": "adafactor",
    "training.learning_rate": 0.001,
    "training.freeze_embedding": True,
    "training.batch_tokens": 768,
    "training.keep_checkpoints": 2,
}

# A large model takes long to save, so it is saved less often.
_PARAMETERS_PER_CHECKPOINT_MINUTE = 30_000_000

# The learning rates above are for Muon and damped Adam. Plain Adam needs its own.
_ADAM_RATE = 0.004
_ADAM_RATE_FINE_TUNING = 0.001
_ADAM_RATE_POST_NORM = 0.0001  # a deep post-norm model, such as Marian, needs the lowest

# How often a short run validates. Fine-tuning does so less often: the starting model gives its
# curve a first point, and each validation also tries the average with that model.
_SHORT_RUN_VALIDATIONS = 4
_SHORT_FINE_TUNING_VALIDATIONS = 2
_FEWEST_VALID_STEPS = 10

NAMES = frozenset({*_LARGE, *_LONG, *_FINE_TUNING, *_FINE_TUNING_IMPORTED, *_REPLAY, *_HUGE})
"""Every setting that may be chosen here."""


class Workload(NamedTuple):
    """The facts that settings are chosen from: the corpus, the device and any parent model."""

    pairs: int
    bytes_a_side: int  # of the whole corpus, as the mean of its sources and its targets
    on_cpu: bool
    in_characters: bool = False  # whether the vocabulary has no longer tokens
    parent_parameters: int = 0  # the size of the model to fine-tune, if there is one
    parent_is_imported: bool = False
    parent_is_post_norm: bool = False
    is_student: bool = False  # whether the model has fewer blocks than its parent
    needs_new_tokens: bool = False  # whether the parent cannot spell the sample's targets
    sample: Sequence[Pair] = ()  # pairs that show what kind of text the corpus is
    can_replay: bool = False  # whether the parent translates English into the run's target
    real_share: float = 1.0  # of the batches; the rest are made from the user's text

    def with_text(self, size: int, given_share: float | None) -> "Workload":
        """Return this workload with `size` bytes of text that pairs will be made from."""
        if not size:
            return self
        return self._replace(real_share=given_share or real_share(self.bytes_a_side, size))

    @property
    def pairs_with_made(self) -> float:
        """The pairs that the run trains on while it sees each real one once."""
        return self.pairs / self.real_share

    @property
    def tokens(self) -> float:
        """An estimate of the tokens on one side of the corpus, with each pair's END.

        Made pairs count as far as the run trains on them during an epoch of the real ones.
        """
        real = self.bytes_a_side / self.bytes_per_token + self.pairs
        return real / self.real_share

    @property
    def bytes_per_token(self) -> float:
        """An estimate of a token's length."""
        return 1 if self.in_characters else _BYTES_PER_TOKEN


def real_share(real: float, made: float) -> float:
    """Return the real pairs' share of the batches, from the sizes of both kinds in any one unit.

    Made pairs are never repeated more often than the real ones.
    """
    return max(_LEAST_REAL_SHARE, real / (real + made))


def bytes_to_train_on(workload: Workload, config: TrainingConfig) -> float:
    """Return an estimate of the text on one side of all the batches that the run will see."""
    return _tokens_to_train_on(workload, config) * workload.bytes_per_token


def choose(workload: Workload, config: TrainingConfig) -> dict[str, Any]:
    """Return the settings that suit a workload, for a run with the limits in `config`."""
    # The more often a run sees each pair, the more it must be kept from learning them by heart.
    tokens = _tokens_to_train_on(workload, config)
    dropout = _look_up(_DROPOUT_BY_EPOCHS, tokens / workload.tokens)
    if workload.parent_parameters:
        values = _for_fine_tuning(workload, dropout)
    else:
        values = _for_new_model(workload, tokens, dropout)
    if config.optimizer == "adam":
        values["training.learning_rate"] = _adam_rate(workload)
    return values


def default_steps(workload: Workload, config: TrainingConfig) -> int:
    """Return the number of steps for a run with no limit.

    That is 20 epochs on 30,000 pairs, more on fewer pairs, and 4 on 4 million.
    """
    if workload.parent_is_imported:
        epochs: float = _IMPORTED_EPOCHS
        fewest = _IMPORTED_FEWEST_STEPS
    else:
        epochs = max(3, 20 * (30_000 / workload.pairs_with_made) ** (1 / 3))
        fewest = _FEWEST_STEPS
    steps = epochs * workload.tokens / _tokens_per_step(config)
    return max(fewest, _round_to_two_digits(steps))


def valid_steps(workload: Workload, config: TrainingConfig) -> int:
    """Return the number of steps between validations.

    A run too short for three at the usual interval gets a shorter one, so that it has a curve to
    show. `patience` counts validations, so a run that has it keeps the usual interval.
    """
    values = preset_values("default") | choose(workload, config)
    usual = values["training.valid_steps"]
    steps = _tokens_to_train_on(workload, config) / _tokens_per_step(config)
    if config.patience or steps >= 3 * usual:
        return usual
    if workload.parent_parameters:
        validations = _SHORT_FINE_TUNING_VALIDATIONS
    else:
        validations = _SHORT_RUN_VALIDATIONS
    return max(_FEWEST_VALID_STEPS, math.ceil(round(steps) / validations))


def _for_new_model(workload: Workload, tokens: float, dropout: float) -> dict[str, Any]:
    """Return the settings for training from scratch on this many `tokens`, over all epochs."""
    if workload.pairs >= _LARGE_PAIRS and tokens >= _LARGE_TOKENS:
        return _LARGE | {"model.dropout": dropout}
    if workload.pairs >= _LONG_PAIRS and tokens >= _LONG_EPOCHS * workload.tokens:
        return dict(_LONG)
    return {
        "model.dropout": dropout,
        "model.vocab_size": _look_up(_VOCAB_SIZE_BY_PAIRS, workload.pairs_with_made),
        "training.weight_decay": _look_up(_WEIGHT_DECAY_BY_PAIRS, workload.pairs_with_made),
    }


def _for_fine_tuning(workload: Workload, dropout: float) -> dict[str, Any]:
    """Return the settings for fine-tuning, which depend on the parent's origin and size."""
    values: dict[str, Any] = {"model.dropout": dropout} | _FINE_TUNING
    if workload.parent_is_imported:
        values["model.dropout"] = max(dropout, _IMPORTED_DROPOUT)
        values |= _FINE_TUNING_IMPORTED
        if workload.on_cpu:
            values |= _IMPORTED_ON_CPU
        if workload.can_replay:
            values |= _REPLAY
        if workload.is_student:
            values |= _STUDENT
            values["training.freeze_embedding"] = not workload.needs_new_tokens
    if workload.parent_parameters >= _HUGE_PARAMETERS:
        values["model.dropout"] = _IMPORTED_DROPOUT
        values |= _HUGE

    needed_share = FEW_TO_VALIDATE / workload.pairs  # to hold out enough pairs for BLEU
    if needed_share > DataConfig().held_out_share:
        rounded_up = round(needed_share + 0.005, 2)
        values["data.held_out_share"] = min(rounded_up, 0.2)

    checkpoint_minutes = workload.parent_parameters // _PARAMETERS_PER_CHECKPOINT_MINUTE
    if checkpoint_minutes > 1:
        values["training.checkpoint_minutes"] = checkpoint_minutes
    return values


def _adam_rate(workload: Workload) -> float:
    if workload.parent_is_imported and workload.parent_is_post_norm:
        return _ADAM_RATE_POST_NORM
    return _ADAM_RATE_FINE_TUNING if workload.parent_parameters else _ADAM_RATE


def _tokens_to_train_on(workload: Workload, config: TrainingConfig) -> float:
    """Return an estimate of the tokens that the run will see before it reaches a limit."""
    if not config.steps and not config.minutes:
        return default_steps(workload, config) * _tokens_per_step(config)
    within_steps = (config.steps or math.inf) * _tokens_per_step(config)
    within_minutes = (config.minutes or math.inf) * _tokens_per_minute(workload)
    return min(within_steps, within_minutes)


def _tokens_per_step(config: TrainingConfig) -> int:
    return config.batch_tokens * config.accumulate


def _tokens_per_minute(workload: Workload) -> float:
    """Return an estimate of the speed of training, from the device and the model's size."""
    relative_size = max(workload.parent_parameters / _REFERENCE_PARAMETERS, 1)
    if workload.on_cpu:
        return _TOKENS_PER_MINUTE_ON_CPU / relative_size**_SLOWING_ON_CPU
    # A small model leaves an accelerator mostly idle, so a larger one is not that much slower.
    return _TOKENS_PER_MINUTE_ON_ACCELERATOR / math.sqrt(relative_size)


def _round_to_two_digits(number: float) -> int:
    """Return a number with two significant digits, such as 1,200 for 1,234."""
    magnitude = int(math.log10(max(number, 1)))
    return int(round(number, 1 - magnitude))


def _look_up(table: dict[int, Any], amount: float) -> Any:
    """Return the value of the highest threshold in the table that `amount` reaches."""
    threshold = max(least for least in table if least <= amount)
    return table[threshold]
