"""Copy a model folder for sharing: no checkpoints, and weights in float16. They are float32 again once loaded."""

import argparse
import io
import sys
from pathlib import Path

import h5py
import numpy as np

WEIGHTS = "model.weights.h5"


def halve(model: Path, out: Path) -> None:
    files = {name: (model / name).read_bytes() for name in ("tokenizer.model", "config.json")}
    with h5py.File(model / WEIGHTS) as full, h5py.File(content := io.BytesIO(), "w") as half:

        def copy(name: str, item: h5py.Group | h5py.Dataset) -> None:
            if isinstance(item, h5py.Group):
                half.create_group(name).attrs.update(item.attrs)
            elif np.abs(item).max() <= np.finfo(np.float16).max:
                half[name] = item[()].astype(np.float16)
            else:
                raise ValueError(f"{name} has values beyond float16; share the model as it is")

        full.visititems(copy)
    out.mkdir(parents=True)
    for name, data in ({WEIGHTS: content.getvalue()} | files).items():
        (out / name).write_bytes(data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    arguments = parser.parse_args()
    try:
        halve(arguments.model, arguments.out)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
