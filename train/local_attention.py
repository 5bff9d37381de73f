"""Time and peak memory of one encoder block against length, with full and with local attention."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

LENGTHS, WINDOWS = (1024, 2048, 4096, 8192), (0, 32)


def measure(length: int, window: int) -> dict[str, float]:
    """Forward and backward, on one sequence. Memory is the growth of the process's peak."""
    import tensorflow as tf

    import kformer

    block = kformer.layers.EncoderBlock(
        kformer.ModelConfig(d_model=128, d_ff=256, heads=4, window=window or None)
    )

    @tf.function(input_signature=[tf.TensorSpec((1, None, 128))], autograph=False)
    def step(x: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(
                block(x, kformer.layers.padding_mask(tf.ones_like(x[..., 0], tf.int32))) * x
            )
        return tape.gradient(loss, block.trainable_weights)

    step(tf.ones((1, 8, 128)))
    x, before, seconds = tf.random.normal((1, length, 128)), _peak_mb(), []
    for _ in range(3 if length > 4000 and not window else 9):
        began = time.perf_counter()
        step(x)
        seconds.append(time.perf_counter() - began)
    return {"ms": 1000 * statistics.median(seconds), "mb": _peak_mb() - before}


def _peak_mb() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--one",
        nargs=2,
        type=int,
        metavar=("LENGTH", "WINDOW"),
        help="one figure; window 0 is full",
    )
    if one := parser.parse_args().one:
        print(json.dumps(measure(*one)))
        return
    print(f"| Tokens | Full | Window of {WINDOWS[1]} |\n|---|---|---|")
    for length in LENGTHS:
        commands = (
            [sys.executable, __file__, "--one", str(length), str(window)] for window in WINDOWS
        )
        results = (
            json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
            for command in commands
        )
        print(
            f"| {length:,} | "
            + " | ".join(f"{r['ms']:,.0f} ms, {r['mb']:,.0f} MB" for r in results)
            + " |"
        )


if __name__ == "__main__":
    main()
