"""Draws docs/benchmarks.svg from the tables in docs/benchmarks.md, where the figures stand."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

_PAGE = Path(__file__).parent.parent / "docs/benchmarks.md"
_OURS, _THEIRS = "#2b5cd9", "#9aa4b5"


def last_column(heading: str) -> dict[str, float]:
    """By row name, from the first table under a heading."""
    section = _PAGE.read_text().partition(f"\n## {heading}\n")[2]
    rows = re.search(r"(?:^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    cells = ([cell.strip(" *x") for cell in row.strip("|").split("|")] for row in rows)
    return {each[0]: float(each[-1]) for each in cells}


def main() -> None:
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
    figure, (ranking, speed) = plt.subplots(2, figsize=(8, 6), layout="constrained")
    scores, ratios = last_column("Ranking"), last_column("Speed")
    for axes, values, ahead, title in (
        (ranking, scores, [name.startswith("twinrank") for name in scores], "Mean nDCG@10"),
        (speed, ratios, [ratio >= 1 for ratio in ratios.values()], "Times the peer's speed"),
    ):
        colours = [_OURS if each else _THEIRS for each in ahead]
        axes.bar_label(axes.barh(list(values), list(values.values()), color=colours), padding=3)
        axes.set_title(title, loc="left")
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(_PAGE.with_suffix(".svg"), metadata={"Date": None})


if __name__ == "__main__":
    main()
