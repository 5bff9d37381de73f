"""Deciding a run's settings, from the user's and from the run or model that it continues."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from kformer.config import ModelConfig, Settings, flatten
from kformer.presets import preset_values, read_recipe
from kformer.support.messages import KformerError, say, warn
from kformer.training import auto_settings, student, text_rules
from kformer.training.auto_settings import Workload
from kformer.training.plain_task import plain_values

_LIMITS = ("training.steps", "training.minutes")
_VALID_STEPS = "training.valid_steps"

# A resumed run may change these. Few affect what is learnt: a limit changes a linear schedule, and
# `xla` and `devices` change the dropout masks.
_FREE_ON_RESUME = (
    *_LIMITS,
    "training.patience",
    "training.valid_steps",
    "training.xla",
    "training.devices",
    "training.checkpoint_minutes",
    "training.checkpoint_steps",
    "training.keep_checkpoints",
    "training.average",
    "training.parent_share",
    "training.tensorboard",
    "decoding.",
)

# Fine-tuning may change these of the model's. `vocab_size` is only a ceiling for a new vocabulary.
_FREE_IN_FINE_TUNING = (
    "model.dropout",
    "model.attention_dropout",
    "model.vocab_size",
    *(f"model.{depth}" for depth in student.DEPTHS),
)

_INHERITED: Any = {"model": True, "data": {"task"}, "decoding": True}


class UserSettings(NamedTuple):
    """The settings as the user gave them: a preset's name, a recipe's path and single values."""

    preset: str | None
    recipe: str | os.PathLike[str] | None
    flags: Mapping[str, Any]

    @classmethod
    def of(
        cls, preset: str | None, recipe: Any, settings: Mapping[str, Any] | None, **training: Any
    ) -> "UserSettings":
        """Gather the arguments of `train`. A keyword such as `steps` sets `training.steps`."""
        given = {f"training.{name}": value for name, value in training.items() if value is not None}
        return cls(preset, recipe, flatten(settings or {}) | given)

    @property
    def names(self) -> set[str]:
        """The names of the settings that the user has set, in the recipe or by a flag."""
        recipe = read_recipe(self.recipe) if self.recipe else {}
        return {*flatten(recipe), *flatten(self.flags)} - {"preset"}


class _Layers(NamedTuple):
    """The values that each source gives a run's settings. A later layer overrides an earlier."""

    preset: Mapping[str, Any]
    parent: Mapping[str, Any]
    task: Mapping[str, Any]
    recipe: Mapping[str, Any]
    flags: Mapping[str, Any]


def resolve(
    user_settings: UserSettings,
    resumed: Settings | None,
    parent: Settings | None,
    workload: Workload | None = None,
) -> Settings:
    """Return a run's settings, and refuse any that its checkpoint or its parent rules out.

    Each of these overrides those before it:
    1. the settings of the `resumed` run, or else the defaults;
    2. the preset;
    3. the shape, the task and the decoding settings of the `parent`, the model to fine-tune;
    4. the settings of a new run's task, and its automatic ones once its `workload` is known;
    5. the recipe;
    6. the flags.
    """
    recipe = read_recipe(user_settings.recipe) if user_settings.recipe else {}
    preset_in_recipe = recipe.pop("preset", None)
    preset = user_settings.preset or preset_in_recipe
    if not preset and not resumed:
        preset = "default"
    layers = _Layers(
        preset=_preset_layer(preset, is_resumed=resumed is not None),
        parent=parent.model_dump(include=_INHERITED) if parent else {},
        task={},
        recipe=recipe,
        flags=user_settings.flags,
    )

    settings = _stack(resumed or Settings(), *layers)
    if settings.data.task == "plain" and not resumed:
        layers = layers._replace(task=plain_values(parent))
        settings = _stack(Settings(), *layers)
    if resumed:
        settings = _for_resumed_run(settings, layers, resumed, workload)
    elif workload:
        settings = _for_new_run(
            settings, layers, parent, workload, is_automatic=preset == "default"
        )

    if parent and not resumed:
        _refuse_another_shape(settings, parent.model)
    if resumed:
        _refuse_changes(settings, resumed)
    return settings


def _preset_layer(preset: str | None, is_resumed: bool) -> dict[str, Any]:
    """Return a preset's values. What was chosen at the start of a resumed run is left out."""
    if not preset:
        return {}
    values = preset_values(preset)
    if is_resumed and preset == "default":
        return {name: value for name, value in values.items() if name not in auto_settings.NAMES}
    return values


def _stack(base: Settings, *layers: Mapping[str, Any]) -> Settings:
    """Return `base` with each layer's values in turn.

    A layer with a limit clears both earlier limits, so that `--minutes 5` replaces a recipe's
    steps, and the reverse.
    """
    values: dict[str, Any] = {}
    for layer in map(flatten, layers):
        if any(limit in layer for limit in _LIMITS):
            values |= dict.fromkeys(_LIMITS)
        values |= layer
    return base.replace(values)


def _has_limit(settings: Settings) -> bool:
    return bool(settings.training.steps or settings.training.minutes)


def _for_new_run(
    settings: Settings,
    layers: _Layers,
    parent: Settings | None,
    workload: Workload,
    is_automatic: bool,
) -> Settings:
    """Return the settings with those that the workload decides, and tell the user which they are.

    Only the default preset `is_automatic`. Any run gets a limit, and text rules that suit it.
    """
    given = flatten(layers.recipe) | flatten(layers.flags)
    if "training.replay_share" in given and not settings.training.replay_share:
        workload = workload._replace(can_replay=False)
    automatic = auto_settings.choose(workload, settings.training) if is_automatic else {}
    for_task = layers.task or text_rules.turn_off_unsuited(workload.sample, parent, given)
    settings = _stack(
        Settings(), layers.preset, layers.parent, automatic, for_task, layers.recipe, layers.flags
    )

    derived: dict[str, Any] = {}  # these depend on the other settings
    if not _has_limit(settings):
        derived["training.steps"] = auto_settings.default_steps(workload, settings.training)
    if is_automatic and _VALID_STEPS not in given:
        interval = auto_settings.valid_steps(workload, settings.training)
        if interval != settings.training.valid_steps:
            derived[_VALID_STEPS] = interval

    chosen = automatic | derived
    shown = [f"{name}={value}" for name, value in chosen.items() if name not in given]
    if shown:
        say(f"chosen for {workload.pairs:,} pairs and the length of this run: {', '.join(shown)}")
    return settings.replace(derived)


def _for_resumed_run(
    settings: Settings, layers: _Layers, resumed: Settings, workload: Workload | None
) -> Settings:
    """Return the settings with the run's old limits if there are no new, fitted to its length."""
    if not _has_limit(settings):
        old_values = resumed.flat()
        settings = settings.replace({limit: old_values[limit] for limit in _LIMITS})
    if not workload:
        return settings
    _warn_if_dropout_is_outgrown(resumed, settings, workload)
    if _VALID_STEPS in layers.recipe or _VALID_STEPS in flatten(layers.flags):
        return settings
    return _with_longer_interval(resumed, settings, workload)


def _with_longer_interval(resumed: Settings, extended: Settings, workload: Workload) -> Settings:
    """Return the settings with fewer validations, if the interval was chosen for a shorter run."""
    old_choice = auto_settings.valid_steps(workload, resumed.training)
    new_choice = auto_settings.valid_steps(workload, extended.training)
    was_chosen = resumed.training.valid_steps == old_choice
    if was_chosen and new_choice > old_choice:
        return extended.replace({_VALID_STEPS: new_choice})
    return extended


def _warn_if_dropout_is_outgrown(resumed: Settings, extended: Settings, workload: Workload) -> None:
    """Warn if the run's dropout was chosen for its old length, and is too low for the new."""
    old_choice = auto_settings.choose(workload, resumed.training)["model.dropout"]
    new_choice = auto_settings.choose(workload, extended.training)["model.dropout"]
    was_chosen = resumed.model.dropout == old_choice
    if was_chosen and new_choice > old_choice:
        warn(
            f"this run keeps its model.dropout of {old_choice}, and a new run of this length would "
            f"get {new_choice}; if validation stops improving, train into a new --out"
        )


def _refuse_another_shape(settings: Settings, parent: ModelConfig) -> None:
    """Refuse settings that would change the shape or the embeddings of the model to fine-tune."""
    if settings.training.embeddings:
        raise KformerError(
            "A model given with --from keeps its embeddings; leave training.embeddings out."
        )
    student.check_not_deeper(settings.model, parent)
    old = Settings(model=parent)
    new = Settings(model=settings.model)
    changes = _describe_changes(old, new, _FREE_IN_FINE_TUNING)
    if changes:
        raise KformerError(
            f"A model given with --from keeps its shape, but {changes}; leave that setting out."
        )


def _refuse_changes(settings: Settings, resumed: Settings) -> None:
    """Refuse settings that differ from the resumed run's in more than it may change."""
    changes = _describe_changes(resumed, settings, _FREE_ON_RESUME)
    if changes:
        raise KformerError(
            f"Cannot resume with changed settings: {changes}; restore them, or train into a new "
            "--out with --from."
        )


def _describe_changes(old: Settings, new: Settings, free: tuple[str, ...]) -> str:
    """Return the differences in words, apart from settings whose names start with one of `free`."""
    old_values = old.flat()
    return ", ".join(
        f"{name} was {old_values[name]} and is now {value}"
        for name, value in new.flat().items()
        if value != old_values[name] and not name.startswith(free)
    )
