"""Change one thing at a time, and score each model on Multi30k's validation set.

By default the changes are like those of the paper's Table 3, and every run takes the same steps on
the same batches. With --parts they are the parts that came after the paper, and every run gets the
same time. Finished runs are kept, so the command can be repeated.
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
from typing import NamedTuple

BASELINE = [
    "model.positions=sinusoidal",
    "model.activation=relu",
    "model.dropout=0",
    "model.vocab_size=4000",
    "training.batch_tokens=1024",
    "training.valid_steps=1000000",  # so that only the last step is validated
]
NO_CHANGE = "none"
SEEDS = (0, 1, 2)
ONE_CORE = {"KFORMER_LANES": "0", "TF_NUM_INTRAOP_THREADS": "1", "TF_NUM_INTEROP_THREADS": "1"}
TABLE_3 = [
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
PARTS = [
    "model.positions=rotary",
    "model.positions=none",
    "model.kv_heads=2",
    "model.activation=swiglu",
    "model.attention_dropout=0.1",
    "model.share_layers=true",
    "model.positions=rotary,model.activation=swiglu",
]


class Result(NamedTuple):
    """The last line of a finished run's log."""

    steps: int
    bleu: float
    perplexity: float


def measure(change: str, seed: int, data: Path, out: Path, limit: str) -> Result:
    """Return the result of one run, and train it first if need be.

    `change` is one or more settings with commas between them, and `limit` is like `steps=600`.
    """
    run = out / limit / change / f"seed-{seed}"
    result = _result(run)
    if result:
        return result

    print(f"training with {change}, seed {seed}", file=sys.stderr)
    settings = BASELINE if change == NO_CHANGE else [*BASELINE, *change.split(",")]
    arguments = [
        f"{data}/train.en.gz",
        f"{data}/train.de.gz",
        f"--valid={data}/val.en.gz",
        f"--valid={data}/val.de.gz",
        f"--{limit}",
        f"--seed={seed}",
        f"--out={run}",
        "--resume",
    ]
    arguments += [f"--set={setting}" for setting in settings]
    command = [sys.executable, "-m", "kformer", "train", *arguments]
    process = subprocess.run(command, env=os.environ | ONE_CORE, capture_output=True, text=True)
    result = _result(run)
    if not result:
        sys.exit(f"{change} failed:\n{process.stderr[-2000:]}")
    return result


def _result(run: Path) -> Result | None:
    """Return a run's one validation, or `None` if it has not come that far."""
    log = run / "log.csv"
    if not log.exists():
        return None
    for row in csv.DictReader(log.read_text().splitlines()):
        if row["val_bleu"]:
            return Result(int(row["step"]), float(row["val_bleu"]), float(row["val_perplexity"]))
    return None


def _mean_and_range(values: Sequence[float]) -> str:
    if len(values) == 1:
        return f"{values[0]:.2f}"
    return f"{statistics.mean(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def _table_row(change: str, results: Sequence[Result]) -> str:
    """Return a change's line of the table, from the results of its seeds."""
    steps, bleus, perplexities = zip(*results, strict=True)
    name = change if change == NO_CHANGE else f"`{change}`"
    scores = f"{_mean_and_range(bleus)} | {_mean_and_range(perplexities)}"
    return f"| {name} | {statistics.mean(steps):,.0f} | {scores} |"


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=Path("data/multi30k"), help="where train/multi30k.py put it"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/ablation"))
    parser.add_argument(
        "--parts", action="store_true", help="later parts, at equal time and with every seed"
    )
    parser.add_argument("--steps", type=int, default=600, help="for each run, without --parts")
    parser.add_argument("--minutes", type=float, default=2.0, help="for each run, with --parts")
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count(), help="runs at once, each on one core"
    )
    parser.add_argument(
        "--only", nargs="*", metavar="KEY=VALUE", help="in place of the usual changes"
    )
    return parser.parse_args()


def main() -> None:
    """Measure the baseline and each change, and print a Markdown table."""
    arguments = _parse_arguments()
    if arguments.parts:
        usual_changes = PARTS
        limit = f"minutes={arguments.minutes:g}"
    else:
        usual_changes = TABLE_3
        limit = f"steps={arguments.steps}"
    changes = [NO_CHANGE, *(usual_changes if arguments.only is None else arguments.only)]

    # One seed of every change comes before the next, so that a machine's slow spell harms all.
    runs = [(change, SEEDS[0]) for change in changes]
    repeated = changes if arguments.parts else [NO_CHANGE]
    runs += [(change, seed) for seed in SEEDS[1:] for change in repeated]
    measure_run = functools.partial(measure, data=arguments.data, out=arguments.out, limit=limit)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = dict(zip(runs, pool.map(lambda run: measure_run(*run), runs), strict=True))

    print("| Change | Steps | BLEU | Perplexity |\n|---|---|---|---|")
    for change in changes:
        of_seeds = [result for (changed, _), result in results.items() if changed == change]
        print(_table_row(change, of_seeds))


if __name__ == "__main__":
    main()
