"""Draws charts as SVG files."""

from pathlib import Path
from typing import Any

import matplotlib  # type: ignore[import]
from matplotlib.figure import Figure as Canvas  # type: ignore[import]

from runner.chart import Chart
from runner.figure import three_digits

# Okabe and Ito's colours, which stay apart for colour-blind readers.
TIDEMARK_COLOUR = "#0072b2"
OTHER_COLOURS = ["#999999", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"]


def _draw_bars(axes: Any, chart: Chart) -> None:
    series = list(dict.fromkeys(name for group in chart.groups.values() for name in group))
    others = [name for name in series if name != "Tidemark"]
    colours = dict(zip(others, OTHER_COLOURS)) | {"Tidemark": TIDEMARK_COLOUR}
    height = 0.85 / max(map(len, chart.groups.values()))
    legend = {}
    for row, group in enumerate(chart.groups.values()):
        for place, (name, figure) in enumerate(group.items()):
            y = row + (place - (len(group) - 1) / 2) * height
            low, high = min(figure.values), max(figure.values)
            legend[name] = axes.barh(y, figure.median, height, color=colours[name])
            axes.plot([low, high], [y, y], color="black", linewidth=0.7)
            axes.annotate(three_digits(figure.median), (high, y), xytext=(3, 0),
                          textcoords="offset points", va="center", fontsize=7)
    axes.legend(legend.values(), legend.keys(), loc="upper left", bbox_to_anchor=(1, 1),
                frameon=False)


def draw(chart: Chart) -> Any:
    rows = len(chart.groups) * (1 + max(map(len, chart.groups.values())))
    canvas = Canvas(figsize=(8, 1.3 + 0.14 * rows), layout="constrained")
    axes = canvas.add_subplot(title=chart.title, xlabel=chart.unit,
                              xscale="log" if chart.logarithmic else "linear")
    _draw_bars(axes, chart)
    axes.set_yticks(range(len(chart.groups)), list(chart.groups))
    axes.margins(x=0.1, y=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return canvas


def write(folder: Path, charts: list[Chart]) -> None:
    # Small files that change only when the figures do.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tidemark"})
    folder.mkdir(parents=True, exist_ok=True)
    for chart in charts:
        if chart.groups:
            draw(chart).savefig(folder / f"{chart.name}.svg", metadata={"Date": None})
