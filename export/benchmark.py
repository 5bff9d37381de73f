"""Decoding speed on a CPU: the SavedModel and the Python translator against CTranslate2, with the same weights.

`small` is a model trained on Multi30k, on its validation set. `base` has random weights, and translates
newstest2014 sentences into as many pieces as they have. Each engine is a process of its own, and they take turns.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import sacrebleu

import kformer

# CTranslate2's best batch size, and its best number of threads for one sentence, at each size.
TUNED: dict[str, dict[str, Any]] = {
    "small": {"batch": 32, "threads_alone": 1},
    "base": {"batch": 32, "threads_alone": os.cpu_count()},
}


def small_job(data: Path) -> dict[str, Any]:
    corpus = kformer.read_corpus(data / "val.en.gz", data / "val.de.gz")
    sources, references = [source for source, _ in corpus.as_written()], [target for _, target in corpus]
    return {"together": sources, "alone": sources[:100], "references": references}


def base_job(data: Path, folder: Path) -> dict[str, Any]:
    """Save the model in `folder`. It never ends a sentence by itself, so the length limit fixes the output's length."""
    pairs = list(kformer.read_corpus(data / "newstest2014.en.gz", data / "newstest2014.de.gz"))
    tokenizer = kformer.Tokenizer.train(pairs, vocab_size=37000)
    model = kformer.Transformer(kformer.ModelConfig(vocab_size=len(tokenizer)))
    (table,) = model.embedding.get_weights()
    table[:260] = 0  # the special ids and the bytes, whose logits are then far below the highest
    model.embedding.set_weights([table])
    kformer.save(model, tokenizer, folder, extra_length=0, split_sentences=False)

    groups = [[source for source, _ in pairs if len(tokenizer.encode(source)) == n][:32] for n in (32, 24, 16, 12)]
    return {
        "together": [source for group in groups for source in group],
        "alone": [g[i] for g in groups for i in (0, 1)],
    }


def engines(model: Path, size: str, scratch: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    saved = str(kformer.export(model, scratch / "savedmodel"))
    found: dict[str, tuple[str, dict[str, Any]]] = {
        "savedmodel": ("savedmodel", {"path": saved, "threads": 0}),
        "savedmodel-1-thread-an-op": ("savedmodel", {"path": saved, "threads": 1}),
        "python": ("python", {"path": str(model)}),
    }
    for name, int8 in (("ctranslate2-float32", False), ("ctranslate2-int8", True)):
        path = kformer.export(model, scratch / name, format="ctranslate2", int8=int8)
        found[name] = "ctranslate", {"path": str(path), "fixed_lengths": size == "base", **TUNED[size]}
    return found


def race(contenders: dict[str, tuple[str, dict[str, Any]]], job: Path, rounds: int) -> dict[str, list[dict]]:
    processes: dict[str, Any] = {}
    results: dict[str, list[dict]] = {name: [] for name in contenders}
    with contextlib.ExitStack() as stack:
        for name, (kind, options) in contenders.items():
            print(f"warming up {name}", file=sys.stderr)
            command = [
                sys.executable,
                str(Path(__file__).with_name("contender.py")),
                str(job),
                kind,
                json.dumps(options),
            ]
            processes[name] = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            stack.callback(processes[name].kill)
            processes[name].stdout.readline() or sys.exit(f"{name} failed")
        for _ in range(rounds):
            for name, process in processes.items():
                print(file=process.stdin, flush=True)
                results[name].append(json.loads(process.stdout.readline()))
    return results


def summarise(passes: list[dict], job: dict[str, Any]) -> dict[str, float]:
    speeds = [len(job["together"]) / one["seconds"] for one in passes]
    median, slow = np.percentile([1000 * seconds for one in passes for seconds in one["latencies"]], [50, 99])
    summary = {"sentences_per_second": statistics.median(speeds), "slowest": min(speeds), "fastest": max(speeds)}
    summary |= {"median_ms": median, "p99_ms": slow, "peak_memory_mb": passes[-1]["peak_memory_mb"]}
    if "references" in job:
        summary["bleu"] = sacrebleu.corpus_bleu(passes[-1]["translations"], [job["references"]]).score
    return summary


def show(size: str, results: dict[str, dict[str, float]]) -> None:
    print(f"\n| {size} | Sentences/s | Range | Alone, median | Alone, 99th percentile | Peak memory | BLEU |")
    print("|---" * 7 + "|")
    for name, r in results.items():
        speed = f"{r['sentences_per_second']:,.1f} | {r['slowest']:,.1f} to {r['fastest']:,.1f}"
        bleu = f"{r['bleu']:.2f}" if "bleu" in r else ""
        alone = f"{r['median_ms']:.1f} ms | {r['p99_ms']:.1f} ms"
        print(f"| {name} | {speed} | {alone} | {r['peak_memory_mb']:,.0f} MB | {bleu} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="for `small`: a model folder, as train/multi30k.py writes")
    parser.add_argument("--data", type=Path, help="for `small`: Multi30k's folder")
    parser.add_argument("--news", type=Path, help="for `base`: a folder with newstest2014.en.gz and newstest2014.de.gz")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    sizes = [size for size, asked in (("small", arguments.model and arguments.data), ("base", arguments.news)) if asked]
    if not sizes:
        parser.error("give --model and --data, or --news, or all three")

    report = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            model = arguments.model if size == "small" else scratch / "model"
            job = small_job(arguments.data) if size == "small" else base_job(arguments.news, model)
            (scratch / "job.json").write_text(json.dumps(job))
            results = race(engines(model, size, scratch), scratch / "job.json", arguments.rounds)
        report[size] = {name: summarise(passes, job) for name, passes in results.items()}
        if not arguments.json:
            show(size, report[size])
    if arguments.json:
        print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
