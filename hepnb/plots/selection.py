"""Pictures of feature selections and of scores over folds."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from hepnb.plots.style import COLOURS, WIDTH, panels, plain


def boxes(scores: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel for each metric, with a box for each method (column) over the folds (rows)."""
    fig, axes = panels(len(scores), columns=2, height=2.2, sharey=True)
    for ax, (metric, table) in zip(axes, scores.items(), strict=True):
        labels = list(map(plain, table.columns))
        ax.boxplot(table, orientation="horizontal", tick_labels=labels, medianprops={"lw": 1.5})
        ax.set(xlabel=metric, ylim=(len(labels) + 0.6, 0.4))
        ax.set_yticks(1 + np.arange(len(labels)), labels)
        ax.tick_params(axis="y", which="both", length=0)
    return fig


def radar(shares: pd.DataFrame) -> Figure:
    """For each method (row), the share that it selects of each class of features (column)."""
    fig, axes = panels(len(shares), height=2.2, subplot_kw={"projection": "polar"})
    angles = np.linspace(0, 2 * np.pi, shares.shape[1], endpoint=False)
    labels = [plain(name).replace(" ", "\n") for name in shares.columns]
    for ax, (method, row) in zip(axes, shares.iterrows(), strict=True):
        ax.fill(angles, row, facecolor=(*COLOURS[0], 0.3), edgecolor=COLOURS[0], lw=1.4)
        ax.set(theta_offset=np.pi / 2, ylim=(0, 1), yticks=[0.5, 1], yticklabels=[])
        ax.set_xticks(angles, labels, fontsize=7)
        ax.set_title(plain(method), fontweight="bold")
        ax.minorticks_off()
        ax.tick_params(axis="x", pad=14)
    return fig


def size_curve(losses: pd.DataFrame, chosen: int) -> Figure:
    """The mean loss over folds (rows) against the number of features (columns)."""
    fig, ax = plt.subplots(figsize=(WIDTH, 3.3))
    long = losses.melt(var_name="size", value_name="loss").astype(float)
    sns.lineplot(long, x="size", y="loss", errorbar="sd", marker="o", ax=ax)
    ax.axvline(chosen, color="k", lw=0.8)
    ax.set(xscale="log", xlabel="number of features", ylabel="validation log loss")
    return fig
