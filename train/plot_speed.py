"""Draw docs/speed.png from the tables of speeds in docs/benchmarks.md.

That way, the figures are written in one place.
"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
# A row of a table starts like `| Base | SavedModel | 1,234.5 (1,200 to `.
CELL = r"[^|]+"
NUMBER = r"[\d.,]+"
ROW = re.compile(rf"^\| ({CELL}) \| ({CELL}) \| ({NUMBER}) \({NUMBER} to ", re.MULTILINE)
OURS = {"kformer on tensorflow": "Training", "SavedModel": "Decoding"}
PEERS = ("OpenNMT-tf", "transformers", "CTranslate2 float32")


def read_ratios() -> tuple[list[str], list[float]]:
    """Return a label for each comparison, and kformer's speed divided by the other tool's."""
    tables = (DOCS / "benchmarks.md").read_text(encoding="utf-8").replace("`", "")
    labels = []
    ratios = []
    for model, tool, figure in ROW.findall(tables):
        speed = float(figure.replace(",", ""))
        if tool in OURS:  # each model's first row
            work = OURS[tool]
            our_speed = speed
        elif tool in PEERS:
            labels.append(f"{work}, {model.lower()}\nagainst {tool}")
            ratios.append(our_speed / speed)
    return labels, ratios


def main() -> None:
    """Draw a bar for each comparison: blue where kformer is faster, and grey where it is slower."""
    labels, ratios = read_ratios()
    figure = Figure(figsize=(8, 0.55 * len(labels) + 0.8), layout="constrained")
    axes = figure.add_subplot(
        xlabel="kformer's speed divided by the other tool's; above 1 is faster", ylabel="work"
    )
    colours = ["#2456d6" if ratio >= 1 else "#8a93a3" for ratio in ratios]
    bars = axes.barh(labels, ratios, color=colours)
    axes.bar_label(bars, fmt="%.2f×", padding=-40, color="white")
    axes.axvline(1, color="black", lw=1)
    axes.invert_yaxis()
    figure.savefig(DOCS / "speed.png", dpi=100)


if __name__ == "__main__":
    main()
