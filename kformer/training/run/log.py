"""A run's figures over time: `log.csv`, a picture of it, and TensorBoard's events if asked for."""

import csv
import importlib.util
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from kformer.support.files import explaining_write_errors, publish, staging
from kformer.support.messages import KformerError, say

LOG = "log.csv"
CURVES = "curves.png"
COLUMNS = (
    "step",
    "seconds",
    "loss",
    "learning_rate",
    "tokens_per_second",
    "val_bleu",
    "val_perplexity",
    # Of these, only a run's own metric is filled in.
    "val_chrf",
    "val_exact",
    "val_cer",
)
_HEADER = ",".join(COLUMNS)
_START_OF_HEADER = ",".join(COLUMNS[:7])  # what the logs of all formats have

Figures = dict[str, float]
"""What is logged for one step, by column."""


class Log:
    """Writes a run's figures to `log.csv`, one row for each logged step.

    Opening it drops the rows after `step`, as a resumed run is about to take those steps again.
    """

    def __init__(self, run: Path, step: int, tensorboard: bool) -> None:
        self._run = run
        self._rows = {row["step"]: row for row in _read(run / LOG) if row["step"] <= step}
        self._events = _event_writer(run / "tensorboard") if tensorboard else None
        self._rewrite()

    def add(self, step: int, **figures: float) -> None:
        """Log figures for a step. They join its row, if it has one already."""
        if step in self._rows:
            self._rows[step] = self._rows[step] | figures
            self._rewrite()
        else:
            self._rows[step] = {"step": step, **figures}
            with explaining_write_errors(self._run):
                _append(self._run / LOG, [self._rows[step]])
        if self._events:
            for name, value in figures.items():
                self._events.add_scalar(name, value, step)

    def close(self) -> None:
        """Flush and close TensorBoard's file, if there is one."""
        if self._events:
            self._events.close()

    def draw(self) -> None:
        """Draw the log as `curves.png`, if matplotlib is installed."""
        if not importlib.util.find_spec("matplotlib"):
            say(f"{CURVES} is not drawn, as that needs matplotlib (the `plots` extra)")
            return
        from kformer import plots

        with staging(self._run) as stage:
            plots.curves(self._run).savefig(stage / CURVES, dpi=110)
            publish(stage / CURVES, self._run / CURVES)

    def _rewrite(self) -> None:
        """Replace the file, in one step, with one that holds all the rows."""
        with staging(self._run) as stage:
            (stage / LOG).write_text(_HEADER + "\n")
            _append(stage / LOG, self._rows.values())
            publish(stage / LOG, self._run / LOG)


def foreign_file(run: Path, has_checkpoints: bool) -> Path | None:
    """Return a file of the user's that the log or its picture would overwrite, if there is one."""
    log = run / LOG
    if log.exists() and not _is_log(log):
        return log
    curves = run / CURVES
    if curves.exists() and not has_checkpoints:  # a run draws only after a checkpoint
        return curves
    return None


def _is_log(path: Path) -> bool:
    """Return whether a path is a file that starts with the log's header."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(200).strip() in (_HEADER, _START_OF_HEADER)


def _read(path: Path) -> list[Figures]:
    """Return the rows of a log, or none if the file does not exist."""
    if not path.exists():
        return []
    lines = path.read_text(errors="replace").split("\n")
    columns = COLUMNS[: lines[0].count(",") + 1]
    whole_lines = lines[1:-1]  # without the header, and a last line that a kill may have cut
    try:
        return [_parse(columns, cells) for cells in csv.reader(whole_lines) if cells]
    except (ValueError, csv.Error):
        raise KformerError(f"{path} is not a log that kformer wrote; move it away.") from None


def _parse(columns: Sequence[str], cells: list[str]) -> Figures:
    return {column: float(cell) for column, cell in zip(columns, cells, strict=True) if cell}


def _append(path: Path, rows: Iterable[Figures]) -> None:
    with path.open("a", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        for row in rows:
            cells = {column: f"{value:.6g}" for column, value in row.items()}
            cells["step"] = str(int(row["step"]))
            writer.writerow(cells)


def _event_writer(directory: Path) -> Any:
    """Return a writer of TensorBoard's events.

    Keras's own callback needs TensorFlow, which a run on jax or torch may not have.
    """
    if not importlib.util.find_spec("tensorboardX"):
        raise KformerError(
            "training.tensorboard needs the `tensorboard` extra; run `pip install tensorboardX`."
        )
    from tensorboardX import SummaryWriter

    return SummaryWriter(str(directory), flush_secs=10)
