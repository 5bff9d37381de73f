"""Copy a model folder for sharing: no checkpoints, and weights in float16.

The weights are float32 again once they are loaded.
"""

import argparse
import io
import sys
from pathlib import Path

import h5py
import numpy as np

WEIGHTS = "model.weights.h5"


def halve(model: Path, out: Path) -> None:
    """Write the copy to the new folder `out`. Nothing is written if a weight does not fit."""
    files = {name: (model / name).read_bytes() for name in ("tokenizer.model", "config.json")}
    weights = _in_float16(model / WEIGHTS)
    out.mkdir(parents=True)
    (out / WEIGHTS).write_bytes(weights)
    for name, content in files.items():
        (out / name).write_bytes(content)


def _in_float16(weights: Path) -> bytes:
    """Return the content of an HDF5 file of weights, with every array rounded to float16."""
    content = io.BytesIO()
    with h5py.File(weights) as full, h5py.File(content, "w") as half:

        def copy(name: str, item: h5py.Group | h5py.Dataset) -> None:
            if isinstance(item, h5py.Group):
                half.create_group(name).attrs.update(item.attrs)
            elif np.abs(item).max() <= np.finfo(np.float16).max:
                half[name] = item[()].astype(np.float16)
            else:
                raise ValueError(f"{name} has values beyond float16; share the model as it is")

        full.visititems(copy)
    return content.getvalue()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path, help="a new folder")
    arguments = parser.parse_args()
    try:
        halve(arguments.model, arguments.out)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
