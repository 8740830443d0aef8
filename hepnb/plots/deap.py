"""Event displays and pulse-shape bands of a spherical detector."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from hepnb.plots.style import LINES, panels


def displays(
    patterns: Mapping[str, np.ndarray], positions: np.ndarray, label: str, level: float
) -> Figure:
    """Each pattern on the unrolled sphere, with the liquid level. NaN marks an empty PMT."""
    fig, axes = panels(len(patterns), columns=2, height=2.5, sharex=True, sharey=True)
    azimuth, z = np.degrees(np.arctan2(positions[:, 1], positions[:, 0])), positions[:, 2]
    top = np.nanmax(list(patterns.values()))
    for ax, (title, values) in zip(axes, patterns.items(), strict=True):
        ax.scatter(azimuth, z, s=32, color="0.92", linewidths=0)
        points = ax.scatter(azimuth, z, s=32, c=values, vmin=0, vmax=top, linewidths=0)
        ax.axhline(level, color="k", lw=0.8, ls="--")
        ax.set(title=title, xlabel="azimuth [deg]", ylabel="z [mm]")
        ax.label_outer()
    fig.colorbar(points, ax=list(axes), label=label)
    return fig


def bands(samples: Mapping[str, pd.DataFrame], region: tuple[float, float, float, float]) -> Figure:
    """Median and quartiles of Fprompt against PE; `region` is (PE, PE, Fprompt, Fprompt)."""
    fig, ax = plt.subplots()
    for i, (name, table) in enumerate(samples.items()):
        centre = (table["pe"] // 15 + 0.5) * 15
        band = table["fprompt"].groupby(centre).quantile([0.25, 0.5, 0.75]).unstack()
        ax.plot(band[0.5], LINES[i], label=name)
        ax.fill_between(band.index, band[0.25], band[0.75], alpha=0.25, lw=0)
    left, right, low, high = region
    box = Rectangle((left, low), right - left, high - low, fill=False, label="region of interest")
    ax.add_patch(box)
    ax.set(xlabel="photoelectrons", ylabel="Fprompt", ylim=(0.2, 0.9))
    fig.legend(loc="outside upper center", ncols=4)
    return fig
