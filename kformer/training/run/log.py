"""A run's figures over time: `log.csv`, a picture of it, and TensorBoard's events if asked for."""

import csv
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kformer.support.files import explaining_write_errors, publish, staging
from kformer.support.messages import KformerError, say

LOG, CURVES = "log.csv", "curves.png"
COLUMNS = (
    "step",
    "seconds",
    "loss",
    "learning_rate",
    "tokens_per_second",
    "val_bleu",
    "val_perplexity",
)


def foreign_file(run: Path, has_checkpoints: bool) -> Path | None:
    """A user's own file under a name that the log uses. A run draws its picture only after a checkpoint."""
    if (path := run / LOG).exists() and not (
        path.is_file() and _first_line(path) == ",".join(COLUMNS)
    ):
        return path
    return run / CURVES if (run / CURVES).exists() and not has_checkpoints else None


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(200).strip()


class Log:
    def __init__(self, run: Path, step: int, tensorboard: bool) -> None:
        """Rows after `step` are dropped: a resumed run is about to take those steps again."""
        self._run = run
        self._rows = {row["step"]: row for row in self._read() if row["step"] <= step}
        self._events = _event_writer(run / "tensorboard") if tensorboard else None
        self._rewrite()

    def add(self, step: int, **figures: float) -> None:
        is_new = step not in self._rows
        self._rows[step] = self._rows.get(step, {"step": step}) | figures
        if is_new:
            with explaining_write_errors(self._run):
                _append(self._run / LOG, [self._rows[step]])
        else:
            self._rewrite()
        if self._events:
            for name, value in figures.items():
                self._events.add_scalar(name, value, step)

    def row(self, step: int) -> dict[str, float]:
        return self._rows.get(step, {})

    def close(self) -> None:
        if self._events:
            self._events.close()

    def draw(self) -> None:
        if not importlib.util.find_spec("matplotlib"):
            say(f"{CURVES} is not drawn, as that needs matplotlib (the `plots` extra)")
            return
        from kformer import plots

        with staging(self._run) as stage:
            plots.curves(self._run).savefig(stage / CURVES, dpi=110)
            publish(stage / CURVES, self._run / CURVES)

    def _read(self) -> list[dict[str, float]]:
        path = self._run / LOG
        lines = (
            path.read_text(errors="replace").split("\n")[1:-1] if path.exists() else []
        )  # a kill may cut the last
        try:
            return [
                {k: float(v) for k, v in zip(COLUMNS, row, strict=True) if v}
                for row in csv.reader(lines)
                if row
            ]
        except (ValueError, csv.Error):
            raise KformerError(f"{path} is not a log that kformer wrote; move it away.") from None

    def _rewrite(self) -> None:
        with staging(self._run) as stage:
            (stage / LOG).write_text(",".join(COLUMNS) + "\n")
            _append(stage / LOG, self._rows.values())
            publish(stage / LOG, self._run / LOG)


def _append(path: Path, rows: Iterable[dict[str, float]]) -> None:
    with path.open("a", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writerows(
            {k: int(v) if k == "step" else f"{v:.6g}" for k, v in row.items()} for row in rows
        )


def _event_writer(directory: Path) -> Any:
    """Keras's TensorBoard callback needs TensorFlow, which a run on jax or torch may not have."""
    if not importlib.util.find_spec("tensorboardX"):
        raise KformerError(
            "training.tensorboard needs the `tensorboard` extra; run `pip install tensorboardX`."
        )
    from tensorboardX import SummaryWriter

    return SummaryWriter(str(directory), flush_secs=10)
