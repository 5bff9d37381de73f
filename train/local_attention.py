"""Time and peak memory of one encoder block against length, with full and with local attention."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

LENGTHS = (1024, 2048, 4096, 8192)
FULL = 0  # the window that stands for full attention
WINDOW = 32


def measure(length: int, window: int) -> dict[str, float]:
    """Return the milliseconds and megabytes of a forward and backward pass over one sequence.

    Memory is the growth of the process's peak, so each measurement needs a process of its own.
    """
    import tensorflow as tf

    import kformer

    config = kformer.ModelConfig(d_model=128, d_ff=256, heads=4, window=window or None)
    block = kformer.layers.EncoderBlock(config)

    @tf.function(input_signature=[tf.TensorSpec((1, None, 128))], autograph=False)
    def step(inputs: tf.Tensor) -> list[tf.Tensor]:  # [1, source, d_model]
        with tf.GradientTape() as tape:
            ids = tf.ones_like(inputs[..., 0], tf.int32)  # [1, source], with no padding
            outputs = block(inputs, kformer.layers.padding_mask(ids))
            loss = tf.reduce_sum(outputs * inputs)
        return tape.gradient(loss, block.trainable_weights)

    step(tf.ones((1, 8, 128)))  # traces the function
    inputs = tf.random.normal((1, length, 128))
    before = _peak_mb()
    is_slow = length > 4000 and window == FULL
    seconds = []
    for _ in range(3 if is_slow else 9):
        began = time.perf_counter()
        step(inputs)
        seconds.append(time.perf_counter() - began)
    return {"ms": 1000 * statistics.median(seconds), "mb": _peak_mb() - before}


def _peak_mb() -> float:
    """Return the most memory that this process has held so far."""
    status = Path("/proc/self/status").read_text()
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", status)[0]
    return int(peak_kb) / 1024


def _table_cell(length: int, window: int) -> str:
    """Measure in a new process, and return the time and the memory as text."""
    command = [sys.executable, __file__, "--one", str(length), str(window)]
    result = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return f"{result['ms']:,.0f} ms, {result['mb']:,.0f} MB"


def main() -> None:
    """Print a Markdown table of all lengths, or with --one, a single measurement as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--one",
        nargs=2,
        type=int,
        metavar=("LENGTH", "WINDOW"),
        help="one figure; window 0 is full",
    )
    arguments = parser.parse_args()
    if arguments.one:
        length, window = arguments.one
        print(json.dumps(measure(length, window)))
        return
    print(f"| Tokens | Full | Window of {WINDOW} |\n|---|---|---|")
    for length in LENGTHS:
        print(f"| {length:,} | {_table_cell(length, FULL)} | {_table_cell(length, WINDOW)} |")


if __name__ == "__main__":
    main()
