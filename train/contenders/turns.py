"""How a contender gets its job from `benchmark.py`, and takes turns with the others.

It needs nothing but NumPy, as each environment has its own packages.
"""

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
# Each batch has the ids of the source, the target and the labels.
BATCHES = [[np.array(part, "int32") for part in batch] for batch in JOB["batches"]]
ADAM = {"learning_rate": 1e-4, "beta_1": 0.9, "beta_2": 0.98, "epsilon": 1e-9}

_steps = 0
_began = time.perf_counter()


def step_done() -> None:
    """Count a step. After each pass over the batches, report it and wait for the next turn."""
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
