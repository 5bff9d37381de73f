"""Change one thing at a time, as in the paper's Table 3, and score each model on Multi30k.

The scores are those of the validation set. Every run takes the same steps on the same batches.
Finished runs are kept, so the command can be repeated.
"""

import argparse
import csv
import functools
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BASELINE = ["model.dropout=0", "model.vocab_size=4000", "training.batch_tokens=1024"]
SEEDS = (0, 1, 2)
ONE_CORE = {"KFORMER_LANES": "0", "TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
CHANGES = [
    "model.heads=1",
    "model.heads=16",
    "model.positions=learned",
    "model.norm=post",
    "model.norm=branch",
    "model.attention=dot",
    "model.attention=additive",
    "model.window=2",
    "model.tie=target",
    "model.tie=none",
    "training.label_smoothing=0",
    "training.warmup_steps=1",
]


def measure(change: str, data: Path, out: Path, steps: int) -> tuple[float, float]:
    """Return the validation BLEU and perplexity after the last step, training if need be."""
    run = out / f"{steps}-steps" / change
    scores = _final_scores(run, steps)
    if scores:
        return scores

    print(f"training with {change}", file=sys.stderr)
    arguments = [
        f"{data}/train.en.gz",
        f"{data}/train.de.gz",
        f"--valid={data}/val.en.gz",
        f"--valid={data}/val.de.gz",
        f"--steps={steps}",
        f"--out={run}",
        "--resume",
    ]
    arguments += [f"--set={setting}" for setting in (*BASELINE, change)]
    command = [sys.executable, "-m", "kformer", "train", *arguments]
    process = subprocess.run(command, env=os.environ | ONE_CORE, capture_output=True, text=True)
    scores = _final_scores(run, steps)
    if not scores:
        sys.exit(f"{change} failed:\n{process.stderr[-2000:]}")
    return scores


def _final_scores(run: Path, steps: int) -> tuple[float, float] | None:
    """Return the BLEU and perplexity in a run's log, or `None` if it has not reached `steps`."""
    log = run / "log.csv"
    if not log.exists():
        return None
    for row in csv.DictReader(log.read_text().splitlines()):
        if int(row["step"]) == steps and row["val_bleu"]:
            return float(row["val_bleu"]), float(row["val_perplexity"])
    return None


def _mean_and_range(values: Sequence[float]) -> str:
    return f"{statistics.mean(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def main() -> None:
    """Measure the baseline with each seed, and then each change, and print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=Path("data/multi30k"), help="where train/multi30k.py put it"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count(), help="runs at once, each on one core"
    )
    parser.add_argument(
        "--only",
        nargs="*",
        default=CHANGES,
        metavar="KEY=VALUE",
        help="in place of the usual changes",
    )
    arguments = parser.parse_args()

    changes = [f"training.seed={seed}" for seed in SEEDS] + arguments.only
    measure_change = functools.partial(
        measure, data=arguments.data, out=arguments.out, steps=arguments.steps
    )
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(measure_change, changes))

    bleus, perplexities = zip(*results[: len(SEEDS)], strict=True)
    print("| Change | BLEU | Perplexity |\n|---|---|---|")
    baseline = f"{_mean_and_range(bleus)} | {_mean_and_range(perplexities)}"
    print(f"| none: mean and range of {len(SEEDS)} seeds | {baseline} |")
    for change, (bleu, perplexity) in zip(arguments.only, results[len(SEEDS) :], strict=True):
        print(f"| `{change}` | {bleu:.2f} | {perplexity:.2f} |")


if __name__ == "__main__":
    main()
