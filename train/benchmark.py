"""Measure training speed on a CPU: kformer on each backend, against other tools.

Those are keras-nlp's layers, torch.nn.Transformer and OpenNMT-tf. Every contender is a process of
its own, with the same batches of Multi30k, the same shape, dropout in the same places, Adam, label
smoothing and all cores. Each makes one pass to warm up. Then they take turns at timed passes.

`--sizes t5-small` fine-tunes that model, with kformer's defaults and against transformers on torch.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import kformer

CONTENDERS = Path(__file__).with_name("contenders")
BATCH_TOKENS = 1536
# The faster setting for all that use TensorFlow. `kformer train` sets it too.
ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "1"}
DEFAULT_SHAPE = {
    "d_model": 128,
    "d_ff": 256,
    "heads": 4,
    "encoder_layers": 3,
    "decoder_layers": 2,
    "norm": "pre",
}
T5 = "t5-small"
T5_PAIRS = 120
T5_BATCH_TOKENS = 768  # kformer's default for fine-tuning on a CPU


class Size(NamedTuple):
    """A model to train from scratch, and the number of pairs in one pass."""

    shape: dict[str, Any]
    vocab_size: int
    pairs: int


SIZES = {
    "default": Size(shape=DEFAULT_SHAPE, vocab_size=4000, pairs=2000),
    "base": Size(shape={}, vocab_size=37000, pairs=120),
}


class Contender(NamedTuple):
    """How to start a contender: its script in `contenders/`, its variables and its Python."""

    script: str
    environment: dict[str, str]
    python: str | Path = sys.executable


def prepare(data: Path, size: str, job: Path, t5: str) -> tuple[int, float]:
    """Write the model and the batches that the contenders read into the folder `job`.

    Return the number of target tokens in a pass, without padding, and its matrix work in FLOP.
    """
    multi30k = kformer.read_corpus(data / "train.en.gz", data / "train.de.gz")
    corpus = [pair for pair in multi30k if min(map(len, pair)) > 9]
    if size == T5:
        pair_count = T5_PAIRS
        batch_tokens = T5_BATCH_TOKENS
        imported = kformer.import_model(t5, out=job / "model", to="de")
        tokenizer = imported.tokenizer
        model = imported.model
    else:
        shape, vocab_size, pair_count = SIZES[size]
        batch_tokens = BATCH_TOKENS
        tokenizer = kformer.Tokenizer.train(corpus, vocab_size)
        model = kformer.Transformer(kformer.ModelConfig(vocab_size=len(tokenizer), **shape))
        kformer.save(model, tokenizer, job / "model")

    pairs = random.Random(0).sample(corpus, pair_count)
    batches = []
    for inputs, labels, _ in kformer.batches(pairs, tokenizer, batch_tokens):
        parts = (inputs["source"], inputs["target"], labels)
        batches.append([np.asarray(part).tolist() for part in parts])
    content = {
        "model": model.config.model_dump(),
        "pairs": pairs,
        "batches": batches,
        "batch_tokens": batch_tokens,
        "checkpoint": t5 if size == T5 else None,
    }
    (job / "job.json").write_text(json.dumps(content))

    source_tokens = sum(int(np.count_nonzero(source)) for source, _, _ in batches)
    target_tokens = sum(int(np.count_nonzero(labels)) for _, _, labels in batches)
    return target_tokens, matrix_work(model, source_tokens, target_tokens)


def matrix_work(model: kformer.Transformer, source_tokens: int, target_tokens: int) -> float:
    """Return the FLOP of training on these tokens: 6 for each weight that a token meets.

    A source token meets the encoder, and the keys' and values' projections in cross-attention. A
    target token meets the rest.
    """
    cross_attention = 2 * model.config.d_model**2 * model.config.decoder_layers
    source_weights = model.encoder.count_params() + cross_attention
    target_weights = model.count_params() - source_weights
    return 6.0 * (source_tokens * source_weights + target_tokens * target_weights)


def contenders_for(size: str, opennmt: Path) -> dict[str, Contender]:
    """Return the contenders at one size, by name. kformer runs on each installed backend."""
    contenders = {}
    for backend in ("tensorflow", "jax", "torch"):
        if importlib.util.find_spec(backend):
            environment = {"KERAS_BACKEND": backend} | ONEDNN
            contenders[f"kformer-{backend}"] = Contender("with_kformer.py", environment)
    if size == T5:
        return contenders | {"transformers": Contender("with_transformers.py", {})}
    return contenders | {
        "keras-nlp": Contender("with_keras_nlp.py", {"KERAS_BACKEND": "tensorflow"} | ONEDNN),
        "torch": Contender("with_torch.py", {}),
        "opennmt-tf": Contender("with_opennmt.py", ONEDNN, python=opennmt / "bin/python"),
    }


def install_opennmt(environment: Path) -> None:
    """Install OpenNMT-tf in a virtual environment of its own, unless it is there already.

    It needs TensorFlow 2.13 or older, and so Python 3.11 or older.
    """
    if list(environment.glob("lib/*/site-packages/opennmt")):
        return
    print(f"installing OpenNMT-tf in {environment}", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    python = str(environment / "bin/python")
    command = [python, "-m", "pip", "install", "--quiet", "OpenNMT-tf[tensorflow]==2.32.0"]
    subprocess.run(command, check=True, stdout=sys.stderr)


def race(contenders: dict[str, Contender], job: Path, rounds: int) -> dict[str, list[dict]]:
    """Let the contenders take turns, and return what each reported of its timed passes.

    Each answers with a line of JSON after every pass, and then waits for a line before the next.
    """
    processes: dict[str, Any] = {}
    results: dict[str, list[dict]] = {name: [] for name in contenders}

    def read_answer(name: str) -> dict:
        line = processes[name].stdout.readline()
        if not line:
            log = (job / f"{name}.log").read_text()
            sys.exit(f"{name} failed:\n{log[-3000:]}")
        return json.loads(line)

    with contextlib.ExitStack() as stack:
        for name, contender in contenders.items():
            print(f"warming up {name}", file=sys.stderr)
            log_file = stack.enter_context((job / f"{name}.log").open("w"))
            processes[name] = subprocess.Popen(
                [contender.python, CONTENDERS / contender.script, job],
                env=os.environ | contender.environment,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log_file,
            )
            stack.callback(processes[name].kill)
            read_answer(name)
        for _ in range(rounds):
            for name, process in processes.items():
                process.stdin.write(b"\n")
                results[name].append(read_answer(name))
    return results


def matrix_peak() -> float:
    """Return the best FLOP/s that this machine reaches in a large float32 matrix product."""
    import tensorflow as tf

    matrix = tf.random.normal((2048, 2048))
    seconds = []
    for _ in range(10):
        began = time.perf_counter()
        tf.matmul(matrix, matrix)
        seconds.append(time.perf_counter() - began)
    return 2 * 2048**3 / min(seconds)


def summarise(passes: list[dict], tokens: int, work: float, peak: float) -> dict[str, float]:
    """Return one contender's speed and memory, from the reports of its passes."""
    seconds = [timed_pass["seconds"] for timed_pass in passes]
    return {
        "tokens_per_second": tokens / statistics.median(seconds),
        "slowest": tokens / max(seconds),
        "fastest": tokens / min(seconds),
        "share_of_peak": work / statistics.median(seconds) / peak,
        "peak_memory_mb": passes[-1]["peak_memory_mb"],
    }


def speed_ratios(results: dict[str, dict[str, float]]) -> dict[str, float]:
    """Return how many times as fast as each other tool kformer is on tensorflow, if that ran."""
    if "kformer-tensorflow" not in results:
        return {}
    ours = results["kformer-tensorflow"]["tokens_per_second"]
    return {
        name: ours / result["tokens_per_second"]
        for name, result in results.items()
        if not name.startswith("kformer")
    }


def show(report: dict) -> None:
    """Print the report, with a Markdown table for each size."""
    print(f"Matrix peak: {report['peak_gflops']:.0f} GFLOP/s on {os.cpu_count()} cores")
    for size, results in report["sizes"].items():
        print(f"\n| {size} | Target tokens/s | Range | Share of peak | Peak memory |")
        print("|---|---|---|---|---|")
        for name, result in results.items():
            cells = [
                name,
                f"{result['tokens_per_second']:,.0f}",
                f"{result['slowest']:,.0f} to {result['fastest']:,.0f}",
                f"{result['share_of_peak']:.0%}",
                f"{result['peak_memory_mb']:,.0f} MB",
            ]
            print(f"| {' | '.join(cells)} |")
    for name, ratio in report["ratios"].items():
        print(f"At the default size, kformer on tensorflow is {ratio:.2f} times as fast as {name}.")


def main() -> None:
    """Race the contenders at each size, and print the report."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="Multi30k's folder, as train/multi30k.py leaves it"
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--sizes", nargs="+", choices=[*SIZES, T5], default=list(SIZES))
    parser.add_argument("--only", nargs="+", help="some of the contenders, by name")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--opennmt", type=Path, default=Path(__file__).parent.parent / ".venv-opennmt"
    )
    parser.add_argument(
        "--t5", default="google-t5/t5-small", help="where t5-small is: a Hub id or a folder"
    )
    arguments = parser.parse_args()

    peak = matrix_peak()
    sizes = {}
    for size in arguments.sizes:
        contenders = contenders_for(size, arguments.opennmt)
        if arguments.only:
            contenders = {name: contenders[name] for name in contenders if name in arguments.only}
        if "opennmt-tf" in contenders:
            install_opennmt(arguments.opennmt)
        with tempfile.TemporaryDirectory() as job:
            tokens, work = prepare(arguments.data, size, Path(job), arguments.t5)
            results = race(contenders, Path(job), arguments.rounds)
        sizes[size] = {
            name: summarise(passes, tokens, work, peak) for name, passes in results.items()
        }

    ratios = speed_ratios(sizes.get("default", {}))
    report = {"peak_gflops": peak / 1e9, "sizes": sizes, "ratios": ratios}
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        show(report)


if __name__ == "__main__":
    main()
