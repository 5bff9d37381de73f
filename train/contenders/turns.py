"""How a contender talks to `benchmark.py`. It needs nothing but NumPy, as each environment has its own packages."""

import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

FOLDER = Path(sys.argv[1])
JOB = json.loads((FOLDER / "job.json").read_text())
MODEL = JOB["model"]
BATCHES = [
    [np.array(part, "int32") for part in batch] for batch in JOB["batches"]
]  # source, target, labels
ADAM = {"learning_rate": 1e-4, "beta_1": 0.9, "beta_2": 0.98, "epsilon": 1e-9}

_steps, _began = 0, time.perf_counter()


def step_done() -> None:
    """After each pass over the batches, report it and wait for the next turn."""
    global _steps, _began
    _steps += 1
    if _steps % len(BATCHES):
        return
    seconds = time.perf_counter() - _began
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps({"seconds": seconds, "peak_memory_mb": int(peak_kb) / 1024}), flush=True)
    if not sys.stdin.readline():
        os._exit(0)
    _began = time.perf_counter()
