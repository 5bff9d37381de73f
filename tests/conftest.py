"""Fixtures import Keras only when used, so that the tests of text alone start quickly."""

import fcntl
import gc
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from kformer.cli.main import main

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The models are tiny, so compiling costs XLA more than running.
# With two workers, each has one core for torch.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
)
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.set_threshold(
    100_000, 20, 100
)  # tracing makes so many objects that collecting took a fifth of its time
signal.signal(
    signal.SIGINT, signal.default_int_handler
)  # a shell starts background jobs with it ignored


def shared_folder(tmp_path_factory):
    """Return the folder that all workers share.

    `.ci/run` names one for all its stages, on whichever backend.
    """
    if "KFORMER_TESTS_SHARE" in os.environ:
        return Path(os.environ["KFORMER_TESTS_SHARE"])
    if "PYTEST_XDIST_WORKER" in os.environ:
        return tmp_path_factory.getbasetemp().parent
    return tmp_path_factory.getbasetemp()


@pytest.fixture(autouse=True)
def keep_collections_short():
    """Set aside what outlives a test.

    Keras and each run call `gc.collect`, which would walk all earlier graphs.
    """
    yield
    gc.collect()
    gc.freeze()


def made_once(tmp_path_factory, name, make):
    """Return a folder that the first test to ask for it makes, and all others share.

    Do not change it.
    """
    base = shared_folder(tmp_path_factory)
    with (base / f"{name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (base / name).exists():
            shutil.rmtree(base / f"{name}.new", ignore_errors=True)  # what a failed attempt left
            make(base / f"{name}.new")
            (base / f"{name}.new").rename(base / name)
    return base / name


@pytest.fixture(scope="session")
def tokenizer():
    import kformer
    from kformer.data.synthetic import generate

    return kformer.Tokenizer.train(generate(500), vocab_size=400)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a finished run, which has mostly learnt the synthetic grammar.

    Do not change it.
    """
    import kformer
    from tests.helpers import TRAINING

    settings = {
        "model.norm": "pre",
        "model": {
            "vocab_size": 700,
            "d_model": 48,
            "d_ff": 96,
            "encoder_layers": 1,
            "decoder_layers": 1,
            "dropout": 0,
        },
        "training": {
            "batch_tokens": 768,
            "learning_rate": 0.01,
            "warmup_steps": 60,
            "valid_steps": 200,
        },
        "training.checkpoint_steps": 25,
        "training.tensorboard": True,
        "data.held_out": 50,
    }
    return made_once(
        tmp_path_factory,
        "trained",
        lambda out: kformer.train(
            TRAINING, out=out, preset="paper-small", steps=400, settings=settings
        ),
    )


@pytest.fixture
def run(trained, tmp_path):
    """A copy of `trained`, to change."""
    return shutil.copytree(trained, tmp_path / "run")


@pytest.fixture(scope="session")
def translator(trained):
    import kformer

    return kformer.load(trained)


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    import kformer

    return made_once(tmp_path_factory, "serving", lambda out: kformer.export(trained, out)) / "1"


@pytest.fixture(scope="session")
def shipped_export(tmp_path_factory):
    """The shipped model as a SavedModel."""
    import kformer
    from tests.helpers import PRETRAINED

    return made_once(tmp_path_factory, "shipped", lambda out: kformer.export(PRETRAINED, out)) / "1"


@pytest.fixture
def here(monkeypatch, capsys):
    """The command in this process, which spares the import of TensorFlow."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["kformer", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    """Gives the model folder of a tiny checkpoint, by name.

    The checkpoint lies beside it. Change neither.
    Each backend makes its own, since importing assigns to that backend's variables.
    """
    import keras

    import kformer
    from tests.importing import checkpoints

    def folder_of(name):
        def make(out):
            kformer.import_model(
                checkpoints.write(name, out / "checkpoint"),
                out / "model",
                **checkpoints.languages(name),
            )

        return made_once(tmp_path_factory, f"{name}-on-{keras.backend.backend()}", make) / "model"

    return folder_of


@pytest.fixture
def shouting(monkeypatch):
    """Every model that is loaded translates into capitals, at once.

    Set its `translate` for another result.
    """
    import kformer
    from tests.documents.fakes import Fake

    def load(folder):
        fake.loads += 1
        translator = fake.real_load(folder)
        translator.search = lambda texts, **_: fake(list(texts))
        return translator

    fake = Fake()
    fake.loads, fake.real_load = 0, kformer.load
    monkeypatch.setattr(kformer, "load", load, raising=False)
    monkeypatch.setattr("kformer.translator.load", load)
    return fake
