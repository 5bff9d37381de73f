"""Deciding a run's settings from its preset, recipe and flags, and from the run or model that it continues."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from kformer.config import ModelConfig, Settings, flatten
from kformer.data.prepare import Data
from kformer.presets import preset_values, read_recipe
from kformer.support.messages import KformerError, say, warn
from kformer.training import auto_settings, text_rules
from kformer.training.run.checkpoints import RunState

_LIMITS = ("training.steps", "training.minutes")
_VALID_STEPS = "training.valid_steps"

# A resumed run may change these. Of what is learnt, a limit changes a linear schedule, and `xla` and `devices`
# the dropout masks.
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


class Asked(NamedTuple):
    preset: str | None
    recipe: str | os.PathLike[str] | None
    flags: Mapping[str, Any]

    @classmethod
    def of(
        cls, preset: str | None, recipe: Any, settings: Mapping[str, Any] | None, **training: Any
    ) -> "Asked":
        given = {f"training.{name}": value for name, value in training.items() if value is not None}
        return cls(preset, recipe, flatten(settings or {}) | given)

    @property
    def names(self) -> set[str]:
        """Return the names of the settings that the user has set, in the recipe or by a flag."""
        written = read_recipe(self.recipe) if self.recipe else {}
        return {*flatten(written), *flatten(self.flags)} - {"preset"}


def resolve(
    asked: Asked,
    resumed: Settings | None,
    parent: Settings | None,
    workload: auto_settings.Workload | None = None,
) -> Settings:
    """Later layers win: the resumed run or the default, the preset, the model to fine-tune, the recipe, the flags.

    The `parent` passes on its shape and its decoding settings. Once the `workload` is known, the automatic
    settings go under the recipe and the flags.
    """
    preset, recipe, flags = asked
    written = read_recipe(recipe) if recipe else {}
    named_in_recipe = written.pop("preset", None)
    preset = preset or named_in_recipe or (None if resumed else "default")
    values = preset_values(preset) if preset else {}
    if resumed and preset == "default":  # what was chosen at the run's start stays
        values = {name: value for name, value in values.items() if name not in auto_settings.NAMES}
    below, above = (
        [values, parent.model_dump(include={"model", "decoding"}) if parent else {}],
        [written, flags],
    )
    settings = _stack(resumed or Settings(), *below, *above)

    if workload and not resumed:
        settings = _for_new_run(settings, workload, parent, preset == "default", below, above)
    if resumed and not settings.training.steps and not settings.training.minutes:
        settings = settings.replace({limit: resumed.flat()[limit] for limit in _LIMITS})
    if resumed and workload:
        _warn_if_outgrown(resumed, settings, workload)
        if _VALID_STEPS not in written | flatten(flags):
            settings = _follow_new_length(resumed, settings, workload)
    if parent:
        _refuse_another_shape(settings, parent.model)
    if resumed and (changed := _differences(resumed, settings, _FREE_ON_RESUME)):
        raise KformerError(
            f"Cannot resume with changed settings: {changed}; restore them, or train into a new --out with --from."
        )
    return settings


def _for_new_run(
    asked: Settings,
    workload: auto_settings.Workload,
    parent: Settings | None,
    is_automatic: bool,
    below: list,
    above: list,
) -> Settings:
    automatic = auto_settings.choose(workload, asked.training) if is_automatic else {}
    given = flatten(above[0]) | flatten(above[1])
    rules_off = text_rules.turn_off_unsuited(workload.sample, parent, given)
    settings = _stack(Settings(), *below, automatic, rules_off, *above)
    last: dict[str, Any] = {}  # these depend on the other settings
    if not settings.training.steps and not settings.training.minutes:
        last["training.steps"] = auto_settings.default_steps(workload, settings.training)
    if is_automatic and _VALID_STEPS not in given:
        interval = auto_settings.valid_steps(workload, settings.training)
        last |= {_VALID_STEPS: interval} if interval != settings.training.valid_steps else {}
    if chosen := [
        f"{name}={value}" for name, value in (automatic | last).items() if name not in given
    ]:
        say(f"chosen for {workload.pairs:,} pairs and the length of this run: {', '.join(chosen)}")
    return settings.replace(last)


def _follow_new_length(
    resumed: Settings, extended: Settings, workload: auto_settings.Workload
) -> Settings:
    """An interval between validations that was chosen for a short run must not slow a longer one."""
    then, now = (
        auto_settings.valid_steps(workload, settings.training) for settings in (resumed, extended)
    )
    return (
        extended.replace({_VALID_STEPS: now})
        if resumed.training.valid_steps == then < now
        else extended
    )


def _warn_if_outgrown(
    resumed: Settings, extended: Settings, workload: auto_settings.Workload
) -> None:
    then, now = (
        auto_settings.choose(workload, s.training)["model.dropout"] for s in (resumed, extended)
    )
    if resumed.model.dropout == then < now:
        warn(
            f"this run keeps its model.dropout of {then}, and a new run of this length would get {now}; "
            "if validation stops improving, train into a new --out"
        )


def _stack(base: Settings, *layers: Mapping[str, Any]) -> Settings:
    values: dict[str, Any] = {}
    for layer in map(flatten, layers):
        if any(
            limit in layer for limit in _LIMITS
        ):  # `--minutes 5` replaces a recipe's steps, and the reverse
            values |= dict.fromkeys(_LIMITS)
        values |= layer
    return base.replace(values)


def starting_state(
    settings: Settings, data: Data, resumed: RunState | None, has_parent: bool
) -> RunState:
    if not resumed:
        return RunState(
            settings=settings,
            fingerprints=data.fingerprints,
            languages=data.languages,
            has_parent=has_parent,
        )
    for name, fingerprint in data.fingerprints.items():
        if fingerprint != resumed.fingerprints[name]:
            raise KformerError(
                f"Cannot resume, as the {name} data is not what this run began with; give the same corpus, "
                "or train into a new --out with --from."
            )
    return resumed.model_copy(update={"settings": settings})


def _refuse_another_shape(settings: Settings, parent: ModelConfig) -> None:
    if settings.training.embeddings:
        raise KformerError(
            "A model given with --from keeps its embeddings; leave training.embeddings out."
        )
    free = (
        "model.dropout",
        "model.vocab_size",
    )  # the latter is only a ceiling for a new vocabulary
    if changed := _differences(Settings(model=parent), Settings(model=settings.model), free):
        raise KformerError(
            f"A model given with --from keeps its shape, but {changed}; leave that setting out."
        )


def _differences(old: Settings, new: Settings, free: tuple[str, ...]) -> str:
    before = old.flat()
    return ", ".join(
        f"{name} was {before[name]} and is now {value}"
        for name, value in new.flat().items()
        if value != before[name] and not name.startswith(free)
    )
