"""The house style: mplhep's axes at the size of a book page, in colour-blind safe colours."""

from typing import Any

import matplotlib.pyplot as plt
import mplhep
import numpy as np
import seaborn as sns
from matplotlib.figure import Figure

WIDTH = 7.2
COLOURS = [sns.color_palette("colorblind")[i] for i in (0, 3, 2, 4, 1, 9, 5, 7)]
LINES = ["-", "--", "-.", ":"]
AXES = {key: value for key, value in mplhep.style.ROOT.items() if "tick" in key}
PAGE = {
    "figure.figsize": (WIDTH, 3.8),
    "figure.constrained_layout.use": True,
    "figure.facecolor": "white",
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.prop_cycle": plt.cycler(color=COLOURS),
    "axes.formatter.min_exponent": 4,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "image.cmap": "viridis",
    "pdf.fonttype": 42,
    **{f"{axis}tick.labelsize": 9 for axis in "xy"},
    **{f"{axis}tick.major.size": 5 for axis in "xy"},
    **{f"{axis}tick.minor.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.pad": 4 for axis in "xy"},
}


def use() -> None:
    plt.style.use(AXES | PAGE)


def plain(name: object) -> str:
    """A user's name as a label: matplotlib would typeset what stands between dollar signs."""
    return str(name).replace("$", r"\$")


def panels(count: int, columns: int = 3, height: float = 2.3, **shared: Any) -> tuple[Figure, Any]:
    """A page-wide figure and a flat array of `count` axes."""
    columns = min(columns, count)
    rows = -(-count // columns)
    fig, grid = plt.subplots(rows, columns, figsize=(WIDTH, height * rows), **shared)
    axes = np.ravel(grid)
    for unused in axes[count:]:
        unused.remove()
    return fig, axes[:count]
