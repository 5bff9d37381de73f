import re
from pathlib import Path

import pytest

from kformer import KformerError, ModelConfig
from kformer.config import Settings
from kformer.presets import PRESETS, parse_assignments
from kformer.training.auto_settings import Workload
from kformer.training.settings import UserSettings, resolve

ROOT = Path(__file__).parent.parent


def fresh(preset=None, recipe=None, flags=None):
    return resolve(UserSettings(preset, recipe, flags or {}), None, None)


def test_flags_beat_the_recipe_which_beats_the_preset(tmp_path):
    (recipe := tmp_path / "r.toml").write_text('preset = "big"\n[model]\nheads = 4\nd_ff = 100\n')
    model = fresh(None, recipe, parse_assignments(["model.heads=2"])).model
    assert (model.d_model, model.d_ff, model.heads) == (1024, 100, 2)
    assert fresh("base", recipe).model.d_model == 512


def test_one_limit_replaces_the_other():
    training = fresh("base", flags={"training.minutes": 3}).training
    assert (training.steps, training.minutes) == (None, 3)


def test_text_values_take_the_settings_type():
    values = [
        "training.tensorboard=true",
        "training.learning_rate=none",
        "model.norm='post'",
        "model.dropout=3e-1",
    ]
    settings = fresh(flags=parse_assignments(values))
    assert settings.training.tensorboard is True and settings.training.learning_rate is None
    assert (settings.model.norm, settings.model.dropout) == ("post", 0.3)


@pytest.mark.parametrize("preset", ["base", "big", "paper-small"])
def test_the_papers_presets_use_its_recipe(preset):
    settings = fresh(preset)
    training, decoding = settings.training, settings.decoding
    assert (settings.model.norm, training.learning_rate, training.warmup_steps) == (
        "post",
        None,
        4000,
    )
    assert (training.optimizer, training.schedule, training.weight_decay) == (
        "adam",
        "inverse_sqrt",
        0,
    )
    assert (
        resolve(
            UserSettings(preset, None, {"training.steps": 9}), None, None, Workload(300, 9000, True)
        ).model
        == settings.model
    )
    assert (training.label_smoothing, training.clip_norm, training.patience) == (0.1, None, 0)
    assert (decoding.beam_size, decoding.length_penalty, decoding.extra_length) == (4, 0.6, 50)
    assert preset == "paper-small" or training.batch_tokens * training.accumulate == 25_000


def test_every_preset_and_recipe_is_valid_and_distinct():
    assert len({fresh(preset) for preset in PRESETS}) == 5
    assert fresh(recipe=ROOT / "train/wmt14-base.toml") == fresh("base")
    assert fresh(recipe=ROOT / "train/multi30k.toml").training.minutes <= 15


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"model.dropuot": 0.1}, "did you mean model.dropout"),
        ({"heads": 2}, "did you mean model.heads"),
        ({"model.heads": 5}, r"d_model \(128\) is not a multiple of heads \(5\)"),
        ({"model.dropout": "lots"}, "model.dropout = 'lots'"),
        ({"training.steps": 0}, "training.steps = 0"),
        ({"training.minutes": float("nan")}, "training.minutes"),
        ({"model.norm": "side"}, "'post'"),
    ],
)
def test_bad_settings_are_named(flags, message):
    with pytest.raises(KformerError, match=message):
        fresh(flags=flags)


def test_bad_sources_of_settings_are_named(tmp_path):
    (tmp_path / "bad.toml").write_text("[model\n")
    for attempt, message in [
        (lambda: fresh("huge"), "choose one of default"),
        (lambda: fresh(recipe=tmp_path / "none.toml"), "none.toml"),
        (lambda: fresh(recipe=tmp_path / "bad.toml"), "line 1"),
        (lambda: parse_assignments(["model.heads"]), "KEY=VALUE"),
    ]:
        with pytest.raises(KformerError, match=message):
            attempt()


def test_a_resumed_run_keeps_its_settings_and_may_only_extend():
    old = fresh("medium", flags={"training.steps": 10})
    assert resolve(UserSettings(None, None, {}), old, None) == old
    assert resolve(UserSettings(None, None, {"training.steps": 20}), old, None).training.steps == 20
    with pytest.raises(KformerError, match=r"training\.seed was 0 and is now 1"):
        resolve(UserSettings(None, None, {"training.seed": 1}), old, None)


def test_fine_tuning_keeps_the_shape():
    parent = ModelConfig(vocab_size=300, d_model=24)
    assert resolve(
        UserSettings("big", None, {"model.dropout": 0.2}), None, Settings(model=parent)
    ).model == parent.model_copy(update={"dropout": 0.2})
    with pytest.raises(KformerError, match=r"model\.d_ff was 2048 and is now 64"):
        resolve(UserSettings(None, None, {"model.d_ff": 64}), None, Settings(model=parent))


def test_the_manual_lists_every_setting():
    listed = re.findall(
        r"^\| `(\w+\.\w+)` \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE
    )
    assert listed == list(Settings().flat())


@pytest.mark.parametrize("preset", PRESETS)
def test_the_manual_describes_each_preset(preset):
    model, training = fresh(preset).model, fresh(preset).training
    row = re.search(
        rf"^\| `{preset}` \|.*?\| (.*) \|$", (ROOT / "docs/settings.md").read_text(), re.MULTILINE
    )
    assert row[1].split(" | ") == [
        f"{model.encoder_layers}+{model.decoder_layers}",
        f"{model.d_model}, {model.d_ff}, {model.heads}",
        f"{model.vocab_size:,}",
        f"{training.batch_tokens * training.accumulate:,}",
        str(training.learning_rate or "the paper's"),
        f"{training.warmup_steps:,}",
    ]
