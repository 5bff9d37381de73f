"""Checkpoints: `checkpoints/step-<N>` is a model folder, with all else that the run needs to go on."""

import hashlib
import json
import re
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
from pydantic import BaseModel

from kformer.backend.devices import Devices, seed_states, separate_dropout
from kformer.config import Settings, TrainingConfig
from kformer.storage import model_folder
from kformer.storage.description import FILES, WEIGHTS
from kformer.storage.migration import FORMAT_VERSION, upgraded_state
from kformer.support.files import STAGING, discard, publish, staging
from kformer.support.languages import UNKNOWN_LANGUAGES, Languages
from kformer.support.messages import KformerError, say, warn

CHECKPOINTS = "checkpoints"
_STATE, _ARRAYS, _MANIFEST = "state.json", "training.npz", "manifest.json"
_FILES = (*FILES, _STATE, _ARRAYS)
_AVERAGING_STEPS = (
    250  # between the checkpoints that are averaged, unless `training.checkpoint_steps` is set
)


class Validation(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    step: int
    bleu: float
    perplexity: float
    has_few_pairs: bool = False  # so that its BLEU is mostly luck

    @property
    def rank(self) -> tuple[float, float]:
        """Higher is better. Perplexity decides between equal BLEU, such as the zeros that a run begins with."""
        return 0 if self.has_few_pairs else self.bleu, -self.perplexity


class RunState(BaseModel):
    settings: Settings
    fingerprints: dict[str, str]
    languages: Languages = UNKNOWN_LANGUAGES  # by which the corpora's columns were chosen
    has_parent: bool = False
    reads_as_earlier_release: bool = False  # a run that began with these must go on with them
    keeps_invisible: bool = False
    keeps_accelerators: bool = False
    trains_on_validation: bool = False
    batches: int = 0  # the position in the data
    seconds: float = 0.0
    validations: list[Validation] = []

    @property
    def step(self) -> int:
        return self.batches // self.settings.training.accumulate

    @property
    def best(self) -> Validation | None:
        """The best of the steps that were validated. The folder may hold an average, and has a record of its own."""
        return max(self.validations, key=lambda validation: validation.rank, default=None)

    @property
    def start(self) -> Validation | None:
        """The score of the model that is fine-tuned, from before the first step."""
        return self.validations[0] if self.validations and self.validations[0].step == 0 else None

    @property
    def validated(self) -> bool:
        """Whether the present weights have been validated."""
        return bool(self.validations) and self.validations[-1].step == self.step

    @property
    def out_of_patience(self) -> bool:
        patience, best = self.settings.training.patience, self.best
        return bool(
            patience and best and sum(v.step > best.step for v in self.validations) >= patience
        )


class Checkpoint(NamedTuple):
    path: Path
    state: RunState


def steps(run: Path) -> list[int]:
    names = (
        re.fullmatch(r"step-([1-9]\d*|0)", path.name) for path in (run / CHECKPOINTS).glob("step-*")
    )
    return sorted(int(name[1]) for name in names if name)


def path_of(run: Path, step: int) -> Path:
    return run / CHECKPOINTS / f"step-{step}"


def is_due(config: TrainingConfig, step: int, last_step: int, seconds_since_last: float) -> bool:
    """By steps if that was asked for. Otherwise by time, and at the few steps that the final average will need."""
    at_interval = step % _interval(config) == 0
    if config.checkpoint_steps:
        return at_interval
    near_the_end = config.patience > 0 or last_step - step < config.average * _AVERAGING_STEPS
    return (
        at_interval and config.average > 1 and near_the_end
    ) or seconds_since_last >= 60 * config.checkpoint_minutes


def write(run: Path, stored: model_folder.Stored, model: keras.Model, state: RunState) -> None:
    """`stored` holds the weights of `model`, which gives the optimiser's state and the dropout seeds."""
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
    """The newest checkpoint that is whole. Damaged ones after it are renamed, if `set_aside`."""
    damaged: list[Path] = []
    for path in (path_of(run, step) for step in reversed(steps(run))):
        if _is_whole(path):
            for bad in damaged if set_aside else ():
                discard(aside := bad.with_name(f"damaged-{bad.name}"))
                bad.replace(aside)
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
    """Everything but the weights. The optimiser must be built."""
    with devices.scope(), np.load(checkpoint.path / _ARRAYS) as arrays:
        for name, variable in _training_variables(model).items():
            variable.assign(arrays[name])
        separate_dropout(model)
    say(f"resumed from step {checkpoint.state.step}")


def to_average(run: Path, config: TrainingConfig) -> list[Path]:
    """The last `average` checkpoints. Those written by time or at an interruption do not count, so a run repeats."""
    *earlier, last = steps(run)
    regular = [step for step in earlier if step and step % _interval(config) == 0]
    return [
        path_of(run, step)
        for step in [*regular, last][-config.average :]
        if _is_whole(path_of(run, step))
    ]


def load_average(model: keras.Model, paths: list[Path]) -> None:
    """Set the weights to their mean over checkpoints (section 6.1)."""
    sums = [np.zeros(weight.shape, np.float32) for weight in model.weights]
    for path in paths:
        model.load_weights(path / WEIGHTS)
        for total, weight in zip(sums, model.get_weights(), strict=True):
            total += weight
    model.set_weights([total / len(paths) for total in sums])


def _read_state(path: Path) -> RunState:
    manifest, fields = (json.loads((path / name).read_bytes()) for name in (_MANIFEST, _STATE))
    return RunState.model_validate(upgraded_state(fields, manifest["format_version"]))


def _interval(config: TrainingConfig) -> int:
    return config.checkpoint_steps or _AVERAGING_STEPS


def _training_variables(model: keras.Model) -> dict[str, keras.Variable]:
    groups = {"optimizer": model.optimizer.variables, "seed": seed_states(model)}
    return {
        f"{group}_{i}": variable
        for group, variables in groups.items()
        for i, variable in enumerate(variables)
    }


def _prune(run: Path, config: TrainingConfig) -> None:
    present = steps(run)
    regular = [step for step in present if step and step % _interval(config) == 0]
    kept = {*present[-config.keep_checkpoints :], *regular[-config.average :]}
    for path in (path_of(run, step) for step in present if step not in kept):
        discard(
            path.replace(path.with_name(STAGING + path.name))
        )  # a kill must not leave half a checkpoint


def _is_whole(path: Path) -> bool:
    try:
        manifest = json.loads((path / _MANIFEST).read_bytes())
        if manifest["format_version"] <= FORMAT_VERSION:
            return all(sha256_of(path / name) == manifest["sha256"][name] for name in _FILES)
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return False
    raise KformerError(f"{path} was written by a newer kformer; upgrade kformer to resume it.")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
