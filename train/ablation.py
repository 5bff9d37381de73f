"""Change one thing at a time, as in the paper's Table 3, and score each model on Multi30k's validation set.

Every run takes the same steps on the same batches. Finished runs are kept, so the command can be repeated.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BASELINE = ["model.dropout=0", "model.vocab_size=4000", "training.batch_tokens=1024"]
SEEDS = (0, 1, 2)
_PARTS = (("", "train"), ("--valid=", "val"))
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
    """Validation BLEU and perplexity after the last step."""
    run = out / f"{steps}-steps" / change
    if not (figures := _figures(run, steps)):
        print(f"training with {change}", file=sys.stderr)
        corpus = [
            f"{flag}{data}/{part}.{side}.gz" for flag, part in _PARTS for side in ("en", "de")
        ]
        options = [
            f"--steps={steps}",
            f"--out={run}",
            "--resume",
            *(f"--set={one}" for one in (*BASELINE, change)),
        ]
        command = [sys.executable, "-m", "kformer", "train", *corpus, *options]
        one_core = os.environ | {
            "KFORMER_LANES": "0",
            "TF_NUM_INTRAOP_THREADS": "1",
            "TF_NUM_INTEROP_THREADS": "1",
        }
        done = subprocess.run(command, env=one_core, capture_output=True, text=True)
        figures = _figures(run, steps) or sys.exit(f"{change} failed:\n{done.stderr[-2000:]}")
    return figures


def _figures(run: Path, steps: int) -> tuple[float, float] | None:
    rows = (
        csv.DictReader((run / "log.csv").read_text().splitlines())
        if (run / "log.csv").exists()
        else ()
    )
    last = [row for row in rows if int(row["step"]) == steps and row["val_bleu"]]
    return (float(last[0]["val_bleu"]), float(last[0]["val_perplexity"])) if last else None


def main() -> None:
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
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(
            pool.map(
                lambda change: measure(change, arguments.data, arguments.out, arguments.steps),
                changes,
            )
        )

    bleus, perplexities = zip(*results[: len(SEEDS)], strict=True)
    print("| Change | BLEU | Perplexity |\n|---|---|---|")
    spreads = (
        f"{statistics.mean(x):.2f} ({min(x):.2f} to {max(x):.2f})" for x in (bleus, perplexities)
    )
    print(f"| none: mean and range of {len(SEEDS)} seeds | {' | '.join(spreads)} |")
    for change, (bleu, perplexity) in zip(arguments.only, results[len(SEEDS) :], strict=True):
        print(f"| `{change}` | {bleu:.2f} | {perplexity:.2f} |")


if __name__ == "__main__":
    main()
