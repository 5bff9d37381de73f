"""Pictures of a model and of its training. Each is a matplotlib figure, which shows itself in a notebook."""

import csv
import io
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from keras import ops

from kformer import layers
from kformer.support.messages import KformerError

try:
    from matplotlib import font_manager
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle
except ModuleNotFoundError:
    raise KformerError("Pictures need the `plots` extra; run `pip install matplotlib`.") from None

if TYPE_CHECKING:
    from kformer.translator import Attention

__all__ = ["architecture", "attention", "curves", "masks", "positions", "schedule"]

_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "PingFang SC")


class _Picture(Figure):
    """Shows in a notebook without pyplot, which would keep every figure alive."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="compressed")

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png")
        return content.getvalue()


def architecture() -> Figure:
    """The encoder and the decoder, read from the bottom up like the paper's Figure 1."""
    figure = _Picture(8.5, 7.5)
    axes = figure.add_subplot(xlim=(-2.6, 7.6), ylim=(-0.5, 10.4))
    axes.set_axis_off()
    _stack(axes, 0, "Encoder", "Source tokens", ["Self-attention", "Feed-forward"])
    _stack(
        axes,
        5,
        "Decoder",
        "Target tokens so far",
        ["Masked self-attention", "Cross-attention", "Feed-forward"],
    )
    _arrow(axes, (0, 6), (0, 6.9), (2.5, 6.9), (2.5, 4.6), (3.6, 4.6))
    axes.text(1.25, 7, "keys and values", ha="center", va="bottom", style="italic")
    _box(axes, 5, 8.9, "Linear and softmax", "#d8ecd2")
    _arrow(axes, (5, 8), (5, 8.62))
    _arrow(axes, (5, 9.18), (5, 9.7))
    axes.text(5, 10, "Probability of each next token", ha="center", va="center")
    return figure


def attention(found: "Attention", block: int = -1) -> Figure:
    """Each head of one decoder block, from `Translator.attention`. A row shows where that token looked."""
    if not found.source:
        raise KformerError("A blank text has no attention to draw; give a sentence.")
    if not -len(found.weights) <= block < len(found.weights):
        raise KformerError(f"There is no block {block}; choose from 0 to {len(found.weights) - 1}.")
    heads = found.weights[block]
    columns = min(len(heads), 4 if len(found.source) < 20 else 2)
    rows = math.ceil(len(heads) / columns)
    figure = _Picture(
        1.2 + columns * (0.6 + 0.2 * len(found.source)), rows * (1.7 + 0.2 * len(found.target))
    )
    for number, weights in enumerate(heads):
        axes = figure.add_subplot(rows, columns, number + 1, title=f"Head {number + 1}")
        _grid(axes, weights, found.source, found.target if number % columns == 0 else [])
        axes.set(xlabel="source token", ylabel="target token")
    return figure


def positions(length: int = 60, d_model: int = 128) -> Figure:
    """The sinusoids, whole and a few at a time."""
    table, figure = (
        ops.convert_to_numpy(layers.sinusoidal_positions(length, d_model)),
        _Picture(11, 3.4),
    )
    whole, some = figure.subplots(1, 2)
    figure.colorbar(
        whole.imshow(table, cmap="RdBu", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    )
    whole.set(title="Positional encoding", xlabel="dimension", ylabel="position")
    for dimension in sorted({d_model // 16 * 2, d_model // 8 * 2, d_model // 4 * 2}):
        some.plot(table[:, dimension], label=f"dimension {dimension}")
    some.set(title="Higher dimensions turn more slowly", xlabel="position", ylabel="value")
    some.legend(loc="lower left")
    return figure


def masks(
    source: str = "A dog runs .", target: str = "Ein Hund rennt .", padding: int = 2
) -> Figure:
    """The three masks, word by word. Dark is where a query, a row, may look."""
    sources, targets = [*source.split(), *["<pad>"] * padding], ["<s>", *target.split()]
    ids = ops.convert_to_tensor([[1] * len(source.split()) + [0] * padding])
    real, figure = ops.convert_to_numpy(layers.padding_mask(ids))[0, 0], _Picture(10, 3.4)
    three = {
        "Encoder self-attention": (real, sources, sources),
        "Decoder self-attention": (
            ops.convert_to_numpy(layers.causal_mask(len(targets), len(targets))),
            targets,
            targets,
        ),
        "Cross-attention": (real, sources, targets),
    }
    for axes, (title, (mask, keys, queries)) in zip(
        figure.subplots(1, 3), three.items(), strict=True
    ):
        _grid(axes, 0.8 * np.broadcast_to(mask, (len(queries), len(keys))), keys, queries)
        axes.set(title=title, xlabel="key", ylabel="query")
    return figure


def schedule(
    *schedules: Callable[[Any], Any], steps: int = 20_000, labels: Sequence[str] = ()
) -> Figure:
    """Learning-rate schedules, such as `kformer.WarmupSchedule(512, 4000)`."""
    figure, at = _Picture(6.5, 3.4), np.linspace(0, steps - 1, 400).astype("int32")
    axes = figure.add_subplot(xlabel="step", ylabel="learning rate")
    for one in schedules:
        axes.plot(at + 1, [float(one(step)) for step in at.tolist()])
    if labels:
        axes.legend(labels)
    axes.grid(alpha=0.3)
    return figure


def curves(run: str | os.PathLike[str]) -> Figure:
    """A run's loss and validation scores so far, from its `log.csv`."""
    try:
        rows = list(csv.DictReader((Path(run) / "log.csv").read_text().splitlines()))
    except OSError:
        raise KformerError(f"{run} has no log.csv; give the --out of a training run.") from None
    figure = _Picture(11, 3.2)
    titles = {
        "loss": "Training loss",
        "val_perplexity": "Validation perplexity",
        "val_bleu": "Validation BLEU",
    }
    for axes, (column, title) in zip(
        figure.subplots(1, 3, sharex=True), titles.items(), strict=True
    ):
        known = [row for row in rows if row.get(column)]
        axes.plot(
            [int(row["step"]) for row in known], [float(row[column]) for row in known], marker="."
        )
        axes.set(title=title, xlabel="step", ylabel=title.split()[1])
        axes.grid(alpha=0.3)
    return figure


def _stack(axes: Any, x: float, name: str, inputs: str, sublayers: list[str]) -> None:
    axes.text(x, -0.1, inputs, ha="center", va="center")
    _arrow(axes, (x, 0.15), (x, 0.62))
    _box(axes, x, 0.9, "Embedding + position", "#f7dcdc")
    height = 2 * len(sublayers) + 0.4
    axes.add_patch(Rectangle((x - 2, 1.6), 3.7, height, fc="#f4f4f6", ec="#999999", zorder=0))
    axes.text(
        x + (1.9 if x else -2.25),
        1.6 + height / 2,
        f"{name} block, N times",
        rotation=90,
        ha="center",
        va="center",
    )
    _arrow(axes, (x, 1.18), (x, 2.32))
    for number, sublayer in enumerate(sublayers):
        y = 2.6 + 2 * number
        _box(axes, x, y, sublayer, "#d5e6f7" if sublayer == "Feed-forward" else "#fde3c0")
        _box(axes, x, y + 0.9, "Add and normalise", "#f3f2c8")
        _arrow(axes, (x, y + 0.28), (x, y + 0.62))
        _arrow(
            axes, (x, y - 0.6), (x - 1.75, y - 0.6), (x - 1.75, y + 0.9), (x - 1.4, y + 0.9)
        )  # the residual
        if number < len(sublayers) - 1:
            _arrow(axes, (x, y + 1.18), (x, y + 1.72))
        else:
            axes.plot([x, x], [y + 1.18, y + 1.4], color="black", lw=1)


def _box(axes: Any, x: float, y: float, text: str, colour: str) -> None:
    axes.add_patch(Rectangle((x - 1.4, y - 0.28), 2.8, 0.56, fc=colour, ec="#555555"))
    axes.text(x, y, text, ha="center", va="center")


def _arrow(axes: Any, *points: tuple[float, float]) -> None:
    axes.plot(*zip(*points[:-1], strict=True), color="black", lw=1)
    style = {"arrowstyle": "-|>", "color": "black", "shrinkA": 0, "shrinkB": 0, "lw": 1}
    axes.annotate("", points[-1], points[-2], arrowprops=style)


def _grid(axes: Any, values: np.ndarray, columns: Sequence[str], rows: Sequence[str]) -> None:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    font = {
        "family": ["DejaVu Sans", *installed.intersection(_CJK_FONTS)],
        "size": 9,
        "parse_math": False,
    }
    axes.pcolormesh(
        range(values.shape[1]),
        range(len(values)),
        values,
        cmap="Blues",
        vmin=0,
        vmax=1,
        ec="white",
        lw=0.5,
    )
    axes.set(aspect="equal", ylim=(len(values) - 0.5, -0.5))
    axes.set_xticks(range(len(columns)), map(_readable, columns), rotation=90, **font)
    axes.set_yticks(range(len(rows)), map(_readable, rows), **font)


def _readable(token: str) -> str:
    return token.removeprefix("▁") or "␣"
