import random
import re
import signal
import time

import numpy as np
import pytest

import kformer
from tests.helpers import TINY, TRAINING, cli, finish, set_flags, start_python, weights_of, write_corpus

pytestmark = pytest.mark.slow


def command(tmp_path, out, *more):
    settings = TINY | {"training.checkpoint_steps": 10, "training.valid_steps": 40, "model.dropout": 0.2}
    corpus = write_corpus(tmp_path, TRAINING[:300])
    return ["train", *corpus, "--out", tmp_path / out, "--seed", 3, *set_flags(settings), *more]


def start_and_wait_for(path, arguments):
    process = start_python("-m", "kformer", *arguments)
    while not path.exists():
        assert process.poll() is None, process.stderr.read().decode()
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path, backend):
    flags = ["--steps", 100, "--backend", backend]
    cli(*command(tmp_path, "whole", *flags))

    generator = random.Random(backend)
    first = tmp_path / f"cut/checkpoints/step-{generator.randrange(40, 60, 10)}"
    process = start_and_wait_for(first, command(tmp_path, "cut", *flags))
    time.sleep(generator.uniform(0, 0.2))
    process.kill()
    finish(process, status=-signal.SIGKILL)

    _, err = cli(*command(tmp_path, "cut", *flags, "--resume"))
    assert 40 <= int(re.search(r"resumed from step (\d+)", err)[1]) < 100
    for part in (".", "checkpoints/step-100"):
        np.testing.assert_allclose(
            weights_of(tmp_path / "cut" / part), weights_of(tmp_path / "whole" / part), atol=1e-5
        )


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGINT, 130)])
def test_a_signal_saves_and_leaves_a_usable_model(tmp_path, number, status):
    process = start_and_wait_for(tmp_path / "run/checkpoints/step-10", command(tmp_path, "run", "--minutes", 5))
    process.send_signal(number)
    _, err = finish(process, status=status)
    step = re.search(r"saved step (\d+)", err)[1]
    assert (tmp_path / f"run/checkpoints/step-{step}").is_dir() and "Traceback" not in err
    assert kformer.load(tmp_path / "run").translate("The baker")
