"""Measure decoding speed on a CPU: the SavedModel, LiteRT and Python against CTranslate2.

All have the same weights. `small` is a model trained on Multi30k, on its validation set. `base` has
random weights, and translates newstest2014 sentences into as many tokens as they have. `t5-small`
translates newstest2014, and also runs in transformers. `tuned` is a fine-tuned T5 on its own
validation set.

Each engine is a process of its own, and they take turns. Ours splits sentences and protects spans
as the model's settings say, which the others cannot.
"""

import argparse
import contextlib
import functools
import json
import os
import platform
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

CTRANSLATE2_BATCH = {"small": 32, "base": 32, "t5-small": 16, "tuned": 32}  # its best, by size
TRANSFORMERS_BATCH = 16  # its best
INT8_INSTRUCTIONS = ("avx2", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp", "i8mm")
CONTENDER = Path(__file__).with_name("contender.py")

Engine = tuple[str, dict[str, Any]]
"""The name of a function in `contender.py`, and its arguments."""


def corpus_job(*files: Path, every: int = 1, alone: int = 10) -> dict[str, Any]:
    """Return a job of a corpus's sentences: all `together`, and then the first few `alone`."""
    pairs = list(kformer.read_corpus(*files).as_written())
    sources, references = zip(*pairs[::every], strict=True)
    return {"together": sources, "alone": sources[:alone], "references": references}


def base_job(data: Path, folder: Path) -> dict[str, Any]:
    """Save a base model with random weights in `folder`, and return its job.

    It never ends a sentence by itself, so the length limit fixes the output's length.
    """
    pairs = list(kformer.read_corpus(data / "newstest2014.en.gz", data / "newstest2014.de.gz"))
    tokenizer = kformer.Tokenizer.train(pairs, vocab_size=37000)
    model = kformer.Transformer(kformer.ModelConfig(vocab_size=len(tokenizer)))
    (table,) = model.embedding.get_weights()
    table[:260] = 0  # the special ids and the bytes, whose logits are then far below the highest
    model.embedding.set_weights([table])
    kformer.save(model, tokenizer, folder, extra_length=0, split_sentences=False, protect=False)

    together = []
    alone = []
    for length in (32, 24, 16, 12):
        sources = [source for source, _ in pairs if len(tokenizer.encode(source)) == length]
        together += sources[:32]
        alone += [sources[0], sources[1]]
    return {"together": together, "alone": alone}


def prepare(size: str, arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """Put the model in `folder`, and return the job.

    Every engine searches with a beam of 4 and the model's settings.
    """
    without_checkpoints = shutil.ignore_patterns("checkpoints")
    if size == "base":
        job = base_job(arguments.news, folder)
    elif size == "t5-small":
        kformer.import_model(arguments.t5, out=folder, to="de")
        news = arguments.news
        job = corpus_job(news / "newstest2014.en.gz", news / "newstest2014.de.gz", every=24)
    elif size == "small":
        shutil.copytree(arguments.model, folder, ignore=without_checkpoints)
        job = corpus_job(arguments.data / "val.en.gz", arguments.data / "val.de.gz", alone=100)
    else:
        model, corpus = arguments.tuned
        shutil.copytree(model, folder, ignore=without_checkpoints)
        job = corpus_job(corpus, alone=40)
    return job | {"decoding": set_decoding(folder, beam_size=4)}


def set_decoding(folder: Path, **changes: Any) -> dict[str, Any]:
    """Change the decoding settings in a model folder, and return them all."""
    config = json.loads((folder / "config.json").read_text())
    config["decoding"] |= changes
    (folder / "config.json").write_text(json.dumps(config))
    return config["decoding"]


def engines(model: Path, size: str, arguments: argparse.Namespace) -> dict[str, Engine]:
    """Return the engines that were asked for, by name. Only what they need is exported."""

    @functools.cache
    def exported(name: str, **options: Any) -> dict[str, Any]:
        folder = model
        if name == "full-beam":
            folder = shutil.copytree(model, model.with_name("copy"))
            set_decoding(folder, beam_margin=None)
        return {"path": str(kformer.export(folder, model.with_name(name), **options))}

    def ctranslate(beam: int = 4, int8: bool = False) -> Engine:
        path = exported(f"ctranslate2-{int8}", format="ctranslate2", int8=int8)
        options = {"beam": beam, "fixed_lengths": size == "base", "batch": CTRANSLATE2_BATCH[size]}
        return "ctranslate", path | options

    def litert(int8: bool = False) -> Engine:
        return "python", exported(f"litert-{int8}", format="litert", int8=int8)

    makers: dict[str, Callable[[], Engine]] = {
        "savedmodel": lambda: ("savedmodel", exported("default") | {"threads": 0}),
        "savedmodel-1-thread-an-op": lambda: ("savedmodel", exported("default") | {"threads": 1}),
        "savedmodel-full-beam": lambda: ("savedmodel", exported("full-beam") | {"threads": 1}),
        "python": lambda: ("python", {"path": str(model)}),
        "litert-float32": litert,
        "litert-int8": lambda: litert(int8=True),
        "ctranslate2-float32": ctranslate,
        "ctranslate2-greedy": lambda: ctranslate(beam=1),
        "ctranslate2-int8": lambda: ctranslate(int8=True),
    }
    if size == "t5-small":
        options = {"checkpoint": arguments.t5, "batch": TRANSFORMERS_BATCH}
        makers["transformers"] = lambda: ("transformers", options)
    wanted = arguments.only or list(makers)
    return {name: make() for name, make in makers.items() if name in wanted}


def race(contenders: dict[str, Engine], job: Path, rounds: int) -> dict[str, list[dict]]:
    """Let the engines take turns, and return what each reported of its timed passes.

    Each prints a line once it is warm. Then it makes a pass for every line that it is sent.
    """
    processes: dict[str, Any] = {}
    results: dict[str, list[dict]] = {name: [] for name in contenders}
    with contextlib.ExitStack() as stack:
        for name, (kind, options) in contenders.items():
            print(f"warming up {name}", file=sys.stderr)
            command = [sys.executable, str(CONTENDER), str(job), kind, json.dumps(options)]
            processes[name] = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            stack.callback(processes[name].kill)
            if not processes[name].stdout.readline():
                sys.exit(f"{name} failed")
        for _ in range(rounds):
            for name, process in processes.items():
                print(file=process.stdin, flush=True)
                results[name].append(json.loads(process.stdout.readline()))
    return results


def summarise(passes: list[dict], job: dict[str, Any]) -> dict[str, float]:
    """Return one engine's speed, latency, memory and scores, from the reports of its passes."""
    speeds = [len(job["together"]) / timed_pass["seconds"] for timed_pass in passes]
    latencies_ms = [1000 * seconds for timed_pass in passes for seconds in timed_pass["latencies"]]
    median_ms, p99_ms = np.percentile(latencies_ms, [50, 99])
    summary = {
        "sentences_per_second": statistics.median(speeds),
        "slowest": min(speeds),
        "fastest": max(speeds),
        "median_ms": median_ms,
        "p99_ms": p99_ms,
        "peak_memory_mb": passes[-1]["peak_memory_mb"],
    }
    if "references" in job:
        translations = passes[-1]["translations"]
        summary["bleu"] = sacrebleu.corpus_bleu(translations, [job["references"]]).score
        summary["chrf"] = sacrebleu.corpus_chrf(translations, [job["references"]]).score
    return summary


def processor() -> str:
    """Describe the processor, with the instructions that decide how fast int8 is."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    fields = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
    flags = (fields.get("flags") or fields.get("Features", "")).split()
    for_int8 = [flag for flag in INT8_INSTRUCTIONS if flag in flags]
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields:
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    return f"{name}, {os.cpu_count()} cores, with {', '.join(for_int8) or 'nothing for int8'}"


def show(size: str, results: dict[str, dict[str, float]]) -> None:
    """Print the results at one size as a Markdown table."""
    print(
        f"\n| {size} | Sentences/s | Range | Alone, median | Alone, 99th percentile "
        "| Peak memory | BLEU, chrF |"
    )
    print("|---" * 7 + "|")
    for name, result in results.items():
        cells = [
            name,
            f"{result['sentences_per_second']:,.1f}",
            f"{result['slowest']:,.1f} to {result['fastest']:,.1f}",
            f"{result['median_ms']:.1f} ms",
            f"{result['p99_ms']:.1f} ms",
            f"{result['peak_memory_mb']:,.0f} MB",
            f"{result['bleu']:.2f}, {result['chrf']:.2f}" if "bleu" in result else "",
        ]
        print(f"| {' | '.join(cells)} |")


def parse_arguments() -> argparse.Namespace:
    """Return the command's arguments. `sizes` defaults to all that the other options allow."""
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
        "--sizes",
        nargs="+",
        choices=CTRANSLATE2_BATCH,
        help="some of the sizes that the other options allow",
    )
    parser.add_argument("--only", nargs="+", help="some of the engines, by name")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    has_inputs = {
        "small": arguments.model and arguments.data,
        "base": arguments.news,
        "t5-small": arguments.news and arguments.t5,
        "tuned": arguments.tuned,
    }
    if not arguments.sizes:
        arguments.sizes = [size for size in has_inputs if has_inputs[size]]
    if not arguments.sizes or not all(has_inputs[size] for size in arguments.sizes):
        parser.error("give --model and --data, or --news and perhaps --t5, or --tuned")
    return arguments


def main() -> None:
    """Race the engines at each size, and print the results."""
    arguments = parse_arguments()
    report: dict[str, Any] = {"processor": processor()}
    if not arguments.json:
        print(report["processor"])
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            model = Path(scratch, "model")
            job_file = Path(scratch, "job.json")
            job = prepare(size, arguments, model)
            job_file.write_text(json.dumps(job))
            results = race(engines(model, size, arguments), job_file, arguments.rounds)
        report[size] = {name: summarise(passes, job) for name, passes in results.items()}
        if not arguments.json:
            show(size, report[size])
    if arguments.json:
        print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
