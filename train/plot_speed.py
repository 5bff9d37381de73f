"""Draw docs/speed.png from the tables of speeds in docs/benchmarks.md, so that the figures are written in one place."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
ROW = re.compile(
    r"^\| ([^|]+) \| ([^|]+) \| ([\d.,]+) \([\d.,]+ to ", re.MULTILINE
)  # model, tool, speed (range)
OURS = {"kformer on tensorflow": "Training", "SavedModel": "Decoding"}
PEERS = ("OpenNMT-tf", "transformers", "CTranslate2 float32")


def main() -> None:
    labels, ratios = [], []
    for model, tool, speed in ROW.findall(
        (DOCS / "benchmarks.md").read_text(encoding="utf-8").replace("`", "")
    ):
        if tool in OURS:  # each model's first row
            work, ours = OURS[tool], float(speed.replace(",", ""))
        elif tool in PEERS:
            labels.append(f"{work}, {model.lower()}\nagainst {tool}")
            ratios.append(ours / float(speed.replace(",", "")))
    figure = Figure(figsize=(8, 0.55 * len(labels) + 0.8), layout="constrained")
    axes = figure.add_subplot(
        xlabel="kformer's speed divided by the other tool's; above 1 is faster", ylabel="work"
    )
    bars = axes.barh(
        labels, ratios, color=["#2456d6" if ratio >= 1 else "#8a93a3" for ratio in ratios]
    )
    axes.bar_label(bars, fmt="%.2f×", padding=-40, color="white")
    axes.axvline(1, color="black", lw=1)
    axes.invert_yaxis()
    figure.savefig(DOCS / "speed.png", dpi=100)


if __name__ == "__main__":
    main()
