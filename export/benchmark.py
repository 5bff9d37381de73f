"""Decoding speed on a CPU: the SavedModel and the Python translator against CTranslate2, with the same weights.

`small` is a model trained on Multi30k, on its validation set. `base` has random weights, and translates
newstest2014 sentences into as many tokens as they have. `t5-small` translates newstest2014, and also runs in
transformers. Each engine is a process of its own, and they take turns.
"""

import argparse
import contextlib
import json
import os
import shutil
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
    "t5-small": {"batch": 16, "threads_alone": os.cpu_count()},
}
TRANSFORMERS_BATCH = 16  # its best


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


def t5_job(data: Path, folder: Path, checkpoint: str) -> dict[str, Any]:
    """Import the model into `folder`. The other engines neither split a line nor protect spans, so ours does not."""
    kformer.import_model(checkpoint, out=folder, to="de")
    pairs = list(kformer.read_corpus(data / "newstest2014.en.gz", data / "newstest2014.de.gz").as_written())[::24]
    sources, references = zip(*pairs, strict=True)
    job = {"together": sources, "alone": sources[:10], "references": references}
    return job | {"checkpoint": checkpoint, "decoding": {"split_sentences": False, "protect": False}}


def prepare(size: str, arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """Put the model in `folder`, and give the job. Every engine searches with a beam of 4 and the model's settings."""
    if size == "small":
        shutil.copytree(arguments.model, folder, ignore=shutil.ignore_patterns("checkpoints"))
        job = small_job(arguments.data)
    else:
        job = base_job(arguments.news, folder) if size == "base" else t5_job(arguments.news, folder, arguments.t5)
    config = json.loads((folder / "config.json").read_text())
    config["decoding"] |= {"beam_size": 4} | job.get("decoding", {})
    (folder / "config.json").write_text(json.dumps(config))
    return job | {"decoding": config["decoding"]}


def engines(model: Path, size: str, scratch: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    saved = str(kformer.export(model, scratch / "savedmodel"))
    found: dict[str, tuple[str, dict[str, Any]]] = {
        "savedmodel": ("savedmodel", {"path": saved, "threads": 0}),
        "savedmodel-1-thread-an-op": ("savedmodel", {"path": saved, "threads": 1}),
        "python": ("python", {"path": str(model)}),
    }
    if size == "t5-small":
        found["transformers"] = "transformers", {"batch": TRANSFORMERS_BATCH}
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
    parser.add_argument(
        "--t5", nargs="?", const="google-t5/t5-small", help="for `t5-small`, with --news: a Hub id or a folder"
    )
    parser.add_argument("--sizes", nargs="+", choices=TUNED, help="some of the sizes that the other options allow")
    parser.add_argument("--only", nargs="+", help="some of the engines, by name")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    given = {"small": arguments.model and arguments.data, "base": arguments.news}
    given["t5-small"] = arguments.news and arguments.t5
    sizes = arguments.sizes or [size for size in given if given[size]]
    if not sizes or not all(given[size] for size in sizes):
        parser.error("`small` needs --model and --data, `base` needs --news, and `t5-small` needs --news and --t5")

    report = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            job = prepare(size, arguments, scratch / "model")
            (scratch / "job.json").write_text(json.dumps(job))
            found = {k: v for k, v in engines(scratch / "model", size, scratch).items() if k in (arguments.only or [k])}
            results = race(found, scratch / "job.json", arguments.rounds)
        report[size] = {name: summarise(passes, job) for name, passes in results.items()}
        if not arguments.json:
            show(size, report[size])
    if arguments.json:
        print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
