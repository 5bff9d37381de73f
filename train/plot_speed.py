"""Draw docs/speed.png from the table of ratios in docs/benchmarks.md, so that the figures are written in one place."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
ROW = re.compile(r"^\| ([^|]+) \| ([^|]+) \| ([\d.]+)× \|$", re.MULTILINE)


def main() -> None:
    rows = ROW.findall((DOCS / "benchmarks.md").read_text(encoding="utf-8"))
    labels, ratios = [f"{work}\nagainst {peer}".replace("`", "") for work, peer, _ in rows], [float(r[2]) for r in rows]
    figure = Figure(figsize=(8, 0.55 * len(rows) + 0.8), layout="constrained")
    axes = figure.add_subplot(xlabel="kformer's speed divided by the other tool's; above 1 is faster", ylabel="work")
    bars = axes.barh(labels, ratios, color=["#2456d6" if ratio >= 1 else "#8a93a3" for ratio in ratios])
    axes.bar_label(bars, fmt="%.2f×", padding=-40, color="white")
    axes.axvline(1, color="black", lw=1)
    axes.invert_yaxis()
    figure.savefig(DOCS / "speed.png", dpi=100)


if __name__ == "__main__":
    main()
