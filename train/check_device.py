"""A few minutes of training, resuming, translating and exporting on whatever device is present.

It needs no data and no network. Paste the report that it prints into a bug report.
"""

import argparse
import importlib.metadata
import itertools
import os
import platform
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

import kformer

ENGLISH = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
GERMAN = ["null", "eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht", "neun"]
MODEL = {
    "vocab_size": 400,
    "d_model": 64,
    "d_ff": 128,
    "encoder_layers": 2,
    "decoder_layers": 1,
    "dropout": 0.05,
}
SETTINGS = {"model": MODEL, "training.batch_tokens": 768, "training.warmup_steps": 30}
PACKAGES = ("kformer", "keras", "tensorflow", "tensorflow-text", "jax", "torch")
LEAST_BLEU = 70  # a CPU reaches more than 90


def digit_pairs(count: int, seed: int) -> list[tuple[str, str]]:
    """Return rows of spoken digits in English and German. Their lengths need two batch shapes."""
    generator = random.Random(seed)
    pairs = []
    for _ in range(count):
        digits = generator.choices(range(10), k=generator.randint(4, 10))
        english = " ".join(ENGLISH[digit] for digit in digits)
        german = " ".join(GERMAN[digit] for digit in digits)
        pairs.append((english, german))
    return pairs


class Record(keras.callbacks.Callback):
    """Records the loss of each training step, and the time at which it ended."""

    def __init__(self) -> None:
        super().__init__()
        self.losses: list[float] = []
        self.ends: list[float] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        """Record a step."""
        self.losses.append(float(logs["loss"]))
        self.ends.append(time.monotonic())


def train(out: Path, steps: int, xla: str, precision: str = "float32") -> str:
    """Train up to `steps`, from the folder's checkpoint if it has one, and say how it went."""
    resuming = out.exists()
    record = Record()
    settings = SETTINGS | {"training": {"steps": steps, "xla": xla, "precision": precision}}
    kformer.train(
        digit_pairs(4000, seed=0),
        valid=digit_pairs(20, seed=1),
        out=out,
        settings=settings,
        resume=True,
        callbacks=[record],
    )
    losses = f"loss {record.losses[0]:.2f} to {record.losses[-1]:.2f}"
    if resuming and len(record.losses) >= steps:
        raise RuntimeError("the run started again from step 0")
    if not resuming and record.losses[-1] > 0.9 * record.losses[0]:
        raise RuntimeError(f"it did not learn: {losses}")
    gaps = [later - earlier for earlier, later in itertools.pairwise(record.ends)]
    pace = f"{1000 * statistics.median(gaps):.0f} ms a step"
    mode = "with XLA" if record.model.jit_compile else "without XLA"
    return f"{len(record.losses)} steps {mode}, {losses}, {pace}"


def translate(run: Path) -> str:
    """Check that the trained model translates new rows well, and return its score in words."""
    bleu = kformer.load(run).evaluate(digit_pairs(100, seed=2)).bleu
    if bleu < LEAST_BLEU:
        raise RuntimeError(f"BLEU is {bleu:.1f}, and should be above {LEAST_BLEU}")
    return f"BLEU {bleu:.1f} on rows of digits"


def export(run: Path) -> str:
    """Check that the trained model exports, and say so.

    `kformer.export` itself reloads the SavedModel and compares its translations with Python's.
    """
    version = kformer.export(run, run / "serving")
    return f"version {version.name} reloads and translates as Python does"


def outcome(name: str, check: Callable[[], str]) -> str:
    """Run one check, and return its line of the report: status, name, time and details."""
    began = time.monotonic()
    try:
        detail = check()
        status = "ok"
    except Exception as error:  # the later checks may still work, and the report should say so
        text = " ".join(f"{type(error).__name__}: {error}".split())
        status = "n/a" if "unsafe under MirroredStrategy" in text else "FAILED"
        detail = text if len(text) < 600 else f"{text[:200]} ... {text[-400:]}"
    return f"{status:<7}{name:<16}{time.monotonic() - began:4.0f} s  {detail}"


def machine() -> list[str]:
    """Return the report's lines about the machine, its packages and its GPUs."""
    query = [
        "nvidia-smi",
        "--query-gpu=name,memory.total,compute_cap,driver_version",
        "--format=csv,noheader",
    ]
    try:
        gpus = subprocess.run(query, capture_output=True, text=True, timeout=30).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        gpus = ""
    versions = [
        f"{name} {found.version}"
        for name in PACKAGES
        for found in importlib.metadata.distributions(name=name)
    ]
    return [
        f"Python {platform.python_version()} on {platform.platform()}, {os.cpu_count()} cores",
        ", ".join(dict.fromkeys(versions)),
        f"GPUs in the machine: {gpus or 'none'}",
        f"backend {keras.backend.backend()}, which computes on {keras.ops.ones(1).device}",
    ]


def main() -> None:
    """Run every check, print the report, and exit with status 1 if any check failed."""
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="KERAS_BACKEND chooses the backend."
    )
    parser.add_argument(
        "--xla",
        choices=("auto", "true", "false"),
        default="auto",
        help="in training and translating",
    )
    xla = parser.parse_args().xla
    if xla != "auto":
        os.environ["KFORMER_XLA"] = xla
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "float32")
        checks = {
            "train": lambda: train(run, 200, xla),
            "resume": lambda: train(run, 400, xla),
            "translate": lambda: translate(run),
            "export": lambda: export(run),
            "mixed_bfloat16": lambda: train(Path(scratch, "bfloat16"), 40, xla, "mixed_bfloat16"),
            "mixed_float16": lambda: train(Path(scratch, "float16"), 40, xla, "mixed_float16"),
        }
        outcomes = [outcome(name, check) for name, check in checks.items()]
    print("\nkformer device report", *machine(), *outcomes, sep="\n")
    sys.exit(any(line.startswith("FAILED") for line in outcomes))


if __name__ == "__main__":
    main()
