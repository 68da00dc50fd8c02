"""Draw the benchmark's times as bars."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

_OURS, _THEIRS = "#1f6f8b", "#b9c0c7"


def draw(results: Mapping[str, Mapping[str, float]], file: Path) -> None:
    """`results` are seconds, by workload and tool."""
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "lakewright", "font.size": 9})
    heights = [len(seconds) for seconds in results.values()]
    figure = Figure(figsize=(7, 0.26 * sum(heights) + 0.4 * len(heights)), layout="constrained")
    panels = figure.subplots(len(results), height_ratios=heights, squeeze=False)[:, 0]
    for panel, (title, seconds) in zip(panels, results.items(), strict=True):
        colours = [_OURS if tool.startswith("Lakewright") else _THEIRS for tool in seconds]
        panel.bar_label(
            panel.barh(list(seconds), list(seconds.values()), color=colours), fmt="%.1f s", padding=4
        )
        panel.set_title(title, loc="left", fontweight="bold")
        panel.set(xticks=[], xlim=(0, 1.12 * max(seconds.values())), frame_on=False)
        panel.invert_yaxis()
        panel.tick_params(left=False)
    figure.savefig(file, metadata={"Date": None})
