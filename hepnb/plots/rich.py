"""Event displays of a ring-imaging detector."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hepnb.plots.style import COLOURS, panels

ORIGINS = {"ring": "o", "scattered": "v", "crossing": "s", "secondary": "^", "noise": "D"}


def displays(
    titles: Mapping[int, str],
    hits: Any,
    points: np.ndarray,
    used: np.ndarray,
    landing: np.ndarray,
    pmts: np.ndarray,
) -> Figure:
    """The events numbered in `titles`. `points` and `used` have a row for each of the `hits`."""
    fig, axes = panels(len(titles), columns=2, height=3.4, sharex=True, sharey=True)
    for ax, (event, title) in zip(axes, titles.items(), strict=True):
        own = hits.event == event
        ax.plot(*pmts.T, "s", color="0.92", markersize=4)
        for origin, (name, marker) in enumerate(ORIGINS.items()):
            chosen = points[own & (hits.origin == origin)]
            ax.plot(*chosen.T, marker, color=COLOURS[origin], markersize=4, label=name)
        ax.plot(*points[own & used].T, "ko", mfc="none", markersize=9, mew=0.8, label="used")
        ax.plot(*landing[event], "k+", markersize=9, label="track")
        ax.set(title=title, xlabel="x [cm]", ylabel="y [cm]", aspect=1)
        ax.label_outer()
    handles = axes[0].get_legend_handles_labels()
    fig.legend(*handles, loc="outside upper center", ncols=7, columnspacing=0.6, handletextpad=0)
    return fig
