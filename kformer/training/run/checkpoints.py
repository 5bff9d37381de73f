"""Writing, finding and averaging checkpoints.

`checkpoints/step-<N>` is a model folder, with all else that the run needs to go on.
"""

import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
from pydantic import BaseModel

from kformer.backend.devices import Devices, seed_states, separate_dropout
from kformer.config import METRIC_NAMES, Metric, Settings, TrainingConfig
from kformer.storage import model_folder
from kformer.storage.description import FILES, WEIGHTS
from kformer.storage.migration import FORMAT_VERSION, upgraded_state
from kformer.support.files import STAGING, discard, publish, staging
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages
from kformer.support.messages import KformerError, say, warn

CHECKPOINTS = "checkpoints"
_STATE = "state.json"  # a `RunState`
_ARRAYS = "training.npz"  # the optimiser's variables and the dropout seeds
_MANIFEST = "manifest.json"  # the format's version, and the checksum of each other file
_FILES = (*FILES, _STATE, _ARRAYS)
_FOLDER_NAME = re.compile(r"step-(?P<step>[1-9]\d*|0)")

# Steps between the checkpoints that are averaged, unless `training.checkpoint_steps` is set.
_AVERAGING_STEPS = 250


class Validation(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """The scores of one set of weights on the validation pairs."""

    step: int
    bleu: float
    perplexity: float
    chrf: float = 0.0
    exact: float = 0.0
    cer: float = 100.0
    metric: Metric = "bleu"  # which of these scores the run goes by
    has_few_pairs: bool = False  # so that all but its perplexity is mostly luck

    @property
    def score(self) -> float:
        """The value of the run's metric."""
        return getattr(self, self.metric)

    @property
    def merit(self) -> float:
        """The score, with such a sign that higher is better."""
        return -self.score if self.metric in ("cer", "perplexity") else self.score

    @property
    def rank(self) -> tuple[float, float]:
        """A key to compare validations by, where higher is better.

        Perplexity decides between equal scores, such as the zeros of BLEU that a run begins with.
        """
        merit = 0 if self.has_few_pairs else self.merit
        return merit, -self.perplexity

    @property
    def figures(self) -> dict[str, float]:
        """The scores that a log gets, by their names there."""
        return {f"val_{name}": getattr(self, name) for name in ("bleu", "perplexity", self.metric)}

    def __str__(self) -> str:
        unit = "%" if self.metric in ("exact", "cer") else ""
        return f"{METRIC_NAMES[self.metric]} {self.score:.2f}{unit}"


class Made(BaseModel, frozen=True):
    """How many pairs a model has made for a run."""

    pairs: int
    model: str  # the name of its folder
    license: str | None


class RunState(BaseModel):
    """How a run was set up and how far it has come. Each checkpoint stores it as `state.json`."""

    settings: Settings
    fingerprints: dict[str, str]  # of the training and the validation data, and of made pairs
    languages: Languages = UNKNOWN_LANGUAGES  # by which the corpora's columns were chosen
    has_parent: bool = False  # whether the run fine-tunes a model
    made: dict[str, Made] = {}  # by the kind of their text, such as `target-text`

    # Ways in which earlier releases read a corpus. A run that began with one must go on with it.
    reads_as_earlier_release: bool = False
    keeps_invisible: bool = False
    keeps_accelerators: bool = False
    trains_on_validation: bool = False

    batches: int = 0  # the position in the data
    seconds: float = 0.0
    validations: list[Validation] = []

    @property
    def step(self) -> int:
        """The number of updates so far. Each takes `training.accumulate` batches."""
        return self.batches // self.settings.training.accumulate

    @property
    def best(self) -> Validation | None:
        """The best of the steps that were validated.

        The folder may hold an average instead, and has a record of its own.
        """
        return max(self.validations, key=lambda validation: validation.rank, default=None)

    @property
    def start(self) -> Validation | None:
        """The score of the model that is fine-tuned, from before the first step."""
        if self.validations and self.validations[0].step == 0:
            return self.validations[0]
        return None

    @property
    def validated(self) -> bool:
        """Whether the present weights have been validated."""
        return bool(self.validations) and self.validations[-1].step == self.step

    @property
    def out_of_patience(self) -> bool:
        """Whether `training.patience` validations have passed since the best one."""
        patience = self.settings.training.patience
        best = self.best
        if not patience or best is None:
            return False
        since_best = sum(validation.step > best.step for validation in self.validations)
        return since_best >= patience


class Checkpoint(NamedTuple):
    """A checkpoint's folder, and the state that it stores."""

    path: Path
    state: RunState

    @property
    def run(self) -> Path:
        """The folder of the run that wrote it."""
        return self.path.parent.parent


def steps(run: Path) -> list[int]:
    """Return the steps that have a checkpoint, in rising order."""
    folders = (run / CHECKPOINTS).glob("step-*")
    matches = [_FOLDER_NAME.fullmatch(folder.name) for folder in folders]
    return sorted(int(match["step"]) for match in matches if match)


def path_of(run: Path, step: int) -> Path:
    """Return the folder for a step's checkpoint."""
    return run / CHECKPOINTS / f"step-{step}"


def is_due(config: TrainingConfig, step: int, last_step: int, seconds_since_last: float) -> bool:
    """Return whether to write a checkpoint at this step.

    They go by steps if that was asked for. Otherwise they go by time, and are also written at the
    few steps that the final average will need.
    """
    is_at_interval = step % _interval(config) == 0
    if config.checkpoint_steps:
        return is_at_interval
    may_end_soon = config.patience > 0 or last_step - step < config.average * _AVERAGING_STEPS
    is_for_average = is_at_interval and config.average > 1 and may_end_soon
    return is_for_average or seconds_since_last >= 60 * config.checkpoint_minutes


def write(run: Path, stored: model_folder.Stored, model: keras.Model, state: RunState) -> None:
    """Write the present step's checkpoint, and delete those that are no longer needed.

    `stored` holds the weights of `model`, which gives the optimiser's state and the dropout seeds.
    """
    destination = path_of(run, state.step)
    with staging(run / CHECKPOINTS) as stage:
        new = stage / "new"
        model_folder.write(stored, new)
        np.savez(new / _ARRAYS, **_training_variables(model))  # which copies one at a time
        (new / _STATE).write_text(state.model_dump_json(indent=2) + "\n")
        manifest = {
            "format_version": FORMAT_VERSION,
            "sha256": {name: sha256_of(new / name) for name in _FILES},
        }
        (new / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        if destination.exists():
            destination.replace(stage / "old")
        publish(new, destination)
    _prune(run, state.settings.training)


def find_newest(run: Path, set_aside: bool) -> Checkpoint | None:
    """Return the newest checkpoint that is intact, or `None` if the run has none yet.

    With `set_aside`, damaged ones after it are renamed to `damaged-step-<N>`.
    """
    damaged: list[Path] = []
    for step in reversed(steps(run)):
        path = path_of(run, step)
        if _is_intact(path):
            if set_aside:
                _set_aside(damaged)
            return Checkpoint(path, _read_state(path))
        warn(f"{path} is damaged; trying the checkpoint before it")
        damaged.append(path)
    if damaged:
        raise KformerError(
            f"Every checkpoint in {run} is damaged; train into a new folder, with --from {run}."
        )
    say(f"{run} has no checkpoint yet, so the run starts from step 0")
    return None


def restore_training_state(checkpoint: Checkpoint, model: keras.Model, devices: Devices) -> None:
    """Restore the optimiser's state and the dropout seeds. The optimiser must be built."""
    with devices.scope(), np.load(checkpoint.path / _ARRAYS) as arrays:
        for name, variable in _training_variables(model).items():
            variable.assign(arrays[name])
        separate_dropout(model)
    say(f"resumed from step {checkpoint.state.step}")


def to_average(run: Path, config: TrainingConfig) -> list[Path]:
    """Return the last `training.average` checkpoints, without any that are damaged.

    Earlier ones that were written by time or at an interruption do not count, so that a run gives
    the same model each time.
    """
    *earlier, last = steps(run)
    candidates = [*_at_intervals(earlier, config), last]
    paths = [path_of(run, step) for step in candidates[-config.average :]]
    return [path for path in paths if _is_intact(path)]


def load_average(model: keras.Model, paths: list[Path]) -> None:
    """Set the weights to their mean over checkpoints (section 6.1)."""
    totals = [np.zeros(weight.shape, np.float32) for weight in model.weights]
    for path in paths:
        model.load_weights(path / WEIGHTS)
        for total, weight in zip(totals, model.get_weights(), strict=True):
            total += weight
    model.set_weights([total / len(paths) for total in totals])


def sha256_of(path: Path) -> str:
    """Return a file's SHA-256 checksum in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_state(path: Path) -> RunState:
    """Return a checkpoint's state, brought up to the present format."""
    manifest = json.loads((path / _MANIFEST).read_bytes())
    fields = json.loads((path / _STATE).read_bytes())
    return RunState.model_validate(upgraded_state(fields, manifest["format_version"]))


def _interval(config: TrainingConfig) -> int:
    """Return the number of steps between the checkpoints that are averaged."""
    return config.checkpoint_steps or _AVERAGING_STEPS


def _at_intervals(saved_steps: Iterable[int], config: TrainingConfig) -> list[int]:
    """Return the steps that end an interval, which are those that may be averaged."""
    return [step for step in saved_steps if step > 0 and step % _interval(config) == 0]


def _training_variables(model: keras.Model) -> dict[str, keras.Variable]:
    """Return the optimiser's variables and the dropout seeds, by their names in `training.npz`."""
    optimizer = {f"optimizer_{i}": value for i, value in enumerate(model.optimizer.variables)}
    seeds = {f"seed_{i}": value for i, value in enumerate(seed_states(model))}
    return optimizer | seeds


def _prune(run: Path, config: TrainingConfig) -> None:
    """Delete all checkpoints but the newest and those that the average needs."""
    saved_steps = steps(run)
    newest = saved_steps[-config.keep_checkpoints :]
    for_average = _at_intervals(saved_steps, config)[-config.average :]
    for step in saved_steps:
        if step in newest or step in for_average:
            continue
        path = path_of(run, step)
        # Renamed first, so that a kill cannot leave half a checkpoint.
        renamed = path.replace(path.with_name(STAGING + path.name))
        discard(renamed)


def _set_aside(damaged: list[Path]) -> None:
    """Rename damaged checkpoints, so that the run no longer finds them."""
    for path in damaged:
        aside = path.with_name(f"damaged-{path.name}")
        discard(aside)
        path.replace(aside)


def _is_intact(path: Path) -> bool:
    """Return whether a checkpoint's files match their checksums. A newer format is refused."""
    try:
        manifest = json.loads((path / _MANIFEST).read_bytes())
        if manifest["format_version"] <= FORMAT_VERSION:
            return all(sha256_of(path / name) == manifest["sha256"][name] for name in _FILES)
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return False
    raise KformerError(f"{path} was written by a newer kformer; upgrade kformer to resume it.")
