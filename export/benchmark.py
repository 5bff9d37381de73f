"""Decoding speed on a CPU: the SavedModel and the Python translator against CTranslate2, with the same weights.

`small` is a model trained on Multi30k, on its validation set. `base` has random weights, and translates
newstest2014 sentences into as many tokens as they have. `t5-small` translates newstest2014, and also runs in
transformers. `tuned` is a fine-tuned T5 on its own validation set. Each engine is a process of its own, and they take
turns. Ours splits sentences and protects spans as the model's settings say, which the others cannot.
"""

import argparse
import contextlib
import functools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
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
    "tuned": {"batch": 32, "threads_alone": os.cpu_count()},
}
TRANSFORMERS_BATCH = 16  # its best


def corpus_job(*files: Path, every: int = 1, alone: int = 10) -> dict[str, Any]:
    sources, references = zip(*list(kformer.read_corpus(*files).as_written())[::every], strict=True)
    return {"together": sources, "alone": sources[:alone], "references": references}


def base_job(data: Path, folder: Path) -> dict[str, Any]:
    """Save the model in `folder`. It never ends a sentence by itself, so the length limit fixes the output's length."""
    pairs = list(kformer.read_corpus(data / "newstest2014.en.gz", data / "newstest2014.de.gz"))
    tokenizer = kformer.Tokenizer.train(pairs, vocab_size=37000)
    model = kformer.Transformer(kformer.ModelConfig(vocab_size=len(tokenizer)))
    (table,) = model.embedding.get_weights()
    table[:260] = 0  # the special ids and the bytes, whose logits are then far below the highest
    model.embedding.set_weights([table])
    kformer.save(model, tokenizer, folder, extra_length=0, split_sentences=False, protect=False)

    groups = [
        [source for source, _ in pairs if len(tokenizer.encode(source)) == n][:32]
        for n in (32, 24, 16, 12)
    ]
    return {
        "together": [source for group in groups for source in group],
        "alone": [g[i] for g in groups for i in (0, 1)],
    }


def prepare(size: str, arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """Put the model in `folder`, and give the job. Every engine searches with a beam of 4 and the model's settings."""
    if size == "base":
        job = base_job(arguments.news, folder)
    elif size == "t5-small":
        kformer.import_model(arguments.t5, out=folder, to="de")
        job = corpus_job(
            arguments.news / "newstest2014.en.gz", arguments.news / "newstest2014.de.gz", every=24
        )
    else:
        model = arguments.model if size == "small" else arguments.tuned[0]
        shutil.copytree(model, folder, ignore=shutil.ignore_patterns("checkpoints"))
        files = (
            [arguments.data / f"val.{side}.gz" for side in ("en", "de")]
            if size == "small"
            else arguments.tuned[1:]
        )
        job = corpus_job(*files, alone=100 if size == "small" else 10)
    return job | {"decoding": set_decoding(folder, beam_size=4)}


def set_decoding(folder: Path, **changes: Any) -> dict[str, Any]:
    config = json.loads((folder / "config.json").read_text())
    config["decoding"] |= changes
    (folder / "config.json").write_text(json.dumps(config))
    return config["decoding"]


def engines(
    model: Path, size: str, arguments: argparse.Namespace
) -> dict[str, tuple[str, dict[str, Any]]]:
    """Only what is asked for is exported."""

    @functools.cache
    def exported(name: str, **options: Any) -> dict[str, Any]:
        folder = model
        if name == "full-beam":
            set_decoding(
                folder := shutil.copytree(model, model.with_name("copy")), beam_margin=None
            )
        return {"path": str(kformer.export(folder, model.with_name(name), **options))}

    def ctranslate(beam: int = 4, int8: bool = False) -> tuple[str, dict[str, Any]]:
        path = exported(f"ctranslate2-{int8}", format="ctranslate2", int8=int8)
        return "ctranslate", path | {"beam": beam, "fixed_lengths": size == "base", **TUNED[size]}

    every: dict[str, Callable[[], tuple[str, dict[str, Any]]]] = {
        "savedmodel": lambda: ("savedmodel", exported("default") | {"threads": 0}),
        "savedmodel-1-thread-an-op": lambda: ("savedmodel", exported("default") | {"threads": 1}),
        "savedmodel-full-beam": lambda: ("savedmodel", exported("full-beam") | {"threads": 1}),
        "python": lambda: ("python", {"path": str(model)}),
        "ctranslate2-float32": ctranslate,
        "ctranslate2-greedy": lambda: ctranslate(beam=1),
        "ctranslate2-int8": lambda: ctranslate(int8=True),
    }
    if size == "t5-small":
        every["transformers"] = lambda: (
            "transformers",
            {"checkpoint": arguments.t5, "batch": TRANSFORMERS_BATCH},
        )
    return {name: make() for name, make in every.items() if name in (arguments.only or every)}


def race(
    contenders: dict[str, tuple[str, dict[str, Any]]], job: Path, rounds: int
) -> dict[str, list[dict]]:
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
            processes[name] = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            stack.callback(processes[name].kill)
            processes[name].stdout.readline() or sys.exit(f"{name} failed")
        for _ in range(rounds):
            for name, process in processes.items():
                print(file=process.stdin, flush=True)
                results[name].append(json.loads(process.stdout.readline()))
    return results


def summarise(passes: list[dict], job: dict[str, Any]) -> dict[str, float]:
    speeds = [len(job["together"]) / one["seconds"] for one in passes]
    median, slow = np.percentile(
        [1000 * seconds for one in passes for seconds in one["latencies"]], [50, 99]
    )
    summary = {
        "sentences_per_second": statistics.median(speeds),
        "slowest": min(speeds),
        "fastest": max(speeds),
    }
    summary |= {"median_ms": median, "p99_ms": slow, "peak_memory_mb": passes[-1]["peak_memory_mb"]}
    if "references" in job:
        summary["bleu"] = sacrebleu.corpus_bleu(
            passes[-1]["translations"], [job["references"]]
        ).score
        summary["chrf"] = sacrebleu.corpus_chrf(
            passes[-1]["translations"], [job["references"]]
        ).score
    return summary


def show(size: str, results: dict[str, dict[str, float]]) -> None:
    print(
        f"\n| {size} | Sentences/s | Range | Alone, median | Alone, 99th percentile | Peak memory | BLEU, chrF |"
    )
    print("|---" * 7 + "|")
    for name, r in results.items():
        speed = f"{r['sentences_per_second']:,.1f} | {r['slowest']:,.1f} to {r['fastest']:,.1f}"
        bleu = f"{r['bleu']:.2f}, {r['chrf']:.2f}" if "bleu" in r else ""
        alone = f"{r['median_ms']:.1f} ms | {r['p99_ms']:.1f} ms"
        print(f"| {name} | {speed} | {alone} | {r['peak_memory_mb']:,.0f} MB | {bleu} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", type=Path, help="for `small`: a model folder, as train/multi30k.py writes"
    )
    parser.add_argument("--data", type=Path, help="for `small`: Multi30k's folder")
    parser.add_argument(
        "--news",
        type=Path,
        help="for `base`: a folder with newstest2014.en.gz and newstest2014.de.gz",
    )
    parser.add_argument(
        "--t5",
        nargs="?",
        const="google-t5/t5-small",
        help="for `t5-small`, with --news: a Hub id or a folder",
    )
    parser.add_argument(
        "--tuned", type=Path, nargs=2, metavar=("MODEL", "CORPUS"), help="for `tuned`"
    )
    parser.add_argument(
        "--sizes", nargs="+", choices=TUNED, help="some of the sizes that the other options allow"
    )
    parser.add_argument("--only", nargs="+", help="some of the engines, by name")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    given = {"small": arguments.model and arguments.data, "base": arguments.news}
    given |= {"t5-small": arguments.news and arguments.t5, "tuned": arguments.tuned}
    sizes = arguments.sizes or [size for size in given if given[size]]
    if not sizes or not all(given[size] for size in sizes):
        parser.error("give --model and --data, or --news and perhaps --t5, or --tuned")

    report = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            job = prepare(size, arguments, scratch / "model")
            (scratch / "job.json").write_text(json.dumps(job))
            results = race(
                engines(scratch / "model", size, arguments), scratch / "job.json", arguments.rounds
            )
        report[size] = {name: summarise(passes, job) for name, passes in results.items()}
        if not arguments.json:
            show(size, report[size])
    if arguments.json:
        print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
