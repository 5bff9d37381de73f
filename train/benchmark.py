"""Training speed on a CPU: kformer on each backend against keras-nlp's layers, torch.nn.Transformer and OpenNMT-tf.

Every contender is a process of its own, with the same batches of Multi30k, the same shape, dropout in the same
places, Adam, label smoothing and all cores. Each makes one pass to warm up. Then they take turns at timed passes.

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
from typing import Any

import numpy as np

import kformer

CONTENDERS = Path(__file__).with_name("contenders")
BATCH_TOKENS = 1536
ONEDNN = {
    "TF_ENABLE_ONEDNN_OPTS": "1"
}  # the faster setting for all that use TensorFlow; `kformer train` sets it too
DEFAULT_SHAPE = {
    "d_model": 128,
    "d_ff": 256,
    "heads": 4,
    "encoder_layers": 3,
    "decoder_layers": 2,
    "norm": "pre",
}
SIZES: dict[str, tuple[dict[str, Any], int, int]] = {  # shape, pieces, and pairs in a pass
    "default": (DEFAULT_SHAPE, 4000, 2000),
    "base": ({}, 37000, 120),
}
T5, T5_PAIRS, T5_BATCH_TOKENS = (
    "t5-small",
    120,
    768,
)  # the batch is kformer's default for fine-tuning on a CPU


def prepare(data: Path, size: str, job: Path, t5: str) -> tuple[int, float]:
    """Write what the contenders read. Gives a pass's real target tokens, and its matrix work in FLOP."""
    corpus = [
        pair
        for pair in kformer.read_corpus(data / "train.en.gz", data / "train.de.gz")
        if min(map(len, pair)) > 9
    ]
    if size == T5:
        count, batch_tokens = T5_PAIRS, T5_BATCH_TOKENS
        imported = kformer.import_model(t5, out=job / "model", to="de")
        model, tokenizer = imported.model, imported.tokenizer
    else:
        (shape, vocab_size, count), batch_tokens = SIZES[size], BATCH_TOKENS
        tokenizer = kformer.Tokenizer.train(corpus, vocab_size)
        model = kformer.Transformer(kformer.ModelConfig(vocab_size=len(tokenizer), **shape))
        kformer.save(model, tokenizer, job / "model")
    config, pairs = model.config, random.Random(0).sample(corpus, count)
    batches = [
        [np.asarray(part).tolist() for part in (inputs["source"], inputs["target"], labels)]
        for inputs, labels, _ in kformer.batches(pairs, tokenizer, batch_tokens)
    ]
    content = {
        "model": config.model_dump(),
        "pairs": pairs,
        "batches": batches,
        "batch_tokens": batch_tokens,
    }
    (job / "job.json").write_text(json.dumps(content | {"checkpoint": t5 if size == T5 else None}))

    source, target = (
        sum(int(np.count_nonzero(batch[side])) for batch in batches) for side in (0, 2)
    )
    per_source = model.encoder.count_params() + 2 * config.d_model**2 * config.decoder_layers
    return target, 6.0 * (source * per_source + target * (model.count_params() - per_source))


def commands(size: str, opennmt: Path) -> dict[str, tuple[list[Any], dict[str, str]]]:
    """Each contender's command and environment."""
    backends = [name for name in ("tensorflow", "jax", "torch") if importlib.util.find_spec(name)]
    found: dict[str, tuple[list[Any], dict[str, str]]] = {
        f"kformer-{name}": (
            [sys.executable, CONTENDERS / "with_kformer.py"],
            {"KERAS_BACKEND": name} | ONEDNN,
        )
        for name in backends
    }
    if size == T5:
        return found | {"transformers": ([sys.executable, CONTENDERS / "with_transformers.py"], {})}
    found["keras-nlp"] = (
        [sys.executable, CONTENDERS / "with_keras_nlp.py"],
        {"KERAS_BACKEND": "tensorflow"} | ONEDNN,
    )
    found["torch"] = [sys.executable, CONTENDERS / "with_torch.py"], {}
    found["opennmt-tf"] = [opennmt / "bin/python", CONTENDERS / "with_opennmt.py"], ONEDNN
    return found


def install_opennmt(environment: Path) -> None:
    """It needs TensorFlow 2.13 or older, and so Python 3.11 or older."""
    if not list(environment.glob("lib/*/site-packages/opennmt")):
        print(f"installing OpenNMT-tf in {environment}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        pip = [
            str(environment / "bin/python"),
            "-m",
            "pip",
            "install",
            "--quiet",
            "OpenNMT-tf[tensorflow]==2.32.0",
        ]
        subprocess.run(pip, check=True, stdout=sys.stderr)


def race(
    contenders: dict[str, tuple[list[Any], dict[str, str]]], job: Path, rounds: int
) -> dict[str, list[dict]]:
    """Each answers with a line of JSON after every pass, and then waits for a line before the next."""
    processes, results = {}, {name: [] for name in contenders}  # type: dict[str, Any], dict[str, list[dict]]

    def answer(name: str) -> dict:
        if line := processes[name].stdout.readline():
            return json.loads(line)
        sys.exit(f"{name} failed:\n{(job / f'{name}.log').read_text()[-3000:]}")

    with contextlib.ExitStack() as stack:
        for name, (command, environment) in contenders.items():
            print(f"warming up {name}", file=sys.stderr)
            log = stack.enter_context((job / f"{name}.log").open("w"))
            pipes: dict[str, Any] = {
                "stdin": subprocess.PIPE,
                "stdout": subprocess.PIPE,
                "stderr": log,
            }
            processes[name] = subprocess.Popen(
                [*command, job], env=os.environ | environment, bufsize=0, **pipes
            )
            stack.callback(processes[name].kill)
            answer(name)
        for _ in range(rounds):
            for name, process in processes.items():
                process.stdin.write(b"\n")
                results[name].append(answer(name))
    return results


def matrix_peak() -> float:
    """The best FLOP/s of a large float32 product."""
    import tensorflow as tf

    x, seconds = tf.random.normal((2048, 2048)), []
    for _ in range(10):
        began = time.perf_counter()
        tf.matmul(x, x)
        seconds.append(time.perf_counter() - began)
    return 2 * 2048**3 / min(seconds)


def summarise(passes: list[dict], tokens: int, work: float, peak: float) -> dict[str, float]:
    seconds = [one["seconds"] for one in passes]
    return {
        "tokens_per_second": tokens / statistics.median(seconds),
        "slowest": tokens / max(seconds),
        "fastest": tokens / min(seconds),
        "share_of_peak": work / statistics.median(seconds) / peak,
        "peak_memory_mb": passes[-1]["peak_memory_mb"],
    }


def show(report: dict) -> None:
    print(f"Matrix peak: {report['peak_gflops']:.0f} GFLOP/s on {os.cpu_count()} cores")
    for size, results in report["sizes"].items():
        print(
            f"\n| {size} | Target tokens/s | Range | Share of peak | Peak memory |\n|---|---|---|---|---|"
        )
        for name, r in results.items():
            speed = f"{r['tokens_per_second']:,.0f} | {r['slowest']:,.0f} to {r['fastest']:,.0f}"
            print(
                f"| {name} | {speed} | {r['share_of_peak']:.0%} | {r['peak_memory_mb']:,.0f} MB |"
            )
    for name, ratio in report["ratios"].items():
        print(f"At the default size, kformer on tensorflow is {ratio:.2f} times as fast as {name}.")


def main() -> None:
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

    peak, sizes = matrix_peak(), {}
    for size in arguments.sizes:
        contenders = {
            k: v
            for k, v in commands(size, arguments.opennmt).items()
            if k in (arguments.only or [k])
        }
        if "opennmt-tf" in contenders:
            install_opennmt(arguments.opennmt)
        with tempfile.TemporaryDirectory() as job:
            tokens, work = prepare(arguments.data, size, Path(job), arguments.t5)
            results = race(contenders, Path(job), arguments.rounds)
        sizes[size] = {
            name: summarise(passes, tokens, work, peak) for name, passes in results.items()
        }

    speeds = {
        name: result["tokens_per_second"] for name, result in sizes.get("default", {}).items()
    }
    ours = speeds.get("kformer-tensorflow")
    ratios = {
        name: ours / speed
        for name, speed in speeds.items()
        if ours and not name.startswith("kformer")
    }
    report = {"peak_gflops": peak / 1e9, "sizes": sizes, "ratios": ratios}
    print(json.dumps(report, indent=2)) if arguments.json else show(report)


if __name__ == "__main__":
    main()
