"""Pictures of a model and of its training.

Each function returns a matplotlib figure, which shows itself in a notebook.
"""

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
from kformer.config import METRIC_NAMES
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

# The colours of the diagram's boxes.
_EMBEDDING_COLOUR = "#f7dcdc"
_ATTENTION_COLOUR = "#fde3c0"
_FEED_FORWARD_COLOUR = "#d5e6f7"
_NORM_COLOUR = "#f3f2c8"
_OUTPUT_COLOUR = "#d8ecd2"


class _Picture(Figure):
    """A figure that shows in a notebook without pyplot, which would keep every figure alive."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="compressed")

    def _repr_png_(self) -> bytes:
        content = io.BytesIO()
        self.savefig(content, format="png")
        return content.getvalue()


def architecture() -> Figure:
    """Draw the encoder and the decoder, to be read from the bottom up like the paper's Figure 1."""
    figure = _Picture(8.5, 7.5)
    axes = figure.add_subplot(xlim=(-2.6, 7.6), ylim=(-0.5, 10.4))
    axes.set_axis_off()
    encoder_sublayers = ["Self-attention", "Feed-forward"]
    decoder_sublayers = ["Masked self-attention", "Cross-attention", "Feed-forward"]
    _stack(axes, 0, "Encoder", "Source tokens", encoder_sublayers)
    _stack(axes, 5, "Decoder", "Target tokens so far", decoder_sublayers)

    # From the top of the encoder to the decoder's cross-attention.
    _arrow(axes, (0, 6), (0, 6.9), (2.5, 6.9), (2.5, 4.6), (3.6, 4.6))
    axes.text(1.25, 7, "keys and values", ha="center", va="bottom", style="italic")

    _box(axes, 5, 8.9, "Linear and softmax", _OUTPUT_COLOUR)
    _arrow(axes, (5, 8), (5, 8.62))
    _arrow(axes, (5, 9.18), (5, 9.7))
    axes.text(5, 10, "Probability of each next token", ha="center", va="center")
    return figure


def attention(found: "Attention", block: int = -1) -> Figure:
    """Draw each head's cross-attention in one decoder block, from `Translator.attention`.

    A row shows which source tokens its target token attended to.
    """
    if not found.source:
        raise KformerError("A blank text has no attention to draw; give a sentence.")
    blocks = len(found.weights)
    if not -blocks <= block < blocks:
        raise KformerError(f"There is no block {block}; choose from 0 to {blocks - 1}.")
    heads = found.weights[block]  # [heads, target, source]

    most_columns = 4 if len(found.source) < 20 else 2
    columns = min(len(heads), most_columns)
    rows = math.ceil(len(heads) / columns)
    head_width = 0.6 + 0.2 * len(found.source)
    head_height = 1.7 + 0.2 * len(found.target)
    figure = _Picture(1.2 + columns * head_width, rows * head_height)
    for number, weights in enumerate(heads):
        axes = figure.add_subplot(rows, columns, number + 1, title=f"Head {number + 1}")
        is_leftmost = number % columns == 0
        _grid(axes, weights, found.source, found.target if is_leftmost else [])
        axes.set(xlabel="source token", ylabel="target token")
    return figure


def positions(length: int = 60, d_model: int = 128) -> Figure:
    """Draw the sinusoidal positions: the whole table, and a few of its dimensions as curves."""
    table = ops.convert_to_numpy(layers.sinusoidal_positions(length, d_model))  # [length, d_model]
    figure = _Picture(11, 3.4)
    left, right = figure.subplots(1, 2)

    image = left.imshow(table, cmap="RdBu", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    figure.colorbar(image)
    left.set(title="Positional encoding", xlabel="dimension", ylabel="position")

    even_dimensions = {d_model // 16 * 2, d_model // 8 * 2, d_model // 4 * 2}
    for dimension in sorted(even_dimensions):
        right.plot(table[:, dimension], label=f"dimension {dimension}")
    right.set(title="Higher dimensions turn more slowly", xlabel="position", ylabel="value")
    right.legend(loc="lower left")
    return figure


def masks(
    source: str = "A dog runs .", target: str = "Ein Hund rennt .", padding: int = 2
) -> Figure:
    """Draw the mask of each of the three attentions, with a word for a token.

    A dark cell means that the query of its row may attend to the key of its column.
    """
    words = source.split()
    sources = words + ["<pad>"] * padding
    targets = ["<s>", *target.split()]
    ids = ops.convert_to_tensor([[1] * len(words) + [0] * padding])  # [1, source]
    padding_mask = ops.convert_to_numpy(layers.padding_mask(ids))[0, 0]
    causal_mask = ops.convert_to_numpy(layers.causal_mask(len(targets), len(targets)))

    figure = _Picture(10, 3.4)
    left, middle, right = figure.subplots(1, 3)
    _mask(left, "Encoder self-attention", padding_mask, keys=sources, queries=sources)
    _mask(middle, "Decoder self-attention", causal_mask, keys=targets, queries=targets)
    _mask(right, "Cross-attention", padding_mask, keys=sources, queries=targets)
    return figure


def schedule(
    *schedules: Callable[[Any], Any], steps: int = 20_000, labels: Sequence[str] = ()
) -> Figure:
    """Draw learning-rate schedules, such as `kformer.WarmupSchedule(512, 4000)`."""
    figure = _Picture(6.5, 3.4)
    axes = figure.add_subplot(xlabel="step", ylabel="learning rate")
    drawn_steps = np.linspace(0, steps - 1, 400).astype("int32")
    for learning_rate in schedules:
        rates = [float(learning_rate(step)) for step in drawn_steps.tolist()]
        axes.plot(drawn_steps + 1, rates)  # Keras counts steps from 0, and the paper from 1
    if labels:
        axes.legend(labels)
    axes.grid(alpha=0.3)
    return figure


def curves(run: str | os.PathLike[str]) -> Figure:
    """Draw a run's loss and validation scores so far, from its `log.csv`."""
    try:
        log = (Path(run) / "log.csv").read_text()
    except OSError:
        raise KformerError(f"{run} has no log.csv; give the --out of a training run.") from None
    rows = list(csv.DictReader(log.splitlines()))

    figure = _Picture(11, 3.2)
    left, middle, right = figure.subplots(1, 3, sharex=True)
    _curve(left, rows, "loss", title="Training loss", label="loss")
    _curve(middle, rows, "val_perplexity", title="Validation perplexity", label="perplexity")
    logged = (
        name for name in ("chrf", "exact", "cer") if any(row.get(f"val_{name}") for row in rows)
    )
    metric = next(logged, "bleu")
    label = METRIC_NAMES[metric]
    _curve(right, rows, f"val_{metric}", title=f"Validation {label}", label=label)
    return figure


def _curve(axes: Any, rows: list[dict[str, str]], column: str, title: str, label: str) -> None:
    """Draw one column of a log against the step, for the rows that have a value in it."""
    measured = [row for row in rows if row.get(column)]
    steps = [int(row["step"]) for row in measured]
    values = [float(row[column]) for row in measured]
    axes.plot(steps, values, marker=".")
    axes.set(title=title, xlabel="step", ylabel=label)
    axes.grid(alpha=0.3)


def _mask(axes: Any, title: str, mask: np.ndarray, keys: list[str], queries: list[str]) -> None:
    """Draw one mask, with a row for each query and a column for each key."""
    allowed = np.broadcast_to(mask, (len(queries), len(keys)))
    _grid(axes, 0.8 * allowed, keys, queries)
    axes.set(title=title, xlabel="key", ylabel="query")


def _stack(axes: Any, x: float, name: str, inputs: str, sublayers: list[str]) -> None:
    """Draw the encoder or the decoder, centred on `x`: its inputs, its embedding and one block."""
    axes.text(x, -0.1, inputs, ha="center", va="center")
    _arrow(axes, (x, 0.15), (x, 0.62))
    _box(axes, x, 0.9, "Embedding + position", _EMBEDDING_COLOUR)

    height = 2 * len(sublayers) + 0.4
    axes.add_patch(Rectangle((x - 2, 1.6), 3.7, height, fc="#f4f4f6", ec="#999999", zorder=0))
    label = f"{name} block, N times"
    label_x = x - 2.25 if name == "Encoder" else x + 1.9  # on the outer side
    axes.text(label_x, 1.6 + height / 2, label, rotation=90, ha="center", va="center")

    _arrow(axes, (x, 1.18), (x, 2.32))
    for number, sublayer in enumerate(sublayers):
        y = 2.6 + 2 * number
        colour = _FEED_FORWARD_COLOUR if sublayer == "Feed-forward" else _ATTENTION_COLOUR
        _box(axes, x, y, sublayer, colour)
        _box(axes, x, y + 0.9, "Add and normalise", _NORM_COLOUR)
        _arrow(axes, (x, y + 0.28), (x, y + 0.62))
        residual = [(x, y - 0.6), (x - 1.75, y - 0.6), (x - 1.75, y + 0.9), (x - 1.4, y + 0.9)]
        _arrow(axes, *residual)
        if number < len(sublayers) - 1:
            _arrow(axes, (x, y + 1.18), (x, y + 1.72))
        else:
            axes.plot([x, x], [y + 1.18, y + 1.4], color="black", lw=1)


def _box(axes: Any, x: float, y: float, text: str, colour: str) -> None:
    """Draw a box with a text in it, centred on `x` and `y`."""
    axes.add_patch(Rectangle((x - 1.4, y - 0.28), 2.8, 0.56, fc=colour, ec="#555555"))
    axes.text(x, y, text, ha="center", va="center")


def _arrow(axes: Any, *points: tuple[float, float]) -> None:
    """Draw a line through the points, with an arrowhead at the last."""
    xs, ys = zip(*points[:-1], strict=True)
    axes.plot(xs, ys, color="black", lw=1)
    style = {"arrowstyle": "-|>", "color": "black", "shrinkA": 0, "shrinkB": 0, "lw": 1}
    axes.annotate("", points[-1], points[-2], arrowprops=style)


def _grid(axes: Any, values: np.ndarray, columns: Sequence[str], rows: Sequence[str]) -> None:
    """Draw values from 0 to 1 as shaded cells, with tokens to label the columns and the rows."""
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
    """Return a token without SentencePiece's mark for a space, or `␣` if that is all it has."""
    return token.removeprefix("▁") or "␣"
