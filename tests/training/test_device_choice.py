"""Several devices train only where that is likely to be faster, or where the user asks."""

import pytest

import kformer
from kformer.backend.devices import Devices
from kformer.config import TrainingConfig
from kformer.training.device_choice import choose_devices

FOUR = Devices(tuple(f"GPU:{i}" for i in range(4)))


@pytest.mark.parametrize(
    ("parameters", "training", "count", "reason"),
    [
        (1_200_000, {}, 1, "more would probably be slower"),  # the default preset
        (60_000_000, {}, 1, "training.devices=all uses them all"),  # t5-small
        (1_200_000, {"batch_tokens": 25_000}, 1, "slower"),
        (65_000_000, {"batch_tokens": 4096}, 2, "slower"),
        (65_000_000, {"batch_tokens": 25_000}, 4, "large enough"),  # the paper's base
        (65_000_000, {"batch_tokens": 25_000, "precision": "mixed_float16"}, 1, "unsafe"),
        (1_200_000, {"devices": "all"}, 4, "asks"),
        (1_200_000, {"devices": "3"}, 3, "asks"),
    ],
)
def test_the_choice_and_its_reason(capsys, parameters, training, count, reason):
    chosen = choose_devices(FOUR, TrainingConfig(**training), parameters)
    assert chosen.names == FOUR.names[:count]
    said = capsys.readouterr().err
    assert f"using {count} of 4 devices" in said and reason in said


def test_more_devices_than_there_are_is_refused():
    with pytest.raises(
        kformer.KformerError, match=r"training\.devices is 5, but there is only .*GPU:3"
    ):
        choose_devices(FOUR, TrainingConfig(devices=5), 1)


def test_several_processes_use_every_device():
    cluster = Devices(FOUR.names, processes=2)
    assert choose_devices(cluster, TrainingConfig(), 1) == cluster
    with pytest.raises(kformer.KformerError, match="several processes"):
        choose_devices(cluster, TrainingConfig(devices=1), 1)
