"""What is chosen for a corpus, and how many steps for a time."""

from types import SimpleNamespace

import pytest

from kformer.backend.devices import Devices
from kformer.config import Settings
from kformer.training.auto_settings import Workload
from kformer.training.run.checkpoints import RunState
from kformer.training.run.time_budget import TimeBudget
from kformer.training.settings import UserSettings, resolve
from tests.helpers import ROOT

PACES = {
    "even": lambda _: 0.1,
    "slowing": lambda now: 0.1 if now < 300 else 0.25,
    "slow": lambda _: 7.0,
    "compiling at first": lambda now: 25 if now < 190 else 0.1,
}


def chosen(pairs, flags=None, preset=None, on_cpu=True):
    return resolve(
        UserSettings(preset, None, flags or {}), None, None, Workload(pairs, 65 * pairs, on_cpu)
    )


def test_a_larger_corpus_gets_more_pieces_more_steps_and_less_dropout(capsys):
    small, middle, large = (chosen(pairs) for pairs in (300, 30_000, 4_000_000))
    assert small.model.vocab_size < middle.model.vocab_size < large.model.vocab_size
    assert small.training.steps < middle.training.steps < large.training.steps
    assert small.model.dropout > middle.model.dropout >= large.model.dropout
    assert large.model == chosen(4_000_000, {"model.dropout": large.model.dropout}, "medium").model
    assert f"training.steps={small.training.steps}" in capsys.readouterr().err.splitlines()[0]


def test_a_short_budget_keeps_the_model_small_and_a_long_one_adds_dropout():
    assert chosen(4_000_000, {"training.minutes": 10}).model.d_model == chosen(300).model.d_model
    short, long = (chosen(30_000, {"training.minutes": minutes}) for minutes in (2, 120))
    assert short.model.dropout < long.model.dropout and long.training.steps is None


def test_a_long_run_on_a_small_corpus_gets_the_pretrained_models_recipe():
    recipe = resolve(
        UserSettings(None, ROOT / "train/multi30k-long.toml", {}),
        None,
        None,
        Workload(29_000, 65 * 29_000, True),
    )
    long = chosen(
        29_000,
        {"training.minutes": recipe.training.minutes, "training.average": recipe.training.average},
    )
    assert (long.model, long.training) == (recipe.model, recipe.training)
    assert resolve(UserSettings("default", None, {}), long, None).model == long.model
    assert not chosen(29_000, {"training.minutes": 10}).training.r_drop


def test_an_imported_model_gets_a_recipe_for_its_size_and_device():
    parent = Settings().replace(
        {"model.dropout": 0.3, "decoding": {"beam_size": 6, "protect": True, "recase": True}}
    )
    cpu, gpu, unlimited = (
        resolve(
            UserSettings(None, None, flags),
            None,
            parent,
            Workload(
                5000, 45 * 5000, on_cpu, parent_parameters=60_000_000, parent_is_imported=True
            ),
        )
        for flags, on_cpu in (
            ({"training.minutes": 10}, True),
            ({"training.minutes": 10}, False),
            ({}, True),
        )
    )
    assert (
        cpu.decoding == parent.decoding
        and cpu.training.optimizer == gpu.training.optimizer == "damped_adam"
    )
    assert (
        0 < cpu.model.dropout < gpu.model.dropout
        and cpu.training.batch_tokens < gpu.training.batch_tokens
    )
    assert (
        cpu.training.checkpoint_minutes > 1
        and unlimited.training.steps < chosen(5000).training.steps / 4
    )
    assert resolve(UserSettings("default", None, {}), cpu, cpu) == cpu


@pytest.mark.parametrize("dropout", [0.01, 0.3])  # the latter would have been chosen anyway
def test_what_the_user_sets_wins_and_is_not_announced(capsys, dropout):
    assert chosen(300, {"model.dropout": dropout}).model.dropout == dropout
    assert "dropout" not in capsys.readouterr().err


@pytest.mark.parametrize("preset", [None, "default"])
@pytest.mark.parametrize("pairs", [300, 4_000_000])
def test_a_resumed_run_keeps_what_was_chosen(pairs, preset):
    first = chosen(pairs)
    again = resolve(
        UserSettings(preset, None, {"training.minutes": 1}),
        first,
        None,
        Workload(pairs, 65 * pairs, True),
    )
    assert again == first.replace({"training.minutes": 1, "training.steps": None})


@pytest.mark.parametrize(("minutes", "warned"), [(3, False), (30, True)])
def test_a_run_that_outgrows_its_dropout_says_so(capsys, minutes, warned):
    first = chosen(30_000, {"training.minutes": 2})
    again = resolve(
        UserSettings(None, None, {"training.minutes": minutes}),
        first,
        None,
        Workload(30_000, 65 * 30_000, True),
    )
    assert again.model == first.model and ("warning" in capsys.readouterr().err) == warned


def end_of_ten_minutes(monkeypatch, pace, validation, valid_steps=500):
    """The last step of a simulated run, and the time at which its last validation ends."""
    now = 20.0  # starting took this long
    monkeypatch.setattr(
        "kformer.training.run.time_budget.time", SimpleNamespace(monotonic=lambda: now)
    )
    settings = Settings().replace(
        {"training": {"minutes": 10, "average": 1, "valid_steps": valid_steps}}
    )
    state = RunState(settings=settings, fingerprints={})
    budget = TimeBudget(state, 0.0, 15_000 if pace(0) != 7 else 100, Devices(("CPU:0",)), None)
    while state.step < budget.last_step:
        now += pace(now)
        state.batches += 1
        budget.count_step()
        budget.plan()
        if (
            state.step % valid_steps == 0
            and state.step < budget.last_step
            and budget.has_time_to_validate
        ):
            now += validation
            budget.count_validation(validation)
    return state.step, now + validation


@pytest.mark.parametrize("pace", PACES.values(), ids=PACES)
@pytest.mark.parametrize("validation", [1, 25])
def test_the_plan_fills_the_time_whatever_the_speed(monkeypatch, pace, validation):
    steps, end = end_of_ten_minutes(monkeypatch, pace, validation)
    assert (
        560 <= end <= (600 if steps > 500 else 620)
    )  # with no validation yet, its time is a guess


def test_a_validation_near_the_end_does_not_end_the_run_early(monkeypatch):
    ends = [
        end_of_ten_minutes(monkeypatch, lambda _: 1.6, 27, valid_steps)[1]
        for valid_steps in range(30, 90)
    ]
    assert min(ends) >= 600 - 8 and max(ends) <= 600


def simulate(monkeypatch, minutes, compiles, pace=0.02):
    """A run in which the steps in `compiles` each take 20 s.

    Gives the first plan, the last step and the end's time.
    """
    now, plans = 10.0, []
    monkeypatch.setattr(
        "kformer.training.run.time_budget.time", SimpleNamespace(monotonic=lambda: now)
    )
    settings = {
        "training": {"minutes": minutes, "average": 1, "warmup_steps": 100, "valid_steps": 10**6}
    }
    state = RunState(settings=Settings().replace(settings), fingerprints={})
    budget = TimeBudget(state, 0.0, 100, Devices(("GPU:0",)), None)
    while state.step < budget.last_step:
        now += 20 if state.step in compiles else pace
        if state.step in compiles:
            budget.count_compilation(20, sum(step > state.step for step in compiles))
        state.batches += 1
        budget.count_step()
        if budget.plan():
            plans.append(budget.last_step)
    return plans[0], state.step, now


def test_compiling_changes_neither_the_pace_nor_the_first_plan(monkeypatch, capsys):
    first, last, end = simulate(monkeypatch, 5, compiles={0, 1, 2, 3, 60, 400})
    assert first == pytest.approx(last, rel=0.03) and last == pytest.approx(
        (300 - 10 - 9 - 120) / 0.02, rel=0.03
    )
    assert 285 < end < 300 and not capsys.readouterr().err


@pytest.mark.parametrize(("minutes", "pace"), [(0.5, 0.02), (2, 1.0)])
def test_too_short_a_budget_is_warned_of_once(monkeypatch, capsys, minutes, pace):
    assert simulate(monkeypatch, minutes, {0, 1}, pace)[1] < 200
    assert capsys.readouterr().err.count(f"warning: --minutes {minutes:g} is too short") == 1


def test_a_short_run_validates_often_enough_for_a_curve_and_a_longer_resumption_does_not():
    def interval(flags, resumed=None):
        return resolve(
            UserSettings(None, None, flags), resumed, None, Workload(5000, 65 * 5000, True)
        ).training.valid_steps

    assert [interval({"training.steps": steps}) for steps in (5, 200, 20_000)] == [10, 50, 1000]
    assert interval({"training.minutes": 1}) < 100
    assert interval({"training.steps": 200, "training.valid_steps": 150}) == 150
    assert interval({"training.steps": 200, "training.patience": 2}) == 1000
    assert interval({"training.steps": 20_000}, chosen(5000, {"training.steps": 200})) == 1000
    assert (
        interval(
            {"training.steps": 20_000},
            chosen(5000, {"training.steps": 200, "training.valid_steps": 7}),
        )
        == 7
    )


@pytest.mark.parametrize(
    ("is_post_norm", "rate"), [(False, 0.001), (True, 0.0001)], ids=["T5", "Marian"]
)
def test_adam_gets_a_rate_of_its_own_on_an_imported_model(is_post_norm, rate):
    workload = Workload(
        5000,
        45 * 5000,
        True,
        parent_parameters=60_000_000,
        parent_is_imported=True,
        parent_is_post_norm=is_post_norm,
    )
    adam = resolve(
        UserSettings(None, None, {"training.optimizer": "adam"}), None, Settings(), workload
    ).training
    assert (adam.optimizer, adam.learning_rate) == ("adam", rate)
